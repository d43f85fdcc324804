"""Keeps at most one query of the driver in flight, however long it takes."""

import os
import time
from typing import Optional

from . import smi
from .child import Child, set_process_name
from .files import Files, Json
from .patch import Change, patched
from .procfs import ProcessTable, age_s, stat_of, uid_of
from .reader import ANSWERED_FOLDER, PING, STARTING_FOLDER, GpuReader

PROBE_NAME = "gputui-probe"
READER_NAME = "gputui-nvml"
# The probe's name while other probes must count its reader as stuck.
WAITING_NAME = "gputui-waiting"
_STUCK_AFTER_S = 5.0
_CRASHED: Json = {"nvml_status": 999, "nvml_error": "NVML crashed", "failure": "crashed"}
_RETRY_AFTER_ERROR_S = 5.0
_PING_AFTER_S = 1.5  # a slow driver is pinged between its queries, so that a hang shows soon


def pause_after(query_s: float, by_smi: bool) -> float:
    """The pause after a query. A slow driver burns a core to answer, so it is queried seldom."""
    is_healthy_smi = by_smi and query_s < smi.SLOW_S
    return min(3 * query_s, 3.0 if is_healthy_smi else 30.0) if query_s > 0.3 else 0.0


class DriverWatch:
    """Runs the child that queries the driver, and keeps its latest answer."""

    def __init__(self, files: Files, processes: ProcessTable) -> None:
        self._files = files
        self._processes = processes
        self._child: Optional[Child] = None
        self._asked_at: Optional[float] = None
        self._is_starting = False  # the query in flight may have to start the GPUs
        self._is_pinging = False
        self._due_at = self._ping_s = 0.0
        self._reading: Optional[Json] = None
        self.last_change: Optional[Change] = None  # the one that has led to `reading`
        self._read_at = 0.0
        self._asked_for = self._answered_for = -1
        self._released_pid: Optional[int] = None
        self._released = False
        self._name = ""
        self._set_name(PROBE_NAME)

    @property
    def reading(self) -> Json:
        return self._reading or {}

    @property
    def busy(self) -> bool:
        return self._child is not None and self._child.busy

    def release(self) -> None:
        """Close our handle on the driver, which would block a reset, until the next `ask`."""
        self.collect()
        self._released = True
        if self._child is not None and not self._child.busy:
            self._released_pid = self._child.pid
            self._child.close()
            self._child = None

    def ask(self, refresh_id: int) -> None:
        self.collect()
        now, urgent = time.monotonic(), refresh_id != self._answered_for
        self._released = False
        if self.busy:
            return
        if now < self._due_at and not urgent:
            self._ping(now)
            return
        self._asked_at = self._asked_at or now
        if self._child is None:
            self._open_driver(now)
        if self._child is not None:
            self._asked_for = refresh_id
            self._child.ask(urgent)

    def leave(self) -> None:
        """Shows a stuck reader to the next probe, which may start before this one has exited."""
        if self.busy:
            self._set_name(WAITING_NAME)

    def collect(self) -> None:
        """Takes the child's answer, if one has come."""
        child = self._child
        self._set_name(WAITING_NAME if child and child.busy_s > _STUCK_AFTER_S else PROBE_NAME)
        if child is None or child.busy or self._asked_at is None:
            return
        was_ping, self._is_pinging = self._is_pinging, False
        if was_ping and not child.closed:
            self._ping_s, self._asked_at = child.heard_at - self._asked_at, None
            return
        before = self._reading
        self._reading = _CRASHED if child.answer is None else patched(before, child.answer)
        self.last_change = None if child.answer is None else Change(before, child.answer)
        self._read_at, self._asked_at, self._is_starting = time.monotonic(), None, False
        self._answered_for = self._asked_for
        failed = self._reading.get("nvml_status") or self._reading.get("smi_status")
        pause_s = pause_after(self._reading.get("query_s", 0.0), "smi_status" in self._reading)
        self._due_at = self._read_at + max(pause_s, _RETRY_AFTER_ERROR_S if failed else 0.0)
        # A new process also loads the new library once a driver has been repaired or upgraded.
        if child.closed or failed or self._reading.get("outdated"):
            child.close()
            self._child = None

    def report(self) -> Json:
        now = time.monotonic()
        longest_call_s = self.reading.get("longest_call_s")
        return {
            "reading": self._reading,
            "reading_id": self._answered_for,
            "released": self._released and self._child is None and not self._released_child_lives(),
            "reading_age_s": now - self._read_at if self._reading else None,
            "waiting_s": 0.0 if self._asked_at is None else now - self._asked_at,
            "starting": self._is_starting,
            # How long the current call has taken, and how long such a call took the last time.
            "call_s": now - self._child.heard_at if self._child and self._child.busy else 0.0,
            "usual_call_s": self._ping_s if self._is_pinging else longest_call_s,
        }

    def _ping(self, now: float) -> None:
        child = self._child
        if child and "longest_call_s" in self.reading and now - child.heard_at > _PING_AFTER_S:
            self._asked_at, self._is_pinging = now, True
            child.ask(PING)

    def _open_driver(self, now: float) -> None:
        """Starts a reader. If another is stuck, its wait for the driver counts as ours."""
        stuck = self._stuck_reader()
        if stuck is None:
            self._child, self._asked_at = Child(READER_NAME, GpuReader().answer), now
            modes = [gpu.get("persistence") for gpu in self.reading.get("gpus", ())]
            self._is_starting = not (modes and all(modes))
            return
        folder = self._files.link(f"/proc/{stuck}/cwd")
        self._is_starting = folder != ANSWERED_FOLDER
        if folder == STARTING_FOLDER:
            self._asked_at = now - (age_s(self._files, stuck) or 0.0)

    def _set_name(self, name: str) -> None:
        if name != self._name:
            self._name = name
            set_process_name(name)

    def _released_child_lives(self) -> bool:
        stat = stat_of(self._files, self._released_pid) if self._released_pid else None
        return stat is not None and stat.state != "Z"

    def _stuck_reader(self) -> Optional[int]:
        """The pid of a reader of this user's that has outlived its probe, or keeps it waiting.

        Such a reader is stuck in the driver, and a new one would get stuck too.
        """
        for pid in self._processes.named(READER_NAME):
            stat = stat_of(self._files, pid)
            if stat and stat.state != "Z" and uid_of(self._files, pid) == os.getuid():
                parent = stat_of(self._files, stat.parent)
                if parent is None or parent.name != PROBE_NAME:
                    return pid
        return None
