"""Gets past the cache of `rclone serve sftp`, which lists a folder anew only every five minutes."""

import os
import posixpath

from gputui.transfer.endpoints.protocol import wire
from gputui.transfer.endpoints.sftp.jobs import Steps
from gputui.transfer.types.entry import Entry


def is_like(features: wire.ServerFeatures, entry: Entry) -> bool:
    """Whether the server that gave this entry may be rclone, which reports no owners."""
    return entry.owner is None and wire.POSIX_RENAME in features.extensions


def renewed(path: str, listed: Entry) -> Steps[Entry]:
    """Returns a file's present status. If that is unknown, the entry has no time.

    A recent rclone looks at a file anew when it reads it. Of an older one, only the data tells.
    """
    (opened,) = yield [(wire.OPEN, wire.opening(path, wire.FOR_READING))]
    if opened.kind == wire.HANDLE:
        handle = opened.handle()
        has_its_size = yield from ends_at(handle, listed.size)
        status, _ = yield [(wire.FSTAT, handle), (wire.CLOSE, handle)]
        now = status.entry(listed.name) if status.kind == wire.ATTRS else None
        if now and (has_its_size or now.size != listed.size):
            return now._replace(link=listed.link)
    return listed._replace(mtime=None, fingerprint=0)


def ends_at(handle: bytes, size: int, is_at_end: bool = False) -> Steps[bool]:
    """Whether a file has this size. `is_at_end` says that the last read has ended there."""
    count = 0 if is_at_end else min(size, 1)  # rclone answers a jump to the end from its cache
    (reply,) = yield [(wire.READ, handle + wire.extent(size - count, 2))]
    if not count:
        return reply.status == wire.STATUS_EOF
    return reply.kind == wire.DATA and len(reply.blob()) == count


def forget(folder: str) -> Steps[None]:
    """Makes rclone list a folder, and all below it, anew. It must not be the served folder itself.

    rclone takes an empty folder that is renamed to an existing one as moved into it. That changes
    nothing on its disk, but it drops what it knew of both. Other servers refuse, as SFTP demands.
    """
    trial = wire.path(posixpath.join(folder, f".{os.urandom(4).hex()}.gputui-trial"))
    (reply,) = yield [(wire.MKDIR, trial + wire.attributes(0o700))]
    if reply.status == wire.STATUS_OK:
        (reply,) = yield [(wire.RENAME, trial + wire.path(folder))]
        if reply.status != wire.STATUS_OK:
            yield [(wire.RMDIR, trial)]
