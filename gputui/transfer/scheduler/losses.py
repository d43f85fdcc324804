"""Ends a copy whose connections are lost again and again."""

from gputui.transfer.context import CopyContext
from gputui.transfer.scheduler.work_queue import WorkQueue
from gputui.transfer.types.failure import Failure, FailureReason

_MAX_IN_A_ROW = 5


class LossCounter:
    """Counts the connections that were lost since any work was last completed."""

    def __init__(self, ctx: CopyContext, work: WorkQueue) -> None:
        self._ctx = ctx
        self._work = work
        self._losses = self._completed_weight = 0

    def note_loss(self) -> None:
        if self._work.completed_weight != self._completed_weight:
            self._losses, self._completed_weight = 0, self._work.completed_weight
        self._losses += 1
        if self._losses > _MAX_IN_A_ROW:
            host = self._ctx.remote_endpoints[0].host
            self._ctx.stats.record(Failure(FailureReason.CONNECTION_LOST, host=host))
