"""What git would ignore at the target, such as the outputs of a job there. A mirror keeps that."""

import asyncio
from functools import cache

from gputui.transfer.context import CopyContext
from gputui.transfer.gitignore.rules import KEPT_FILE, IgnoreRules, RootRules
from gputui.transfer.scan import kept_patterns
from gputui.transfer.scan.extras import ExtrasIndex
from gputui.transfer.types.entry import Entry
from gputui.transfer.types.failure import unless_fatal
from gputui.transfer.types.notice import Notice, NoticeKind


class TargetRules:
    """Reads the target's ignore files, but only on the way to a folder that has extras."""

    def __init__(self, ctx: CopyContext, extras: ExtrasIndex) -> None:
        self._ctx = ctx
        self._extras = extras
        # An earlier plain copy may have left a `.git` file that leads nowhere.
        self._roots = RootRules(
            ctx.target, extras.sources_may_meet, strict=False, complete=self._with_kept_file
        )
        # By path, the ignore files that keep something, each with the sections that do.
        self._in_use: dict[str, set[bytes]] = {}
        self._kept_files: dict[str, bytes] = {}  # by real folder
        self.inside = cache(lambda real: asyncio.create_task(self._read(real)))

    def keeps(self, rules: IgnoreRules, folder: str, entry: Entry, is_folder: bool) -> bool:
        """Whether an extra is ignored, or is an ignore file that the next run will need."""
        dst = self._ctx.target
        path = dst.paths.join(folder, entry.name)
        if not (file := rules.ignores(entry.name, is_folder)):
            return path in self._in_use
        if file.section and file.path not in self._in_use:
            self._ctx.notify(Notice(NoticeKind.IGNORE_FILE_REPLACED, file.path, path, dst.host))
        self._in_use.setdefault(file.path, set()).add(file.section)
        return True

    async def drop_unused_patterns(self) -> None:
        """Shortens or removes the kept files of the mirror. `keeps` must have seen every extra."""
        dst, extras = self._ctx.target, self._extras
        visited = {*extras.with_saved_patterns, *(folder.real for folder in extras.folders)}
        for real in filter(self._is_mirrored, {*extras.with_saved_patterns, *self._kept_files}):
            is_unseen = not (await self.inside(real)).folder and real not in visited
            if is_unseen or real not in self._kept_files:  # an extra repository is not entered
                continue
            text, used = self._kept_files[real], self._in_use.get(dst.paths.join(real, KEPT_FILE))
            wanted = [
                section for section in kept_patterns.sections(text) if section in (used or ())
            ]
            await unless_fatal(kept_patterns.keep_only(self._ctx, real, text, wanted))

    def _is_mirrored(self, real: str) -> bool:
        return not self._extras.tops.keys().isdisjoint(
            [real, *self._ctx.target.folders_above(real)]
        )

    async def _read(self, real: str) -> IgnoreRules:
        dst = self._ctx.target
        above, name = dst.paths.split(real)
        if name and real not in self._extras.tops:
            rules: IgnoreRules = (await self.inside(above)).below(name)
        else:  # if a repository around the copy ignores all of it, that says nothing of its parts
            rules = (
                await self._roots.for_root(real, real) or await self._roots.of_a_new_repository()
            )
        return await self._with_kept_file(await rules.entered(dst, real), real)

    async def _with_kept_file(self, rules: IgnoreRules, real: str) -> IgnoreRules:
        dst = self._ctx.target
        if rules.ignored_by or not (text := await kept_patterns.read(dst, real)):
            return rules
        self._kept_files[real] = text
        for section in kept_patterns.sections(text):
            rules = await rules.with_patterns(
                section, dst.paths.join(real, KEPT_FILE), is_kept=True
            )
        return rules
