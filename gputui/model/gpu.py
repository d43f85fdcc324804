"""A GPU, its MIG slices and the processes on it."""

from dataclasses import dataclass
from typing import Annotated

from gputui.model.fraction import fraction
from gputui.model.starvation import Loaders
from gputui.model.system import KernelEvent
from gputui.model.wire import Wire, parse_bus_id
from gputui.probe import mps, stalls

MAX_GPUS = 64  # on one host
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
SIGNALS = ("TERM", "INT", "HUP", "KILL")  # the signals that the user can send to a job
_HARMFUL = frozenset({"hardware-slowdown", "software-thermal", "hardware-thermal", "power-brake"})


@dataclass(frozen=True, slots=True)
class Stall:
    """Why a process cannot run."""

    state: Annotated[str, Wire(required=True, max_length=16)]  # see `gputui.probe.stalls`
    seen_for_s: int | None = None  # how long gputui has seen it so, in steps of 10 s
    tracer_pid: int | None = None
    threads: int | None = None
    kernel_function: Annotated[str | None, Wire(max_length=64)] = None  # in which it waits
    was_killed: bool | None = None  # it has been sent SIGKILL


@dataclass(frozen=True, slots=True)
class Process:
    """A process on a server: what the driver knows of it, joined with what /proc knows."""

    pid: int | None
    kind: Annotated[str | None, Wire(max_length=8)] = None  # nvidia-smi's type: C, G, C+G or M+C
    user: str | None = None
    command: str | None = None
    memory_bytes: int | None = None  # on this GPU
    running_s: int | None = None
    cwd: str | None = None
    start_ticks: int | None = None  # with the pid it identifies a process, as Linux reuses pids
    gpu_instance: int | None = None
    uid: int | None = None
    is_active: bool | None = None  # it ran a kernel on this GPU in the last few seconds
    gpu_pct: int | None = None  # its share of this GPU's time in those seconds
    cpu_pct: float | None = None  # of one core, including its child processes
    ram_bytes: int | None = None  # resident, excluding its child processes
    # The first 12 digits of the container's id, or its name in LXC.
    container: Annotated[str | None, Wire(max_length=64)] = None
    slurm_job: Annotated[str | None, Wire(max_length=20)] = None  # its number, or else its SLUID
    stall: Stall | None = None
    loaders: Loaders | None = None  # None also if none of them works

    @property
    def identity(self) -> tuple[int | None, int | None]:
        return self.pid, self.start_ticks

    @property
    def stored_identity(self) -> str:
        """The identity as text. Users' saved records hold this form, so it must not change."""
        return f"{self.pid}@{self.start_ticks}"

    @property
    def has_ended(self) -> bool:
        """Whether it is a zombie with no thread left, which can hold nothing open."""
        stall = self.stall
        return stall is not None and stall.state == stalls.ZOMBIE and (stall.threads or 1) == 1

    @property
    def is_mps_server(self) -> bool:
        command = self.command or ""
        return mps.SERVER in command and command.partition(" ")[0].split("/")[-1] == mps.SERVER

    @property
    def is_job(self) -> bool:
        """Whether it is someone's computation, rather than a desktop or the MPS server."""
        return self.kind != "G" and not self.is_mps_server


@dataclass(frozen=True, slots=True)
class MigSlice:
    index: int | None
    gpu_instance: int | None = None
    compute_instance: int | None = None
    memory_used_bytes: int | None = None
    memory_total_bytes: int | None = None
    uuid: Annotated[str | None, Wire(max_length=96)] = None  # as CUDA_VISIBLE_DEVICES takes it
    name: Annotated[str | None, Wire(max_length=40)] = None  # the profile, such as 1g.10gb


@dataclass(frozen=True, slots=True)
class Gpu:
    """One GPU in one sample. `gputui.model.gpu_gauges` says where each number is published."""

    index: Annotated[int, Wire(fallback=0)]
    uuid: Annotated[str | None, Wire(max_length=96)] = None
    bus_id: Annotated[str | None, Wire(max_length=40, parse=parse_bus_id)] = None
    name: Annotated[str | None, Wire(max_length=96)] = None
    state: str = "ok"  # or "lost"
    utilization_pct: int | None = None
    memory_used_bytes: int | None = None
    memory_total_bytes: int | None = None
    temperature_c: int | None = None
    slowdown_at_c: int | None = None
    power_w: Annotated[float | None, Wire(digits=1)] = None
    power_limit_w: float | None = None
    fan_pct: int | None = None
    sm_clock_mhz: int | None = None
    max_sm_clock_mhz: int | None = None
    memory_clock_mhz: int | None = None
    throttle_reasons: Annotated[tuple[str, ...] | None, Wire(choices=THROTTLE_REASONS)] = None
    persistence: bool | None = None
    compute_mode: Annotated[str | None, Wire(max_length=40)] = None
    mig_enabled: bool | None = None
    mig_slices: tuple[MigSlice, ...] | None = None
    processes: tuple[Process, ...] | None = None
    sm_activity_pct: float | None = None
    uncorrected_errors: int | None = None  # since the driver was loaded
    remap_pending: bool | None = None
    remap_failed: bool | None = None
    needs_reset: bool = False  # the driver gives this as the reason that it is lost
    minor: int | None = None  # the N of /dev/nvidiaN, which is not the index
    processes_omitted: int | None = None  # how many of the smallest are cut from a very long list
    # Our own processes that have the GPU open although the driver does not list them. The probe
    # searches for them only when some memory has no owner.
    holders: tuple[Process, ...] = ()
    memory_reserved_bytes: int | None = None  # the driver's own: in the total, but not in "used"
    # It has no memory of its own, so the memory figures are those of the host's RAM.
    memory_is_unified: bool | None = None
    default_power_limit_w: float | None = None
    pcie_width: int | None = None  # in lanes
    pcie_max_width: int | None = None  # of the card; its slot may have fewer
    # The driver's verdict: a value of `kernel_log.RECOVERY_ACTIONS`, or "other". An older driver
    # says only whether it wants a reset, and its "no" is "no-reset".
    recovery_action: Annotated[str | None, Wire(max_length=24)] = None
    # "not-started", "in-progress", "completed", "failed" or "unknown". None if it has no fabric.
    fabric_state: Annotated[str | None, Wire(max_length=24)] = None
    failure: Annotated[str | None, Wire(max_length=24)] = None  # see `gputui.probe.failures`
    # What NVML has reported since we opened the driver. None if it does not report Xids to us.
    xids: tuple[KernelEvent, ...] | None = None

    @property
    def memory_held_bytes(self) -> int | None:
        """The memory that work on the GPU holds. Most unified memory is held by other programs."""
        if self.memory_is_unified:
            return sum(process.memory_bytes or 0 for process in self.processes or ())
        return self.memory_used_bytes

    @property
    def awaits_recovery(self) -> bool:
        return self.recovery_action not in (None, "none", "no-reset")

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
        """The throttle reasons that point to a fault in cooling or power."""
        return tuple(reason for reason in self.throttle_reasons or () if reason in _HARMFUL)
