"""An SFTP server, for a host whose sshd has none. The rules in files.py apply.

It answers the requests that gputui sends, and answers them as OpenSSH's sftp-server does.
"""

import errno
import io
import itertools
import os
import stat
import struct
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

_HEADER = struct.Struct(">IBI")
_VERSION, _STATUS, _HANDLE, _DATA, _NAME, _ATTRS, _EXTENDED_REPLY = 2, 101, 102, 103, 104, 105, 201
_OK, _EOF, _FAILURE, _UNSUPPORTED = 0, 1, 4, 8
_STATUSES = {errno.ENOENT: 2, errno.ENOTDIR: 2, errno.ELOOP: 2, errno.EPERM: 3, errno.EACCES: 3}
_REQUESTS = {
    3: "open",
    4: "close",
    5: "read",
    6: "write",
    7: "lstat",
    8: "fstat",
    9: "setstat",
    10: "fsetstat",
    11: "opendir",
    12: "readdir",
    13: "remove",
    14: "mkdir",
    15: "rmdir",
    16: "realpath",
    17: "stat",
    18: "rename",
    19: "readlink",
    20: "symlink",
    200: "extended",
}
_EXTENSIONS = {
    b"posix-rename@openssh.com": "posix_rename",
    b"statvfs@openssh.com": "statvfs",
    b"fsync@openssh.com": "fsync",
    b"limits@openssh.com": "limits",
    b"expand-path@openssh.com": "expand_path",
}
_MAX_CHUNK_BYTES = 261120
_MAX_HANDLES = 512
_PAGE_NAMES = 100


def _string(value: bytes) -> bytes:
    return len(value).to_bytes(4, "big") + value


def _attributes(found: os.stat_result) -> bytes:
    times = (min(max(int(each), 0), 0xFFFFFFFF) for each in (found.st_atime, found.st_mtime))
    owner = found.st_uid, found.st_gid
    return struct.pack(">IQ5I", 15, found.st_size, *owner, found.st_mode, *times)


def _status(code: int, text: str = "") -> "tuple[int, bytes]":
    return _STATUS, code.to_bytes(4, "big") + _string(text.encode()) + _string(b"")


def _name(path: bytes) -> "tuple[int, bytes]":
    return _NAME, (1).to_bytes(4, "big") + 2 * _string(path) + bytes(4)


def _entries(folder: bytes, names: "list[bytes]") -> "Iterator[bytes]":
    for name in names:
        try:
            found = os.lstat(os.path.join(folder, name))
        except OSError:
            continue
        line = "{} {} ".format(stat.filemode(found.st_mode), found.st_nlink)  # noqa: UP032
        yield _string(name) + _string(line.encode()) + _attributes(found)


class SftpServer:
    """Serves the request "x" by the method `do_x`, which returns its reply, or None for "OK"."""

    def __init__(self) -> None:
        self._request = io.BytesIO()
        self._handles = (str(number).encode() for number in itertools.count())
        self._files: dict[bytes, int] = {}
        self._folders: dict[bytes, Iterator[bytes]] = {}

    def answer(self, kind: int, body: bytes) -> "tuple[int, bytes]":
        self._request = io.BytesIO(body)
        try:
            return self._serve(_REQUESTS.get(kind))
        except OSError as error:
            return _status(_STATUSES.get(error.errno or 0, _FAILURE), error.strerror or "")
        except (KeyError, ValueError, OverflowError):  # no such handle, or an impossible argument
            return _status(_FAILURE, "Failure")

    def _serve(self, name: "str | None") -> "tuple[int, bytes]":
        if not name:
            return _status(_UNSUPPORTED)
        return getattr(self, "do_" + name)() or _status(_OK)

    def _number(self, size: int = 4) -> int:
        return int.from_bytes(self._request.read(size), "big")

    def _bytes(self) -> bytes:
        return self._request.read(self._number())

    def _file(self) -> int:
        return self._files[self._bytes()]

    def _mode(self, default: int) -> int:
        """Reads attributes that hold at most a mode."""
        return self._number() & 0o7777 if self._number() & 4 else default

    def _set_attributes(self, file: "bytes | int") -> None:
        flags = self._number()
        if flags & 1:
            os.truncate(file, self._number(8))
        owner = (self._number(), self._number()) if flags & 2 else None
        if flags & 4:
            os.chmod(file, self._number() & 0o7777)
        if flags & 8:
            os.utime(file, (self._number(), self._number()))
        if owner:
            os.chown(file, *owner)

    def do_open(self) -> "tuple[int, bytes]":
        path, wanted, handle = self._bytes(), self._number(), next(self._handles)
        flags = {2: os.O_WRONLY, 3: os.O_RDWR}.get(wanted & 3, os.O_RDONLY)
        for bit, flag in ((8, os.O_CREAT), (16, os.O_TRUNC), (32, os.O_EXCL)):
            flags |= flag if wanted & bit else 0
        self._files[handle] = os.open(path, flags, self._mode(0o666))
        return _HANDLE, _string(handle)

    def do_close(self) -> None:
        handle = self._bytes()
        if self._folders.pop(handle, None) is None:
            os.close(self._files.pop(handle))

    def do_read(self) -> "tuple[int, bytes]":
        file, offset, count = self._file(), self._number(8), self._number()
        data = os.pread(file, min(count, _MAX_CHUNK_BYTES), offset)
        return (_DATA, _string(data)) if data else _status(_EOF)

    def do_write(self) -> None:
        file, offset, data = self._file(), self._number(8), self._bytes()
        while data:
            written = os.pwrite(file, data, offset)
            offset, data = offset + written, data[written:]

    def do_lstat(self) -> "tuple[int, bytes]":
        return _ATTRS, _attributes(os.lstat(self._bytes()))

    def do_stat(self) -> "tuple[int, bytes]":
        return _ATTRS, _attributes(os.stat(self._bytes()))

    def do_fstat(self) -> "tuple[int, bytes]":
        return _ATTRS, _attributes(os.fstat(self._file()))

    def do_setstat(self) -> None:
        self._set_attributes(self._bytes())

    def do_fsetstat(self) -> None:
        self._set_attributes(self._file())

    def do_opendir(self) -> "tuple[int, bytes]":
        folder, handle = self._bytes(), next(self._handles)
        self._folders[handle] = _entries(folder, [b".", *os.listdir(folder)])
        return _HANDLE, _string(handle)

    def do_readdir(self) -> "tuple[int, bytes]":
        page = list(itertools.islice(self._folders[self._bytes()], _PAGE_NAMES))
        return (_NAME, len(page).to_bytes(4, "big") + b"".join(page)) if page else _status(_EOF)

    def do_remove(self) -> None:
        os.unlink(self._bytes())

    def do_mkdir(self) -> None:
        os.mkdir(self._bytes(), self._mode(0o777))

    def do_rmdir(self) -> None:
        os.rmdir(self._bytes())

    def do_realpath(self) -> "tuple[int, bytes]":
        return self._real_path(self._bytes())

    def do_expand_path(self) -> "tuple[int, bytes]":
        return self._real_path(os.path.expanduser(self._bytes()))

    def _real_path(self, path: bytes) -> "tuple[int, bytes]":
        real = os.path.realpath(path)
        os.stat(os.path.dirname(real))  # only the last name may be missing
        return _name(real)

    def do_rename(self) -> None:
        source, target = self._bytes(), self._bytes()
        if os.path.lexists(target):
            raise OSError(errno.EEXIST, os.strerror(errno.EEXIST))
        os.rename(source, target)

    def do_posix_rename(self) -> None:
        os.rename(self._bytes(), self._bytes())

    def do_readlink(self) -> "tuple[int, bytes]":
        return _name(os.readlink(self._bytes()))

    def do_symlink(self) -> None:
        os.symlink(self._bytes(), self._bytes())

    def do_extended(self) -> "tuple[int, bytes]":
        return self._serve(_EXTENSIONS.get(self._bytes()))

    def do_statvfs(self) -> "tuple[int, bytes]":
        *counts, flags, name_bytes = os.statvfs(self._bytes())[:10]
        return _EXTENDED_REPLY, struct.pack(">11Q", *counts, 0, flags & 3, name_bytes)

    def do_fsync(self) -> None:
        os.fsync(self._file())

    def do_limits(self) -> "tuple[int, bytes]":
        limits = 1 << 18, _MAX_CHUNK_BYTES, _MAX_CHUNK_BYTES, _MAX_HANDLES
        return _EXTENDED_REPLY, struct.pack(">4Q", *limits)


def main(marker: bytes) -> None:
    """Prints the marker that ends any output of a login script, and serves until stdin closes."""
    source, sink, server = sys.stdin.buffer, sys.stdout.buffer, SftpServer()
    source.read(_HEADER.size)
    sink.write(marker)
    kind, request_id = _VERSION, 3
    reply = b"".join(_string(name) + _string(b"1") for name in _EXTENSIONS)
    while True:
        sink.write(_HEADER.pack(5 + len(reply), kind, request_id) + reply)
        sink.flush()
        header = source.read(_HEADER.size)
        if len(header) < _HEADER.size:
            return
        length, kind, request_id = _HEADER.unpack(header)
        body = source.read(length - 5)
        if len(body) < length - 5:
            return
        kind, reply = server.answer(kind, body)
