"""Facts from /proc."""

import os
import re
from typing import Dict, List, NamedTuple, Optional, Tuple

from .files import Files, Json

MAX_COMMAND_BYTES = 16384
CONTAINER_SIGNS = (
    "/.dockerenv",
    "/run/.containerenv",
    "/run/systemd/container",
    "/run/secrets/kubernetes.io/serviceaccount/namespace",
    "/.singularity.d/runscript",
)
# USER_HZ, which is 100 on every architecture that NVIDIA supports.
TICKS_PER_S = 100
# CPU use is a difference, so the first sample waits this long.
CPU_BASELINE_S = 0.12


def all_pids() -> List[int]:
    return [int(entry) for entry in os.listdir("/proc") if entry.isdigit()]


class Stat(NamedTuple):
    name: str
    state: str
    parent: int
    start_ticks: int


def stat_of(files: Files, pid: int) -> Optional[Stat]:
    # The name is the process's own choice, and may hold spaces and brackets.
    head, _, tail = (files.read(f"/proc/{pid}/stat") or "").rpartition(") ")
    fields = tail.split()
    if len(fields) < 20:
        return None
    return Stat(head.partition("(")[2], fields[0], int(fields[1]), int(fields[19]))


def uid_of(files: Files, pid: int) -> Optional[int]:
    match = re.search(r"^Uid:\s+(\d+)", files.read(f"/proc/{pid}/status") or "", re.M)
    return int(match.group(1)) if match else None


def arguments_of(files: Files, pid: int) -> List[str]:
    text = files.read(f"/proc/{pid}/cmdline", MAX_COMMAND_BYTES) or ""
    return text.rstrip("\0").split("\0")


def in_container(files: Files) -> bool:
    return any(files.is_file(path) for path in CONTAINER_SIGNS)


def describe_processes(files: Files, pids: List[int], from_driver: bool = True) -> Dict[str, Json]:
    described = {}
    contained = from_driver and in_container(files)
    for pid in set(pids):
        stat = stat_of(files, pid)
        if stat is None:
            continue
        # The driver may give the host's pids, which mean other processes in a container.
        if contained and not any(name.startswith("/dev/nvidia") for name in files.open_files(pid)):
            continue
        described[str(pid)] = {
            "uid": uid_of(files, pid),
            "command": " ".join(arguments_of(files, pid)) or "[" + stat.name + "]",
            "cwd": files.link(f"/proc/{pid}/cwd"),
            "start_ticks": stat.start_ticks,
        }
    return described


class MachineReader:
    """CPU use is a difference, so this remembers the reading before."""

    def __init__(self) -> None:
        self._before: Optional[Tuple[int, int]] = None
        self._cpu_pct: Optional[float] = None

    def read(self, files: Files) -> Json:
        stat = files.read("/proc/stat") or ""
        self._update_cpu([int(word) for word in stat.partition("\n")[0].split()[1:9]])
        sizes = dict(re.findall(r"^(\w+):\s+(\d+) kB", files.read("/proc/meminfo") or "", re.M))
        total, available = sizes.get("MemTotal"), sizes.get("MemAvailable")
        uptime = (files.read("/proc/uptime") or "").split()
        return {
            "hostname": (files.read("/proc/sys/kernel/hostname") or "").strip() or None,
            "cpu_pct": self._cpu_pct,
            "cpu_count": len(re.findall(r"^cpu\d", stat, re.M)) or None,
            "ram_total_bytes": int(total) * 1024 if total else None,
            "ram_used_bytes": (int(total) - int(available)) * 1024 if total and available else None,
            "uptime_s": float(uptime[0]) if uptime else None,
            "in_container": in_container(files),
        }

    def _update_cpu(self, ticks: List[int]) -> None:
        if len(ticks) < 5:
            return
        total, idle = sum(ticks), ticks[3] + ticks[4]
        if self._before is not None:
            elapsed = total - self._before[0]
            if elapsed < 10:  # too few ticks to mean anything
                return
            busy = 100 * (1 - (idle - self._before[1]) / elapsed)
            self._cpu_pct = round(min(max(busy, 0.0), 100.0), 1)
        self._before = total, idle


class ProcessTable:
    """Finds processes by name without reading every process's files every second."""

    # A process gets its real name at exec, a moment after it first appears.
    _SETTLED_AFTER = 3

    def __init__(self, files: Files) -> None:
        self._files = files
        self._names: Dict[int, Tuple[str, int]] = {}

    def update(self, thorough: bool) -> None:
        names = {}
        for pid in all_pids():
            name, sightings = self._names.get(pid, ("", 0))
            if thorough or sightings < self._SETTLED_AFTER:
                name = (self._files.read(f"/proc/{pid}/comm") or "").rstrip("\n")
            names[pid] = name, sightings + 1
        self._names = names

    def named(self, wanted: str) -> List[int]:
        return sorted(pid for pid, (name, _) in self._names.items() if name == wanted)
