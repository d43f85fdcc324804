"""A launch: a command that `gputui run` has started, or that waits on the server to start."""

from dataclasses import dataclass
from typing import Annotated

from gputui.model.gpu import Process
from gputui.model.wire import Wire


@dataclass(frozen=True, slots=True)
class Launch:
    """It is listed while it lives, whoever owns it, because it has claimed its GPUs."""

    # It keeps its pid and start time when it stops waiting and becomes the command. It leads
    # a session of its own. For the user's own, `command` and `cwd` are as they were given.
    process: Annotated[Process, Wire(required=True)]
    devices: tuple[str, ...] = ()  # the UUIDs of the GPUs or MIG slices that it has claimed
    after_pid: int | None = None  # the job that it still waits for
    awaited: tuple[str, ...] = ()  # all that it still waits for, each as `stored_identity`
    folder: str | None = None  # holds its log and, at its end, its exit status


@dataclass(frozen=True, slots=True)
class Background:
    """The processes of one of the user's launches, apart from the launch itself."""

    pid: int  # the launch's
    folder: str
    processes: tuple[Process, ...]  # the oldest first, so that a shell comes before its jobs
    # Those that a Plan names and signals. A program ends its own helpers, such as data loaders.
    to_signal: tuple[Process, ...]
