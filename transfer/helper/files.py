"""File operations in bulk. They run on this machine and, inside the helper, on the server.

So: Python 3.6, the standard library, and nothing that is slow to import. A fault is plain data:
a value of `Reason`, the path, and the system's words.
"""

import errno
import os
import stat
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

    Data = bytes | memoryview
    Fault = tuple[str, str, str]
    Read = tuple[str, int, int]  # path, size, stamp
    Write = tuple[str, int, int | None, int]  # path, mode, mtime to set, flags
    Span = tuple[str, int, int]  # path, offset, count
    Row = tuple[str, int, int, int, int, bool]  # as Entry

PARTIAL_SUFFIX = ".gputui-part"
# Flags of a file to write: the umask does not apply; a file is there, and must be writable.
EXACT_MODE, GUARDED = 1, 2
ANY_STAMP = -1
ATTRIBUTES_REFUSED = "attributes-refused"  # the one fault that leaves the file in place
# Files under /proc claim to be empty and are read to their end, but not without end.
MAX_UNSIZED_BYTES = 64 << 20

_WINDOWS = sys.platform == "win32"
_BINARY = getattr(os, "O_BINARY", 0)
# A file may have become a pipe since it was listed, and opening that must not hang.
READING = os.O_RDONLY | _BINARY | getattr(os, "O_NONBLOCK", 0)
WRITING = os.O_WRONLY | _BINARY | getattr(os, "O_NOFOLLOW", 0)
CREATING = WRITING | os.O_CREAT | os.O_EXCL
_SCANNER_WAIT_S = 10.0


def reading_fault(error: OSError, path: str) -> "Fault":
    missing = isinstance(error, (FileNotFoundError, NotADirectoryError))
    reason = "unreadable" if isinstance(error, PermissionError) else "read-failed"
    return "missing" if missing else reason, path, error.strerror or str(error)


def writing_fault(error: OSError, path: str) -> "Fault":
    full = error.errno in (errno.ENOSPC, errno.EDQUOT)
    return "disk-full" if full else "unwritable", path, error.strerror or str(error)


def stamp_of(found: os.stat_result) -> int:
    # Unlike mtime, ctime cannot be set back; but on Windows it is the time of creation.
    return (found.st_mtime_ns + (0 if _WINDOWS else found.st_ctime_ns)) & 0x3FFFFFFFFFFFFFFF


def _row(name: str, found: os.stat_result, is_link: bool) -> "Row":
    # Windows calls everything writable by all.
    mode = found.st_mode & ~0o022 if _WINDOWS else found.st_mode
    return name, mode, found.st_size, found.st_mtime_ns // 10**9, stamp_of(found), is_link


def look(path: str) -> "Row":
    found = os.lstat(path)
    is_link = stat.S_ISLNK(found.st_mode)
    try:
        return _row("", os.stat(path) if is_link else found, is_link)
    except OSError:
        return _row("", found, True)


def scan(folder: str) -> "Iterator[Row]":
    with os.scandir(folder) as entries:
        for entry in entries:
            try:
                # On Windows a folder's own record of a file can be out of date.
                found = os.stat(entry.path) if _WINDOWS else entry.stat()
                yield _row(entry.name, found, entry.is_symlink())
            except OSError:  # whoever wants it will look again, and learn why
                yield entry.name, stat.S_IFLNK, 0, 0, 0, True


def has_changed(descriptor: int, size: int, stamp: int) -> bool:
    now = os.fstat(descriptor)
    if stamp == ANY_STAMP:
        return now.st_size < size
    return now.st_size != size or (size > 0 and stamp_of(now) != stamp)


def _read_on(descriptor: int, begun: bytes, most: int) -> bytes:
    parts, count = [begun], len(begun)
    while parts[-1] and count <= most:
        parts.append(os.read(descriptor, 1 << 16))
        count += len(parts[-1])
    return b"".join(parts)


def read_files(reads: "Sequence[Read]") -> "tuple[list[bytes], dict[int, Fault]]":
    """Whole files, each vouched for by a look after it was read. One with a fault is empty."""
    blobs, faults, spare = [], {}, MAX_UNSIZED_BYTES
    for at, (path, size, stamp) in enumerate(reads):
        data = b""
        try:
            descriptor = os.open(path, READING)
            try:
                data = os.read(descriptor, size or 1)
                if len(data) != size:
                    data = _read_on(descriptor, data, size + spare)
                if has_changed(descriptor, size, stamp):
                    faults[at], data = ("changed", path, ""), b""
                elif len(data) > size + spare:
                    faults[at], data = ("special-file", path, ""), b""
                elif not size:
                    spare -= len(data)
            finally:
                os.close(descriptor)
        except OSError as error:
            faults[at], data = reading_fault(error, path), b""
        blobs.append(data)
    return blobs, faults


def read_range(read: "Read", offset: int, count: int) -> "tuple[bytes, Fault | None]":
    path, size, stamp = read
    try:
        with open(os.open(path, READING), "rb") as file:
            file.seek(offset)
            data = file.read(count)
            if len(data) < count or has_changed(file.fileno(), size, stamp):
                return b"", ("changed", path, "")
    except OSError as error:
        return b"", reading_fault(error, path)
    return data, None


def _write_all(descriptor: int, data: "Data") -> None:
    while data:
        data = data[os.write(descriptor, data) :]


def write_range(partial: str, offset: int, data: "Data") -> "Fault | None":
    try:
        descriptor = os.open(partial, WRITING)
        try:
            os.lseek(descriptor, offset, os.SEEK_SET)
            _write_all(descriptor, data)
        finally:
            os.close(descriptor)  # a network disk may report a failed write only here
    except OSError as error:
        return writing_fault(error, partial)
    return None


def set_attributes(path: str, mode: "int | None", mtime: "int | None") -> None:
    if mtime is not None:
        os.utime(path, (mtime, mtime))
    if mode is not None:
        os.chmod(path, mode)


def _is_locked_by_its_mode(path: str) -> bool:
    """Windows neither replaces nor removes a read-only file."""
    return _WINDOWS and os.path.isfile(path) and not os.stat(path).st_mode & stat.S_IWUSR


def remove(path: str) -> None:
    if _is_locked_by_its_mode(path):
        os.chmod(path, stat.S_IRUSR | stat.S_IWUSR)
    os.unlink(path)


def publish(partial: str, target: str) -> None:
    """Whether a read-only target may be replaced is the caller's decision."""
    if not _is_locked_by_its_mode(target):
        return _replace(partial, target)
    mode = stat.S_IMODE(os.stat(target).st_mode)
    os.chmod(target, mode | stat.S_IWUSR)
    try:
        return _replace(partial, target)
    except OSError:
        os.chmod(target, mode)
        raise


def _replace(partial: str, target: str) -> None:
    waited_s = 0.0
    while True:
        try:
            return os.replace(partial, target)
        except PermissionError:
            # On Windows a virus scanner holds a new file for a moment.
            if not _WINDOWS or waited_s > _SCANNER_WAIT_S:
                raise
            time.sleep(0.1)
            waited_s += 0.1


def _write_file(write: "Write", data: "Data", partial_name: str) -> "Fault | None":
    path, mode, mtime, flags = write
    partial, fault = path[: path.rfind(os.sep) + 1] + partial_name, None
    if flags & GUARDED and os.path.exists(path) and not os.access(path, os.W_OK):
        return "unwritable", path, os.strerror(errno.EACCES)
    try:
        descriptor = os.open(partial, CREATING, mode)
    except OSError as error:
        return writing_fault(error, os.path.dirname(path) or ".")
    try:
        try:
            _write_all(descriptor, data)
        finally:
            os.close(descriptor)
        if flags & EXACT_MODE or mtime is not None:
            try:
                set_attributes(partial, mode if flags & EXACT_MODE else None, mtime)
            except OSError as error:
                fault = ATTRIBUTES_REFUSED, path, error.strerror or ""
        publish(partial, path)
    except OSError as error:
        fault = writing_fault(error, path)
        try:  # noqa: SIM105 (contextlib is slow to import)
            remove(partial)
        except OSError:
            pass
    return fault


def write_files(writes: "Sequence[Write]", blobs: "Sequence[Data]", tag: str) -> "dict[int, Fault]":
    """Each goes to a partial file in its folder, which is then renamed."""
    faults, partial_name = {}, "." + tag + PARTIAL_SUFFIX
    for at, write in enumerate(writes):
        fault = _write_file(write, blobs[at], partial_name)
        if fault:
            faults[at] = fault
    return faults


def digests(spans: "Sequence[Span]") -> "list[str | None]":
    """SHA-256 of each; None for one that cannot be read."""
    import hashlib

    found: "list[str | None]" = []
    for path, offset, count in spans:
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
