"""The pipeline of one stream, which reads at the source and writes at the target."""

import time
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial as bind

from gputui.transfer.pipeline.window import Window
from gputui.transfer.types.data_io import Data, DataIO
from gputui.transfer.types.failure import Failure, FailureReason, Failures
from gputui.transfer.types.work_item import Batch, Outcome, Range, Release, WorkItem

_MAX_CHUNK_BYTES = 1 << 20
_CHUNKS_PER_WINDOW = 4
# A batch can be as large as the window. With fewer than this, the link would idle between them.
_MIN_BATCHES = 3


@dataclass(slots=True)
class _RangeCopy:
    """A Range that is being copied in chunks."""

    item: Range
    requested: int = 0
    moved: int = 0
    chunks_out: int = 0
    failures: Failures = field(default_factory=dict)


@dataclass(slots=True)
class _Chunk:
    copy: _RangeCopy
    offset: int
    count: int
    early: Data | Failure | None = None  # set if it was read before an earlier chunk


class CopyPipeline:
    """Copies work items from one DataIO to another, and keeps a window of bytes in flight."""

    def __init__(
        self, source: DataIO, target: DataIO, delay_s: float, on_outcome: Callable[[Outcome], None]
    ) -> None:
        self._source = source
        self._target = target
        self._on_outcome = on_outcome
        self._queue: deque[Batch | _RangeCopy] = deque()
        self._reading: deque[_Chunk] = deque()
        self._in_flight = self._batches_out = 0
        self._advancing = self._abandoned = False
        self._window = Window(delay_s)
        self.unfinished_bytes = 0

    @property
    def window_bytes(self) -> int:
        return self._window.size_bytes

    @property
    def saved_bytes(self) -> int:
        return max(self._source.saved_bytes, self._target.saved_bytes)

    def add(self, items: Iterable[WorkItem | Release]) -> None:
        for item in items:
            if isinstance(item, Release):
                self._release(item)
            else:
                self._queue.append(_RangeCopy(item) if isinstance(item, Range) else item)
        self._advance()

    def abandon(self) -> None:
        """Starts no more writes, and reports nothing more."""
        self._abandoned = True
        self._queue.clear()

    def _release(self, release: Release) -> None:
        def finish(failure: Failure | None) -> None:
            if not self._abandoned:
                self._on_outcome(Outcome(release.id, 0, {0: failure} if failure else {}))

        self._source.release(release.partial, lambda failure: None)
        self._target.release(release.partial, finish)

    def _advance(self) -> None:
        if self._advancing:  # a disk answers at once, from within the loop below
            return
        self._advancing = True
        try:
            while self._queue and self._has_room_for(self._queue[0]):
                if isinstance(first := self._queue[0], _RangeCopy):
                    self._request_chunk(first)
                else:
                    self._queue.popleft()
                    self._in_flight += first.weight
                    self._batches_out += 1
                    self._source.read_files(first.reads, bind(self._write_files, first))
        finally:
            self._advancing = False

    def _has_room_for(self, item: Batch | _RangeCopy) -> bool:
        window = self._window
        if isinstance(item, _RangeCopy):
            return self._in_flight < window.size_bytes
        has_few = self._batches_out < _MIN_BATCHES
        return has_few or self._in_flight < window.batch_factor * window.size_bytes

    def _write_files(self, batch: Batch, blobs: Sequence[Data], failures: Failures) -> None:
        if self._abandoned:
            return
        writes, good = batch.writes, [index for index in range(len(blobs)) if index not in failures]
        if failures:
            writes, blobs = [writes[index] for index in good], [blobs[index] for index in good]
        moved = sum(map(len, blobs))

        def finish(version_ids: Sequence[int], more: Failures) -> None:
            all_failures = failures | {good[index]: failure for index, failure in more.items()}
            harmless = FailureReason.ATTRIBUTES_REFUSED
            if lost := {index for index, failure in more.items() if failure.reason is not harmless}:
                version_ids = [each for index, each in enumerate(version_ids) if index not in lost]
            self._batches_out -= 1
            self._arrived(batch.weight, Outcome(batch.id, moved, all_failures, version_ids))

        if good:
            self._target.write_files(writes, blobs, batch.tag, finish)
        else:
            finish((), {})

    def _request_chunk(self, copy: _RangeCopy) -> None:
        item, offset = copy.item, copy.item.offset + copy.requested
        # Chunks are whole pages, and small enough that a slow link still shows progress.
        step = min(self._window.size_bytes // _CHUNKS_PER_WINDOW & ~0xFFFF, _MAX_CHUNK_BYTES)
        count = min(item.weight - copy.requested, step)
        copy.requested += count
        copy.chunks_out += 1
        self._in_flight += count
        if copy.requested == item.weight:
            self._queue.popleft()
        self._reading.append(chunk := _Chunk(copy, offset, count))
        done = bind(self._on_chunk_read, chunk)
        self._source.read_range(item.read, item.partial, offset, count, done)

    def _on_chunk_read(self, chunk: _Chunk, data: Data | Failure) -> None:
        """Writes chunks in the order of their requests, because some servers require it."""
        if chunk is not self._reading[0]:
            chunk.early = data if isinstance(data, Failure) else bytes(data)
            return
        self._write_chunk(self._reading.popleft(), data)
        while self._reading and (early := self._reading[0].early) is not None:
            self._write_chunk(self._reading.popleft(), early)

    def _write_chunk(self, chunk: _Chunk, data: Data | Failure) -> None:
        copy, offset, count = chunk.copy, chunk.offset, chunk.count
        if isinstance(data, Failure):
            self._chunk_done(copy, count, data)
        elif not self._abandoned:
            done = bind(self._chunk_done, copy, count)
            self._target.write_range(copy.item.partial, offset, data, done)

    def _chunk_done(self, copy: _RangeCopy, count: int, failure: Failure | None) -> None:
        copy.chunks_out -= 1
        if failure:
            copy.failures.setdefault(0, failure)
        else:
            copy.moved += count
            self.unfinished_bytes += count
        if copy.chunks_out or copy.requested < copy.item.weight:
            return self._arrived(count, None)
        self.unfinished_bytes -= copy.moved
        return self._arrived(count, Outcome(copy.item.id, copy.moved, copy.failures))

    def _arrived(self, weight: int, outcome: Outcome | None) -> None:
        self._in_flight -= weight
        self._window.record(weight, time.monotonic(), self.saved_bytes)
        if outcome and not self._abandoned:
            self._on_outcome(outcome)
        self._advance()
