"""Files to copy, and what became of them."""

import random
import subprocess

from tests.rig.lab import GPUTUI, digest, wait_for

BIG = 90_000_001  # worth extra connections


def tree(folder):
    return {
        str(path.relative_to(folder)): digest(path.read_bytes()) if path.is_file() else None
        for path in folder.rglob("*")
    }


def write(path, size=10):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data := random.Random(size).randbytes(size))
    return digest(data)


def start_cp(lab, *arguments):
    command = [*GPUTUI, "cp", "-F", lab.config, *arguments]
    return subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)


def wait_for_workers(server, count=2):
    wait_for(lambda: len(server.listener.pids("slow_pipe")) > count)
