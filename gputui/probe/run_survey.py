"""What the child that lists the user's runs does. It reads only /proc."""

import json
import os
import time
from typing import Dict, List, Tuple

from . import event_search
from .disks import mount_points
from .files import Files, Json
from .jobs import parse_cgroups
from .output_limit import bytes_written
from .output_search import OutputSearch
from .procfs import TICKS_PER_S, describe_processes
from .run_groups import Group, Identity, group

MAX_PROCESS_BYTES = 128 << 10  # of JSON, for the commands and folders of all runs together
_LINKS = ("fd/1", "fd/2", "cwd", "exe")
# A descriptor's number may have been used again for a log, which no fingerprint shows.
_THOROUGH_EVERY_S = 120.0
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


def _pids_of(run: Group) -> List[int]:
    pids = [pid for pid, _ in (run.leader, *run.members)]
    return sorted(set(pids), key=pids.index)


class RunSurvey:
    """Answers with the runs, each with its outputs' locations and with what their readers need."""

    def __init__(self) -> None:
        self._files = Files()
        self._runs: List[Group] = []
        self._described: List[Json] = []
        self._grouped_for: object = None
        # By leader: the fingerprint, and what was found while it was so.
        self._found: Dict[Identity, Tuple[object, Json]] = {}
        self._thorough_at = 0.0

    def __call__(self, question: Json) -> List[Json]:
        jobs, launches = ({(pid, at) for pid, at in question[key]} for key in ("jobs", "launches"))
        if question["is_thorough"] or time.monotonic() > self._thorough_at:
            self._found, self._thorough_at = {}, time.monotonic() + _THOROUGH_EVERY_S
        filters = question["filters"]
        if (jobs, launches) != self._grouped_for or self._changed(filters):
            self._grouped_for = jobs, launches
            self._runs = group(self._files, os.getuid(), jobs, launches, self._runs)
            self._search(self._changed(filters), filters)
            self._described = describe(self._files, self._runs)
        written = (bytes_written(self._files, _pids_of(run)) for run in self._runs)
        return [
            dict(entry, written_bytes=count, **self._found[run.leader][1])
            for run, entry, count in zip(self._runs, self._described, written)
        ]

    def _changed(self, filters: List[int]) -> List[Tuple[Group, object]]:
        """The runs that may have new outputs, each with its fingerprint. This is cheap to tell."""
        changed: List[Tuple[Group, object]] = []
        for run in self._runs:
            fingerprint: List[object] = [run]
            for pid in _pids_of(run)[:2]:
                links = [self._files.link(f"/proc/{pid}/{name}") or "" for name in _LINKS]
                is_piped = any(link.startswith("pipe:") for link in links)
                fingerprint += links, self._files.names_in(f"/proc/{pid}/fd"), is_piped and filters
            if run.leader not in self._found or self._found[run.leader][0] != fingerprint:
                changed.append((run, fingerprint))
        return changed

    def _search(self, changed: List[Tuple[Group, object]], filters: List[int]) -> None:
        search, mounts = OutputSearch(self._files, filters), mount_points(self._files)
        booted_at = time.time() - time.clock_gettime(_CLOCK_BOOTTIME)
        for run, fingerprint in changed:
            pids = _pids_of(run)
            writer = {
                "run": "{}@{}".format(*run.leader),
                "pids": pids,
                "started_at": round(booted_at + run.leader[1] / TICKS_PER_S, 2),
            }
            folders = event_search.folders_of(self._files, pids[:2], mounts)
            found = {"writer": writer, "locations": search.locations(run), "folders": folders}
            self._found[run.leader] = fingerprint, found
        self._found = {run.leader: self._found[run.leader] for run in self._runs}
