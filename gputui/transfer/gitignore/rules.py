"""What git would ignore in one folder."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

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

IGNORE_FILE = ".gitignore"
KEPT_FILE = ".gitignore.gputui-kept"  # see scan/kept_patterns.py


class IgnoreFile(NamedTuple):
    patterns: PatternList
    start: int = 0  # the length of its folder's path below the top of the working tree
    path: str = ""  # only for a .gitignore or a kept file
    section: bytes = b""  # only for a kept file: the text of these patterns


_BUILT_IN = IgnoreFile(PatternList(b".git"))


async def read_ignore_file(endpoint: Endpoint, folder: str) -> bytes:
    """Returns a folder's .gitignore. As in git, a link of that name is not followed."""
    return await read_patterns(endpoint, endpoint.paths.join(folder, IGNORE_FILE), follow=False)


@dataclass(frozen=True, slots=True)
class IgnoreRules:
    """The rules for the entries of one folder."""

    repository: Repository
    folder: bytes = b""  # below the top of the working tree, with a final `/` unless it is empty
    files: tuple[IgnoreFile, ...] = ()  # the strongest first
    # What ignores the folder itself. Then no pattern can bring back anything in it.
    ignored_by: IgnoreFile | None = None

    @classmethod
    async def at_top(cls, endpoint: Endpoint, git: str | None) -> Self:
        """With no `git` folder, it returns the rules of a new repository."""
        repository = await read_repository(endpoint, git)
        return cls(repository, files=tuple(map(IgnoreFile, reversed(repository.excludes))))

    def ignores(self, name: str, is_folder: bool) -> IgnoreFile | None:
        """Returns the file whose pattern ignores an entry, if one does."""
        path, repository = self.folder + encoded(name), self.repository
        if not (file := self._match(name, path, is_folder)):
            return None
        is_tracked = repository.tracks(path) or (is_folder and repository.tracks_below(path))
        return None if is_tracked else file

    def below(self, name: str) -> Self:
        """Returns the rules for a subfolder, without those that the subfolder itself holds."""
        path = self.folder + encoded(name)
        return replace(self, folder=path + b"/", ignored_by=self._match(name, path, is_folder=True))

    async def with_patterns(self, text: bytes, path: str, is_kept: bool = False) -> Self:
        """Adds the text of a .gitignore in this folder, or a section of its kept file."""
        if not text:
            return self
        patterns = await asyncio.to_thread(PatternList, text, self.repository.folds_case)
        file = IgnoreFile(patterns, len(self.folder), path, text if is_kept else b"")
        return replace(self, files=(file, *self.files))

    async def with_ignore_file(self, endpoint: Endpoint, folder: str) -> Self:
        """Adds the folder's own .gitignore."""
        text = b"" if self.ignored_by else await read_ignore_file(endpoint, folder)
        return await self.with_patterns(text, endpoint.paths.join(folder, IGNORE_FILE))

    async def entered(self, endpoint: Endpoint, folder: str) -> Self:
        """Completes the result of `below`. A repository inside another has only its own rules."""
        rules, path = self, self.folder[:-1]
        if path and not self.repository.tracks_below(path):
            is_submodule = self.repository.tracks(path)
            if git := await find_git_folder(endpoint, folder, strict=is_submodule):
                rules = await self.at_top(endpoint, git)
        return await rules.with_ignore_file(endpoint, folder)

    def _match(self, name: str, path: bytes, is_folder: bool) -> IgnoreFile | None:
        if self.ignored_by or name in (".git", KEPT_FILE):
            return self.ignored_by or _BUILT_IN
        for file in self.files:
            ignores = file.patterns.ignores(path[file.start :], is_folder)
            # A `!` in a kept file must not undo the patterns of another.
            if ignores or (ignores is not None and not file.section):
                return file if ignores else None
        return None


class RootRules:
    """Finds the rules for the files and folders that were named as sources, or by a link."""

    def __init__(
        self,
        endpoint: Endpoint,
        has_several: bool = False,
        strict: bool = True,
        complete: Callable[[IgnoreRules, str], Awaitable[IgnoreRules]] | None = None,
    ) -> None:
        """With `has_several` roots, a .gitignore beside them counts outside a repository too.

        `strict` is that of `find_git_folder`. `complete` may add to the rules of each folder.
        """
        self._endpoint = endpoint
        self._has_several = has_several
        self._strict = strict
        self._complete = complete
        self._inside: dict[str, IgnoreRules | None] = {}  # by real path; None outside a repository
        self._real: dict[str, str] = {}
        self._new: IgnoreRules | None = None
        self._reading = asyncio.Lock()

    async def for_root(self, path: str, real: str) -> IgnoreRules | None:
        """Returns what `IgnoreRules.below` would, or None if the folder is left out."""
        above, name = self._endpoint.paths.split(real)
        if git := await find_git_folder(self._endpoint, real, self._strict):
            return await IgnoreRules.at_top(self._endpoint, git)
        typed = self._endpoint.paths.basename(path.rstrip("/" + self._endpoint.paths.sep))
        around = await self._around(path) if names.is_single(typed) else None
        if around and around.ignores(typed, is_folder=True):  # it may be a link that leads out
            return None
        if rules := await self._in_repository(above) if name else None:
            return None if rules.ignores(name, is_folder=True) else rules.below(name)
        if name == ".git":
            return None
        await self._take_as_top(real)
        return await self.of_a_new_repository()

    async def ignores_file(self, path: str) -> bool:
        rules = await self._around(path) or await self.of_a_new_repository()
        return bool(rules.ignores(self._endpoint.paths.basename(path), is_folder=False))

    async def hides(
        self, rules: IgnoreRules, trail: tuple[str, ...], real: str, is_folder: bool
    ) -> bool:
        """Whether a real path is ignored, and is in the copied folder or in a link's repository.

        `trail` leads from the copied folder to that of the link, which has these rules.
        """
        endpoint, top = self._endpoint, trail[-1]
        for _ in range(rules.folder.count(b"/")):
            top = endpoint.paths.dirname(top)
        if not (endpoint.relative(real, top) or endpoint.relative(real, trail[0])):
            return False
        async with self._reading:  # many links come at once, and an index is read only once
            around = await self._in_repository(endpoint.parent_of(real))
        return bool(around and around.ignores(endpoint.paths.basename(real), is_folder))

    async def of_a_new_repository(self) -> IgnoreRules:
        self._new = self._new or await IgnoreRules.at_top(self._endpoint, None)
        return self._new

    async def _take_as_top(self, real: str) -> None:
        """Treats a folder outside any repository as the top of a new one."""
        if not self._inside.get(real):
            new = await self.of_a_new_repository()
            self._inside[real] = await self._with_own_files(new, real)

    async def _with_own_files(self, rules: IgnoreRules, real: str) -> IgnoreRules:
        rules = await rules.with_ignore_file(self._endpoint, real)
        return await self._complete(rules, real) if self._complete else rules

    async def _around(self, path: str) -> IgnoreRules | None:
        """Returns the rules of the folder that holds a root, if any count."""
        if (folder := self._endpoint.parent_of(path)) not in self._real:
            self._real[folder] = await self._endpoint.real_path(folder)
        if not await self._in_repository(real := self._real[folder]) and self._has_several:
            await self._take_as_top(real)
        return self._inside[real]

    async def _in_repository(self, real: str) -> IgnoreRules | None:
        if real not in self._inside:
            endpoint, (above, name) = self._endpoint, self._endpoint.paths.split(real)
            rules = None
            if git := await find_git_folder(endpoint, real, self._strict):
                rules = await IgnoreRules.at_top(endpoint, git)
            elif name and (outer := await self._in_repository(above)):
                rules = outer.below(name)
            self._inside[real] = rules and await self._with_own_files(rules, real)
        return self._inside[real]
