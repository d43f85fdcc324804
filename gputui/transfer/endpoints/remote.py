"""A server as the source or the target of a transfer."""

import errno
import os
from collections.abc import AsyncIterator, Awaitable, Sequence

from gputui.transfer.endpoints.helper.client import HelperClient
from gputui.transfer.endpoints.protocol import wire
from gputui.transfer.endpoints.reconnecting import TRIES, ReconnectingEndpoint
from gputui.transfer.endpoints.remote_session import RemoteSession
from gputui.transfer.endpoints.sftp import rclone, removing
from gputui.transfer.types.concurrency import gather_in_groups
from gputui.transfer.types.data_io import FileRange, Stamp, Write
from gputui.transfer.types.entry import Activity, BriefPage, Entry, OpenFiles, PublishResult
from gputui.transfer.types.failure import (
    FailureReason,
    Failures,
    TransferError,
    unless_fatal,
)

# rclone keeps a buffer for each file that is being read.
_RENEWED_AT_ONCE = 64


def _helper(session: RemoteSession) -> HelperClient:
    assert session.helper, "every session of an exact endpoint has one"
    return session.helper


class RemoteEndpoint(ReconnectingEndpoint):
    """A server's files, through the helper or by SFTP."""

    @property
    def fallback_folders(self) -> tuple[str, ...]:
        return ".", "/tmp"

    async def resolve(self, path: str) -> str:
        return await self._call(lambda session: session.sftp.without_tilde(path))

    async def stat(self, path: str) -> Entry:
        return await self._call(lambda session: session.client.stat(path))

    async def stat_followed(self, path: str) -> Entry:
        return await self._call(lambda session: session.sftp.stat_followed(path))

    async def renewed(self, files: Sequence[tuple[str, Entry]]) -> list[Entry]:
        async def renew(session: RemoteSession) -> list[Entry]:
            sftp = session.sftp
            if self.is_exact or not any(rclone.is_like(sftp.features, e) for _, e in files):
                return [entry for _, entry in files]
            jobs = (sftp.run(rclone.renewed(path, entry)) for path, entry in files)
            return await gather_in_groups(_RENEWED_AT_ONCE, jobs)

        return await self._call(renew)

    async def forget_cache(self, folder: str) -> None:
        async def forget(session: RemoteSession) -> None:
            entry = await unless_fatal(session.sftp.stat(folder))
            if entry and rclone.is_like(session.sftp.features, entry):
                await session.sftp.run(rclone.forget(folder))

        await self._call(forget)

    async def real_path(self, path: str) -> str:
        return await self._call(lambda session: session.sftp.real_path(path))

    async def _scan(self, folder: str) -> AsyncIterator[list[Entry]]:
        seen: set[str] = set()
        for attempt in range(TRIES):
            session = await self.connected()
            try:
                async for page in session.client.scan(folder):
                    unseen = [each for each in page if each.name not in seen] if attempt else page
                    seen.update([entry.name for entry in unseen])
                    yield unseen
                return
            except TransferError as error:
                self._raise_unless_transient(error, session, attempt)
        raise self.error(FailureReason.CONNECTION_LOST, "")

    async def scan_briefly(self, folder: str) -> AsyncIterator[BriefPage]:
        for attempt in range(TRIES):
            session = await self.connected()
            try:
                async for page in session.lister.scan_briefly(folder):
                    yield page
                return
            except TransferError as error:
                self._raise_unless_transient(error, session, attempt)
        raise self.error(FailureReason.CONNECTION_LOST, "")

    async def stat_names(self, folder: str, names: Sequence[str]) -> list[Entry]:
        return await self._call(lambda session: _helper(session).stat_names(folder, names))

    async def block_digests(self, file_range: FileRange, block_bytes: int) -> list[str]:
        return await self._call(lambda each: _helper(each).block_digests(file_range, block_bytes))

    async def reuse_blocks(
        self, old_range: FileRange, block_bytes: int, digests: Sequence[str], partial: str
    ) -> list[int]:
        return await self._call(
            lambda session: _helper(session).reuse_blocks(old_range, block_bytes, digests, partial)
        )

    async def stamp_files(self, stamps: Sequence[Stamp]) -> list[PublishResult | None]:
        return await self._call(lambda session: _helper(session).stamp_files(stamps))

    async def weigh(self, folders: Sequence[str], enough: int) -> int:
        return await self._call(lambda session: _helper(session).weigh(folders, enough))

    async def make_folder(self, path: str, mode: int) -> None:
        await self._call(lambda c: c.sftp.run(c.sftp.io.writer.make_folder(path, mode)))

    async def make_link(self, text: str, path: str) -> None:
        async def again(session: RemoteSession) -> None:
            if not ((found := await self.find(path)) and found.link == text):
                await session.sftp.make_link(text, path)

        await self._call(lambda session: session.sftp.make_link(text, path), again)

    async def birth(self, path: str) -> int | None:
        return await self._call(lambda session: session.client.birth(path))

    async def list_leftovers(self, folder: str) -> list[Entry]:
        return await self._call(lambda session: session.client.list_leftovers(folder))

    async def open_files(self) -> OpenFiles:
        return await self._call(lambda session: session.client.open_files())

    async def activities(self, paths: Sequence[str]) -> list[Activity | None]:
        return await self._call(lambda session: session.client.activities(paths))

    async def read(self, file_range: FileRange) -> bytes:
        return await self._call(lambda session: session.sftp.read(file_range))

    async def write_new(self, path: str, data: bytes) -> None:
        def write(session: RemoteSession) -> Awaitable[None]:
            return session.sftp.run(session.sftp.io.writer.write_new(path, data))

        async def again(session: RemoteSession) -> None:
            await self.remove(path)
            await write(session)

        await self._call(write, again)

    async def hold(self, partial: str, mode: int | None = None) -> None:
        async def again(session: RemoteSession) -> None:
            if mode is not None:  # it is still empty, and may not be ours to open a second time
                await self.remove(partial)
            await session.client.hold(partial, mode)

        await self._call(lambda session: session.client.hold(partial, mode), again)

    async def sync(self, partial: str) -> None:
        await self._call(lambda session: session.client.sync(partial))

    async def release(self, partial: str) -> None:
        await self._call(lambda session: session.client.release(partial))

    async def check_replaceable(self, path: str) -> None:
        await self._call(lambda session: session.client.check_replaceable(path))

    async def check_removable(self, path: str, file: Entry) -> None:
        await self.check_replaceable(path)
        if not self.is_exact:
            process = await self._call(lambda session: session.sftp.process())
            if not process.surely_may_write(file):
                raise self.error(FailureReason.UNWRITABLE, path, os.strerror(errno.EACCES))

    async def set_attributes(self, path: str, mode: int | None, mtime: int | None) -> None:
        await self._call(lambda c: c.sftp.change(wire.SETSTAT, path, wire.attributes(mode, mtime)))

    async def rename(self, source: str, path: str) -> None:
        async def rename(session: RemoteSession) -> None:
            if not await session.sftp.run(session.sftp.io.writer.rename(source, path)):
                raise self.error(FailureReason.UNWRITABLE, path, os.strerror(errno.EACCES))

        async def again(session: RemoteSession) -> None:
            if await self.find(source):
                await rename(session)

        await self._call(rename, again)

    async def publish(self, partial: str, write: Write) -> PublishResult | None:
        async def again(session: RemoteSession) -> PublishResult | None:
            if not await self.find(partial):
                return None
            return await session.client.publish(partial, write)

        return await self._call(lambda session: session.client.publish(partial, write), again)

    async def _remove(self, path: str) -> None:
        await self._call(lambda session: session.sftp.change(wire.REMOVE, path))

    async def boundaries(self, folder: str, names: Sequence[str]) -> list[str]:
        def ask(session: RemoteSession) -> Awaitable[list[str]]:
            if session.helper:
                return session.helper.boundaries(folder, names)
            return removing.boundaries(session.sftp, folder, names)

        return await self._call(ask)

    async def mountinfo(self) -> bytes:
        return await self._call(lambda session: session.sftp.mountinfo())

    async def remove_entries(self, folder: str, entries: Sequence[Entry], unlock: bool) -> Failures:
        def ask(session: RemoteSession) -> Awaitable[Failures]:
            if session.helper:
                return session.helper.remove_entries(folder, entries, unlock)
            return removing.remove_entries(session.sftp, folder, entries, unlock)

        return await self._call(ask)

    async def free_bytes(self, folder: str) -> int | None:
        space = await self._call(lambda c: c.sftp.run(c.sftp.io.writer.space(folder)))
        return space.free_bytes

    async def digests(self, ranges: Sequence[FileRange]) -> list[str | None]:
        return await self._call(lambda session: session.client.digests(ranges))
