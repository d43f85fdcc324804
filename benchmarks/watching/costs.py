"""What processes use, as Linux counts it."""

import contextlib
import os
import re
import resource
from pathlib import Path

from tests.rig.listener import family


def cpu_s(*pids):
    """Of those processes, their threads and their descendants, the ended ones too."""
    total = 0.0
    for member in (member for pid in pids for member in family(pid)):
        with contextlib.suppress(OSError):
            fields = Path(f"/proc/{member}/stat").read_text().rpartition(") ")[2].split()
            total += (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")
            for task in Path(f"/proc/{member}/task").iterdir():
                total += int((task / "schedstat").read_text().split()[0]) / 1e9
    return total


def cpu_s_of(call):
    """Of the programs that the call runs and waits for."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    call()
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def memory_mb(pid, peak=False):
    status = Path(f"/proc/{pid}/status").read_text()
    return int(re.search(rf"{'VmHWM' if peak else 'VmRSS'}:\s+(\d+)", status)[1]) * 1024 / 1e6


def stolen_s():
    """The time that a virtual machine's cores have spent waiting for their real ones."""
    return int(Path("/proc/stat").read_text().split()[8]) / os.sysconf("SC_CLK_TCK")
