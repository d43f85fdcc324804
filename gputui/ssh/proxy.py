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
from gputui.ssh.child import Child
from gputui.ssh.config.ssh_as_proxy import in_batch_mode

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

    def __init__(self, process: Child, on_text: Callable[[str], None]) -> None:
        self._on_text = on_text  # it gets what the program writes to stderr
        self._process = process
        if sys.platform == "win32":
            self._job = windows_job.Job(process.pid)
        self._started_at, self._connected_after_s = time.monotonic(), 0.0
        self._stderr = b""
        self.socket, far_end = socket.socketpair()
        self._relaying = asyncio.create_task(self._relay(far_end))
        self._reading_stderr = asyncio.create_task(self._read_stderr())

    @classmethod
    async def start(cls, command: str, on_text: Callable[[str], None]) -> Self:
        command, pipe = in_batch_mode(command), subprocess.PIPE
        create = partial(Child, shell=True, stdin=pipe, stdout=pipe, stderr=pipe)
        if sys.platform == "win32":
            process = create(command, creationflags=windows_job.CREATION_FLAGS)
        else:
            shell = os.environ.get("SHELL") or "/bin/sh"
            process = create(f"exec {command}", executable=shell, start_new_session=True)
        await process.connect()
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
        status = self._process.status
        lines = decode(self._stderr).strip().splitlines()
        return lines or ([f"exit status {status}"] if status else [])

    async def _read_stderr(self) -> None:
        while data := await self._process.stderr.read(_CHUNK_BYTES):
            self._stderr = (self._stderr + data)[-_KEPT_STDERR_BYTES:]
            self._on_text(decode(data))

    async def _relay(self, far_end: socket.socket) -> None:
        try:
            reader, writer = await asyncio.open_connection(sock=far_end)
            with contextlib.closing(writer):
                await asyncio.gather(self._send(reader), self._receive(writer))
        except asyncio.CancelledError:  # the event loop is ending
            self.close()
            raise

    async def _send(self, reader: asyncio.StreamReader) -> None:
        """It need not wait for the program, because SSH's windows limit what is on its way."""
        with contextlib.suppress(OSError), contextlib.closing(self._process.stdin) as stdin:
            while (data := await reader.read(_CHUNK_BYTES)) and not stdin.is_closing():
                stdin.write(data)

    async def _receive(self, writer: asyncio.StreamWriter) -> None:
        with contextlib.suppress(OSError), contextlib.closing(writer):
            data = await self._process.stdout.read(_CHUNK_BYTES)
            self._connected_after_s = time.monotonic() - self._started_at
            while data:
                writer.write(data)
                await writer.drain()
                data = await self._process.stdout.read(_CHUNK_BYTES)

    def close(self) -> None:
        """Kills the program and its children. The relay then stops, at the end of its input."""
        if sys.platform == "win32":
            self._job.close()
        elif self._process.status is None:
            with contextlib.suppress(OSError):
                os.killpg(self._process.pid, signal.SIGKILL)
        self._process.close()
