"""Completes the last part of a typed path."""

import os
from collections.abc import Iterable
from typing import NamedTuple

from gputui.i18n.text import printable
from gputui.transfer.types import names
from gputui.transfer.types.entry import Entry


class Completion(NamedTuple):
    text: str  # in place of what was typed
    candidates: list[str]


def split(typed: str, separators: str) -> tuple[str, str]:
    """Returns the folder's part, with its last separator, and the start of a name."""
    at = max(map(typed.rfind, separators)) + 1
    return typed[:at], typed[at:]


def complete(start: str, entries: Iterable[Entry], separator: str) -> Completion:
    """Extends `start` as far as the names agree. Its case counts only if some name has it."""
    usable = [
        entry.name + separator * entry.is_folder
        for entry in entries
        # The field could only show the escapes of a control character, which name nothing.
        if names.is_single(entry.name) and printable(entry.name) == entry.name
    ]
    found = [name for name in usable if name.startswith(start)]
    found = found or [name for name in usable if name.lower().startswith(start.lower())]
    if not start:
        found = [name for name in found if not name.startswith(".")] or found
    common = os.path.commonprefix(found)  # noqa: RUF071 (these are names, not paths)
    return Completion(common if len(common) >= len(start) else start, sorted(found))
