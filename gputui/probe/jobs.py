"""The CPU use of each job and of its data loaders, and its container or Slurm job."""

import re
from typing import Dict, List, Mapping, Optional, Tuple

from .files import Files, Json
from .procfs import TICKS_PER_S, Stat, describe_processes, stat_of, uptime_s

MAX_PROCESSES = 2048  # on the GPUs of one host. Longer lists are cut
_MAX_DESCENDANTS = 64
_WORKING_SHARE, _BUSY_SHARE = 0.1, 0.8  # of one core
# Docker, Podman and Kubernetes name a group by the container's id, and LXC by its name.
_CONTAINER = re.compile(
    r"[/-]([0-9a-f]{12})[0-9a-f]{52}(?:\.scope|/|$)|/lxc(?:\.payload)?[./]([^/\n]{1,64})", re.M
)
# From 26.05 on, Slurm names a group by the job's SLUID instead of its number.
_SLURM_JOB = re.compile(r"slurm[^\n]*/(?:job_([0-9]{1,20})(?:/|$)|(s[0-9A-Z]{13})(?:/|$))", re.M)

_Family = Dict[int, Stat]  # by pid


def parse_cgroups(groups: str) -> Json:
    """The container and the Slurm job that the text of /proc/PID/cgroup names."""
    container, job = _CONTAINER.search(groups), _SLURM_JOB.search(groups)
    return {
        "container": container and (container.group(1) or container.group(2)),
        "slurm_job": job and (job.group(1) or job.group(2)),
    }


def _family(files: Files, pid: int, others: Optional[Dict[str, Json]]) -> _Family:
    """A process and its descendants, except `others`. None leaves them all out."""
    family, stats = [pid], {}
    for member in family:
        stat = stat_of(files, member)
        if stat:
            stats[member] = stat
        if others is not None:
            children = (files.read(f"/proc/{member}/task/{member}/children") or "").split()
            family += [int(child) for child in children if child not in others]
            del family[_MAX_DESCENDANTS + 1 :]
    return stats


def _loaders(pid: int, now: _Family, now_s: float, then: _Family, then_s: float) -> Optional[Json]:
    """Counts the descendants that work, those that never rest, and those that wait for a disk."""
    working = busy = on_disk = 0
    for member, stat in now.items():
        if stat.state == "D":
            working, on_disk = working + 1, on_disk + 1
        elif member != pid:  # the job itself spins while it waits for the GPU
            # PyTorch starts new loaders for each epoch.
            earlier = then.get(member, stat._replace(cpu_ticks=0))
            span_s = now_s - (then_s if member in then else stat.start_ticks / TICKS_PER_S)
            share = (stat.cpu_ticks - earlier.cpu_ticks) / TICKS_PER_S / max(span_s, 0.5)
            # On a crowded host, a process that never rests gets only a part of a core.
            is_held_back = share > 0 and stat.state == earlier.state == "R"
            if share >= _BUSY_SHARE or is_held_back:
                working, busy = working + 1, busy + 1
            elif share >= _WORKING_SHARE:
                working += 1
    return {"working": working, "busy": busy, "on_disk": on_disk} if working else None


def describe_jobs(
    files: Files, pids: List[int], with_children: bool = True, before: Mapping[str, Json] = {}
) -> Dict[str, Json]:
    """`before` is an earlier result. It saves reading what stays the same in a job's life."""
    known = {(int(pid), job["start_ticks"]): job for pid, job in before.items()}
    described = describe_processes(files, pids, known=known)
    now_s = uptime_s(files)
    for pid, job in described.items():
        groups = known.get((int(pid), job["start_ticks"]))
        groups = groups or parse_cgroups(files.read(f"/proc/{pid}/cgroup") or "")
        job.update(container=groups["container"], slurm_job=groups["slurm_job"])
        job["cpu"] = now_s, _family(files, int(pid), described if with_children else None)
    return described


class CpuShares:
    """Turns CPU time into CPU use. A job's first value is its mean since it started, as in ps."""

    _SHORTEST_S = 0.5  # a shorter time has too few ticks to mean anything

    def __init__(self) -> None:
        # By pid and start time: the uptime and the family at the last values, and those values.
        self._before: Dict[Tuple[str, int], Tuple[float, _Family, Json]] = {}

    def add_to(self, described: Dict[str, Json]) -> Dict[str, Json]:
        before, self._before = self._before, {}
        for pid, job in described.items():
            key, (now_s, family) = (pid, job["start_ticks"]), job.pop("cpu")
            began_s = job["start_ticks"] / TICKS_PER_S
            then_s, then, values = before.get(key, (began_s, {}, {"cpu_pct": None}))
            if now_s is not None and now_s - then_s >= self._SHORTEST_S:
                used_s = max(_ticks(family) - _ticks(then), 0) / TICKS_PER_S
                values = {
                    "cpu_pct": round(100 * used_s / (now_s - then_s), 1),
                    "loaders": _loaders(int(pid), family, now_s, then, then_s),
                }
                then_s, then = now_s, family
            self._before[key] = then_s, then, values
            job.update(values)
        return described


def _ticks(family: _Family) -> int:
    return sum(stat.cpu_ticks for stat in family.values())
