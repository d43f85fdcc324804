"""Turns the user's sources and target into files to fetch, making the folders on the way."""

import asyncio
import os
import posixpath
from collections.abc import Sequence
from dataclasses import dataclass

from transfer import names, partial
from transfer.failure import Reason, TransferError, local_error
from transfer.sftp.client import Entry, SftpClient
from transfer.sftp.wire import Attributes
from transfer.work import Work

MAX_DEPTH = 100
_FOLDERS_AT_ONCE = 32


@dataclass(frozen=True, slots=True)
class _Folder:
    source: str
    target: str
    # Real paths from the top folder down to this one: a link back to any of them is a loop.
    trail: tuple[str, ...]
    # Nothing can be in the way inside a folder that we have just made.
    is_new: bool


def check_target(target: str, several_sources: bool) -> None:
    """Refuse a hopeless target before anything is fetched."""
    folder = target if several_sources or os.path.isdir(target) else _parent(target)
    if not os.path.isdir(folder):
        reason = Reason.TARGET_IN_THE_WAY if os.path.lexists(folder) else Reason.TARGET_MISSING
        raise TransferError(reason, folder)


def _parent(path: str) -> str:
    return os.path.dirname(os.path.normpath(path)) or "."


class Walk:
    def __init__(self, client: SftpClient, work: Work, recursive: bool, taken: set[str]) -> None:
        """`taken` holds the local paths that files of this copy have already claimed."""
        self._taken = taken
        self._client = client
        self._work = work
        self._recursive = recursive
        self._folders: list[_Folder] = []

    async def run(self, sources: Sequence[str], target: str) -> None:
        inside = os.path.isdir(target)
        paths = await asyncio.gather(*map(self._client.without_tilde, sources))
        stats = await asyncio.gather(*map(self._client.stat, paths), return_exceptions=True)
        for path, attributes in zip(paths, stats, strict=True):
            with self._work.recording_failure():
                if isinstance(attributes, BaseException):
                    raise attributes
                await self._add_source(path, attributes, target, inside)
        while self._folders:
            batch = self._folders[-_FOLDERS_AT_ONCE:]
            del self._folders[-_FOLDERS_AT_ONCE:]
            await asyncio.gather(*map(self._list, batch))

    async def _add_source(
        self, source: str, attributes: Attributes, target: str, inside: bool
    ) -> None:
        if attributes.is_folder and not self._recursive:
            raise TransferError(Reason.IS_FOLDER, source)
        name = posixpath.basename(source.rstrip("/"))
        if not inside:
            if not attributes.is_folder and target.endswith(("/", os.sep)):
                raise TransferError(Reason.TARGET_MISSING, target)
        elif name not in ("", ".", ".."):  # those stand for the folder's contents
            target = _local_path(name, source, target)
        if attributes.is_folder:
            self._add_folder(source, target, attributes, (await self._client.real_path(source),))
        else:
            self._add_file(source, target, attributes, may_exist=True)

    async def _list(self, folder: _Folder) -> None:
        with self._work.recording_failure():
            if not folder.is_new:  # one complaint for the folder, not one for each file
                try:
                    partial.check_writable(folder.target)
                except OSError as error:
                    raise local_error(error, folder.target) from error
            subfolders: set[str] = set()
            for count, entry in enumerate(await self._client.list_folder(folder.source), 1):
                with self._work.recording_failure():
                    await self._add_entry(folder, entry, subfolders)
                if count % 500 == 0:
                    await asyncio.sleep(0)  # a huge folder must not freeze the caller's screen

    async def _add_entry(self, folder: _Folder, entry: Entry, subfolders: set[str]) -> None:
        source = f"{folder.source.rstrip('/')}/{entry.name}"
        target = _local_path(entry.name, source, folder.target)
        if entry.attributes.is_link:  # it could not be followed, and this raises the reason
            await self._client.stat(source)
        if not entry.attributes.is_folder:
            self._add_file(source, target, entry.attributes, may_exist=not folder.is_new)
            return
        # Folders from different sources merge, but `A` and `a` of one source must not.
        _claim(target, source, subfolders)
        real = posixpath.join(folder.trail[-1], entry.name)
        if entry.is_link:
            real = await self._client.real_path(source)
            if any(f"{above}/".startswith(f"{real.rstrip('/')}/") for above in folder.trail):
                raise TransferError(Reason.LINK_LOOP, source)
        if len(folder.trail) >= MAX_DEPTH:
            raise TransferError(Reason.TOO_DEEP, source, str(MAX_DEPTH))
        self._add_folder(source, target, entry.attributes, (*folder.trail, real))

    def _add_folder(
        self, source: str, target: str, attributes: Attributes, trail: tuple[str, ...]
    ) -> None:
        if names.identity(target) in self._taken:
            raise TransferError(Reason.NAME_CLASH, source)
        is_new = not os.path.isdir(target)
        try:
            if is_new:
                os.mkdir(target, (attributes.mode or 0) & 0o777 | 0o700)
        except FileExistsError:
            raise TransferError(Reason.TARGET_IN_THE_WAY, target) from None
        except OSError as error:
            raise local_error(error, target) from error
        self._folders.append(_Folder(source, target, trail, is_new))

    def _add_file(self, source: str, target: str, attributes: Attributes, may_exist: bool) -> None:
        if not attributes.is_file:
            raise TransferError(Reason.SPECIAL_FILE, source)
        _claim(target, source, self._taken)
        try:
            target = partial.replaceable(target) if may_exist else target
        except OSError as error:
            raise local_error(error, target) from error
        self._work.add_file(source, target, attributes)


def _local_path(name: str, source: str, folder: str) -> str:
    if not names.is_usable(name):
        raise TransferError(Reason.BAD_NAME, source)
    return os.path.join(folder, name)


def _claim(target: str, source: str, taken: set[str]) -> None:
    if (identity := names.identity(target)) in taken:
        raise TransferError(Reason.NAME_CLASH, source)
    taken.add(identity)
