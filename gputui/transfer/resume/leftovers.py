"""What earlier copies left in the target's folders: orphaned partial files and so-far files."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from gputui.transfer.context import CopyContext
from gputui.transfer.fileops.files import PARTIAL_SUFFIX, SO_FAR_MARK
from gputui.transfer.journal import store
from gputui.transfer.resume import partial_names, sweep
from gputui.transfer.types.entry import Entry
from gputui.transfer.types.failure import unless_fatal
from gputui.transfer.types.work_item import File

# The writer of a partial file from another machine cannot be seen. These say how long it must have
# been unchanged before it is taken over, and before it is removed if none of our files replaces it.
_TAKEN_OVER_AFTER_S = 600
_SMALL_REMOVED_AFTER_S = 86400
_LARGE_REMOVED_AFTER_S = 30 * 86400


class Leftover(NamedTuple):
    """A partial file that an earlier run has left at the target."""

    path: str
    entry: Entry
    token: str
    stem: str


class Leftovers:
    """Collects leftovers during the listing, hands them out for reuse, and removes the rest."""

    def __init__(self, ctx: CopyContext, journal_folder: Path | None) -> None:
        self._ctx = ctx
        self._journal_folder = journal_folder
        self._partials: dict[tuple[str, str], list[Leftover]] = defaultdict(list)  # by folder, stem
        self._so_far: set[str] = set()
        self._outdated: list[File] = []  # files whose so-far files are no longer needed
        self._superseded: list[Leftover] = []

    def note(self, folder: str, entries: Iterable[Entry]) -> None:
        """Remembers the leftovers in a listing of one of the target's folders."""
        paths, journal = self._ctx.target.paths, self._ctx.journal
        for entry in entries:
            if SO_FAR_MARK in entry.name and entry.is_file and not entry.is_link:
                self._so_far.add(paths.normpath(paths.join(folder, entry.name)))
            if not (entry.name.endswith(PARTIAL_SUFFIX) and (entry.is_file or entry.is_link)):
                continue
            name = partial_names.parse(entry.name)
            if name and not name.tag.startswith(journal.run_token):
                leftover = Leftover(paths.join(folder, entry.name), entry, name.token, name.stem)
                self._partials[paths.normpath(folder), name.stem].append(leftover)

    def held_bytes(self, target: str) -> int:
        """Returns the disk space that this target's partial files hold.

        Its copy reuses or frees it.
        """
        record = self._ctx.journal.partial_files.get(target)
        recorded = 0 if not record else record.size if record.whole else record.ranges.count
        return max(recorded, sum(each.entry.size for each in self._for_target(target)))

    def so_far_file(self, target: str) -> str | None:
        """Returns the path of this target's so-far file, if it has one."""
        path = partial_names.so_far(self._ctx.target, target)
        return path if self._ctx.target.paths.normpath(path) in self._so_far else None

    async def take_orphans(self, target: str) -> list[Leftover]:
        """Returns this target's partial files that no copy is writing, the largest first."""
        orphans = []
        for leftover in self._for_target(target):
            if await self._is_orphan(leftover, _TAKEN_OVER_AFTER_S) and self._forget(leftover):
                orphans.append(leftover)
        return sorted(orphans, key=lambda each: -each.entry.size)

    def note_arrived(self, files: Sequence[File]) -> None:
        """Marks the leftovers of these finished files for removal."""
        for file in files if self._partials or self._so_far else ():
            self._superseded += filter(self._forget, self._for_target(file.target))
            if self.so_far_file(file.target):
                self._outdated.append(file)

    async def remove(self) -> None:
        """Removes what is no longer needed.

        Call it last, when it is known which files have arrived.
        """
        removals = [
            *map(self._remove_so_far, self._outdated),
            *map(self._remove_superseded, self._superseded),
            *(self._remove_abandoned(each) for group in self._partials.values() for each in group),
        ]
        await asyncio.gather(*map(unless_fatal, removals))

    def _for_target(self, target: str) -> list[Leftover]:
        if not self._partials:
            return []
        dst, records = self._ctx.target, self._ctx.journal.partial_files
        folder, name = (dst.paths.normpath(dst.parent_of(target)), dst.paths.basename(target))
        stems = partial_names.stems_of(name)
        found = [each for stem in stems for each in self._partials.get((folder, stem), ())]
        # Long names can share a stem, and then the journal knows whose partial file is whose.
        others = {
            dst.paths.basename(each.partial)
            for path, each in (records.items() if found else ())
            if dst.paths.basename(path) != name
        }
        return [each for each in found if each.entry.name not in others]

    def _forget(self, leftover: Leftover) -> bool:
        """Takes a leftover off the list. Returns False if another file has taken it meanwhile."""
        dst = self._ctx.target
        known = self._partials[dst.paths.normpath(dst.parent_of(leftover.path)), leftover.stem]
        if is_known := leftover in known:
            known.remove(leftover)
        return is_known

    def _is_running(self, token: str) -> bool | None:
        """Whether the run with this token is still going. None if no journal here has the token."""
        if token == self._ctx.journal.token:
            return False
        path = self._journal_of(token)
        return store.is_locked(path) if path else None

    def _journal_of(self, token: str) -> Path | None:
        return store.with_token(self._journal_folder, token) if self._journal_folder else None

    async def _has_lost_its_source(self, leftover: Leftover) -> bool:
        """Whether its source is gone, as when a job has deleted an old checkpoint."""
        src, path = self._ctx.source, self._journal_of(leftover.token)
        if not path:
            return False
        for record in (await asyncio.to_thread(store.peek, path)).partial_files.values():
            if record.partial.endswith(leftover.entry.name) and record.source and not record.whole:
                has_folder = await src.find(src.parent_of(record.source))
                return bool(has_folder and not await src.find(record.source))
        return False

    async def _is_orphan(self, leftover: Leftover, still_s: float | None) -> bool:
        """Whether no copy is writing it.

        Where writers cannot be seen, it must be unchanged since it was listed, and for `still_s`.
        """
        if (is_running := self._is_running(leftover.token)) is not None:
            return not is_running
        (now,) = await self._ctx.target.activities([leftover.path])
        if now is None or now.has_writer is not None:  # a running copy keeps its file open
            return bool(now and not now.has_writer)
        listed = leftover.entry
        is_unchanged = (now.entry.size, now.entry.fingerprint) == (listed.size, listed.fingerprint)
        return is_unchanged and (still_s is None or now.age_s >= still_s)

    async def _remove_superseded(self, leftover: Leftover) -> None:
        if await self._is_orphan(leftover, still_s=None):
            await self._ctx.target.remove(leftover.path)

    async def _remove_abandoned(self, leftover: Leftover) -> None:
        stem = leftover.stem
        if stem and leftover.token == self._ctx.journal.token:
            is_abandoned = await self._is_forgotten(leftover)
        elif (is_running := self._is_running(leftover.token)) is not None:
            # A large file's partial file is kept for its own rerun, if that can still come.
            if is_running:
                return
            is_abandoned = not stem or await self._has_lost_its_source(leftover)
        else:
            limit_s = _LARGE_REMOVED_AFTER_S if stem else _SMALL_REMOVED_AFTER_S
            is_old = time.time() - (leftover.entry.mtime or time.time()) > limit_s
            is_abandoned = is_old and await self._is_orphan(leftover, limit_s)
        if is_abandoned:
            await self._ctx.target.remove(leftover.path)

    async def _is_forgotten(self, leftover: Leftover) -> bool:
        """Whether this partial file of ours is no longer in the journal, and no target needs it."""
        dst, entry = self._ctx.target, leftover.entry
        if any(
            each.partial.endswith(entry.name) for each in self._ctx.journal.partial_files.values()
        ):
            return False
        target = await dst.find(dst.paths.join(dst.parent_of(leftover.path), leftover.stem))
        return not (entry.size and sweep.may_have_been_written(target, entry))

    async def _remove_so_far(self, file: File) -> None:
        source, target = self._ctx.source, self._ctx.target
        # If the source has a file of that name, ours is a copy of it and must stay.
        if not await source.find(partial_names.so_far(source, file.source)):
            await target.remove(partial_names.so_far(target, file.target))
