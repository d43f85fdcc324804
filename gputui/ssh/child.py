"""A child process whose pipes the event loop serves.

asyncio's own subprocesses do not suit a program that may end at any moment. One that outlives its
loop prints "Event loop is closed", and one that is just starting makes `asyncio.run` hang.
"""

import asyncio
import contextlib
import sys
import threading
from functools import partial
from typing import Any, Self

if sys.platform == "win32":
    from asyncio.windows_utils import Popen  # its pipes are of the kind that asyncio can watch
else:
    from subprocess import Popen


class Child:
    """It is started at once. Its pipes can be used after `connect`."""

    stdin: asyncio.WriteTransport

    def __init__(self, command: str | list[str], **options: Any) -> None:
        """Takes the arguments of Popen, and raises OSError as that does."""
        self._process = Popen(command, **options)
        self.pid = self._process.pid
        self.stdout, self.stderr = asyncio.StreamReader(), asyncio.StreamReader()
        self.status: int | None = None  # once it has exited
        self._loop = asyncio.get_running_loop()
        self._has_exited = asyncio.Event()
        self._readers: list[asyncio.ReadTransport] = []
        self._has_stdin = False
        threading.Thread(target=self._reap, daemon=True).start()

    async def connect(self) -> Self:
        process, loop = self._process, self._loop
        with contextlib.ExitStack() as on_failure:
            on_failure.callback(self.close)
            if process.stdin:
                self.stdin, _ = await loop.connect_write_pipe(asyncio.Protocol, process.stdin)
                self._has_stdin = True
            for pipe, reader in ((process.stdout, self.stdout), (process.stderr, self.stderr)):
                if pipe:
                    protocol = partial(asyncio.StreamReaderProtocol, reader)
                    self._readers.append((await loop.connect_read_pipe(protocol, pipe))[0])
            on_failure.pop_all()
        return self

    async def wait(self) -> int | None:
        """Waits for the process alone, and not for children that hold its pipes."""
        await self._has_exited.wait()
        return self.status

    def kill(self) -> None:
        self._process.kill()

    def close(self) -> None:
        """Kills it, and closes its pipes. On Windows, one left open prints a traceback at exit."""
        self.kill()
        if self._has_stdin:
            if self.stdin.get_write_buffer_size():
                self.stdin.abort()
            self.stdin.close()
        for reader in self._readers:
            reader.close()

    def _reap(self) -> None:
        self.status = self._process.wait()
        with contextlib.suppress(RuntimeError):  # the loop has closed meanwhile
            self._loop.call_soon_threadsafe(self._has_exited.set)
