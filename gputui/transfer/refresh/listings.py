"""Lists a folder on both sides at once, and leaves out the files that need no work.

Nearly all files of a refresh are such files. An unchanged folder costs one comparison of two
strings, and the files of any other are matched as sets, which is far cheaper than deciding on each.
"""

import asyncio
from collections.abc import Callable, Coroutine, Iterable
from typing import Any, NamedTuple

from gputui.transfer.context import CopyContext
from gputui.transfer.endpoints.endpoint import MAX_FOLDER_ENTRIES, Endpoint
from gputui.transfer.fileops.files import PARTIAL_SUFFIX, SO_FAR_MARK
from gputui.transfer.fileops.refreshing import KEY_SEPARATOR
from gputui.transfer.refresh import early_listing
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


class _Listing:
    """The pages of one folder. `fileops.refreshing.scan_briefly` describes their keys."""

    def __init__(self) -> None:
        self.texts: list[str] = []
        self.others: list[Entry] = []
        self.files = self.bytes = 0

    def add(self, keys: str, size: int, others: Iterable[Entry]) -> None:
        if keys:
            self.texts.append(keys)
            self.files += keys.count(KEY_SEPARATOR) + 1
            self.bytes += size
        self.others += others

    def keys(self) -> set[str]:
        return {key for text in self.texts for key in text.split(KEY_SEPARATOR)}

    def names(self) -> list[str]:
        return [*_names(self.keys()), *(entry.name for entry in self.others)]

    def has_leftovers(self) -> bool:
        texts = [*self.texts, *[entry.name for entry in self.others]]
        return any(PARTIAL_SUFFIX in text or SO_FAR_MARK in text for text in texts)


def can_compare(ctx: CopyContext) -> bool:
    """Whether equal size and time are all that this copy needs to know to skip a file."""
    request = ctx.request
    is_enough = request.skip_existing and not (request.verify or ctx.journal.is_resumed)
    return is_enough and ctx.is_exact


async def compare(
    ctx: CopyContext,
    source: str,
    target: str,
    names: NameAllocator | None,
    is_wanted: Callable[[str], bool] | None,
) -> Difference:
    """Lists two folders.

    Give `names` if the target cannot hold every name. It gets to know all names of the source.
    A file that is renamed, or that `is_wanted` rejects, stays in the listings.
    """
    new, old = await _both(ctx, _list(ctx.source, source), _list(ctx.target, target))
    # A few files go the usual way too, and become the witnesses of the copy.
    witnesses = ctx.journal.lacking_witnesses if ctx.journal.into is False else 0
    # The leftovers of a file are removed when it is skipped, so that also takes the usual way.
    has_leftovers = new.has_leftovers() or old.has_leftovers()
    if new.texts == old.texts and not (names or is_wanted or witnesses or has_leftovers):
        return Difference(new.others, old.others, new.files, new.bytes)
    new_keys, old_keys = new.keys(), old.keys()
    same = set() if has_leftovers else new_keys & old_keys
    if names:
        await asyncio.to_thread(lambda: names.reserve(new.names(), set(old.names())))
        same = await asyncio.to_thread(_whose_name, lambda n: names.name_for(n) == n, same)
    if is_wanted and same:
        same = await asyncio.to_thread(_whose_name, is_wanted, same)
    for _ in range(min(witnesses, len(same))):
        same.pop()
    changed, outdated = await _both(
        ctx,
        _entries(ctx.source, source, new_keys - same),
        _entries(ctx.target, target, old_keys - same),
    )
    same_bytes = max(new.bytes - sum([entry.size for entry in changed]), 0) if same else 0
    outdated = [entry for entry in outdated if entry.link != ""]  # it has gone since it was listed
    return Difference([*changed, *new.others], [*outdated, *old.others], len(same), same_bytes)


async def _both(
    ctx: CopyContext, at_source: Coroutine[Any, Any, Result], at_target: Coroutine[Any, Any, Result]
) -> tuple[Result, Result]:
    """Runs both at once. A server is asked first, so that it works while this machine does."""
    first, second = (at_source, at_target) if ctx.source.host else (at_target, at_source)
    task = asyncio.create_task(second)
    try:
        results = await first, await task
    except BaseException:
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)
        raise
    return results if first is at_source else results[::-1]


async def _list(endpoint: Endpoint, folder: str) -> _Listing:
    listing = _Listing()
    if endpoint.host is None and (early := early_listing.current):
        if early.must_wait_for(folder):
            await asyncio.to_thread(early.collect)
        if pages := early.take(folder):
            for keys, size, rows, _ in pages:
                listing.add(keys, size, [Entry(*row) for row in rows])
            return listing
    async for page in endpoint.scan_briefly(folder):
        if page.is_first:  # the listing starts again after a lost connection
            listing = _Listing()
        listing.add(page.keys, page.bytes, page.others)
        if listing.files + len(listing.others) > MAX_FOLDER_ENTRIES:
            raise endpoint.error(FailureReason.TOO_MANY_ENTRIES, folder, f"{MAX_FOLDER_ENTRIES:,}")
    return listing


def _names(keys: Iterable[str]) -> list[str]:
    return [key.rpartition("/")[2] for key in keys]


def _whose_name(passes: Callable[[str], bool], keys: set[str]) -> set[str]:
    return {key for key, name in zip(keys, _names(keys), strict=True) if passes(name)}


async def _entries(endpoint: Endpoint, folder: str, keys: set[str]) -> list[Entry]:
    """Returns the whole entries for these keys."""
    names, step = sorted(_names(keys)), _NAMES_PER_REQUEST
    if len(names) <= step:
        return await endpoint.stat_names(folder, names) if names else []
    requests = (
        endpoint.stat_names(folder, names[n : n + step]) for n in range(0, len(names), step)
    )
    return [entry for page in await gather_in_groups(_REQUESTS_AT_ONCE, requests) for entry in page]
