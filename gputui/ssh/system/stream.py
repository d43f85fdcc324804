"""The input and output of one command on a host."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Callable
from types import SimpleNamespace

from gputui.ssh.channel import MAX_MESSAGE_BYTES, ShellChannel


class Stream(ABC):
    """A ByteChannel that keeps what arrives until someone listens."""

    def __init__(self) -> None:
        self.has_ended = False
        self._early: list[bytes] = []
        self._on_data: Callable[[bytes], None] = self._early.append
        self._on_close: Callable[[], None] = lambda: None

    @property
    @abstractmethod
    def unsent_bytes(self) -> int: ...

    @abstractmethod
    def write(self, data: bytes) -> None: ...

    @abstractmethod
    def write_eof(self) -> None: ...

    @abstractmethod
    def close(self) -> None:
        """Stops at once, and drops what has not been sent."""

    @abstractmethod
    def finish(self) -> None:
        """Ends the command's input after all that was written, and then stops."""

    def last_words(self) -> bytes:
        """What the command wrote to stderr, if that did not come with its output."""
        return b""

    @property
    def unread(self) -> bytes:
        """What has arrived while nobody listened."""
        return b"".join(self._early)

    def listen(self, on_data: Callable[[bytes], None], on_close: Callable[[], None]) -> None:
        self._on_data, self._on_close = on_data, on_close
        while self._early:
            on_data(self._early.pop(0))
        if self.has_ended:
            on_close()

    def stop_listening(self) -> None:
        self._on_data, self._on_close = self._early.append, lambda: None

    def skip(self, count: int) -> None:
        """Drops the first bytes of what is unread."""
        self._early[:] = filter(None, [self.unread[count:]])

    def as_shell(self, patience_s: float) -> ShellChannel:
        output = _Output(self)
        process = SimpleNamespace(stdin=self, stdout=output, kill=self.close)
        return ShellChannel(process, self.finish, OSError, patience_s)

    def _end(self) -> None:
        if not self.has_ended:
            self.has_ended = True
            asyncio.get_running_loop().call_soon(self._on_close)


class _Output:
    """Lets a ShellChannel read a Stream. It closes one that sends much while nobody reads."""

    def __init__(self, stream: Stream) -> None:
        self._stream = stream
        self._reader = asyncio.StreamReader()
        self._unread_bytes = 0
        stream.listen(self._feed, self._end)

    async def read(self, most: int) -> bytes:
        data = await self._reader.read(most)
        self._unread_bytes -= len(data)
        return data

    def _feed(self, data: bytes) -> None:
        self._reader.feed_data(data)
        self._unread_bytes += len(data)
        if self._unread_bytes > 2 * MAX_MESSAGE_BYTES:
            self._stream.close()

    def _end(self) -> None:
        self._reader.feed_data(self._stream.last_words())
        self._reader.feed_eof()
