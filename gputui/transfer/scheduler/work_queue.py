"""The one queue that all streams take their work from."""

import asyncio
import time
from collections import deque
from collections.abc import Coroutine, Sequence
from typing import Any

from gputui.transfer.busy.waiting import BusySources
from gputui.transfer.context import CopyContext
from gputui.transfer.fileops.files import EXACT_MODE, HARD_LINKED, MAY_EXIST, REPLACES, partial_stem
from gputui.transfer.refresh.equal_files import EqualFiles
from gputui.transfer.resume import sweep
from gputui.transfer.resume.leftovers import Leftovers
from gputui.transfer.scheduler.large_file import LargeFile, RangeWriter
from gputui.transfer.scheduler.rate_limiter import RateLimiter
from gputui.transfer.types import work_item
from gputui.transfer.types.failure import Failure, FailureReason, TransferError
from gputui.transfer.types.work_item import (
    FILE_WEIGHT,
    Attempt,
    Batch,
    File,
    Outcome,
    Range,
    WorkItem,
)
from gputui.transfer.verify import ComparisonQueue

BATCH_WEIGHT = 2 << 20
# Large files are prepared ahead of need, since that takes round trips.
_AHEAD_BYTES = 96 << 20
_MAX_LARGE_AT_ONCE = 64
_MAX_LARGE_BY_SFTP = 16  # each holds a handle, and a server may have few
# After this time, a new file's name is checked again before it is written. That costs 3% on a fast
# link.
_STALE_LISTING_S = 5.0
_RETRIED = (FailureReason.CHANGED, FailureReason.DIFFERS)


class WorkQueue:
    """Turns listed files into batches and ranges, and retries or records those that fail."""

    def __init__(self, ctx: CopyContext, leftovers: Leftovers) -> None:
        self._ctx = ctx
        self._stats = ctx.stats
        self.leftovers = leftovers
        self._began = time.monotonic()
        limit = ctx.request.limit_bytes_per_s
        self._limiter = RateLimiter(limit) if limit else None
        self.small_bytes = min(work_item.SMALL_BYTES, limit or work_item.SMALL_BYTES)
        self._small: deque[File] = deque()
        self._large: deque[tuple[File, Attempt]] = deque()
        self.large_files: list[LargeFile] = []
        self._waiting = BusySources(ctx, self._enqueue)
        self._comparisons = ComparisonQueue(ctx)
        self.equal_files = EqualFiles(ctx, lambda file: self._skip_or_copy(file, is_same=True))
        self._follow_ups: set[asyncio.Task[None]] = set()
        self._batches: dict[int, list[File]] = {}
        self._ranges: dict[int, LargeFile] = {}
        self._closed_folders: set[str] = set()
        self.completed_weight = 0
        self.hard_linked: list[File] = []  # files that replaced one with hard links

    @property
    def is_done(self) -> bool:
        return not (self.queued_files or self._batches or self.large_files or self._follow_ups)

    @property
    def queued_files(self) -> int:
        compared = len(self._comparisons) + len(self.equal_files)
        return len(self._small) + len(self._large) + len(self._waiting) + compared

    @property
    def left_weight(self) -> int:
        """The work that remains, without what may turn out to be at the target already."""
        left = self._stats.total_bytes - self._stats.done_bytes + FILE_WEIGHT * self.queued_files
        blocks = sum(large.undecided_bytes for large in self.large_files)
        return max(left - self.equal_files.undecided_weight - blocks, 0)

    @property
    def has_small_files(self) -> bool:
        return bool(self._small)

    @property
    def uncommitted_bytes(self) -> int:
        return sum(large.uncommitted_bytes for large in self.large_files)

    @property
    def files_underway(self) -> list[File]:
        small = [file for files in self._batches.values() for file in files]
        return [*(large.file for large in self.large_files), *small]

    def add(self, file: File, may_be_busy: bool = False) -> None:
        self._stats.count_listed(file.size)
        enqueue = self._waiting.add if may_be_busy else self._enqueue
        enqueue(file, Attempt.FIRST)

    def add_all(self, files: Sequence[File]) -> None:
        """Queues many files at once.

        They must be new, not busy, and not begun by an earlier run.
        """
        self._stats.total_files += len(files)
        self._stats.total_bytes += sum([file.size for file in files])
        self._small += [file for file in files if file.size <= self.small_bytes]
        self._large += [(file, Attempt.FIRST) for file in files if file.size > self.small_bytes]

    def add_unless_same(self, file: File, may_sample: bool) -> None:
        """Queues a file whose target has the same size.

        It is copied only if the contents differ.
        """
        self._stats.count_listed(file.size)
        self._comparisons.add(file, self._skip_or_copy, may_sample)

    def skip(self, file: File) -> None:
        self._stats.count_listed(file.size)
        self._skip_or_copy(file, is_same=True)

    def count_dry_run(self, size: int) -> None:
        """Counts a file of a dry run as copied."""
        self._stats.total_files += 1
        self._stats.done_files += 1
        self._stats.moved_bytes += size

    def start_tasks(self) -> None:
        """Starts preparing large files, checking busy sources and comparing files, as needed."""
        ctx, ahead = self._ctx, sum(large.unassigned_bytes for large in self.large_files)
        limit = _MAX_LARGE_AT_ONCE if ctx.is_exact else _MAX_LARGE_BY_SFTP
        while self._large and ahead < _AHEAD_BYTES and len(self.large_files) < limit:
            self.large_files.append(large := LargeFile(ctx, self.leftovers, *self._large.popleft()))
            ahead += large.unassigned_bytes
            ctx.spawn(self._copy_large(large))
        self._waiting.start_tasks()
        self._comparisons.start_tasks()
        self.equal_files.start_tasks()

    def take(self, max_bytes: int, stream: RangeWriter) -> WorkItem | None:
        """Returns the next work item of about `max_bytes`, or None if none is ready."""
        if self._limiter and not self._limiter.is_ready:
            return None
        max_bytes = min(max_bytes, self._limiter.step_bytes) if self._limiter else max_bytes
        item: WorkItem | None = self._take_batch(min(max_bytes, BATCH_WEIGHT))
        item = item or self._take_range(max_bytes, stream)
        self._stats.underway_bytes += item.weight if item else 0
        if item and self._limiter:
            extra = work_item.FILE_WEIGHT * len(item.reads) if isinstance(item, Batch) else 0
            self._limiter.spend(item.weight - extra)
        return item

    def requeue(self, item: WorkItem) -> None:
        """Takes back an item whose stream was lost."""
        self._stats.underway_bytes -= item.weight
        if isinstance(item, Range):
            self._ranges.pop(item.id).requeue(item)
        else:
            self._small.extendleft(reversed(self._batches.pop(item.id)))
        self._stats.changed.set()

    def complete(self, item: WorkItem, outcome: Outcome) -> None:
        """Records the outcome of an item."""
        self._stats.moved_bytes += outcome.moved_bytes
        self._stats.underway_bytes -= item.weight
        self.completed_weight += item.weight
        if isinstance(item, Range):
            self._ranges.pop(item.id).complete(item, outcome)
        else:
            self._complete_batch(item, outcome)
        self._stats.changed.set()

    def _enqueue(self, file: File, attempt: Attempt) -> None:
        # A batch is verified only after its files have their names, which is too late to save an
        # old file.
        needs_partial = file.flags & REPLACES and file.size and self._ctx.request.verify
        is_large = file.size > self.small_bytes or needs_partial
        if attempt is not Attempt.FIRST:
            self._large.appendleft((file, attempt))  # before it can change again
        elif is_large or file.target in self._ctx.journal.partial_files:
            self._large.append((file, attempt))
        else:
            self._small.append(file)

    def _take_range(self, max_bytes: int, stream: RangeWriter) -> Range | None:
        for large in self.large_files:
            if item := large.take(max_bytes, stream):
                self._ranges[item.id] = large
                return item
        return None

    def _take_batch(self, max_weight: int) -> Batch | None:
        files, weight, small, closed = list[File](), 0, self._small, self._closed_folders
        while small and weight < max_weight:
            file = small.popleft()
            if closed and self._ctx.target.parent_of(file.target) in closed:
                if file.flags & REPLACES:
                    self._large.append((file, Attempt.FIRST))
                else:
                    self._stats.total_bytes -= file.size
                continue
            files.append(file)
            weight += file.size + work_item.FILE_WEIGHT
        if not files:
            return None
        number, separator = next(self._ctx.numbers), self._ctx.target.paths.sep
        tag = self._ctx.journal.tag(number)
        folders = {file.target[: file.target.rfind(separator) + 1] for file in files}
        self._ctx.journal.write("batch", tag, list(folders))
        self._batches[number] = files
        reads = [(file.source, file.size, file.fingerprint) for file in files]
        recheck = MAY_EXIST if time.monotonic() - self._began > _STALE_LISTING_S else 0
        writes = [(file.target, file.mode, file.mtime, file.flags | recheck) for file in files]
        return Batch(number, weight, reads, writes, tag)

    def _complete_batch(self, batch: Batch, outcome: Outcome) -> None:
        files, failed = self._batches.pop(batch.id), set()
        for index, failure in outcome.failures.items():
            if failure.reason is FailureReason.ATTRIBUTES_REFUSED:
                self._stats.record(failure)
                continue
            failed.add(index)
            if files[index].flags & REPLACES and self._blames_the_folder(files[index], failure):
                # As a large file, it can have its partial file in a fallback folder.
                self._large.append((files[index], Attempt.FIRST))
            else:
                self._fail(files[index], failure, Attempt.FIRST)
        if failed:
            files = [file for index, file in enumerate(files) if index not in failed]
        self._ctx.journal.note_arrived(files, outcome.version_ids, batch.tag)
        self._stats.done_files += len(files)
        self._stats.done_bytes += sum([file.size for file in files])
        self._note_whole(files)
        for file in files if self._ctx.request.verify else ():
            self._comparisons.add(file, self._verified)

    def _note_whole(self, files: Sequence[File]) -> None:
        self.leftovers.note_arrived(files)
        for file in [file for file in files if file.flags & REPLACES]:
            name = self._ctx.target.paths.basename(file.target)
            self._stats.replaced.add(hash(file.target.removesuffix(name) + partial_stem(name)))
            if file.flags & HARD_LINKED:
                self.hard_linked.append(file)

    def _blames_the_folder(self, file: File, failure: Failure) -> bool:
        folder = self._ctx.target.parent_of(file.target)
        return failure.reason is FailureReason.UNWRITABLE and failure.path == folder

    def _fail(self, file: File, failure: Failure, attempt: Attempt) -> None:
        is_protected = failure.reason is FailureReason.UNWRITABLE and failure.path == file.target
        if failure.reason in _RETRIED and attempt is Attempt.FIRST:
            self._waiting.add(file, Attempt.LAST)
        elif is_protected:
            self._start_follow_up(self._refuse_unless_same(file, failure))
        else:
            self._give_up(file, failure)

    def _give_up(self, file: File, failure: Failure) -> None:
        if not failure.ends_the_transfer:
            self._stats.total_bytes -= file.size
        if self._blames_the_folder(file, failure):
            self._closed_folders.add(failure.path)
        self._stats.record(failure)

    async def _copy_large(self, large: LargeFile) -> None:
        try:
            await large.copy()
        except TransferError as error:
            self._fail(large.file, error.failure, large.attempt)
            if error.failure.ends_the_transfer:
                return  # it stays active, for a last checkpoint
        else:
            self._stats.done_files += 1
            self._note_whole([large.file])
        self.large_files.remove(large)

    def _skip_or_copy(self, file: File, is_same: bool) -> None:
        if not is_same:
            return self._waiting.add(file, Attempt.FIRST)
        self._stats.count_skipped(file.size)
        self._note_whole([file])
        if file.target in self._ctx.journal.partial_files and not self._ctx.request.dry_run:
            dropping = sweep.drop_large(self._ctx.target, self._ctx.journal, file.target)
            self._start_follow_up(dropping)
        return None

    async def _refuse_unless_same(self, file: File, failure: Failure) -> None:
        """Reports a write-protected target, unless it has the right contents already."""

        def answer(file: File, is_same: bool) -> None:
            if not is_same:
                return self._give_up(file, failure)
            mode = file.mode if file.flags & EXACT_MODE else None
            self._start_follow_up(self._ctx.set_attributes(file.target, mode, file.mtime))
            return self._skip_or_copy(file, is_same=True)

        old = await self._ctx.target.try_stat(file.target)
        if old and old.is_file and not old.is_link and old.size == file.size:
            self._comparisons.add(file, answer)
        else:
            self._give_up(file, failure)

    def _verified(self, file: File, is_same: bool) -> None:
        async def copy_again() -> None:
            await self._ctx.target.remove(file.target)
            self._waiting.add(file, Attempt.LAST)

        if not is_same:
            self._stats.done_files -= 1
            self._stats.done_bytes -= file.size
            self._start_follow_up(copy_again())

    def _start_follow_up(self, follow_up: Coroutine[Any, Any, None]) -> None:
        """Starts a task that must end before the queue counts as done."""
        self._follow_ups.add(task := self._ctx.spawn(follow_up))
        task.add_done_callback(self._follow_ups.discard)
