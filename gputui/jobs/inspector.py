"""The interface for asking a host about a job. The demo has an implementation of its own."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import NamedTuple, Protocol, Self

from gputui.model.gpu import Process
from gputui.monitor.fleet import Host

MAX_BYTES = 128 << 10  # of a file at one time


class NoOutputReason(StrEnum):
    """Why a job's output cannot be read."""

    TERMINAL = "terminal"
    PIPE = "pipe"
    DISCARDED = "discarded"
    OTHER_USER = "other-user"
    HIDDEN = "hidden"
    ENDED = "ended"
    UNREADABLE = "unreadable"
    GONE = "gone"
    HUNG = "hung"
    UNREACHABLE = "unreachable"
    OVERWRITTEN = "overwritten"  # after the job's end, as by the next `> train.log`
    REUSED = "reused"  # another run has written to it too, as with `>> train.log`
    SHARED = "shared"  # another run writes to the same file or pane
    NO_PYTHON = "no-python"


class NoOutput(Exception):
    """A job's output cannot be read."""

    def __init__(self, reason: NoOutputReason) -> None:
        super().__init__(reason)
        self.reason = reason


@dataclass(frozen=True, slots=True)
class JobOutput:
    """Where a job's stdout, its stderr or both go. With no streams, it is another of its logs."""

    streams: tuple[str, ...] = ("stdout", "stderr")
    path: str | None = None  # as the job sees it
    why_unreadable: NoOutputReason | None = None
    # In /proc. Unlike the path, it leads to a deleted file too, and into a container.
    descriptor: str = ""
    inode: int = 0
    is_deleted: bool = False
    # The id of the tmux pane that shows it. A pane can be followed, but is no log of the job's.
    pane: str | None = None

    def unreadable(self, reason: NoOutputReason) -> Self:
        """A copy that gives this reason why the output cannot be read."""
        return replace(self, why_unreadable=reason)


class LogChunk(NamedTuple):
    """The bytes of a log from offset `start` to its end."""

    start: int
    data: bytes
    job_lives: bool


class LogExcerpts(NamedTuple):
    """Parts of a log whose job has ended, and the facts that show who wrote it last."""

    parts: Sequence[bytes]
    written_at: float | None = None  # on the server's clock
    writers_start_ticks: Sequence[int] = ()  # of the processes that have it open for writing


class LaunchEnd(NamedTuple):
    """What the folder of a launch that has ended holds."""

    log_inode: int
    exit_status: int | None = None  # None if the host went down first
    ended_at: float | None = None  # on the server's clock


class HostVitals(NamedTuple):
    """The facts about a host that show whether a job has ended, and why."""

    boot_id: str
    uptime_s: float | None
    oom_kills: int | None
    start_ticks: Mapping[int, int]  # by pid, of those that live
    server_time: float | None = None
    pid_namespace: int | None = None  # pids mean something only within it


@dataclass(frozen=True, slots=True)
class ProcessImage:
    """What /proc shows of how a process was started. Its environment may hold secrets."""

    arguments: tuple[str, ...]
    environment: Mapping[str, str] = field(repr=False)
    cwd: str = ""
    program: str = ""  # the file that it runs, with all links resolved
    parent_name: str = ""
    has_other_root: bool = False  # as in a container
    is_overwritten: bool = False  # with a title, by setproctitle
    size_bytes: int = 0  # of its arguments or its environment, whichever is larger


class PathKind(StrEnum):
    """What a path is, for one process."""

    MISSING = "missing"
    ITS_FOLDER = "its-folder"
    ITS_PROGRAM = "its-program"
    PROGRAM = "program"  # another executable file
    OTHER = "other"


class Inspector(Protocol):
    """Asks one host about its jobs, and changes nothing.

    Each method may raise the GputuiError of the connection.
    """

    async def vitals(self, pids: Collection[int]) -> HostVitals: ...

    async def process(self, pid: int) -> Process | None: ...

    async def image(self, job: Process, *, of_parent: bool) -> ProcessImage:
        """Raises NoOutput."""

    async def paths(self, job: Process, paths: Sequence[str]) -> list[PathKind]:
        """What each of these absolute paths is. Raises NoOutput."""

    async def outputs(self, job: Process) -> tuple[JobOutput, ...]:
        """Where the job's stdout and stderr go: one item if they go to the same place, else two."""

    async def read(self, job: Process, output: JobOutput, start: int) -> LogChunk:
        """Reads from `start` to the end of the file, but only the last MAX_BYTES. Raises NoOutput.

        A file that has become shorter than `start` is read from its beginning. So is a pane.
        """

    async def excerpts(self, output: JobOutput, ranges: Sequence[range]) -> LogExcerpts:
        """Reads these bytes of the file, as far as it has them. Raises NoOutput."""

    async def launch_end(self, folder: str) -> LaunchEnd:
        """Raises NoOutput if the folder is gone, or its disk does not answer."""

    async def oom_lines(self) -> list[str] | None:
        """The kernel's latest out-of-memory kills, or None if we may not read its log."""

    def close(self) -> None: ...


Inspect = Callable[[Host], Inspector]
