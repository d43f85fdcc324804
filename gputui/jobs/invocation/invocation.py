"""How a job was started."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Annotated

from gputui.model.wire import Wire

MAX_BYTES = 100_000  # of a command, and of an environment


class NoRerunReason(StrEnum):
    """Why the job's command would not start the same job from a login shell."""

    CONTAINER = "container"
    SLURM = "slurm"
    RENAMED = "renamed"  # it has written a title over its arguments and its environment
    TOO_LONG = "too-long"
    RANK = "rank"  # one of several ranks whose launcher is unknown


@dataclass(frozen=True, slots=True)
class Variable:
    name: Annotated[str, Wire(required=True)]
    # It may be a secret. None if it was not stored for that reason.
    value: Annotated[str | None, Wire(max_length=MAX_BYTES)] = field(default=None, repr=False)


@dataclass(frozen=True, slots=True)
class Invocation:
    """The names of these fields are stored, in the history of runs."""

    command: Annotated[str | None, Wire(max_length=MAX_BYTES)] = None  # a line for a shell
    folder: str | None = None
    other_folder: str | None = None  # its start may have been here instead
    variables: tuple[Variable, ...] = ()
    is_whole_environment: bool = False  # otherwise the login shell gave it the rest
    why_not: NoRerunReason | None = None
    # The job was never asked. Its command has lost its quotes, and its environment is unknown.
    is_as_listed: bool = False

    def value_of(self, name: str) -> str | None:
        return next((each.value for each in self.variables if each.name == name), None)
