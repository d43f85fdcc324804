"""Finds where a run's output goes. It reads only /proc, and so never waits for a disk.

An output is described by a *location*: its `kind` and `path` as in RunOutput, and either
`why_unreadable` or what its reader needs. Its `disk` says which reader that is.
"""

import os
import re
from typing import Dict, Iterator, List, Optional, Tuple

from .files import Files, Json
from .procfs import arguments_of, stat_of
from .run_groups import Group, python_options

MAX_LOCATIONS = 5  # for one run, besides its TensorBoard events
# These pass their input on, to a file or to their own stdout.
FILTERS = ("tee", "cat", "ts", "grep", "sed", "awk")
DELETED = " (deleted)"
_MAX_FILTERS = 3  # in one pipeline
_MAX_DESCRIPTORS = 1024
_MAX_LOGS = 2
_LOG = re.compile(
    r"(\.(log|out|err)(\.(rank)?[0-9]+)?|/(log|stdout|stderr)"
    r"|(log|out|train|progress|result)[^/]*\.txt|/logs?/[^/]*\.txt)$",
    re.I,
)
_LIBRARY_LOG = re.compile(
    r"/(wandb/(.*run-[^/]*/|debug)|\.(cache|nv|triton|neptune|comet|vscode-server|ipython)/"
    r"|(site|dist)-packages/|ray/session_|torchinductor_|nvidia-mps/|swanlog/)"
    r"|/(LOG|[0-9]{6}\.log|(nccl|NCCL|cufile|cudnn|cublas)[^/]*)$"  # LevelDB's, and NVIDIA's
)
_WANDB_LOG = re.compile(r"(?s)(.*run-[^/]*)/logs/debug\.log$")
_EVENT_FILE = re.compile(r"/events\.out\.tfevents\.[^/]*$")
_TERMINAL = re.compile(r"/dev/(pts/|tty|console)")


def _field(descriptor_info: str, name: str) -> str:
    return ("\n" + descriptor_info).partition(f"\n{name}:\t")[2].partition("\n")[0]


def root_of(files: Files, pid: int) -> str:
    """What to put before a path that this process has named. It may be in a container."""
    is_ours = files.link(f"/proc/{pid}/ns/mnt") == files.link("/proc/self/ns/mnt")
    return "" if is_ours else f"/proc/{pid}/root"


def parse_tmux_address(value: str) -> Optional[Tuple[str, int]]:
    """The socket and the pid of the server in the variable TMUX."""
    parts = re.fullmatch(r"(?s)(/.*),([0-9]{1,9}),-?[0-9]+", value)
    return (parts.group(1), int(parts.group(2))) if parts else None


class Disks:
    """Tells which disk an open file is on, without touching the disk."""

    def __init__(self, files: Files) -> None:
        self._files = files
        self._by_mount: Dict[str, str] = {}

    def of(self, pid: int, descriptor_info: str) -> str:
        """The device's number. `descriptor_info` is the text of /proc/PID/fdinfo/N."""
        mount = _field(descriptor_info, "mnt_id")
        if mount not in self._by_mount:
            mounts = self._files.read(f"/proc/{pid}/mountinfo") or ""
            self._by_mount.update(re.findall(r"(?m)^([0-9]+) [0-9]+ (\S+)", mounts))
        return self._by_mount.setdefault(mount, "mount " + mount)


def _unreadable(reason: str, path: Optional[str] = None) -> Json:
    return {"kind": "stream", "path": path, "why_unreadable": reason}


def _is_file(target: str) -> bool:
    """Whether a descriptor's target may be a plain file. Its reader makes sure."""
    return target.startswith("/") and not re.match("/(dev/(?!shm/)|proc/|sys/|memfd:)", target)


class OutputSearch:
    """One pass over the runs. `filter_pids` are the processes that are named as in FILTERS."""

    def __init__(self, files: Files, filter_pids: List[int]) -> None:
        self._files = files
        self._disks = Disks(files)
        self._filters = {files.link(f"/proc/{pid}/fd/0"): pid for pid in filter_pids}

    def locations(self, run: Group) -> List[Json]:
        """The readable locations first. Of several ranks, it is the first that reports progress."""
        leader = run.leader[0]
        first = run.members[0][0] if run.members else leader
        found = self._streams(first)
        if first != leader:
            # A rank's pipe or terminal often leads to its launcher, as under mpirun.
            found = [location for location in found if "disk" in location] + self._streams(leader)
        found += self._opened(first) + (self._opened(leader) if first != leader else [])
        distinct: Dict[object, Json] = {}
        for location in sorted(found, key=lambda location: "disk" not in location):
            distinct.setdefault((location["path"], location.get("why_unreadable")), location)
        return list(distinct.values())[:MAX_LOCATIONS]

    def _streams(self, pid: int) -> List[Json]:
        out, err = (self._files.link(f"/proc/{pid}/fd/{number}") for number in (1, 2))
        if out is None and err is None and not self._files.link(f"/proc/{pid}/root"):
            return [_unreadable("unreadable")]
        python = python_options(arguments_of(self._files, pid, 4096))
        is_unbuffered = python and bool(
            "u" in python[0]
            or _TERMINAL.match(out or "")
            or any(self._files.variables(pid, ["PYTHONUNBUFFERED"]).values())
        )
        streams = [dict(self._follow(pid, 1, out), is_unbuffered=is_unbuffered)]
        if err != out:
            streams.append(dict(self._follow(pid, 2, err), is_unbuffered=python and True))
        return streams

    def _follow(self, pid: int, number: int, target: Optional[str], hops: int = 0) -> Json:
        """The location at the end of a descriptor, and of the pipeline behind it."""
        if not target or target == "/dev/null":
            return _unreadable("discarded")
        if _TERMINAL.match(target):
            return self._pane(pid, target) or _unreadable("terminal", target)
        reader = self._filters.get(target) if target.startswith("pipe:") else None
        if reader and hops < _MAX_FILTERS:
            for own in range(3, 6):
                copy = self._file("stream", reader, own, self._link(reader, own))
                if copy:
                    return copy
            return self._follow(reader, 1, self._link(reader, 1), hops + 1)
        return self._file("stream", pid, number, target) or _unreadable("pipe")

    def _link(self, pid: int, number: int) -> str:
        return self._files.link(f"/proc/{pid}/fd/{number}") or ""

    def _file(self, kind: str, pid: int, number: int, target: str) -> Optional[Json]:
        """The location for a descriptor, if it is a file that is open for writing."""
        info = _is_file(target) and self._files.read(f"/proc/{pid}/fdinfo/{number}", 512)
        flags = int(_field(info or "", "flags") or "0", 8)
        if not info or not flags & (os.O_WRONLY | os.O_RDWR):
            return None
        return {
            "kind": kind,
            "path": target[: -len(DELETED)] if target.endswith(DELETED) else target,
            "disk": self._disks.of(pid, info),
            "open": f"/proc/{pid}/fd/{number}",
            "target": target,
            "appends": bool(flags & os.O_APPEND),
        }

    def _pane(self, pid: int, terminal: str) -> Optional[Json]:
        """The location for a terminal that may be a tmux pane. Its reader makes sure."""
        address = self._files.variables(pid, ["TMUX"]).get("TMUX")
        if not address:  # a process that sets its title writes over its environment
            stat = stat_of(self._files, pid)
            address = stat and self._files.variables(stat.parent, ["TMUX"]).get("TMUX")
        tmux = parse_tmux_address(address or "")
        if not tmux:
            return None
        root, (socket, server) = root_of(self._files, pid), tmux
        location = {"kind": "tmux", "path": terminal, "disk": root + socket}
        return dict(location, server=server, terminal=root + terminal)

    def _opened(self, pid: int) -> List[Json]:
        """The logs and the event file that a process has opened itself."""
        locations = list(self._open_files(pid))
        logs = [location for location in locations if location["kind"] == "log"]
        return logs[:_MAX_LOGS] + [s for s in locations if s["kind"] == "tensorboard"][:1]

    def _open_files(self, pid: int) -> Iterator[Json]:
        numbers = sorted(map(int, self._files.names_in(f"/proc/{pid}/fd")))
        for number in (number for number in numbers[:_MAX_DESCRIPTORS] if number > 2):
            target = self._link(pid, number)
            if not _is_file(target):
                continue
            path = target[: -len(DELETED)] if target.endswith(DELETED) else target
            wandb, is_events = _WANDB_LOG.match(path), _EVENT_FILE.search(path)
            is_log = _LOG.search(path[-300:]) and not _LIBRARY_LOG.search(path)
            kind = "tensorboard" if is_events else "log"
            location = (wandb or is_events or is_log) and self._file(kind, pid, number, target)
            if location and wandb:
                path = wandb.group(1) + "/files/output.log"
                location.update(path=path, open=root_of(self._files, pid) + path, target=None)
            if location:
                yield location
