"""What the processes on the GPUs use besides them, and what they run inside."""

import re
from typing import Dict, List, Optional, Tuple

from .files import Files, Json
from .procfs import TICKS_PER_S, describe_processes, stat_of, uptime_s

MAX_PROCESSES = 2048  # on the GPUs of one host
_MAX_DESCENDANTS = 64
# Docker, Podman and Kubernetes name a group by the container's id, and LXC by its name.
_CONTAINER = re.compile(
    r"[/-]([0-9a-f]{12})[0-9a-f]{52}(?:\.scope|/|$)|/lxc(?:\.payload)?[./]([^/\n]{1,64})", re.M
)
_SLURM_JOB = re.compile(r"slurm[^\n]*/job_([0-9]{1,20})(?:/|$)", re.M)


def surroundings(groups: str) -> Json:
    """From the text of /proc/PID/cgroup."""
    container, job = _CONTAINER.search(groups), _SLURM_JOB.search(groups)
    return {
        "container": container and (container.group(1) or container.group(2)),
        "slurm_job": job and job.group(1),
    }


def _cpu_ticks(files: Files, pid: int, others: Optional[Dict[str, Json]]) -> int:
    """With its data loaders, but not with `others`, which have their own figure."""
    family, ticks = [pid], 0
    for member in family:
        stat = stat_of(files, member)
        ticks += stat.cpu_ticks if stat else 0
        if others is not None:
            children = (files.read(f"/proc/{member}/task/{member}/children") or "").split()
            family += [int(child) for child in children if child not in others]
            del family[_MAX_DESCENDANTS + 1 :]
    return ticks


def describe_jobs(files: Files, pids: List[int], with_children: bool = True) -> Dict[str, Json]:
    described = describe_processes(files, pids)
    now_s = uptime_s(files)
    for pid, job in described.items():
        job.update(surroundings(files.read(f"/proc/{pid}/cgroup") or ""))
        job["cpu"] = now_s, _cpu_ticks(files, int(pid), described if with_children else None)
    return described


class CpuShares:
    """CPU use is a difference. A job's first figure is its mean since it started, as in ps."""

    _SHORTEST_S = 0.5  # less holds too few ticks to mean anything

    def __init__(self) -> None:
        self._before: Dict[Tuple[str, int], Tuple[float, int, Optional[float]]] = {}

    def add_to(self, described: Dict[str, Json]) -> Dict[str, Json]:
        before, self._before = self._before, {}
        for pid, job in described.items():
            key, (now_s, ticks) = (pid, job["start_ticks"]), job.pop("cpu")
            last = before.get(key, (job["start_ticks"] / TICKS_PER_S, 0, None))
            if now_s is not None and now_s - last[0] >= self._SHORTEST_S:
                used_s = max(ticks - last[1], 0) / TICKS_PER_S
                last = now_s, ticks, round(100 * used_s / (now_s - last[0]), 1)
            self._before[key], job["cpu_pct"] = last, last[2]
        return described
