"""Adds up the disk space below each entry of a folder, as `du -x` does.

The rules in files.py apply.
"""

import collections
import os
import stat
import time

from gputui.transfer.fileops.removing import is_junction, mount_points, mountinfo

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

    # Since the last report: bytes as (entry, owner, count), folders that were left out as
    # (entry, path, UNREADABLE or OTHER_DISK), and the entries that are finished. Then: is it over?
    Report = tuple[list[tuple[str, str, int]], list[tuple[str, str, str]], list[str], bool]

UNREADABLE, OTHER_DISK = "unreadable", "other-disk"
MAX_HARD_LINKED = 2_000_000  # files whose other names are still to come; more count once a name
_ENTRIES_PER_PAUSE = 500
_MAX_REPORT_ROWS = 5000
_WEIGHING_S = 0.03  # the real listing waits for it
# A walk passes its turn only between folders, so that one folder is open at a time.
_GO_ON, _PASS = range(2)


def local_mounted_paths() -> "set[str]":
    return set(map(os.fsdecode, mount_points(mountinfo())))


class SizeWalk:
    """Sizes a folder, given by real path, in short steps. It follows no link."""

    def __init__(self, folder: str) -> None:
        self._device = os.stat(folder).st_dev
        self._mounted = local_mounted_paths()
        self._names_left: "dict[int, int]" = {}  # by the inode of a file with several names
        self._owners: "dict[int, str]" = {}
        self._bytes: "dict[tuple[str, int], int]" = collections.defaultdict(int)
        self._left_out: "list[tuple[str, str, str]]" = []
        self._finished: "list[str]" = []
        # The entries take turns, so that one huge tree does not hide the others.
        self._walks = collections.deque([self._walk_top(os.scandir(folder))])

    def step(self, seconds: float) -> "Report":
        until = time.monotonic() + seconds
        while self._walks:
            turn = next(self._walks[0], None)
            if turn is None:
                self._walks.popleft()
            elif turn == _PASS:
                self._walks.rotate(-1)
            rows = len(self._bytes) + len(self._left_out)
            if time.monotonic() >= until or rows >= _MAX_REPORT_ROWS:
                break
        sizes = [(top, self._owner(uid), count) for (top, uid), count in self._bytes.items()]
        report = sizes, self._left_out, self._finished, not self._walks
        self._bytes, self._left_out, self._finished = collections.defaultdict(int), [], []
        return report

    def _walk_top(self, entries: "Iterator[os.DirEntry[str]]") -> "Iterator[int]":
        for count, entry in enumerate(entries, 1):
            if self._add(entry.name, entry):
                self._walks.append(self._walk(entry.name, entry.path))
            else:
                self._finished.append(entry.name)
            if count % _ENTRIES_PER_PAUSE == 0:
                yield _GO_ON

    def _walk(self, top: str, path: str) -> "Iterator[int]":
        waiting = [path]
        while waiting:
            folder = waiting.pop()
            try:
                with os.scandir(folder) as entries:
                    for count, entry in enumerate(entries, 1):
                        if self._add(top, entry):
                            waiting.append(entry.path)
                        if count % _ENTRIES_PER_PAUSE == 0:
                            yield _GO_ON
            except FileNotFoundError:
                pass
            except OSError:
                self._left_out.append((top, folder, UNREADABLE))
            if waiting:
                yield _PASS
        self._finished.append(top)

    def _add(self, top: str, entry: "os.DirEntry[str]") -> bool:
        """Counts one entry. Returns whether it is a folder to enter."""
        if entry.path in self._mounted:  # even its status could hang
            self._left_out.append((top, entry.path, OTHER_DISK))
            return False
        try:
            found = os.lstat(entry.path)  # on Windows, the entry's own status lacks the inode
        except FileNotFoundError:
            return False
        except OSError:
            self._left_out.append((top, entry.path, UNREADABLE))
            return False
        is_folder = stat.S_ISDIR(found.st_mode) and not is_junction(found)
        if is_folder and found.st_dev != self._device:
            self._left_out.append((top, entry.path, OTHER_DISK))
            return False
        if is_folder or is_first_name(self._names_left, found.st_ino, found.st_nlink):
            blocks = getattr(found, "st_blocks", None)
            self._bytes[top, found.st_uid] += found.st_size if blocks is None else 512 * blocks
        return is_folder

    def _owner(self, uid: int) -> str:
        if uid not in self._owners:
            try:
                import pwd

                self._owners[uid] = pwd.getpwuid(uid).pw_name
            except ImportError:  # Windows
                self._owners[uid] = ""
            except KeyError:
                self._owners[uid] = str(uid)
        return self._owners[uid]


def weigh(folders: "Sequence[str]", file_weight: int, enough: int) -> int:
    """Adds up the sizes of some files below these folders, and `file_weight` for each.

    It stops when it has `enough`, or after a moment, so the whole may be far more.
    """
    waiting, weight, until = list(folders), 0, time.monotonic() + _WEIGHING_S
    while waiting and time.monotonic() < until:
        try:
            with os.scandir(waiting.pop()) as entries:
                for entry in entries:
                    if entry.is_dir(follow_symlinks=False):
                        waiting.append(entry.path)
                    else:
                        weight += entry.stat(follow_symlinks=False).st_size + file_weight
                    if weight >= enough or time.monotonic() >= until:
                        return weight
        except OSError:  # the real listing reports it
            pass
    return weight


def is_first_name(names_left: "dict[int, int]", identity: int, names: int) -> bool:
    """Whether a file is met for the first time. `names_left` forgets it at its last name."""
    if names < 2:
        return True
    left = names_left.pop(identity, 0)
    if left > 1 or (not left and len(names_left) < MAX_HARD_LINKED):
        names_left[identity] = (left or names) - 1
    return not left
