"""A running `sh` that reads its script from us, with stdout and stderr merged."""

import contextlib
import secrets
from collections.abc import Callable
from typing import Any

from gputui.model.errors import ErrorCode, GputuiError
from gputui.ssh.server_text import in_one_line

MAX_MESSAGE_BYTES = 8 << 20

_Process = Any  # a Child or asyncssh's: they have the same methods, but no common base class


def new_marker() -> str:
    """A random word that separates our output from whatever a login script prints."""
    return f"gputui-{secrets.token_hex(8)}"


class ChannelClosed(Exception):
    """The other side closed the channel."""

    def __init__(self, unread: bytes) -> None:
        self.last_words = in_one_line(unread[-1 << 16 :])


class ShellChannel:
    """The input and output of one shell, which may be local or remote.

    After `close` the shell finishes what it is doing. `kill` is for one that is stuck.
    """

    def __init__(
        self,
        process: _Process,
        close: Callable[[], None],
        read_error: type[Exception] = OSError,
        patience_s: float = 0,
    ) -> None:
        """`read_error` is what the process's library raises when its connection is lost.

        `patience_s` is how long its connection may be silent, where that is longer than usual.
        """
        self.patience_s = patience_s
        self._read_error = read_error
        self._process = process
        self._buffer = bytearray()
        self.close = close

    def write(self, data: bytes) -> None:
        with contextlib.suppress(BrokenPipeError):  # the next read reports it
            self._process.stdin.write(data)

    def end_input(self) -> None:
        with contextlib.suppress(BrokenPipeError):
            self._process.stdin.write_eof()

    def kill(self) -> None:
        with contextlib.suppress(OSError):
            self._process.kill()

    async def read_until(self, separator: bytes, max_bytes: int = MAX_MESSAGE_BYTES) -> bytes:
        """Returns what comes before the next separator, and drops the separator."""
        searched = 0
        while (at := self._buffer.find(separator, searched)) < 0:
            searched = max(len(self._buffer) - len(separator), 0)
            await self._read_more(max_bytes)
        before = bytes(self._buffer[:at])
        del self._buffer[: at + len(separator)]
        return before

    async def skip_past(self, wanted: bytes, end: bytes) -> bool:
        """Drops everything up to and including `wanted`.

        Returns False, and drops nothing, if `end` arrives without it.
        """
        while wanted not in self._buffer:
            if end in self._buffer:
                return False
            await self._read_more(MAX_MESSAGE_BYTES)
        await self.read_until(wanted)
        return True

    async def _read_more(self, max_bytes: int) -> None:
        if len(self._buffer) > max_bytes:
            raise GputuiError(ErrorCode.BAD_DATA, detail=f"over {max_bytes >> 20} MiB at once")
        data = b""
        with contextlib.suppress(self._read_error, OSError):
            data = await self._process.stdout.read(1 << 16)
        if not data:
            raise ChannelClosed(bytes(self._buffer))
        self._buffer += data
