"""Ends our ssh processes and removes their sockets when gputui ends, even if it is killed."""

import atexit
import contextlib
import functools
import os
import signal
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

# Each line lists the process groups that are alive. The input ends when gputui does.
_SCRIPT = """\
trap '' HUP INT TERM
while read -r line; do groups=$line; done
for group in $groups; do kill -s KILL -- "-$group"; done
rm -rf -- "$1"
"""
# A socket's path may have 103 bytes on macOS. We add about 25, and ssh 17 more.
_MAX_PARENT_BYTES = 56


class _Janitor:
    """A shell that waits for our end, and a folder that only this user can enter."""

    def __init__(self) -> None:
        usual = os.fsencode(tempfile.gettempdir())
        # ssh would expand a variable in a socket's path, and has no way to escape it.
        is_fit = len(usual) <= _MAX_PARENT_BYTES and b"${" not in usual
        self.folder = Path(tempfile.mkdtemp(prefix="gputui-", dir=None if is_fit else "/tmp"))
        self._groups: set[int] = set()
        self._lock = threading.Lock()
        self._shell = subprocess.Popen(
            ["/bin/sh", "-c", _SCRIPT, "gputui-janitor", self.folder],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        atexit.register(self._shell.communicate)

    def note(self, group: int, *, is_alive: bool) -> None:
        assert self._shell.stdin
        with self._lock, contextlib.suppress(OSError, ValueError):  # it may have ended
            self._groups = self._groups | {group} if is_alive else self._groups - {group}
            self._shell.stdin.write(" ".join(map(str, self._groups)).encode() + b"\n")


_janitor = functools.cache(_Janitor)


def folder() -> Path:
    """A private folder that lasts as long as gputui. Windows has none."""
    # The system removes old temporary files. Another user could then take the name that we had.
    with contextlib.suppress(OSError):
        if sys.platform != "win32" and _janitor().folder.lstat().st_uid == os.getuid():
            return _janitor().folder
    _janitor.cache_clear()
    return _janitor().folder


if sys.platform == "win32":
    from asyncio.windows_utils import Popen  # its pipes are of the kind that asyncio can watch

    from gputui import windows_job

    _jobs: dict[int, windows_job.Job] = {}  # by pid

    def start(command: list[str], environment: dict[str, str]) -> "subprocess.Popen[bytes]":
        """Starts a program with three pipes and no terminal."""
        pipe, flags = subprocess.PIPE, windows_job.CREATION_FLAGS
        process = Popen(
            command, stdin=pipe, stdout=pipe, stderr=pipe, env=environment, creationflags=flags
        )
        _jobs[process.pid] = windows_job.Job(process.pid)
        return process

    def kill(process: "subprocess.Popen[bytes]") -> None:
        """Kills a program from `start`, and those that it has started."""
        process.kill()
        forget(process)

    def forget(process: "subprocess.Popen[bytes]") -> None:
        """Notes that a program has ended."""
        if job := _jobs.pop(process.pid, None):
            job.close()

else:
    _janitors: dict[int, _Janitor] = {}  # by pid

    def start(command: list[str], environment: dict[str, str]) -> "subprocess.Popen[bytes]":
        """Starts a program with three pipes and no terminal."""
        janitor, pipe = _janitor(), subprocess.PIPE
        process = subprocess.Popen(
            command,
            0,
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
            env=environment,
            start_new_session=True,
        )
        _janitors[process.pid] = janitor
        janitor.note(process.pid, is_alive=True)
        return process

    def kill(process: "subprocess.Popen[bytes]") -> None:
        """Kills a program from `start`, and those that it has started."""
        if process.returncode is None:
            with contextlib.suppress(OSError):
                os.killpg(process.pid, signal.SIGKILL)

    def forget(process: "subprocess.Popen[bytes]") -> None:
        """Notes that a program has ended."""
        _janitors.pop(process.pid).note(process.pid, is_alive=False)
