"""Runs a ProxyCommand for one connection of a worker."""

import contextlib
import os
import socket
import sys
import threading
from collections.abc import Callable
from subprocess import DEVNULL, PIPE, Popen

_CHUNK_BYTES = 1 << 18


def start_proxy(command: str) -> socket.socket:
    """A socket that leads through the command. The command ends when it, or the worker, does."""
    if sys.platform == "win32":
        from gputui import windows_job

        process = Popen(
            command,
            shell=True,
            stdin=PIPE,
            stdout=PIPE,
            stderr=DEVNULL,
            creationflags=windows_job.CREATION_FLAGS,
        )
        kill = windows_job.Job(process.pid).close
    else:
        shell = [os.environ.get("SHELL") or "/bin/sh", "-c", f"exec {command}"]
        process = Popen(shell, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, start_new_session=True)
        # A worker is ended by a signal, and not every proxy exits at the end of its input.
        script = ["/bin/sh", "-c", f"read _; kill -KILL -{process.pid}"]
        guard = Popen(script, stdin=PIPE, stdout=DEVNULL, stderr=DEVNULL, start_new_session=True)
        kill = guard.communicate
    near, far = socket.socketpair()
    stdin, stdout = process.stdin, process.stdout
    assert stdin and stdout

    def write(data: bytes) -> None:
        stdin.write(data)
        stdin.flush()

    def receive() -> None:
        _pump(lambda count: os.read(stdout.fileno(), count), far.sendall)
        with contextlib.suppress(OSError):
            far.shutdown(socket.SHUT_RDWR)

    def send() -> None:
        _pump(far.recv, write)
        kill()
        with contextlib.suppress(OSError):
            stdin.close()
        process.wait()

    for relay in (receive, send):
        threading.Thread(target=relay, daemon=True).start()
    return near


def _pump(read: Callable[[int], bytes], write: Callable[[bytes], None]) -> None:
    with contextlib.suppress(OSError):
        while data := read(_CHUNK_BYTES):
            write(data)
