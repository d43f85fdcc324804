"""Plans that switch persistence mode, now and for every boot.

None reloads systemd, which can cut running containers off from their GPUs. So the files are for
the next boot, and `nvidia-smi -pm` is for now.
"""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import replace

from gputui.actions import gpu_plans
from gputui.actions.plan import Action, NothingToDo, Plan, PlanContext, Step
from gputui.doctor.rules.persistence import why_not_permanent
from gputui.i18n.text import N_, Message
from gputui.model.errors import ErrorCode, GputuiError
from gputui.model.sample import Sample
from gputui.model.system import BootSetup, VendorUnit
from gputui.probe.boot_setup import ADMIN_UNITS, DROP_IN, OFF_FLAG, OWN_UNIT, UNIT, WANTED_AT_BOOT
from gputui.ssh.command import Command

PERSISTENCE_ON = Action(
    "persistence-on",
    question=N_("Turn persistence on for {host}?"),
    summary=N_("This turns persistence on, so that the idle GPUs of {host} stay ready."),
    effect=N_("Running jobs are not affected, and an idle GPU draws a few watts more."),
    verb=N_("Turn on"),
    success=N_("Persistence is on for {host}."),
    for_finding=lambda context, finding: plan(context, on=True),
    remedy_id="persistence",
    changes_boot=True,
)
PERSISTENCE_OFF = Action(
    "persistence-off",
    question=N_("Turn persistence off for {host}?"),
    summary=N_("This turns persistence off, so that the idle GPUs of {host} shut down."),
    effect=N_("Running jobs are not affected. Later ones start more slowly."),
    verb=N_("Turn off"),
    success=N_("Persistence is off for {host}."),
    changes_boot=True,
)

_ON_FLAG = "--persistence-mode"
_OWN_UNIT_PATH = f"{ADMIN_UNITS}/{OWN_UNIT}"
_OWN_UNIT = """\
[Unit]
Description=NVIDIA persistence mode (set up by gputui)
[Service]
Type={kind}
ExecStart={command}
[Install]
WantedBy=multi-user.target"""


def _command(*argv: str) -> Command:
    return Command(argv, timeout_s=120)


def _systemctl(*arguments: str) -> Command:
    return _command("systemctl", "--no-reload", *arguments)


def _put(path: str, text: str | None) -> Command:
    """Writes a file, or removes it if there is no text."""
    if text is None:
        return _command("rm", "-f", path)
    return Command(("tee", path), stdin_lines=tuple(text.removesuffix("\n").split("\n")))


def _replace_file(path: str, old: str | None, new: str | None) -> Iterator[Step]:
    yield Step(_put(path, new), undo=_put(path, old))
    if new is not None:  # sudo keeps a strict umask, and the doctor must be able to read it
        yield Step(_command("chmod", "644", path), changes=False)


def _drop_in(unit: VendorUnit, flag: str) -> Iterator[Step]:
    """Sets the flag in the vendor's unit by a drop-in, and keeps the rest of its command."""
    own = unit.own_command or ""
    command, found = re.subn(f"{OFF_FLAG}|{_ON_FLAG}", flag, own)
    text = f"[Service]\nExecStart=\nExecStart={command if found else f'{own} {flag}'}"
    yield Step(_command("mkdir", "-p", "-m", "755", posixpath.dirname(DROP_IN)), changes=False)
    yield from _replace_file(DROP_IN, unit.drop_in, text)


def _enable_and_disable(unit: VendorUnit) -> tuple[Command, Command]:
    if unit.installable:
        return _systemctl("enable", UNIT), _systemctl("disable", UNIT)
    link = f"{WANTED_AT_BOOT}/{UNIT}"
    return _systemctl("add-wants", "multi-user.target", UNIT), _put(link, None)


def _start(verb: str, undo: Command | None = None) -> Step:
    """Starts the service. If that fails, the Plan goes on to `-pm 1`, and its outcome says so."""
    return Step(_command("systemctl", verb, UNIT), undo, ok_statuses=(0, 1))


def _vendor_unit_on(unit: VendorUnit, off_now: bool) -> Iterator[Step]:
    if not unit.turns_on:
        yield from _drop_in(unit, _ON_FLAG)
    if not unit.enabled and not (unit.turns_on and unit.pulled_in):
        enable, disable = _enable_and_disable(unit)
        yield Step(enable, undo=disable)
    # Until the next boot systemd may not know our drop-in, and would start the daemon without it.
    if unit.failed or (unit.turns_on and unit.installable and not unit.drop_in):
        if not unit.runs_at_boot:
            yield _start("start", undo=_command("systemctl", "stop", UNIT))
        elif unit.failed or off_now:
            yield _start("restart")


def _own_unit_on(setup: BootSetup) -> Iterator[Step]:
    if setup.daemon_path:
        text = _OWN_UNIT.format(kind="forking", command=f"{setup.daemon_path} {_ON_FLAG}")
    else:
        text = _OWN_UNIT.format(kind="oneshot", command=f"{setup.smi_path} -pm 1")
    yield from _replace_file(_OWN_UNIT_PATH, setup.own_unit, text)
    yield Step(_systemctl("enable", OWN_UNIT), undo=_systemctl("disable", OWN_UNIT))


def _boot_steps_on(setup: BootSetup, off_now: bool) -> Iterator[Step]:
    # Where it is off, an administrator's script has evidently not worked.
    if (setup.admin_file and not off_now) or (setup.own_unit and setup.own_unit_enabled):
        return
    yield from _vendor_unit_on(setup.unit, off_now) if setup.unit else _own_unit_on(setup)


def _boot_steps_off(setup: BootSetup) -> Iterator[Step]:
    if setup.own_unit is not None:
        if setup.own_unit_enabled:
            yield Step(_systemctl("disable", OWN_UNIT), undo=_systemctl("enable", OWN_UNIT))
        yield Step(_command("systemctl", "stop", OWN_UNIT), changes=False)
        yield from _replace_file(_OWN_UNIT_PATH, setup.own_unit, None)
    if not (unit := setup.unit) or not unit.turns_on:
        return
    enable, disable = _enable_and_disable(unit)
    on_by_itself = OFF_FLAG not in (unit.own_command or "")
    if unit.enabled and (on_by_itself or not unit.installable):
        yield Step(disable, undo=enable)
    if not on_by_itself:
        yield from _replace_file(DROP_IN, unit.drop_in, None)
    elif unit.pulled_in:
        yield from _drop_in(unit, OFF_FLAG)
    elif unit.enabled:
        yield Step(_command("systemctl", "stop", UNIT), _command("systemctl", "start", UNIT))


def _setup(sample: Sample) -> BootSetup:
    if sample.system is None:
        raise GputuiError(ErrorCode.SYSTEM_UNKNOWN)
    return sample.system.boot_setup


def _modes(sample: Sample) -> dict[str | None, bool | None]:
    return {gpu.uuid: gpu.persistence for gpu in sample.working_gpus}


def _as_root(step: Step, context: PlanContext) -> Step:
    undo = step.undo and replace(step.undo, sudo=context.needs_sudo)
    return replace(step, command=replace(step.command, sudo=context.needs_sudo), undo=undo)


def needs_turning_on(sample: Sample) -> bool:
    """Whether turning it on would change anything."""
    lasts = sample.system is None or sample.system.boot_setup.turns_persistence_on
    return sample.lacks_persistence or not (lasts or why_not_permanent(sample))


def _boot_part(sample: Sample, on: bool) -> tuple[list[Step], Message | None]:
    """The Steps for the next boot, and a warning if the change will not last."""
    setup = _setup(sample)
    if on and (why := why_not_permanent(sample)):
        wont_last = Message(N_("The change will be lost at the next reboot. {why}"), why=why)
        return [], None if setup.turns_persistence_on else wont_last
    if on:
        return list(_boot_steps_on(setup, sample.lacks_persistence)), None
    returns = Message(N_("{path} will turn it on again at the next boot."), path=setup.admin_file)
    steps = [] if sample.machine.in_container else list(_boot_steps_off(setup))
    return steps, returns if setup.admin_file else None


def plan(context: PlanContext, *, on: bool) -> Plan:
    sample = context.sample
    gpus = tuple(gpu for gpu in gpu_plans.usable(sample) if gpu.persistence is not None)
    if not gpus:
        raise GputuiError(ErrorCode.PERSISTENCE_UNSUPPORTED)
    boot_steps, caveat = _boot_part(sample, on)
    if not boot_steps and all(gpu.persistence is on for gpu in gpus):
        already = N_("Persistence is already on.") if on else N_("Persistence is already off.")
        raise NothingToDo(Message("{a} {b}", a=Message(already), b=caveat or ""))

    def is_unchanged(now: Sample) -> None:
        gpu_plans.as_now(gpus, now)
        if _setup(now) != _setup(sample) or _modes(now) != _modes(sample):
            raise GputuiError(ErrorCode.STATE_CHANGED)

    def is_switched(now: Sample) -> None:
        if wrong := [gpu for gpu in gpu_plans.as_now(gpus, now) if gpu.persistence is not on]:
            raise GputuiError(ErrorCode.PERSISTENCE_UNCHANGED, gpus=wrong)
        if boot_steps and not caveat and _setup(now).turns_persistence_on is not on:
            raise GputuiError(ErrorCode.BOOT_SETUP_UNCHANGED)

    # A lost GPU makes a command for all GPUs fail.
    only = ("-i", ",".join(g.uuid or "" for g in gpus)) if gpus != sample.gpus else ()
    steps = [_as_root(step, context) for step in boot_steps]
    steps.append(Step(gpu_plans.smi(context, *only, "-pm", str(int(on)))))
    action = PERSISTENCE_ON if on else PERSISTENCE_OFF
    notes = (caveat,) if caveat else ()
    return Plan(action, context.host, tuple(steps), is_unchanged, is_switched, notes, gpus)
