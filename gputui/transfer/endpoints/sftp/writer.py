"""SFTP jobs that write. The status of every request is checked, a close's too."""

import posixpath

from gputui.transfer.endpoints.protocol import wire
from gputui.transfer.endpoints.sftp.jobs import Requests, Steps
from gputui.transfer.fileops import files
from gputui.transfer.types.data_io import Data
from gputui.transfer.types.failure import FailureReason, TransferError

# SFTP 3 says only "Failure" of a full disk, so we ask what is left.
_FULL_BELOW_BYTES = 4 << 20


def folder_of(path: str) -> str:
    return posixpath.dirname(path) or "."


class SftpWriter:
    """Makes the requests and jobs that create, write and rename files."""

    def __init__(self, host: str, features: wire.ServerFeatures) -> None:
        self._host = host
        self._features = features

    def open(self, path: str, flags: int = 0) -> Steps[bytes]:
        (reply,) = yield [(wire.OPEN, wire.opening(path, wire.FOR_WRITING | flags))]
        return reply.expect(wire.HANDLE, path, self._host, writing=True).handle()

    def create(self, path: str, mode: int) -> Steps[bytes]:
        flags = wire.FOR_WRITING | wire.CREATE | wire.EXCLUSIVE
        (reply,) = yield [(wire.OPEN, wire.opening(path, flags, mode))]
        if reply.kind != wire.HANDLE:
            yield from self._explain(reply, path, FailureReason.NOT_CREATED, blamed=folder_of(path))
        return reply.handle()

    def write_new(self, path: str, data: bytes) -> Steps[None]:
        handle = yield from self.create(path, 0o666)
        requests = [*self.writes(handle, 0, data), *self.syncs(handle), (wire.CLOSE, handle)]
        yield from self.send(requests, path)

    def make_folder(self, path: str, mode: int) -> Steps[None]:
        (reply,) = yield [(wire.MKDIR, wire.path(path) + wire.attributes(mode))]
        if reply.status != wire.STATUS_OK:
            blamed = folder_of(path) if reply.status == wire.STATUS_FAILURE else path
            yield from self._explain(reply, path, FailureReason.NOT_CREATED, blamed)

    def writes(self, handle: bytes, offset: int, data: Data) -> Requests:
        """Returns the WRITE requests for some data, each within the server's size limit."""
        step, view = self._features.write_bytes, memoryview(data)
        chunks = ((offset + i, view[i : i + step]) for i in range(0, len(data), step))
        return [(wire.WRITE, (handle, wire.extent(at, len(chunk)), chunk)) for at, chunk in chunks]

    def syncs(self, handle: bytes) -> Requests:
        """Returns the request to sync a file, or no request if the server cannot."""
        can_sync = wire.FSYNC in self._features.extensions
        return [(wire.EXTENDED, wire.path(wire.FSYNC) + handle)] if can_sync else []

    def send(self, requests: Requests, path: str) -> Steps[None]:
        """Sends requests that write to an open file, and checks their replies."""
        yield from self.check(requests, (yield requests), path)

    def check(self, requests: Requests, replies: list[wire.Reply], path: str) -> Steps[None]:
        for (kind, _), reply in zip(requests, replies, strict=False):
            # An account may be denied fsync, and scp does without it.
            is_optional = kind == wire.EXTENDED and reply.status in wire.NOT_ALLOWED
            if reply.status != wire.STATUS_OK and not is_optional:
                yield from self._explain(reply, path, FailureReason.NOT_WRITTEN)

    def rename(self, source: str, path: str) -> Steps[bool]:
        """Renames over whatever has that name. Returns False if the account may not rename."""
        names = wire.path(source) + wire.path(path)
        is_atomic = wire.POSIX_RENAME in self._features.extensions
        if is_atomic:
            (reply,) = yield [(wire.EXTENDED, wire.path(wire.POSIX_RENAME) + names)]
        if not is_atomic or reply.status in wire.NOT_ALLOWED:
            (reply,) = yield [(wire.RENAME, names)]
            if reply.status == wire.STATUS_FAILURE:
                reply = yield from self._rename_via_backup(source, path)
        if reply.status != wire.STATUS_OK and reply.status not in wire.NOT_ALLOWED:
            yield from self._explain(reply, path, FailureReason.UNWRITABLE)
        return reply.status == wire.STATUS_OK

    def _rename_via_backup(self, source: str, path: str) -> Steps[wire.Reply]:
        """Replaces a file where a rename cannot.

        The old one is moved aside, so that it can come back.
        """
        aside = wire.path(source.removesuffix(files.PARTIAL_SUFFIX) + ".gputui-old")
        (reply,) = yield [(wire.RENAME, wire.path(path) + aside)]
        if reply.status == wire.STATUS_OK:
            (reply,) = yield [(wire.RENAME, wire.path(source) + wire.path(path))]
            worked = reply.status == wire.STATUS_OK
            yield [(wire.REMOVE, aside) if worked else (wire.RENAME, aside + wire.path(path))]
        return reply

    def space(self, folder: str) -> Steps[wire.DiskSpace]:
        if wire.STATVFS not in self._features.extensions:
            return wire.DiskSpace()
        (reply,) = yield [(wire.EXTENDED, wire.path(wire.STATVFS) + wire.path(folder))]
        return reply.space()

    def _explain(
        self, reply: wire.Reply, path: str, otherwise: FailureReason, blamed: str | None = None
    ) -> Steps[None]:
        """Raises the likely cause of a failed request about `path`.

        `otherwise` is for a bare "Failure" that nothing explains. `blamed` is the path to report,
        if that is another.
        """
        failure = reply.failure(blamed or path, self._host, writing=True)
        if reply.status != wire.STATUS_FAILURE:
            raise TransferError.of(failure)
        reason, detail, message = failure.reason, failure.detail, failure.detail.lower()
        space = yield from self.space(folder_of(path))
        if space.is_read_only:
            detail = "Read-only file system"
        elif space.free_bytes is not None and space.free_bytes < _FULL_BELOW_BYTES:
            reason, detail = FailureReason.DISK_FULL, f"{space.free_bytes} bytes free"
        elif space.free_inodes == 0 and otherwise is FailureReason.NOT_CREATED:
            reason = FailureReason.NO_INODES
        elif "quota" in message or "no space" in message:
            reason = FailureReason.DISK_FULL
        elif message in ("", "failure"):
            reason = otherwise
        raise TransferError(reason, failure.path, detail, self._host)
