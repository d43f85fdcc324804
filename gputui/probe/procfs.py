"""Facts from /proc."""

import os
import time
from typing import Container, Dict, List, NamedTuple, Optional, Set, Tuple

from . import environment
from .command_line import command_line
from .files import Files, Json
from .stalls import stall_of

MAX_COMMAND_BYTES = 16384
_ALL_COMMANDS_BYTES = 200_000  # JSON can make six bytes of each, and a sample must still fit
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
    cpu_ticks: int  # with those of its ended children


def stat_of(files: Files, pid: int) -> Optional[Stat]:
    # The name is the process's own choice, and may hold spaces and brackets.
    head, _, tail = (files.read(f"/proc/{pid}/stat") or "").rpartition(") ")
    fields = tail.split()
    if len(fields) < 20:
        return None
    cpu_ticks = sum(map(int, fields[11:15]))
    return Stat(head.partition("(")[2], fields[0], int(fields[1]), int(fields[19]), cpu_ticks)


def _number_in(text: str, name: str) -> Optional[int]:
    """The number after `name`, in a file of lines such as "Uid: 1000"."""
    words = ("\n" + text).partition("\n" + name + ":")[2].split(None, 1)
    return int(words[0]) if words and words[0].isdigit() else None


def uid_of(files: Files, pid: int) -> Optional[int]:
    return _number_in(files.read(f"/proc/{pid}/status") or "", "Uid")


def uptime_s(files: Files) -> Optional[float]:
    words = (files.read("/proc/uptime") or "").split()
    return float(words[0]) if words else None


def age_s(files: Files, pid: int) -> Optional[float]:
    stat, now_s = stat_of(files, pid), uptime_s(files)
    return max(now_s - stat.start_ticks / TICKS_PER_S, 0.0) if stat and now_s else None


def arguments_of(files: Files, pid: int, max_bytes: int = MAX_COMMAND_BYTES) -> List[str]:
    text = files.read(f"/proc/{pid}/cmdline", max_bytes) or ""
    return text.rstrip("\0").split("\0")


def _uses_a_gpu(files: Files, pid: int, name: str, status: str) -> bool:
    """Whether this is a process, not one of its threads nor gputui, and has a GPU open."""
    devices = ("/dev/nvidia", environment.WSL_DEVICE)
    has_device = any(path.startswith(devices) for path in files.open_files(pid))
    return has_device and _number_in(status, "Tgid") == pid and not name.startswith("gputui-")


def describe_processes(
    files: Files, pids: List[int], from_driver: bool = True, known: Container[Tuple[int, int]] = ()
) -> Dict[str, Json]:
    """The owner, command and so on of each process that is visible, by pid.

    `known` has the pids and start times of those that were found on a GPU before.
    """
    described = {}
    # The driver may give the machine's pids, which mean other processes in our namespace.
    needs_proof = from_driver and environment.has_own_pids(files)
    command_bytes = min(_ALL_COMMANDS_BYTES // max(len(set(pids)), 1), MAX_COMMAND_BYTES)
    for pid in set(pids):
        stat = stat_of(files, pid)
        if stat is None:
            continue
        status = files.read(f"/proc/{pid}/status") or ""
        is_proven = not needs_proof or (pid, stat.start_ticks) in known
        if not (is_proven or _uses_a_gpu(files, pid, stat.name, status)):
            continue
        ram_kib = _number_in(status, "VmRSS")
        described[str(pid)] = {
            "uid": _number_in(status, "Uid"),
            "ram_bytes": None if ram_kib is None else ram_kib * 1024,
            "command": command_line(arguments_of(files, pid, command_bytes)) or f"[{stat.name}]",
            "cwd": files.link(f"/proc/{pid}/cwd"),
            "start_ticks": stat.start_ticks,
            "stall": stall_of(files, pid, status) if from_driver else None,
        }
    return described


def describe_machine(files: Files) -> Json:
    """The facts about the host that hardly ever change."""
    hostname = (files.read("/proc/sys/kernel/hostname", 256) or "").strip()
    return dict(environment.describe(files), hostname=hostname or None)


class MachineReader:
    """Reads the host's CPU and RAM. CPU use is the difference from the previous read."""

    def __init__(self) -> None:
        self._before: Optional[Tuple[int, int]] = None
        self._cpu_pct: Optional[float] = None

    def read(self, files: Files) -> Json:
        stat = files.read("/proc/stat") or ""
        self._update_cpu([int(word) for word in stat.partition("\n")[0].split()[1:9]])
        sizes = files.read("/proc/meminfo") or ""
        total, available = _number_in(sizes, "MemTotal"), _number_in(sizes, "MemAvailable")
        used = (total - available) * 1024 if total and available is not None else None
        return {
            "cpu_pct": self._cpu_pct,
            "cpu_count": stat.count("\ncpu") or None,
            "ram_total_bytes": total * 1024 if total else None,
            "ram_used_bytes": used,
            "uptime_s": uptime_s(files),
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
    """Finds processes by name without reading every process's files every second.

    It finds those with one of `names`, and gputui's own.
    """

    # A process gets its real name at exec, a moment after it first appears.
    _SETTLED_AFTER = 3
    # A list of many thousands is made less often, so that it stays a small share of a core.
    _PAUSE_FACTOR, _MIN_PAUSE_S, _MAX_PAUSE_S = 500, 1.9, 10.0

    def __init__(self, files: Files, names: Container[str]) -> None:
        self._files = files
        self._wanted = names
        self._found: Dict[str, str] = {}
        self._by_name: Dict[str, List[int]] = {}
        self._lists: List[Set[str]] = [set()]
        self._due_at = 0.0

    def update(self, thorough: bool) -> None:
        if not thorough and time.monotonic() < self._due_at:
            return
        began = time.process_time()
        entries = set(os.listdir("/proc"))
        settled = set() if thorough else entries.intersection(*self._lists)
        self._lists = [*self._lists, entries][-self._SETTLED_AFTER :]
        pause_s = (time.process_time() - began) * self._PAUSE_FACTOR
        self._due_at = time.monotonic() + min(max(pause_s, self._MIN_PAUSE_S), self._MAX_PAUSE_S)
        self._found = {pid: name for pid, name in self._found.items() if pid in settled}
        for pid in filter(str.isdigit, entries - settled):
            name = (self._files.read(f"/proc/{pid}/comm") or "").rstrip("\n")
            if name in self._wanted or name.startswith("gputui-"):
                self._found[pid] = name
        self._by_name = {}
        for pid, name in self._found.items():
            self._by_name.setdefault(name, []).append(int(pid))

    def named(self, wanted: str) -> List[int]:
        return sorted(self._by_name.get(wanted, ()))
