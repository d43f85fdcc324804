"""Sorts a folder's entries. All work that grows with their number is here, to run in a thread."""

import re
import stat
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

from gputui.transfer.types import names
from gputui.transfer.types.entry import Entry
from gputui.tui.base.table import Sorting

PARENT = Entry("..", stat.S_IFDIR)
COLUMNS = ("name", "size", "time")

_BY_NAME = Sorting("name")
_DIGITS = re.compile("[0-9]+")


def bytes_of(entry: Entry) -> int:
    return 0 if entry.is_folder else entry.size


_VALUES: dict[str, Callable[[Entry], int]] = {
    "size": bytes_of,
    "time": lambda entry: entry.mtime or 0,
}


def _natural(entry: Entry) -> str:
    """A sort key that puts epoch-9 before epoch-10, and hidden names last."""
    padded = _DIGITS.sub(lambda digits: digits[0].zfill(20), entry.name.casefold())
    return f"{entry.name.startswith('.'):d}{padded}\0{entry.name}"


@dataclass(frozen=True, slots=True)
class FolderView:
    """A folder's entries in one order, as the rows of a FileList."""

    by_name: Sequence[Entry] = ()
    has_parent: bool = False
    sorting: Sorting = _BY_NAME
    rows: Sequence[Entry] = ()
    positions: dict[str, int] = field(default_factory=dict)  # in `rows`; not of the parent
    total_bytes: int = 0  # of its files

    @classmethod
    def of(cls, entries: Sequence[Entry], sorting: Sorting, *, has_parent: bool) -> Self:
        # A server that lists `../x` must not get it copied in place of something in this folder.
        inside = (entry for entry in entries if names.is_single(entry.name))
        return cls(sorted(inside, key=_natural), has_parent).sorted(sorting)

    def sorted(self, sorting: Sorting, sizes: Mapping[str, int] | None = None) -> Self:
        """With `sizes`, which are by name, folders are sorted by size among the files."""
        entries: Sequence[Entry] = self.by_name
        counted = sizes if sorting.column == "size" else None
        if counted is not None:
            entries = sorted(
                entries, key=lambda e: counted.get(e.name, 0), reverse=sorting.descending
            )
        elif sorting.column in _VALUES:
            entries = sorted(entries, key=_VALUES[sorting.column], reverse=sorting.descending)
        elif sorting.descending:
            entries = entries[::-1]
        groups: list[list[Entry]] = [[], [], [], []]
        for entry in entries:
            last = sorting.column == "name" and entry.name.startswith(".")
            groups[2 * last + (counted is None and not entry.is_folder)].append(entry)
        rows = [PARENT] * self.has_parent + [entry for group in groups for entry in group]
        positions = {entry.name: at for at, entry in enumerate(rows) if entry is not PARENT}
        total = sum(bytes_of(entry) for entry in entries)
        return type(self)(self.by_name, self.has_parent, sorting, rows, positions, total)
