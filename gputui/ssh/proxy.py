"""ProxyCommand: a program whose stdin and stdout are the connection."""

import asyncio
import contextlib
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Self

from gputui.i18n.decoding import decode
from gputui.ssh.config.ssh_as_proxy import in_batch_mode
from gputui.ssh.subprocesses import end_with_the_loop

if sys.platform == "win32":
    from gputui import windows_job

_CHUNK_BYTES = 1 << 18
_KEPT_STDERR_BYTES = 2000
_EXIT_WAIT_S = 1.0
_NOBODY_IS_FASTER_S = 3.0  # than this at signing in


class Proxy:
    """A running ProxyCommand, relayed to `socket`.

    It gets no terminal, because it would write across the app.
    """

    def __init__(self, process: asyncio.subprocess.Process, on_text: Callable[[str], None]) -> None:
        self._on_text = on_text  # it gets what the program writes to stderr
        self._process = process
        if sys.platform == "win32":
            self._job = windows_job.Job(process.pid)
        end_with_the_loop(process)
        self._started_at, self._connected_after_s = time.monotonic(), 0.0
        self._stderr = b""
        self.socket, far_end = socket.socketpair()
        self._relaying = asyncio.create_task(self._relay(far_end))
        self._reading_stderr = asyncio.create_task(self._read_stderr())

    @classmethod
    async def start(cls, command: str, on_text: Callable[[str], None]) -> Self:
        command, pipe = in_batch_mode(command), subprocess.PIPE
        start = partial(asyncio.create_subprocess_shell, stdin=pipe, stdout=pipe, stderr=pipe)
        if sys.platform == "win32":
            return cls(await start(command, creationflags=windows_job.CREATION_FLAGS), on_text)
        shell = os.environ.get("SHELL") or "/bin/sh"
        process = await start(f"exec {command}", executable=shell, start_new_session=True)
        return cls(process, on_text)

    @property
    def may_have_asked(self) -> bool:
        """Whether it seems to have needed the user: it showed a link, or was slow to connect."""
        return b"://" in self._stderr or self._connected_after_s > _NOBODY_IS_FASTER_S

    async def stderr_lines(self) -> list[str]:
        """What it last wrote to stderr, or else its exit status if it failed. Empty if neither."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_EXIT_WAIT_S):
                await asyncio.wait([self._reading_stderr])
                await self._process.wait()
        status = self._process.returncode
        lines = decode(self._stderr).strip().splitlines()
        return lines or ([f"exit status {status}"] if status else [])

    async def _read_stderr(self) -> None:
        assert self._process.stderr
        while data := await self._process.stderr.read(_CHUNK_BYTES):
            self._stderr = (self._stderr + data)[-_KEPT_STDERR_BYTES:]
            self._on_text(decode(data))

    async def _relay(self, far_end: socket.socket) -> None:
        assert self._process.stdin and self._process.stdout
        reader, writer = await asyncio.open_connection(sock=far_end)
        await asyncio.gather(
            _pump(reader, self._process.stdin), self._receive(self._process.stdout, writer)
        )

    async def _receive(self, stdout: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        writer.write(await stdout.read(1))
        self._connected_after_s = time.monotonic() - self._started_at
        await _pump(stdout, writer)

    def close(self) -> None:
        """Kills the program and its children. The relay then stops, at the end of its input."""
        if sys.platform == "win32":
            self._job.close()
        elif self._process.returncode is None:
            with contextlib.suppress(OSError):
                os.killpg(self._process.pid, signal.SIGKILL)


async def _pump(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with contextlib.suppress(OSError), contextlib.closing(writer):
        while data := await reader.read(_CHUNK_BYTES):
            writer.write(data)
            await writer.drain()
