"""Hands the roots to a TreeWalker.

Unlike a link inside a tree, a root that is a link is followed.
"""

import asyncio
from collections.abc import Sequence

from gputui.transfer.endpoints import lookups
from gputui.transfer.resume import partial_names
from gputui.transfer.scan import renewing
from gputui.transfer.scan.folders import TargetFolder
from gputui.transfer.scan.placement import Target
from gputui.transfer.scan.roots import SourceRoot
from gputui.transfer.scan.trees import Tree
from gputui.transfer.scan.visit import FolderVisit
from gputui.transfer.scan.walk import TreeWalker
from gputui.transfer.types.concurrency import gather_in_groups
from gputui.transfer.types.entry import Entry
from gputui.transfer.types.failure import FailureReason, TransferError, unless_fatal
from gputui.transfer.types.notice import Notice, NoticeKind
from gputui.transfer.types.work_item import SMALL_BYTES


class TopFolder:
    """The target folder that receives the roots, or the copy of the one root."""

    def __init__(self, walker: TreeWalker, target: Target, inside: bool) -> None:
        self._walker = walker
        self._ctx = walker.ctx
        self._target = target
        self._inside = inside
        dst = walker.ctx.target
        path, real = (p if inside else dst.parent_of(p) for p in (target.path, target.real))
        self._folder = walker.folders.register(TargetFolder(path, real))
        self._filled: set[str] = set()  # the real targets of the folders among the roots
        self._files: dict[str, SourceRoot] = {}  # by their real targets
        self._direct_trees: set[Tree] = set()
        self._redirected: set[str] = set()  # links through which a folder is being filled
        self._git = walker.git

    async def add(self, roots: Sequence[SourceRoot]) -> None:
        ctx, walker = self._ctx, self._walker
        paths = await self._paths(roots) if self._inside else [self._target.path]
        if walker.extras:
            walker.extras.sources += [(ctx.source, root.path) for root in roots]
            named = [ctx.target.paths.basename(p) for p in paths if p != self._target.path]
            walker.extras.note_names(self._folder.real, named)
        results = await lookups.stat_all(ctx.target, paths, walker.folders.rules.name_key)
        olds = [result if isinstance(result, Entry) else None for result in results]
        if renewing.is_needed(ctx):
            roots, olds = await renewing.roots(ctx, roots, paths, olds)
        for root, path, old in zip(roots, paths, olds, strict=True):
            if not (root.entry.is_folder or self._is_written_through(root, path, old)):
                self._files.setdefault(self._place(path), root)
        listed, trees = await asyncio.gather(
            self._find_leftovers(roots, paths, olds), self._find_trees(roots, paths, olds)
        )
        for index, (root, path, result) in enumerate(zip(roots, paths, results, strict=True)):
            with ctx.stats.recording_failure():
                if isinstance(result, TransferError) and not result.is_missing:
                    raise result
                await self._wait_for_earlier_roots(root, trees.get(index))
                if root.entry.is_folder:
                    await self._add_folder(root, path, olds[index], trees[index])
                else:
                    await self._add_file(root, path, olds[index], listed)
            if not (index + 1) % lookups.AT_ONCE:
                await walker.let_others_run()

    async def _paths(self, roots: Sequence[SourceRoot]) -> list[str]:
        named = (root.entry.name for root in roots if root.entry.name)
        await asyncio.to_thread(self._folder.names.reserve, named)
        target, name_for = self._target.path, self._walker.name_for
        prefix = self._ctx.target.paths.join(target, "")
        return [prefix + name_for(self._folder, *r) if r.entry.name else target for r in roots]

    async def _find_leftovers(
        self, roots: Sequence[SourceRoot], paths: list[str], olds: list[Entry | None]
    ) -> dict[str, Entry]:
        """Searches the folder for leftovers.

        Returns, by name, the entries that it saw on the way.
        """
        dst, folder = self._ctx.target, self._folder.path
        if all(root.entry.is_folder for root in roots):
            return {}
        if len(roots) > 1 or olds[0] or roots[0].entry.size > SMALL_BYTES:
            entries = await unless_fatal(dst.list_leftovers(folder)) or []
        else:  # one new small file is not worth a listing
            so_far = partial_names.so_far(dst, paths[0])
            found = await dst.try_stat(so_far)
            entries = [found._replace(name=dst.paths.basename(so_far))] if found else []
        self._walker.leftovers.note(folder, entries)
        return {entry.name: entry for entry in entries}

    async def _find_trees(
        self, roots: Sequence[SourceRoot], paths: list[str], olds: list[Entry | None]
    ) -> dict[int, Tree]:
        """Registers the folders among the roots, and returns them by their index.

        All come before any listing, because a link in the first may point into the last.
        """
        source = self._ctx.source

        async def find(index: int) -> Tree:
            real = await unless_fatal(source.real_path(roots[index].path)) or roots[index].path
            return Tree(real, await self._real_target(roots[index], paths[index], olds[index]))

        places = [index for index, root in enumerate(roots) if root.entry.is_folder]
        found = await gather_in_groups(lookups.AT_ONCE, map(find, places))
        trees = dict(zip(places, found, strict=True))
        for index, tree in trees.items():
            root, path, old = roots[index], paths[index], olds[index]
            if path == self._target.path or not self._is_written_through(root, path, old):
                self._walker.trees.add_root(tree)
                self._direct_trees.add(tree)
        return trees

    def _is_written_through(self, root: SourceRoot, path: str, old: Entry | None) -> bool:
        """Whether the target is a link that is written through, as scp does.

        The copy of a link such as `best.pt` is not, if the source's link now points elsewhere.
        Writing through it would overwrite the earlier best.
        """
        if not old or old.link is None:
            return False
        is_outdated = root.entry.is_link and root.entry.link != old.link
        is_absolute = self._ctx.target.paths.isabs(old.link)
        return path == self._target.path or is_absolute or not is_outdated

    def _place(self, path: str) -> str:
        paths = self._ctx.target.paths
        if path == self._target.path:
            return self._target.real
        return str(paths.join(self._folder.real, paths.basename(path)))

    async def _real_target(self, root: SourceRoot, path: str, old: Entry | None) -> str:
        is_redirected = path != self._target.path and self._is_written_through(root, path, old)
        real = await unless_fatal(self._ctx.target.real_path(path)) if is_redirected else None
        return real or self._place(path)

    async def _wait_for_earlier_roots(self, root: SourceRoot, tree: Tree | None) -> None:
        """Where two roots meet, the first keeps its files. So its listing must end first."""
        places = {self._folder.real, tree.target if tree else ""}
        while self._walker.is_listing and (not root.entry.name or places & self._filled):
            await asyncio.sleep(0.01)

    async def _add_folder(self, root: SourceRoot, path: str, old: Entry | None, tree: Tree) -> None:
        walker, (source, entry) = self._walker, root
        git = await self._git.for_root(source, tree.source) if self._git else None
        if self._git and not git:
            if extras := walker.extras:  # another source may go to the same folder
                extras.left_out.add(extras.rules.name_key(tree.target))
            return self._note_ignored(source)
        walker.claim(self._folder, source, entry.name, is_folder=True)
        is_written_through = self._is_written_through(root, path, old)
        replaces_link = bool(old and old.is_link and not is_written_through)
        if old and not (old.is_folder or replaces_link):
            raise self._ctx.target.error(FailureReason.TARGET_IN_THE_WAY, path)
        if is_written_through and path != self._target.path and path not in self._redirected:
            self._note_written_through(path, old, tree.target)
            if tree in self._direct_trees:  # another root brings the same folder to the same place
                return None
            if not await walker.trees.may_redirect(source, tree):
                raise self._ctx.source.error(FailureReason.NAME_CLASH, source)
            walker.trees.add_root(tree)
            self._redirected.add(path)
        self._filled.add(tree.target)
        exists = bool(old) and not replaces_link
        folder = TargetFolder(path, tree.target, self._folder, entry, exists, replaces_link)
        folder = walker.folders.register(folder)
        return walker.visit(FolderVisit(source, folder, tree, (tree.source,), git=git))

    def _note_ignored(self, source: str) -> None:
        self._ctx.notify(Notice(NoticeKind.IGNORED_SOURCE, source, host=self._ctx.source.host))

    def _note_written_through(self, path: str, old: Entry | None, real: str) -> None:
        if (extras := self._walker.extras) and old and old.link:
            extras.note_written_through(self._ctx.target, self._place(path), old.link, real)

    async def _add_file(
        self, root: SourceRoot, path: str, old: Entry | None, listed: dict[str, Entry]
    ) -> None:
        walker, dst, (source, entry) = self._walker, self._ctx.target, root
        if not walker.filters.takes("", entry, is_folder_included=False):
            return None
        if self._git and await self._git.ignores_file(source):
            return self._note_ignored(source)
        walker.claim(self._folder, source, entry.name, is_folder=False)
        if old and entry.name == ".gitignore" and walker.folders.sources_may_meet:
            await walker.save_old_patterns(self._folder, source, entry)
        if self._is_written_through(root, path, old):
            link, path = path, await dst.real_path(path)
            self._note_written_through(link, old, path)
            if (other := self._files.setdefault(path, root)) is not root:
                return await self._refuse_unless_one_file(source, other.path)
            if (old := await dst.find(path)) and old.is_link:  # a loop
                raise dst.error(FailureReason.TARGET_IN_THE_WAY, path)
        elif old and (seen := listed.get(dst.paths.basename(path))):
            old = old._replace(hard_links=seen.hard_links)  # SFTP tells that only in a listing
        if old and old.is_file and not old.is_link and entry.is_file:
            await walker.overlap.check_file(source, entry, path, old)
        return await walker.policy.add(source, entry, path, old)

    async def _refuse_unless_one_file(self, source: str, other: str) -> None:
        src = self._ctx.source
        if await src.real_path(source) != await src.real_path(other):
            raise src.error(FailureReason.NAME_CLASH, source)
