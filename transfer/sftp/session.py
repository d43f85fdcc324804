"""Matches replies to requests. It does no I/O, so it runs over paramiko and asyncssh alike."""

import struct
from collections.abc import Callable

from transfer.failure import Reason, TransferError
from transfer.sftp import wire

MAX_PACKET_BYTES = 1 << 20
_HEADER = struct.Struct(">IBI")

OnReply = Callable[[wire.Reply], None]


class Session:
    def __init__(self, on_output: Callable[[], None], on_version: OnReply) -> None:
        """`on_output` is called when `take_output` goes from empty to having something."""
        self._on_output = on_output
        self._on_version: OnReply | None = on_version
        self._output = [_HEADER.pack(5, wire.INIT, 3)]
        self._waiting: dict[int, OnReply] = {}
        self._last_id = 0
        # One buffer for good: allocating per reply costs more in page faults than the copy does.
        self._buffer = memoryview(bytearray(MAX_PACKET_BYTES + 4))
        self._filled = 0
        self._needed = _HEADER.size

    @property
    def expects_reply(self) -> bool:
        return bool(self._waiting) or self._on_version is not None

    def request(self, kind: int, body: bytes, on_reply: OnReply) -> None:
        self._last_id = (self._last_id + 1) & 0xFFFFFFFF
        self._waiting[self._last_id] = on_reply
        self._output.append(_HEADER.pack(len(body) + 5, kind, self._last_id) + body)
        if len(self._output) == 1:
            self._on_output()

    def take_output(self) -> bytes:
        output, self._output = self._output, []
        return b"".join(output)

    def feed(self, data: bytes | memoryview) -> None:
        """Take bytes from the server. After a TransferError the session is of no further use."""
        while data:
            count = min(len(data), len(self._buffer) - self._filled)
            self._buffer[self._filled : self._filled + count] = data[:count]
            self._filled += count
            data = data[count:]
            if self._filled >= self._needed:
                self._dispatch_whole_packets()

    def _dispatch_whole_packets(self) -> None:
        buffer, start = self._buffer, 0
        self._needed = _HEADER.size
        while self._filled - start >= _HEADER.size:
            length, kind, request_id = _HEADER.unpack_from(buffer, start)
            self._check_header(length, kind)
            end = start + 4 + length
            if end > self._filled:
                self._needed = 4 + length
                break
            self._claim_handler(request_id)(wire.Reply(kind, buffer[start + _HEADER.size : end]))
            start = end
        if start:
            self._filled -= start
            buffer[: self._filled] = buffer[start : start + self._filled]

    def _check_header(self, length: int, kind: int) -> None:
        sane = 5 <= length <= MAX_PACKET_BYTES
        if self._on_version is not None and not (sane and kind == wire.VERSION):
            noise = str(self._buffer[: min(self._filled, 80)], "utf-8", "replace")
            raise TransferError(Reason.NOISY_SHELL, detail=noise.partition("\0")[0].strip())
        if not sane:
            raise TransferError(Reason.PROTOCOL, detail=f"packet of {length} bytes")

    def _claim_handler(self, request_id: int) -> OnReply:
        handler, self._on_version = self._on_version, None
        handler = handler or self._waiting.pop(request_id, None)
        if handler is None:
            raise TransferError(Reason.PROTOCOL, detail="reply to no request")
        return handler
