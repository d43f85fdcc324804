"""What git would ignore at the target, such as the outputs of a job there. A mirror keeps that."""

import asyncio
from functools import cache

from gputui.transfer.context import CopyContext
from gputui.transfer.gitignore.rules import IGNORE_FILE, IgnoreRules, RootRules, read_ignore_file
from gputui.transfer.scan.extras import ExtrasIndex
from gputui.transfer.types.entry import Entry
from gputui.transfer.types.notice import Notice, NoticeKind


class TargetRules:
    """Reads the target's ignore files, but only on the way to a folder that has extras."""

    def __init__(self, ctx: CopyContext, extras: ExtrasIndex) -> None:
        self._ctx = ctx
        self._extras = extras
        # An earlier plain copy may have left a `.git` file that leads nowhere.
        self._roots = RootRules(ctx.target, strict=False)
        self._in_use: set[str] = set()  # the paths of the ignore files that keep something
        self._replaced: set[str] = set()
        self.inside = cache(lambda real: asyncio.create_task(self._read(real)))

    def keeps(self, rules: IgnoreRules, folder: str, entry: Entry, is_folder: bool) -> bool:
        """Whether an extra is ignored, or is an ignore file that the next run will need."""
        dst = self._ctx.target
        path = dst.paths.join(folder, entry.name)
        if not (file := rules.ignores(entry.name, is_folder)):
            return path in self._in_use
        if file.path in self._replaced and file.path not in self._in_use:
            self._ctx.notify(Notice(NoticeKind.IGNORE_FILE_REPLACED, file.path, path, dst.host))
        self._in_use.add(file.path)
        return True

    async def _read(self, real: str) -> IgnoreRules:
        dst = self._ctx.target
        above, name = dst.paths.split(real)
        if name and real not in self._extras.tops:
            rules: IgnoreRules = (await self.inside(above)).below(name)
        else:  # if a repository around the copy ignores all of it, that says nothing of its parts
            rules = (
                await self._roots.for_root(real, real) or await self._roots.of_a_new_repository()
            )
        rules = await rules.entered(dst, real)
        old = self._extras.old_ignore_files.get(real)
        if old and old != await read_ignore_file(dst, real):
            self._replaced.add(path := dst.paths.join(real, IGNORE_FILE))
            return await rules.with_patterns(old, path)
        return rules
