"""What the user asks `gputui run` for."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field

from gputui.model.gpu import Process


@dataclass(frozen=True, slots=True)
class KeptEnvironment:
    """The variables of a job that is run again. Their values are never shown or logged."""

    values: Mapping[str, str] = field(repr=False)
    unset: tuple[str, ...] = ()

    @property
    def shell_text(self) -> str:
        exports = (f"export {name}={shlex.quote(value)}" for name, value in self.values.items())
        return "\n".join([*(f"unset {name}" for name in self.unset), *exports]) or ":"


@dataclass(frozen=True, slots=True)
class LaunchRequest:
    """`gputui.actions.requests.launch` turns it into a Plan."""

    # The program and its arguments, after any NAME=value words. A single word is a line of text,
    # as it would be typed on the server.
    command: tuple[str, ...]
    folder: str = "~"  # absolute, or relative to the home folder
    # Chosen by hand: indices, UUIDs, or INDEX:SLICE. With none, the GPUs are those of the job
    # that it waits for, and otherwise the best free ones.
    gpus: tuple[str, ...] = ()
    gpu_count: int | None = None  # by default one, or as many as the awaited job has
    memory_bytes: int | None = None  # must be free on each GPU
    mps: bool = False
    after_pid: int | None = None
    among: frozenset[str] | None = None  # the only UUIDs from which free GPUs may be picked
    kept: KeptEnvironment | None = None  # it wins over the login shell's
    replaces: Process | None = None  # a job or a run of the user's, which the Plan ends first

    @property
    def may_share(self) -> bool:
        """Whether the user has asked for that. Two jobs can be slower together than in turn."""
        return bool(self.gpus or self.mps or self.memory_bytes is not None)
