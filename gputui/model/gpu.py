from dataclasses import dataclass

from gputui.model.fraction import fraction
from gputui.probe import mps

# In the order of NVML's bits.
THROTTLE_REASONS = (
    "idle",
    "application-clocks",
    "power-cap",
    "hardware-slowdown",
    "sync-boost",
    "software-thermal",
    "hardware-thermal",
    "power-brake",
    "display-clocks",
)
SIGNALS = ("TERM", "INT", "HUP", "KILL")  # those that a job may be sent
_HARMFUL = frozenset({"hardware-slowdown", "software-thermal", "hardware-thermal", "power-brake"})


@dataclass(frozen=True, slots=True)
class Process:
    pid: int | None
    kind: str | None = None  # C, G, C+G or M+C
    user: str | None = None
    command: str | None = None
    memory_bytes: int | None = None
    running_s: int | None = None
    cwd: str | None = None
    start_ticks: int | None = None  # with the pid, it names a process: Linux reuses pids
    gpu_instance: int | None = None
    uid: int | None = None
    is_active: bool | None = None  # it ran a kernel on this card in the last seconds
    gpu_pct: int | None = None  # its share of this card's time in those seconds
    cpu_pct: float | None = None  # of one core, with its child processes
    ram_bytes: int | None = None  # resident, without its child processes
    container: str | None = None  # the first 12 digits of its id, or its name in LXC
    slurm_job: str | None = None

    @property
    def identity(self) -> tuple[int | None, int | None]:
        return self.pid, self.start_ticks

    @property
    def stored_identity(self) -> str:
        """As users' records hold it, so it must not change."""
        return f"{self.pid}@{self.start_ticks}"

    @property
    def is_mps_server(self) -> bool:
        return (self.command or "").endswith(mps.SERVER)

    @property
    def is_job(self) -> bool:
        """Someone's computation, as opposed to a desktop or the MPS server."""
        return self.kind != "G" and not self.is_mps_server


@dataclass(frozen=True, slots=True)
class MigSlice:
    index: int | None
    gpu_instance: int | None = None
    compute_instance: int | None = None
    memory_used_bytes: int | None = None
    memory_total_bytes: int | None = None


@dataclass(frozen=True, slots=True)
class Gpu:
    index: int
    uuid: str | None = None
    bus_id: str | None = None
    name: str | None = None
    state: str = "ok"  # or "lost"
    utilization_pct: int | None = None
    memory_used_bytes: int | None = None
    memory_total_bytes: int | None = None
    temperature_c: int | None = None
    slowdown_at_c: int | None = None
    power_w: float | None = None
    power_limit_w: float | None = None
    fan_pct: int | None = None
    sm_clock_mhz: int | None = None
    max_sm_clock_mhz: int | None = None
    memory_clock_mhz: int | None = None
    throttle_reasons: tuple[str, ...] | None = None
    persistence: bool | None = None
    compute_mode: str | None = None
    mig_enabled: bool | None = None
    mig_slices: tuple[MigSlice, ...] | None = None
    processes: tuple[Process, ...] | None = None
    sm_activity_pct: float | None = None
    uncorrected_errors: int | None = None  # since the driver was loaded
    remap_pending: bool | None = None
    remap_failed: bool | None = None
    needs_reset: bool = False  # which is why it is lost
    minor: int | None = None  # the N of /dev/nvidiaN, which is not the index
    # Those of our own that have it open unlisted; looked for only when memory has no owner.
    holders: tuple[Process, ...] = ()
    memory_reserved_bytes: int | None = None  # the driver's own: in the total, but not in "used"

    @property
    def memory_for_jobs_bytes(self) -> int | None:
        total = self.memory_total_bytes
        return total and max(total - (self.memory_reserved_bytes or 0), 0)

    @property
    def jobs(self) -> tuple[Process, ...]:
        return tuple(process for process in self.processes or () if process.is_job)

    @property
    def is_exclusive(self) -> bool:
        return (self.compute_mode or "").startswith("exclusive")

    @property
    def is_lost(self) -> bool:
        return self.state == "lost"

    @property
    def memory_fraction(self) -> float | None:
        return fraction(self.memory_used_bytes, self.memory_total_bytes)

    @property
    def harmful_throttling(self) -> tuple[str, ...]:
        return tuple(reason for reason in self.throttle_reasons or () if reason in _HARMFUL)
