"""Plans that start an MPS daemon, for the user's jobs only or for the whole machine."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from gputui.actions import gpu_plans
from gputui.actions.mps import daemons, idle_stop, note
from gputui.actions.plan import (
    Action,
    Check,
    NothingToDo,
    Plan,
    PlanContext,
    StartedDaemon,
    Step,
    Whom,
)
from gputui.i18n.text import N_, Message
from gputui.model import multi_user
from gputui.model.errors import ErrorCode, GputuiError
from gputui.model.gpu import Gpu
from gputui.model.mps import MpsDaemon, export_line, private_folder
from gputui.model.sample import Sample
from gputui.probe import mps
from gputui.ssh.command import Command

START_MPS = Action(
    "start-mps",
    question=N_("Start MPS for your jobs on {host}?"),
    summary=N_("This starts MPS on {host}, so that your jobs can share a GPU."),
    whom=Whom.ONLY_ME,
    effect=N_("Other users' jobs never reach it, and running jobs are not affected."),
    verb=N_("Start MPS"),
    success=N_("MPS is running on {host}."),
    for_finding=lambda context, finding: plan(context, StartOptions()),
)
START_SHARED_MPS = Action(
    "start-shared-mps",
    question=N_("Start MPS for the whole of {host}?"),
    summary=N_("This starts one MPS daemon for all jobs on {host}."),
    effect=N_(
        "Every new CUDA job will use it, and it serves ONE USER AT A TIME: other users' jobs wait, "
        "with no message. Running jobs are not affected."
    ),
    verb=N_("Start shared MPS"),
    success=N_("Shared MPS is running on {host}."),
)
START_MULTI_USER_MPS = Action(
    "start-multi-user-mps",
    question=N_("Start multi-user MPS for the whole of {host}?"),
    summary=N_("This starts one MPS daemon for all jobs on {host}."),
    effect=N_(
        "Every new CUDA job will use it, and the jobs of all users run at once. USERS ARE NOT "
        "ISOLATED from each other, or from root: all share one server that runs as root, and a "
        "GPU fault in one job can end the others. Running jobs are not affected."
    ),
    verb=N_("Start multi-user MPS"),
    success=N_("Multi-user MPS is running on {host}."),
)

# The daemon finds its server on its own PATH. Debian keeps it here, off a user's PATH; the start
# would seem to work, and then every job would fail.
_SERVER_PATH = "/usr/sbin"
_SHARED_FOLDER = mps.DEFAULT_PIPE_DIRS[0]
_IS_ROOTS = '[ ! -L "$0" ] && { [ ! -e "$0" ] || [ "$(stat -c %u "$0")" = 0 ]; }'
_FIND_SERVER = Step(
    Command(("command", "-v", mps.SERVER), extra_path=_SERVER_PATH),
    changes=False,
    failure=ErrorCode.MPS_NOT_INSTALLED,
)


@dataclass(frozen=True, slots=True)
class StartOptions:
    shared: bool = False
    gpus: tuple[str, ...] = ()  # indices or UUIDs; empty for all
    exclusive: bool = False
    idle_stop_s: int | None = None  # 0 for none; None for the default
    multi_user: bool = False


def _folder_step(*argv: str, sudo: bool = False) -> Step:
    # Another user may have made a folder or link of that name in /tmp first.
    checks = argv[0] in ("test", "sh")
    failure = ErrorCode.MPS_FOLDER_UNSAFE if checks else ErrorCode.STEP_FAILED
    return Step(Command(argv, sudo=sudo), changes=False, failure=failure)


def _prepare_private(folder: str) -> Iterator[Step]:
    yield _folder_step("mkdir", "-p", "-m", "700", folder)
    yield _folder_step("test", "!", "-L", folder, "-a", "-O", folder)
    yield _folder_step("chmod", "700", folder)
    yield _folder_step("mkdir", "-p", f"{folder}/pipe", f"{folder}/log")


def _prepare_shared(context: PlanContext) -> Iterator[Step]:
    """Makes the folder. Its owner is checked before sudo is used, and again once it exists."""
    yield _folder_step("sh", "-c", _IS_ROOTS, _SHARED_FOLDER)
    # The daemon itself uses this mode, because its servers run as their users.
    yield _folder_step("mkdir", "-p", "-m", "777", _SHARED_FOLDER, sudo=context.needs_sudo)
    yield _folder_step("sh", "-c", _IS_ROOTS, _SHARED_FOLDER)


def _start_step(context: PlanContext, daemon: MpsDaemon, only: Sequence[Gpu], is_up: Check) -> Step:
    variables = {mps.DEVICES_VARIABLE: ",".join(gpu.uuid or "" for gpu in only)} if only else {}
    if not daemon.shared:
        variables |= {
            mps.PIPE_VARIABLE: daemons.folder_of(daemon),
            mps.LOG_VARIABLE: _log_dir(daemon),
        }
    # One of these in the user's .bashrc would move the daemon, or confine every job to some GPUs.
    names = (mps.DEVICES_VARIABLE, mps.PIPE_VARIABLE, mps.LOG_VARIABLE)
    command = Command(
        (mps.CONTROL, "-d", *([mps.MULTI_USER_FLAG] if daemon.multi_user else [])),
        env=tuple(variables.items()),
        unset=tuple(name for name in names if name not in variables),
        extra_path=_SERVER_PATH,
    )
    command = daemons.as_owner(context, daemon, command)
    undo = daemons.tell(context, daemon, "quit")
    return Step(
        command,
        undo,
        undo_ok_statuses=daemons.QUIT_STATUSES,
        undo_is_busy=daemons.may_still_run,
        until=is_up,
    )


def _log_dir(daemon: MpsDaemon) -> str:
    return mps.DEFAULT_LOG_DIR if daemon.shared else f"{private_folder(daemon.uid or 0)}/log"


def _notes(only: Sequence[Gpu], exclusive: Sequence[Gpu], shared: bool) -> Iterator[Message]:
    if only:
        yield Message(N_("Its jobs see only GPU {gpus:indices}, numbered from 0."), gpus=only)
    if exclusive and shared:
        yield Message(N_("GPU {gpus:indices} will refuse jobs outside MPS."), gpus=exclusive)
    elif exclusive:
        sentence = N_("GPU {gpus:indices} will refuse other users' jobs while yours use MPS.")
        yield Message(sentence, gpus=exclusive)


def _when_running(context: PlanContext, daemon: MpsDaemon, options: StartOptions) -> Plan:
    if daemon.control_status == "pipes-lost":
        raise GputuiError(ErrorCode.MPS_PIPES_LOST)
    if options.gpus or options.exclusive or (options.multi_user and not daemon.multi_user):
        raise GputuiError(ErrorCode.MPS_ALREADY_ON)
    line = None if options.shared else context.sample.my_export_line
    if options.idle_stop_s is not None:
        with contextlib.suppress(NothingToDo):
            changed = idle_stop.plan(context, daemon, options.idle_stop_s or None)
            return replace(changed, export_line=line)
    mine, shared = N_("Your MPS daemon is already running."), N_("Shared MPS is already running.")
    raise NothingToDo(Message(shared if options.shared else mine), line)


def _action(options: StartOptions) -> Action:
    if options.multi_user:
        return START_MULTI_USER_MPS
    return START_SHARED_MPS if options.shared else START_MPS


def plan(context: PlanContext, options: StartOptions) -> Plan:
    sample, shared = context.sample, options.shared
    if options.multi_user and not shared:
        raise GputuiError(ErrorCode.MULTI_USER_NOT_SHARED)
    if running := daemons.select(sample, shared):
        return _when_running(context, running, options)
    gpus = gpu_plans.choose(sample, options.gpus) if options.gpus or options.exclusive else ()
    if options.multi_user and (obstacle := multi_user.obstacle(sample, gpus)):
        raise obstacle
    return _plan_start(context, options, gpus)


def _plan_start(context: PlanContext, options: StartOptions, gpus: tuple[Gpu, ...]) -> Plan:
    sample, shared = context.sample, options.shared
    uid = 0 if shared else sample.machine.uid or 0
    pipe_dir = _SHARED_FOLDER if shared else f"{private_folder(uid)}/pipe"
    daemon = MpsDaemon(None, uid, pipe_dir=pipe_dir, multi_user=options.multi_user)
    only = gpus if options.gpus else ()
    exclusive = tuple(gpu for gpu in gpus if options.exclusive and not gpu.is_exclusive)
    idle_s = options.idle_stop_s
    if idle_s is None and shared:
        idle_s = idle_stop.DEFAULT_FOR_SHARED_S

    def can_start(now: Sample) -> None:
        if daemons.select(now, shared):
            raise GputuiError(ErrorCode.STATE_CHANGED)
        if not options.exclusive:
            return
        for shown, gpu in zip(gpus, gpu_plans.as_now(gpus, now), strict=True):
            # A job that is already there would keep the server off an exclusive GPU.
            gpu_plans.refuse_if_in_use(gpu, desktop_too=False)
            # The undo, and later the stop, must not take back a mode that someone else has set.
            if gpu.compute_mode != shown.compute_mode:
                raise GputuiError(ErrorCode.STATE_CHANGED)

    def is_up(now: Sample) -> None:
        if not daemons.select(now, shared):
            raise GputuiError(ErrorCode.MPS_DID_NOT_START, log_dir=_log_dir(daemon))

    def is_as_asked(now: Sample) -> None:
        is_up(now)
        running = daemons.select(now, shared) or daemon
        if running.multi_user not in (None, options.multi_user):  # so it is someone else's
            raise GputuiError(ErrorCode.STATE_CHANGED)
        gpu_plans.check_mode(exclusive, gpu_plans.EXCLUSIVE, now)
        idle_stop.check(running, idle_s or None)

    can_start(sample)
    steps = (
        _FIND_SERVER,
        *(_prepare_shared(context) if shared else _prepare_private(private_folder(uid))),
        *gpu_plans.mode_steps(context, exclusive, gpu_plans.EXCLUSIVE),
        _start_step(context, daemon, only, is_up),
        *([note.step(context, daemon, only)] if shared else []),
        *([idle_stop.start_step(context, daemon, idle_s, exclusive)] if idle_s else []),
    )
    notes = [*_notes(only, exclusive, shared)]
    notes += idle_stop.notes(daemon, idle_s, exclusive) if idle_s else []
    return Plan(
        _action(options),
        context.host,
        steps,
        can_start,
        is_as_asked,
        tuple(notes),
        gpus,
        export_line=None if shared else export_line(pipe_dir),
        whom=daemons.whom(context, daemon, exclusive),
        starts=StartedDaemon(pipe_dir, tuple(gpu.uuid or "" for gpu in exclusive)),
    )
