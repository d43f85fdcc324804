"""Refuses a copy onto or into itself.

Paths prove nothing here: two aliases may be one server, and two machines may share a home. So where
source and target seem alike, a trial file is made at the target and searched for at the source.
"""

import asyncio
from functools import cache

from gputui.transfer.context import CopyContext
from gputui.transfer.types.entry import Entry
from gputui.transfer.types.failure import FailureReason, unless_fatal
from gputui.transfer.types.names import NameRules

# On NFS, a machine may show file attributes that are this much out of date.
_STALE_S = 60


class OverlapCheck:
    """Raises if a source is its own target, or holds it."""

    def __init__(self, ctx: CopyContext, rules: NameRules) -> None:
        self._ctx = ctx
        self._rules = rules
        # Many sources share the folders above their targets, so each is asked about once.
        self._stat_target = cache(lambda path: asyncio.create_task(ctx.target.try_stat(path)))
        self._same_folders: dict[tuple[str, str], bool] = {}

    async def check_file(self, source: str, entry: Entry, target: str, old: Entry) -> None:
        dst, src = self._ctx.target, self._ctx.source
        is_near = abs((entry.mtime or 0) - (old.mtime or 0)) <= _STALE_S
        if entry.is_broken_link or not (is_near or (entry.inode and entry.inode == old.inode)):
            return
        real = await src.real_path(source) if entry.is_link else source
        names = src.paths.basename(real), dst.paths.basename(target)
        if len(set(map(self._rules.name_key, names))) > 1:
            return
        folders = src.parent_of(real), dst.parent_of(target)
        if folders not in self._same_folders:
            same = await self._find_same_folder([src.parent_of(real)], dst.parent_of(target))
            self._same_folders[folders] = bool(same)
        if self._same_folders[folders]:
            raise src.error(FailureReason.SAME_FILE, source)

    async def check_folder(self, source: str, real: str, target: str) -> None:
        """Checks a source folder. `real` is its real path, and `target` that of its future copy."""
        dst, src = self._ctx.target, self._ctx.source
        chain = [target]
        while (above := dst.paths.dirname(chain[-1])) not in (chain[-1], ""):
            chain.append(above)
        stats = asyncio.gather(*map(self._stat_target, chain))
        entry, results = await asyncio.gather(src.stat(real), stats)
        existing = [(path, found) for path, found in zip(chain, results, strict=True) if found]
        # If the source is one of these folders, it shows the deepest of them at this path.
        views = {}
        for path, found in existing:
            is_alike = entry.mtime == found.mtime or (entry.inode and entry.inode == found.inode)
            if is_alike or src.paths.basename(real) == dst.paths.basename(path):
                below = dst.relative(existing[0][0], path) or ""
                views[src.paths.join(real, *filter(None, below.split(dst.paths.sep)))] = path
        if views and (view := await self._find_same_folder(list(views), existing[0][0])):
            reason = FailureReason.SAME_FILE if views[view] == target else FailureReason.INTO_ITSELF
            raise src.error(reason, source)

    async def _find_same_folder(self, views: list[str], folder: str) -> str | None:
        """Returns which of the source paths `views` is the target's `folder`, if any."""
        ctx, dst, src = self._ctx, self._ctx.target, self._ctx.source
        *reals, real_folder = await asyncio.gather(
            *(unless_fatal(src.real_path(view)) for view in views), dst.real_path(folder)
        )
        is_same_login = (dst.account, dst.address) == (src.account, src.address)
        if is_same_login and real_folder in reals:
            return views[reals.index(real_folder)]
        if ctx.request.dry_run or not any(reals):
            return None
        with ctx.trial_paths(folder) as new_path:
            name = dst.paths.basename(trial := new_path())
            async with ctx.trial_file(trial):
                paths = (src.paths.join(view, name) for view in views)
                seen = await asyncio.gather(*map(src.try_stat, paths))
        return next((view for view, found in zip(views, seen, strict=True) if found), None)
