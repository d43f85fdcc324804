"""The checks that keep a mirror from deleting its own source, or a file that it has just copied."""

import unicodedata
from collections.abc import Awaitable, Callable, Iterable

from gputui.transfer.context import CopyContext
from gputui.transfer.endpoints import lookups
from gputui.transfer.endpoints.endpoint import Endpoint
from gputui.transfer.mirror.mounts import MountTable
from gputui.transfer.removal import homes
from gputui.transfer.scan.extras import ExtrasIndex, FolderExtras
from gputui.transfer.types.concurrency import gather_in_groups
from gputui.transfer.types.entry import Entry
from gputui.transfer.types.failure import FailureReason, TransferError

_SIGNS_OF_A_HOME = (".ssh", ".bashrc", ".profile", ".zshrc")


async def refuse_home(target: Endpoint, real: str, extras: list[Entry]) -> None:
    """`gscp -r --delete . lab9:` is a forgotten path, and would also lock the user out."""
    names = [entry.name for entry in extras if entry.name in _SIGNS_OF_A_HOME]
    if names and await homes.is_own_home(target, real):
        raise target.error(FailureReason.MIRROR_OVER_HOME, real, min(names))


async def refuse_missing_disk(
    folder: FolderExtras, mounts_of: Callable[[Endpoint], Awaitable[MountTable]]
) -> None:
    """A disk that is not mounted looks like a folder whose files have all been deleted."""
    for source, visit in folder.visits:
        if visit.is_top and visit.is_empty:
            raise source.error(FailureReason.EMPTY_SOURCE, visit.source)
        table = await mounts_of(source)
        if point := table.missing_disk(visit.trail, is_empty=visit.is_empty):
            raise source.error(FailureReason.NOT_MOUNTED, point)
        # The disk may have come back during the copy.
        is_mounted = visit.trail[-1] in table.mounted
        if visit.is_empty and is_mounted and await source.list_folder(visit.source):
            raise source.error(FailureReason.NOT_MOUNTED, visit.trail[-1])


async def refuse_unlisted_source(folder: FolderExtras, extras: list[Entry]) -> None:
    """OpenSSH does not list a name whose status it cannot get, such as a dead mount point."""
    for source, path in folder.listed_by_sftp:
        paths = [source.paths.join(path, entry.name) for entry in extras]
        for result in await lookups.stat_all(source, paths):
            if isinstance(result, TransferError) and not result.is_missing:
                raise result


async def refuse_source_in_target(ctx: CopyContext, extras: ExtrasIndex) -> None:
    """Raises if a mirrored folder holds a source, also under another alias or on a shared disk."""
    tops = await lookups.stat_all(ctx.target, list(extras.tops))
    for source in dict.fromkeys(endpoint for endpoint, _ in extras.sources):
        paths = [path for endpoint, path in extras.sources if endpoint is source]
        holders = await _holders(source, paths)
        results = await lookups.stat_all(source, list(holders))
        entries = {p: e for p, e in zip(holders, results, strict=True) if isinstance(e, Entry)}
        for top, entry in zip(extras.tops, tops, strict=True):
            if isinstance(entry, Entry) and (same := await _find(ctx, top, entry, source, entries)):
                raise source.error(FailureReason.SOURCE_IN_TARGET, holders[same])


async def _holders(source: Endpoint, paths: list[str]) -> dict[str, str]:
    """Returns the real paths of all folders above these paths, each with one path that it holds."""
    holders: dict[str, str] = {}
    reals = await gather_in_groups(lookups.AT_ONCE, map(source.real_path, paths))
    for path, real in zip(paths, reals, strict=True):
        for folder in source.folders_above(real):
            if folder in holders:
                break
            holders[folder] = path
    return holders


async def _find(
    ctx: CopyContext, top: str, entry: Entry, source: Endpoint, folders: dict[str, Entry]
) -> str | None:
    """Returns which of the source's `folders` is the target's folder `top`, if any."""
    dst = ctx.target
    if (dst.account, dst.address) == (source.account, source.address) and top in folders:
        return top
    if ctx.request.dry_run:
        same = (p for p, e in folders.items() if e.inode and e.version_id == entry.version_id)
        return next(same, None)
    with ctx.trial_paths(top) as new_path:
        name = dst.paths.basename(trial := new_path())
        async with ctx.trial_file(trial):
            is_made = await dst.try_stat(trial)
            seen = await lookups.stat_all(source, [source.paths.join(f, name) for f in folders])
    if not is_made:  # the folder is read-only, so its status is all there is to go by
        same = (p for p, e in folders.items() if (e.inode, e.mtime) == (entry.inode, entry.mtime))
        return next(same, None)
    return next(
        (p for p, found in zip(folders, seen, strict=True) if isinstance(found, Entry)), None
    )


async def without_aliases(
    target: Endpoint, folder: str, extras: list[Entry], unlisted: Iterable[str]
) -> list[Entry]:
    """Leaves out the extras that are files of the copy under another spelling.

    `unlisted` are names of the copy that the folder does not list. If such a name leads to a file
    all the same, the disk ignores case or changes names, as a Windows share on a server does.
    """
    names = list(unlisted)
    results = await lookups.stat_all(target, [target.paths.join(folder, name) for name in names])
    found = {n: entry for n, entry in zip(names, results, strict=True) if isinstance(entry, Entry)}
    spellings, states = set(map(_plainest, found)), set(map(_state, found.values()))
    return [e for e in extras if _plainest(e.name) not in spellings and _state(e) not in states]


def _plainest(name: str) -> str:
    return unicodedata.normalize("NFKC", name).upper().casefold().rstrip(". ")


def _state(entry: Entry) -> tuple[object, ...]:
    return entry.mode, entry.size, entry.fingerprint, entry.link
