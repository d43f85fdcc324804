"""The packets of SFTP version 3 (draft-ietf-secsh-filexfer-02), and OpenSSH's extensions."""

import re
import struct
from typing import NamedTuple

from gputui.transfer.types.entry import Entry
from gputui.transfer.types.failure import Failure, FailureReason, TransferError

INIT, VERSION, OPEN, CLOSE, READ, WRITE, LSTAT, FSTAT, SETSTAT, FSETSTAT = range(1, 11)
OPENDIR, READDIR, REMOVE, MKDIR, REALPATH, STAT, RENAME = 11, 12, 13, 14, 16, 17, 18
RMDIR, READLINK, SYMLINK = 15, 19, 20
STATUS, HANDLE, DATA, NAME, ATTRS = 101, 102, 103, 104, 105
EXTENDED, EXTENDED_REPLY = 200, 201

STATUS_OK, STATUS_EOF, STATUS_NO_SUCH_FILE, STATUS_PERMISSION_DENIED, STATUS_FAILURE = range(5)
STATUS_UNSUPPORTED = 8
NOT_ALLOWED = (STATUS_PERMISSION_DENIED, STATUS_UNSUPPORTED)
FOR_READING, FOR_WRITING, CREATE, TRUNCATE, EXCLUSIVE = 1, 2, 8, 16, 32

LIMITS = "limits@openssh.com"
EXPAND_PATH = "expand-path@openssh.com"
POSIX_RENAME = "posix-rename@openssh.com"
STATVFS = "statvfs@openssh.com"
FSYNC = "fsync@openssh.com"
COPY_DATA = "copy-data"

# Every server must accept the first; OpenSSH announces the second.
SAFE_CHUNK_BYTES = 32_768
MAX_CHUNK_BYTES = 261_120

_HAS_SIZE, _HAS_OWNER, _HAS_MODE, _HAS_TIMES, _HAS_EXTENSIONS = 1, 2, 4, 8, 0x80000000
_USUAL = _HAS_SIZE | _HAS_OWNER | _HAS_MODE | _HAS_TIMES
_USUAL_FIELDS = struct.Struct(">QIII4xI")
# Only the `ls -l` line of a listing tells how many names a file has.
_HARD_LINKS = re.compile(rb"\S{10,11} +(\d{1,9}) ")
_U32 = struct.Struct(">I")
_EXTENT = struct.Struct(">QI")


class ServerFeatures(NamedTuple):
    """The extensions and limits that a server has announced."""

    extensions: frozenset[str] = frozenset()
    read_bytes: int = SAFE_CHUNK_BYTES
    write_bytes: int = SAFE_CHUNK_BYTES
    max_open_files: int = 256

    @property
    def is_recent_openssh(self) -> bool:
        return {LIMITS, EXPAND_PATH} <= self.extensions and "versions" not in self.extensions


class DiskSpace(NamedTuple):
    """The free space of a file system. A field is None if the server does not report it."""

    free_bytes: int | None = None
    free_inodes: int | None = None
    is_read_only: bool = False


def string(value: bytes) -> bytes:
    """Returns the bytes with their length in front, as SFTP sends a string."""
    return _U32.pack(len(value)) + value


def path(value: str) -> bytes:
    """Returns a path or other text as an SFTP string."""
    # Remote names are bytes; surrogateescape carries those that are not UTF-8 there and back.
    return string(value.encode("utf-8", "surrogateescape"))


def attributes(
    mode: int | None = None,
    mtime: int | None = None,
    size: int | None = None,
    owner: tuple[int, int] | None = None,
) -> bytes:
    """Returns an ATTRS structure with the fields that are given."""
    flags, fields = 0, b""
    if size is not None:
        flags, fields = _HAS_SIZE, size.to_bytes(8)
    if owner is not None:
        flags, fields = flags | _HAS_OWNER, fields + b"".join(map(_U32.pack, owner))
    if mode is not None:
        flags, fields = flags | _HAS_MODE, fields + _U32.pack(mode)
    if mtime is not None:
        flags, fields = flags | _HAS_TIMES, fields + 2 * _U32.pack(min(max(mtime, 0), 0xFFFFFFFF))
    return _U32.pack(flags) + fields


def opening(remote_path: str, flags: int, mode: int | None = None) -> bytes:
    """Returns the body of an OPEN request."""
    return path(remote_path) + _U32.pack(flags) + attributes(mode)


def extent(offset: int, length: int) -> bytes:
    """Returns the offset and length fields of a READ or WRITE request."""
    return _EXTENT.pack(offset, length)


def copying(source: bytes, target: bytes, offset: int, count: int) -> bytes:
    """Returns a request to copy a range of one open file to the same place in another."""
    position = offset.to_bytes(8)
    return path(COPY_DATA) + source + position + count.to_bytes(8) + target + position


class Reply:
    """A cursor over one reply. It borrows its bytes: read it before the callback returns."""

    __slots__ = ("_body", "_position", "kind")

    def __init__(self, kind: int, body: memoryview) -> None:
        self.kind = kind
        self._body = body
        self._position = 0

    @property
    def exhausted(self) -> bool:
        return self._position >= len(self._body)

    def _take(self, count: int) -> memoryview:
        start, self._position = self._position, self._position + count
        if self._position > len(self._body):
            raise TransferError(FailureReason.PROTOCOL, detail="truncated reply")
        return self._body[start : self._position]

    def rest(self) -> memoryview:
        return self._body[self._position :]

    def u32(self) -> int:
        return int.from_bytes(self._take(4))

    def u64(self) -> int:
        return int.from_bytes(self._take(8))

    def blob(self) -> memoryview:
        return self._take(self.u32())

    def text(self) -> str:
        return str(self.blob(), "utf-8", "surrogateescape")

    def handle(self) -> bytes:
        """Reads a file handle, in the form in which it is sent back."""
        return string(bytes(self.blob()))

    def entry(self, name: str = "", hard_links: int = 1) -> Entry:
        """Reads file attributes.

        The fingerprint is the time in whole seconds, which is all SFTP has.
        """
        flags = self.u32()
        if flags == _USUAL:
            size, uid, gid, mode, mtime = _USUAL_FIELDS.unpack(self._take(_USUAL_FIELDS.size))
            return Entry(name, mode & 0xFFFF, size, mtime, mtime, 0, hard_links, None, (uid, gid))
        size = self.u64() if flags & _HAS_SIZE else 0
        owner = (self.u32(), self.u32()) if flags & _HAS_OWNER else None
        mode = self.u32() & 0xFFFF if flags & _HAS_MODE else 0
        mtime = self.u64() & 0xFFFFFFFF if flags & _HAS_TIMES else None
        for _ in range(2 * self.u32() if flags & _HAS_EXTENSIONS else 0):
            self.blob()
        return Entry(name, mode, size, mtime, mtime or 0, 0, hard_links, None, owner)

    def entries(self) -> list[Entry]:
        entries = []
        for _ in range(self.u32()):
            name = self.text()
            counted = _HARD_LINKS.match(self.blob())
            entries.append(self.entry(name, int(counted[1]) if counted else 1))
        return entries

    def first_name(self) -> str | None:
        """Reads the path in an answer to REALPATH or READLINK."""
        return self.text() if self.kind == NAME and self.u32() else None

    def space(self) -> DiskSpace:
        """Reads an answer to STATVFS. Some file systems report no blocks or no inodes at all."""
        if self.kind != EXTENDED_REPLY:
            return DiskSpace()
        fields = [self.u64() for _ in range(10)]  # as in statvfs(3)
        _, block_bytes, blocks, _, free_blocks, inodes, _, free_inodes, _, flags = fields
        free_bytes = block_bytes * free_blocks if blocks else None
        return DiskSpace(free_bytes, free_inodes if inodes else None, bool(flags & 1))

    @property
    def status(self) -> int | None:
        is_status = self.kind == STATUS and len(self._body) >= 4
        return int.from_bytes(self._body[:4]) if is_status else None

    def failure(self, remote_path: str, host: str, writing: bool = False) -> Failure:
        """Returns the failure that this reply stands for, when another was expected."""
        if self.status in (None, STATUS_OK):
            detail = f"unexpected reply {self.kind}"
            return Failure(FailureReason.PROTOCOL, remote_path, detail, host)
        reason = {
            STATUS_NO_SUCH_FILE: FailureReason.MISSING,
            STATUS_PERMISSION_DENIED: FailureReason.UNREADABLE,
        }.get(self.u32(), FailureReason.READ_FAILED)
        detail = "" if self.exhausted else self.text()[:200]
        return Failure(FailureReason.UNWRITABLE if writing else reason, remote_path, detail, host)

    def expect(self, kind: int, remote_path: str, host: str, writing: bool = False) -> "Reply":
        """Returns itself if it is of that kind and no error status. Otherwise it raises why not."""
        if self.kind != kind or (kind == STATUS and self.status != STATUS_OK):
            raise TransferError.of(self.failure(remote_path, host, writing))
        return self

    def detached(self) -> "Reply":
        """Returns a copy that outlives the callback."""
        return Reply(self.kind, memoryview(bytes(self._body)))
