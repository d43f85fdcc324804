"""A run: the user's jobs that one command has started, such as the ranks under one torchrun."""

from dataclasses import dataclass
from typing import Annotated

from gputui.model.gpu import Process
from gputui.model.progress import RunProgress
from gputui.model.run_output import RunOutput
from gputui.model.sharing import Sharing
from gputui.model.starvation import Starvation
from gputui.model.wire import Wire


@dataclass(frozen=True, slots=True)
class Run:
    """One of the user's own runs. It stays listed while it lives, even if it leaves its GPUs."""

    # The launcher of a distributed run, or else its only job. It identifies the run.
    process: Annotated[Process, Wire(required=True)]
    members: tuple[Process, ...] = ()  # its jobs; only their pids and start times are set
    outputs: tuple[RunOutput, ...] = ()  # not recorded
    # All that its processes have written, to whichever file. It is read at least every 30 s.
    written_bytes: int | None = None
    # The client works out the rest.
    progress: RunProgress | None = None
    no_progress_reason: Annotated[str | None, Wire(max_length=24)] = None
    last_lines: tuple[str, ...] = ()  # of its output, without colours; not recorded
    sharing: Sharing | None = None
    starvation: Starvation | None = None

    @property
    def identity(self) -> tuple[int | None, int | None]:
        return self.process.identity

    def includes(self, job: Process) -> bool:
        return any(each.identity == job.identity for each in (self.process, *self.members))
