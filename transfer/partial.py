"""Partial files: data lands beside its target, and takes the final name only when whole."""

import contextlib
import os
import stat
import sys
import time

from transfer.failure import Reason, TransferError

SUFFIX = ".gputui-part"
_WRITE = os.O_WRONLY | getattr(os, "O_BINARY", 0) | getattr(os, "O_NOFOLLOW", 0)
_SCANNER_WAIT_S = 10.0


def name_for(target: str, unique: str) -> str:
    folder, name = os.path.split(target)
    # 40 characters of four bytes each still leave room within the 255 bytes of a name.
    return os.path.join(folder, f"{name[:40]}.{unique}{SUFFIX}")


def so_far_name(target: str) -> str:
    stem, extension = os.path.splitext(target)
    return f"{stem}.gputui-so-far{extension}"


def check_writable(folder: str) -> None:
    """By trying, because on Windows `os.access` says yes to every folder."""
    path = name_for(os.path.join(folder, "trial"), os.urandom(4).hex())
    os.close(create(path, 0))
    discard(path)


def create(path: str, mode: int) -> int:
    # Other workers must be able to open it, even if the finished file will be read-only.
    return os.open(path, _WRITE | os.O_CREAT | os.O_EXCL, mode | stat.S_IWUSR)


def reopen(path: str) -> int:
    return os.open(path, _WRITE)


def write_at(descriptor: int, data: memoryview, offset: int) -> None:
    while data:
        if sys.platform == "win32":
            os.lseek(descriptor, offset, os.SEEK_SET)
            written = os.write(descriptor, data)
        else:
            written = os.pwrite(descriptor, data, offset)
        data, offset = data[written:], offset + written


def replaceable(target: str) -> str:
    """Where a file bound for `target` must go; raises if something there has to be kept."""
    try:
        found = os.lstat(target)
        if stat.S_ISLNK(found.st_mode):
            target = os.path.realpath(target)  # as scp does, write through the user's own link
            found = os.stat(target)
    except FileNotFoundError:
        return target
    if not stat.S_ISREG(found.st_mode):
        raise TransferError(Reason.TARGET_IN_THE_WAY, target)
    if not os.access(target, os.W_OK):
        raise PermissionError(13, os.strerror(13))
    return target


def publish(path: str, target: str, mode: int) -> None:
    # Some file systems have no modes; the data matters more.
    with contextlib.suppress(OSError):
        if os.path.exists(target):
            os.chmod(path, os.stat(target).st_mode & 0o777)  # a private file stays private
        elif not mode & stat.S_IWUSR:
            os.chmod(path, os.stat(path).st_mode & 0o577)
    give_up_at = time.monotonic() + _SCANNER_WAIT_S
    while True:
        try:
            return os.replace(path, target)
        except PermissionError:
            # On Windows a virus scanner holds a new file for a moment.
            if sys.platform != "win32" or time.monotonic() > give_up_at:
                raise
            time.sleep(0.1)


def discard(path: str) -> None:
    with contextlib.suppress(OSError):
        os.unlink(path)
