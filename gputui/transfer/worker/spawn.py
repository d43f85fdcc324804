"""Starts and ends worker processes."""

import atexit
import contextlib
import os
import subprocess
import sys
import threading

import gputui

_START = (
    "import sys; sys.path.append(sys.argv[1]); from gputui.transfer.worker.start import run; run()"
)

_spares: list["subprocess.Popen[bytes]"] = []


def warm_up() -> None:
    """Starts one worker ahead of need, so that it does its imports while a core is idle anyway."""
    if (os.cpu_count() or 1) > 1 and not _spares:
        with contextlib.suppress(OSError):
            _spares.append(process := _start())
            atexit.register(process.kill)


def take() -> "subprocess.Popen[bytes]":
    """Returns the worker that was started ahead, or else a new one."""
    return _spares.pop() if _spares else _start()


def lower_priority(process: "subprocess.Popen[bytes]") -> None:
    """Lets the app go first where workers fill every core. Threads that start later inherit it."""
    if sys.platform != "win32":
        os.setpriority(os.PRIO_PROCESS, process.pid, os.getpriority(os.PRIO_PROCESS, 0) + 10)


def end(process: "subprocess.Popen[bytes]") -> None:
    """Kills a worker, without waiting for it."""
    process.kill()
    threading.Thread(target=process.wait, daemon=True).start()


def _start() -> "subprocess.Popen[bytes]":
    # -P keeps the user's folder off the path, so that a `json.py` there is not imported.
    command = [sys.executable, "-P", "-c", _START, os.path.dirname(gputui.__path__[0])]
    pipe, nowhere = subprocess.PIPE, subprocess.DEVNULL
    # It gets its own process group, so that Ctrl+C reaches only the parent, which stops it cleanly.
    if sys.platform == "win32":
        from asyncio.windows_utils import Popen  # its pipes are of the kind that asyncio can watch

        group = subprocess.CREATE_NEW_PROCESS_GROUP
        return Popen(command, stdin=pipe, stdout=pipe, stderr=nowhere, creationflags=group)
    return subprocess.Popen(
        command, bufsize=0, stdin=pipe, stdout=pipe, stderr=nowhere, process_group=0
    )
