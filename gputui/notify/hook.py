"""Runs the user's command for one event. The event reaches it only on stdin."""

import asyncio
import contextlib
import os
import shutil
import signal
import subprocess
import sys
from typing import Any

from gputui.i18n.text import N_, Message
from gputui.masking import mask
from gputui.progress.log_text import decode_line

_LAST_BYTES = 1000
_OUTPUT_WAIT_S = 0.5
_TASKKILL_S = 10


class _Watcher(asyncio.SubprocessProtocol):
    """Unlike asyncio's own Process, it does not wait for a child that keeps the pipes open."""

    def __init__(self) -> None:
        self.output = b""
        self.exited = asyncio.Event()
        self.output_closed = asyncio.Event()

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        self.output = (self.output + data)[-_LAST_BYTES:]

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        if fd == 1:
            self.output_closed.set()

    def process_exited(self) -> None:
        self.exited.set()


async def _start(command: str | tuple[str, ...]) -> tuple[asyncio.SubprocessTransport, _Watcher]:
    loop = asyncio.get_running_loop()
    options: dict[str, Any] = {"stderr": subprocess.STDOUT}
    # With no terminal of its own, it cannot draw on the app's or take its keys.
    if sys.platform == "win32":
        options["creationflags"] = subprocess.CREATE_NO_WINDOW
    else:
        options["start_new_session"] = True
    if isinstance(command, str):
        return await loop.subprocess_shell(_Watcher, command, **options)
    program, *arguments = map(os.path.expanduser, command)
    # Windows itself would search only for an .exe.
    return await loop.subprocess_exec(
        _Watcher, shutil.which(program) or program, *arguments, **options
    )


async def _end_with_its_children(pid: int) -> None:
    with contextlib.suppress(OSError, TimeoutError):
        if sys.platform == "win32":
            transport, watcher = await _start(("taskkill", "/F", "/T", "/PID", str(pid)))
            with contextlib.closing(transport):
                await asyncio.wait_for(watcher.exited.wait(), _TASKKILL_S)
        else:
            os.killpg(pid, signal.SIGKILL)


async def _end(transport: asyncio.SubprocessTransport, watcher: _Watcher) -> None:
    if not watcher.exited.is_set():
        await _end_with_its_children(transport.get_pid())
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(watcher.exited.wait(), _OUTPUT_WAIT_S)
    transport.close()


async def run(command: str | tuple[str, ...], line: str, timeout_s: float) -> Message | None:
    """Runs the command with the line on its stdin. Returns what went wrong, if anything."""
    starting = asyncio.create_task(_start(command))
    try:
        transport, watcher = await asyncio.shield(starting)
    except asyncio.CancelledError:  # asyncio itself would end it, but not its children
        with contextlib.suppress(OSError, ValueError):
            await _end(*await starting)
        raise
    except (OSError, ValueError) as error:
        sentence = N_("The notify command could not start: {detail}.")
        return Message(sentence, detail=f"{_name(command)}: {getattr(error, 'strerror', error)}")
    try:
        stdin = transport.get_pipe_transport(0)
        assert isinstance(stdin, asyncio.WriteTransport)
        stdin.write(line.encode() + b"\n")
        stdin.close()
        await asyncio.wait_for(watcher.exited.wait(), timeout_s)
        if not (status := transport.get_returncode()):
            return None
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(watcher.output_closed.wait(), _OUTPUT_WAIT_S)
        said = decode_line(watcher.output.strip().rpartition(b"\n")[2], is_whole=True)
        sentence = N_("The notify command failed with status {status}. {said}")
        return Message(sentence, status=status, said=mask(said)[:300])
    except TimeoutError:
        sentence = N_("The notify command was stopped after {time:duration}.")
        return Message(sentence, time=timeout_s)
    finally:
        await _end(transport, watcher)


def _name(command: str | tuple[str, ...]) -> str:
    """Without its arguments, among which a webhook's secret may be."""
    return (command.split() if isinstance(command, str) else command)[0][:200]
