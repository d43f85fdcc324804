"""One download from one server: lists, hands out the work, and cleans up."""

import asyncio
import contextlib
import os
import time
from collections.abc import Sequence

from transfer import staffing
from transfer.lane import FirstLane, Lane
from transfer.progress import Progress, RateMeter, Summary
from transfer.route import Route
from transfer.sftp.client import SftpClient
from transfer.walk import Walk, check_target
from transfer.work import RANGE_BYTES, Work
from transfer.worker_lane import WorkerLane

_TICK_S = 0.1
# sshd starts dropping connections at 10 unfinished logins, counting everyone's.
_LOGINS_AT_ONCE = 4


class Download:
    """`sources` and `target` mean what they mean to scp. Cancel `run` to cancel the download."""

    def __init__(
        self,
        route: Route,
        sources: Sequence[str],
        target: str,
        *,
        recursive: bool = False,
        connections: int | None = None,
        taken_paths: set[str] | None = None,
    ) -> None:
        """Downloads into one folder can share `taken_paths`, so none overwrites another's."""
        self._route = route
        self._sources = sources
        self._target = target
        self._recursive = recursive
        self._connections = connections
        self._taken_paths = set() if taken_paths is None else taken_paths
        self._changed = asyncio.Event()
        self._work = Work(self._changed.set)
        self._lanes: list[Lane] = []
        self._workers: list[WorkerLane] = []
        self._meter = RateMeter()
        self._listing = True

    def progress(self) -> Progress:
        work = self._work
        return Progress(
            done_bytes=work.done_bytes + sum(lane.unfinished_bytes for lane in self._lanes),
            total_bytes=work.total_bytes,
            done_files=work.done_files,
            total_files=work.total_files,
            listing=self._listing,
            bytes_per_s=self._meter.bytes_per_s,
            connections=sum(lane.is_busy for lane in self._lanes),
        )

    async def run(self) -> Summary:
        """Raises TransferError if it cannot begin; later failures are in the Summary."""
        began = time.monotonic()
        check_target(self._target, several_sources=len(self._sources) > 1)
        with contextlib.closing(await SftpClient.open(self._route)) as client:
            client.on_error = self._changed.set
            await client.real_path(".")  # measures the round trip, which sizes the pipeline
            await self._copy(client)
        work = self._work
        return Summary(
            files=work.done_files,
            bytes=work.done_bytes,
            seconds=time.monotonic() - began,
            connections=sum(lane.carried_data for lane in self._lanes),
            failures=(*work.failures, *([work.fatal] if work.fatal else [])),
            worker_errors=tuple(
                worker.error for worker in self._workers if worker.error and not work.fatal
            ),
        )

    async def _copy(self, client: SftpClient) -> None:
        first = FirstLane(self._work, client)
        self._lanes.append(first)
        walk = Walk(client, self._work, self._recursive, self._taken_paths)
        listing = asyncio.create_task(walk.run(self._sources, self._target))
        listing.add_done_callback(lambda _: self._changed.set())
        try:
            await self._coordinate(client, first, listing)
        finally:
            listing.cancel()
            client.close()
            first.retire()
            try:
                await asyncio.gather(*(worker.stop() for worker in self._workers))
            finally:
                self._work.discard_partials()

    async def _coordinate(
        self, client: SftpClient, first: FirstLane, listing: asyncio.Task[None]
    ) -> None:
        measured_at = 0.0
        while not self._work.fatal:
            self._changed.clear()
            if listing.done():
                listing.result()
                self._listing = False
                if self._work.is_done:
                    return
            if (now := time.monotonic()) - measured_at >= _TICK_S:
                self._meter.record(self.progress().done_bytes, now)
                measured_at = now
            self._hand_out(client, first)
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_TICK_S):
                    await self._changed.wait()

    def _hand_out(self, client: SftpClient, first: FirstLane) -> None:
        if client.error:
            first.retire()
        else:
            self._hire(client)
        ready = [worker for worker in self._workers if worker.is_ready]
        for worker in ready:
            worker.top_up()
        if ready:
            return  # bulk data stays out of the caller's process
        if not client.error:
            first.top_up()
        elif all(worker.error for worker in self._workers):
            self._work.fatal = client.error.failure

    def _hire(self, client: SftpClient) -> None:
        if any(worker.error for worker in self._workers):
            return  # a refused login is not repeated: servers ban for that
        progress, left_files = self.progress(), self._work.queued_files
        left_bytes = progress.total_bytes - progress.done_bytes
        if (wanted := self._connections) is None:
            wanted = staffing.workers_wanted(
                left_bytes, left_files, progress.left_s, client.round_trip_s, os.cpu_count() or 1
            )
        wanted = min(
            wanted,
            left_bytes // (2 * RANGE_BYTES) + left_files // 500,
            sum(worker.is_ready for worker in self._workers) + _LOGINS_AT_ONCE,
        )
        while len(self._workers) < wanted:
            if not (login := self._route.claim_login(insist=self._connections is not None)):
                return
            worker = WorkerLane(self._work, self._route, login, client, self._changed.set)
            self._workers.append(worker)
            self._lanes.append(worker)
