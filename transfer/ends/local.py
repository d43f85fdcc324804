"""This machine as one end of a transfer."""

import asyncio
import errno
import itertools
import os
import shutil
import sys
from collections.abc import AsyncIterator, Callable, Sequence
from typing import Any, TypeVar

from transfer.ends.end import End
from transfer.entry import Entry
from transfer.failure import TransferError
from transfer.helper import files
from transfer.helper.protocol import failure_of
from transfer.mover import Span
from transfer.names import Rules

Result = TypeVar("Result")

_PAGE_ROWS = 1000
_LONG_PATH = "\\\\?\\"


class LocalEnd(End):
    paths: Any = os.path

    def __init__(self, in_threads: bool) -> None:
        """`in_threads` keeps a slow disk from holding up the event loop, at some cost."""
        self._in_threads = in_threads

    async def resolve(self, path: str) -> str:
        if sys.platform != "win32" or path.startswith(_LONG_PATH):
            return path
        # Only with this prefix can a path be longer than 260 characters.
        whole = os.path.abspath(path)
        return _LONG_PATH + (f"UNC{whole[1:]}" if whole.startswith("\\\\") else whole)

    async def look(self, path: str) -> Entry:
        return Entry._make(await self._read(path, lambda: files.look(path)))

    async def stat(self, path: str) -> Entry:
        await self._read(path, lambda: os.stat(path))
        return await self.look(path)

    async def real_path(self, path: str) -> str:
        return await self._read(path, lambda: os.path.realpath(path))

    async def _scan(self, folder: str) -> AsyncIterator[list[Entry]]:
        rows = files.scan(folder)
        while page := await self._read(folder, lambda: list(itertools.islice(rows, _PAGE_ROWS))):
            yield list(map(Entry._make, page))
            await asyncio.sleep(0)

    async def make_folder(self, path: str, mode: int) -> None:
        # On Windows 0o700 would shut out everyone but the owner.
        await self._write(path, lambda: os.mkdir(path, 0o777 if sys.platform == "win32" else mode))

    async def create(self, partial: str, mode: int) -> None:
        folder = os.path.dirname(partial)
        await self._write(folder, lambda: os.close(os.open(partial, files.CREATING, mode)))

    async def check_writable(self, path: str) -> None:
        def check() -> None:
            if os.path.exists(path) and not os.access(path, os.W_OK):
                raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))

        await self._write(path, check)

    async def sync(self, partial: str) -> None:
        def sync() -> None:
            with open(os.open(partial, files.WRITING), "wb") as file:
                os.fsync(file)

        await self._run(sync, files.writing_fault, partial, in_thread=True)

    async def set_attributes(self, path: str, mode: int | None, mtime: int | None) -> None:
        await self._write(path, lambda: files.set_attributes(path, mode, mtime))

    async def publish(self, partial: str, path: str) -> None:
        await self._write(path, lambda: files.publish(partial, path))

    async def _remove(self, path: str) -> None:
        await self._write(path, lambda: files.remove(path))

    async def free_bytes(self, folder: str) -> int | None:
        try:
            usage = await self._read(folder, lambda: shutil.disk_usage(folder))
        except TransferError:
            return None
        return usage.free if usage.total else None

    async def digests(self, spans: Sequence[Span]) -> list[str | None]:
        return await asyncio.to_thread(files.digests, spans)

    async def name_rules(self, folder: str, trial_name: str | None) -> Rules:
        usual = Rules.of_platform(sys.platform, sys.getfilesystemencoding())
        if trial_name is None or sys.platform == "win32":
            return usual
        return await self._read(folder, lambda: _try_names(folder, trial_name, usual))

    async def _read(self, path: str, job: Callable[[], Result]) -> Result:
        return await self._run(job, files.reading_fault, path, self._in_threads)

    async def _write(self, path: str, job: Callable[[], Result]) -> Result:
        return await self._run(job, files.writing_fault, path, self._in_threads)

    async def _run(
        self,
        job: Callable[[], Result],
        fault_of: Callable[[OSError, str], object],
        path: str,
        in_thread: bool,
    ) -> Result:
        try:
            return await asyncio.to_thread(job) if in_thread else job()
        except (OSError, ValueError) as error:  # a ValueError is for a NUL, or the locale
            cause = error if isinstance(error, OSError) else OSError(errno.EINVAL, str(error))
            raise TransferError.of(failure_of(fault_of(cause, path), None)) from error


def _try_names(folder: str, trial_name: str, usual: Rules) -> Rules:
    """A USB drive, or Windows' disk seen from WSL, has Windows' rules on any system."""

    def can_create(name: str, also_as: str) -> tuple[bool, bool]:
        try:
            os.close(os.open(path := os.path.join(folder, name), files.CREATING))
        except OSError:
            return False, False
        found = os.path.exists(os.path.join(folder, also_as))
        os.unlink(path)
        return True, found

    works, folds = can_create(f"a{trial_name}", f"A{trial_name}")
    if not works:
        return usual
    return usual._replace(folds_case=folds, windows=not can_create(f"?{trial_name}", "")[0])
