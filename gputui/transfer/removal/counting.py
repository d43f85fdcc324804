"""Counts and sizes what a deletion would take. It enters no link, junction or mount point."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Sequence
from dataclasses import replace

from gputui.transfer.endpoints import lookups
from gputui.transfer.endpoints.endpoint import Endpoint
from gputui.transfer.fileops.removing import JUNCTION, MOUNT_POINT
from gputui.transfer.types import names
from gputui.transfer.types.entry import Entry
from gputui.transfer.types.failure import Failure, FailureReason, TransferError
from gputui.transfer.types.removal import (
    GROUP_ENTRIES,
    MAX_NAMED,
    RemovalItem,
    RemovalPlan,
    is_real_folder,
    size_of,
)

MAX_ENTRIES = 5_000_000
MAX_DEPTH = 100
_FOLDERS_AT_ONCE = 32


class Selection:
    """Which entries of one folder may be deleted. This base class takes everything."""

    @property
    def takes_empty_folder(self) -> bool:
        """Whether this folder goes if it holds nothing at all."""
        return True

    def takes(self, entry: Entry) -> bool:
        return True

    def decides_last(self, entry: Entry) -> bool:
        """Whether `takes` must first have seen everything else in and below this folder."""
        return False

    async def below(self, path: str, entry: Entry) -> "Selection | None":
        """Returns the selection for a subfolder, or None if all of it stays."""
        return self


async def count(
    endpoint: Endpoint, paths: Sequence[str], plan: RemovalPlan | None = None
) -> RemovalPlan:
    """Returns the plan that deletes these paths. A path that names a link means the link.

    Give an empty `plan` to watch it grow. Call `endpoint.use_helper` before this or not at all,
    since the helper's fingerprints differ from SFTP's.
    """
    counter, by_folder = TreeCounter(endpoint, plan), defaultdict[str, dict[str, None]](dict)
    for path in paths:
        name = endpoint.paths.basename(path.rstrip("/" + endpoint.paths.sep))
        if not names.is_single(name):
            raise endpoint.error(FailureReason.BAD_NAME, path)
        by_folder[endpoint.parent_of(path)][name] = None
    for folder, inside in by_folder.items():
        real = await endpoint.real_path(await endpoint.resolve(folder))
        results = await lookups.stat_all(endpoint, [endpoint.paths.join(real, n) for n in inside])
        entries = []
        for name, result in zip(inside, results, strict=True):
            if isinstance(result, Entry):
                entries.append(result._replace(name=name))
            else:
                counter.note_failure(result.failure)
        counter.plan.tops.add(real)
        await counter.add(real, entries, Selection())
    counter.plan.sort_items()
    return counter.plan


class TreeCounter:
    """Adds trees to a plan. A folder is added only if everything in it is."""

    def __init__(self, endpoint: Endpoint, plan: RemovalPlan | None = None) -> None:
        self.plan = RemovalPlan(endpoint.host, endpoint.paths) if plan is None else plan
        self._endpoint = endpoint
        self._spare_tasks = _FOLDERS_AT_ONCE

    async def add(self, folder: str, entries: Sequence[Entry], selection: Selection) -> set[str]:
        """Adds entries of a folder, given by real path. Returns the names that go whole."""
        whole = set()
        for start in range(0, len(entries), GROUP_ENTRIES):
            group = entries[start : start + GROUP_ENTRIES]
            for item in await self._add_group(folder, group, selection, depth=0):
                if item.is_whole or item.files:
                    self.plan.add_item(item)
                if item.is_whole:
                    whole.add(self._endpoint.paths.basename(item.path))
        return whole

    def note_failure(self, failure: Failure) -> None:
        if len(self.plan.failures) < MAX_NAMED:
            self.plan.failures.append(failure)

    async def _add_group(
        self, folder: str, entries: Sequence[Entry], selection: Selection, depth: int
    ) -> list[RemovalItem]:
        """Returns an item for each entry that the selection takes and that can be counted."""
        endpoint, prefix = self._endpoint, self._endpoint.paths.join(folder, "")
        taken = [e for e in entries if selection.takes(e) and self._is_known(prefix, e)]
        files = [entry for entry in taken if not is_real_folder(entry)]
        folders = []
        if candidates := list(filter(is_real_folder, taken)):
            kinds = await endpoint.boundaries(folder, [entry.name for entry in candidates])
            for entry, kind in zip(candidates, kinds, strict=True):
                if kind == MOUNT_POINT:
                    self.note_failure(
                        endpoint.failure(FailureReason.MOUNT_POINT, prefix + entry.name)
                    )
                elif kind == JUNCTION:
                    files.append(entry._replace(link=JUNCTION))
                else:
                    folders.append(entry)
        self.plan.add(folder, files)
        if self.plan.files + self.plan.folders > MAX_ENTRIES:
            raise endpoint.error(FailureReason.TOO_MUCH_TO_DELETE, folder, f"{MAX_ENTRIES:,}")
        trees = await self._add_trees(prefix, folders, selection, depth)
        self.plan.add(folder, [e for e, tree in zip(folders, trees, strict=True) if tree.is_whole])
        return [*(RemovalItem(prefix + e.name, False, 1, size_of(e)) for e in files), *trees]

    def _is_known(self, prefix: str, entry: Entry) -> bool:
        endpoint = self._endpoint
        if not names.is_single(entry.name) or endpoint.paths.sep in entry.name:
            self.note_failure(endpoint.failure(FailureReason.BAD_NAME, prefix + entry.name))
        elif entry.link == "" or not entry.mode:  # the listing could not read it
            self.note_failure(endpoint.failure(FailureReason.UNREADABLE, prefix + entry.name))
        else:
            return True
        return False

    async def _add_trees(
        self, prefix: str, folders: list[Entry], selection: Selection, depth: int
    ) -> list[RemovalItem]:
        """Counts subfolders, several at a time while the limit on tasks allows."""
        waiting, found = iter(folders), dict[str, RemovalItem]()

        async def work() -> None:
            for entry in waiting:
                found[entry.name] = await self._add_tree(prefix, entry, selection, depth + 1)

        extra = max(min(self._spare_tasks, len(folders) - 1), 0)
        self._spare_tasks -= extra
        tasks = [asyncio.create_task(work()) for _ in range(extra)]
        for task in tasks:
            task.add_done_callback(self._on_task_done)
        try:
            await work()
            await asyncio.gather(*tasks)
        finally:
            for task in tasks:
                task.cancel()
        return [found[entry.name] for entry in folders]

    def _on_task_done(self, task: asyncio.Task[None]) -> None:
        self._spare_tasks += 1
        if not task.cancelled():
            task.exception()  # only the first error is raised, and the others need no warning

    async def _add_tree(
        self, prefix: str, entry: Entry, above: Selection, depth: int
    ) -> RemovalItem:
        path, files, size, is_whole = prefix + entry.name, 0, 0, True
        try:
            if depth > MAX_DEPTH:
                raise self._endpoint.error(FailureReason.TOO_DEEP_TO_DELETE, path, str(MAX_DEPTH))
            if not (selection := await above.below(path, entry)):
                return RemovalItem(path, True, 0, 0, is_whole=False)
            is_empty = True
            async for group in self._groups(path, selection):
                items, is_empty = await self._add_group(path, group, selection, depth), False
                files += sum(item.files for item in items)
                size += sum(item.bytes for item in items)
                is_whole = is_whole and sum(item.is_whole for item in items) == len(group)
            is_whole = is_whole and (selection.takes_empty_folder or not is_empty)
        except TransferError as error:
            failure = error.failure
            if failure.ends_the_transfer or failure.reason is FailureReason.TOO_MUCH_TO_DELETE:
                raise
            if failure.reason is FailureReason.UNREADABLE and failure.detail:
                failure = replace(failure, reason=FailureReason.NOT_DELETED)
            self.note_failure(failure)
            is_whole = False
        return RemovalItem(path, True, files, size, is_whole)

    async def _groups(self, folder: str, selection: Selection) -> AsyncIterator[list[Entry]]:
        last: list[Entry] = []
        async for page in self._endpoint.scan(folder):
            last += filter(selection.decides_last, page)
            others = [entry for entry in page if not selection.decides_last(entry)]
            for start in range(0, len(others), GROUP_ENTRIES):
                yield others[start : start + GROUP_ENTRIES]
        if last:
            yield last
