"""Notes during the listing what a mirror needs: the extras, which only the target has."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from gputui.transfer.endpoints.endpoint import Endpoint
from gputui.transfer.fileops.files import SO_FAR_MARK
from gputui.transfer.scan.trees import TreeIndex
from gputui.transfer.scan.visit import FolderVisit
from gputui.transfer.types.entry import Entry
from gputui.transfer.types.failure import Failure
from gputui.transfer.types.names import NameRules


class BlockedEntry(NamedTuple):
    """An entry of the source whose name is taken at the target by another kind of file."""

    visit: FolderVisit
    trees: TreeIndex
    source_name: str
    name: str  # at the target
    failure: Failure  # to be reported if that file stays


@dataclass(slots=True)
class FolderExtras:
    """The extras of one target folder. `extras` and `wanted` are by the name rules' keys."""

    real: str
    visits: list[tuple[Endpoint, FolderVisit]] = field(default_factory=list)
    extras: set[str] = field(default_factory=set)
    wanted: dict[str, str] = field(default_factory=dict)  # the names that the sources have here
    blocked: list[tuple[Endpoint, BlockedEntry]] = field(default_factory=list)
    listed_by_sftp: list[tuple[Endpoint, str]] = field(default_factory=list)

    def has_entries_for(self, key: str) -> bool:
        """Whether a source has this name, or the file of which it is the so-far file."""
        return key in self.wanted or key.replace(SO_FAR_MARK, "") in self.wanted


class ExtrasIndex:
    """The extras of a whole transfer. All source hosts share it."""

    def __init__(self, rules: NameRules, sources_may_meet: bool) -> None:
        self.rules = rules
        self.written_through: list[str] = []  # where links at the target have led the copy
        self.sources: list[tuple[Endpoint, str]] = []  # the roots, and the links that work
        self.left_out: set[str] = set()  # by key, the real targets of the roots that git ignores
        self.tops: dict[str, None] = {}  # the real paths of the folders that are mirrored
        self.with_saved_patterns: list[str] = []  # the real folders whose kept file has grown
        self.sources_may_meet = sources_may_meet
        self._folders: dict[str, FolderExtras] = {}

    @property
    def folders(self) -> list[FolderExtras]:
        """The folders that have extras, or files in the way."""
        for folder in self._folders.values():
            folder.extras = {key for key in folder.extras if not folder.has_entries_for(key)}
        return [each for each in self._folders.values() if each.extras or each.blocked]

    def note_names(self, real: str, names: Sequence[str]) -> None:
        """Notes names that the copy uses in a target folder."""
        self._folder(real).wanted.update(zip(map(self.rules.name_key, names), names, strict=True))

    def note_page(self, visit: FolderVisit, page: Sequence[Entry]) -> None:
        """Notes entries of the source, also those that are left out of the copy."""
        if visit.present or self.sources_may_meet:
            self.note_names(visit.target.real, [visit.target.names.peek(e.name) for e in page])

    def note_listed(self, source: Endpoint, visit: FolderVisit) -> None:
        """Ends a folder that was listed whole."""
        folder, present = self._folder(visit.target.real), visit.present
        if len(visit.trail) == 1:
            self.tops[folder.real] = None
        extras = {key for key in present if not folder.has_entries_for(key)}
        folder.visits.append((source, replace(visit, present={})))
        if extras and not source.is_exact:
            folder.listed_by_sftp.append((source, visit.source))
        folder.extras |= extras
        if self.sources_may_meet:  # a later source may need all of it
            return
        if extras or folder.blocked:
            folder.wanted = {key: name for key, name in folder.wanted.items() if key not in present}
        else:
            del self._folders[self.rules.name_key(folder.real)]

    def note_blocked(self, source: Endpoint, entry: BlockedEntry) -> None:
        without_listing = entry._replace(visit=replace(entry.visit, present={}))
        self._folder(entry.visit.target.real).blocked.append((source, without_listing))

    def note_written_through(self, target: Endpoint, link: str, text: str, real: str) -> None:
        """Notes a link at the target, by real path, through which the copy writes to `real`."""
        first_step = target.paths.normpath(target.paths.join(target.parent_of(link), text))
        self.written_through += [real, first_step]

    def _folder(self, real: str) -> FolderExtras:
        if (key := self.rules.name_key(real)) not in self._folders:
            self._folders[key] = FolderExtras(real)
        return self._folders[key]
