"""Looking at a server's files through the helper, from asyncio."""

from array import array
from collections.abc import AsyncIterator, Callable, Sequence
from typing import Any, Self

from transfer.entry import Entry
from transfer.failure import TransferError
from transfer.helper.mover import HelperMover
from transfer.helper.protocol import Launch, Result, failure_of, message, understand
from transfer.mover import Span
from transfer.route import Route
from transfer.sftp import wire
from transfer.sftp.channel import Channel

START_S = 10


def _entries(columns: Any) -> list[Entry]:
    if not columns:
        return []
    names, *numbers, links = columns
    "".join(names)  # refuses what is not text, as array() refuses what is no whole number
    modes, sizes, mtimes, stamps = (array("q", column) for column in numbers)
    if min(sizes) < 0 or not 0 <= min(modes) <= max(modes) <= 0xFFFF:
        raise ValueError("impossible size or mode")
    return list(map(Entry._make, zip(names, modes, sizes, mtimes, stamps, links, strict=True)))


class HelperClient:
    def __init__(self, channel: Channel) -> None:
        self.channel = channel
        self.mover = HelperMover(channel.session, channel.host)

    @classmethod
    async def open(cls, route: Route, host: str) -> Self:
        return cls(await Channel.open(route, host, START_S, Launch.new()))

    async def enter(self, folder: str) -> None:
        await self._ask(lambda answer: None, "enter", folder)

    async def look(self, path: str) -> Entry:
        def read(answer: Any) -> Entry:
            self._raise(answer[1])
            return _entries([[value] for value in answer[0]])[0]

        return await self._ask(read, "look", path)

    async def scan(self, folder: str) -> AsyncIterator[list[Entry]]:
        def read(answer: Any) -> tuple[list[Entry], int]:
            self._raise(answer[2])
            return _entries(answer[0]), int(answer[1])

        cursor = 0
        while True:
            page, cursor = await self._ask(read, "scan", folder, cursor)
            yield page
            if not (page and cursor):
                return

    async def digests(self, spans: Sequence[Span]) -> list[str | None]:
        def read(answer: Any) -> list[str | None]:
            return [digest and str(digest) for digest, _ in zip(answer, spans, strict=True)]

        return await self._ask(read, "digests", spans)

    def _raise(self, fault: Any) -> None:
        if fault:
            raise TransferError.of(failure_of(fault, self.channel.host))

    async def _ask(self, read: Callable[[Any], Result], *words: object) -> Result:
        reply = await self.channel.ask(wire.EXTENDED, message(*words))
        return understand(reply, lambda answer, _: read(answer))
