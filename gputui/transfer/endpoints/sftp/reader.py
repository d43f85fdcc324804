"""SFTP jobs that read."""

from gputui.transfer.endpoints.protocol import wire
from gputui.transfer.endpoints.protocol.session import Body
from gputui.transfer.endpoints.sftp import rclone
from gputui.transfer.endpoints.sftp.handles import HandleLimiter
from gputui.transfer.endpoints.sftp.jobs import Steps
from gputui.transfer.fileops import files
from gputui.transfer.types.data_io import Read
from gputui.transfer.types.entry import Entry
from gputui.transfer.types.failure import FailureReason, TransferError


class SftpReader:
    """Makes the jobs that read files, and that check that the files did not change meanwhile."""

    def __init__(self, handles: HandleLimiter, host: str, features: wire.ServerFeatures) -> None:
        self._handles = handles
        self._host = host
        self._features = features

    def open(self, path: str) -> Steps[bytes]:
        (reply,) = yield [(wire.OPEN, wire.opening(path, wire.FOR_READING))]
        return reply.expect(wire.HANDLE, path, self._host).handle()

    def open_folder(self, path: str) -> Steps[bytes]:
        (reply,) = yield [(wire.OPENDIR, wire.path(path))]
        return reply.expect(wire.HANDLE, path, self._host).handle()

    def read_whole(self, read: Read) -> Steps[bytes]:
        """Reads a small file. One listed as empty is read to its end, as files under /proc need."""
        path, size, _ = read
        handle, wanted = (yield from self.open(path)), size
        try:
            data, now = yield from self._fetch(handle, path, 0, wanted or 1)
            while not size and len(data) >= (wanted or 1) and not now.size:
                if (wanted := 2 * len(data) + wire.SAFE_CHUNK_BYTES) > 2 * files.MAX_UNSIZED_BYTES:
                    raise TransferError(FailureReason.SPECIAL_FILE, path, host=self._host)
                more, now = yield from self._fetch(handle, path, len(data), wanted - len(data))
                data += more
            if size and rclone.is_like(self._features, now):  # its status may be from a cache
                is_at_end = size <= self._features.read_bytes  # several reads may be out of order
                if not (yield from rclone.ends_at(handle, size, is_at_end)):
                    raise TransferError(FailureReason.CHANGED, path, host=self._host)
        except TransferError:
            yield [(wire.CLOSE, handle)]
            raise
        self._handles.close(handle)
        self._check_unchanged(read, now)
        return data

    def read_open(self, handle: bytes, read: Read, offset: int, count: int) -> Steps[bytes]:
        """Reads a range of a file that is open already."""
        path, _, _ = read
        data, now = yield from self._fetch(handle, path, offset, count)
        self._check_unchanged(read, now)
        if len(data) < count:
            raise TransferError(FailureReason.CHANGED, path, host=self._host)
        return data

    def _check_unchanged(self, read: Read, now: Entry) -> None:
        path, size, fingerprint = read
        if fingerprint == files.MAY_GROW:
            has_changed = now.size < size
        else:
            has_changed = now.size != size or (size > 0 and now.fingerprint != fingerprint)
        if has_changed:
            raise TransferError(FailureReason.CHANGED, path, host=self._host)

    def _fetch(
        self, handle: bytes, path: str, offset: int, count: int
    ) -> Steps[tuple[bytes, Entry]]:
        """Returns the data and the file's status after it.

        The data is short only at the end of the file.
        """
        step, end, got = self._features.read_bytes, offset + count, {}
        ranges = [(position, min(step, end - position)) for position in range(offset, end, step)]
        while True:
            # An FSTAT after the reads, on the same handle, shows whether the file changed under
            # them.
            reads: list[tuple[int, Body]] = [(wire.READ, handle + wire.extent(*s)) for s in ranges]
            *replies, last = yield [*reads, (wire.FSTAT, handle)]
            asked, ranges = ranges, []
            for (position, length), reply in zip(asked, replies, strict=True):
                if reply.status == wire.STATUS_EOF:
                    end = min(end, position)
                    continue
                got[position] = data = reply.expect(wire.DATA, path, self._host).blob()
                if not 0 < len(data) <= length:
                    detail = f"{len(data)} bytes for {length}"
                    raise TransferError(FailureReason.PROTOCOL, path, detail)
                if len(data) < length:
                    ranges.append((position + len(data), length - len(data)))
            if not ranges:
                whole = b"".join([got[position] for position in sorted(got) if position < end])
                return whole, last.expect(wire.ATTRS, path, self._host).entry()
