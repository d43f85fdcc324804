"""Lists a folder on both sides at once, and leaves out the files that need no work.

Nearly all files of a refresh are such files. They are matched as sets of strings, which costs a
small part of what a decision about each one would.
"""

import asyncio
from collections.abc import Awaitable, Iterable
from typing import NamedTuple

from gputui.transfer.context import CopyContext
from gputui.transfer.endpoints.endpoint import MAX_FOLDER_ENTRIES, Endpoint
from gputui.transfer.fileops.files import PARTIAL_SUFFIX, SO_FAR_MARK
from gputui.transfer.types.concurrency import gather_in_groups
from gputui.transfer.types.entry import Entry
from gputui.transfer.types.failure import FailureReason, Result
from gputui.transfer.types.names import NameAllocator

_NAMES_PER_REQUEST = 2000
_REQUESTS_AT_ONCE = 8


class Difference(NamedTuple):
    """Two listings, without the files that have the same name, size and time in both."""

    source: list[Entry]
    target: list[Entry]
    same_files: int
    same_bytes: int


class _Listing(NamedTuple):
    keys: set[str]  # see `fileops.refreshing.scan_briefly`
    bytes: int
    others: list[Entry]
    has_leftovers: bool


def can_compare(ctx: CopyContext) -> bool:
    """Whether equal size and time are all that this copy needs to know to skip a file."""
    request = ctx.request
    is_enough = request.skip_existing and not (request.verify or ctx.journal.is_resumed)
    return is_enough and ctx.is_exact


async def compare(
    ctx: CopyContext, source: str, target: str, names: NameAllocator | None
) -> Difference:
    """Lists two folders.

    Give `names` if the target cannot hold every name. It gets to know all names of the source.
    """
    ours, theirs = await _both(_list(ctx.source, source), _list(ctx.target, target))
    # The leftovers of a file are removed when it is skipped, so that takes the usual way.
    same = set() if ours.has_leftovers or theirs.has_leftovers else ours.keys & theirs.keys
    if names:
        same = await asyncio.to_thread(_keeping_their_names, same, ours, names)
    if ctx.journal.into is False:  # a few files go the usual way too, and become its witnesses
        for _ in range(min(ctx.journal.lacking_witnesses, len(same))):
            same.pop()
    new, old = await _both(
        _entries(ctx.source, source, ours.keys, same),
        _entries(ctx.target, target, theirs.keys, same),
    )
    same_bytes = max(ours.bytes - sum([entry.size for entry in new]), 0) if same else 0
    old = [entry for entry in old if entry.link != ""]  # it has gone since it was listed
    return Difference([*new, *ours.others], [*old, *theirs.others], len(same), same_bytes)


async def _both(first: Awaitable[Result], second: Awaitable[Result]) -> tuple[Result, Result]:
    """Like `asyncio.gather`, but if one fails, the other does not go on."""
    tasks = asyncio.ensure_future(first), asyncio.ensure_future(second)
    try:
        return await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()


async def _list(endpoint: Endpoint, folder: str) -> _Listing:
    keys, size, others, has_leftovers = set[str](), 0, list[Entry](), False
    async for page in endpoint.scan_briefly(folder):
        if page.is_first:  # the listing starts again after a lost connection
            keys, size, others = set(), 0, []
        keys.update(page.keys)
        size += page.bytes
        others += page.others
        text = "/".join([*page.keys, *(entry.name for entry in page.others)])
        has_leftovers = has_leftovers or PARTIAL_SUFFIX in text or SO_FAR_MARK in text
        if len(keys) + len(others) > MAX_FOLDER_ENTRIES:
            raise endpoint.error(FailureReason.TOO_MANY_ENTRIES, folder, f"{MAX_FOLDER_ENTRIES:,}")
    return _Listing(keys, size, others, has_leftovers)


def _names(keys: Iterable[str]) -> list[str]:
    return [key.rpartition("/")[2] for key in keys]


def _keeping_their_names(same: set[str], source: _Listing, names: NameAllocator) -> set[str]:
    names.reserve([*_names(source.keys), *(entry.name for entry in source.others)])
    pairs = zip(same, _names(same), strict=True)
    return {key for key, name in pairs if names.name_for(name) == name}


async def _entries(endpoint: Endpoint, folder: str, keys: set[str], same: set[str]) -> list[Entry]:
    """Returns the whole entries for the keys that are not among `same`."""
    if len(keys) == len(same):
        return []
    names, step = sorted(_names(keys - same)), _NAMES_PER_REQUEST
    requests = (
        endpoint.stat_names(folder, names[n : n + step]) for n in range(0, len(names), step)
    )
    return [entry for page in await gather_in_groups(_REQUESTS_AT_ONCE, requests) for entry in page]
