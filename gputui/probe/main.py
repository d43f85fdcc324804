"""The probe's main process. It never touches the driver, so it always sends a line.

The client writes a number on a line every few seconds, to show that it is still there. A number
higher than the last asks for a fresh sample; the one that answers carries it as `refresh_id`.
The word "release" after the number asks the probe to close its handle on the driver.
"""

import os
import select
import signal
import time
from typing import TYPE_CHECKING, Any, Callable, Dict, List, Optional

from . import launches, mps, mps_survey, slurm
from .child import Child, reap
from .disks import DiskWatch
from .driver_watch import DriverWatch
from .files import Files, Json
from .kernel_modules import ModuleWatch
from .mps_watch import MpsWatch
from .output_search import FILTERS
from .patch import Encoder
from .procfs import CPU_BASELINE_S, MachineReader, ProcessTable, describe_machine
from .system import SystemWatch
from .users import UserNames

if TYPE_CHECKING:
    from .run_watch import RunWatch

_RESCAN_S = 30.0
# How long a sample waits for a child. After that it goes out with the child's last answer.
_DRIVER_WAIT_S = 1.5
_CHILD_WAIT_S = 1.0


class _ClientGone(Exception):
    pass


def _raise_client_gone(number: int, frame: Any) -> None:
    raise _ClientGone


class Probe:
    """Writes a sample every `interval_s`, and exits once the client is silent for `timeout_s`."""

    def __init__(self, interval_s: float, refresh_id: int, timeout_s: float) -> None:
        self._interval_s = interval_s
        self._timeout_s = timeout_s
        self._files = Files()
        self._processes = ProcessTable(self._files, (mps.PROCESS_NAME, slurm.DAEMON_NAME, *FILTERS))
        self._launches: Dict[int, Json] = {}
        self._machine = MachineReader()
        self._about_machine: Json = {}
        self._driver = DriverWatch(self._files, self._processes)
        self._disks = DiskWatch(self._files)
        self._mps = MpsWatch(self._files)
        self._system = SystemWatch()
        self._modules = ModuleWatch()
        self._users = UserNames(self._files)
        self._runs: Optional["RunWatch"] = None
        self._encoder = Encoder()
        self._release_driver = False
        self._requested_id = refresh_id
        self._served_id = -1
        self._input = b""
        self._started_at = self._heard_at = time.monotonic()
        self._rescan_at = 0.0

    def run(self) -> None:
        signal.signal(signal.SIGALRM, _raise_client_gone)
        self._machine.read(self._files)
        try:
            while True:
                due_at = time.monotonic() + self._interval_s
                self._send_sample()
                self._wait(lambda: self._requested_id == self._served_id, due_at - time.monotonic())
        except (_ClientGone, BrokenPipeError):
            pass
        finally:
            self._driver.leave()
            self._stop_children()

    def _send_sample(self) -> None:
        reap()
        now, urgent = time.monotonic(), self._requested_id != self._served_id
        self._served_id = self._requested_id
        thorough = urgent or now > self._rescan_at
        if thorough:
            self._rescan_at = now + _RESCAN_S
            self._about_machine = dict(describe_machine(self._files), uid=os.getuid())
        self._processes.update(thorough)
        already_late = self._driver.busy
        if self._release_driver:
            self._driver.release()
        else:
            self._driver.ask(self._served_id)
        mps_pids = self._processes.named(mps.PROCESS_NAME)
        has_slurmd = bool(self._processes.named(slurm.DAEMON_NAME))
        self._system.ask(mps_pids, has_slurmd, self._served_id)
        self._disks.ask(urgent)
        runs = self._run_watch()
        self._wait(lambda: self._driver.busy, 0 if already_late else _DRIVER_WAIT_S)
        self._driver.collect()
        facts = self._system.facts or {}
        gpu_pids = self._driver.reading.get("pids")
        context = gpu_pids, facts.get("mps_pipes"), facts.get("mps_contained")
        self._mps.ask(mps_pids, context, self._served_id)
        self._wait(lambda: self._mps.busy or self._disks.busy or self._system.busy, _CHILD_WAIT_S)
        self._mps.collect()
        self._system.collect()
        supervisors = self._processes.named(launches.SUPERVISOR_NAME)
        launched = launches.find(self._files, supervisors, self._launches)
        # The table may still know a supervisor by its first name.
        ended = [pid for pid in supervisors if pid not in self._launches]
        ended += self._processes.named(launches.LINGERING_NAME)
        lingering = launches.find_lingering(self._files, ended)
        self._users.ask(self._uids())
        self._modules.ask(self._driver.reading, self._served_id)
        self._wait(lambda: self._users.busy or self._modules.busy, _CHILD_WAIT_S)
        self._modules.collect()
        under_way = launches.under_way(launched, os.getuid())
        runs.ask(self._driver.reading, self._mps.result, under_way, urgent)
        self._wait(runs.advance, runs.patience_s)
        ready_at = self._started_at + CPU_BASELINE_S
        self._wait(lambda: time.monotonic() < ready_at, ready_at - time.monotonic())
        sample = dict(
            self._driver.report(),
            **runs.report(),
            machine=dict(self._machine.read(self._files), **self._about_machine),
            disks=self._disks.report(),
            mps=self._mps.result,
            idle_stops=mps.find_idle_stops(self._files, self._processes.named(mps.IDLE_STOP_NAME)),
            launches=launched,
            lingering_claims=lingering,
            system=self._system.facts,
            modules=self._modules.facts,
            users=dict(self._users.report()),
            refresh_id=min(self._mps.refresh_id, self._system.refresh_id, self._modules.refresh_id),
        )
        # A login script's background job shares the stream, and may have left its line open.
        self._write(b"\n" + self._encoder.line(sample, reading=self._driver.last_change))

    def _run_watch(self) -> "RunWatch":
        if self._runs is None:
            # Its modules are compiled only now, while the driver and the disks are at work.
            from .run_watch import RunWatch

            self._runs = RunWatch(self._files, self._processes)
        return self._runs

    def _write(self, line: bytes) -> None:
        # On a dead link sshd stops reading once its buffers are full, and the write would block.
        signal.alarm(max(round(self._heard_at + self._timeout_s - time.monotonic()), 1))
        try:
            unsent = memoryview(line)
            while unsent:
                unsent = unsent[os.write(1, unsent) :]
        finally:
            signal.alarm(0)

    def _uids(self) -> List[Optional[int]]:
        owners = [item["uid"] for item in self._driver.reading.get("processes", {}).values()]
        owners += [launch["uid"] for launch in self._launches.values()]
        return [os.getuid(), *owners, *mps_survey.uids_in(self._mps.result)]

    def _wait(self, condition: Callable[[], bool], timeout_s: float) -> None:
        """Reads from the client and the children while `condition` holds, up to the time-out."""
        until = time.monotonic() + timeout_s
        while condition():
            left_s = until - time.monotonic()
            watched: List[Any] = [0, *Child.running]
            for ready in select.select(watched, [], [], min(max(left_s, 0), 1.0))[0]:
                if isinstance(ready, Child):
                    ready.receive()
                else:
                    self._read_client()
            if time.monotonic() - self._heard_at > self._timeout_s:
                raise _ClientGone
            if time.monotonic() >= until:
                return

    def _read_client(self) -> None:
        data = os.read(0, 4096)
        if not data:
            raise _ClientGone
        self._heard_at = time.monotonic()
        *lines, self._input = (self._input + data).split(b"\n")
        for number, _, option in (line.partition(b" ") for line in lines):
            if number.isdigit():
                self._requested_id = max(self._requested_id, int(number))
                self._release_driver = option == b"release"

    def _stop_children(self) -> None:
        """Ends every child. An idle one ends with its pipe; a busy one gets a moment to finish."""
        until = time.monotonic() + 0.5
        while time.monotonic() < until and any(child.busy for child in Child.running):
            for child in select.select(list(Child.running), [], [], 0.05)[0]:
                child.receive()
        for child in list(Child.running):
            if child.busy:
                child.terminate()
            child.close()
