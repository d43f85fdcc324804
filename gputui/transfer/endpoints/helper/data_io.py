"""Moves data to and from a server through the helper: one request for a whole batch."""

import itertools
import time
from array import array
from collections.abc import Callable, Sequence
from typing import Any

from gputui.transfer.endpoints.helper.link_meter import LinkMeter
from gputui.transfer.endpoints.helper.messages import failure_of, failures_of, message, parse_reply
from gputui.transfer.endpoints.protocol import wire
from gputui.transfer.endpoints.protocol.session import SftpSession
from gputui.transfer.fileops import compression
from gputui.transfer.types.data_io import Data, Done, GotFiles, GotRange, Read, Write, WroteFiles
from gputui.transfer.types.failure import Failure, Failures, Result


class HelperIO:
    """The DataIO of the helper. Pieces are compressed both ways while that gains time."""

    round_trips = 1

    def __init__(self, session: SftpSession, host: str) -> None:
        self._session = session
        self._host = host
        self._compressor = compression.Compressor(compression.Codec())
        self._cpu_share = 1.0
        self._codec_name: object = None
        self.meter = LinkMeter(0)
        self.saved_bytes = 0

    def note_entered(self, reply: wire.Reply) -> None:
        """Takes the helper's reply to "enter", which names its codec if it can compress."""
        self._codec_name = parse_reply(reply, lambda answer, _: answer)

    def tune(self, round_trip_s: float, cpu_share: float) -> None:
        """Prepares for a copy in which compressing may take that share of this thread's time."""
        self.meter, self._cpu_share = LinkMeter(round_trip_s), cpu_share

    def read_files(self, reads: Sequence[Read], done: GotFiles) -> None:
        def read(answer: Any, data: memoryview) -> tuple[list[Data], Failures]:
            sizes, faults = answer
            if len(sizes) != len(reads) or sum(sizes) != len(data) or min(sizes) < 0:
                raise ValueError("the reply does not match the requested files")
            edges = itertools.pairwise(itertools.accumulate(sizes, initial=0))
            blobs: list[Data] = [data[start:end] for start, end in edges]
            return blobs, failures_of(faults, len(reads), self._host)

        self._move(("read_files", reads), (), read, lambda result: done(*result))

    def write_files(
        self, writes: Sequence[Write], blobs: Sequence[Data], tag: str, done: WroteFiles
    ) -> None:
        def read(answer: Any, _: memoryview) -> tuple[Sequence[int], Failures]:
            version_ids, faults = answer
            if len(version_ids) != len(writes):
                raise ValueError("the reply does not match the requested files")
            return array("q", version_ids), failures_of(faults, len(writes), self._host)

        def publish(staged: None) -> None:
            self._ask(message("publish_files", tag), lambda reply: done(*parse_reply(reply, read)))

        request = "stage_files", writes, list(map(len, blobs)), tag
        self._move(request, blobs, lambda answer, data: None, publish)

    def read_range(self, read: Read, partial: str, offset: int, count: int, done: GotRange) -> None:
        def check(fault: Any, data: memoryview) -> Data | Failure:
            if not fault and len(data) != count:
                raise ValueError(f"{len(data)} bytes for {count}")
            return failure_of(fault, self._host, read[0]) if fault else data

        self._move(("read_range", read, offset, count), (), check, done)

    def write_range(self, partial: str, offset: int, data: Data, done: Done) -> None:
        def check(fault: Any, _: memoryview) -> Failure | None:
            return failure_of(fault, self._host) if fault else None

        self._move(("write_range", partial, offset), [data], check, done)

    def release(self, partial: str, done: Done) -> None:
        done(None)

    def _move(
        self,
        request: tuple[object, ...],
        blobs: Sequence[Data],
        read: Callable[[Any, memoryview], Result],
        done: Callable[[Result], None],
    ) -> None:
        """Sends a request that carries a piece or asks for one, and `read`s the reply."""
        rate = self.meter.slow_bytes_per_s if self._codec_name else None
        if rate and self._codec_name != self._compressor.codec.name:
            from gputui.transfer.endpoints.helper.zstd_codec import Zstd  # late: few copies need it

            self._compressor.codec = Zstd()
        file_bytes = sum(map(len, blobs))
        sizes: Sequence[Sequence[int]] = ()
        self.meter.note_request(time.monotonic())
        if rate and compression.are_promising(blobs):
            blobs, sizes = self._compressor.compress(blobs, rate / self._cpu_share)
        sent_bytes = sum(map(len, blobs))

        def unpack(whole_answer: Any, received: memoryview) -> Result:
            if isinstance(whole_answer, str):  # the helper could not decompress our piece
                raise ValueError(whole_answer)
            answer, received_sizes, disk_s = whole_answer
            data = compression.decompress(self._compressor.codec, received, received_sizes)
            travelled, moved = sent_bytes + len(received), file_bytes + len(data)
            self.meter.note_reply(time.monotonic(), travelled, moved, max(0.0, disk_s))
            self.saved_bytes += moved - travelled
            return read(answer, data)

        body = message("piece", sizes, rate, *request, data=blobs)
        self._ask(body, lambda reply: done(parse_reply(reply, unpack)))

    def _ask(self, body: list[Data], on_reply: Callable[[wire.Reply], None]) -> None:
        self._session.request(wire.EXTENDED, body, on_reply)
