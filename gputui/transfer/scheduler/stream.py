"""The base class of the streams, which copy work items side by side."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Sequence

from gputui.transfer.pipeline import window
from gputui.transfer.pipeline.copy_pipeline import CopyPipeline
from gputui.transfer.scheduler.work_queue import WorkQueue
from gputui.transfer.types.failure import Failure
from gputui.transfer.types.progress import RateMeter
from gputui.transfer.types.work_item import Outcome, Release, WorkItem
from gputui.transfer.worker.messages import WorkerReport

# With one last item, this keeps what a rerun may have to copy again under 64 MiB per stream.
_MAX_AT_RISK_BYTES = 52 << 20
_MIN_ITEM_BYTES = 512 << 10


class Stream(ABC):
    """One path for data. It takes items from the work queue, and reports their outcomes back."""

    # Whether it uses the same file handles as the session that creates the partial files.
    shares_handles = False

    def __init__(self, work: WorkQueue) -> None:
        self._work = work
        self._held: dict[int, WorkItem] = {}
        self._held_weight = 0
        self._releases: dict[int, asyncio.Future[Failure | None]] = {}
        # The pipeline itself, or the last that a worker has reported of its own.
        self._status: CopyPipeline | WorkerReport = WorkerReport([], 0, window.START_BYTES, 0)
        self.moved_bytes = 0
        self.meter = RateMeter()
        self.is_ready = False
        self.error: str | None = None  # why the stream has ended

    @property
    def is_busy(self) -> bool:
        return bool(self._held)

    @property
    def unfinished_bytes(self) -> int:
        """The bytes moved so far of the items that it still holds."""
        return self._status.unfinished_bytes if self.is_busy else 0

    @property
    def saved_bytes(self) -> int:
        """The bytes that compression has kept off the link."""
        return self._status.saved_bytes

    @abstractmethod
    def _submit(self, items: Sequence[WorkItem | Release]) -> None: ...

    @abstractmethod
    async def stop(self) -> None:
        """Ends the stream, and returns once it starts no more writes."""

    def check(self) -> None:  # noqa: B027
        """Ends the stream if its connection is gone."""

    def fill(self, uncommitted_bytes: int, item_bytes: int) -> None:
        """Takes items from the queue until it holds enough.

        `unsynced_bytes` is this stream's share of what is written but not yet in the journal.
        """
        # Spare work beyond the window hides the time that asking for more takes.
        spare_bytes = 2 * self._status.window_bytes
        item_bytes = min(item_bytes, spare_bytes, window.MAX_BYTES)
        wanted = min(spare_bytes + item_bytes, _MAX_AT_RISK_BYTES - uncommitted_bytes)
        items = []
        while self._held_weight < wanted and (item := self._work.take(item_bytes, self)):
            self._held[item.id] = item
            self._held_weight += item.weight
            items.append(item)
        if items:
            self._submit(items)

    async def release(self, release: Release) -> Failure | None:
        """Closes what it has open for a large file. A stream that has ended has nothing open."""
        if not self.is_ready:
            return None
        released = self._releases[release.id] = asyncio.Future[Failure | None]()
        self._submit([release])
        return await asyncio.shield(released)

    def _complete(self, outcome: Outcome) -> None:
        if released := self._releases.pop(outcome.item_id, None):
            released.set_result(outcome.failures.get(0))
            return
        item = self._held.pop(outcome.item_id)
        self._held_weight -= item.weight
        self.moved_bytes += outcome.moved_bytes
        self._work.complete(item, outcome)

    def _retire(self, why: str) -> None:
        self.is_ready, self.error = False, self.error or why
        while self._held:
            self._work.requeue(self._held.popitem()[1])
        self._held_weight = 0
        while self._releases:
            self._releases.popitem()[1].set_result(None)


def fill_all(streams: Sequence[Stream], work: WorkQueue, left_weight: int) -> None:
    """Gives each stream work. Items get smaller toward the end, so that all finish together."""
    item_bytes = max(left_weight // (8 * len(streams) or 1) & ~0xFFFF, _MIN_ITEM_BYTES)
    for stream in streams:
        stream.fill(work.uncommitted_bytes // len(streams), item_bytes)
