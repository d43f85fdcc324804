"""The disk of a simulated server: names, sizes, modes and times in memory, and no contents."""

import errno
import os
import posixpath
import stat
import time
from collections.abc import Mapping
from dataclasses import dataclass, field

from gputui.demo import files
from gputui.demo.users import MY_NAME

MAX_ENTRIES = 50_000
CAPACITY_BYTES = 10**12
_MAX_NAME_BYTES = 255


@dataclass(eq=False, slots=True)
class Node:
    mode: int
    mtime: int
    size: int = 0
    owner: str = MY_NAME
    children: dict[str, "Node"] = field(default_factory=dict)

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.mode)


def _error(code: int) -> OSError:
    return OSError(code, os.strerror(code))


class SimulatedDisk:
    """A tree of files in memory. It takes absolute paths, and fails with OSError as a disk does."""

    def __init__(self, sizes: Mapping[str, int]) -> None:
        self._root = Node(stat.S_IFDIR | 0o755, files.MTIME, owner="root")
        self.entries = 0
        for path, size in sizes.items():
            folder, (*above, name) = self._root, path.split("/")[1:]
            for depth, part in enumerate(above, 1):
                if part not in folder.children:
                    owner = files.owner_of(above[:depth])
                    self._put(folder, part, Node(stat.S_IFDIR | 0o755, files.MTIME, owner=owner))
                folder = folder.children[part]
            # A minute apart, so that there is something to sort by.
            mtime = files.MTIME + 60 * self.entries
            self._put(folder, name, Node(stat.S_IFREG | 0o644, mtime, size, folder.owner))

    def find(self, path: str) -> Node:
        node = self._root
        for part in filter(None, path.split("/")):
            if part not in node.children:
                raise _error(errno.ENOENT)
            node = node.children[part]
        return node

    def make(self, path: str, mode: int) -> Node:
        folder, name = self._home_of(path)
        if name in folder.children:
            raise _error(errno.EEXIST)
        return self._put(folder, name, Node(mode, int(time.time())))

    def remove(self, path: str, is_folder: bool) -> None:
        node = self.find(path)
        if node.is_folder != is_folder:
            raise _error(errno.EISDIR if node.is_folder else errno.ENOTDIR)
        if node.children:
            raise _error(errno.ENOTEMPTY)
        folder, name = self._home_of(path)
        del folder.children[name]
        self.entries -= 1

    def move(self, old: str, new: str, replace: bool) -> None:
        node = self.find(old)
        (source, old_name), (target, new_name) = self._home_of(old), self._home_of(new)
        if new.startswith(old + "/"):
            raise _error(errno.EINVAL)
        if new_name in target.children and old != new:
            if not replace:
                raise _error(errno.EEXIST)
            self.remove(new, node.is_folder)
        target.children[new_name] = source.children.pop(old_name)

    def _home_of(self, path: str) -> tuple[Node, str]:
        above, name = posixpath.split(path)
        if not (folder := self.find(above)).is_folder:
            raise _error(errno.ENOTDIR)
        if not name:
            raise _error(errno.EACCES)
        if len(name.encode("utf-8", "surrogateescape")) > _MAX_NAME_BYTES:
            raise _error(errno.ENAMETOOLONG)
        return folder, name

    def _put(self, folder: Node, name: str, node: Node) -> Node:
        if self.entries >= MAX_ENTRIES:
            raise _error(errno.ENOSPC)
        self.entries += 1
        folder.children[name] = node
        return node
