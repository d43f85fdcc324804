"""A Sample: everything that is read from a host at one time."""

from dataclasses import dataclass, replace
from typing import Annotated

from gputui.model.errors import ErrorCode, GputuiError
from gputui.model.fraction import fraction
from gputui.model.gpu import Gpu, Process
from gputui.model.kernel_modules import KernelModules
from gputui.model.launch import Launch
from gputui.model.mps import MpsDaemon, MpsServer, export_line, private_folder
from gputui.model.run import Run
from gputui.model.system import KnownGpu, System
from gputui.model.wire import Wire
from gputui.probe import smi
from gputui.probe.driver_watch import pause_after

DRIVER_SLOW_S = 2.0
DRIVER_HUNG_S = 10.0
DRIVER_START_S = 60.0  # without persistence, 8 healthy GPUs take up to half of this to start


@dataclass(frozen=True, slots=True)
class Disk:
    path: Annotated[str, Wire(fallback="")]
    free_bytes: int | None = None
    total_bytes: int | None = None
    responding: bool = True
    vital: bool = False  # it is home, / or /dev/shm, which jobs cannot do without
    device: int | None = None
    free_inodes: int | None = None
    total_inodes: int | None = None  # None where the file system makes them as it needs them
    is_read_only: bool | None = None
    silent_s: int | None = None  # how long it has not been responding, in steps of 10 s
    error: Annotated[str | None, Wire(max_length=80)] = None  # the mount gives this, and no figures

    @property
    def used_fraction(self) -> float | None:
        if self.free_bytes is None or not self.total_bytes:
            return None
        return 1 - self.free_bytes / self.total_bytes


@dataclass(frozen=True, slots=True)
class Machine:
    """A host's CPU, RAM and disks."""

    hostname: Annotated[str | None, Wire(max_length=255)] = None
    uid: int | None = None  # of the account that we watch from
    user: str | None = None
    cpu_pct: float | None = None
    cpu_count: int | None = None
    ram_used_bytes: int | None = None
    ram_total_bytes: int | None = None
    in_container: bool = False
    disks: tuple[Disk, ...] | None = None
    has_own_pids: bool | None = None  # our login is in a pid namespace of its own
    is_wsl: bool | None = None

    @property
    def hides_outside_processes(self) -> bool:
        """Whether the driver may list processes that our login cannot see."""
        return self.in_container if self.has_own_pids is None else self.has_own_pids

    @property
    def ram_fraction(self) -> float | None:
        return fraction(self.ram_used_bytes, self.ram_total_bytes)

    @property
    def cpu_fraction(self) -> float | None:
        return fraction(self.cpu_pct, 100)


@dataclass(frozen=True, slots=True)
class Driver:
    """The state of NVIDIA's driver."""

    source: str | None = None  # "nvml" or "nvidia-smi"
    version: str | None = None
    cuda_version: str | None = None
    error: Annotated[GputuiError | None, Wire(key="problem")] = None
    # How long the last query took, or the current one has taken so far if that is longer.
    query_s: float = 0.0
    start_s: float = 0.0  # how long it took to open, which we do only once
    failure: Annotated[str | None, Wire(max_length=24)] = None  # see `gputui.probe.failures`
    library_version: str | None = None  # known only when the driver cannot be used
    released: bool = False  # the probe has closed its handle on it, so that a GPU can be reset
    starting_s: float | None = None  # how long it has been starting, while it is

    @property
    def is_slow(self) -> bool:
        return self.query_s >= (smi.SLOW_S if self.source == "nvidia-smi" else DRIVER_SLOW_S)

    @property
    def is_starting(self) -> bool:
        return self.starting_s is not None

    @property
    def usual_delay_s(self) -> float:
        """By how much a healthy reading may be late, because nvidia-smi takes its time."""
        if self.source != "nvidia-smi" or self.is_slow:
            return 0.0
        pause_s = pause_after(self.query_s, by_smi=True)
        return pause_s and pause_s + self.query_s

    @property
    def is_hung(self) -> bool:
        return self.error is not None and self.error.code is ErrorCode.DRIVER_HUNG


@dataclass(frozen=True, slots=True)
class Sample:
    """What was read from a host at one time. Times are on the client's clock."""

    taken_at: float
    machine: Machine = Machine()
    driver: Driver = Driver()
    gpus: tuple[Gpu, ...] | None = None
    gpus_read_at: float | None = None  # earlier than taken_at while the driver is slow or hung
    mps: tuple[MpsDaemon, ...] | None = None
    mps_orphans: tuple[MpsServer, ...] = ()  # servers whose daemon has died
    system: System | None = None
    # The GPUs that the host has had, and that have left even its PCI bus. The client adds them.
    vanished_gpus: tuple[KnownGpu, ...] | None = None
    has_python: bool = True  # without it, disks and whose jobs wait for MPS are not seen
    python: str | None = None  # the path of the host's Python, if `python3` does not start it
    is_early: bool = False  # the first read of the kernel log, or of MPS, is still under way
    # The latest request for a fresh sample that this one answers.
    refresh_id: int = 0
    modules: KernelModules | None = None  # read only while the driver and its library differ
    runs: tuple[Run, ...] | None = None  # the user's own
    launches: tuple[Launch, ...] | None = None
    # The server's clock, by which a run's outputs and steps are timed. It is set only with runs.
    server_time: float | None = None
    # Of launches that have ended, but left jobs in the background. Each `process` is a supervisor.
    lingering_claims: tuple[Launch, ...] | None = None

    @property
    def is_conclusive(self) -> bool:
        """Whether the driver has answered or failed. It is false only at the start."""
        return self.gpus is not None or self.driver.error is not None

    @property
    def working_gpus(self) -> tuple[Gpu, ...]:
        return tuple(gpu for gpu in self.gpus or () if not gpu.is_lost)

    @property
    def lacks_persistence(self) -> bool:
        is_off = any(gpu.persistence is False for gpu in self.working_gpus)
        return is_off and not self.machine.is_wsl  # Windows keeps its GPUs started

    @property
    def lacks_a_process_list(self) -> bool:
        return any(gpu.processes is None for gpu in self.working_gpus)

    @property
    def omitted_processes(self) -> int:
        return sum(gpu.processes_omitted or 0 for gpu in self.gpus or ())

    @property
    def slow_query_s(self) -> float | None:
        """How long the driver keeps its other users waiting, if that is long."""
        # Without persistence they also wait for the driver to start, unless we have it open.
        seconds = self.driver.query_s + self.driver.start_s * self.lacks_persistence
        return seconds if replace(self.driver, query_s=seconds).is_slow else None

    @property
    def jobs(self) -> tuple[Process, ...]:
        """The jobs on all GPUs. A job that uses several is listed once."""
        return tuple({job.identity: job for gpu in self.gpus or () for job in gpu.jobs}.values())

    def run_of(self, job: Process) -> Run | None:
        """The run to which one of the user's own jobs belongs."""
        return next((run for run in self.runs or () if run.includes(job)), None)

    def gpus_of(self, run: Run) -> tuple[Gpu, ...]:
        """The GPUs on which the driver lists a job of this run."""
        return tuple(gpu for gpu in self.gpus or () if any(map(run.includes, gpu.jobs)))

    @property
    def my_daemon(self) -> MpsDaemon | None:
        """My private daemon: the one that gputui started, or else one started by hand."""
        uid = self.machine.uid
        mine = [d for d in self.mps or () if d.uid == uid and d.shared is False and d.pid]
        ours = [d for d in mine if d.pipe_dir == f"{private_folder(uid or 0)}/pipe"]
        return next(iter(ours or mine), None)

    @property
    def my_export_line(self) -> str | None:
        daemon = self.my_daemon
        return export_line(daemon.pipe_dir) if daemon and daemon.pipe_dir else None

    @property
    def shared_daemon(self) -> MpsDaemon | None:
        return next((daemon for daemon in self.mps or () if daemon.shared), None)
