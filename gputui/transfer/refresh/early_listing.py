"""Lists the local tree of a refresh in a child process, while gscp imports and logs in.

The tree is a guess. A listing is used only for the very path that it was made of, so a wrong guess
costs only some time of another core. This module is loaded first, and must import nothing slow.
"""

import atexit
import contextlib
import marshal
import os
import posixpath
import subprocess
import sys
import threading
import time
from typing import TYPE_CHECKING

import gputui
from gputui.transfer.endpoints.long_paths import long_path
from gputui.transfer.types.request import Request

if TYPE_CHECKING:
    from gputui.transfer.fileops.refreshing import BriefPage

# A login can wait for a password for minutes, and the files may have changed by then.
_FRESH_S = 5.0
_START = (
    "import sys; sys.path.append(sys.argv[1]); "
    "from gputui.transfer.refresh.tree_lister import main; main(sys.argv[2], float(sys.argv[3]))"
)


class EarlyListing:
    """The child process, and then what it has listed."""

    def __init__(self, root: str) -> None:
        self._root = root
        self._began = time.monotonic()
        self._folders: dict[str, list[BriefPage]] | None = None
        self._collecting = threading.Lock()
        home, pipe = os.path.dirname(gputui.__path__[0]), subprocess.PIPE
        # Without site packages it starts sooner. It must decode names as this process does.
        flags = ["-PS", f"-Xutf8={sys.flags.utf8_mode}"]
        command = [sys.executable, *flags, "-c", _START, home, root, str(_FRESH_S)]
        self._process = subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL
        )
        atexit.register(self._process.kill)

    def must_wait_for(self, folder: str) -> bool:
        """Whether `collect` must be called before `take` can know this folder."""
        return self._folders is None and folder.startswith(self._root)

    def collect(self) -> None:
        """Lets the child finish the folder that it is in, and waits for all that it has."""
        with self._collecting:
            if self._folders is None:
                listed, _ = self._process.communicate()
                self._folders = {} if self._process.returncode else marshal.loads(listed)

    def take(self, folder: str) -> "list[BriefPage] | None":
        if self._folders and time.monotonic() - self._began > _FRESH_S:
            self._folders.clear()
        return self._folders.pop(folder, None) if self._folders else None


current: EarlyListing | None = None


def start(request: Request) -> bool:
    """Starts listing if the request is a refresh that can use it. Returns whether it has."""
    global current
    if (os.cpu_count() or 1) > 1 and (root := local_tree(request.anchored())):
        with contextlib.suppress(OSError):
            current = EarlyListing(long_path(root))
    return current is not None


def local_tree(request: Request) -> str | None:
    """Returns the folder on this machine that a refresh will probably list, if it exists."""
    (source, *more), target = request.sources, request.target
    if more or not (request.recursive and request.skip_existing):
        return None
    # What a filter leaves out can be most of the tree.
    has_filters = request.include or request.exclude or request.gitignore
    if has_filters or request.verify or (source.host and target.host):
        return None
    if source.host is None:
        guesses = [source.path] if target.host else []
    elif (name := posixpath.basename(source.path.rstrip("/"))) in ("", ".", ".."):
        guesses = [target.path]
    else:
        is_namesake = os.path.basename(target.path.rstrip(os.sep)) == name
        guesses = [os.path.join(target.path, name), *([target.path] if is_namesake else [])]
    return next(filter(os.path.isdir, guesses), None)
