"""What git would ignore in one folder."""

import asyncio
from dataclasses import dataclass, replace
from typing import Self

from gputui.transfer.endpoints.endpoint import Endpoint
from gputui.transfer.gitignore.patterns import PatternList
from gputui.transfer.gitignore.repository import (
    Repository,
    encoded,
    find_git_folder,
    read_patterns,
    read_repository,
)
from gputui.transfer.types import names


@dataclass(frozen=True, slots=True)
class IgnoreRules:
    """The rules for the entries of one folder."""

    repository: Repository
    folder: bytes = b""  # below the top of the working tree, with a final `/` unless it is empty
    # The strongest first, each with the length of the path of the folder that it belongs to.
    lists: tuple[tuple[int, PatternList], ...] = ()
    is_ignored: bool = False  # then no pattern can bring back anything in it

    @classmethod
    def at_top_of(cls, repository: Repository) -> Self:
        return cls(repository, lists=tuple((0, each) for each in reversed(repository.excludes)))

    def ignores(self, name: str, is_folder: bool) -> bool:
        if name == ".git":
            return True
        path, repository = self.folder + encoded(name), self.repository
        if not self._matches(path, is_folder):
            return False
        return not (repository.tracks(path) or (is_folder and repository.tracks_below(path)))

    def below(self, name: str) -> Self:
        """Returns the rules for a subfolder, without those that the subfolder itself holds."""
        path = self.folder + encoded(name)
        return replace(self, folder=path + b"/", is_ignored=self._matches(path, is_folder=True))

    async def with_ignore_file(self, endpoint: Endpoint, folder: str) -> Self:
        """Adds the folder's own .gitignore. As in git, a link of that name is not followed."""
        path = endpoint.paths.join(folder, ".gitignore")
        if self.is_ignored or not (text := await read_patterns(endpoint, path, follow=False)):
            return self
        patterns = await asyncio.to_thread(PatternList, text, self.repository.folds_case)
        return replace(self, lists=((len(self.folder), patterns), *self.lists))

    async def entered(self, endpoint: Endpoint, folder: str) -> Self:
        """Completes the result of `below`. A repository inside another has only its own rules."""
        rules, path = self, self.folder[:-1]
        if path and not self.repository.tracks_below(path):
            is_submodule = self.repository.tracks(path)
            if git := await find_git_folder(endpoint, folder, strict=is_submodule):
                rules = self.at_top_of(await read_repository(endpoint, git))
        return await rules.with_ignore_file(endpoint, folder)

    def _matches(self, path: bytes, is_folder: bool) -> bool:
        if self.is_ignored:
            return True
        for start, patterns in self.lists:
            if (ignores := patterns.ignores(path[start:], is_folder)) is not None:
                return ignores
        return False


class RootRules:
    """Finds the rules for the files and folders that were named as sources, or by a link."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._inside: dict[str, IgnoreRules | None] = {}  # by real path; None outside a repository
        self._real: dict[str, str] = {}
        self._new: IgnoreRules | None = None
        self._reading = asyncio.Lock()

    async def for_root(self, path: str, real: str) -> IgnoreRules | None:
        """Returns what `IgnoreRules.below` would, or None if the folder is left out."""
        above, name = self._endpoint.paths.split(real)
        if git := await find_git_folder(self._endpoint, real, strict=True):
            return IgnoreRules.at_top_of(await read_repository(self._endpoint, git))
        typed = self._endpoint.paths.basename(path.rstrip("/" + self._endpoint.paths.sep))
        around = await self._around(path) if names.is_single(typed) else None
        if around and around.ignores(typed, is_folder=True):  # it may be a link that leads out
            return None
        if not (rules := await self._in_repository(above) if name else None):
            return None if name == ".git" else await self._of_a_new_repository()
        return None if rules.ignores(name, is_folder=True) else rules.below(name)

    async def ignores_file(self, path: str) -> bool:
        rules = await self._around(path) or await self._of_a_new_repository()
        return rules.ignores(self._endpoint.paths.basename(path), is_folder=False)

    async def hides(self, rules: IgnoreRules, folder: str, real: str, is_folder: bool) -> bool:
        """Whether the repository of a folder that has these rules ignores another real path."""
        endpoint, top = self._endpoint, folder
        for _ in range(rules.folder.count(b"/")):
            top = endpoint.paths.dirname(top)
        if not endpoint.relative(real, top):
            return False
        async with self._reading:  # many links come at once, and an index is read only once
            around = await self._in_repository(endpoint.parent_of(real))
        return bool(around and around.ignores(endpoint.paths.basename(real), is_folder))

    async def _around(self, path: str) -> IgnoreRules | None:
        """Returns the rules of the folder that holds a path, if that is in a repository."""
        if (folder := self._endpoint.parent_of(path)) not in self._real:
            self._real[folder] = await self._endpoint.real_path(folder)
        return await self._in_repository(self._real[folder])

    async def _of_a_new_repository(self) -> IgnoreRules:
        self._new = self._new or IgnoreRules.at_top_of(await read_repository(self._endpoint, None))
        return self._new

    async def _in_repository(self, real: str) -> IgnoreRules | None:
        if real not in self._inside:
            endpoint, (above, name) = self._endpoint, self._endpoint.paths.split(real)
            rules = None
            if git := await find_git_folder(endpoint, real, strict=True):
                rules = IgnoreRules.at_top_of(await read_repository(endpoint, git))
            elif name and (outer := await self._in_repository(above)):
                rules = outer.below(name)
            self._inside[real] = rules and await rules.with_ignore_file(endpoint, real)
        return self._inside[real]
