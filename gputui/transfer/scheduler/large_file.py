"""Copies one large file in ranges, from its partial file to its final name."""

import asyncio
import contextlib
import stat
import time
from collections import deque
from collections.abc import Iterable
from dataclasses import replace
from typing import Protocol

from gputui.transfer import verify
from gputui.transfer.context import CopyContext
from gputui.transfer.fileops.files import EXACT_MODE, HARD_LINKED, MAY_GROW, OVER_LINK, REPLACES
from gputui.transfer.refresh.blocks import MIN_OLD_BYTES, BlockReuse
from gputui.transfer.resume import partial_names, reuse, sweep
from gputui.transfer.resume.leftovers import Leftovers
from gputui.transfer.types.data_io import Write
from gputui.transfer.types.entry import Entry
from gputui.transfer.types.failure import Failure, FailureReason, TransferError, unless_fatal
from gputui.transfer.types.range_set import RangeSet
from gputui.transfer.types.work_item import Attempt, File, Outcome, Range, Release

CHECKPOINT_BYTES = 16 << 20
_CHECKPOINT_S = 1.0
_COMPARED_BLOCK_BYTES = 1 << 20
# On a server that allows no second open, a lost connection restarts the file. This is the limit.
_MAX_STARTS = 5
_OWNER_ONLY = stat.S_IRUSR | stat.S_IWUSR


class RangeWriter(Protocol):
    """What a large file needs of a stream."""

    shares_handles: bool

    async def release(self, release: Release) -> Failure | None: ...


class LargeFile:
    """One file that several streams copy at once. It hands out ranges, and syncs what comes back.

    A checkpoint here is a sync of the partial file, after which its ranges go into the journal.
    """

    def __init__(
        self, ctx: CopyContext, leftovers: Leftovers, file: File, attempt: Attempt
    ) -> None:
        self.file = file
        self.attempt = attempt
        self.unassigned_bytes = file.size
        self.uncommitted_bytes = 0  # written, but a rerun would copy them again
        self._ctx = ctx
        self._leftovers = leftovers
        self._partial = ""
        self._gaps: deque[tuple[int, int]] = deque()
        self._unchecked = range(0)  # reused bytes that have not been compared yet
        self._old_blocks: BlockReuse | None = None
        self._reused_bytes = 0  # taken from the old file
        self._is_prepared = False
        self._unsynced = RangeSet()
        self._streams: set[RangeWriter] = set()
        self._ranges_out = self._done_bytes = 0
        self._failure: Failure | None = None
        self._wake_up = asyncio.Event()

    @property
    def undecided_bytes(self) -> int:
        """The bytes that a refresh may yet find at the target."""
        if not self._may_reuse_blocks:
            return 0
        if not self._is_prepared:
            return min(self.file.size, self.file.old_size)
        return self._old_blocks.undecided_bytes if self._old_blocks else 0

    @property
    def _may_reuse_blocks(self) -> bool:
        # A plain copy does not try: on a fast link, reading and hashing the old file can be slower.
        return self._ctx.request.skip_existing and self._ctx.is_exact

    def take(self, max_bytes: int, stream: RangeWriter) -> Range | None:
        """Hands out the next range.

        They go in file order, so that Windows has few gaps to zero-fill.
        """
        may_write = self._ctx.target.allows_reopening or stream.shares_handles
        if self._failure or not (self._gaps and may_write):
            return None
        start, end = self._gaps.popleft()
        if end - start > max_bytes:
            self._gaps.appendleft((start + max_bytes, end))
            end = start + max_bytes
        self._ranges_out += 1
        self.unassigned_bytes -= end - start
        self._streams.add(stream)
        file = self.file
        fingerprint = file.fingerprint if self.attempt is Attempt.FIRST else MAY_GROW
        read = file.source, file.size, fingerprint
        return Range(next(self._ctx.numbers), end - start, read, self._partial, start)

    def requeue(self, item: Range) -> None:
        """Takes back a range whose stream was lost."""
        self._ranges_out -= 1
        self.unassigned_bytes += item.weight
        self._gaps.appendleft((item.offset, item.offset + item.weight))
        if not (target := self._ctx.target).allows_reopening:
            lost = target.error(FailureReason.HANDLE_LOST, self._partial)
            self._failure = self._failure or lost.failure
        self._wake_up.set()

    def complete(self, item: Range, outcome: Outcome) -> None:
        """Records the outcome of a range."""
        self._ranges_out -= 1
        if outcome.failures:
            self._failure = self._failure or outcome.failures[0]
        else:
            self._add(item.offset, item.weight)
        if not self._ranges_out or self.uncommitted_bytes >= CHECKPOINT_BYTES:
            self._wake_up.set()

    async def copy(self) -> None:
        """Prepares the partial file, waits for all its ranges, and gives it its final name."""
        for starts_left in reversed(range(_MAX_STARTS)):
            try:
                await self._prepare()
                await self._fill()
                return await self._publish()
            except TransferError as error:
                failure = error.failure
            finally:
                if self._old_blocks:
                    await self._old_blocks.close()
            if not failure.ends_the_transfer:
                await self._abandon(keeps_partial=failure.reason is FailureReason.HALF_WRITTEN)
            if failure.reason is not FailureReason.HANDLE_LOST or not starts_left:
                break
        is_ours = self._partial and failure.path == self._partial
        raise TransferError.of(replace(failure, path=self.file.target) if is_ours else failure)

    async def stop(self) -> None:
        """Records the progress and the partial file's fingerprint, for the rerun."""
        record = self._ctx.journal.partial_files.get(self.file.target)
        if record and record.partial == self._partial and not record.whole:
            await self._checkpoint()
            if not self._ctx.is_exact:
                found = await self._ctx.target.stat(self._partial)
                self._ctx.journal.write("left", self.file.target, found.fingerprint)

    async def _checkpoint(self) -> None:
        # These are taken first, because after a failed sync the system forgets which pages it could
        # not write.
        ranges, self._unsynced = self._unsynced, RangeSet()
        if ranges.count:
            await self._ctx.target.sync(self._partial)
            self._ctx.journal.write("ranges", self.file.target, self._partial, list(ranges))
            self.uncommitted_bytes -= ranges.count
            self._ctx.stats.changed.set()

    def _add(self, offset: int, count: int) -> None:
        self._unsynced.add(offset, offset + count)
        self.uncommitted_bytes += count
        self._count(count)

    def _count(self, count: int) -> None:
        self._done_bytes += count
        self._ctx.stats.done_bytes += count

    async def _prepare(self) -> None:
        ctx, file = self._ctx, self.file
        replaces = bool(file.flags & REPLACES)
        if will_replace := replaces and self.attempt is not Attempt.SO_FAR:
            await ctx.target.check_replaceable(file.target)
        # Every connection must be able to open it, even if the finished file will be read-only.
        # Until it has an old file's group and ACL, nobody else may.
        mode = _OWNER_ONLY if replaces else file.mode | _OWNER_ONLY
        earlier = await reuse.reuse_partial(ctx, self._leftovers, file, mode)
        self._partial, have, unchecked_bytes = earlier or (await self._create(mode), RangeSet(), 0)
        # The trial of reopening may have shown that the server forbids overwriting.
        if will_replace and not ctx.target.allows_reopening:
            await ctx.target.check_replaceable(file.target)
        self._unchecked = range(unchecked_bytes)
        self._old_blocks = await self._find_old_blocks() if self._may_reuse_blocks else None
        self._add_missing(RangeSet([*have, (0, unchecked_bytes)]).gaps(file.size))
        self._is_prepared = True
        self.unassigned_bytes = file.size - have.count
        self._count(have.count)
        ctx.stats.changed.set()

    async def _find_old_blocks(self) -> BlockReuse | None:
        """Chooses the old file: the target, or a longer so-far file, as a live log leaves."""
        file = self.file
        path, size = file.target, file.old_size
        if so_far := self._leftovers.so_far_file(file.target):
            found = await self._ctx.target.try_stat(so_far)
            path, size = (so_far, found.size) if found and found.size > size else (path, size)
        if min(size, file.size) < MIN_OLD_BYTES:
            return None
        return BlockReuse(self._ctx, file.source, path, size, self._partial)

    def _add_missing(self, ranges: Iterable[tuple[int, int]]) -> None:
        """Queues ranges that the partial file lacks. The old file is asked for them first."""
        for start, end in ranges:
            if self._old_blocks is None:
                self._gaps.append((start, end))
            else:
                self._old_blocks.add(start, end)

    async def _create(self, mode: int) -> str:
        end, file = self._ctx.target, self.file
        try:
            return await self._create_in(end.paths.dirname(file.target), mode)
        except TransferError as error:
            # A writable file in an unwritable folder is written in place, from a copy elsewhere.
            if error.failure.reason is FailureReason.UNWRITABLE and file.flags & REPLACES:
                for folder in end.fallback_folders:
                    if partial := await unless_fatal(self._create_in(folder, mode)):
                        return partial
            raise

    async def _create_in(self, folder: str, mode: int) -> str:
        ctx, file, paths = self._ctx, self.file, self._ctx.target.paths
        name = partial_names.for_target(paths.basename(file.target), ctx.new_tag())
        partial = self._partial = str(paths.join(folder, name))
        ctx.journal.write("begin", file.target, partial, file.size, file.fingerprint, file.source)
        await ctx.target.hold(partial, mode)
        with ctx.trial_paths(folder) as trial:
            await ctx.target.try_reopening(trial)
        return partial

    async def _abandon(self, keeps_partial: bool) -> None:
        self._count(-self._done_bytes)
        self._ctx.stats.reused_bytes -= self._reused_bytes
        self._reused_bytes = 0
        self._gaps.clear()
        self._unsynced, self.uncommitted_bytes, self._failure = RangeSet(), 0, None
        if self._partial:
            await unless_fatal(self._release())
        if self._partial and not keeps_partial:
            ctx = self._ctx
            await unless_fatal(sweep.drop_large(ctx.target, ctx.journal, self.file.target))

    async def _release(self) -> None:
        """Closes the partial file everywhere. A server may report a failed write only then."""
        ctx, streams, self._streams = self._ctx, self._streams, set()
        releases = [
            stream.release(Release(next(ctx.numbers), self._partial))
            for stream in (() if ctx.is_exact else streams)  # only SFTP keeps files open
        ]
        failures = await asyncio.gather(*releases)
        await ctx.target.release(self._partial)
        for failure in filter(None, failures):
            raise TransferError.of(failure)

    @property
    def _has_more_to_do(self) -> bool:
        return bool(self._gaps or self._unchecked or self._old_blocks)

    async def _fill(self) -> None:
        synced_at = time.monotonic()
        while self._ranges_out or (self._has_more_to_do and not self._failure):
            is_due = time.monotonic() - synced_at >= _CHECKPOINT_S
            is_full = self.uncommitted_bytes >= CHECKPOINT_BYTES
            try:
                if not self._failure and (is_due or is_full):
                    synced_at = time.monotonic()
                    await self._checkpoint()
                elif not self._failure and self._old_blocks:
                    await self._take_old_blocks(self._old_blocks)
                elif not self._failure and self._unchecked:
                    await self._compare_reused_bytes()
                else:
                    self._wake_up.clear()
                    with contextlib.suppress(TimeoutError):
                        async with asyncio.timeout(_CHECKPOINT_S):
                            await self._wake_up.wait()
            except TransferError as error:  # the ranges that are out must still come back
                self._failure = self._failure or error.failure
        if self._failure:
            raise TransferError.of(self._failure)

    async def _compare_reused_bytes(self) -> None:
        group = self._unchecked[: verify.REQUEST_BYTES]
        blocks = [
            (
                self.file.source,
                self._partial,
                offset,
                min(_COMPARED_BLOCK_BYTES, group.stop - offset),
            )
            for offset in group[::_COMPARED_BLOCK_BYTES]
        ]
        different, wrong = await verify.differing(self._ctx, blocks), RangeSet()
        for number, (_, _, offset, count) in enumerate(blocks):
            if number in different:
                wrong.add(offset, offset + count)
            else:
                self._add(offset, count)
                self.unassigned_bytes -= count
        self._add_missing(wrong)
        self._unchecked = self._unchecked[verify.REQUEST_BYTES :]
        self._ctx.stats.changed.set()

    async def _take_old_blocks(self, old_blocks: BlockReuse) -> None:
        reused, missing = await old_blocks.next_group()
        for start, end in reused:
            self._add(start, end - start)
        self.unassigned_bytes -= reused.count
        self._reused_bytes += reused.count
        self._ctx.stats.reused_bytes += reused.count
        self._gaps.extend(missing)
        self._ctx.stats.changed.set()

    async def _publish(self) -> None:
        ctx, file = self._ctx, self.file
        now, old, _ = await asyncio.gather(
            ctx.source.stat(file.source),
            ctx.target.find(file.target),
            self._checkpoint() if file.size >= CHECKPOINT_BYTES else asyncio.sleep(0),
        )
        (now,) = await ctx.source.renewed([(file.source, now)])
        has_changed = (now.size, now.fingerprint) != (file.size, file.fingerprint)
        if has_changed and (self.attempt is Attempt.FIRST or now.size <= file.size):
            raise ctx.source.error(FailureReason.CHANGED, file.source)
        path = file.target
        # An incomplete copy may be of use, but it must not pass for the whole file.
        if has_changed or self.attempt is Attempt.SO_FAR:
            old = await ctx.target.find(path := partial_names.so_far(ctx.target, path))
        if old:
            # The new file must be on the disk before the old one goes.
            await self._checkpoint()
        await self._release()
        write = await self._check_partial(has_changed, old, path)
        if path == file.target:
            ctx.journal.write("whole", file.target)
        published = await ctx.target.publish(self._partial, write)
        if not (published or await verify.is_same(ctx, file.source, path, file.size)):
            raise ctx.source.error(FailureReason.DIFFERS, file.source)
        if published and not published.has_attributes:
            ctx.stats.record(ctx.target.failure(FailureReason.ATTRIBUTES_REFUSED, path))
        if path != file.target:
            raise ctx.source.error(FailureReason.GROWING, file.source, path)
        ctx.journal.note_arrived([file], [published.version_id if published else 0], "")

    async def _check_partial(self, has_grown: bool, old: Entry | None, path: str) -> Write:
        """Checks the whole partial file, and returns how it is to take the place of `old`."""
        ctx, file = self._ctx, self.file
        found = await ctx.target.stat(self._partial)
        # A file that grew may also have been replaced, and then we hold a mix.
        must_compare = ctx.request.verify or has_grown
        if found.size != file.size or (
            must_compare and not await verify.is_same(ctx, file.source, self._partial, file.size)
        ):
            reason = FailureReason.CHANGED if has_grown else FailureReason.DIFFERS
            raise ctx.source.error(reason, file.source)
        mode, flags = file.mode, file.flags & (EXACT_MODE | HARD_LINKED)
        if old and not old.is_link:
            if not old.is_file:
                raise ctx.target.error(FailureReason.TARGET_IN_THE_WAY, path)
            # The helper and the local disk check this as they publish.
            if not ctx.target.is_exact:
                await ctx.target.check_replaceable(path)
            return path, mode, file.mtime, flags | REPLACES
        if not flags & EXACT_MODE and mode & _OWNER_ONLY != _OWNER_ONLY:
            mode, flags = found.mode & mode, flags | EXACT_MODE
        return path, mode, file.mtime, flags | (OVER_LINK if old else 0)
