"""Looks again at files that seem unchanged, since a server may have listed them from a cache."""

import asyncio
from collections.abc import Sequence

from gputui.transfer.context import CopyContext
from gputui.transfer.scan.roots import SourceRoot
from gputui.transfer.scan.visit import FolderVisit
from gputui.transfer.types.entry import Entry
from gputui.transfer.types.names import NameRules

# A source's path and entry, and its target's path and entry.
Pair = tuple[str, Entry, str, Entry]


def is_needed(ctx: CopyContext) -> bool:
    """Whether this copy may skip a file by what SFTP says of it."""
    return not ctx.is_exact and (ctx.request.skip_existing or ctx.journal.is_resumed)


async def page(
    ctx: CopyContext, rules: NameRules, visit: FolderVisit, entries: list[Entry]
) -> list[Entry]:
    """Returns the renewed entries of a source, and renews their targets' in `visit.present`."""
    folder, pairs = visit.target, list[Pair]()
    source, target = ctx.source.paths.join(visit.source, ""), ctx.target.paths.join(folder.path, "")
    for entry in entries:
        old = visit.present.get(rules.name_key(folder.names.peek(entry.name)))
        if old and _look_alike(entry, old):
            pairs.append((source + entry.name, entry, target + old.name, old))
    found = await _renewed(ctx, pairs)
    visit.present.update((rules.name_key(old.name), old) for _, old in found)
    by_name = {entry.name: entry for entry, _ in found}
    return [by_name.get(entry.name, entry) for entry in entries]


async def roots(
    ctx: CopyContext, sources: Sequence[SourceRoot], paths: list[str], olds: list[Entry | None]
) -> tuple[list[SourceRoot], list[Entry | None]]:
    """Returns the renewed roots, and the renewed entries of their targets."""
    sources, olds = list(sources), list(olds)
    pairs = {
        index: (root.path, root.entry, path, old)
        for index, (root, path, old) in enumerate(zip(sources, paths, olds, strict=True))
        if old and _look_alike(root.entry, old)
    }
    for index, (entry, old) in zip(pairs, await _renewed(ctx, list(pairs.values())), strict=True):
        sources[index], olds[index] = sources[index]._replace(entry=entry), old
    return sources, olds


def _look_alike(entry: Entry, old: Entry) -> bool:
    return entry.is_file and old.is_file and entry.size == old.size


async def _renewed(ctx: CopyContext, pairs: Sequence[Pair]) -> list[tuple[Entry, Entry]]:
    entries, olds = await asyncio.gather(
        ctx.source.renewed([(source, entry) for source, entry, _, _ in pairs]),
        ctx.target.renewed([(target, old) for _, _, target, old in pairs]),
    )
    return list(zip(entries, olds, strict=True))
