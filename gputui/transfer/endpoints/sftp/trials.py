"""SFTP jobs that find out what a server allows, before a copy relies on it."""

import os
from enum import Enum, auto

from gputui.transfer.endpoints.protocol import wire
from gputui.transfer.endpoints.sftp.handles import HandleLimiter
from gputui.transfer.endpoints.sftp.jobs import Requests, Steps
from gputui.transfer.endpoints.sftp.writer import SftpWriter


class Reopening(Enum):
    """What comes of opening a file twice, and of writing it out of order."""

    WORKS = auto()
    FAILS = auto()  # some gateways empty a file at every open, and rclone cannot seek
    DENIED = auto()  # no file may be overwritten, which is ProFTPD's default


def reopening(writer: SftpWriter, handles: HandleLimiter, trial: str) -> Steps[Reopening]:
    """Tests with a trial file whether two handles can write one file out of order."""
    first = yield from writer.create(trial, 0o600)
    handles.keep(first)
    replies = yield writer.writes(first, 0, b"a")
    (opened,) = yield [(wire.OPEN, wire.opening(trial, wire.FOR_WRITING))]
    if opened.kind == wire.HANDLE:
        second = opened.handle()
        replies += yield [*writer.writes(second, 2, b"c"), (wire.CLOSE, second)]
        replies += yield writer.writes(first, 1, b"b")
    replies += yield [(wire.CLOSE, first)]
    is_right = all(reply.status == wire.STATUS_OK for reply in replies)
    is_right = is_right and (yield from _contents(trial)) == b"abc"
    yield [(wire.REMOVE, wire.path(trial))]
    if opened.status == wire.STATUS_PERMISSION_DENIED:
        return Reopening.DENIED
    return Reopening.WORKS if is_right else Reopening.FAILS


def _contents(path: str) -> Steps[bytes | None]:
    (reply,) = yield [(wire.OPEN, wire.opening(path, wire.FOR_READING))]
    if reply.kind != wire.HANDLE:
        return None
    handle = reply.handle()
    data, _ = yield [(wire.READ, handle + wire.extent(0, 16)), (wire.CLOSE, handle)]
    return bytes(data.blob()) if data.kind == wire.DATA else None


def umask_of_new_files(writer: SftpWriter, trial: str) -> Steps[int | None]:
    """Finds the umask by creating a trial file."""
    handle = yield from writer.create(trial, 0o777)
    status, _, _ = yield [
        (wire.FSTAT, handle),
        (wire.CLOSE, handle),
        (wire.REMOVE, wire.path(trial)),
    ]
    return ~status.entry().mode & 0o777 if status.kind == wire.ATTRS else None


def denies_requests(features: wire.ServerFeatures, writes: bool) -> Steps[bool]:
    """Whether the server denies kinds of request, as sftp-server's -R, -P and -p do.

    It denies a request before it checks the path, so requests about a missing file show that and
    change nothing.
    """
    name = f"/.gputui-{os.urandom(8).hex()}/none"
    path, no_handle = wire.path(name), wire.string(b"")
    by_path: Requests = [(wire.OPEN, wire.opening(name, wire.FOR_READING)), (wire.OPENDIR, path)]
    by_handle: Requests = [(wire.READ, no_handle + wire.extent(0, 1)), (wire.READDIR, no_handle)]
    if writes:
        by_path += [
            (wire.OPEN, wire.opening(name, wire.FOR_WRITING)),
            (wire.SETSTAT, path + wire.attributes(0o600)),
            (wire.RENAME, path + path),
            (wire.REMOVE, path),
        ]
        if wire.POSIX_RENAME in features.extensions:
            by_path.append((wire.EXTENDED, wire.path(wire.POSIX_RENAME) + path + path))
        by_handle.append((wire.WRITE, no_handle + wire.extent(0, 0)))
    # Other servers than OpenSSH's may hang up over a handle that they never gave out.
    replies = yield (by_path + by_handle if wire.FSYNC in features.extensions else by_path)
    # Some servers open a folder that does not exist. A later open could wait for that handle.
    yield [(wire.CLOSE, reply.handle()) for reply in replies if reply.kind == wire.HANDLE]
    return any(reply.status in wire.NOT_ALLOWED for reply in replies)
