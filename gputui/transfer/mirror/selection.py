"""Decides which extras a mirror may delete."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import unquote

from gputui.transfer.endpoints.endpoint import Endpoint
from gputui.transfer.removal.counting import Selection
from gputui.transfer.resume.partial_names import is_partial
from gputui.transfer.scan.filters import Filters
from gputui.transfer.types.entry import Entry
from gputui.transfer.types.names import NameRules
from gputui.transfer.types.removal import is_real_folder

if TYPE_CHECKING:
    from gputui.transfer.gitignore.rules import IgnoreRules
    from gputui.transfer.mirror.target_rules import TargetRules


class WrittenThrough:
    """The places to which links at the target have led the copy. Nothing there is deleted."""

    def __init__(self, target: Endpoint, rules: NameRules, paths: Iterable[str]) -> None:
        self._target = target
        self._key = rules.name_key
        self._places = set(map(self._key, paths))
        self._above = {above for path in self._places for above in target.folders_above(path)}

    def covers(self, folder: str) -> bool:
        key = self._key(folder)
        return not self._places.isdisjoint([key, *self._target.folders_above(key)])

    def needs(self, folder: str, entry: Entry) -> bool:
        """Whether an entry is such a place, or a link on the way to one."""
        if not self._places:
            return False
        key = self._key(self._target.paths.join(folder, entry.name))
        return key in self._places or (entry.is_link and key in self._above)


class FilterState(NamedTuple):
    """Where a folder is, as the filters of one source see it."""

    below_root: str
    included: bool
    git: "IgnoreRules | None"


@dataclass(frozen=True)
class MirrorSelection(Selection):
    """Takes what would have been copied if the source had it."""

    rules: NameRules
    filters: Filters
    written_through: WrittenThrough
    folder: str
    states: list[FilterState]  # one for each source that goes here
    target_rules: "TargetRules | None"  # these two are for --gitignore
    target_git: "IgnoreRules | None"

    @property
    def takes_empty_folder(self) -> bool:
        return not self.filters.include or all(state.included for state in self.states)

    def takes(self, entry: Entry) -> bool:
        # A partial file may be another copy's. Those that nobody needs are removed by other rules.
        if is_partial(entry) or self.written_through.needs(self.folder, entry):
            return False
        if not self.filters:
            return True
        # The filters speak of the source's names, which this disk may not have allowed.
        original = unquote(entry.name, errors="surrogateescape")
        was_renamed = original != entry.name and self.rules.escape(original) == entry.name
        entries = [entry, entry._replace(name=original)] if was_renamed else [entry]
        passes = all(self._passes(state, each) for state in self.states for each in entries)
        return passes and not self._is_kept_by_target(entry)

    def decides_last(self, entry: Entry) -> bool:
        return bool(self.target_git) and entry.name == ".gitignore"

    def _is_kept_by_target(self, entry: Entry) -> bool:
        if not (self.target_rules and (git := self.target_git)):
            return False
        return any(self.target_rules.keeps(git, self.folder, entry, k) for k in _kinds(entry))

    def _passes(self, state: FilterState, entry: Entry) -> bool:
        if state.git and any(state.git.ignores(entry.name, kind) for kind in _kinds(entry)):
            return False
        if entry.is_link and not (state.included or self.filters.includes(state.below_root, entry)):
            return False
        return self.filters.takes(state.below_root, entry, state.included)

    async def below(self, path: str, entry: Entry) -> Selection | None:
        target_git = await self.target_rules.inside(path) if self.target_rules else None
        if target_git and not target_git.folder:  # a repository of its own, as `git clean` keeps
            return None
        states = []
        for below_root, included, git in self.states:
            inner = below_root + entry.name
            is_included = included or self.filters.include.match(inner, is_folder=True)
            states.append(FilterState(f"{inner}/", is_included, git and git.below(entry.name)))
        return replace(self, folder=path, states=states, target_git=target_git)


def _kinds(entry: Entry) -> set[bool]:
    """Whether it is a folder. A link to one is kept if it is ignored as either."""
    return {entry.is_folder, is_real_folder(entry)}
