"""This machine as the source or the target of a transfer."""

import asyncio
import errno
import itertools
import os
import shutil
import sys
import threading
from collections.abc import AsyncIterator, Callable, Sequence
from typing import Any

from gputui.transfer.endpoints.endpoint import Endpoint
from gputui.transfer.endpoints.helper.messages import failure_of, failures_of
from gputui.transfer.endpoints.long_paths import long_path
from gputui.transfer.fileops import files, refreshing, removing, replacing, sizing, writers, writing
from gputui.transfer.types.data_io import FileRange, Stamp, Write
from gputui.transfer.types.entry import Activity, BriefPage, Entry, OpenFiles, PublishResult
from gputui.transfer.types.failure import FailureReason, Failures, Result, TransferError
from gputui.transfer.types.names import NameRules
from gputui.transfer.types.work_item import FILE_WEIGHT

_PAGE_ROWS = 1000


class LocalEndpoint(Endpoint):
    paths: Any = os.path

    def __init__(self, in_threads: bool) -> None:
        """`in_threads` keeps a slow disk from holding up the event loop, at some cost."""
        self._in_threads = in_threads
        self._partials = writing.OpenPartials()

    @property
    def fallback_folders(self) -> tuple[str, ...]:
        import tempfile  # late: it is slow to import, and seldom needed

        return os.path.expanduser("~"), tempfile.gettempdir()

    def close(self) -> None:
        self._partials.release_all()

    async def resolve(self, path: str) -> str:
        return long_path(path)

    async def stat(self, path: str) -> Entry:
        return Entry(*await self._read(path, lambda: files.stat_row(path)))

    async def stat_followed(self, path: str) -> Entry:
        await self._read(path, lambda: os.stat(path))
        return await self.stat(path)

    async def real_path(self, path: str) -> str:
        return await self._read(path, lambda: os.path.realpath(path))

    async def _scan(self, folder: str) -> AsyncIterator[list[Entry]]:
        rows = files.scan(folder)
        while page := await self._read(folder, lambda: list(itertools.islice(rows, _PAGE_ROWS))):
            yield list(itertools.starmap(Entry, page))
            await asyncio.sleep(0)

    async def make_folder(self, path: str, mode: int) -> None:
        # On Windows 0o700 would shut out everyone but the owner.
        await self._write(path, lambda: os.mkdir(path, 0o777 if sys.platform == "win32" else mode))

    async def make_link(self, text: str, path: str) -> None:
        if sys.platform == "win32":  # where few may make links, and many programs mistake them
            raise self.error(FailureReason.UNWRITABLE, path, os.strerror(errno.EPERM))
        await self._write(path, lambda: os.symlink(text, path))

    async def birth(self, path: str) -> int | None:
        return await self._read(path, lambda: files.birth(path))

    async def list_leftovers(self, folder: str) -> list[Entry]:
        return [Entry(*row) for row in await self._read(folder, lambda: files.leftovers(folder))]

    async def open_files(self) -> OpenFiles:
        names, now = await self._read("/proc", writers.open_files)
        return OpenFiles(frozenset(names), now)

    async def activities(self, paths: Sequence[str]) -> list[Activity | None]:
        found = await self._read("/proc", lambda: writers.activities(paths))
        return [each and Activity(Entry(*each[0]), *each[1:]) for each in found]

    async def read(self, file_range: FileRange) -> bytes:
        path, offset, count = file_range
        read = path, 0, files.MAY_GROW
        data, fault = await self._read(path, lambda: files.read_range(read, offset, count))
        if fault:
            raise TransferError.of(failure_of(fault))
        return data

    async def write_new(self, path: str, data: bytes) -> None:
        def write() -> None:
            with open(path, "xb") as file:
                file.write(data)
            writing.sync(path)

        await self._write(os.path.dirname(path), write)

    async def hold(self, partial: str, mode: int | None = None) -> None:
        blamed = os.path.dirname(partial) if mode else partial
        await self._write(blamed, lambda: self._partials.hold(partial, mode))

    async def sync(self, partial: str) -> None:
        await self._run(lambda: writing.sync(partial), files.writing_fault, partial, in_thread=True)

    async def release(self, partial: str) -> None:
        await self._write(partial, lambda: self._partials.release(partial))

    async def check_replaceable(self, path: str) -> None:
        await self._write(path, lambda: replacing.check_replaceable(path, writers.WriterCheck()))

    async def set_attributes(self, path: str, mode: int | None, mtime: int | None) -> None:
        await self._write(path, lambda: files.set_attributes(path, mode, mtime))

    async def rename(self, source: str, path: str) -> None:
        await self._write(path, lambda: files.rename(source, path))

    async def publish(self, partial: str, write: Write) -> PublishResult:
        def run_to_the_end() -> PublishResult:
            steps = writing.publish(partial, write)
            try:
                while True:
                    next(steps)
            except StopIteration as stop:
                return PublishResult(*stop.value)

        # Writing in place takes a while, and on a thread it is not cut short by Ctrl+C.
        path, _, _, flags = write
        in_thread = self._in_threads or bool(flags & files.REPLACES)
        return await self._run(run_to_the_end, files.writing_fault, path, in_thread)

    async def _remove(self, path: str) -> None:
        await self._write(path, lambda: files.remove(path))

    async def boundaries(self, folder: str, names: Sequence[str]) -> list[str]:
        return await self._read(folder, lambda: removing.boundaries(folder, names))

    async def mountinfo(self) -> bytes:
        return await self._read("/proc", removing.mountinfo)

    async def remove_entries(self, folder: str, entries: Sequence[Entry], unlock: bool) -> Failures:
        rows = [entry[:8] for entry in entries]
        faults = await self._write(folder, lambda: removing.remove_entries(folder, rows, unlock))
        await asyncio.sleep(0)  # so that Ctrl+C can stop a long deletion
        return failures_of(faults, len(rows))

    async def free_bytes(self, folder: str) -> int | None:
        try:
            usage = await self._read(folder, lambda: shutil.disk_usage(folder))
        except TransferError:
            return None
        return usage.free if usage.total else None

    async def digests(self, ranges: Sequence[FileRange]) -> list[str | None]:
        return await asyncio.to_thread(files.digests, ranges)

    async def scan_briefly(self, folder: str) -> AsyncIterator[BriefPage]:
        pages, is_first, is_last = refreshing.scan_briefly(folder), True, False
        while not is_last:
            keys, size, others, is_last = await self._read(folder, lambda: next(pages))
            yield BriefPage(keys, size, list(itertools.starmap(Entry, others)), is_first)
            is_first = False
            await asyncio.sleep(0)

    async def stat_names(self, folder: str, names: Sequence[str]) -> list[Entry]:
        rows = await self._read(folder, lambda: refreshing.stat_names(folder, names))
        return list(itertools.starmap(Entry, rows))

    async def block_digests(self, file_range: FileRange, block_bytes: int) -> list[str]:
        return await asyncio.to_thread(refreshing.block_digests, file_range, block_bytes)

    async def reuse_blocks(
        self, old_range: FileRange, block_bytes: int, digests: Sequence[str], partial: str
    ) -> list[int]:
        is_over = threading.Event()

        def check() -> None:
            if is_over.is_set():  # the thread outlives a cancelled task, but must write no more
                raise InterruptedError

        def reuse() -> list[int]:
            return refreshing.reuse_blocks(old_range, block_bytes, digests, partial, check)

        try:
            return await self._run(reuse, files.writing_fault, partial, in_thread=True)
        finally:
            is_over.set()

    async def stamp_files(self, stamps: Sequence[Stamp]) -> list[PublishResult | None]:
        results = await self._write("", lambda: refreshing.stamp_files(stamps))
        return [each and PublishResult(*each) for each in results]

    async def weigh(self, folders: Sequence[str], enough: int) -> int:
        return await asyncio.to_thread(sizing.weigh, folders, FILE_WEIGHT, enough)

    async def name_rules(self, folder: str, trial_name: str | None) -> NameRules:
        usual = NameRules.of_platform(sys.platform, sys.getfilesystemencoding())
        if trial_name is None or sys.platform == "win32":
            return usual
        return await self._read(folder, lambda: _try_names(folder, trial_name, usual))

    async def _read(self, path: str, job: Callable[[], Result]) -> Result:
        return await self._run(job, files.reading_fault, path, self._in_threads)

    async def _write(self, path: str, job: Callable[[], Result]) -> Result:
        return await self._run(job, files.writing_fault, path, self._in_threads)

    async def _run(
        self, job: Callable[[], Result], fault_of: "files.FaultOf", path: str, in_thread: bool
    ) -> Result:
        try:
            return await asyncio.to_thread(job) if in_thread else job()
        except files.FaultError as error:
            raise TransferError.of(failure_of(error.args)) from error
        except (OSError, ValueError) as error:  # a ValueError is for a NUL, or the locale
            cause = error if isinstance(error, OSError) else OSError(errno.EINVAL, str(error))
            raise TransferError.of(failure_of(fault_of(cause, path))) from error


def _try_names(folder: str, trial_name: str, usual: NameRules) -> NameRules:
    """Tests a folder's name rules.

    A USB drive, or Windows' disk in WSL, has Windows' rules anywhere.
    """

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
