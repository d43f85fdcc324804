"""The streams of the copy from one host."""

import asyncio
import os
import time
from collections.abc import Callable
from pathlib import Path

from gputui.transfer.context import CopyContext
from gputui.transfer.scheduler import autoscaler
from gputui.transfer.scheduler.autoscaler import Autoscaler
from gputui.transfer.scheduler.link_memory import LinkMemory
from gputui.transfer.scheduler.losses import LossCounter
from gputui.transfer.scheduler.shared_stream import Sessions, SharedStream
from gputui.transfer.scheduler.stream import Stream, fill_all
from gputui.transfer.scheduler.work_queue import WorkQueue
from gputui.transfer.scheduler.worker_process import WorkerProcess
from gputui.transfer.scheduler.worker_stream import WorkerStream
from gputui.transfer.types.notice import Notice, NoticeKind
from gputui.transfer.types.progress import Progress

# sshd starts dropping connections at 10 unfinished logins, counting everyone's.
_LOGINS_AT_ONCE = 4
_MIN_WEIGHT_PER_STREAM = 8 << 20


class StreamPool:
    """Opens streams, gives them work, and replaces those that are lost.

    The first stream uses the connection that is already logged in. The extra ones are connections
    of worker processes or of the system's ssh or, for an upload where neither can log in, more
    channels on the first.
    """

    def __init__(self, ctx: CopyContext, work: WorkQueue, journals: Path | None) -> None:
        self._ctx = ctx
        self._work = work
        self._first: SharedStream | None = None
        self._has_lost_first = False
        self._extras: list[Stream] = []
        self._processes: list[WorkerProcess] = []
        self._journals = journals
        self._scaling: tuple[Autoscaler, LinkMemory] | None = None
        self._round_trip_s = 0.0
        self._saved_by_lost_bytes = 0
        self._refused: set[type[Stream]] = set()
        self._reconnecting: asyncio.Task[None] | None = None
        self._losses = LossCounter(ctx, work)
        self.peak_streams = 0

    @property
    def _streams(self) -> list[Stream]:
        return [self._first, *self._extras] if self._first else self._extras

    @property
    def _workers(self) -> list[WorkerStream]:
        return [stream for stream in self._extras if isinstance(stream, WorkerStream)]

    @property
    def is_on_a_long_link(self) -> bool:
        return autoscaler.is_long(self._round_trip_s)

    @property
    def unfinished_bytes(self) -> int:
        return sum(stream.unfinished_bytes for stream in self._streams)

    @property
    def saved_bytes(self) -> int:
        return self._saved_by_lost_bytes + sum(stream.saved_bytes for stream in self._streams)

    @property
    def rates(self) -> tuple[float, ...]:
        rates = ((stream.meter.bytes_per_s or 0.0, stream.is_busy) for stream in self._streams)
        return tuple(rate for rate, is_busy in rates if rate or is_busy)

    def measure(self, now: float) -> None:
        for stream in self._streams:
            stream.meter.record(stream.moved_bytes + stream.unfinished_bytes, now)

    def log_in_early(self, known_weight: int) -> None:
        """Starts the extra logins that so much work needs, before any of it is queued."""
        if (sessions := self._sessions()) and any(sessions):
            self._add_workers(sessions, self._wanted(sessions, known_weight, lambda: None))

    def dispatch(self, progress: Callable[[], Progress]) -> None:
        """Drops lost streams, adds new ones if they would help, and gives each of them work."""
        self._reap()
        left = self._work.left_weight
        if sessions := self._sessions():
            if not self._first:
                self._first = SharedStream(self._ctx, self._work, sessions, own_channels=False)
                if self._has_lost_first:  # the refusals may have come from that loss
                    self._refused.clear()
            if any(sessions) and (self._ctx.target.allows_reopening or self._work.has_small_files):
                self._grow(sessions, left, progress)
            for worker in self._workers:
                worker.configure(sessions)
        elif not self._reconnecting or self._reconnecting.done():
            self._reconnecting = self._ctx.spawn(self._reconnect())
        streams = [stream for stream in self._extras if stream.is_ready]
        if self._first and self._first_stream_helps(streams):
            streams.append(self._first)
        fill_all(streams, self._work, left)

    async def stop(self) -> None:
        self._count()
        # The streams of one worker end together, so it must wait if any of them is busy.
        busy = {stream.process for stream in self._workers if stream.is_busy}
        await asyncio.gather(
            *(process.stop(process in busy) for process in self._processes),
            *(stream.stop() for stream in self._streams if isinstance(stream, SharedStream)),
        )
        for stream in self._workers:
            await stream.stop()
        if self._scaling and (helped := self._scaling[0].helped) is not None:
            self._scaling[1].keep(helped)

    def _first_stream_helps(self, others: list[Stream]) -> bool:
        """Whether the first stream should copy too, although workers decrypt more cheaply.

        It helps on a long link, which needs connections, and with small files, which need cores. In
        the app it stays free for the monitor.
        """
        has_workers = any(isinstance(stream, WorkerStream) for stream in others)
        if not (has_workers and self._ctx.target.allows_reopening):
            return True
        return not self._ctx.in_app and (self.is_on_a_long_link or self._work.has_small_files)

    def _count(self) -> None:
        active = sum(stream.moved_bytes > 0 or stream is self._first for stream in self._streams)
        self.peak_streams = max(self.peak_streams, active)

    def _sessions(self) -> Sessions | None:
        """Returns the sessions of source and target, or None while one of them is lost."""
        if not all(endpoint.session for endpoint in self._ctx.remote_endpoints):
            return None
        return self._ctx.source.session, self._ctx.target.session

    async def _reconnect(self) -> None:
        for endpoint in self._ctx.remote_endpoints:
            await endpoint.connected()

    def _reap(self) -> None:
        for stream in self._streams[:]:
            stream.check()
            if stream.error is None:
                continue
            self._count()
            self._saved_by_lost_bytes += stream.saved_bytes
            if stream is self._first:
                self._first, self._has_lost_first = None, True
                self._losses.note_loss()
                continue
            self._extras.remove(stream)
            self._ctx.notify(Notice(NoticeKind.CONNECTION_FAILED, detail=stream.error))
            if not stream.moved_bytes:  # a refused login is not repeated: servers ban for that
                self._refused.add(type(stream))

    def _grow(self, sessions: Sessions, left_weight: int, progress: Callable[[], Progress]) -> None:
        wanted = self._wanted(sessions, left_weight, lambda: progress().left_s)
        self._add_workers(sessions, wanted)
        is_upload = self._ctx.target.host is not None
        ignore_login_limit = self._ctx.request.connections is not None
        while len(self._extras) < wanted and not (self._workers or SharedStream in self._refused):
            routes = [
                each.route.on_a_new_connection(ignore_login_limit) if each else None
                for each in sessions
            ]
            if not (is_upload or any(routes)):
                return
            self._add(
                SharedStream(self._ctx, self._work, sessions, own_channels=True, routes=routes)
            )

    def _wanted(
        self, sessions: Sessions, left_weight: int, left_s: Callable[[], float | None]
    ) -> int:
        """Returns how many extra streams there should be now."""
        request, ready = self._ctx.request, sum(stream.is_ready for stream in self._extras)
        self._round_trip_s = round_trip_s = max(
            session.round_trip_s for session in sessions if session
        )
        if (wanted := request.connections) is None:
            is_worth_it = autoscaler.is_worth_it(left_weight, left_s)
            if request.limit_bytes_per_s or not (is_worth_it or self._scaling):
                return 0
            if not self._scaling:
                ends = [each and (each.route.account, each.route.address) for each in sessions]
                memory = LinkMemory(self._journals, ends, round_trip_s)
                self._scaling = Autoscaler(round_trip_s, _cores(), memory.recall()), memory
            done = self._work.completed_weight + self.unfinished_bytes
            sent = max(done - self.saved_bytes, 0)
            left_to_send = left_weight * sent // done if done else left_weight
            wanted = self._scaling[0].wanted(time.monotonic(), ready, sent, left_to_send)
            # Near the end it still measures, for the next copy.
            wanted = min(wanted, self._safe_logins(self._scaling[0].step)) if is_worth_it else 0
        return min(wanted, left_weight // _MIN_WEIGHT_PER_STREAM, ready + _LOGINS_AT_ONCE)

    def _safe_logins(self, step: int) -> int:
        """Returns how many workers there may be, without many failed logins or many prompts."""
        if not any(stream.is_logged_in for stream in self._workers):
            return step if self._workers or not self._extras else autoscaler.MAX_AT_FIRST
        has_prompted = any(stream.has_prompted for stream in self._workers)
        return autoscaler.MAX_AT_FIRST if has_prompted else autoscaler.MAX_AUTOMATIC

    def _add_workers(self, sessions: Sessions, wanted: int) -> None:
        ignore_login_limit = self._ctx.request.connections is not None
        while len(self._extras) < wanted and WorkerStream not in self._refused:
            if not all(each.route.may_log_in(ignore_login_limit) for each in sessions if each):
                return
            on_change = self._ctx.stats.changed.set
            self._add(WorkerStream(self._work, sessions, self._process(), on_change))

    def _add(self, stream: Stream) -> None:
        self._extras.append(stream)
        self._ctx.notify(Notice(NoticeKind.CONNECTION_ADDED, detail=str(len(self._extras) + 1)))

    def _process(self) -> WorkerProcess:
        """Returns the worker for a new connection: one of its own while there is a spare core."""
        self._processes = [each for each in self._processes if not each.has_ended]
        limit = autoscaler.max_processes(_cores(), self._round_trip_s)
        if len(self._processes) < limit and all(each.connections for each in self._processes):
            self._processes.append(WorkerProcess(self._ctx.in_app))
        return min(self._processes, key=lambda each: each.connections)


def _cores() -> int:
    return os.cpu_count() or 1
