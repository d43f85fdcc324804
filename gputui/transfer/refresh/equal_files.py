"""Compares by hash the files that have their target's size but not its time."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from typing import NamedTuple

from gputui.transfer import verify
from gputui.transfer.context import CopyContext
from gputui.transfer.fileops.files import EXACT_MODE
from gputui.transfer.types.entry import Entry
from gputui.transfer.types.failure import FailureReason
from gputui.transfer.types.work_item import FILE_WEIGHT, File

_REQUESTS_AT_ONCE = 4
_REQUEST_WEIGHT = 16 << 20


class Candidate(NamedTuple):
    """A file that may be equal to its target."""

    file: File
    old: Entry
    copy: Callable[[], Awaitable[None]]  # called if it is not


class EqualFiles:
    """A queue of candidates. An equal one gets its source's time, and is passed to `skip`."""

    def __init__(self, ctx: CopyContext, skip: Callable[[File], None]) -> None:
        self._ctx = ctx
        self._skip = skip
        self._queue: deque[Candidate] = deque()
        self._requests = 0
        self.undecided_weight = 0  # this much may not need to travel

    def __len__(self) -> int:
        return len(self._queue) + self._requests

    def add(self, candidate: Candidate) -> None:
        self._queue.append(candidate)
        self._ctx.stats.count_listed(candidate.file.size)
        self.undecided_weight += candidate.file.size + FILE_WEIGHT

    def start_tasks(self) -> None:
        while self._queue and self._requests < _REQUESTS_AT_ONCE:
            group, weight = list[Candidate](), 0
            while self._queue:
                more = self._queue[0].file.size + FILE_WEIGHT
                if group and weight + more > _REQUEST_WEIGHT:
                    break
                group.append(self._queue.popleft())
                weight += more
            self._requests += 1
            self._ctx.spawn(self._decide(group))

    async def _decide(self, group: list[Candidate]) -> None:
        stats = self._ctx.stats
        try:
            different = await self._differing([each.file for each in group])
            equal = [each for index, each in enumerate(group) if index not in different]
            changed = await self._settle(equal)
            for each in (*(group[index] for index in sorted(different)), *changed):
                stats.total_files -= 1  # `copy` counts it again
                stats.total_bytes -= each.file.size
                with stats.recording_failure():
                    await each.copy()
        finally:
            self.undecided_weight -= sum(each.file.size + FILE_WEIGHT for each in group)
            self._requests -= 1

    async def _differing(self, files: list[File]) -> set[int]:
        # One byte more shows a file that has grown, or that only claims to be empty, as in /proc.
        if len(files) == 1:
            return set() if await self._is_same(files[0], files[0].size + 1) else {0}
        blocks = [(file.source, file.target, 0, file.size + 1) for file in files]
        return set(await verify.differing(self._ctx, blocks))

    async def _is_same(self, file: File, size: int) -> bool:
        """Compares a file of any size, and shows the progress of that."""
        stats, step, shown = self._ctx.stats, verify.REQUEST_BYTES, 0
        offsets = range(0, size, step)
        # The first request goes alone, since most files that differ do so from their start.
        rounds = (
            offsets[n : n + _REQUESTS_AT_ONCE] for n in range(1, len(offsets), _REQUESTS_AT_ONCE)
        )
        try:
            for starts in (offsets[:1], *rounds):
                blocks = [(file.source, file.target, at, min(step, size - at)) for at in starts]
                answers = await asyncio.gather(*(verify.differing(self._ctx, [b]) for b in blocks))
                if any(answers):
                    return False
                count = min(starts[-1] + step, file.size) - shown
                stats.done_bytes += count
                shown += count
            return True
        finally:
            stats.done_bytes -= shown

    async def _settle(self, equal: list[Candidate]) -> list[Candidate]:
        """Skips files that were equal. Returns those whose targets have changed since then."""
        ctx, changed = self._ctx, []
        if not equal:
            return []
        stamps = [
            (file.target, old.fingerprint, *self._attributes(file, old)) for file, old, _ in equal
        ]
        for each, result in zip(equal, await ctx.target.stamp_files(stamps), strict=True):
            if result is None:
                changed.append(each)
                continue
            if not result.has_attributes:
                ctx.stats.record(
                    ctx.target.failure(FailureReason.ATTRIBUTES_REFUSED, each.file.target)
                )
            ctx.journal.note_present(each.file, result.version_id)
            self._skip(each.file)
        return changed

    def _attributes(self, file: File, old: Entry) -> tuple[int | None, int | None]:
        """Returns the mode and the time to set, or None for one that is to stay."""
        # With the source's time, another name of the same file could pass for its own source.
        if self._ctx.request.dry_run or old.hard_links > 1:
            return None, None
        needs_mode = file.flags & EXACT_MODE and old.mode & 0o777 != file.mode
        return file.mode if needs_mode else None, None if old.mtime == file.mtime else file.mtime
