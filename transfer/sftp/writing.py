"""SFTP jobs that write. The status of every request is checked, a close's too."""

import posixpath

from transfer.failure import Failure, Reason, TransferError
from transfer.helper import files
from transfer.mover import Write
from transfer.sftp import wire
from transfer.sftp.jobs import Steps
from transfer.sftp.session import Body, Session

# SFTP 3 says only "Failure" of a full disk, so we ask what is left.
_FULL_BELOW_BYTES = 4 << 20


class Writing:
    def __init__(self, session: Session, host: str, abilities: wire.Abilities) -> None:
        self._session = session
        self._host = host
        self._abilities = abilities

    def write_range(self, partial: str, offset: int, data: bytes) -> Steps[None]:
        (reply,) = yield [(wire.OPEN, wire.opening(partial, wire.FOR_WRITING))]
        yield from self._check([reply], partial, wire.HANDLE)
        yield from self._check((yield self._writes(reply.handle(), offset, data)), partial)

    def write_file(self, write: Write, data: bytes, partial_name: str) -> Steps[Failure | None]:
        path, mode, mtime, flags = write
        folder = posixpath.dirname(path)
        partial = posixpath.join(folder, partial_name)
        if flags & files.GUARDED:
            yield from self.check_writable(path)
        handle = yield from self._create(partial, mode)
        requests = self._writes(handle, 0, data)
        count, exact = len(requests), mode if flags & files.EXACT_MODE else None
        if exact is not None or mtime is not None:
            requests.append((wire.SETSTAT, wire.path(partial) + wire.attributes(exact, mtime)))
        try:
            replies = yield requests
            yield from self._check(replies[:count], path)
            yield from self.publish(partial, path)
        except TransferError:
            yield [(wire.REMOVE, wire.path(partial))]
            raise
        if any(reply.status != wire.STATUS_OK for reply in replies[count:]):
            return Failure(Reason.ATTRIBUTES_REFUSED, path, host=self._host)
        return None

    def _writes(self, handle: bytes, offset: int, data: bytes) -> list[tuple[int, Body]]:
        step, view = self._abilities.write_bytes, memoryview(data)
        chunks = ((offset + at, view[at : at + step]) for at in range(0, len(data), step))
        writes: list[tuple[int, Body]] = [
            (wire.WRITE, (handle, wire.span(at, len(chunk)), chunk)) for at, chunk in chunks
        ]
        return [*writes, (wire.CLOSE, handle)]

    def _create(self, partial: str, mode: int) -> Steps[bytes]:
        flags = wire.FOR_WRITING | wire.CREATE | wire.EXCLUSIVE
        (reply,) = yield [(wire.OPEN, wire.opening(partial, flags, mode))]
        yield from self._check([reply], posixpath.dirname(partial) or ".", wire.HANDLE)
        return reply.handle()

    def create(self, partial: str, mode: int) -> Steps[None]:
        handle = yield from self._create(partial, mode)
        yield from self._check((yield [(wire.CLOSE, handle)]), partial)

    def check_writable(self, path: str) -> Steps[None]:
        (reply,) = yield [(wire.OPEN, wire.opening(path, wire.FOR_WRITING))]
        if reply.kind == wire.HANDLE:
            self._session.request(wire.CLOSE, reply.handle(), lambda reply: None)
        elif reply.status == wire.STATUS_PERMISSION_DENIED:
            raise TransferError.of(reply.failure(path, self._host, writing=True))

    def sync(self, partial: str) -> Steps[None]:
        if wire.FSYNC in self._abilities.extensions:
            (reply,) = yield [(wire.OPEN, wire.opening(partial, wire.FOR_WRITING))]
            yield from self._check([reply], partial, wire.HANDLE)
            handle = reply.handle()
            replies = yield [(wire.EXTENDED, wire.path(wire.FSYNC) + handle), (wire.CLOSE, handle)]
            yield from self._check(replies, partial)

    def publish(self, partial: str, path: str) -> Steps[None]:
        names = wire.path(partial) + wire.path(path)
        if wire.POSIX_RENAME in self._abilities.extensions:
            replies = yield [(wire.EXTENDED, wire.path(wire.POSIX_RENAME) + names)]
            return (yield from self._check(replies, path))
        replies = yield [(wire.RENAME, names)]
        if replies[0].status != wire.STATUS_OK:
            # A plain rename replaces nothing. The old file steps aside, so that it can come back.
            aside = wire.path(partial.removesuffix(files.PARTIAL_SUFFIX) + ".gputui-old")
            yield from self._check((yield [(wire.RENAME, wire.path(path) + aside)]), path)
            replies = yield [(wire.RENAME, names)]
            worked = replies[0].status == wire.STATUS_OK
            yield [(wire.REMOVE, aside) if worked else (wire.RENAME, aside + wire.path(path))]
        return (yield from self._check(replies, path))

    def free_bytes(self, folder: str) -> Steps[int | None]:
        if wire.STATVFS not in self._abilities.extensions:
            return None
        (reply,) = yield [(wire.EXTENDED, wire.path(wire.STATVFS) + wire.path(folder))]
        return reply.free_bytes()

    def _check(self, replies: list[wire.Reply], path: str, kind: int | None = None) -> Steps[None]:
        """Of requests that write."""
        for reply in replies:
            if reply.status == wire.STATUS_OK if kind is None else reply.kind == kind:
                continue
            if reply.status == wire.STATUS_FAILURE:
                free = yield from self.free_bytes(path if kind else posixpath.dirname(path) or ".")
                if free is not None and free < _FULL_BELOW_BYTES:
                    raise TransferError(Reason.DISK_FULL, path, f"{free} bytes free", self._host)
            raise TransferError.of(reply.failure(path, self._host, writing=True))
