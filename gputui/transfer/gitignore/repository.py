"""Finds a git repository, and reads what it tracks and what it ignores in every folder."""

import asyncio
import bisect
import codecs
import os
import unicodedata
from collections.abc import Iterable

from gputui.transfer.endpoints.endpoint import Endpoint
from gputui.transfer.gitignore import config, index
from gputui.transfer.gitignore.patterns import PatternList
from gputui.transfer.types.failure import FailureReason, unless_fatal

MAX_TEXT_BYTES = 1 << 20
MAX_INDEX_BYTES = 128 << 20
_READ_STEP_BYTES = 4 << 20
_MAX_INCLUDE_DEPTH = 3


class Repository:
    """The tracked paths, and the patterns that come from outside the working tree."""

    def __init__(self, tracked: Iterable[bytes], excludes: list[bytes], folds_case: bool) -> None:
        self.folds_case = folds_case
        self.excludes = [PatternList(text, folds_case) for text in excludes]  # the weakest first
        self._tracked = sorted(map(self._key, tracked))

    def tracks(self, path: bytes) -> bool:
        key = self._key(path)
        return self._first_from(key) == key

    def tracks_below(self, folder: bytes) -> bool:
        key = self._key(folder) + b"/"
        return self._first_from(key).startswith(key)

    def _first_from(self, key: bytes) -> bytes:
        place = bisect.bisect_left(self._tracked, key)
        return self._tracked[place] if place < len(self._tracked) else b""

    def _key(self, path: bytes) -> bytes:
        if not path.isascii():  # on macOS, git records a decomposed name in its composed form
            path = encoded(unicodedata.normalize("NFC", _decoded(path)))
        return path.lower() if self.folds_case else path


def encoded(name: str) -> bytes:
    try:
        return name.encode("utf-8", "surrogateescape")
    except UnicodeError:  # Windows allows half a surrogate pair
        return name.encode("utf-8", "surrogatepass")


def _decoded(data: bytes) -> str:
    return data.decode("utf-8", "surrogateescape")


async def find_git_folder(endpoint: Endpoint, folder: str, strict: bool) -> str | None:
    """Returns where git keeps its files, if `folder` is the top of a working tree.

    With `strict`, it is an error if `.git` is a file that leads to no repository.
    """
    path = git = endpoint.paths.join(folder, ".git")
    if not (found := await endpoint.try_stat(path)):
        return None
    if found.is_file:  # a submodule, or a second working tree
        text = _decoded(await _read(endpoint, path)).removeprefix("gitdir:").strip()
        git = await _beside(endpoint, folder, text)
    if await endpoint.find(endpoint.paths.join(git, "HEAD")):
        return str(git)
    if strict and found.is_file:
        raise endpoint.error(FailureReason.BAD_GIT_FILE, path)
    return None


async def read_repository(endpoint: Endpoint, git: str | None) -> Repository:
    """With no `git` folder, it returns what a new repository would be."""
    join, reader, common = endpoint.paths.join, _ConfigReader(endpoint, git), git
    if git and (text := _decoded(await _read(endpoint, join(git, "commondir"))).strip()):
        common = await _beside(endpoint, git, text)
    values = await reader.read_all(common)
    paths = [await reader.excludes_file(values), common and join(common, "info", "exclude")]
    excludes = [await read_patterns(endpoint, path) for path in paths if path]
    hash_bytes = 32 if values.get("extensions.objectformat") == "sha256" else 20
    tracked = await _tracked(endpoint, git, hash_bytes) if git else []
    folds_case = config.is_true(values.get("core.ignorecase", ""))
    return await asyncio.to_thread(Repository, tracked, excludes, folds_case)


async def read_patterns(endpoint: Endpoint, path: str, follow: bool = True) -> bytes:
    text = await _read(endpoint, path, follow=follow)
    # PowerShell's `>` writes UTF-16. git would ignore nothing, which is not what the user meant.
    is_utf_16 = text.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or b"\0" in text
    if is_utf_16 or (b"\n" not in text and b"\r" in text.rstrip(b"\r")):
        raise endpoint.error(FailureReason.IGNORE_FILE_NOT_TEXT, path)
    return text


async def _tracked(endpoint: Endpoint, git: str, hash_bytes: int) -> list[bytes]:
    path = endpoint.paths.join(git, "index")
    try:
        if not await endpoint.find(path):  # nothing has been added yet
            return []
        data = await _read(endpoint, path, MAX_INDEX_BYTES)
        own = await asyncio.to_thread(index.parse, data, hash_bytes)
        if own.shared is None:
            return own.paths
        data = await _read(endpoint, path := endpoint.paths.join(git, own.shared), MAX_INDEX_BYTES)
        return own.merged_with(await asyncio.to_thread(index.parse, data, hash_bytes))
    except ValueError:
        raise endpoint.error(FailureReason.BAD_GIT_FILE, path) from None


async def _read(
    endpoint: Endpoint, path: str, limit: int = MAX_TEXT_BYTES, follow: bool = True
) -> bytes:
    """Returns a file's contents, or nothing if there is no such file."""
    found = await endpoint.find(path)
    if not (found and found.is_file) or (found.is_link and not follow):
        return b""
    listed, (found,) = found, await endpoint.renewed([(path, found)])
    if found.size > limit:
        raise endpoint.error(FailureReason.GIT_FILE_TOO_LARGE, path, f"{limit >> 20} MiB")
    starts = range(0, found.size, _READ_STEP_BYTES)
    ranges = [(path, start, min(found.size - start, _READ_STEP_BYTES)) for start in starts]
    data = b"".join([await endpoint.read(each) for each in ranges])
    if found.mtime is None and listed.mtime is not None:  # a cached size may have cut off its end
        raise endpoint.error(FailureReason.CHANGED, path)
    return data


async def _beside(endpoint: Endpoint, folder: str, path: str) -> str:
    """Resolves a path from one of git's files. A long path on Windows allows no `..` or `/`."""
    whole = endpoint.paths.join(folder, path)
    if endpoint.paths.sep == "/":
        return str(whole)
    return await endpoint.resolve(endpoint.paths.normpath(whole))


class _ConfigReader:
    """Reads the configuration that git would have on the endpoint's machine."""

    def __init__(self, endpoint: Endpoint, git: str | None) -> None:
        self._endpoint = endpoint
        self._git = git
        self._environment = os.environ if endpoint.host is None else {}
        self._home = self._xdg = ""

    async def read_all(self, common: str | None) -> dict[str, str]:
        endpoint, environment, join = self._endpoint, self._environment, self._endpoint.paths.join
        if endpoint.host is None:
            self._home = environment.get("HOME") or os.path.expanduser("~")
        else:
            self._home = await endpoint.real_path(".")
        self._xdg = join(environment.get("XDG_CONFIG_HOME") or join(self._home, ".config"), "git")
        paths = [join(self._xdg, "config"), join(self._home, ".gitconfig")]
        if "GIT_CONFIG_GLOBAL" in environment:
            paths = [environment["GIT_CONFIG_GLOBAL"]]
        if not config.is_true(environment.get("GIT_CONFIG_NOSYSTEM", "")):
            paths.insert(0, environment.get("GIT_CONFIG_SYSTEM", "/etc/gitconfig"))
        # As git does, pass over a file of the user's or the system's that may not be read.
        found = await asyncio.gather(*(unless_fatal(self._read(path, 0)) for path in paths))
        found.append(await self._read(join(common, "config"), 0) if common else {})
        return {name: value for values in found for name, value in (values or {}).items()}

    async def excludes_file(self, values: dict[str, str]) -> str | None:
        path = values.get("core.excludesfile", self._endpoint.paths.join(self._xdg, "ignore"))
        top = self._endpoint.parent_of(self._git) if self._git else self._home
        path = path and await _beside(self._endpoint, top, self._without_tilde(path))
        return path if path and await self._endpoint.try_stat(path) else None

    async def _read(self, path: str, depth: int) -> dict[str, str]:
        values: dict[str, str] = {}
        for name, value in config.settings(_decoded(await _read(self._endpoint, path))):
            values[name] = value
            if depth < _MAX_INCLUDE_DEPTH and self._includes(name):
                folder = self._endpoint.parent_of(path)
                other = await _beside(self._endpoint, folder, self._without_tilde(value))
                values |= await self._read(other, depth + 1)
        return values

    def _includes(self, name: str) -> bool:
        kind, _, glob = name.removesuffix(".path").partition(":")
        if not (self._git and name.endswith(".path") and kind.startswith("includeif.gitdir")):
            return name == "include.path"
        glob = self._without_tilde(glob).replace(self._endpoint.paths.sep, "/")
        glob = (glob if glob.startswith("/") else f"**/{glob}") + "**" * glob.endswith("/")
        path = self._git.replace(self._endpoint.paths.sep, "/").lstrip("/")
        return bool(PatternList(encoded(glob), kind.endswith("/i")).ignores(encoded(path), True))

    def _without_tilde(self, path: str) -> str:
        return self._home + path[1:] if path.startswith("~/") else path
