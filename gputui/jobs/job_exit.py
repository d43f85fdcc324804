"""What is known of how a job ended."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Annotated

from gputui.jobs.inspector import JobOutput, NoOutputReason
from gputui.model.gpu import Process
from gputui.model.progress import RunProgress
from gputui.model.system import KernelEvent
from gputui.model.wire import LATEST_TIME, Wire

_TIME = Wire(below=LATEST_TIME)
_REQUIRED_TIME = Wire(required=True, below=LATEST_TIME)
_REQUIRED = Wire(required=True)


class OomVerdict(StrEnum):
    """What is known of the kernel's out-of-memory killer at the end of a job."""

    KILLED = "killed"  # its log names the job
    NEARBY = "nearby"  # it names another process, which may be a child
    POSSIBLE = "possible"  # only its counter has grown
    NONE = "none"
    UNKNOWN = "unknown"


@dataclass(frozen=True, slots=True)
class OomReport:
    """Whether the kernel killed a job for lack of RAM, with the evidence."""

    verdict: OomVerdict = OomVerdict.UNKNOWN
    lines: tuple[str, ...] | None = None  # None if the kernel log is closed to us
    kills: int | None = None  # on the whole host, since gputui began to follow the job


class ExitEvidence(StrEnum):
    """How we know that a job has ended."""

    EXITED = "exited"
    REBOOTED = "rebooted"
    LEFT_THE_GPU = "left-the-gpu"  # all that can be seen of a hidden process


class TimeSource(StrEnum):
    """What the time of a job's end is taken from."""

    STATUS_FILE = "status-file"
    KERNEL_LOG = "kernel-log"
    LAST_WRITE = "last-write"  # the job ended then or later


@dataclass(frozen=True, slots=True)
class LastLines:
    """If the output is unreadable, `lines` are the last that gputui saw while the job lived."""

    output: Annotated[JobOutput, _REQUIRED]
    lines: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class JobExit:
    """The report on a job or a run that has ended. Its times are on the client's clock."""

    host: Annotated[str, _REQUIRED]
    job: Annotated[Process, _REQUIRED]  # as last seen
    gpu_indices: Annotated[tuple[int, ...], Wire(fallback=())]
    evidence: Annotated[ExitEvidence, _REQUIRED]
    last_seen_at: Annotated[float, _REQUIRED_TIME]
    noticed_at: Annotated[float, _REQUIRED_TIME]
    logs: tuple[LastLines, ...] = ()
    xids: tuple[KernelEvent, ...] | None = None
    oom: OomReport = OomReport()
    exit_status: int | None = None  # known only for a launch
    ended_at: Annotated[float | None, _TIME] = None
    ended_at_source: TimeSource | None = None
    booted_at: Annotated[float | None, _TIME] = None  # if the host was restarted
    progress: RunProgress | None = None
    progress_is_final: bool = False  # it is from the log's final text, and not only the last seen
    # Those of its GPUs that may have come after its end, because the time of that is unknown.
    possible_xids: tuple[KernelEvent, ...] = ()
    member_pids: tuple[int, ...] = ()  # the other processes of a run

    @property
    def ended_before(self) -> float:
        return self.booted_at or self.noticed_at

    @property
    def likely_end(self) -> float:
        """The time by which to sort it."""
        return self.ended_at or self.ended_before

    @property
    def running_s(self) -> int | None:
        """For how long it ran, at least."""
        after_s = round((self.ended_at or self.last_seen_at) - self.last_seen_at)
        return None if self.job.running_s is None else self.job.running_s + after_s

    @property
    def was_seen_to_end(self) -> bool:
        """Whether gputui was watching, so that `noticed_at` is the time of its end."""
        return self.noticed_at - self.last_seen_at <= 60

    @property
    def is_incomplete(self) -> bool:
        """Whether a later try may read more of it."""
        passing = (NoOutputReason.HUNG, NoOutputReason.UNREACHABLE)
        return any(log.output.why_unreadable in passing for log in self.logs)
