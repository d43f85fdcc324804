"""One session that carries many commands, for an ssh that cannot share its connection."""

import asyncio
import itertools
from abc import ABC, abstractmethod

from gputui.ssh.system.carrier_program import CLOSE, DATA, EOF, HEADER, OPEN
from gputui.ssh.system.process import SshProcess
from gputui.ssh.system.stream import Stream
from gputui.transfer.types.route import START_SH

_MAX_FRAME_BYTES = 1 << 20


class Carrier(ABC):
    """Gives each command a Stream. A subclass says how their frames are sent and received."""

    def __init__(self, process: SshProcess) -> None:
        self._process = process
        self._streams: dict[int, _Carried] = {}
        self._numbers = itertools.count()
        self._buffer = bytearray()
        self._silence: asyncio.TimerHandle | None = None
        process.listen(self._on_data, self._on_close)

    @property
    def is_idle(self) -> bool:
        return not self._streams

    @property
    def unsent_bytes(self) -> int:
        return self._process.unsent_bytes

    def open(self, command: str, silence_limit_s: float) -> Stream:
        """The server confirms each command. If it stays silent, the connection is given up."""
        if self._process.has_ended:
            raise ConnectionError
        # A copy's further commands may be queued behind its data, and it has a limit of its own.
        if not self._silence and (self.is_idle or command.startswith(START_SH)):
            loop = asyncio.get_running_loop()
            self._silence = loop.call_later(silence_limit_s, self._process.close)
        number = next(self._numbers)
        stream = self._streams[number] = _Carried(self, number)
        self.send(number, OPEN, command.encode(errors="surrogateescape"))
        return stream

    def send(self, number: int, kind: int, payload: bytes = b"") -> None:
        self._process.write(self._frame(number, kind, payload))
        if kind == CLOSE:
            del self._streams[number]

    @abstractmethod
    def _frame(self, number: int, kind: int, payload: bytes) -> bytes: ...

    @abstractmethod
    def _take_frame(self) -> tuple[int, int, bytes] | None:
        """Removes the first frame from the buffer, if it is whole. Raises ValueError for noise."""

    def _on_data(self, data: bytes) -> None:
        if self._silence:
            self._silence.cancel()
            self._silence = None
        self._buffer += data
        while frame := self._next_frame():
            number, kind, payload = frame
            if (stream := self._streams.get(number)) and kind == DATA:
                stream.receive(payload)
            elif stream and kind == CLOSE:
                stream.close()

    def _next_frame(self) -> tuple[int, int, bytes] | None:
        try:
            return self._take_frame()
        except ValueError:  # a login script's background job has printed something
            self._process.close()
            return None

    def _on_close(self) -> None:
        for stream in list(self._streams.values()):
            stream.close()


class PythonCarrier(Carrier):
    """Our side of `carrier_program`."""

    def _frame(self, number: int, kind: int, payload: bytes) -> bytes:
        return HEADER.pack(number, kind, len(payload)) + payload

    def _take_frame(self) -> tuple[int, int, bytes] | None:
        if len(self._buffer) < HEADER.size:
            return None
        number, kind, length = HEADER.unpack_from(self._buffer)
        if length > _MAX_FRAME_BYTES:
            raise ValueError(length)
        if len(self._buffer) < (end := HEADER.size + length):
            return None
        payload = bytes(self._buffer[HEADER.size : end])
        del self._buffer[:end]
        return number, kind, payload


class _Carried(Stream):
    def __init__(self, carrier: Carrier, number: int) -> None:
        super().__init__()
        self._carrier = carrier
        self._number = number

    @property
    def unsent_bytes(self) -> int:
        return self._carrier.unsent_bytes

    def receive(self, data: bytes) -> None:
        self._on_data(data)

    def write(self, data: bytes) -> None:
        if data and not self.has_ended:
            self._carrier.send(self._number, DATA, data)

    def write_eof(self) -> None:
        if not self.has_ended:
            self._carrier.send(self._number, EOF)

    def close(self) -> None:
        if not self.has_ended:
            self._carrier.send(self._number, CLOSE)
            self._end()

    finish = close  # frames arrive in order, so nothing that was written is lost
