"""A Plan is data. One dialog, one --dry-run and one runner serve every action."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum, auto

from gputui.model.problem import Cause, Problem
from gputui.model.sample import Sample
from gputui.ssh.shell import Command

# Says what is wrong, if anything.
Check = Callable[[Sample], Problem | None]


class Intent(StrEnum):
    START_MPS = auto()
    STOP_MPS = auto()


@dataclass(frozen=True, slots=True)
class Step:
    command: Command
    ok_statuses: tuple[int, ...] = (0,)
    failure: Cause = Cause.STEP_FAILED
    retry_on: str | None = None  # output that means "busy, ask again"


@dataclass(frozen=True, slots=True)
class Plan:
    intent: Intent
    host: str
    steps: tuple[Step, ...]
    precondition: Check  # checked again just before running: a dialog can stay open for hours
    outcome: Check  # on a fresh Sample, because an exit status is no proof
    export_line: str | None = None  # what jobs need once the Plan has run
