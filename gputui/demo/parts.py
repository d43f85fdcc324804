"""What a simulated server is made of."""

from collections.abc import Set
from dataclasses import dataclass

from gputui.actions.launch.run_folder import log_path
from gputui.demo.training import Training
from gputui.model.gpu import Process
from gputui.model.mps import MpsDaemon, MpsServer
from gputui.model.sample import Disk
from gputui.model.system import BootSetup, VendorUnit

GIB = 1 << 30


@dataclass(frozen=True, slots=True)
class SimulatedEnd:
    at_s: float  # since the demo began
    exit_status: int
    last_words: str = ""  # that it printed after its last step


@dataclass(frozen=True, slots=True)
class SimulatedJob:
    pid: int  # which also stands for its start time
    user: str
    command: str
    memory_gib: float
    age_s: int
    load_pct: int = 0
    epoch_s: int = 40  # it pauses for a moment this often, to validate
    kind: str = "C"
    project: str = ""
    gpu_instance: int | None = None
    container: str | None = None
    slurm_job: str | None = None
    training: Training | None = None  # without one, it prints to a terminal that nobody can read
    tmux_pane: str | None = None  # where it prints, if not to a log
    launcher: "SimulatedJob | None" = None  # of a distributed run
    busy_loaders: int = 0  # they never rest, so its GPU waits for them
    folder: str | None = None  # where it works, if not in its project's folder
    run_folder: str | None = None  # of a launch
    end: SimulatedEnd | None = None

    @property
    def cwd(self) -> str | None:
        return self.folder or (f"/home/{self.user}/{self.project}" if self.project else None)


@dataclass(frozen=True, slots=True)
class SimulatedLaunch:
    job: SimulatedJob
    devices: tuple[str, ...]
    pipe_dir: str | None = None  # of the MPS daemon that it is meant for
    awaited: tuple[Process, ...] = ()
    has_started: bool = False


@dataclass(frozen=True, slots=True)
class SimulatedGpu:
    jobs: tuple[SimulatedJob, ...] = ()
    lost: bool = False
    blocked_fan: bool = False
    mig: bool = False
    stuck_busy: bool = False
    bad_memory: bool = False
    mode: str = "default"
    holders: tuple[SimulatedJob, ...] = ()  # they hold memory, and the driver does not list them


@dataclass(frozen=True, slots=True)
class SimulatedXid:
    gpu: int
    code: int
    age_s: int
    text: str
    before_reboot: bool = False


def _setup(flag: str, **unit: bool) -> BootSetup:
    command = f"/usr/bin/nvidia-persistenced --user nvidia-persistenced{flag}"
    return BootSetup(
        True, VendorUnit(command, command, None, **unit), smi_path="/usr/bin/nvidia-smi"
    )


DEBIAN = _setup("", installable=True, enabled=True)
UBUNTU = _setup(" --no-persistence-mode --verbose", pulled_in=True)


@dataclass(frozen=True, slots=True)
class SimulatedServer:
    name: str
    model: str
    memory_gib: int
    power_limit_w: int
    max_clock_mhz: int
    driver: tuple[str, str]
    gpus: tuple[SimulatedGpu, ...]
    cores: int
    ram_gib: int
    data_disk: Disk
    home_free_gib: int = 1210
    has_fans: bool = False  # a desktop GPU, which has no ECC either
    persistence: bool = True
    boot_setup: BootSetup = DEBIAN
    missing_gpus: int = 0
    xids: tuple[SimulatedXid, ...] = ()
    mps: tuple[MpsDaemon, ...] = ()
    mps_orphans: tuple[MpsServer, ...] = ()
    flaky: bool = False
    sick_driver: bool = False
    passing_troubles: bool = False  # Slurm takes it, its job is stopped, and its data disk hangs
    launches: tuple[SimulatedLaunch, ...] = ()
    ended: tuple[SimulatedJob, ...] = ()  # since the demo began; their logs remain
    overnight: tuple[tuple[int, SimulatedJob], ...] = ()  # ended before that, by their GPU's index
    watched_s: int = 15  # for how long gputui has followed its runs when the demo begins

    @property
    def jobs(self) -> tuple[SimulatedJob, ...]:
        return tuple(job for gpu in self.gpus for job in gpu.jobs)

    @property
    def processes(self) -> dict[int | None, SimulatedJob]:
        """By pid, also those that the driver does not list."""
        jobs = [job for gpu in self.gpus for job in (*gpu.jobs, *gpu.holders)]
        launchers = [job.launcher for job in jobs if job.launcher]
        return {job.pid: job for job in (*(each.job for each in self.launches), *launchers, *jobs)}

    @property
    def living(self) -> Set[int | None]:
        return self.processes.keys()

    @property
    def ended_jobs(self) -> tuple[SimulatedJob, ...]:
        return *(job for _index, job in self.overnight), *self.ended

    def log_of(self, job: SimulatedJob) -> str:
        if job.run_folder:
            return log_path(job.run_folder)
        return f"{job.cwd}/{self.name}-{job.pid}.log"
