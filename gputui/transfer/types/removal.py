"""What a deletion would take, what it took, and how the engine asks about it."""

import marshal
import zlib
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from gputui.transfer.types.entry import Entry
from gputui.transfer.types.failure import Failure

GROUP_ENTRIES = 500
MAX_NAMED = 1000  # of the items of a plan, and of its failures


class RemovalItem(NamedTuple):
    """A file, link or folder that is deleted, with what is deleted inside it."""

    path: str
    is_folder: bool
    files: int
    bytes: int
    is_whole: bool = True  # False for a folder that stays, because something in it does


@dataclass(slots=True)
class RemovalPlan:
    """Every entry that a deletion would take, as it was when it was counted."""

    host: str | None
    paths: Any  # the path module of that host
    files: int = 0  # links count as files, and have no size
    folders: int = 0
    bytes: int = 0
    items: list[RemovalItem] = field(default_factory=list)  # the largest of those that were named
    item_count: int = 0
    failures: list[Failure] = field(default_factory=list)  # what cannot be counted, and so stays
    tops: set[str] = field(default_factory=set)  # the real folders in which the count began
    emptied: list[str] = field(default_factory=list)  # a mirror's folders whose source is empty
    # By real path. Compressed, an entry takes about a tenth of the memory.
    _groups: "dict[str, list[Any]]" = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.files or self.folders)

    def add(self, folder: str, entries: Sequence[Entry]) -> None:
        for entry in entries:
            is_folder = is_real_folder(entry)
            self.folders += is_folder
            self.files += not is_folder
            self.bytes += size_of(entry)
        for start in range(0, len(entries), GROUP_ENTRIES):
            rows = [entry[:8] for entry in entries[start : start + GROUP_ENTRIES]]
            self._groups.setdefault(folder, []).append(zlib.compress(marshal.dumps(rows), 1))

    def add_item(self, item: RemovalItem) -> None:
        self.item_count += 1
        self.items.append(item)
        if len(self.items) >= 2 * MAX_NAMED:
            self.sort_items()

    def sort_items(self) -> None:
        self.items = sorted(self.items, key=lambda item: (-item.bytes, item.path))[:MAX_NAMED]

    def note_emptied(self, folders: Sequence[str]) -> None:
        """Notes those of these folders from which, or from below which, something is deleted."""
        losing = set[str]()
        for folder in self._groups if folders else ():
            while folder not in losing:
                losing.add(folder)
                folder = self.paths.dirname(folder)
        self.emptied = sorted(losing.intersection(folders))

    @property
    def parents(self) -> list[str]:
        """The folders from which something is deleted."""
        return list(self._groups)

    def groups_in(self, folder: str) -> Iterator[list[Entry]]:
        for packed in self._groups[folder]:
            yield [Entry(*row) for row in marshal.loads(zlib.decompress(packed))]

    def every_path(self) -> Iterator[str]:
        """Yields all that would be deleted. A folder's path ends with a separator."""
        for folder in sorted(self._groups):
            for group in self.groups_in(folder):
                for entry in sorted(group):
                    path = self.paths.join(folder, entry.name)
                    yield path + self.paths.sep if is_real_folder(entry) else path


@dataclass(slots=True)
class RemovalResult:
    """What a deletion has taken so far."""

    files: int = 0
    folders: int = 0
    bytes: int = 0
    failures: list[Failure] = field(default_factory=list)


# Asks whether a mirror may delete this. None means that there is nobody to ask.
ConfirmRemoval = Callable[[RemovalPlan], Awaitable[bool | None]]
# Takes the fields of one line of the audit log. If it raises at the start, nothing is deleted.
Audit = Callable[..., None]


def is_real_folder(entry: Entry) -> bool:
    return entry.is_folder and not entry.is_link


def size_of(entry: Entry) -> int:
    """Returns the bytes that deleting this one entry frees. What a link points to stays."""
    return entry.size if entry.is_file and not entry.is_link else 0
