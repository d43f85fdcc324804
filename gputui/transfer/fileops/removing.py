"""Deletes the entries of a folder that are still as they were listed. Rules: see files.py."""

import errno
import os
import stat
import sys

from gputui.transfer.fileops import files

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from gputui.transfer.fileops.files import Fault

    Listed = tuple[str, int, int, int | None, int, int, int, str | None]  # see files.Row

# What a folder may be besides an ordinary one. Nothing behind these is deleted.
JUNCTION, MOUNT_POINT = "junction", "mount-point"

_JUNCTION_TAG = 0xA0000003
_HAS_DIR_FD = sys.platform != "win32"


def mountinfo() -> bytes:
    try:
        with open("/proc/self/mountinfo", "rb") as file:
            return file.read()
    except OSError:
        return b""


def mount_points(mountinfo: bytes) -> "set[bytes]":
    """Returns the paths in the text of /proc/self/mountinfo."""

    def unescaped(field: bytes) -> bytes:
        first, *rest = field.split(b"\\")
        return first + b"".join(bytes([int(part[:3], 8)]) + part[3:] for part in rest)

    rows = (line.split(b" ") for line in mountinfo.split(b"\n"))
    return {unescaped(row[4]) for row in rows if len(row) > 5}


def is_junction(found: os.stat_result) -> bool:
    return getattr(found, "st_reparse_tag", 0) == _JUNCTION_TAG


def boundaries(folder: str, names: "Sequence[str]") -> "list[str]":
    """Returns JUNCTION, MOUNT_POINT or "" for each subfolder of a folder, given by real path."""
    mounted = mount_points(mountinfo())  # a bind mount has the device number of its surroundings
    device = os.stat(folder).st_dev

    def kind(path: str) -> str:
        try:
            found = os.lstat(path)
        except FileNotFoundError:
            return ""
        if is_junction(found):  # Windows mounts a volume by a junction too
            return MOUNT_POINT if "Volume{" in os.readlink(path) else JUNCTION
        return MOUNT_POINT if found.st_dev != device or os.fsencode(path) in mounted else ""

    return [kind(os.path.join(folder, name)) for name in names]


def is_as_listed(listed: "Listed", now: "Listed") -> bool:
    """Whether an entry is the one that was listed. A folder's contents are not compared."""
    _, mode, size, mtime, fingerprint, inode, hard_links, link = listed
    if link is not None or now[7] is not None:
        return link == now[7]
    if stat.S_IFMT(mode) != stat.S_IFMT(now[1]):
        return False
    if stat.S_ISDIR(mode):
        return True
    # Deleting one of a file's names changes the fingerprint that its other names show.
    is_same = inode == now[5] if hard_links > 1 else fingerprint == now[4]
    return is_same and (size, mtime) == (now[2], now[3])


def _remove_entry(folder: str, descriptor: "int | None", listed: "Listed") -> bool:
    """Returns False if the entry is no longer the one that was listed."""
    path = os.path.join(folder, listed[0]) if descriptor is None else listed[0]
    found, link = os.lstat(path, dir_fd=descriptor), None
    if stat.S_ISLNK(found.st_mode):
        link = os.readlink(path, dir_fd=descriptor)
    elif is_junction(found):
        link = JUNCTION
    if not is_as_listed(listed, files.row_of(listed[0], found, link)):
        return False
    if descriptor is None and link is None and not found.st_mode & stat.S_IWUSR:
        os.chmod(path, stat.S_IRWXU)  # Windows deletes nothing that is marked read-only
    # On Windows, unlink also takes a junction or a link to a folder, and leaves what is behind it.
    remove = os.rmdir if link is None and stat.S_ISDIR(found.st_mode) else os.unlink
    remove(path, dir_fd=descriptor)
    return True


def _remove_all(
    folder: str, descriptor: "int | None", entries: "Sequence[Listed]"
) -> "list[tuple[int, Fault]]":
    faults = []
    for index, listed in enumerate(entries):
        reason, detail = "", ""
        try:
            reason = "" if _remove_entry(folder, descriptor, listed) else "kept-changed"
        except FileNotFoundError:
            pass
        except OSError as error:
            has_grown = error.errno in (errno.ENOTEMPTY, errno.EEXIST)
            reason, detail = "kept-changed" if has_grown else "not-deleted", error.strerror or ""
        if reason:
            faults.append((index, (reason, os.path.join(folder, listed[0]), detail)))
    return faults


def remove_entries(
    folder: str, entries: "Sequence[Listed]", unlock: bool
) -> "list[tuple[int, Fault]]":
    """Deletes files, links and empty folders. Returns the faults, each with its index.

    `folder` is a real path. With `unlock`, a read-only folder of ours is made writable meanwhile.
    """
    descriptor, mode = None, None
    try:
        # Through the descriptor, a link that takes the folder's place later is never followed.
        if _HAS_DIR_FD:
            descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
        is_real = os.path.normcase(os.path.realpath(folder)) == os.path.normcase(folder)
        found = os.lstat(folder) if descriptor is None else os.fstat(descriptor)
        if not (is_real and os.path.samestat(found, os.lstat(folder))):
            raise files.FaultError("kept-changed", folder, "")
        is_locked = descriptor is not None and not found.st_mode & stat.S_IWUSR
        if descriptor is not None and unlock and is_locked and found.st_uid == os.geteuid():
            os.fchmod(descriptor, stat.S_IMODE(found.st_mode) | stat.S_IWUSR)
            mode = stat.S_IMODE(found.st_mode)
        return _remove_all(folder, descriptor, entries)
    except FileNotFoundError:
        return []
    except OSError as error:
        raise files.FaultError("not-deleted", folder, error.strerror or "") from error
    finally:
        if descriptor is not None:
            if mode is not None:
                os.fchmod(descriptor, mode)
            os.close(descriptor)
