"""Makes the links at the target. They come last, so that nothing is written through one."""

import asyncio
from typing import NamedTuple

from gputui.transfer.context import CopyContext
from gputui.transfer.scan.link_reader import LinkDestination
from gputui.transfer.types.entry import Entry
from gputui.transfer.types.failure import FailureReason, TransferError, unless_fatal

_AT_ONCE = 256


class NewLink(NamedTuple):
    """A link to be made at the target."""

    path: str
    real: str  # the same place, by the real path of its folder
    destination: LinkDestination
    old: Entry | None  # what had its name when the folder was listed
    source: Entry

    @property
    def needs_its_destination(self) -> bool:
        """Whether it may be made only if its destination exists.

        A file must not be replaced by a link that works at the source but would be broken here.
        """
        replaces_a_file = bool(self.old and self.old.is_file and not self.old.is_link)
        is_working = bool(self.destination.tree) and not self.source.is_broken_link
        return self.destination.is_optional or (replaces_a_file and is_working)


class LinkWriter:
    """Collects links during the listing, and makes them when all files have arrived."""

    def __init__(self) -> None:
        self._links: list[NewLink] = []
        self._renamed: dict[str, str] = {}  # by the path that it would have had, a file's new name
        self._trials: dict[str, asyncio.Task[bool]] = {}
        self._can_link = False

    def add(self, ctx: CopyContext, link: NewLink) -> None:
        ctx.stats.count_listed(0)
        self._links.append(link)

    def note_renamed(self, path: str, name: str) -> None:
        self._renamed[path] = name

    async def can_make_links_in(self, ctx: CopyContext, folder: str) -> bool:
        """Whether the target can hold links.

        A refusal counts only for this folder: it may be read-only.
        """
        if not self._can_link:
            if folder not in self._trials:
                self._trials[folder] = asyncio.create_task(_try_a_link(ctx, folder))
            self._can_link = await self._trials[folder] or self._can_link
        return self._can_link

    async def make(self, ctx: CopyContext) -> None:
        waiting, self._links = self._links, []
        while waiting:  # one link's destination may be reached through another
            unmade = []
            for start in range(0, len(waiting), _AT_ONCE):
                group = waiting[start : start + _AT_ONCE]
                results = await asyncio.gather(*(self._try_to_make(ctx, link) for link in group))
                unmade += [link for link, done in zip(group, results, strict=True) if not done]
                if ctx.stats.fatal:
                    raise TransferError.of(ctx.stats.fatal)
            if len(unmade) == len(waiting):
                break
            waiting = unmade
        for link in waiting:
            if link.destination.is_optional:
                ctx.stats.total_files -= 1
            else:
                text = self._text(ctx, link)
                failure = ctx.target.failure(FailureReason.LINK_WOULD_BREAK, link.path, text)
                ctx.stats.record(failure)

    async def _try_to_make(self, ctx: CopyContext, link: NewLink) -> bool:
        """Makes one link. Returns False if it has to wait for its destination."""
        dst, text = ctx.target, self._text(ctx, link)
        with ctx.stats.recording_failure():
            if link.needs_its_destination:
                pointee = dst.paths.join(dst.paths.dirname(link.real), text)
                if not (found := await unless_fatal(dst.stat_followed(pointee))):
                    return False
                # It must be on the disk before the old file goes.
                if found.is_file and dst.is_exact:
                    await unless_fatal(dst.sync(await dst.real_path(pointee)))
            is_new = await _make(ctx, link, text)
            ctx.stats.done_files += 1
            ctx.stats.skipped_files += not is_new
        return True

    def _text(self, ctx: CopyContext, link: NewLink) -> str:
        paths, (text, tree, names, _) = ctx.target.paths, link.destination
        if tree is None:
            return text or ""
        place, is_renamed = tree.target, False
        for name in names:
            given = self._renamed.get(paths.join(place, name), name)
            place, is_renamed = paths.join(place, given), is_renamed or given != name
        if text and not is_renamed:
            return text
        return str(paths.relpath(place, paths.dirname(link.real)))


async def _try_a_link(ctx: CopyContext, folder: str) -> bool:
    dst = ctx.target
    with ctx.trial_paths(folder) as new_path:
        # Both names are trial files, since some servers take the two arguments in the other order.
        path, text = new_path(), new_path()
        await unless_fatal(dst.make_link(text, path))
        found = await dst.try_stat(path)
        await asyncio.gather(*(unless_fatal(dst.remove(each)) for each in (path, text)))
    return bool(found and found.is_link)


async def _make(ctx: CopyContext, link: NewLink, text: str) -> bool:
    """Makes or replaces a link. Returns False if it was there already."""
    dst, path = ctx.target, link.real
    try:
        if link.old is None:
            await dst.make_link(text, path)
            return True
    except TransferError as error:
        if error.failure.ends_the_transfer or not await dst.find(path):
            raise
    if (old := await dst.find(path)) and old.link == text:
        return False
    await _replace(ctx, link, text, old)
    return True


async def _replace(ctx: CopyContext, link: NewLink, text: str, old: Entry | None) -> None:
    dst, path = ctx.target, link.real
    if old and not old.is_link:
        if old.is_folder:
            raise dst.error(FailureReason.LINK_OVER_FOLDER, link.path)
        if not old.is_file:
            raise dst.error(FailureReason.TARGET_IN_THE_WAY, link.path)
        await dst.check_removable(path, old)
    if not dst.is_exact:  # some servers follow a link that they are asked to rename
        await dst.remove(path)
        return await dst.make_link(text, path)
    with ctx.trial_paths(dst.parent_of(path)) as new_path:
        await dst.make_link(text, fresh := new_path())
        return await dst.rename(fresh, path)
