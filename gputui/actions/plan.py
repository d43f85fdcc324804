"""A Plan is data. One dialog, one --dry-run, one audit log and one runner serve every action."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from gputui.doctor.finding import Finding
from gputui.i18n.text import N_, Message
from gputui.model.errors import ErrorCode, GputuiError
from gputui.model.gpu import Gpu, Process
from gputui.model.sample import Sample
from gputui.ssh.command import Command, CommandResult
from gputui.storage.records import Records

# Raises a GputuiError if the host is not as it should be.
Check = Callable[[Sample], None]
# Runs a command that only reads. It never asks for a password.
Inquire = Callable[[Command], Awaitable[CommandResult]]


class PlanContext(NamedTuple):
    """All that a Plan is made from."""

    host: str
    sample: Sample
    started_daemons: Records

    @property
    def needs_sudo(self) -> bool:
        return self.sample.machine.uid != 0


class Whom:
    """The sentences that say whom a change touches."""

    NOBODY = N_("It disturbs nobody.")
    ONLY_ME = N_("It concerns only you.")
    OWNER = N_("It belongs to {user}, not to you.")
    GPU_USERS = N_("It concerns everyone who uses GPU {gpus:indices}.")
    HOST_USERS = N_("It concerns everyone who uses that host.")


@dataclass(frozen=True, slots=True, eq=False)
class Action:
    """One kind of change. Its words may use {host} and {gpus:indices}.

    An action with a planner is also a remedy, which rules name by its `remedy_id`.
    """

    id: str  # published in the audit log and in recordings, so it never changes
    question: str  # asked before it runs
    summary: str  # what it does, in the sentence with which its Plans open
    effect: str  # what it does to the jobs and users of the host
    verb: str  # on the button that confirms it, and on the timeline
    success: str
    whom: str = Whom.HOST_USERS  # unless a Plan knows better
    # The planner for a finding about the host or MPS.
    for_finding: Callable[[PlanContext, Finding], "Plan"] | None = None
    # The planner for a finding about a GPU, and for `gputui fix HOST REMEDY --gpu N`.
    for_gpus: "GpuPlanner | None" = None
    for_host: "Planner | None" = None  # for `gputui fix HOST REMEDY`, which needs no finding
    remedy_id: str | None = None  # published too; None if it is the same as `id`
    takes_lock: bool = True  # False if it can neither undo nor disturb another person's Plan
    releases_driver: bool = False  # gputui closes its own handle on the driver while it runs
    shows_output: bool = False  # its result is what its last command prints
    changes_boot: bool = False  # its result includes what persistence will be after a reboot


class NothingToDo(Exception):
    """The host is already as wanted."""

    def __init__(self, message: Message, export_line: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.export_line = export_line


@dataclass(frozen=True, slots=True)
class Step:
    """One command of a Plan, and how to judge its result."""

    command: Command
    undo: Command | None = None
    undo_ok_statuses: tuple[int, ...] = (0,)
    changes: bool = True  # False if it only reads, or leaves nothing that needs undoing
    ok_statuses: tuple[int, ...] = (0,)
    fails_on: tuple[str, ...] = ()  # words in its output that mean failure at any exit status
    failure: ErrorCode = ErrorCode.STEP_FAILED
    failure_by_status: tuple[tuple[int, ErrorCode], ...] = ()
    # Given its output after a failure, and before anything is undone, a more exact error if any.
    explain: Callable[[str, Inquire], Awaitable[GputuiError | None]] | None = None
    is_busy: Callable[[str], bool] | None = None  # given its output, whether to run it again
    undo_is_busy: Callable[[str], bool] | None = None  # the same for its undo
    # Given a Sample from after it has ended, whether it had no effect and is safe to run again.
    was_dropped: Callable[[Sample], bool] | None = None
    may_block: bool = False  # a time-out is not a failure
    is_needed: Callable[[Sample], bool] | None = None  # given the latest Sample, whether to run it
    until: Check | None = None  # must pass before the next Step runs


@dataclass(frozen=True, slots=True)
class StartedDaemon:
    """What gputui stores about an MPS daemon that it starts, to undo it all at the stop."""

    pipe_dir: str
    made_exclusive: tuple[str, ...]  # the UUIDs of the GPUs that it put in exclusive mode


def always(sample: Sample) -> None:
    """The Check that always passes."""


@dataclass(frozen=True, slots=True)
class Plan:
    """The commands that carry out an Action on one host, and the checks around them."""

    action: Action
    host: str
    steps: tuple[Step, ...]
    precondition: Check  # checked again just before running: a dialog can stay open for hours
    outcome: Check  # on a fresh Sample, because an exit status is no proof
    notes: tuple[Message, ...] = ()
    gpus: tuple[Gpu, ...] = ()
    whom: Message | None = None  # in place of the Action's
    ends: tuple[Process, ...] = ()  # the jobs that it ends
    launch_pid: int | None = None  # for `gputui kill`, if they are what that launch has left
    export_line: str | None = None  # what jobs need once the Plan has run
    other_owner: str | None = None  # whose job it ends, if not the user's own
    for_owner: Message | None = None  # a request to send instead, for a user without sudo
    starts: StartedDaemon | None = None
    follow_up: "Planner | None" = None  # to offer once it has worked
    fallback: "Planner | None" = None  # to offer if it has not
    prepare: Callable[[], None] | None = None  # on this machine, before the first Step
    proof: Callable[[], Awaitable[None]] | None = None  # checks an outcome that no Sample shows
    # Turns on again what the Steps turn off for a while. The host runs it by itself if gputui is
    # cut off, so it must be harmless at any point of the Plan, and must read no input.
    recovery: tuple[Command, ...] = ()
    forces: bool = False  # the user must confirm it by typing the host's name


Planner = Callable[[PlanContext], Plan]
GpuPlanner = Callable[[PlanContext, Sequence[Gpu]], list[Plan]]


class Proposal(NamedTuple):
    """A Plan to offer to the user."""

    plan: Plan
    finding: Finding | None = None  # the one that it is meant to fix
