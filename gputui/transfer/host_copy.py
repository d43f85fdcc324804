"""The copy from one source host: finds the sources, lists them, and keeps the streams busy."""

import asyncio
import contextlib
import time
from collections.abc import Coroutine, Sequence
from typing import TYPE_CHECKING, Any

from gputui.transfer import verify
from gputui.transfer.busy import waiting
from gputui.transfer.context import CopyContext
from gputui.transfer.direct import advice
from gputui.transfer.resume import evidence, sweep
from gputui.transfer.resume.keeper import JournalKeeper
from gputui.transfer.resume.leftovers import Leftovers
from gputui.transfer.scan.extras import BlockedEntry
from gputui.transfer.scan.file_policy import FilePolicy
from gputui.transfer.scan.filters import Filters
from gputui.transfer.scan.placement import Placement, Target, find_target
from gputui.transfer.scan.roots import SourceRoot, find_roots, with_new_fingerprints
from gputui.transfer.scan.top import TopFolder
from gputui.transfer.scan.walk import TreeWalker
from gputui.transfer.scheduler import autoscaler
from gputui.transfer.scheduler.stream_pool import StreamPool
from gputui.transfer.scheduler.work_queue import WorkQueue
from gputui.transfer.types.concurrency import gather_in_groups
from gputui.transfer.types.entry import OpenFiles
from gputui.transfer.types.failure import TransferError, unless_fatal
from gputui.transfer.types.notice import Notice, NoticeKind
from gputui.transfer.types.progress import Progress, RateMeter
from gputui.transfer.types.work_item import SMALL_BYTES

if TYPE_CHECKING:
    from gputui.transfer.direct.pool import DirectPool

_TICK_S = 0.1
_UNBLOCKED_AT_ONCE = 64
_NOTE_PROGRESS_S = 2.0
_STOP_TIMEOUT_S = 2.0


class HostCopy:
    """Runs the listing and the streams for one source host until its work is done."""

    def __init__(self, ctx: CopyContext, keeper: JournalKeeper, placement: Placement) -> None:
        self._ctx = ctx
        self._placement = placement
        self._keeper = keeper
        self._work = WorkQueue(ctx, Leftovers(ctx, keeper.folder))
        self._direct = _direct_pool(ctx, self._work)
        self.pool = self._direct or StreamPool(ctx, self._work, keeper.folder)
        self._beginning: asyncio.Task[None] | None = None
        self._walker: TreeWalker | None = None
        self._meter = RateMeter()
        for endpoint in ctx.remote_endpoints:
            endpoint.on_failure = ctx.stats.changed.set
            endpoint.may_need_helper = True

    @property
    def _is_listing(self) -> bool:
        has_begun = self._beginning is not None and self._beginning not in self._ctx.tasks
        return not has_begun or bool(self._walker and self._walker.is_listing)

    def progress(self) -> Progress:
        stats = self._ctx.stats
        return Progress(
            done_bytes=stats.done_bytes + self.pool.unfinished_bytes,
            total_bytes=stats.total_bytes,
            done_files=stats.done_files,
            total_files=stats.total_files,
            listing=self._is_listing,
            bytes_per_s=self._meter.bytes_per_s,
            connection_rates=self.pool.rates,
            reused_bytes=stats.reused_bytes,
            reconnecting=any(endpoint.is_reconnecting for endpoint in self._ctx.remote_endpoints),
        )

    async def run(self, operands: Sequence[str]) -> None:
        await self._run(self._begin(operands))

    async def run_unblocked(self, entries: Sequence[BlockedEntry]) -> None:
        """Copies what had to wait until a mirror had deleted the files in its way."""
        await self._run(self._begin_unblocked(entries))

    async def _run(self, begin: Coroutine[Any, Any, None]) -> None:
        ctx = self._ctx
        try:
            self._beginning = ctx.spawn(begin)
            await self._coordinate()
            if not (ctx.stats.fatal or ctx.request.dry_run):
                with ctx.stats.recording_failure():
                    await self._work.leftovers.remove()
                    await verify.report_shared_files(ctx, self._work.hard_linked)
                self._note_compression()
        finally:
            # Even a second Ctrl+C must not leave a connection writing.
            await asyncio.shield(self._stop())

    async def _begin(self, operands: Sequence[str]) -> None:
        """Logs in, finds the sources and the target, opens the journal, and starts the listing."""
        ctx, request = self._ctx, self._ctx.request
        expect_helper = request.recursive or bool(self._direct)
        await asyncio.gather(*(each.open(expect_helper) for each in (ctx.source, ctx.target)))
        if self._direct:
            self._direct.start()
        for endpoint in ctx.remote_endpoints:
            endpoint.prepare_helper(writes=endpoint is ctx.target)
        roots, target = await asyncio.gather(find_roots(ctx, operands), find_target(ctx))
        if not roots or ctx.stats.fatal:
            return
        if pool := self._early_pool:
            pool.log_in_early(_file_bytes(roots))
        # For one small file, starting a helper would take longer than the copy.
        needs_helpers = request.verify or self._direct
        is_one_small_file = not needs_helpers and len(roots) == 1 and _is_small(roots[0])
        _, (roots, open_files), _ = await asyncio.gather(
            self._start_target_helper(target, roots[0] if is_one_small_file else None),
            self._start_source_helper(roots, is_one_small_file),
            self._placement.look_at_disk(ctx, roots, target),
        )
        if self._direct:  # nothing is changed unless the source can log in
            await self._direct.wait_until_ready()
        is_first_host = self._keeper.journal is None
        ctx.journal = await self._keeper.open(ctx, target.real)
        folders = await self._placement.decide(ctx, roots, target)
        # This comes first, before a writer of an earlier run can wake up.
        if is_first_host and not request.dry_run:
            await sweep.sweep_batches(ctx.target, ctx.journal)
        policy = FilePolicy(ctx, self._work, open_files, folders.rules)
        self._walker = TreeWalker(ctx, self._work, policy, folders, self._placement.extras)
        await TopFolder(self._walker, target, self._placement.inside).add(roots)

    async def _begin_unblocked(self, entries: Sequence[BlockedEntry]) -> None:
        ctx, folders = self._ctx, self._placement.folders
        assert folders
        if self._direct:
            self._direct.start()
            await self._direct.wait_until_ready()
        policy = FilePolicy(ctx, self._work, await ctx.source.open_files(), folders.rules)
        self._walker = TreeWalker(ctx, self._work, policy, folders, trees=entries[0].trees)
        await gather_in_groups(_UNBLOCKED_AT_ONCE, map(self._walker.add_unblocked, entries))

    @property
    def _early_pool(self) -> StreamPool | None:
        """The pool, if its extra logins may begin before the listing shows what must be copied."""
        request, pool = self._ctx.request, self.pool
        copies_all = not (request.skip_existing or request.dry_run)
        return pool if copies_all and isinstance(pool, StreamPool) else None

    def _weigh_folders(self, roots: list[SourceRoot]) -> None:
        """Starts the extra logins if a glance at the folders shows enough work for them."""
        ctx, folders = self._ctx, [root.path for root in roots if root.entry.is_folder]

        async def weigh(pool: StreamPool) -> None:
            weight = await ctx.source.weigh(folders, autoscaler.WORTH_WEIGHT)
            pool.log_in_early(_file_bytes(roots) + weight)

        # On a short link the listing is as quick. A filter may leave out most of a folder.
        pool = self._early_pool
        if pool and folders and pool.is_on_a_long_link and not Filters(ctx.request):
            ctx.spawn(weigh(pool))

    async def _start_target_helper(self, target: Target, small_file: SourceRoot | None) -> None:
        """Starts the target's helper, unless the copy is one small file that replaces nothing."""
        dst, found = self._ctx.target, target.entry
        if dst.host is None:
            return
        if small_file and found and found.is_folder:
            found = await dst.try_stat(dst.paths.join(target.path, small_file.entry.name))
        if found or not small_file:  # only the helper can replace a file in one step
            sample_path = target.path if target.entry else dst.parent_of(target.path)
            await dst.use_helper(sample_path, writes=True)

    async def _start_source_helper(
        self, roots: list[SourceRoot], is_one_small_file: bool
    ) -> tuple[list[SourceRoot], OpenFiles]:
        """Starts the source's helper if that pays.

        Returns the roots and the files that are open there.
        """
        src = self._ctx.source
        if is_one_small_file:
            open_files = await src.open_files()
            # The helper can tell at once that nobody is writing a fresh file.
            if not waiting.may_wait_for_stillness(open_files, roots[0].entry):
                return roots, open_files
        has_helper = await src.use_helper(src.parent_of(roots[0].path), writes=False)
        if src.is_exact:
            self._weigh_folders(roots)
        if not has_helper:
            return roots, await src.open_files()
        return await asyncio.gather(with_new_fingerprints(src, roots), src.open_files())

    async def _coordinate(self) -> None:
        """The main loop. It hands out work whenever something has changed, and at every tick."""
        ctx, stats, loop = self._ctx, self._ctx.stats, asyncio.get_running_loop()
        measured_at = noted_at = time.monotonic()
        while not stats.fatal:
            stats.changed.clear()
            if ctx.crash:
                raise ctx.crash
            if not self._is_listing and self._work.is_done:
                return
            if (now := time.monotonic()) - measured_at >= _TICK_S:
                self._meter.record(stats.moved_bytes + self.pool.unfinished_bytes, now)
                self.pool.measure(now)
                measured_at = now
            if now - noted_at >= _NOTE_PROGRESS_S:
                self._note_progress()
                advice.suggest_direct(ctx, self.progress())
                noted_at = now
            if self._walker and not self._work.is_done:
                self._work.start_tasks()
                self.pool.dispatch(self.progress)
            # A local copy never waits, and other tasks need a turn.
            if stats.changed.is_set():
                await asyncio.sleep(0)
            else:
                tick = loop.call_later(_TICK_S, stats.changed.set)
                await stats.changed.wait()
                tick.cancel()

    def _note_compression(self) -> None:
        saved = self.pool.saved_bytes / max(self._work.completed_weight, 1)
        if saved >= 0.01:
            self._ctx.notify(Notice(NoticeKind.COMPRESSED, detail=f"{min(saved, 0.99):.0%}"))

    def _note_progress(self) -> None:
        if (stats := self._ctx.stats).total_bytes:
            self._ctx.journal.write("progress", stats.done_bytes, stats.total_bytes)

    async def _stop(self) -> None:
        ctx, unfinished = self._ctx, not self._work.is_done
        underway = self._work.files_underway
        await asyncio.gather(self.pool.stop(), ctx.stop_tasks())
        if not unfinished:
            return
        self._note_progress()
        with contextlib.suppress(TimeoutError, TransferError), ctx.target.without_reconnect():
            async with asyncio.timeout(_STOP_TIMEOUT_S):
                stops = (unless_fatal(large.stop()) for large in self._work.large_files)
                await asyncio.gather(*stops)
                await sweep.sweep_batches(ctx.target, ctx.journal)
                # No more files can arrive by now.
                await evidence.note_late_arrivals(ctx, underway)


def _direct_pool(ctx: CopyContext, work: WorkQueue) -> "DirectPool | None":
    if not (ctx.request.direct and ctx.is_between_servers) or ctx.request.dry_run:
        return None
    from gputui.transfer.direct.pool import DirectPool  # late: few copies need it

    return DirectPool(ctx, work)


def _file_bytes(roots: list[SourceRoot]) -> int:
    return sum(root.entry.size for root in roots if root.entry.is_file)


def _is_small(root: SourceRoot) -> bool:
    return not root.entry.is_folder and root.entry.size <= SMALL_BYTES
