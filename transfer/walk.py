"""Lists the sources into the Work, many folders at once, while the copy is already running."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, field

from transfer import lookups, names
from transfer.entry import Entry
from transfer.failure import Reason, TransferError
from transfer.filters import Patterns
from transfer.folders import Folders, TargetFolder
from transfer.intake import Intake
from transfer.leg import Leg
from transfer.notice import Event, Notice
from transfer.roots import Root
from transfer.work import Work

MAX_DEPTH = 100
_FOLDERS_AT_ONCE = 64
# Beyond this the listing waits for the copy, so that memory has a bound.
_MAX_QUEUED_FILES = 400_000


@dataclass(slots=True)
class _Visit:
    """A source folder, and where its entries go."""

    source: str
    target: TargetFolder
    below_root: str = ""  # for the filters
    # Real paths from the top folder down to this one: a link back to any of them is a loop.
    trail: tuple[str, ...] = ()
    included: bool = False  # whole, whatever --include says
    present: dict[str, Entry] = field(default_factory=dict)


class Walk:
    def __init__(self, leg: Leg, work: Work, folders: Folders) -> None:
        self._leg = leg
        self._work = work
        self._folders = folders
        self._rules = folders.rules
        self._renames = folders.rules != names.Rules()
        self._intake = Intake(leg, work)
        self._include = Patterns(leg.request.include)
        self._exclude = Patterns(leg.request.exclude)
        self._visits: list[_Visit] = []
        self._listers = 0
        self._root_targets: set[str] = set()  # of the folders among the roots

    @property
    def is_listing(self) -> bool:
        return bool(self._listers)

    async def run(self, roots: Sequence[Root], target: str, inside: bool) -> None:
        self._listers += 1
        try:
            await self._add_roots(roots, target, inside)
        finally:
            self._listers -= 1

    async def _add_roots(self, roots: Sequence[Root], target: str, inside: bool) -> None:
        end = self._leg.target
        top = _Visit("", self._folders.folder(target if inside else end.parent_of(target), True))
        paths = await self._root_paths(top, roots, target) if inside else [target]
        looks = await lookups.look_at_all(end, paths, self._rules.identity)
        for at, (root, path, old) in enumerate(zip(roots, paths, looks, strict=True), 1):
            with self._leg.tally.recording_failure():
                if isinstance(old, TransferError) and old.failure.reason is not Reason.MISSING:
                    raise old
                await self._add_root(top, root, path, old if isinstance(old, Entry) else None)
            if not at % lookups.AT_ONCE:
                await self._take_a_breath()

    async def _root_paths(self, top: _Visit, roots: Sequence[Root], target: str) -> list[str]:
        named = (root.entry.name for root in roots if root.entry.name)
        await asyncio.to_thread(top.target.namer.reserve, named)
        prefix = self._leg.target.paths.join(target, "")
        return [prefix + self._name(top, *root) if root.entry.name else target for root in roots]

    async def _add_root(self, top: _Visit, root: Root, target: str, old: Entry | None) -> None:
        source, entry = root
        # Where two sources meet, the first keeps its files: so it is listed to its end first.
        earlier = self._root_targets
        while self._listers > 1 and (not entry.name or {target, top.target.path} & earlier):
            await asyncio.sleep(0.01)
        if not entry.is_folder:
            if self._is_wanted(top, entry):
                self._claim(top, source, entry)
                await self._intake.add(source, entry, target, old)
            return
        self._claim(top, source, entry)
        earlier.add(target)
        self._visit(_Visit(source, self._subfolder(top, entry, target, old)))

    async def _real_root(self, visit: _Visit) -> str:
        leg, folder = self._leg, visit.target
        real = await leg.source.real_path(visit.source)
        if leg.source.host == leg.target.host:
            there = folder.path if folder.exists else leg.target.parent_of(folder.path)
            if self._is_within(await leg.target.real_path(there), real):
                raise leg.source.error(Reason.INTO_ITSELF, visit.source)
        return real

    def _visit(self, visit: _Visit) -> None:
        self._visits.append(visit)
        if self._listers < _FOLDERS_AT_ONCE:
            self._listers += 1
            self._leg.spawn(self._list_while_there_is_more())

    async def _list_while_there_is_more(self) -> None:
        try:
            while self._visits and not self._leg.tally.fatal:
                with self._leg.tally.recording_failure():
                    await self._list(self._visits.pop())
        finally:
            self._listers -= 1

    async def _list(self, visit: _Visit) -> None:
        leg, folder = self._leg, visit.target
        visit.trail = visit.trail or (await self._real_root(visit),)
        if visit.included or not self._include:  # or else only once a file needs it
            await self._folders.make(leg, folder)
        if folder.exists:
            entries = await leg.target.list_folder(folder.path)
            visit.present = {self._rules.identity(entry.name): entry for entry in entries}
        async for page in self._pages(visit):
            await self._add_page(visit, page)
            await self._take_a_breath()

    async def _take_a_breath(self) -> None:
        self._leg.tally.changed.set()
        await asyncio.sleep(0)  # a huge folder must not freeze the caller's screen
        while self._work.queued_files > _MAX_QUEUED_FILES:
            await asyncio.sleep(0.1)

    async def _pages(self, visit: _Visit) -> AsyncIterator[list[Entry]]:
        if not self._rules.folds_case:
            async for page in self._leg.source.scan(visit.source):
                yield page
            return
        # Which of `A` and `a` keeps its name must not depend on the order of the listing.
        entries = await self._leg.source.list_folder(visit.source)
        await asyncio.to_thread(visit.target.namer.reserve, [entry.name for entry in entries])
        for start in range(0, len(entries), 1000):
            yield entries[start : start + 1000]

    async def _add_page(self, visit: _Visit, page: list[Entry]) -> None:
        leg, intake, present = self._leg, self._intake, visit.present
        from_prefix = leg.source.paths.join(visit.source, "")
        to_prefix = leg.target.paths.join(visit.target.path, "")
        if self._include or self._exclude:
            page = [entry for entry in page if self._is_wanted(visit, entry)]
        if any(not entry.is_folder for entry in page):
            await self._folders.make(leg, visit.target)
        is_plain = not (self._renames or self._folders.sources_may_meet)
        for entry in page:
            source, name = from_prefix + entry.name, entry.name
            if not names.is_single(name):
                leg.tally.record(leg.source.error(Reason.BAD_NAME, source).failure)
                continue
            if not (is_plain and name.isascii()):
                name = self._name(visit, source, entry)
            old = present.get(self._rules.identity(name)) if present else None
            if is_plain and intake.add_if_simple(source, entry, to_prefix + name, old):
                continue
            with leg.tally.recording_failure():
                self._claim(visit, source, entry)
                if entry.is_folder:
                    await self._add_folder(visit, source, entry, to_prefix + name, old)
                else:
                    await intake.add(source, entry, to_prefix + name, old)
            if leg.tally.fatal:
                return

    async def _add_folder(
        self, above: _Visit, source: str, entry: Entry, target: str, old: Entry | None
    ) -> None:
        end = self._leg.source
        real = end.paths.join(above.trail[-1], entry.name)
        if entry.is_link:
            real = await end.real_path(source)
            if any(self._is_within(earlier, real) for earlier in above.trail):
                raise end.error(Reason.LINK_LOOP, source)
        if len(above.trail) >= MAX_DEPTH:
            raise end.error(Reason.TOO_DEEP, source, str(MAX_DEPTH))
        below_root = above.below_root + entry.name
        included = above.included or self._include.match(below_root, is_folder=True)
        folder = self._subfolder(above, entry, target, old)
        self._visit(_Visit(source, folder, f"{below_root}/", (*above.trail, real), included))

    def _subfolder(self, above: _Visit, entry: Entry, path: str, old: Entry | None) -> TargetFolder:
        if old and not old.is_folder:
            raise self._leg.target.error(Reason.TARGET_IN_THE_WAY, path)
        return self._folders.folder(path, bool(old), above.target, entry)

    def _is_wanted(self, visit: _Visit, entry: Entry) -> bool:
        path, is_folder = visit.below_root + entry.name, entry.is_folder
        if self._exclude.match(path, is_folder):
            return False
        return is_folder or visit.included or not self._include or self._include.match(path, False)

    def _name(self, visit: _Visit, source: str, entry: Entry) -> str:
        if (name := visit.target.namer.name_for(entry.name)) != entry.name:
            self._leg.tell(Notice(Event.RENAMED, source, name, self._leg.source.host))
        return name

    def _claim(self, visit: _Visit, source: str, entry: Entry) -> None:
        """Folders of one name merge, but no file takes the place of another source's."""
        if self._folders.sources_may_meet and entry.name:
            claimed = visit.target.claimed
            if entry.name in claimed and not (entry.is_folder and claimed[entry.name]):
                raise self._leg.source.error(Reason.NAME_CLASH, source)
            claimed[entry.name] = entry.is_folder

    def _is_within(self, path: str, folder: str) -> bool:
        join = self._leg.source.paths.join
        return str(join(path, "")).startswith(join(folder, ""))
