"""Free space. Each mount is asked by a child of its own, since a dead NFS server never answers."""

import errno
import os
import re
import stat
import time
from typing import Dict, List, Optional, Set, Tuple

from .child import Child
from .files import Files, Json, as_utf8

MAX_DISKS = 24
_EVERY_S = 30.0
_NOT_RESPONDING_S = 0.9
_STEP_S = 10  # a silence is reported in these steps, so that most samples send no change
# What a mount gives once its server, its FUSE program or its device is gone.
_BROKEN = (errno.ESTALE, errno.ENOTCONN, errno.EIO, errno.EHOSTDOWN, errno.ETIMEDOUT)
_TEMPORARY_PATHS = ("/tmp", "/var/tmp")
_DATA_TYPES = re.compile(
    r"(ext[234]|xfs|btrfs|zfs|f2fs|ntfs3?|exfat|fuseblk|nfs4?|cifs|smb3|lustre|gpfs|ceph|beegfs"
    r"|wekafs|virtiofs|bcachefs|jfs|gfs2|ocfs2|panfs|tmpfs"
    r"|fuse\.(sshfs|glusterfs|ceph.*|juicefs|mergerfs|rclone|s3fs|gcsfuse|quobyte|daos))$"
)
_SYSTEM_PATHS = re.compile(r"/(boot|snap|etc|usr|run(?!/media)|dev|sys|proc|var/(lib|snap))(/|$)")


def _rows(mounts: str) -> List[Tuple[str, str, str]]:
    """The device, the mount point and the type in each line of /proc/mounts."""
    rows = (line.split(" ")[:3] for line in mounts.split("\n") if line)
    return [
        (device, re.sub(r"\\([0-7]{3})", lambda code: chr(int(code.group(1), 8)), point), kind)
        for device, point, kind in rows
    ]


def mount_points(files: Files) -> Set[str]:
    return {point for _, point, _ in _rows(files.read("/proc/mounts") or "")}


def data_mounts(mounts: str) -> List[str]:
    """Mount points from /proc/mounts that may hold data, one for each device."""
    points: Dict[str, str] = {}
    for device, point, kind in _rows(mounts):
        is_system = _SYSTEM_PATHS.match(point) or (kind == "tmpfs" and point.startswith("/var/"))
        if _DATA_TYPES.match(kind) and not is_system:
            # Each tmpfs and FUSE mount is a disk of its own, whatever it calls its device.
            is_named = kind != "tmpfs" and not kind.startswith("fuse.")
            points.setdefault(device if is_named else point, point)
    return list(points.values())


def vital_paths(mounts: str) -> List[str]:
    """The paths that jobs cannot do without. Jobs fail in odd ways when one is full."""
    points = {point for _, point, _ in _rows(mounts)}
    temporary = [path for path in _TEMPORARY_PATHS if path in points]  # or else they are part of /
    return [as_utf8(os.environ.get("HOME") or "/"), "/", "/dev/shm", *temporary]


def _measure(path: str) -> Json:
    try:
        name = path.encode("utf-8", "surrogateescape")
        usage, root = os.statvfs(name), os.stat(name)
    except OSError as error:
        return {"responding": False, "error": error.strerror} if error.errno in _BROKEN else {}
    # As df counts: the blocks kept for root are neither used nor ours.
    total_blocks = usage.f_blocks - usage.f_bfree + usage.f_bavail
    return {
        "free_bytes": usage.f_bavail * usage.f_frsize,
        "total_bytes": total_blocks * usage.f_frsize,
        "device": root.st_dev,
        # Containers have single files mounted, and empty mounts that only hide a folder.
        "holds_data": stat.S_ISDIR(root.st_mode) and total_blocks > 0,
        "free_inodes": usage.f_favail if usage.f_files else None,
        "total_inodes": usage.f_files or None,
        "is_read_only": bool(usage.f_flag & os.ST_RDONLY),
    }


class DiskWatch:
    def __init__(self, files: Files) -> None:
        self._files = files
        self._paths: List[str] = []
        self._vital: List[str] = []
        self._children: Dict[str, Child] = {}
        self._usage: Dict[str, Json] = {}
        self._asked_at: Optional[float] = None

    @property
    def busy(self) -> bool:
        return any(c.busy and c.busy_s <= _NOT_RESPONDING_S for c in self._children.values())

    def ask(self, urgent: bool) -> None:
        now = time.monotonic()
        if not urgent and self._asked_at is not None and now - self._asked_at < _EVERY_S:
            return
        self._asked_at = now
        mounts = self._files.read("/proc/mounts") or ""
        self._vital = vital_paths(mounts)
        paths = self._vital + data_mounts(mounts)
        self._paths = sorted(set(paths), key=paths.index)[:MAX_DISKS]
        for path in self._paths:
            if path not in self._children:
                self._children[path] = Child("gputui-disk", _measure).ask(path)

    def report(self) -> List[Json]:
        for path, child in list(self._children.items()):
            if child.busy_s > _NOT_RESPONDING_S:
                silent_s = int(child.busy_s) // _STEP_S * _STEP_S
                self._usage[path] = {"responding": False, "silent_s": silent_s}
            elif not child.busy:
                self._usage[path] = child.answer or {}
                self._children.pop(path).close()
        disks = (dict(self._usage.get(p, {}), path=p, vital=p in self._vital) for p in self._paths)
        return [disk for disk in disks if disk["vital"] or disk.get("holds_data", True)]
