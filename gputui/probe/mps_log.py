"""Whether an MPS daemon can start a server, which only its log tells."""

import re
import time
from typing import Dict, List

from .files import Files
from .mps import find_daemons

_TAIL_BYTES = 1 << 16
_AT_ONCE_S = 10


def _seconds(stamp: str) -> float:
    return time.mktime(time.strptime(stamp, "%Y-%m-%d %H:%M:%S"))


def failed_start(log: str, daemon_pid: int) -> str:
    """The line that says that the last server died as it started, if it did."""
    head = r"^\[(\d{4}-\d\d-\d\d \d\d:\d\d:\d\d)\.\d+ Control +%d\] " % daemon_pid
    # Pids repeat, so lines from before the last start are some other daemon's.
    log = re.split(r"Control +%d\] Starting control daemon" % daemon_pid, log)[-1]
    starts = re.findall(head + r"Starting new server (\d+)", log, re.M)
    if not starts:
        return ""
    began, server = starts[-1]
    end = re.search(head + r"Server %s exited with status [1-9]\d*" % server, log, re.M)
    try:
        return end.group(0) if end and _seconds(end.group(1)) - _seconds(began) < _AT_ONCE_S else ""
    except ValueError:
        return ""


def server_starts(files: Files, pids: List[int]) -> Dict[str, str]:
    """By the daemon's pid, for those whose log we may read."""
    results = {}
    for daemon in find_daemons(files, pids) if pids else ():
        log = daemon["pid"] and files.tail(daemon["log_dir"] + "/control.log", _TAIL_BYTES)
        if log and re.search(r"Control +%d\]" % daemon["pid"], log):
            results[str(daemon["pid"])] = failed_start(log, daemon["pid"])
    return results
