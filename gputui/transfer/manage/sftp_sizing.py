"""Does over plain SFTP what fileops/sizing.py does beside the files.

SFTP tells a file's length, and not the space that it takes. It tells no inode either, so the names
of one file are recognised by their length, time, mode, owner and number of names.
"""

import asyncio
import posixpath
import re
import stat
from collections import Counter, deque
from collections.abc import AsyncGenerator, AsyncIterator

from gputui.transfer.endpoints.protocol import wire
from gputui.transfer.endpoints.sftp import removing
from gputui.transfer.endpoints.sftp.client import SftpClient
from gputui.transfer.fileops.removing import mount_points
from gputui.transfer.fileops.sizing import OTHER_DISK, UNREADABLE, is_first_name
from gputui.transfer.types import names
from gputui.transfer.types.entry import Entry, SizeReport
from gputui.transfer.types.failure import TransferError

_FOLDERS_AT_ONCE = 32
_MAX_DEPTH = 200  # a server that hides links may show a loop
_LONG_NAME = re.compile(r"\S{10,11} +(\d{1,9}) +(\S+)")  # as in `ls -l`


async def mounted_paths(sftp: SftpClient) -> set[str]:
    """Returns the server's mount points, or none if its table cannot be read."""
    try:
        table = mount_points(await sftp.mountinfo())
    except ValueError:
        return set()
    return {str(path, "utf-8", "surrogateescape") for path in table}


class SftpSizeWalk:
    """Sizes a folder, given by real path. It follows no link."""

    def __init__(self, sftp: SftpClient, folder: str) -> None:
        self._sftp = sftp
        self._root = folder
        self._mounted: set[str] = set()
        self._waiting = deque([("", folder)])  # with the entry of the root that each is below
        self._unfinished = Counter[str]()  # the number of folders, by that entry
        self._names_left: dict[int, int] = {}
        self._bytes = Counter[tuple[str, str]]()
        self._left_out: list[tuple[str, str, str]] = []
        self._finished: list[str] = []

    async def reports(self, every_s: float) -> AsyncGenerator[SizeReport]:
        self._mounted = await mounted_paths(self._sftp)
        running: set[asyncio.Task[None]] = set()
        try:
            while running or self._waiting:
                while self._waiting and len(running) < _FOLDERS_AT_ONCE:
                    running.add(asyncio.create_task(self._visit(*self._waiting.popleft())))
                done, _ = await asyncio.wait(
                    running, timeout=every_s, return_when=asyncio.FIRST_COMPLETED
                )
                for task in done:
                    running.remove(task)
                    task.result()
                sizes = [(top, owner, count) for (top, owner), count in self._bytes.items()]
                report = sizes, self._left_out, self._finished, not (running or self._waiting)
                self._bytes, self._left_out, self._finished = Counter(), [], []
                yield report
        finally:
            for task in running:
                task.cancel()
                task.add_done_callback(lambda task: task.cancelled() or task.exception())

    async def _visit(self, top: str, folder: str) -> None:
        try:
            async for page in self._pages(folder):
                await self._add(top, folder, page)
        except TransferError as error:
            if not top or error.failure.ends_the_transfer:
                raise
            if not error.is_missing:
                self._left_out.append((top, folder, UNREADABLE))
        self._unfinished[top] -= 1
        if top and not self._unfinished[top]:
            self._finished.append(top)

    async def _add(self, top: str, folder: str, page: list[tuple[Entry, str]]) -> None:
        subfolders = [e.name for e, _ in page if e.is_folder]
        # Where the table of mounts cannot be read, each folder has to be asked.
        asks = subfolders and not self._mounted
        kinds = await removing.boundaries(self._sftp, folder, subfolders) if asks else []
        other_disks = {name for name, kind in zip(subfolders, kinds, strict=False) if kind}
        for entry, owner in page:
            path, below = posixpath.join(folder, entry.name), top or entry.name
            identity = hash((entry.size, entry.mtime, entry.mode, owner, entry.hard_links))
            if path in self._mounted or entry.name in other_disks:
                self._left_out.append((below, path, OTHER_DISK))
            elif not entry.mode or path.count("/") > _MAX_DEPTH:
                self._left_out.append((below, path, UNREADABLE))
            elif entry.is_folder:
                self._unfinished[below] += 1
                self._waiting.append((below, path))
                self._bytes[below, owner] += 0  # an empty folder has an owner too
                continue
            elif is_first_name(self._names_left, identity, entry.hard_links):
                self._bytes[below, owner] += entry.size if stat.S_ISREG(entry.mode) else 0
            if not top:
                self._finished.append(below)

    async def _pages(self, folder: str) -> AsyncIterator[list[tuple[Entry, str]]]:
        """Lists entries with their owners' names. Unlike `scan`, it never looks behind a link."""
        sftp, is_over = self._sftp, False
        handle = await sftp.run(sftp.io.reader.open_folder(folder))
        try:
            while not is_over:
                page = []
                requests = (sftp.channel.ask(wire.READDIR, handle) for _ in range(4))
                for reply in await asyncio.gather(*requests):
                    if reply.kind != wire.NAME and reply.status != wire.STATUS_EOF:
                        raise TransferError.of(reply.failure(folder, sftp.channel.host))
                    count = reply.u32() if reply.kind == wire.NAME else 0
                    page += [_entry_and_owner(reply) for _ in range(count)]
                    is_over = is_over or not count
                yield [each for each in page if names.is_single(each[0].name)]
        finally:
            sftp.io.handles.close(handle)


def _entry_and_owner(reply: wire.Reply) -> tuple[Entry, str]:
    name, columns = reply.text(), _LONG_NAME.match(reply.text())
    entry = reply.entry(name, int(columns[1]) if columns else 1)
    return entry, columns[2] if columns else str(entry.owner[0]) if entry.owner else ""
