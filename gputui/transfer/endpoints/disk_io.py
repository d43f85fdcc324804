"""Moves data to and from this machine's disk."""

import time
from collections.abc import Callable, Sequence
from typing import Any

from gputui.transfer.endpoints.helper.messages import failure_of, failures_of
from gputui.transfer.fileops import files, writing
from gputui.transfer.types.data_io import Data, Done, GotFiles, GotRange, Read, Write, WroteFiles

# Runs its first argument on another thread, and later passes the result to its second.
Offload = Callable[[Callable[[], Any], Callable[[Any], None]], None]


class DiskIO:
    """The DataIO of this machine. With `offload`, the disk is used from another thread."""

    round_trips = 0
    saved_bytes = 0

    def __init__(self, offload: Offload | None = None) -> None:
        self._offload = offload
        self.on_busy: Callable[[float], None] = lambda seconds: None  # after each use of the disk

    def read_files(self, reads: Sequence[Read], done: GotFiles) -> None:
        self._run(
            lambda: files.read_files(reads),
            lambda blobs, faults: done(blobs, failures_of(faults.items(), len(reads))),
        )

    def write_files(
        self, writes: Sequence[Write], blobs: Sequence[Data], tag: str, done: WroteFiles
    ) -> None:
        kept = list(map(bytes, blobs)) if self._offload else blobs
        self._run(
            lambda: writing.StagedFiles(writes, kept, tag).publish(),
            lambda version_ids, faults: done(version_ids, failures_of(faults, len(writes))),
        )

    def read_range(self, read: Read, partial: str, offset: int, count: int, done: GotRange) -> None:
        self._run(
            lambda: files.read_range(read, offset, count),
            lambda data, fault: done(failure_of(fault) if fault else data),
        )

    def write_range(self, partial: str, offset: int, data: Data, done: Done) -> None:
        kept = bytes(data) if self._offload else data
        self._run(
            lambda: (writing.write_range(partial, offset, kept),),
            lambda fault: done(failure_of(fault) if fault else None),
        )

    def release(self, partial: str, done: Done) -> None:
        done(None)

    def _run(self, job: Callable[[], tuple[Any, ...]], then: Callable[..., None]) -> None:
        """Runs `job`, at once or on the other thread, and passes its results to `then`."""

        def timed() -> tuple[tuple[Any, ...], float]:
            began = time.perf_counter()
            return job(), time.perf_counter() - began

        def finish(outcome: tuple[tuple[Any, ...], float]) -> None:
            results, seconds = outcome
            self.on_busy(seconds)
            then(*results)

        if self._offload:
            self._offload(timed, finish)
        else:
            finish(timed())
