"""Lists and changes a server's files over SFTP, from asyncio."""

import asyncio
import errno
import hashlib
import os
import posixpath
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Sequence
from functools import partial as bind
from typing import Any, Self

from gputui.transfer.endpoints.protocol import wire
from gputui.transfer.endpoints.protocol.channel import SftpChannel
from gputui.transfer.endpoints.protocol.helper_launch import HelperLaunch
from gputui.transfer.endpoints.sftp import procfs
from gputui.transfer.endpoints.sftp.data_io import SftpIO
from gputui.transfer.endpoints.sftp.jobs import Result, Steps
from gputui.transfer.endpoints.sftp.trials import Reopening
from gputui.transfer.fileops.files import MAY_GROW
from gputui.transfer.types.data_io import FileRange, Write
from gputui.transfer.types.entry import Activity, Entry, OpenFiles, PublishResult
from gputui.transfer.types.failure import Failure, FailureReason, TransferError, unless_fatal
from gputui.transfer.types.route import USUAL_STARTUP, Route, Startup

START_S = 120  # the user's shell starts the server, after its startup files
_MAX_READDIRS_IN_FLIGHT = 64
_MAX_OPEN_FILES = 512
_DIGEST_STEP_BYTES = 4 << 20
# A folder with fewer entries is closed before the caller sees any, so it holds no handle for long.
_FIRST_PAGE_ENTRIES = 2000
_MAX_LEFTOVER_SEARCH_ENTRIES = 20_000
_OPEN_PATHS_KEPT_S = 1.0


class SftpClient:
    """The SFTP side of a RemoteSession. The methods it shares with Endpoint are described there."""

    def __init__(self, channel: SftpChannel, features: wire.ServerFeatures, home: str) -> None:
        self.channel = channel
        self.features = features
        self.home = home
        self.io = SftpIO(channel.session, channel.host, features)
        self._process: asyncio.Future[Any] | None = None
        self._mountinfo: asyncio.Future[Any] | None = None
        self._reading_proc: asyncio.Task[set[str]] | None = None
        self._asked_at = self._read_proc_at = 0.0

    @classmethod
    async def open(cls, route: Route, host: str, startup: Startup = USUAL_STARTUP) -> Self:
        channel = await SftpChannel.open(route, host, START_S, HelperLaunch.of_sftp_server(startup))
        try:
            asking = channel.ask(wire.REALPATH, wire.path("."))
            features, home = await asyncio.gather(_features(channel), asking)
            return cls(channel, features, home.first_name() or ".")
        except BaseException:
            channel.close()
            raise

    async def without_tilde(self, path: str) -> str:
        """Expands a leading `~`. SFTP does not know it, but its relative paths start at home."""
        home, _, rest = path.partition("/")
        if home == "~":
            return rest.lstrip("/") or "."
        if home.startswith("~") and wire.EXPAND_PATH in self.features.extensions:
            body = wire.path(wire.EXPAND_PATH) + wire.path(f"{home}/")
            if found := (await self.channel.ask(wire.EXTENDED, body)).first_name():
                return posixpath.join(found, rest.lstrip("/")) if rest else found
        return path or "."

    async def stat(self, path: str) -> Entry:
        lstat = self._ask(wire.LSTAT, path, wire.ATTRS)
        if self.features.is_recent_openssh:
            return await self._follow(path, (await lstat).entry())
        reply, text = await asyncio.gather(lstat, self._link_text(path))
        entry = await self._follow(path, reply.entry())
        return entry._replace(link=text) if text else entry  # ProFTPD's LSTAT follows links

    async def stat_followed(self, path: str) -> Entry:
        return (await self._ask(wire.STAT, path, wire.ATTRS)).entry()

    async def birth(self, path: str) -> int | None:
        return None

    async def real_path(self, path: str) -> str:
        if not (found := (await self._ask(wire.REALPATH, path, wire.NAME)).first_name()):
            detail = "the server returned no real path"
            raise TransferError(FailureReason.PROTOCOL, path, detail, self.channel.host)
        return found

    async def scan(self, folder: str) -> AsyncIterator[list[Entry]]:
        handles, page, finished = self.io.handles, list[Entry](), False
        handle = await self.run(self.io.reader.open_folder(folder))
        try:
            at_once, is_blank = 4, True  # a reply holds about 100 names
            while not finished:
                more, finished = await self._read_names(folder, handle, at_once)
                at_once, is_blank = min(4 * at_once, _MAX_READDIRS_IN_FLIGHT), is_blank and not more
                page += [entry for entry in more if entry.name not in (".", "..")]
                if not finished and len(page) >= _FIRST_PAGE_ENTRIES:
                    handles.keep(handle)
                    yield await self._follow_all(folder, page)
                    page = []
        finally:
            handles.close(handle)
        # OpenSSH leaves out each name whose status it cannot get, which is even `.` in a folder
        # that may be read but not entered.
        if is_blank:
            reply = await self.channel.ask(wire.LSTAT, wire.path(f"{folder.rstrip('/')}/."))
            if reply.status == wire.STATUS_PERMISSION_DENIED:
                raise TransferError.of(reply.failure(folder, self.channel.host))
        yield await self._follow_all(folder, page)

    async def list_leftovers(self, folder: str) -> list[Entry]:
        entries: list[Entry] = []
        async for page in self.scan(folder):
            if len(entries := entries + page) >= _MAX_LEFTOVER_SEARCH_ENTRIES:
                break
        return entries

    async def _read_names(self, folder: str, handle: bytes, count: int) -> tuple[list[Entry], bool]:
        page: list[Entry] = []
        finished = False
        requests = (self.channel.ask(wire.READDIR, handle) for _ in range(count))
        for reply in await asyncio.gather(*requests):
            if reply.kind != wire.NAME and reply.status != wire.STATUS_EOF:
                raise TransferError.of(reply.failure(folder, self.channel.host))
            entries = reply.entries() if reply.kind == wire.NAME else []
            page += entries
            finished = finished or not entries
            if len(entries) > 50:
                await asyncio.sleep(0)  # a huge folder must not freeze the caller's screen
        return page, finished

    async def _follow_all(self, folder: str, page: list[Entry]) -> list[Entry]:
        unsure = [i for i, entry in enumerate(page) if entry.is_broken_link or not entry.mode]
        followed = (self._follow(f"{folder}/{page[index].name}", page[index]) for index in unsure)
        for index, entry in zip(unsure, await asyncio.gather(*followed), strict=True):
            page[index] = entry
        return page

    async def _follow(self, path: str, entry: Entry) -> Entry:
        if entry.mode and not entry.is_broken_link:
            return entry
        following = self.channel.ask(wire.STAT, wire.path(path))
        status, text = await asyncio.gather(following, self._link_text(path))
        found = status.entry(entry.name) if status.kind == wire.ATTRS else entry
        return found._replace(link=text or "") if entry.is_broken_link else found

    async def _link_text(self, path: str) -> str | None:
        async def ask(spelling: str) -> str | None:
            return (await self.channel.ask(wire.READLINK, wire.path(spelling))).first_name()

        text = await ask(path)
        if not text or self.features.is_recent_openssh or not posixpath.isabs(self.home):
            return text
        # ProFTPD joins a relative text to the path that it was asked about. Asking by another
        # path shows that.
        whole = posixpath.join(self.home, path)
        other = await ask(posixpath.relpath(path, self.home) if whole == path else whole)
        joined = text if whole == path else other
        if other in (None, text) or not (joined and posixpath.isabs(joined)):
            return text
        return posixpath.relpath(joined, posixpath.dirname(whole))

    async def change(self, kind: int, path: str, attributes: bytes = b"") -> None:
        """Sends a request about one path, and raises unless it succeeds."""
        reply = await self.channel.ask(kind, wire.path(path) + attributes)
        reply.expect(wire.STATUS, path, self.channel.host, writing=True)

    async def make_link(self, text: str, path: str) -> None:
        # OpenSSH takes the two in the opposite order to the draft, and other servers follow it.
        reply = await self.channel.ask(wire.SYMLINK, wire.path(text) + wire.path(path))
        reply.expect(wire.STATUS, path, self.channel.host, writing=True)

    async def hold(self, partial: str, mode: int | None) -> None:
        await self._call(bind(self.io.hold, partial, mode))

    async def sync(self, partial: str) -> None:
        await self._call(bind(self.io.sync, partial))

    async def release(self, partial: str) -> None:
        await self._call(bind(self.io.release, partial))

    async def check_replaceable(self, path: str) -> None:
        """Does not open the file, because some servers empty one that is opened to write."""
        old, real, process, open_paths = await asyncio.gather(
            unless_fatal(self.stat(path)),
            unless_fatal(self.real_path(path)),
            self.process(),
            self._recent_open_paths(),
        )
        is_protected = old and old.mode and not old.mode & 0o222 and process.uid != 0
        if is_protected or (old and self.io.reopening is Reopening.DENIED):
            denied = os.strerror(errno.EACCES)
            raise TransferError(FailureReason.UNWRITABLE, path, denied, self.channel.host)
        if real in open_paths:
            raise TransferError(FailureReason.IN_USE, path, host=self.channel.host)

    async def publish(self, partial: str, write: Write) -> PublishResult:
        return await self.run(self.io.publisher.publish(partial, write))

    async def process(self) -> procfs.ServerProcess:
        """Returns the identity, umask and clock of the server's SFTP process.

        It is read only once.
        """
        if not self._process:
            self._process = self._start(bind(self.io.jobs.run, procfs.own_process()))
            self._asked_at = time.monotonic()
        found = await asyncio.shield(self._process)
        return found if isinstance(found, procfs.ServerProcess) else procfs.ServerProcess()

    async def mountinfo(self) -> bytes:
        """Returns the server's table of mounts. It is read only once."""
        self._mountinfo = self._mountinfo or self._start(bind(self.io.jobs.run, procfs.mountinfo()))
        found = await asyncio.shield(self._mountinfo)
        return found if isinstance(found, bytes) else b""

    async def open_files(self) -> OpenFiles:
        now, paths = await asyncio.gather(self._now(), self._recent_open_paths())
        return OpenFiles(frozenset(map(posixpath.basename, paths)), now)

    async def activities(self, paths: Sequence[str]) -> list[Activity | None]:
        now = await self._now()
        results, reals = await asyncio.gather(
            asyncio.gather(*(unless_fatal(self.stat(path)) for path in paths)),
            asyncio.gather(*(unless_fatal(self.real_path(path)) for path in paths)),
        )
        open_paths = await self._open_paths()
        # SFTP cuts times to whole seconds, so a file may be a second younger than it seems.
        return [
            entry and Activity(entry, real in open_paths or None, now - (entry.mtime or 0) - 1)
            for entry, real in zip(results, reals, strict=True)
        ]

    async def _now(self) -> float:
        """Returns the time by the server's clock if that can be read, since ours may differ."""
        then = (await self.process()).time
        return time.time() if then is None else then + time.monotonic() - self._asked_at

    async def _recent_open_paths(self) -> set[str]:
        """Like `_open_paths`, but reuses a recent answer, since /proc takes many requests."""
        now, reader = time.monotonic(), self._reading_proc
        if not reader or (reader.done() and now - self._read_proc_at > _OPEN_PATHS_KEPT_S):
            reader = self._reading_proc = asyncio.create_task(self._open_paths())
            reader.add_done_callback(lambda task: task.cancelled() or task.exception())
            self._read_proc_at = now
        return await asyncio.shield(reader)

    async def _open_paths(self) -> set[str]:
        me, everyone = await asyncio.gather(self.process(), self.run(procfs.entries("/proc")))
        pids = [
            entry.name
            for entry in everyone
            if entry.name.isdecimal() and (me.uid == 0 or (entry.owner or [None])[0] == me.uid)
        ]
        found = await asyncio.gather(*(self.run(procfs.open_paths(pid)) for pid in pids))
        return {path for paths in found for path in paths}

    async def run(self, job: Steps[Result]) -> Result:
        """Runs a job (see jobs.py) and returns its result."""
        result: Result = await self._call(bind(self.io.jobs.run, job))
        return result

    def _start(self, start: Callable[[Callable[[Any], None]], None]) -> asyncio.Future[Any]:
        future = self.channel.expect()
        start(lambda result: None if future.done() else future.set_result(result))
        return future

    async def _call(self, start: Callable[[Callable[[Any], None]], None]) -> Any:
        if isinstance(result := await self._start(start), Failure):
            raise TransferError.of(result)
        return result

    async def digests(self, ranges: Sequence[FileRange]) -> list[str | None]:
        """Downloads the ranges and hashes them here, since no program on the server can do it."""
        by_path: dict[str, list[tuple[int, int]]] = defaultdict(list)
        for path, offset, count in ranges:
            by_path[path].append((offset, count))
        found: dict[FileRange, str] = {}
        digests = (self._digest(path, parts, found) for path, parts in by_path.items())
        await asyncio.gather(*map(unless_fatal, digests))
        return [found.get(file_range) for file_range in ranges]

    async def _digest(
        self, path: str, ranges: list[tuple[int, int]], found: dict[FileRange, str]
    ) -> None:
        async def digest(start: int, count: int) -> None:
            sha256, end = hashlib.sha256(), start + count
            for offset in range(start, end, _DIGEST_STEP_BYTES):
                step = min(end - offset, _DIGEST_STEP_BYTES)
                job = self.io.reader.read_open(handle, (path, end, MAY_GROW), offset, step)
                sha256.update(await self.run(job))
            found[path, start, count] = sha256.hexdigest()

        handle = await self.run(self.io.reader.open(path))
        try:
            await asyncio.gather(*(unless_fatal(digest(*file_range)) for file_range in ranges))
        finally:
            self.io.handles.close(handle)

    async def read(self, file_range: FileRange) -> bytes:
        reader, (path, offset, count) = self.io.reader, file_range
        handle = await self.run(reader.open(path))
        try:
            return await self.run(reader.read_open(handle, (path, 0, MAY_GROW), offset, count))
        finally:
            self.io.handles.close(handle)

    async def _ask(self, kind: int, path: str, expected: int) -> wire.Reply:
        reply = await self.channel.ask(kind, wire.path(path))
        return reply.expect(expected, path, self.channel.host)


async def _features(channel: SftpChannel) -> wire.ServerFeatures:
    extensions = set()
    while not channel.version.exhausted:
        extensions.add(channel.version.text())
        channel.version.blob()
    safe = wire.ServerFeatures(frozenset(extensions))
    if wire.LIMITS not in extensions:
        return safe
    limits = await channel.ask(wire.EXTENDED, wire.path(wire.LIMITS))
    if limits.kind != wire.EXTENDED_REPLY:
        return safe
    _, read_bytes, write_bytes, handles = (limits.u64() for _ in range(4))
    return safe._replace(
        read_bytes=min(read_bytes, wire.MAX_CHUNK_BYTES) or safe.read_bytes,
        write_bytes=min(write_bytes, wire.MAX_CHUNK_BYTES) or safe.write_bytes,
        max_open_files=min(handles // 2, _MAX_OPEN_FILES)
        or safe.max_open_files,  # folders take some too
    )
