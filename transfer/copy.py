"""One leg from start to end: finds the sources, lists them, and keeps the connections busy."""

import asyncio
import contextlib
import time
from collections.abc import Sequence

from transfer import sweep
from transfer.failure import TransferError
from transfer.lanes.crew import Crew
from transfer.leg import Leg
from transfer.piece import SMALL_BYTES
from transfer.placement import Placement
from transfer.progress import Progress, RateMeter
from transfer.roots import Root, find_roots, with_new_stamps
from transfer.walk import Walk
from transfer.work import Work

_TICK_S = 0.1
_NOTE_PROGRESS_S = 2.0
_LAST_WORDS_S = 2.0


class Copy:
    def __init__(self, leg: Leg, placement: Placement, in_app: bool) -> None:
        self._leg = leg
        self._placement = placement
        self._work = Work(leg)
        self._crew = Crew(leg, self._work, in_app)
        self._walk: Walk | None = None
        self._meter = RateMeter()
        for end in leg.remote_ends:
            end.on_failure = leg.tally.changed.set

    @property
    def connections(self) -> int:
        return self._crew.most_at_work

    def progress(self) -> Progress:
        tally = self._leg.tally
        return Progress(
            done_bytes=tally.done_bytes + self._crew.unfinished_bytes,
            total_bytes=tally.total_bytes,
            done_files=tally.done_files,
            total_files=tally.total_files,
            listing=not self._walk or self._walk.is_listing,
            bytes_per_s=self._meter.bytes_per_s,
            connection_rates=self._crew.rates,
            reconnecting=any(end.is_reconnecting for end in self._leg.remote_ends),
        )

    async def run(self, operands: Sequence[str]) -> None:
        leg = self._leg
        try:
            await self._coordinate(leg.spawn(self._begin(operands)))
        finally:
            # Even a second Ctrl+C must not leave a connection writing.
            await asyncio.shield(self._stop())

    async def _begin(self, operands: Sequence[str]) -> None:
        leg, request = self._leg, self._leg.request
        await asyncio.gather(*(end.open(request.recursive) for end in (leg.source, leg.target)))
        roots, target = await asyncio.gather(
            find_roots(leg, operands), leg.target.resolve(request.target.path)
        )
        if not roots or leg.tally.fatal:
            return
        if request.verify or len(roots) > 1 or not _is_small(roots[0]):
            _, roots = await asyncio.gather(self._help_target(target), self._help_source(roots))
        folders = await self._placement.decide(leg, roots, target)
        self._walk = Walk(leg, self._work, folders)
        await self._walk.run(roots, target, self._placement.inside)

    async def _help_target(self, target: str) -> None:
        end = self._leg.target
        if end.host is not None:
            await end.use_helper(target if await end.find(target) else end.parent_of(target))

    async def _help_source(self, roots: list[Root]) -> list[Root]:
        end = self._leg.source
        is_helped = await end.use_helper(end.parent_of(roots[0].path))
        return await with_new_stamps(end, roots) if is_helped else roots

    async def _coordinate(self, beginning: asyncio.Task[None]) -> None:
        leg, tally, loop = self._leg, self._leg.tally, asyncio.get_running_loop()
        measured_at = noted_at = time.monotonic()
        while not tally.fatal:
            tally.changed.clear()
            if leg.crash:
                raise leg.crash
            listing = beginning in leg.tasks or bool(self._walk and self._walk.is_listing)
            if not listing and self._work.is_done:
                return
            if (now := time.monotonic()) - measured_at >= _TICK_S:
                self._meter.record(tally.moved_bytes + self._crew.unfinished_bytes, now)
                self._crew.measure(now)
                measured_at = now
            if now - noted_at >= _NOTE_PROGRESS_S:
                self._note_progress()
                noted_at = now
            if self._walk and not self._work.is_done:
                self._work.start_tasks()
                self._crew.hand_out(self.progress)
            if tally.changed.is_set():  # a local copy never has to wait, and others need a turn
                await asyncio.sleep(0)
            else:
                tick = loop.call_later(_TICK_S, tally.changed.set)
                await tally.changed.wait()
                tick.cancel()

    def _note_progress(self) -> None:
        if (tally := self._leg.tally).total_bytes:
            self._leg.journal.write("progress", tally.done_bytes, tally.total_bytes)

    async def _stop(self) -> None:
        leg, unfinished = self._leg, not self._work.is_done
        await asyncio.gather(self._crew.stop(), leg.stop_tasks())
        if not unfinished:
            return
        self._note_progress()
        with contextlib.suppress(TimeoutError, TransferError), leg.target.impatient():
            async with asyncio.timeout(_LAST_WORDS_S):
                await asyncio.gather(*(large.checkpoint() for large in self._work.large_files))
                await sweep.sweep_batches(leg.target, leg.journal)


def _is_small(root: Root) -> bool:
    return not root.entry.is_folder and root.entry.size <= SMALL_BYTES
