"""The packets of SFTP version 3 (draft-ietf-secsh-filexfer-02)."""

import stat
import struct
from dataclasses import dataclass

from transfer.failure import Reason, TransferError

INIT, VERSION, OPEN, CLOSE, READ = 1, 2, 3, 4, 5
FSTAT, OPENDIR, READDIR, REALPATH, STAT = 8, 11, 12, 16, 17
STATUS, HANDLE, DATA, NAME, ATTRS = 101, 102, 103, 104, 105
EXTENDED, EXTENDED_REPLY = 200, 201

STATUS_EOF, STATUS_NO_SUCH_FILE, STATUS_PERMISSION_DENIED = 1, 2, 3

# Every server must accept the first; OpenSSH announces the second.
SAFE_READ_BYTES = 32_768
MAX_READ_BYTES = 261_120

_HAS_SIZE, _HAS_OWNER, _HAS_MODE, _HAS_TIMES, _HAS_EXTENSIONS = 1, 2, 4, 8, 0x80000000
_FOR_READING = struct.pack(">II", 1, 0)
_U32 = struct.Struct(">I")
_U64 = struct.Struct(">Q")
_SPAN = struct.Struct(">QI")


@dataclass(frozen=True, slots=True)
class Attributes:
    size: int | None = None
    mode: int | None = None
    mtime: int | None = None

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.mode or 0)

    @property
    def is_file(self) -> bool:
        return stat.S_ISREG(self.mode or 0)

    @property
    def is_link(self) -> bool:
        return stat.S_ISLNK(self.mode or 0)


def string(value: bytes) -> bytes:
    return _U32.pack(len(value)) + value


def path(value: str) -> bytes:
    # Remote names are bytes; surrogateescape carries those that are not UTF-8 there and back.
    return string(value.encode("utf-8", "surrogateescape"))


def open_for_reading(remote_path: str) -> bytes:
    return path(remote_path) + _FOR_READING


def span(offset: int, length: int) -> bytes:
    return _SPAN.pack(offset, length)


class Reply:
    """A cursor over one reply. It borrows its bytes: read it before the callback returns."""

    __slots__ = ("_at", "_body", "kind")

    def __init__(self, kind: int, body: memoryview) -> None:
        self.kind = kind
        self._body = body
        self._at = 0

    @property
    def exhausted(self) -> bool:
        return self._at >= len(self._body)

    def _take(self, count: int) -> memoryview:
        start, self._at = self._at, self._at + count
        if self._at > len(self._body):
            raise TransferError(Reason.PROTOCOL, detail="truncated reply")
        return self._body[start : self._at]

    def u32(self) -> int:
        return int.from_bytes(self._take(4))

    def u64(self) -> int:
        return int.from_bytes(self._take(_U64.size))

    def blob(self) -> memoryview:
        return self._take(self.u32())

    def text(self) -> str:
        return str(self.blob(), "utf-8", "surrogateescape")

    def attributes(self) -> Attributes:
        flags = self.u32()
        size = self.u64() if flags & _HAS_SIZE else None
        if flags & _HAS_OWNER:
            self._take(8)
        mode = self.u32() & 0xFFFF if flags & _HAS_MODE else None
        mtime = None
        if flags & _HAS_TIMES:
            self._take(4)
            mtime = self.u32()
        if flags & _HAS_EXTENSIONS:
            for _ in range(2 * self.u32()):
                self.blob()
        return Attributes(size, mode, mtime)

    def names(self) -> list[tuple[str, Attributes]]:
        entries = []
        for _ in range(self.u32()):
            name = self.text()
            self.blob()  # the `ls -l` line
            entries.append((name, self.attributes()))
        return entries

    @property
    def is_eof(self) -> bool:
        return self.kind == STATUS and int.from_bytes(self._body[:4]) == STATUS_EOF

    def expect(self, kind: int, remote_path: str) -> "Reply":
        if self.kind != kind:
            raise self.as_error(remote_path)
        return self

    def as_error(self, remote_path: str) -> TransferError:
        """What it means that this is not the reply that was hoped for."""
        if self.kind != STATUS:
            return TransferError(Reason.PROTOCOL, remote_path, f"unexpected reply {self.kind}")
        reason = {
            STATUS_NO_SUCH_FILE: Reason.MISSING,
            STATUS_PERMISSION_DENIED: Reason.UNREADABLE,
        }.get(self.u32(), Reason.SERVER_ERROR)
        return TransferError(reason, remote_path, "" if self.exhausted else self.text()[:200])

    def detached(self) -> "Reply":
        """A copy that outlives the callback."""
        return Reply(self.kind, memoryview(bytes(self._body)))
