"""The streams of a direct copy. It takes the place of the StreamPool."""

import asyncio
import time
from collections.abc import Callable

from gputui.transfer.context import CopyContext
from gputui.transfer.direct.login import SourceLogin
from gputui.transfer.direct.stream import DirectStream
from gputui.transfer.scheduler.losses import LossCounter
from gputui.transfer.scheduler.stream import fill_all
from gputui.transfer.scheduler.work_queue import WorkQueue
from gputui.transfer.types.failure import FailureReason, TransferError
from gputui.transfer.types.notice import Notice, NoticeKind
from gputui.transfer.types.progress import Progress

# The pauses between tries add up to the minute for which any lost connection is tried again.
_BACK_OFF_S = (0.2, 1, 2, 4, 8, 15, 15, 15)
_FIRST_BACK_OFF_S = (0.2, 1)
_CHANNEL_FAILED = (FailureReason.CONNECTION_LOST, FailureReason.NO_SFTP, FailureReason.SFTP_SILENT)
# One connection moves 2 MiB per round trip, so only servers that are far apart need more. With
# the first, and one to spare, these stay within a firewall's 5 logins in 30 s.
_EXTRAS_ON_A_LONG_LINK = 3
_LONG_ROUND_TRIP_S = 0.005
_WEIGHT_PER_STREAM = 8 << 20
_WORTH_WEIGHT = 64 << 20


class DirectPool:
    """Has the source log in, gives its streams work, and replaces them if all are lost."""

    def __init__(self, ctx: CopyContext, work: WorkQueue) -> None:
        self._ctx = ctx
        self._work = work
        self._source, self._target = ctx.remote_endpoints
        self._login = SourceLogin(self._source, self._target, ctx.request.forward_agent)
        self._streams: list[DirectStream] = []
        self._opening: asyncio.Task[None] | None = None
        self._may_grow = True
        self._losses = LossCounter(ctx, work)
        self.peak_streams = 0

    @property
    def unfinished_bytes(self) -> int:
        return sum(stream.unfinished_bytes for stream in self._streams)

    @property
    def saved_bytes(self) -> int:
        return sum(stream.saved_bytes for stream in self._streams)

    @property
    def rates(self) -> tuple[float, ...]:
        return tuple(stream.meter.bytes_per_s or 0.0 for stream in self._streams)

    def start(self) -> None:
        """Begins the first login, which goes on while the helpers start."""
        self._opening = asyncio.create_task(self._open(_FIRST_BACK_OFF_S, _CHANNEL_FAILED))

    async def wait_until_ready(self) -> None:
        """Raises if the copy cannot be direct. Call it once both helpers have been tried."""
        for endpoint in (self._source, self._target):
            if not endpoint.is_exact:
                raise self._source.error(FailureReason.DIRECT_NO_HELPER, endpoint.host)
        self._login.has_helpers.set()
        assert self._opening
        await self._opening

    def measure(self, now: float) -> None:
        for stream in self._streams:
            stream.meter.record(stream.moved_bytes + stream.unfinished_bytes, now)

    def dispatch(self, progress: Callable[[], Progress]) -> None:
        """Drops lost streams, opens new ones if need be, and gives each of them work."""
        self._reap()
        ctx, streams, left = self._ctx, self._streams, self._work.left_weight
        if self._opening and self._opening.done() and not ctx.stats.fatal:
            if not streams:
                self._opening = ctx.spawn(self._reconnect())
            elif len(streams) <= self._wanted_extras(left):
                self._opening = ctx.spawn(self._add_extra())
        fill_all(streams, self._work, left)

    async def stop(self) -> None:
        if self._opening:
            self._opening.cancel()
            await asyncio.gather(self._opening, return_exceptions=True)
        await asyncio.gather(*(stream.stop() for stream in self._streams))

    def _wanted_extras(self, left_weight: int) -> int:
        request = self._ctx.request
        if (wanted := request.connections) is None:
            is_long = self._streams[0].sender.round_trip_s >= _LONG_ROUND_TRIP_S
            # An agent may ask its owner to confirm each login.
            is_held = request.limit_bytes_per_s or request.forward_agent
            helps = is_long and left_weight >= _WORTH_WEIGHT and not is_held
            wanted = _EXTRAS_ON_A_LONG_LINK if helps else 0
        return min(wanted, left_weight // _WEIGHT_PER_STREAM) if self._may_grow else 0

    def _reap(self) -> None:
        for stream in self._streams[:]:
            stream.check()
            if stream.error is None:
                continue
            self._streams.remove(stream)
            if self._streams:
                self._stop_growing(stream.error)
            else:
                self._losses.note_loss()

    def _stop_growing(self, why: str) -> None:
        self._may_grow = False
        self._ctx.notify(Notice(NoticeKind.CONNECTION_FAILED, detail=why))

    async def _reconnect(self) -> None:
        if self._source.session and self._target.session:  # or else that endpoint says it
            self._ctx.notify(Notice(NoticeKind.RECONNECTING, host=self._source.host))
        await self._open(_BACK_OFF_S, (*_CHANNEL_FAILED, FailureReason.DIRECT_UNREACHABLE))

    async def _add_extra(self) -> None:
        self._ctx.notify(Notice(NoticeKind.CONNECTION_ADDED, detail=str(len(self._streams) + 1)))
        try:
            await self._open((), ())
        except TransferError as error:
            self._stop_growing(error.failure.reason)

    async def _open(self, pauses_s: tuple[float, ...], retried: tuple[FailureReason, ...]) -> None:
        """Adds a stream. It tries again after each pause, unless it may have been refused."""
        began = time.monotonic()
        for pause_s in (*pauses_s, None):
            # Each endpoint has its own minute to come back, and its giving up is final.
            await asyncio.gather(self._source.connected(), self._target.connected())
            try:
                sender = await self._login.open()
                break
            except TransferError as error:
                failure, is_late = error.failure, time.monotonic() - began > sum(_BACK_OFF_S)
                may_pass = failure.reason in retried and self._login.may_try_again
                if pause_s is not None and may_pass and not is_late:
                    await asyncio.sleep(pause_s)
                elif failure.reason is FailureReason.NO_SFTP:  # it refuses one more channel
                    raise self._source.error(FailureReason.DIRECT_NO_SESSION, "") from error
                else:
                    raise
        sender.channel.on_failure = self._ctx.stats.changed.set
        self._streams.append(DirectStream(self._work, sender))
        self.peak_streams = max(self.peak_streams, len(self._streams))
