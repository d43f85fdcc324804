"""SFTP jobs that read."""

from transfer.entry import Entry
from transfer.failure import Reason, TransferError
from transfer.helper import files
from transfer.mover import Data, Read
from transfer.sftp import wire
from transfer.sftp.jobs import Steps
from transfer.sftp.session import Body, Session


class Reading:
    def __init__(self, session: Session, host: str, abilities: wire.Abilities) -> None:
        self._session = session
        self._host = host
        self._abilities = abilities

    def read(self, read: Read, offset: int, count: int | None) -> Steps[Data]:
        """A count of None is for the whole file, which under /proc and /sys lies about its size."""
        path, size, stamp = read
        (reply,) = yield [(wire.OPEN, wire.opening(path, wire.FOR_READING))]
        handle = self._expect(reply, wire.HANDLE, path).handle()
        try:
            wanted = size if count is None else count
            data, now = yield from self._read_open(handle, path, offset, wanted or 1)
            while not size and count is None and len(data) >= (wanted or 1) and not now.size:
                if (wanted := 2 * len(data) + wire.SAFE_CHUNK_BYTES) > 2 * files.MAX_UNSIZED_BYTES:
                    raise TransferError(Reason.SPECIAL_FILE, path, host=self._host)
                more, now = yield from self._read_open(handle, path, len(data), wanted - len(data))
                data += more
        except TransferError:
            yield [(wire.CLOSE, handle)]
            raise
        self._session.request(wire.CLOSE, handle, lambda reply: None)
        if stamp == files.ANY_STAMP:
            changed = now.size < size
        else:
            changed = now.size != size or (size > 0 and now.stamp != stamp)
        if changed or len(data) < (count or 0):
            raise TransferError(Reason.CHANGED, path, host=self._host)
        return data

    def _read_open(
        self, handle: bytes, path: str, offset: int, count: int
    ) -> Steps[tuple[bytes, Entry]]:
        """Less than `count` only at the end of the file."""
        step, end, got = self._abilities.read_bytes, offset + count, {}
        spans = [(at, min(step, end - at)) for at in range(offset, end, step)]
        while True:
            # Behind the reads and on the same handle, FSTAT vouches for the bytes we got.
            reads: list[tuple[int, Body]] = [(wire.READ, handle + wire.span(*s)) for s in spans]
            *replies, last = yield [*reads, (wire.FSTAT, handle)]
            asked, spans = spans, []
            for (at, length), reply in zip(asked, replies, strict=True):
                if reply.status == wire.STATUS_EOF:
                    end = min(end, at)
                    continue
                got[at] = data = self._expect(reply, wire.DATA, path).blob()
                if not 0 < len(data) <= length:
                    raise TransferError(Reason.PROTOCOL, path, f"{len(data)} bytes for {length}")
                if len(data) < length:
                    spans.append((at + len(data), length - len(data)))
            if not spans:
                whole = b"".join([got[at] for at in sorted(got) if at < end])
                return whole, self._expect(last, wire.ATTRS, path).entry()

    def _expect(self, reply: wire.Reply, kind: int, path: str) -> wire.Reply:
        if reply.kind != kind:
            raise TransferError.of(reply.failure(path, self._host))
        return reply
