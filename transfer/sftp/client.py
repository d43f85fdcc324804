"""Looking at a server's files from asyncio, on the connection that is already logged in."""

import asyncio
import posixpath
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

from transfer.failure import Reason, TransferError
from transfer.route import Route, Stream
from transfer.sftp import wire
from transfer.sftp.session import Session

START_S = 20
STALL_S = 60
MAX_FOLDER_ENTRIES = 5_000_000
_MAX_READDIRS_IN_FLIGHT = 32
_LIMITS = "limits@openssh.com"
_EXPAND_PATH = "expand-path@openssh.com"


@dataclass(frozen=True, slots=True)
class Entry:
    name: str
    attributes: wire.Attributes  # of what a link points to, unless the link is broken
    is_link: bool = False


class SftpClient:
    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._stream: Stream | None = None
        self._replies: set[asyncio.Future[wire.Reply]] = set()
        self._version, on_version = self._expect()
        self._extensions: set[str] = set()
        self._silent_s = 0
        self._watchdog = self._loop.call_later(1, self._check_stall)
        self.session = Session(self._flush_soon, on_version)
        self.error: TransferError | None = None
        self.on_error: Callable[[], None] = lambda: None
        self.read_bytes = wire.SAFE_READ_BYTES
        self.round_trip_s = float("inf")

    @classmethod
    async def open(cls, route: Route) -> Self:
        client = cls()
        try:
            await client._start(route)
        except BaseException:
            client.close()
            raise
        return client

    async def _start(self, route: Route) -> None:
        self._stream = await route.open_sftp(self._on_data, self.close)
        self._flush()
        try:
            async with asyncio.timeout(START_S):
                version = await self._version
        except TimeoutError:
            raise TransferError(Reason.SFTP_SILENT) from None
        except TransferError as error:
            if error.failure.reason is Reason.CONNECTION_LOST:
                raise TransferError(Reason.SFTP_SILENT) from None
            raise
        while not version.exhausted:
            self._extensions.add(version.text())
            version.blob()
        if _LIMITS in self._extensions:
            limits = await self._ask(wire.EXTENDED, wire.path(_LIMITS))
            if limits.kind == wire.EXTENDED_REPLY:
                limits.u64()  # the largest packet
                self.read_bytes = min(limits.u64(), wire.MAX_READ_BYTES) or self.read_bytes

    def close(self) -> None:
        self._fail(TransferError(Reason.CONNECTION_LOST))

    async def without_tilde(self, path: str) -> str:
        """SFTP knows no `~`, but its relative paths start at home."""
        home, _, rest = path.partition("/")
        if home == "~":
            return rest.lstrip("/") or "."
        if home.startswith("~") and _EXPAND_PATH in self._extensions:
            reply = await self._ask(wire.EXTENDED, wire.path(_EXPAND_PATH) + wire.path(f"{home}/"))
            if reply.kind == wire.NAME and (names := reply.names()):
                return posixpath.join(names[0][0], rest.lstrip("/")) if rest else names[0][0]
        return path or "."

    async def stat(self, path: str) -> wire.Attributes:
        return (await self._ask_about(path, wire.STAT, wire.ATTRS)).attributes()

    async def real_path(self, path: str) -> str:
        names = (await self._ask_about(path, wire.REALPATH, wire.NAME)).names()
        if not names:
            raise TransferError(Reason.PROTOCOL, path, "no real path")
        return names[0][0]

    async def list_folder(self, path: str) -> list[Entry]:
        handle = wire.string(bytes((await self._ask_about(path, wire.OPENDIR, wire.HANDLE)).blob()))
        try:
            names = await self._read_names(path, handle)
        finally:
            self.session.request(wire.CLOSE, handle, lambda reply: None)
        entries = [Entry(name, attributes) for name, attributes in names if name not in (".", "..")]
        unsure = [
            position
            for position, entry in enumerate(entries)
            if entry.attributes.is_link or entry.attributes.mode is None
        ]
        for start in range(0, len(unsure), 1024):
            await asyncio.gather(
                *(self._follow(path, entries, at) for at in unsure[start : start + 1024])
            )
        return entries

    async def _follow(self, folder: str, entries: list[Entry], position: int) -> None:
        entry = entries[position]
        reply = await self._ask(wire.STAT, wire.path(posixpath.join(folder, entry.name)))
        attributes = reply.attributes() if reply.kind == wire.ATTRS else entry.attributes
        entries[position] = Entry(entry.name, attributes, entry.attributes.is_link)

    async def _read_names(self, path: str, handle: bytes) -> list[tuple[str, wire.Attributes]]:
        names: list[tuple[str, wire.Attributes]] = []
        at_once = 2  # a reply holds about 100 names, so large folders need many in flight
        while True:
            asked = [self._ask(wire.READDIR, handle) for _ in range(at_once)]
            finished = False
            for reply in await asyncio.gather(*asked):
                if reply.kind == wire.NAME:
                    batch = reply.names()
                    names += batch
                    finished = finished or not batch
                elif reply.is_eof:
                    finished = True
                else:
                    raise reply.as_error(path)
            if finished:
                return names
            if len(names) > MAX_FOLDER_ENTRIES:
                raise TransferError(Reason.TOO_MANY_ENTRIES, path, f"{MAX_FOLDER_ENTRIES:,}")
            at_once = min(2 * at_once, _MAX_READDIRS_IN_FLIGHT)

    async def _ask_about(self, path: str, kind: int, expected: int) -> wire.Reply:
        return (await self._ask(kind, wire.path(path))).expect(expected, path)

    async def _ask(self, kind: int, body: bytes) -> wire.Reply:
        if self.error:
            raise self.error
        future, on_reply = self._expect()
        asked_at = time.perf_counter()
        self.session.request(kind, body, on_reply)
        reply = await future
        self.round_trip_s = min(self.round_trip_s, time.perf_counter() - asked_at)
        return reply

    def _expect(self) -> tuple[asyncio.Future[wire.Reply], Callable[[wire.Reply], None]]:
        future: asyncio.Future[wire.Reply] = self._loop.create_future()
        self._replies.add(future)
        future.add_done_callback(self._replies.discard)

        def on_reply(reply: wire.Reply) -> None:
            if not future.done():
                future.set_result(reply.detached())

        return future, on_reply

    def _flush_soon(self) -> None:
        self._loop.call_soon(self._flush)

    def _flush(self) -> None:
        if self._stream and not self.error and (output := self.session.take_output()):
            self._stream.write(output)

    def _on_data(self, data: bytes) -> None:
        if self.error:
            return
        self._silent_s = 0
        try:
            self.session.feed(data)
        except TransferError as error:
            self._fail(error)

    def _check_stall(self) -> None:
        self._watchdog = self._loop.call_later(1, self._check_stall)
        # Ticks, not the clock: time that we spend suspended is not the server's silence.
        self._silent_s = self._silent_s + 1 if self.session.expects_reply else 0
        if self._silent_s > STALL_S:
            self.close()

    def _fail(self, error: TransferError) -> None:
        if self.error:
            return
        self.error = error
        self._watchdog.cancel()
        for future in list(self._replies):
            if not future.done():
                future.set_exception(error)
                future.exception()  # nobody may be left to await it, and that is no fault
        if self._stream:
            self._stream.close()
        self.on_error()
