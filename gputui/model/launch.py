"""A launch: a command that `gputui run` has started, or that waits on the server to start."""

from dataclasses import dataclass
from typing import Annotated

from gputui.model.gpu import Process
from gputui.model.wire import Wire


@dataclass(frozen=True, slots=True)
class Launch:
    """It is listed while it lives, whoever owns it, because it has claimed its GPUs."""

    # It keeps its pid and start time when it stops waiting and becomes the command.
    process: Annotated[Process, Wire(required=True)]
    devices: tuple[str, ...] = ()  # the UUIDs of the GPUs or MIG slices that it has claimed
    after_pid: int | None = None  # the job that it still waits for
    folder: str | None = None  # holds its log and, at its end, its exit status
