"""Actions on single GPUs: reset, open a context, find who has it open, set the compute mode."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from gputui.actions import holders
from gputui.actions.plan import (
    Action,
    GpuPlanner,
    Inquire,
    NothingToDo,
    Plan,
    PlanContext,
    Step,
    Whom,
    always,
)
from gputui.doctor.rules.memory import is_significant
from gputui.doctor.rules.utilization import is_busy_without_job
from gputui.i18n.text import N_, Message
from gputui.model.errors import ErrorCode, GputuiError
from gputui.model.gpu import Gpu
from gputui.model.mps import NO_DAEMON_DIR
from gputui.model.sample import Sample
from gputui.probe.mps import DEVICES_VARIABLE, PIPE_VARIABLE
from gputui.ssh.command import Command

DEFAULT, EXCLUSIVE = "default", "exclusive-process"
ANY_STATUS = tuple(range(256))
_DRIVER_TIMEOUT_S = 120
# nvidia-smi gives its reason after the GPU's address, and then some lines of general advice.
_RESET_REFUSAL = re.compile(r"GPU [0-9A-Fa-f:.]{12,16}:? .*")

_OPEN_CONTEXT_SCRIPT = """\
import ctypes, sys
cuda, device, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_int(), ctypes.c_void_p()
error = (cuda.cuInit(0) or cuda.cuDeviceGet(ctypes.byref(device), 0)
    or cuda.cuCtxCreate_v2(ctypes.byref(context), 0, device) or cuda.cuCtxDestroy_v2(context))
sys.exit("CUDA error %d" % error if error else 0)"""


def smi(context: PlanContext, *arguments: str) -> Command:
    """An nvidia-smi command that runs as root."""
    return Command(("nvidia-smi", *arguments), timeout_s=_DRIVER_TIMEOUT_S, sudo=context.needs_sudo)


def usable(sample: Sample) -> tuple[Gpu, ...]:
    """The GPUs that a command may name. Raises a driver's error, since a call to it could hang."""
    if sample.driver.error:
        raise sample.driver.error
    if not (gpus := tuple(gpu for gpu in sample.working_gpus if gpu.uuid)):
        raise GputuiError(ErrorCode.NO_GPU)
    return gpus


def choose(sample: Sample, names: Sequence[str]) -> tuple[Gpu, ...]:
    """The GPUs with these indices or UUIDs. No name, or "all", means all usable GPUs."""
    gpus, chosen = usable(sample), {}
    for name in () if list(names) == ["all"] else names:
        gpu = next((gpu for gpu in gpus if name in (str(gpu.index), gpu.uuid)), None)
        if gpu is None:
            raise GputuiError(ErrorCode.NO_SUCH_GPU, name=name, gpus=gpus)
        chosen[gpu.uuid] = gpu
    return tuple(chosen.values()) or gpus


def as_now(gpus: Sequence[Gpu], sample: Sample) -> tuple[Gpu, ...]:
    """The same GPUs in a later Sample, where their indices may differ."""
    now = {gpu.uuid: gpu for gpu in usable(sample)}
    if any(gpu.uuid not in now for gpu in gpus):
        raise GputuiError(ErrorCode.GPU_GONE, gpus=gpus)
    return tuple(now[gpu.uuid] for gpu in gpus)


def _may_hide_a_job(gpu: Gpu) -> bool:
    if gpu.processes is None:
        return True
    return not gpu.processes and is_significant(gpu.memory_held_bytes or 0, gpu)


def refuse_if_in_use(gpu: Gpu, *, desktop_too: bool) -> None:
    """Raises unless the GPU is known to have no job, and with `desktop_too` no process."""
    if _may_hide_a_job(gpu):
        raise GputuiError(ErrorCode.GPU_USE_UNKNOWN, gpu=gpu.index)
    if users := [process for process in gpu.processes or () if desktop_too or process.kind != "G"]:
        raise GputuiError(ErrorCode.GPU_IN_USE, gpu=gpu.index, jobs=users)


def mode_steps(context: PlanContext, gpus: Sequence[Gpu], mode: str) -> tuple[Step, ...]:
    """The Steps that set the compute mode of these GPUs, each with its undo."""

    def command(gpu: Gpu, mode: str) -> Command:
        return smi(context, "-i", gpu.uuid or "", "-c", mode.upper().replace("-", "_"))

    return tuple(
        Step(command(gpu, mode), undo=command(gpu, gpu.compute_mode or DEFAULT)) for gpu in gpus
    )


def check_mode(gpus: Sequence[Gpu], mode: str, sample: Sample) -> None:
    """Raises unless all these GPUs are in this compute mode."""
    if gpus and (wrong := [gpu for gpu in as_now(gpus, sample) if gpu.compute_mode != mode]):
        raise GputuiError(ErrorCode.MODE_UNCHANGED, gpus=wrong)


def refuse_if_mode_changed(gpus: Sequence[Gpu], now: Sample) -> None:
    """Raises unless each GPU is in the compute mode that it had, which an undo would restore."""
    if gpus and [gpu.compute_mode for gpu in as_now(gpus, now)] != [g.compute_mode for g in gpus]:
        raise GputuiError(ErrorCode.STATE_CHANGED)


def _users(gpu: Gpu) -> Counter[object]:
    """The GPU's jobs and MPS servers, and None if it may have one that cannot be seen."""
    if _may_hide_a_job(gpu):
        return Counter([None])
    return Counter(process.identity for process in gpu.processes or () if process.kind != "G")


def _daemons_of(gpus: Sequence[Gpu], sample: Sample) -> set[object]:
    return {daemon.identity for daemon in sample.mps or () if any(map(daemon.serves, gpus))}


def plan_mode(context: PlanContext, gpus: Sequence[Gpu], mode: str) -> Plan:
    gpus = tuple(gpu for gpu in as_now(gpus, context.sample) if gpu.compute_mode != mode)
    if not gpus:
        raise NothingToDo(Message(N_("The compute mode is already {mode}."), mode=mode))

    def is_unchanged(now: Sample) -> None:
        refuse_if_mode_changed(gpus, now)
        for shown, gpu in zip(gpus, as_now(gpus, now), strict=True):
            if mode != DEFAULT and _users(gpu) - _users(shown):
                refuse_if_in_use(gpu, desktop_too=False)
        # Whoever has started a daemon since then counts on the mode that they saw.
        if _daemons_of(gpus, now) - _daemons_of(gpus, context.sample):
            raise GputuiError(ErrorCode.STATE_CHANGED)

    jobs = [job for gpu in gpus for job in gpu.jobs]
    note = N_("These jobs keep running, but no new job can share their GPU: {jobs:jobs}")
    return Plan(
        DEFAULT_MODE if mode == DEFAULT else EXCLUSIVE_MODE,
        context.host,
        mode_steps(context, gpus, mode),
        is_unchanged,
        partial(check_mode, gpus, mode),
        notes=(Message(note, jobs=jobs),) if jobs and mode != DEFAULT else (),
        gpus=gpus,
    )


async def _explain_reset(
    context: PlanContext, gpu: Gpu, output: str, inquire: Inquire
) -> GputuiError | None:
    reason = refusal[0][:200] if (refusal := _RESET_REFUSAL.search(output)) else None
    if "in use by" not in output.lower():
        return GputuiError(ErrorCode.RESET_FAILED, detail=reason) if reason else None
    found, saw_all = await holders.find(holders.of_gpu(context, gpu), inquire)
    if found:
        who = Message(N_("These processes have it open: {jobs:jobs}."), jobs=found)
    elif saw_all:
        who = Message(
            N_(
                "No process has it open now. A kernel module such as nvidia_drm may hold it, or a "
                "monitor that comes and goes, such as another gputui."
            )
        )
    else:
        who = Message(
            N_(
                "None of your processes has it open, and only root can see the others: ask for "
                "`fuser -v /dev/nvidia*`."
            )
        )
    return GputuiError(ErrorCode.GPU_HELD, gpu=gpu.index, detail=reason, who=who)


def _steps_after_reset(context: PlanContext, gpu: Gpu) -> Iterator[Step]:
    if gpu.persistence:
        yield Step(smi(context, "-i", gpu.uuid or "", "-pm", "1"))
    if gpu.compute_mode in (EXCLUSIVE, "prohibited"):  # the reset may have dropped it
        yield from mode_steps(context, [gpu], gpu.compute_mode)


def _reset_steps(context: PlanContext, gpu: Gpu) -> Iterator[Step]:
    uuid = gpu.uuid or ""
    turn_off, turn_on = (smi(context, "-i", uuid, "-pm", state) for state in "01")
    if gpu.persistence:
        # Persistence keeps the GPU open. A sick GPU may refuse this, and still accept the reset.
        yield Step(turn_off, undo=turn_on, ok_statuses=ANY_STATUS)
    yield Step(
        smi(context, "-r", "-i", uuid),  # without -i it resets every GPU
        fails_on=("could not be reset", "is not supported"),
        failure=ErrorCode.RESET_FAILED,
        explain=partial(_explain_reset, context, gpu),
    )


def plan_reset(context: PlanContext, gpu: Gpu) -> Plan:
    (gpu,) = as_now([gpu], context.sample)

    def is_unused(now: Sample) -> None:
        (latest,) = as_now([gpu], now)
        refuse_if_in_use(latest, desktop_too=True)
        # The Steps restore these, which must not take back what someone else has set since.
        if (latest.persistence, latest.compute_mode) != (gpu.persistence, gpu.compute_mode):
            raise GputuiError(ErrorCode.STATE_CHANGED)

    def is_healthy(now: Sample) -> None:
        (after,) = as_now([gpu], now)
        has_bad_memory = after.remap_pending or after.uncorrected_errors
        if is_busy_without_job(after) or has_bad_memory or after.awaits_recovery:
            raise GputuiError(ErrorCode.RESET_DID_NOT_CURE, gpu=gpu.index)
        if gpu.persistence and not after.persistence:
            raise GputuiError(ErrorCode.PERSISTENCE_NOT_RESTORED, gpu=gpu.index)

    is_unused(context.sample)
    restoring = tuple(_steps_after_reset(context, gpu))
    steps, recovery = (*_reset_steps(context, gpu), *restoring), [s.command for s in restoring]
    return Plan(
        RESET, context.host, steps, is_unused, is_healthy, gpus=(gpu,), recovery=tuple(recovery)
    )


def plan_open_context(context: PlanContext, gpu: Gpu) -> Plan:
    def is_unused(now: Sample) -> None:
        refuse_if_in_use(as_now([gpu], now)[0], desktop_too=False)

    def is_idle(now: Sample) -> None:
        if is_busy_without_job(as_now([gpu], now)[0]):
            raise GputuiError(ErrorCode.STILL_BUSY, gpu=gpu.index)

    def reset_if_still_busy(after: PlanContext) -> Plan:
        if not is_busy_without_job(as_now([gpu], after.sample)[0]):
            raise GputuiError(ErrorCode.STATE_CHANGED)
        return plan_reset(after, gpu)

    is_unused(context.sample)
    command = Command(
        (context.sample.python or "python3", "-I", "-S", "-c", _OPEN_CONTEXT_SCRIPT),
        # With no daemon to be found, it cannot end up waiting behind someone's MPS server.
        env=((DEVICES_VARIABLE, gpu.uuid or ""), (PIPE_VARIABLE, NO_DAEMON_DIR)),
        timeout_s=_DRIVER_TIMEOUT_S,
    )
    return Plan(
        OPEN_CONTEXT,
        context.host,
        (Step(command, changes=False),),
        is_unused,
        is_idle,
        gpus=(gpu,),
        fallback=reset_if_still_busy,
    )


def plan_find_holders(context: PlanContext, gpu: Gpu) -> Plan:
    steps = (Step(holders.of_gpu(context, gpu), changes=False),)
    return Plan(FIND_HOLDERS, context.host, steps, always, always, gpus=(gpu,))


def one_by_one(planner: Callable[[PlanContext, Gpu], Plan]) -> GpuPlanner:
    """Makes an Action's `for_gpus` of a planner for one GPU."""
    return lambda context, gpus: [planner(context, gpu) for gpu in as_now(gpus, context.sample)]


RESET = Action(
    "reset",
    question=N_("Reset GPU {gpus:indices} of {host}?"),
    summary=N_("This resets GPU {gpus:indices} of {host}, without a reboot."),
    whom=Whom.GPU_USERS,
    effect=N_(
        "Nothing runs on it. gputui stops reading this host's GPUs during the reset, and lists who "
        "has the GPU open if the driver refuses."
    ),
    verb=N_("Reset"),
    success=N_("GPU {gpus:indices} of {host} was reset."),
    for_gpus=one_by_one(plan_reset),
    releases_driver=True,
)
OPEN_CONTEXT = Action(
    "open-context",
    question=N_("Open and close a CUDA context on GPU {gpus:indices} of {host}?"),
    summary=N_("This uses GPU {gpus:indices} of {host} for a moment."),
    whom=Whom.NOBODY,
    effect=N_("This clears a stuck utilization counter. No job is affected."),
    verb=N_("Open context"),
    success=N_("GPU {gpus:indices} of {host} no longer shows as busy."),
    for_gpus=one_by_one(plan_open_context),
)
FIND_HOLDERS = Action(
    "find-holders",
    question=N_("Find who has GPU {gpus:indices} of {host} open?"),
    summary=N_("This lists who has GPU {gpus:indices} of {host} open."),
    whom=Whom.NOBODY,
    effect=N_("This changes nothing. Root is needed to see other users' open files."),
    verb=N_("Find"),
    success=N_(
        "These processes have GPU {gpus:indices} of {host} open (pid, user, command). The list "
        "includes monitoring tools and jobs on other GPUs: end only leftover processes."
    ),
    for_gpus=one_by_one(plan_find_holders),
    takes_lock=False,
    shows_output=True,
)
DEFAULT_MODE = Action(
    "default-mode",
    question=N_("Put GPU {gpus:indices} of {host} in the default compute mode?"),
    summary=N_("This lets jobs share GPU {gpus:indices} of {host}."),
    whom=Whom.GPU_USERS,
    effect=N_("Any number of jobs may then use a GPU. Running jobs are not affected."),
    verb=N_("Default mode"),
    success=N_("GPU {gpus:indices} of {host} is in the default compute mode."),
    for_gpus=lambda context, gpus: [plan_mode(context, gpus, DEFAULT)],
)
EXCLUSIVE_MODE = Action(
    "exclusive-mode",
    question=N_("Put GPU {gpus:indices} of {host} in exclusive mode?"),
    summary=N_("This keeps jobs from sharing GPU {gpus:indices} of {host}."),
    whom=Whom.GPU_USERS,
    effect=N_(
        "Until the next reboot, each GPU then accepts only one job or one MPS server. Other jobs "
        "fail."
    ),
    verb=N_("Exclusive mode"),
    success=N_("GPU {gpus:indices} of {host} is in exclusive mode."),
    for_gpus=lambda context, gpus: [plan_mode(context, gpus, EXCLUSIVE)],
)
