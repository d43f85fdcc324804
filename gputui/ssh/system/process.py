"""One running ssh."""

import asyncio
import contextlib
import os
import subprocess
import sys
import threading
from collections.abc import Callable
from typing import Any, Self

from gputui.model.errors import ErrorCode, GputuiError
from gputui.ssh.system import janitor
from gputui.ssh.system.stream import Stream
from gputui.ssh.system.transcript import Transcript

SSH_FAILED = 255  # any other exit status is that of the remote command
_NO_COMMAND = "exec request failed"  # ssh's words. Some servers just end the session instead.
_PIPE_BYTES = 1 << 20
# A ProxyCommand may outlast ssh and hold its stderr open, so we wait only this long for the end.
_STDERR_WAIT_S = 0.3
_FINISH_WAIT_S = 1.0


class _Reader(asyncio.Protocol):
    def __init__(self, on_data: Callable[[bytes], None], on_end: Callable[[], None]) -> None:
        self.is_open = True
        self._on_data = on_data
        self._on_end = on_end

    def data_received(self, data: bytes) -> None:
        self._on_data(data)

    def connection_lost(self, exc: Exception | None) -> None:
        self.is_open = False
        self._on_end()


class SshProcess(Stream):
    """An ssh whose input and output are the Stream, and whose stderr goes to a Transcript."""

    _stdin: asyncio.WriteTransport

    def __init__(self, process: "subprocess.Popen[bytes]", transcript: Transcript) -> None:
        super().__init__()
        self.transcript = transcript
        self.status: int | None = None  # once it has exited
        self._process = process
        self._has_output = False
        self._loop = asyncio.get_running_loop()
        self._changed = asyncio.Event()
        self._pipes: list[Any] = []
        self._stdout = _Reader(self._on_stdout, self._close_if_done)
        self._stderr = _Reader(self._on_stderr, self._close_if_done)
        threading.Thread(target=self._reap, daemon=True).start()

    @classmethod
    async def start(
        cls,
        command: list[str],
        transcript: Transcript | None = None,
        variables: dict[str, str] | None = None,
    ) -> Self:
        try:
            process = janitor.start(command, {**os.environ, **(variables or {})})
        except OSError as error:
            raise GputuiError(ErrorCode.SSH_FAILED, detail=str(error)) from error
        self = cls(process, transcript or Transcript())
        try:
            await self._connect_pipes()
        except BaseException:
            self.close()
            raise
        return self

    async def wait_until(self, condition: Callable[[], object]) -> bool:
        """Waits for something to show in ssh's output. Returns False if it ends without that."""
        while not (condition() or self.has_ended):
            self._changed.clear()
            await self._changed.wait()
        return bool(condition())

    @property
    def unsent_bytes(self) -> int:
        return self._stdin.get_write_buffer_size()

    def write(self, data: bytes) -> None:
        if not self._stdin.is_closing():
            self._stdin.write(data)

    def write_eof(self) -> None:
        self._stdin.close()

    def finish(self) -> None:
        self.write_eof()
        self._loop.call_later(_FINISH_WAIT_S, self.close)

    def close(self) -> None:
        if self.has_ended:
            return
        janitor.kill(self._process)
        if self._pipes and self.unsent_bytes:
            self._stdin.abort()
        for pipe in self._pipes:
            pipe.close()
        self._changed.set()
        self._end()

    def last_words(self) -> bytes:
        said = "\n".join(self.transcript.said_in_session())
        if self.status is None or not (0 <= self.status < SSH_FAILED or _NO_COMMAND in said):
            return b""
        return (said or ("" if self._has_output else _NO_COMMAND)).encode(errors="surrogateescape")

    async def _connect_pipes(self) -> None:
        process, loop = self._process, self._loop
        if sys.platform == "linux":
            import fcntl

            assert process.stdin and process.stdout
            with contextlib.suppress(OSError):  # the usual 64 KiB would cost a copy many wake-ups
                for pipe in (process.stdin, process.stdout):
                    fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
        self._stdin, _ = await loop.connect_write_pipe(asyncio.Protocol, process.stdin)
        self._pipes.append(self._stdin)
        self._pipes.append((await loop.connect_read_pipe(lambda: self._stdout, process.stdout))[0])
        self._pipes.append((await loop.connect_read_pipe(lambda: self._stderr, process.stderr))[0])

    def _reap(self) -> None:
        status = self._process.wait()
        janitor.forget(self._process)
        with contextlib.suppress(RuntimeError):  # the loop has closed meanwhile
            self._loop.call_soon_threadsafe(self._on_exit, status)

    def _on_exit(self, status: int) -> None:
        self.status = status
        self._close_if_done()

    def _close_if_done(self) -> None:
        # The master of a client that was killed may keep its stdout.
        if self.status is None or (self._stdout.is_open and self.status >= 0):
            return
        if self._stderr.is_open:
            self._loop.call_later(_STDERR_WAIT_S, self.close)
        else:
            self.close()

    def _on_stdout(self, data: bytes) -> None:
        if not self.has_ended:
            self._has_output = True
            self._on_data(data)
            self._changed.set()

    def _on_stderr(self, data: bytes) -> None:
        self.transcript.add(data)
        self._changed.set()
