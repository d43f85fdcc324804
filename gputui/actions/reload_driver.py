"""The Plan that cures a mismatch of the driver and its library by reloading the kernel modules."""

from collections.abc import Iterator
from dataclasses import replace

from gputui.actions import gpu_plans, holders
from gputui.actions.plan import Action, Inquire, Plan, PlanContext, Step
from gputui.doctor.finding import boot_id
from gputui.doctor.reload_obstacle import why_no_reload
from gputui.i18n.text import N_
from gputui.model.errors import ErrorCode, GputuiError
from gputui.model.sample import Sample
from gputui.probe.driver_watch import READER_NAME
from gputui.probe.kernel_modules import SERVICES
from gputui.ssh.command import Command

RELOAD_DRIVER = Action(
    "reload-driver",
    question=N_("Reload the NVIDIA driver of {host}?"),
    summary=N_("This loads the installed driver on {host}, without a reboot."),
    effect=N_(
        "This ends no job: it stops if any process uses the driver. As in a reboot, compute modes, "
        "power limits and MIG slices are lost, and containers with GPUs must be restarted."
    ),
    verb=N_("Reload"),
    success=N_("{host} now runs the new driver."),
    for_finding=lambda context, finding: plan(context),
    releases_driver=True,
)

_TIMEOUT_S = 120


def _situation(sample: Sample) -> tuple[object, ...]:
    """All that the commands depend on. Raises if the modules must not be reloaded."""
    if not (sample.driver.error and sample.driver.error.code is ErrorCode.DRIVER_MISMATCH):
        raise GputuiError(ErrorCode.STATE_CHANGED)
    if why := why_no_reload(sample):
        raise GputuiError(ErrorCode.NO_REMEDY, advice=why)
    assert sample.modules
    loaded = [module.name for module in sample.modules.loaded]
    return boot_id(sample), loaded, sample.modules.services, sample.modules.version_on_disk


async def _name_holders(output: str, inquire: Inquire) -> GputuiError | None:
    found = holders.parse(output)
    return GputuiError(ErrorCode.DRIVER_IN_USE, jobs=found) if found else None


def _steps(context: PlanContext) -> Iterator[Step]:
    def as_root(*argv: str) -> Command:
        command = Command(argv, timeout_s=_TIMEOUT_S, sudo=context.needs_sudo)
        # Some logins as root lack sbin on their PATH. sudo has a PATH of its own.
        return command if context.needs_sudo else replace(command, extra_path="/usr/sbin:/sbin")

    modules, system = context.sample.modules, context.sample.system
    assert modules and system
    names = [module.name for module in modules.loaded]
    services = [unit for unit in SERVICES if unit in modules.services]
    # Another gputui's reader opens the driver for a moment, gets the same error, and exits.
    harmless = (READER_NAME, *dict.fromkeys(SERVICES[unit] for unit in services))
    yield Step(holders.none_but(context, harmless), changes=False, explain=_name_holders)
    for unit in services:
        yield Step(as_root("systemctl", "stop", unit), undo=as_root("systemctl", "start", unit))
    # Never forced, so the kernel itself refuses if a process has opened the driver since the check.
    for name in names:
        unload, load = as_root("rmmod", name), as_root("modprobe", name)
        yield Step(unload, undo=load, is_busy=lambda output: "is in use" in output)
    for name in reversed(names):
        yield Step(as_root("modprobe", name))
    for unit in reversed(services):
        yield Step(as_root("systemctl", "start", unit))
    if system.boot_setup.turns_persistence_on:
        # The doctor reports it if this fails, as it does for a GPU that has no such mode.
        turn_on = gpu_plans.smi(context, "-pm", "1")
        yield Step(turn_on, ok_statuses=gpu_plans.ANY_STATUS)


def plan(context: PlanContext) -> Plan:
    shown = _situation(context.sample)

    def is_unchanged(now: Sample) -> None:
        if _situation(now) != shown:
            raise GputuiError(ErrorCode.STATE_CHANGED)

    def answers(now: Sample) -> None:
        gpu_plans.usable(now)

    steps = tuple(_steps(context))
    # The Steps that have no undo are those that load and start everything again.
    recovery = tuple(step.command for step in steps if step.changes and not step.undo)
    return Plan(RELOAD_DRIVER, context.host, steps, is_unchanged, answers, recovery=recovery)
