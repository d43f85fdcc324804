"""What the child that lists the user's runs does. It reads only /proc."""

import json
import os
import time
from typing import List

from . import event_search
from .disks import mount_points
from .files import Files, Json
from .jobs import parse_cgroups
from .output_limit import bytes_written
from .output_search import OutputSearch
from .procfs import TICKS_PER_S, describe_processes
from .run_groups import Group, group

MAX_PROCESS_BYTES = 128 << 10  # of JSON, for the commands and folders of all runs together
_CLOCK_BOOTTIME = 7  # on which Linux counts a process's start. Python 3.6 has no name for it


def _within(process: Json, max_bytes: int) -> Json:
    """The process with only as much of its command as fits, and its folder if that fits."""
    if len(json.dumps(process["cwd"])) > max_bytes // 2:
        process["cwd"] = None
    while len(json.dumps([process["command"], process["cwd"]])) > max_bytes:
        process["command"] = process["command"][: len(process["command"]) * 3 // 4]
    return process


def describe(files: Files, runs: List[Group]) -> List[Json]:
    """The runs as a sample holds them, but without their outputs."""
    details = describe_processes(files, [run.leader[0] for run in runs], from_driver=False)
    described = []
    for (pid, ticks), members in runs:
        process = details.get(str(pid), {"command": "", "cwd": None})
        process.update(parse_cgroups(files.read(f"/proc/{pid}/cgroup") or ""))
        process.update(pid=pid, start_ticks=ticks)
        described.append(
            {
                "process": _within(process, MAX_PROCESS_BYTES // len(runs)),
                "members": [{"pid": pid, "start_ticks": ticks} for pid, ticks in members],
            }
        )
    return described


class RunSurvey:
    def __init__(self) -> None:
        self._files = Files()
        self._runs: List[Group] = []

    def __call__(self, question: Json) -> List[Json]:
        """The runs, each with the sources of its outputs and with what their readers need."""
        jobs, launches = ({(pid, at) for pid, at in question[key]} for key in ("jobs", "launches"))
        self._runs = group(self._files, os.getuid(), jobs, launches, self._runs)
        search = OutputSearch(self._files, question["filters"])
        described, mounts = describe(self._files, self._runs), mount_points(self._files)
        booted_at = round(time.time() - time.clock_gettime(_CLOCK_BOOTTIME), 2)
        for run, entry in zip(self._runs, described):
            pids = [pid for pid, _ in (run.leader, *run.members)]
            writer = {
                "run": "{}@{}".format(*run.leader),
                "pids": sorted(set(pids), key=pids.index),
                "started_at": booted_at + run.leader[1] / TICKS_PER_S,
            }
            entry.update(writer=writer, sources=search.sources(run))
            entry.update(written_bytes=bytes_written(self._files, sorted(set(pids))))
            entry.update(folders=event_search.folders_of(self._files, pids[:2], mounts))
        return described
