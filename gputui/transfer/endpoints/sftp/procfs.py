"""SFTP jobs that read the server's /proc when there is no helper. In a chroot they find nothing."""

import re
import stat
from typing import NamedTuple

from gputui.transfer.endpoints.protocol import wire
from gputui.transfer.endpoints.sftp.jobs import Steps
from gputui.transfer.types.entry import Entry

_READDIRS_AT_ONCE = 4
_MAX_ENTRIES = 100_000
_MAX_MOUNTINFO_BYTES = 4 << 20


class ServerProcess(NamedTuple):
    """The server's SFTP process."""

    uid: int | None = None
    umask: int | None = None
    time: int | None = None  # by the server's clock, when it was asked
    groups: frozenset[int] = frozenset()

    def surely_may_write(self, file: Entry) -> bool:
        """Whether the file's mode lets this process write it. An ACL may allow more."""
        if self.uid is None or file.owner is None:
            return bool(file.mode & 0o222)
        owner, group = file.owner
        bit = 0o200 if owner == self.uid else 0o020 if group in self.groups else 0o002
        return self.uid == 0 or bool(file.mode & bit)


def own_process() -> Steps[ServerProcess]:
    (reply,) = yield [(wire.OPEN, wire.opening("/proc/self/status", wire.FOR_READING))]
    if reply.kind != wire.HANDLE:
        return ServerProcess()
    handle = reply.handle()
    data, status, _ = yield [
        (wire.READ, handle + wire.extent(0, 4096)),
        (wire.FSTAT, handle),
        (wire.CLOSE, handle),
    ]
    text = data.text() if data.kind == wire.DATA else ""
    uid = re.search(r"^Uid:\s+\d+\s+(\d{1,10})\b", text, re.M)
    umask = re.search(r"^Umask:\s+([0-7]{1,4})$", text, re.M)
    # A file in /proc bears the time at which it was first looked up.
    time = status.entry().mtime if status.kind == wire.ATTRS else None
    groups = re.findall(r"\d{1,10}", " ".join(re.findall(r"^(?:Gid|Groups):.*", text, re.M)))
    return ServerProcess(
        int(uid[1]) if uid else None,
        int(umask[1], 8) if umask else None,
        time,
        frozenset(map(int, groups)),
    )


def mountinfo() -> Steps[bytes]:
    (reply,) = yield [(wire.OPEN, wire.opening("/proc/self/mountinfo", wire.FOR_READING))]
    if reply.kind != wire.HANDLE:
        return b""
    handle, text = reply.handle(), b""
    while len(text) < _MAX_MOUNTINFO_BYTES:
        (data,) = yield [(wire.READ, handle + wire.extent(len(text), wire.SAFE_CHUNK_BYTES))]
        if data.kind != wire.DATA or not (part := bytes(data.blob())):
            break
        text += part
    yield [(wire.CLOSE, handle)]
    return text


def entries(folder: str) -> Steps[list[Entry]]:
    """Lists a folder without following links, which could lead to a dead mount."""
    (reply,) = yield [(wire.OPENDIR, wire.path(folder))]
    if reply.kind != wire.HANDLE:
        return []
    handle, found, has_more = reply.handle(), list[Entry](), True
    while has_more and len(found) < _MAX_ENTRIES:
        replies = yield [(wire.READDIR, handle)] * _READDIRS_AT_ONCE
        pages = [reply.entries() if reply.kind == wire.NAME else [] for reply in replies]
        found += [entry for page in pages for entry in page]
        has_more = all(pages)
    yield [(wire.CLOSE, handle)]
    return found


def open_paths(pid: str) -> Steps[list[str]]:
    """Returns the paths that a process has open for writing, as each link's mode tells."""
    folder = f"/proc/{pid}/fd"
    descriptors = [each for each in (yield from entries(folder)) if each.name.isdecimal()]
    replies = yield [
        (wire.READLINK, wire.path(f"{folder}/{each.name}"))
        for each in descriptors
        if each.mode & stat.S_IWUSR
    ]
    return [path for reply in replies if (path := reply.first_name()) and path.startswith("/")]
