"""Where the sources go: into the target, or in its place."""

import asyncio
from collections.abc import Sequence
from typing import NamedTuple

from gputui.transfer.context import CopyContext
from gputui.transfer.resume import evidence
from gputui.transfer.resume.keeper import JournalKeeper
from gputui.transfer.scan import name_trial
from gputui.transfer.scan.extras import ExtrasIndex
from gputui.transfer.scan.folders import TargetFolders
from gputui.transfer.scan.roots import SourceRoot
from gputui.transfer.types import names
from gputui.transfer.types.entry import Entry
from gputui.transfer.types.failure import FailureReason, TransferError, unless_fatal
from gputui.transfer.types.notice import Notice, NoticeKind
from gputui.transfer.types.request import Location

_FOLDERS_COMPARED = 200


class Target(NamedTuple):
    """The last operand, as it was found."""

    path: str
    real: str  # its real path, which is the same whether or not it exists yet
    entry: Entry | None


async def find_target(ctx: CopyContext) -> Target:
    dst = ctx.target
    path = await dst.resolve(ctx.request.target.path)
    entry, real, above = await asyncio.gather(
        dst.find(path),
        unless_fatal(dst.real_path(path)),
        unless_fatal(dst.real_path(dst.parent_of(path))),
    )
    name = dst.paths.basename(path.rstrip("/" + dst.paths.sep))
    return Target(path, real or dst.paths.join(above or dst.parent_of(path), name), entry)


class Placement:
    """Decides whether the sources go inside the target.

    The first host with work decides for all.
    """

    def __init__(self, keeper: JournalKeeper) -> None:
        self._keeper = keeper
        self.inside = True
        self.folders: TargetFolders | None = None
        self.extras: ExtrasIndex | None = None  # only for a mirror
        self._needs_name_trial = True

    async def look_at_disk(
        self, ctx: CopyContext, roots: Sequence[SourceRoot], target: Target
    ) -> None:
        """Saves a server the trial of names where it can. This runs while the helpers start."""
        if ctx.target.host is not None and self.folders is None:
            is_inside = target.entry and target.entry.is_folder
            folder = target.real if is_inside else ctx.target.parent_of(target.real)
            has_names = _are_several(ctx, roots) or roots[0].entry.is_folder
            self._needs_name_trial = has_names and await name_trial.may_ignore_case(ctx, folder)

    async def decide(
        self, ctx: CopyContext, roots: Sequence[SourceRoot], target: Target
    ) -> TargetFolders:
        """Sets `inside`, records it in the journal, and returns the target's folders."""
        if self.folders is None:
            self.inside = await self._goes_inside(ctx, roots, target)
            several, rules = _are_several(ctx, roots), names.NameRules()
            if self._needs_name_trial:
                is_there = self.inside or (target.entry and target.entry.is_folder)
                folder = target.path if is_there else ctx.target.parent_of(target.path)
                rules = await name_trial.name_rules(ctx, folder)
            self.folders = TargetFolders(rules, several)
            self.extras = ExtrasIndex(rules, several) if ctx.request.delete else None
        has_changed = ctx.journal.into != self.inside or not (self.inside or target.entry)
        if has_changed and any(root.entry.is_folder for root in roots):
            ctx.journal.note_into(self.inside)
        return self.folders

    async def _goes_inside(
        self, ctx: CopyContext, roots: Sequence[SourceRoot], target: Target
    ) -> bool:
        """Whether the roots go into the target, or the one root becomes it."""
        dst, request, found = ctx.target, ctx.request, target.entry
        if _are_several(ctx, roots):
            if found is None:  # scp makes it for a glob and for an upload, but not for a download
                if not request.dry_run:
                    await dst.make_folder(target.path, 0o777)
            elif not found.is_folder:
                raise dst.error(FailureReason.TARGET_IN_THE_WAY, target.path)
            return True
        (root,) = roots
        inside = bool(found and found.is_folder)
        if not root.entry.is_folder:
            if not inside and request.target.path.endswith(("/", dst.paths.sep)):
                raise dst.error(FailureReason.TARGET_MISSING, target.path)
            return inside
        if not (inside and root.entry.name) or ctx.journal.into:
            return inside
        return not await self._continues_in(ctx, root, target.path)

    async def _continues_in(self, ctx: CopyContext, root: SourceRoot, folder: str) -> bool:
        """Whether an existing folder is the copy of the root, and is to be completed in place."""
        dst, name, journal = ctx.target, root.entry.name, ctx.journal
        if journal.into is False and await evidence.is_our_copy(ctx, journal, root.path, folder):
            return True
        typed = dst.paths.basename(ctx.request.target.path.rstrip("/" + dst.paths.sep))
        if typed in ("", ".", "..", "~"):  # these are where a copy goes, never the copy
            return False
        # So is the folder that the Files pane shows. The app also resumes what gscp has begun.
        if ctx.in_app and journal.into is None:
            return False
        inner, inner_source = dst.paths.join(folder, name), ctx.source.paths.join(root.path, name)
        nested, own = await asyncio.gather(dst.try_stat(inner), ctx.source.try_stat(inner_source))
        has_copy_inside = bool(nested and nested.is_folder) and not (own and own.is_folder)
        is_known = typed == name or await self._has_made(ctx, root, folder)
        if not (ctx.request.skip_existing or ctx.request.delete):
            if is_known and not has_copy_inside:
                ctx.notify(Notice(NoticeKind.WILL_NEST, inner, host=dst.host))
            return False
        if has_copy_inside and not (is_known and await self._prefers_outer(ctx, root, folder)):
            return False
        if is_known and ctx.request.delete and not await self._is_a_copy(ctx, root, folder):
            raise _refusal(ctx, FailureReason.UNRELATED_TARGET, root, folder)
        if is_known:
            ctx.notify(Notice(NoticeKind.REFRESHING, folder, host=dst.host))
        elif await unless_fatal(_shares_a_file_name(ctx, root.path, folder)):
            raise _refusal(ctx, FailureReason.AMBIGUOUS_TARGET, root, folder)
        return is_known

    async def _prefers_outer(self, ctx: CopyContext, root: SourceRoot, folder: str) -> bool:
        """Whether `d` is the copy of `ds` although it holds a folder `ds`.

        That folder may be one that the source once had, as a Python project has its package.
        """
        inner = ctx.target.paths.join(folder, root.entry.name)
        is_inner_alike = await _shares_a_file_name(ctx, root.path, inner)
        if not is_inner_alike and await self._has_made(ctx, root, folder):
            return True
        needs_proof = ctx.request.delete or not is_inner_alike
        if needs_proof and await _shares_a_file_name(ctx, root.path, folder):
            raise _refusal(ctx, FailureReason.AMBIGUOUS_TARGET, root, folder)
        return False

    async def _is_a_copy(self, ctx: CopyContext, root: SourceRoot, folder: str) -> bool:
        """A name in common is no reason to empty a folder, as `--delete data lab9:/data` would."""
        if await self._has_made(ctx, root, folder) or not await ctx.target.list_folder(folder):
            return True
        return await _shares_a_file_name(ctx, root.path, folder)

    async def _has_made(self, ctx: CopyContext, root: SourceRoot, folder: str) -> bool:
        for record in self._keeper.finished_copies():
            if await evidence.is_our_copy(ctx, record, root.path, folder):
                return True
        return False


def _are_several(ctx: CopyContext, roots: Sequence[SourceRoot]) -> bool:
    return len(roots) > 1 or len(ctx.request.sources) > 1


def _refusal(
    ctx: CopyContext, reason: FailureReason, root: SourceRoot, folder: str
) -> TransferError:
    return ctx.target.error(reason, folder, str(Location(ctx.source.host, root.path)))


async def _shares_a_file_name(ctx: CopyContext, source: str, target: str) -> bool:
    """Whether the two trees have a file path in common. If not, the target is no earlier copy."""
    pairs = [(source, target)]
    for _ in range(_FOLDERS_COMPARED):
        if not pairs:
            return False
        source, target = pairs.pop()
        copies = await ctx.target.list_folder(target)
        originals = {e.name: e for e in await ctx.source.list_folder(source)} if copies else {}
        copies = [e for e in copies if e.name in originals and names.is_single(e.name)]
        shared = [(copy, originals[copy.name]) for copy in copies]
        if any(not (a.is_folder or b.is_folder) for a, b in shared):
            return True
        pairs += [
            (ctx.source.paths.join(source, a.name), ctx.target.paths.join(target, a.name))
            for a, b in shared
            if a.is_folder and b.is_folder
        ]
    return True
