"""A stream whose data goes from the source to the target, and not through this machine."""

from collections.abc import Sequence
from functools import partial

from gputui.transfer.direct.sender import SenderClient
from gputui.transfer.scheduler.stream import Stream
from gputui.transfer.scheduler.work_queue import WorkQueue
from gputui.transfer.types.failure import Failure, Failures
from gputui.transfer.types.work_item import Batch, Outcome, Range, Release, WorkItem
from gputui.transfer.worker.messages import WorkerReport

_CHUNK_BYTES = 1 << 20
# Only requests wait in this window, so it costs no memory. It must cover our own slow round trip.
_WINDOW_BYTES = 16 << 20


class DirectStream(Stream):
    """Gives work items to one sender."""

    def __init__(self, work: WorkQueue, sender: SenderClient) -> None:
        super().__init__(work)
        self.sender = sender
        self.is_ready = True
        self._status = WorkerReport([], 0, _WINDOW_BYTES, 0)
        self._sent_bytes = 0

    @property
    def unfinished_bytes(self) -> int:
        return self._sent_bytes if self.is_busy else 0

    @property
    def saved_bytes(self) -> int:
        return self.sender.saved_bytes

    def check(self) -> None:
        if self.sender.channel.failure:
            self._retire("the connection was lost")

    async def stop(self) -> None:
        self.sender.channel.close()
        self._retire("stopped")

    def _submit(self, items: Sequence[WorkItem | Release]) -> None:
        for item in items:
            if isinstance(item, Batch):
                self.sender.send_batch(item, self._complete)
            elif isinstance(item, Range):
                self._send_range(item)
            else:  # helpers keep nothing open
                self._complete(Outcome(item.id, 0, {}))

    def _send_range(self, item: Range) -> None:
        end, failures = item.offset + item.weight, Failures()
        offsets = range(item.offset, end, _CHUNK_BYTES)
        chunks_out, moved = len(offsets), 0

        def done(count: int, failure: Failure | None) -> None:
            nonlocal chunks_out, moved
            chunks_out -= 1
            if failure:
                failures.setdefault(0, failure)
            else:
                moved += count
                self._sent_bytes += count
            if not chunks_out:
                self._sent_bytes -= moved
                self._complete(Outcome(item.id, moved, failures))

        for offset in offsets:
            count = min(_CHUNK_BYTES, end - offset)
            self.sender.send_chunk(item, offset, count, partial(done, count))
