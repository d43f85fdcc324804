"""Matches replies to requests. It does no I/O, so it runs over paramiko and asyncssh alike."""

import re
import struct
from collections.abc import Callable, Sequence

from gputui.transfer.endpoints.protocol import wire
from gputui.transfer.types.failure import FailureReason, TransferError

MAX_PACKET_BYTES = 1 << 20
_MAX_NOISE_BYTES = 1 << 20
_BULK_BYTES = 16 << 10
_HEADER = struct.Struct(">IBI")
_BEFORE_VERSION = rb"(?s)(?=\x00\x00..\x02\x00\x00\x00.)"

OnReply = Callable[[wire.Reply], None]
Body = bytes | Sequence[bytes | memoryview]


class SftpSession:
    """Frames requests, and passes each reply to the callback of its request."""

    def __init__(
        self,
        on_output: Callable[[], None],
        on_version: OnReply,
        prelude: bytes = b"",
        marker: bytes = b"",
        max_packet_bytes: int = MAX_PACKET_BYTES,
        cue: bytes = b"",
    ) -> None:
        """`on_output` is called when `take_output` gets its first request, or `has_bulk`.

        `prelude` is sent first. Whatever a login script prints is dropped: all up to the end of
        `marker` or, if there is none, all before the server's first packet. If `cue` is among
        that, it is sent back as a line, and after it all that has been sent so far.
        """
        self._on_output = on_output
        self._on_version: OnReply | None = on_version
        self._output = [prelude + _HEADER.pack(5, wire.INIT, 3)]
        self._end_of_noise: re.Pattern[bytes] | None = re.compile(marker or _BEFORE_VERSION)
        self.noise = b""
        self._cue = cue
        self._sent: list[bytes] = []  # while the cue may still come
        self._max_packet_bytes = max_packet_bytes
        self._waiting: dict[int, OnReply] = {}
        self._last_id = 0
        # The buffer is reused, because the page faults of a new one for each reply cost more than a
        # copy.
        self._buffer = memoryview(bytearray(1 << 16))
        self._filled = 0
        self._needed = _HEADER.size

    @property
    def expects_reply(self) -> bool:
        return bool(self._waiting) or self._on_version is not None

    @property
    def has_bulk(self) -> bool:
        """Whether the last request is worth sending at once, while the next is being compressed."""
        return bool(self._output) and len(self._output[-1]) >= _BULK_BYTES

    def request(self, kind: int, body: Body, on_reply: OnReply) -> None:
        """Queues a request for sending. The body is copied at once."""
        self._last_id = self._last_id % 0xFFFFFFFF + 1
        self._waiting[self._last_id] = on_reply
        parts = (body,) if isinstance(body, bytes) else body
        header = _HEADER.pack(sum(map(len, parts)) + 5, kind, self._last_id)
        self._output.append(b"".join([header, *parts]))
        if len(self._output) == 1 or self.has_bulk:
            self._on_output()

    def take_output(self) -> bytes:
        output, self._output = self._output, []
        if self._cue:
            self._sent += output
        return b"".join(output)

    def feed(self, data: bytes | memoryview) -> None:
        """Takes bytes from the server. After a TransferError the session is of no further use."""
        if self._end_of_noise:
            data = self._past_the_noise(data, self._end_of_noise)
        end = self._filled + len(data)
        if end > len(self._buffer):
            larger = memoryview(bytearray(max(end, self._needed) + (1 << 18)))
            larger[: self._filled] = self._buffer[: self._filled]
            self._buffer = larger
        self._buffer[self._filled : end] = data
        self._filled = end
        if end >= self._needed:
            self._dispatch_whole_packets()

    def _past_the_noise(self, data: bytes | memoryview, end: re.Pattern[bytes]) -> bytes:
        self.noise += data
        if found := end.search(self.noise):
            rest, self.noise, self._end_of_noise = self.noise[found.end() :], b"", None
            self._cue, self._sent = b"", []
            return rest
        if self._cue and self._cue in self.noise:
            self._output[:0] = [b"\n%s\n" % self._cue, *self._sent]
            self.noise, self._cue, self._sent = self.noise.replace(self._cue, b""), b"", []
            self._on_output()
        if len(self.noise) > _MAX_NOISE_BYTES:
            raise _noisy(self.noise)
        return b""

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
        sane = 5 <= length <= self._max_packet_bytes
        if self._on_version is not None and not (sane and kind == wire.VERSION):
            raise _noisy(self._buffer[: self._filled])
        if not sane:
            raise TransferError(FailureReason.PROTOCOL, detail=f"packet of {length} bytes")

    def _claim_handler(self, request_id: int) -> OnReply:
        handler, self._on_version = self._on_version, None
        handler = handler or self._waiting.pop(request_id, None)
        if handler is None:
            raise TransferError(FailureReason.PROTOCOL, detail="a reply matches no request")
        return handler


def _noisy(noise: bytes | memoryview) -> TransferError:
    text = str(noise[:80], "utf-8", "replace").partition("\0")[0].strip()
    return TransferError(FailureReason.NOISY_SHELL, detail=text)
