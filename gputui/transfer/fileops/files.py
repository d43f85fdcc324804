"""Lists, reads and renames files, both on this machine and in the helper on a server.

The modules that make up the helper must run on Python 3.6, use only the standard library, and
import nothing slow. They report an error as a fault, which is a plain tuple: a value of
`FailureReason`, the path, and the system's message.
"""

import errno
import os
import stat
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator, Sequence

    Data = bytes | memoryview
    Fault = tuple[str, str, str]
    FaultOf = Callable[[OSError, str], Fault]
    Read = tuple[str, int, int]  # path, size, fingerprint
    Write = tuple[str, int, int | None, int]  # path, mode, mtime to set, flags
    FileRange = tuple[str, int, int]  # path, offset, count
    Row = tuple[str, int, int, int, int, int, int, str | None]  # the first fields of Entry

PARTIAL_SUFFIX = ".gputui-part"
SO_FAR_MARK = ".gputui-so-far"
# Flags of a file to write.
EXACT_MODE = 1  # the umask does not apply, nor does the mode of a file that it replaces
REPLACES = 2  # a regular file has its name
HARD_LINKED = 4  # the file that it replaces has other names too
OVER_LINK = 8  # a symbolic link has its name
MAY_EXIST = 16  # a file may have taken its name since the folder was listed
# In place of a fingerprint: the file may have changed, as long as it has not shrunk.
MAY_GROW = -1
# Files under /proc claim to be empty, so they are read to their end, up to this limit.
MAX_UNSIZED_BYTES = 64 << 20

_WINDOWS = sys.platform == "win32"
_BINARY = getattr(os, "O_BINARY", 0)
# A file may have become a pipe since it was listed, and opening that must not hang.
READING = os.O_RDONLY | _BINARY | getattr(os, "O_NONBLOCK", 0)
WRITING = os.O_WRONLY | _BINARY | getattr(os, "O_NOFOLLOW", 0)
CREATING = WRITING | os.O_CREAT | os.O_EXCL
_SCANNER_WAIT_S = 10.0
_62_BITS = 0x3FFFFFFFFFFFFFFF
_MAX_NAMES_SEARCHED = 100_000


class FaultError(Exception):
    """An error that is not the system's. Its arguments are a fault."""


def reading_fault(error: OSError, path: str) -> "Fault":
    """Returns the fault for an error in reading `path`."""
    missing = isinstance(error, (FileNotFoundError, NotADirectoryError))
    reason = "unreadable" if isinstance(error, PermissionError) else "read-failed"
    return "missing" if missing else reason, path, error.strerror or str(error)


def writing_fault(error: OSError, path: str) -> "Fault":
    """Returns the fault for an error in writing `path`."""
    full = error.errno in (errno.ENOSPC, errno.EDQUOT)
    return "disk-full" if full else "unwritable", path, error.strerror or str(error)


def partial_stem(name: str) -> str:
    """Returns the start of a partial file's name, short enough to add the tag and the suffix."""
    return name if len(name.encode("utf-8", "replace")) <= 100 else name[:40]


def fingerprint_of(found: os.stat_result) -> int:
    # Unlike mtime, ctime cannot be set back; but on Windows it is the time of creation.
    return (found.st_mtime_ns + (0 if _WINDOWS else found.st_ctime_ns)) & _62_BITS


def version_id(path: str) -> int:
    """Returns the `Entry.version_id` of the file at this path."""
    found = os.lstat(path)
    return fingerprint_of(found) ^ (found.st_ino & _62_BITS)


def row_of(name: str, found: os.stat_result, link: "str | None") -> "Row":
    # Windows calls everything writable by all.
    mode = found.st_mode & ~0o022 if _WINDOWS else found.st_mode
    mtime, inode = found.st_mtime_ns // 10**9, found.st_ino & _62_BITS
    return name, mode, found.st_size, mtime, fingerprint_of(found), inode, found.st_nlink, link


def stat_row(path: str, name: str = "") -> "Row":
    """Returns the fields of an Entry. A link is followed unless it is broken."""
    found = os.lstat(path)
    if not stat.S_ISLNK(found.st_mode):
        return row_of(name, found, None)
    link = os.readlink(path)
    try:
        return row_of(name, os.stat(path), link)
    except OSError:
        return row_of(name, found, link)


def unreadable_row(name: str) -> "Row":
    """Returns the row for a name that could not be read. A stat of it tells the reason."""
    return name, stat.S_IFLNK, 0, 0, 0, 0, 1, ""


def scan(folder: str) -> "Iterator[Row]":
    """Lists a folder as rows for `Entry`."""
    with os.scandir(folder) as entries:
        for entry in entries:
            try:
                # On Windows a folder's own record of a file can be out of date.
                if _WINDOWS or entry.is_symlink():
                    yield stat_row(entry.path, entry.name)
                else:
                    yield row_of(entry.name, entry.stat(), None)
            except OSError:
                yield unreadable_row(entry.name)


def leftovers(folder: str) -> "list[Row]":
    """Returns the partial files and the so-far files of a folder."""
    rows = []
    with os.scandir(folder) as entries:
        for _, entry in zip(range(_MAX_NAMES_SEARCHED), entries):
            if entry.name.endswith(PARTIAL_SUFFIX) or SO_FAR_MARK in entry.name:
                try:  # noqa: SIM105 (contextlib is slow to import)
                    rows.append(stat_row(entry.path, entry.name))
                except OSError:
                    pass
    return rows


def birth(path: str) -> "int | None":
    """Returns the creation time in nanoseconds, if the file system has one.

    An inode number could not identify a folder, because ext4 reuses them at once.
    """
    if sys.platform != "linux":
        found = os.stat(path)
        return int(getattr(found, "st_birthtime", found.st_ctime if _WINDOWS else 0) * 1e9) or None
    try:
        import ctypes

        statx = ctypes.CDLL(None).statx
    except (ImportError, OSError, AttributeError):
        return None
    import struct

    at_cwd, birth_time, record = -100, 0x800, ctypes.create_string_buffer(256)
    if statx(at_cwd, os.fsencode(path), 0, birth_time, record):
        return None
    known, seconds, nanoseconds = struct.unpack_from("I76xqI", record)
    return (seconds * 10**9 + nanoseconds if known & birth_time else 0) or None


def has_changed(descriptor: int, size: int, fingerprint: int) -> bool:
    """Whether an open file differs from its listing. With MAY_GROW it may have grown."""
    now = os.fstat(descriptor)
    if fingerprint == MAY_GROW:
        return now.st_size < size
    return now.st_size != size or (size > 0 and fingerprint_of(now) != fingerprint)


def _read_on(descriptor: int, start: bytes, limit: int) -> bytes:
    parts, count = [start], len(start)
    while parts[-1] and count <= limit:
        parts.append(os.read(descriptor, 1 << 16))
        count += len(parts[-1])
    return b"".join(parts)


def read_files(reads: "Sequence[Read]") -> "tuple[list[bytes], dict[int, Fault]]":
    """Reads whole files, and checks afterwards that each is unchanged.

    One with a fault is empty.
    """
    blobs, faults, allowance = [], {}, MAX_UNSIZED_BYTES
    for index, (path, size, fingerprint) in enumerate(reads):
        data = b""
        try:
            descriptor = os.open(path, READING)
            try:
                data = os.read(descriptor, size or 1)
                if len(data) != size:
                    data = _read_on(descriptor, data, size + allowance)
                if has_changed(descriptor, size, fingerprint):
                    faults[index], data = ("changed", path, ""), b""
                elif len(data) > size + allowance:
                    faults[index], data = ("special-file", path, ""), b""
                elif not size:
                    allowance -= len(data)
            finally:
                os.close(descriptor)
        except OSError as error:
            faults[index], data = reading_fault(error, path), b""
        blobs.append(data)
    return blobs, faults


def read_range(read: "Read", offset: int, count: int) -> "tuple[bytes, Fault | None]":
    path, size, fingerprint = read
    try:
        with open(os.open(path, READING), "rb") as file:
            file.seek(offset)
            data = file.read(count)
            if len(data) < count or has_changed(file.fileno(), size, fingerprint):
                return b"", ("changed", path, "")
    except OSError as error:
        return b"", reading_fault(error, path)
    return data, None


def set_attributes(path: str, mode: "int | None", mtime: "int | None") -> None:
    if mtime is not None:
        os.utime(path, (mtime, mtime))
    if mode is not None:
        os.chmod(path, mode)


def _is_read_only_on_windows(path: str) -> bool:
    """Whether this is a read-only file on Windows, which can be neither replaced nor removed."""
    return _WINDOWS and os.path.isfile(path) and not os.stat(path).st_mode & stat.S_IWUSR


def remove(path: str) -> None:
    if _is_read_only_on_windows(path):
        os.chmod(path, stat.S_IRUSR | stat.S_IWUSR)
    os.unlink(path)


def rename(source: str, target: str, replace: "Callable[[str, str], None] | None" = None) -> None:
    """Renames over the target, even a read-only one. The caller decides whether that is allowed."""
    if not _WINDOWS:
        return os.replace(source, target)
    if not _is_read_only_on_windows(target):
        return _retry_while_scanned(replace or os.replace, source, target)
    mode = stat.S_IMODE(os.stat(target).st_mode)
    os.chmod(target, mode | stat.S_IWUSR)
    try:
        return _retry_while_scanned(replace or os.replace, source, target)
    except OSError:
        os.chmod(target, mode)
        raise


def _retry_while_scanned(replace: "Callable[[str, str], None]", source: str, target: str) -> None:
    """Retries a rename, because on Windows a virus scanner holds a new file for a moment."""
    waited_s = 0.0
    while True:
        try:
            return replace(source, target)
        except PermissionError:
            if waited_s > _SCANNER_WAIT_S:
                raise
            time.sleep(0.1)
            waited_s += 0.1


def digests(ranges: "Sequence[FileRange]") -> "list[str | None]":
    """Returns the SHA-256 of each range, or None for one that cannot be read."""
    import hashlib

    found: "list[str | None]" = []
    for path, offset, count in ranges:
        digest = hashlib.sha256()
        try:
            with open(os.open(path, READING), "rb") as file:
                file.seek(offset)
                for done in range(0, count, 1 << 20):
                    digest.update(file.read(min(count - done, 1 << 20)))
            found.append(digest.hexdigest())
        except OSError:
            found.append(None)
    return found
