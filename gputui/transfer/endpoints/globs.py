"""Wildcards as scp reads them: `*`, `?`, `[...]`, and a backslash before a plain character."""

import fnmatch
import re
from collections.abc import Callable

from gputui.transfer.endpoints.endpoint import Endpoint
from gputui.transfer.types import names
from gputui.transfer.types.concurrency import gather_in_groups
from gputui.transfer.types.entry import Entry
from gputui.transfer.types.failure import TransferError

_MAGIC = re.compile(r"[*?\[\\]")
_TOKEN = re.compile(r"\\(.)|\[[!^]?\]?[^\]]*\]", re.S)
_FOLDERS_AT_ONCE = 64


def has_magic(name: str) -> bool:
    """Whether the name holds a wildcard or a backslash."""
    return bool(_MAGIC.search(name))


def matcher(pattern: str, any_case: bool = False) -> Callable[[str], object]:
    """Returns a test for a name or a path. Here a wildcard also matches `/` and a leading dot."""

    def for_fnmatch(token: re.Match[str]) -> str:
        if token[1] is not None:
            return f"[{token[1]}]" if token[1] in "*?[" else token[1]
        return f"[!{token[0][2:]}" if token[0].startswith("[^") else token[0]

    expression = fnmatch.translate(_TOKEN.sub(for_fnmatch, pattern))
    return re.compile(expression, re.I if any_case else 0).match


def matches(endpoint: Endpoint, pattern: str, entries: list[Entry]) -> list[Entry]:
    """Returns the entries of one folder that match.

    As in a shell, hidden names need a leading dot.
    """
    fits = matcher(pattern, any_case=endpoint.paths.sep == "\\")
    wants_hidden = pattern.startswith((".", "\\."))
    return [
        entry
        for entry in entries
        if fits(entry.name) and (wants_hidden or not entry.name.startswith("."))
        if names.is_single(entry.name) and endpoint.paths.sep not in entry.name
    ]


async def expand(endpoint: Endpoint, pattern: str, strict: bool = False) -> list[tuple[str, Entry]]:
    """Returns the paths that match a pattern, sorted, each with its entry.

    As in a shell, what cannot be read does not match. With `strict` it is an error.
    """
    base, parts = pattern.rstrip(endpoint.paths.sep), list[str]()
    while base and has_magic(endpoint.paths.splitdrive(base)[1].replace(endpoint.paths.sep, "")):
        base, part = endpoint.paths.split(base)
        parts.insert(0, part)
    found = [(base, Entry(""))] if parts else []
    for index, part in enumerate(parts):
        folders = [path for path, entry in found if not index or entry.is_folder]
        searches = (_inside(endpoint, folder, part, strict) for folder in folders)
        found = [hit for hits in await gather_in_groups(_FOLDERS_AT_ONCE, searches) for hit in hits]
    only_folders = pattern.endswith(endpoint.paths.sep)
    return [(path, entry) for path, entry in found if entry.is_folder or not only_folders]


async def _inside(
    endpoint: Endpoint, folder: str, part: str, strict: bool
) -> list[tuple[str, Entry]]:
    """The matches for one part of a pattern."""
    try:
        if has_magic(part):
            entries = matches(endpoint, part, await endpoint.list_folder(folder or "."))
        else:
            entries = [(await endpoint.stat(endpoint.paths.join(folder, part)))._replace(name=part)]
    except TransferError as error:
        if error.failure.ends_the_transfer or (strict and not error.is_missing):
            raise
        return []
    return [(endpoint.paths.join(folder, entry.name), entry) for entry in sorted(entries)]
