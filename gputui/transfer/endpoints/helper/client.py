"""Lists and changes a server's files through the helper, from asyncio."""

import asyncio
import itertools
from array import array
from collections.abc import AsyncIterator, Callable, Sequence
from functools import partial as bind
from typing import Any, Self

from gputui.transfer.endpoints.helper.data_io import HelperIO
from gputui.transfer.endpoints.helper.messages import (
    entering,
    failure_of,
    failures_of,
    message,
    parse_reply,
)
from gputui.transfer.endpoints.protocol import wire
from gputui.transfer.endpoints.protocol.channel import SftpChannel
from gputui.transfer.endpoints.protocol.helper_launch import HelperLaunch
from gputui.transfer.types.data_io import FileRange, Stamp, Write
from gputui.transfer.types.entry import (
    Activity,
    BriefPage,
    Entry,
    OpenFiles,
    Place,
    PublishResult,
    SizeReport,
)
from gputui.transfer.types.failure import Failures, Result, TransferError
from gputui.transfer.types.route import Route, Startup
from gputui.transfer.types.work_item import FILE_WEIGHT

START_S = 10


def _entries(columns: Any) -> list[Entry]:
    if not columns:
        return []
    names, *numbers, links = columns
    # These joins raise for anything but text, as array() does for anything but whole numbers.
    "".join(names)
    "".join([link for link in links if link is not None])
    columns = [array("q", column) for column in numbers]
    modes, sizes, _, _, _, _ = columns  # the rest are mtime, fingerprint, inode, hard links
    if min(sizes) < 0 or not 0 <= min(modes) <= max(modes) <= 0xFFFF:
        raise ValueError("impossible size or mode")
    owners = itertools.repeat(None, len(names))
    rows = zip(names, *columns, links, owners, strict=True)
    return list(map(bind(tuple.__new__, Entry), rows))


def _entry(row: Any) -> Entry:
    return _entries([[value] for value in row])[0]


def _page(answer: Any) -> tuple[list[Entry], int]:
    columns, cursor = answer
    return _entries(columns), int(cursor)


def _brief_page(answer: Any, is_first: bool) -> tuple[BriefPage, int]:
    keys, size, others, cursor = answer
    page = BriefPage(str(keys), int(size), _entries(others), is_first)
    return page, int(cursor) if page.keys or page.others else 0


def _activity(answer: Any) -> Activity:
    row, has_writer, age_s = answer
    return Activity(_entry(row), None if has_writer is None else bool(has_writer), float(age_s))


def _nothing(answer: Any) -> None:
    pass


class HelperClient:
    """The helper side of a RemoteSession.

    The methods it shares with Endpoint are described there.
    """

    def __init__(self, channel: SftpChannel) -> None:
        self.channel = channel
        self.io = HelperIO(channel.session, channel.host)

    @classmethod
    async def open(
        cls, route: Route, host: str, startup: Startup, is_needed: asyncio.Event | None = None
    ) -> Self:
        launch = HelperLaunch.new(startup)
        return cls(await SftpChannel.open(route, host, START_S, launch, is_needed))

    async def enter(self, folder: str, umask: int | None, may_use_zstd: bool = True) -> None:
        request = entering(folder, umask, may_use_zstd)
        self.io.note_entered(await self.channel.ask(wire.EXTENDED, request))

    async def stat(self, path: str) -> Entry:
        return await self._ask(_entry, "stat", path)

    async def birth(self, path: str) -> int | None:
        return await self._ask(lambda answer: answer and int(answer), "birth", path)

    async def place(self, pid: int = 0) -> Place:
        """Returns where the helper runs, by its own process or by another."""
        return await self._ask(lambda row: Place(int(row[0]), row[1], str(row[2])), "place", pid)

    async def scan(self, folder: str) -> AsyncIterator[list[Entry]]:
        cursor = 0
        while True:
            page, cursor = await self._ask(_page, "scan", folder, cursor)
            yield page
            if not (page and cursor):
                return

    async def scan_briefly(self, folder: str) -> AsyncIterator[BriefPage]:
        cursor = 0
        while True:
            read = bind(_brief_page, is_first=not cursor)
            page, cursor = await self._ask(read, "scan_briefly", folder, cursor)
            yield page
            if not cursor:
                return

    async def stat_names(self, folder: str, names: Sequence[str]) -> list[Entry]:
        def read(answer: Any) -> list[Entry]:
            return [entry for entry, _ in zip(_entries(answer), names, strict=True)]

        return await self._ask(read, "stat_names", folder, names)

    async def block_digests(self, file_range: FileRange, block_bytes: int) -> list[str]:
        def read(answer: Any) -> list[str]:
            return list(map(str, answer))

        return await self._ask(read, "block_digests", file_range, block_bytes)

    async def reuse_blocks(
        self, old_range: FileRange, block_bytes: int, digests: Sequence[str], partial: str
    ) -> list[int]:
        def read(answer: Any) -> list[int]:
            return list(map(range(len(digests)).index, answer))

        return await self._ask(read, "reuse_blocks", old_range, block_bytes, digests, partial)

    async def stamp_files(self, stamps: Sequence[Stamp]) -> list[PublishResult | None]:
        def read(answer: Any) -> list[PublishResult | None]:
            results = (each for each, _ in zip(answer, stamps, strict=True))
            return [
                PublishResult(int(each[0]), bool(each[1])) if each else None for each in results
            ]

        return await self._ask(read, "stamp_files", stamps)

    async def list_leftovers(self, folder: str) -> list[Entry]:
        return await self._ask(_entries, "leftovers", folder)

    async def size_folder(self, folder: str, seconds: float) -> SizeReport:
        def read(answer: Any) -> SizeReport:
            sizes, left_out, finished, is_over = answer
            return (
                [(str(name), str(owner), max(int(count), 0)) for name, owner, count in sizes],
                [(str(name), str(path), str(why)) for name, path, why in left_out],
                list(map(str, finished)),
                bool(is_over),
            )

        return await self._ask(read, "size_folder", folder, seconds)

    async def weigh(self, folders: Sequence[str], enough: int) -> int:
        return await self._ask(int, "weigh", folders, FILE_WEIGHT, enough)

    async def open_files(self) -> OpenFiles:
        def read(answer: Any) -> OpenFiles:
            return OpenFiles(frozenset(map(str, answer[0])), float(answer[1]))

        return await self._ask(read, "open_files")

    async def activities(self, paths: Sequence[str]) -> list[Activity | None]:
        def read(answer: Any) -> list[Activity | None]:
            return [_activity(one) if one else None for one, _ in zip(answer, paths, strict=True)]

        return await self._ask(read, "activities", paths)

    async def digests(self, ranges: Sequence[FileRange]) -> list[str | None]:
        def read(answer: Any) -> list[str | None]:
            return [digest and str(digest) for digest, _ in zip(answer, ranges, strict=True)]

        return await self._ask(read, "digests", ranges)

    async def hold(self, partial: str, mode: int | None) -> None:
        await self._ask(_nothing, "hold", partial, mode)

    async def sync(self, partial: str) -> None:
        await self._ask(_nothing, "sync", partial)

    async def release(self, partial: str) -> None:
        await self._ask(_nothing, "release", partial)

    async def boundaries(self, folder: str, names: Sequence[str]) -> list[str]:
        def read(answer: Any) -> list[str]:
            return [str(kind) for kind, _ in zip(answer, names, strict=True)]

        return await self._ask(read, "boundaries", folder, names)

    async def remove_entries(self, folder: str, entries: Sequence[Entry], unlock: bool) -> Failures:
        read = bind(failures_of, count=len(entries), host=self.channel.host)
        return await self._ask(read, "remove_entries", folder, [e[:8] for e in entries], unlock)

    async def check_replaceable(self, path: str) -> None:
        await self._ask(_nothing, "check_replaceable", path)

    async def publish(self, partial: str, write: Write) -> PublishResult:
        def read(answer: Any) -> PublishResult | None:
            return PublishResult(int(answer[0]), bool(answer[1])) if answer else None

        while (published := await self._ask(read, "publish", partial, write)) is None:
            pass
        return published

    async def _ask(self, read: Callable[[Any], Result], *args: object) -> Result:
        """Sends a request whose answer is [result, fault], and parses the result with `read`."""

        def unpack(answer: Any, _: memoryview) -> Result:
            result, fault = answer
            if fault:
                raise TransferError.of(failure_of(fault, self.channel.host))
            return read(result)

        return parse_reply(await self.channel.ask(wire.EXTENDED, message(*args)), unpack)
