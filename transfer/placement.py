"""Where the sources go: into the target, or in its place."""

import asyncio
from collections.abc import Sequence

from transfer import names
from transfer.failure import Reason, TransferError
from transfer.folders import Folders
from transfer.helper.files import PARTIAL_SUFFIX
from transfer.leg import Leg
from transfer.notice import Event, Notice
from transfer.roots import Root

_FOLDERS_COMPARED = 20


class Placement:
    """Decided by the first leg that has something to copy."""

    def __init__(self) -> None:
        self.inside = True
        self.folders: Folders | None = None

    async def decide(self, leg: Leg, roots: Sequence[Root], target: str) -> Folders:
        if self.folders is None:
            self.inside = await _goes_inside(leg, roots, target)
            several = len(roots) > 1 or len(leg.request.sources) > 1
            folder = target if self.inside else leg.target.parent_of(target)
            self.folders = Folders(await _name_rules(leg, folder), several)
        if any(root.entry.is_folder for root in roots):
            leg.journal.note_into(self.inside)
        return self.folders


async def _name_rules(leg: Leg, folder: str) -> names.Rules:
    if leg.request.dry_run or leg.target.host is not None:
        return await leg.target.name_rules(folder, None)
    tag = leg.journal.tag(next(leg.numbers))
    leg.journal.write("batch", tag, [leg.target.paths.join(folder, "")])
    rules = await leg.target.name_rules(folder, f".{tag}{PARTIAL_SUFFIX}")
    leg.journal.note_done([], tag)
    return rules


async def _goes_inside(leg: Leg, roots: Sequence[Root], target: str) -> bool:
    """Whether the roots go into the target, or the one root becomes it."""
    end, request = leg.target, leg.request
    found = await end.find(target)
    if len(roots) > 1 or len(request.sources) > 1:
        if found is None:  # scp makes it for a glob and for an upload, but not for a download
            if not request.dry_run:
                await end.make_folder(target, 0o777)
        elif not found.is_folder:
            raise end.error(Reason.TARGET_IN_THE_WAY, target)
        return True
    (root,) = roots
    inside = bool(found and found.is_folder)
    if not root.entry.is_folder:
        if not inside and request.target.path.endswith(("/", end.paths.sep)):
            raise end.error(Reason.TARGET_MISSING, target)
        return inside
    if inside and leg.journal.into is not None:
        return leg.journal.into
    if inside and root.entry.name and await _is_a_copy(leg, root, target):
        nested = end.paths.join(target, root.entry.name)
        if request.skip_existing:
            leg.tell(Notice(Event.REFRESHING, target, host=end.host))
            return False
        leg.tell(Notice(Event.WILL_NEST, nested, host=end.host))
    return inside


async def _is_a_copy(leg: Leg, root: Root, target: str) -> bool:
    """By its name or by what it holds. `.` and home are where a copy goes, never the copy."""
    end, name = leg.target, root.entry.name
    typed = end.paths.basename(leg.request.target.path.rstrip("/" + end.paths.sep))
    if typed in ("", ".", "..", "~"):
        return False
    try:
        nested, own = await asyncio.gather(
            end.find(end.paths.join(target, name)),
            leg.source.find(leg.source.paths.join(root.path, name)),
        )
        if nested and not own:
            return False
        return typed == name or await _holds_the_same(leg, root.path, target)
    except TransferError as error:
        if error.failure.ends_the_transfer:
            raise
        return False


async def _holds_the_same(leg: Leg, source: str, target: str) -> bool:
    """Half of its entries are the source's, and so is some file. Names such as train/ and val/
    alone would take another dataset for this one."""
    pairs = [(source, target)]
    for count in range(_FOLDERS_COMPARED):
        if not pairs:
            break
        source, target = pairs.pop()
        ours = await leg.target.list_folder(target)
        theirs = {e.name: e for e in await leg.source.list_folder(source)} if ours else {}
        shared = [(e, theirs[e.name]) for e in ours if e.name in theirs and names.is_single(e.name)]
        if not count and 2 * len(shared) < len(ours):
            break
        if any(a.is_file and b.is_file and a.size == b.size for a, b in shared):
            return True
        pairs += [
            (leg.source.paths.join(source, a.name), leg.target.paths.join(target, a.name))
            for a, b in shared
            if a.is_folder and b.is_folder
        ]
    return False
