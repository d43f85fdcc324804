"""Lists the source trees into the work queue while the copy is already running."""

import asyncio
from collections.abc import AsyncIterator

from gputui.transfer.context import CopyContext
from gputui.transfer.fileops.files import PARTIAL_SUFFIX
from gputui.transfer.refresh import listings
from gputui.transfer.resume.partial_names import is_partial
from gputui.transfer.scan import renewing
from gputui.transfer.scan.extras import BlockedEntry, ExtrasIndex
from gputui.transfer.scan.file_policy import FilePolicy
from gputui.transfer.scan.filters import Filters
from gputui.transfer.scan.folders import TargetFolder, TargetFolders
from gputui.transfer.scan.link_reader import LinkLocation, LinkReader
from gputui.transfer.scan.link_writer import NewLink
from gputui.transfer.scan.overlap import OverlapCheck
from gputui.transfer.scan.trees import Tree, TreeIndex
from gputui.transfer.scan.visit import FolderVisit
from gputui.transfer.scheduler.work_queue import WorkQueue
from gputui.transfer.types import names
from gputui.transfer.types.concurrency import gather_in_groups
from gputui.transfer.types.entry import Entry
from gputui.transfer.types.failure import FailureReason, unless_fatal
from gputui.transfer.types.notice import Difference, Notice, NoticeKind
from gputui.transfer.types.request import LinkMode

MAX_DEPTH = 100
_FOLDERS_AT_ONCE = 64
_LINKS_AT_ONCE = 256
# Beyond this the listing waits for the copy, so that memory has a bound.
_MAX_QUEUED_FILES = 400_000


class TreeWalker:
    """Lists many folders at once, and passes on each file, link and subfolder."""

    def __init__(
        self,
        ctx: CopyContext,
        work: WorkQueue,
        policy: FilePolicy,
        folders: TargetFolders,
        extras: ExtrasIndex | None = None,
        trees: TreeIndex | None = None,
    ) -> None:
        """A mirror gives `extras`. `trees` are those of an earlier walk that this one completes."""
        self.ctx = ctx
        self.extras = extras
        self.policy = policy
        self.leftovers = work.leftovers
        self.folders = folders
        self.filters = Filters(ctx.request)
        self.overlap = OverlapCheck(ctx, folders.rules)
        self.trees = trees or TreeIndex(ctx)
        self._work = work
        self._rules = folders.rules
        self._renames = folders.rules != names.NameRules()
        self._links = LinkReader(ctx, self.trees, self.filters)
        self._visits: list[FolderVisit] = []
        self._listers = 0
        self.git = None
        if ctx.request.gitignore:
            from gputui.transfer.gitignore.rules import RootRules  # late: pathspec is slow to load

            self.git = RootRules(ctx.source, folders.sources_may_meet)

    @property
    def is_listing(self) -> bool:
        return bool(self._listers)

    def visit(self, visit: FolderVisit) -> None:
        """Queues a folder for listing."""
        self._visits.append(visit)
        if self._listers < _FOLDERS_AT_ONCE:
            self._listers += 1
            self.ctx.spawn(self._list_while_there_is_more())

    def name_for(self, folder: TargetFolder, source: str, entry: Entry) -> str:
        """Returns the name that an entry gets at the target, and reports it if it differs."""
        if (name := folder.names.name_for(entry.name)) != entry.name:
            self.ctx.notify(Notice(NoticeKind.RENAMED, source, name, self.ctx.source.host))
            wanted = self.ctx.target.paths.join(folder.real, entry.name)
            self.folders.links.note_renamed(wanted, name)
        return name

    def claim(self, folder: TargetFolder, source: str, name: str, is_folder: bool) -> None:
        """Reserves a name at the target.

        Folders merge, but no file may replace another source's.
        """
        if self.folders.sources_may_meet and name:
            if name in folder.claimed and not (is_folder and folder.claimed[name]):
                raise self.ctx.source.error(FailureReason.NAME_CLASH, source)
            folder.claimed[name] = is_folder

    async def add_unblocked(self, blocked: BlockedEntry) -> None:
        """Adds an entry after a mirror has deleted what was in its way."""
        ctx, visit = self.ctx, blocked.visit
        source = ctx.source.paths.join(visit.source, blocked.source_name)
        visit.target.claimed.pop(blocked.source_name, None)
        with ctx.stats.recording_failure():
            entry = (await ctx.source.stat(source))._replace(name=blocked.source_name)
            path = ctx.target.paths.join(visit.target.path, blocked.name)
            old = None if ctx.request.dry_run else await ctx.target.find(path)
            await self._add(visit, source, entry, blocked.name, old)

    async def save_old_patterns(self, folder: TargetFolder, source: str, entry: Entry) -> None:
        """Comes before a .gitignore is replaced. If it raises, that file must stay."""
        if self.extras and self.git and not self.ctx.request.dry_run:
            from gputui.transfer.scan import kept_patterns  # late, as above

            if await kept_patterns.save(self.ctx, source, entry, folder.real):
                self.extras.with_saved_patterns.append(folder.real)

    async def let_others_run(self) -> None:
        """Yields to other tasks, and waits while the work queue is full."""
        self.ctx.stats.changed.set()
        await asyncio.sleep(0)  # a huge folder must not freeze the caller's screen
        while self._work.queued_files > _MAX_QUEUED_FILES:
            await asyncio.sleep(0.1)

    async def _list_while_there_is_more(self) -> None:
        try:
            while self._visits and not self.ctx.stats.fatal:
                with self.ctx.stats.recording_failure():
                    await self._list(self._visits.pop())
        finally:
            self._listers -= 1

    async def _list(self, visit: FolderVisit) -> None:
        ctx, folder = self.ctx, visit.target
        if visit.is_top:
            await self.overlap.check_folder(visit.source, visit.trail[-1], folder.real)
        if visit.git:
            visit.git = await visit.git.entered(ctx.source, visit.source)
        # Otherwise the folder is made only once a file needs it.
        if visit.included or not self.filters.include:
            await self.folders.make(ctx, folder)
            await self._note_birth(visit)
        pages = self._pages(visit)
        if folder.exists:
            if self._may_drop_unchanged_files:
                changed, entries = await self._list_without_unchanged_files(visit)
                pages = _in_pages(changed)
            else:
                entries = await ctx.target.list_folder(folder.path)
            visit.present = {self._rules.name_key(entry.name): entry for entry in entries}
            self.leftovers.note(folder.path, entries)
        async for page in pages:
            visit.is_empty = visit.is_empty and not page
            await self._add_page(visit, page)
            if self.extras:
                self.extras.note_page(visit, page)
            await self.let_others_run()
        if self.extras:
            self.extras.note_listed(ctx.source, visit)
        if self.filters.include:  # it may have been made only now
            await self._note_birth(visit)

    @property
    def _may_drop_unchanged_files(self) -> bool:
        """Where several sources may claim one name, the walk must see every file."""
        return not self.folders.sources_may_meet and listings.can_compare(self.ctx)

    async def _list_without_unchanged_files(
        self, visit: FolderVisit
    ) -> tuple[list[Entry], list[Entry]]:
        """Skips the unchanged files, and returns the other entries of source and target."""

        def is_wanted(name: str) -> bool:
            is_taken = self.filters.takes(visit.below_root, Entry(name), visit.included)
            return is_taken and not (visit.git and visit.git.ignores(name, is_folder=False))

        allocator = visit.target.names if self._renames else None
        source, target = visit.source, visit.target.path
        found = await listings.compare(
            self.ctx, source, target, allocator, is_wanted if self.filters else None
        )
        self.ctx.stats.count_unchanged(found.same_files, found.same_bytes)
        visit.is_empty = not found.same_files
        return found.source, found.target

    async def _note_birth(self, visit: FolderVisit) -> None:
        journal, folder = self.ctx.journal, visit.target
        is_the_copy = len(visit.trail) == 1 and journal.into is False
        if is_the_copy and (birth := await unless_fatal(self.ctx.target.birth(folder.path))):
            journal.write("folder", birth)

    async def _pages(self, visit: FolderVisit) -> AsyncIterator[list[Entry]]:
        if not self._rules.folds_case:
            async for page in self.ctx.source.scan(visit.source):
                yield page
            return
        # Which of `A` and `a` keeps its name must not depend on the order of the listing.
        entries = await self.ctx.source.list_folder(visit.source)
        present = {entry.name for entry in visit.present.values()}
        await asyncio.to_thread(visit.target.names.reserve, [e.name for e in entries], present)
        async for page in _in_pages(entries):
            yield page

    async def _add_page(self, visit: FolderVisit, page: list[Entry]) -> None:
        ctx, present = self.ctx, visit.present
        from_prefix = ctx.source.paths.join(visit.source, "")
        if self.filters:
            page = [e for e in page if self.filters.takes(visit.below_root, e, visit.included)]
        if visit.git:
            page = [e for e in page if not visit.git.ignores(e.name, self._is_folder_to_git(e))]
        if any(not entry.is_folder for entry in page):
            await self.folders.make(ctx, visit.target)
        if present and renewing.is_needed(ctx):
            page = await renewing.page(ctx, self._rules, visit, page)
        is_plain, links = not (self._renames or self.folders.sources_may_meet), []
        for entry in await self._add_ordinary(visit, page) if is_plain else page:
            source, name = from_prefix + entry.name, entry.name
            is_odd = not names.is_single(name) or name.endswith(PARTIAL_SUFFIX)
            if is_odd and self._leave_out(source, entry):
                continue
            if not (is_plain and name.isascii()):
                name = self.name_for(visit.target, source, entry)
            old = present.get(self._rules.name_key(name)) if present else None
            if old and old.name != name:  # it may be the copy of `a.jpg`, where this is `A.jpg`
                old = old._replace(mtime=None)
            if entry.link is not None:
                links.append((source, entry, name, old))
            else:
                await self._add(visit, source, entry, name, old)
                if ctx.stats.fatal:
                    return
        await gather_in_groups(_LINKS_AT_ONCE, (self._add(visit, *link) for link in links))

    def _is_folder_to_git(self, entry: Entry) -> bool:
        return entry.is_folder and (not entry.is_link or self.ctx.request.links is LinkMode.FOLLOW)

    async def _add_ordinary(self, visit: FolderVisit, page: list[Entry]) -> list[Entry]:
        """The fast path for most files of a dataset. Returns the entries that need more care."""
        new, others, present = list[Entry](), list[Entry](), visit.present
        for entry in page:
            name = entry.name
            is_ordinary = name.isascii() and names.is_single(name) and name not in present
            (new if is_ordinary and not name.endswith(PARTIAL_SUFFIX) else others).append(entry)
        source = self.ctx.source.paths.join(visit.source, "")
        target = self.ctx.target.paths.join(visit.target.path, "")
        return [*await self.policy.add_simple(new, source, target), *others]

    def _leave_out(self, source: str, entry: Entry) -> bool:
        if not names.is_single(entry.name):
            self.ctx.stats.record(self.ctx.source.failure(FailureReason.BAD_NAME, source))
            return True
        if is_partial(entry):
            self.ctx.notify(Notice(NoticeKind.PARTIAL_LEFT_OUT, source, host=self.ctx.source.host))
        return is_partial(entry)

    async def _add(
        self, visit: FolderVisit, source: str, entry: Entry, name: str, old: Entry | None
    ) -> None:
        ctx = self.ctx
        with ctx.stats.recording_failure():
            if entry.link == "":  # the listing could not read it, and a stat tells why
                entry = (await ctx.source.stat(source))._replace(name=entry.name)
            if old and name == ".gitignore":
                await self.save_old_patterns(visit.target, source, entry)
            # Followed or not, a link may lead to the only copy of its data, inside the target.
            if self.extras and entry.is_link and not entry.is_broken_link:
                self.extras.sources.append((ctx.source, source))
            if entry.is_link and await self._keep_link(visit, source, entry, name, old):
                return
            if entry.is_link and await self._leads_to_ignored(visit, source, entry):
                return
            self.claim(visit.target, source, entry.name, entry.is_folder)
            if self._is_blocked(visit, entry, name, old, as_link=False):
                return
            if entry.is_folder:
                await self._add_folder(visit, source, entry, name, old)
            else:
                target = ctx.target.paths.join(visit.target.path, name)
                await self.policy.add(source, entry, target, old)

    async def _leads_to_ignored(self, visit: FolderVisit, link: str, entry: Entry) -> bool:
        """Whether following a link would copy what git ignores. Only -L asks for that."""
        ctx = self.ctx
        if not (self.git and visit.git) or ctx.request.links is LinkMode.FOLLOW:
            return False
        if entry.is_broken_link:
            return False
        real = await ctx.source.real_path(link)
        if is_ignored := await self.git.hides(visit.git, visit.trail, real, entry.is_folder):
            ctx.notify(Notice(NoticeKind.IGNORED_SOURCE, real, host=ctx.source.host))
        return is_ignored

    def _is_blocked(
        self, visit: FolderVisit, entry: Entry, name: str, old: Entry | None, as_link: bool
    ) -> bool:
        """Whether a mirror must first delete another kind of file that has this name."""
        if (
            not (self.extras and old)
            or old.is_link
            or not (as_link or entry.is_folder or entry.is_file)
        ):
            return False
        if old.is_folder if entry.is_folder and not as_link else old.is_file:
            return False
        reason = FailureReason.TARGET_IN_THE_WAY
        if as_link and old.is_folder:
            reason = FailureReason.LINK_OVER_FOLDER
        dst = self.ctx.target
        failure = dst.failure(reason, dst.paths.join(visit.target.path, name))
        blocked = BlockedEntry(visit, self.trees, entry.name, name, failure)
        self.extras.note_blocked(self.ctx.source, blocked)
        return True

    async def _keep_link(
        self, visit: FolderVisit, source: str, entry: Entry, name: str, old: Entry | None
    ) -> bool:
        """Queues a link to be made as a link. Returns False if it is to be followed instead."""
        ctx, folder, join = self.ctx, visit.target, self.ctx.target.paths.join
        path = join(folder.path, name)
        if old and old.is_file and not old.is_link:  # that may be the very file it points to
            await self.overlap.check_file(source, entry, path, old)
        has_folder = bool(old and old.is_folder and not old.is_link)
        if ctx.request.links is LinkMode.FOLLOW or (has_folder and ctx.journal.has_followed_links):
            return False
        is_named = visit.included or self.filters.includes(visit.below_root, entry)
        is_named = is_named or self.filters.include.lead_through(visit.below_root + entry.name)
        can_link = bool(old and old.is_link) or await self._can_link(folder)
        location = LinkLocation(visit.tree, visit.trail[-1], is_named, visit.safe_depth)
        destination = await self._links.destination(source, entry, location, can_link)
        if destination is None:
            return False
        if not (is_named or destination.tree):
            return True
        self.claim(folder, source, entry.name, is_folder=False)
        if not destination.is_optional and self._is_blocked(visit, entry, name, old, as_link=True):
            return True
        is_there = old and old.is_link and old.link == destination.text
        if not ctx.request.dry_run:
            await self.folders.make(ctx, folder)
            link = NewLink(path, join(folder.real, name), destination, old, entry)
            self.folders.links.add(ctx, link)
        elif not (destination.is_optional or is_there):
            why = Difference.of(old is not None)
            ctx.notify(Notice(NoticeKind.WOULD_COPY, source, path, ctx.source.host, why))
            self._work.count_dry_run(0)
        return True

    async def _can_link(self, folder: TargetFolder) -> bool:
        if self.ctx.request.dry_run:
            return not self._rules.windows
        while not (folder.exists or folder.making) and folder.parent:  # --include may not need it
            folder = folder.parent
        await self.folders.make(self.ctx, folder)
        return await self.folders.links.can_make_links_in(self.ctx, folder.path)

    async def _add_folder(
        self, above: FolderVisit, source: str, entry: Entry, name: str, old: Entry | None
    ) -> None:
        src = self.ctx.source
        real = src.paths.join(above.trail[-1], entry.name)
        if entry.is_link:
            real = await src.real_path(source)
            if any(src.relative(earlier, real) is not None for earlier in above.trail):
                raise src.error(FailureReason.LINK_LOOP, source)
        if len(above.trail) >= MAX_DEPTH:
            raise src.error(FailureReason.TOO_DEEP, source, str(MAX_DEPTH))
        folder, is_redirected = await self._subfolder(above.target, source, real, entry, name, old)
        folder = self.folders.register(folder)
        is_top = is_redirected or entry.is_link
        below_root = above.below_root + entry.name
        included = above.included or self.filters.include.match(below_root, is_folder=True)
        safe_depth, trail = 0 if is_top else above.safe_depth + 1, (*above.trail, real)
        below = f"{below_root}/"
        visit = FolderVisit(source, folder, above.tree, trail, below, included, safe_depth, is_top)
        visit.git = above.git and above.git.below(entry.name)
        self.visit(visit)

    async def _subfolder(
        self,
        above: TargetFolder,
        source: str,
        real_source: str,
        entry: Entry,
        name: str,
        old: Entry | None,
    ) -> tuple[TargetFolder, bool]:
        """Returns a subfolder's target, and whether a link at the target leads there."""
        dst = self.ctx.target
        path, real = dst.paths.join(above.path, name), dst.paths.join(above.real, name)
        if not (old and old.is_link):
            if old and not old.is_folder:
                raise dst.error(FailureReason.TARGET_IN_THE_WAY, path)
            return TargetFolder(path, real, above, entry, exists=bool(old)), False
        # The user may have moved that folder to another disk, and left a link in its place.
        if old.is_folder and not entry.is_link and self.ctx.request.links is not LinkMode.KEEP:
            there = await dst.real_path(path)
            if await self.trees.may_redirect(source, Tree(real_source, there)):
                if self.extras:
                    self.extras.note_written_through(dst, real, old.link or "", there)
                return TargetFolder(there, there, above, entry, exists=True), True
        return TargetFolder(path, real, above, entry, exists=False, replaces_link=True), False


async def _in_pages(entries: list[Entry]) -> AsyncIterator[list[Entry]]:
    for start in range(0, len(entries), 1000):
        yield entries[start : start + 1000]
