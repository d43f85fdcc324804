"""Looking at and arranging a server's files over SFTP, from asyncio."""

import asyncio
import hashlib
import posixpath
from collections.abc import AsyncIterator, Sequence
from typing import Self

from transfer.entry import Entry
from transfer.failure import Failure, Reason, TransferError
from transfer.helper.files import ANY_STAMP
from transfer.mover import Span
from transfer.route import Route
from transfer.sftp import wire
from transfer.sftp.channel import Channel
from transfer.sftp.jobs import Result, Steps
from transfer.sftp.mover import SftpMover

START_S = 20
_MAX_READDIRS_IN_FLIGHT = 64
_MAX_OPEN_FILES = 512
_DIGEST_STEP_BYTES = 4 << 20


class SftpClient:
    def __init__(self, channel: Channel, abilities: wire.Abilities, home: str) -> None:
        self.channel = channel
        self.abilities = abilities
        self.home = home
        self.mover = SftpMover(channel.session, channel.host, abilities)

    @classmethod
    async def open(cls, route: Route, host: str) -> Self:
        channel = await Channel.open(route, host, START_S, None)
        try:
            abilities, home = await asyncio.gather(
                _abilities(channel), channel.ask(wire.REALPATH, wire.path("."))
            )
            return cls(channel, abilities, _first_name(home) or ".")
        except BaseException:
            channel.close()
            raise

    async def without_tilde(self, path: str) -> str:
        """SFTP knows no `~`, but its relative paths start at home."""
        home, _, rest = path.partition("/")
        if home == "~":
            return rest.lstrip("/") or "."
        if home.startswith("~") and wire.EXPAND_PATH in self.abilities.extensions:
            body = wire.path(wire.EXPAND_PATH) + wire.path(f"{home}/")
            if found := _first_name(await self.channel.ask(wire.EXTENDED, body)):
                return posixpath.join(found, rest.lstrip("/")) if rest else found
        return path or "."

    async def look(self, path: str) -> Entry:
        return await self._follow(path, (await self._ask(wire.LSTAT, path, wire.ATTRS)).entry())

    async def stat(self, path: str) -> Entry:
        return (await self._ask(wire.STAT, path, wire.ATTRS)).entry()

    async def real_path(self, path: str) -> str:
        if not (found := _first_name(await self._ask(wire.REALPATH, path, wire.NAME))):
            raise TransferError(Reason.PROTOCOL, path, "no real path", self.channel.host)
        return found

    async def scan(self, folder: str) -> AsyncIterator[list[Entry]]:
        handle = (await self._ask(wire.OPENDIR, folder, wire.HANDLE)).handle()
        try:
            at_once, finished = 4, False  # a reply holds about 100 names
            while not finished:
                page, finished = await self._read_names(folder, handle, at_once)
                unsure = [at for at, e in enumerate(page) if e.is_broken_link or not e.mode]
                followed = (self._follow(f"{folder}/{page[at].name}", page[at]) for at in unsure)
                for at, entry in zip(unsure, await asyncio.gather(*followed), strict=True):
                    page[at] = entry
                yield page
                at_once = min(4 * at_once, _MAX_READDIRS_IN_FLIGHT)
        finally:
            self.channel.session.request(wire.CLOSE, handle, lambda reply: None)

    async def _read_names(self, folder: str, handle: bytes, count: int) -> tuple[list[Entry], bool]:
        page: list[Entry] = []
        finished = False
        for reply in await asyncio.gather(
            *(self.channel.ask(wire.READDIR, handle) for _ in range(count))
        ):
            if reply.kind != wire.NAME and reply.status != wire.STATUS_EOF:
                raise TransferError.of(reply.failure(folder, self.channel.host))
            entries = reply.entries() if reply.kind == wire.NAME else []
            page += [entry for entry in entries if entry.name not in (".", "..")]
            finished = finished or not entries
            if len(entries) > 50:
                await asyncio.sleep(0)  # a huge folder must not freeze the caller's screen
        return page, finished

    async def _follow(self, path: str, entry: Entry) -> Entry:
        if entry.mode and not entry.is_broken_link:
            return entry
        reply = await self.channel.ask(wire.STAT, wire.path(path))
        found = reply.entry(entry.name) if reply.kind == wire.ATTRS else entry
        return found._replace(is_link=entry.is_broken_link)

    async def change(self, kind: int, path: str, attributes: bytes = b"") -> None:
        reply = await self.channel.ask(kind, wire.path(path) + attributes)
        if reply.status != wire.STATUS_OK:
            raise TransferError.of(reply.failure(path, self.channel.host, writing=True))

    async def run(self, job: Steps[Result]) -> Result:
        future = self.channel.expect()
        self.mover.jobs.run(
            job, lambda result: None if future.done() else future.set_result(result)
        )
        result: Result | Failure = await future
        if isinstance(result, Failure):
            raise TransferError.of(result)
        return result

    async def digests(self, spans: Sequence[Span]) -> list[str | None]:
        """With no program on the server to do it, the data has to come here."""
        return await asyncio.gather(*(self._digest(*span) for span in spans))

    async def _digest(self, path: str, offset: int, count: int) -> str | None:
        digest, end = hashlib.sha256(), offset + count
        try:
            for at in range(offset, end, _DIGEST_STEP_BYTES):
                length = min(end - at, _DIGEST_STEP_BYTES)
                job = self.mover.reading.read((path, end, ANY_STAMP), at, length)
                digest.update(await self.run(job))
        except TransferError as error:
            if error.failure.ends_the_transfer:
                raise
            return None
        return digest.hexdigest()

    async def _ask(self, kind: int, path: str, expected: int) -> wire.Reply:
        reply = await self.channel.ask(kind, wire.path(path))
        if reply.kind != expected:
            raise TransferError.of(reply.failure(path, self.channel.host))
        return reply


def _first_name(reply: wire.Reply) -> str | None:
    return (
        next((entry.name for entry in reply.entries()), None) if reply.kind == wire.NAME else None
    )


async def _abilities(channel: Channel) -> wire.Abilities:
    extensions = set()
    while not channel.version.exhausted:
        extensions.add(channel.version.text())
        channel.version.blob()
    safe = wire.Abilities(frozenset(extensions))
    if wire.LIMITS not in extensions:
        return safe
    limits = await channel.ask(wire.EXTENDED, wire.path(wire.LIMITS))
    if limits.kind != wire.EXTENDED_REPLY:
        return safe
    _, read_bytes, write_bytes, handles = (limits.u64() for _ in range(4))
    return safe._replace(
        read_bytes=min(read_bytes, wire.MAX_CHUNK_BYTES) or safe.read_bytes,
        write_bytes=min(write_bytes, wire.MAX_CHUNK_BYTES) or safe.write_bytes,
        open_files=min(handles // 2, _MAX_OPEN_FILES) or safe.open_files,  # folders take some too
    )
