"""`--mps`: makes sure that the user's private daemon runs when a launch starts."""

import shlex
from collections.abc import Sequence
from dataclasses import replace

from gputui.actions.launch import login_shell, waiting
from gputui.actions.mps import daemons, start
from gputui.actions.plan import Plan, PlanContext
from gputui.doctor.finding import Finding
from gputui.doctor.free import environment
from gputui.doctor.free.device import Device
from gputui.model.errors import ErrorCode, GputuiError
from gputui.model.mps import MpsDaemon, private_folder
from gputui.model.sample import Sample
from gputui.probe import mps

IDLE_STOP_S = 600
_PIPES, _DEVICES = (login_shell.CARRIERS[n] for n in (mps.PIPE_VARIABLE, mps.DEVICES_VARIABLE))

# The daemon gets a session of its own, so that a signal to the launch's processes spares it. It
# may also be one that another launch has just started, or one with a list of GPUs, which it
# numbers from 0.
_AFTER_WAITING = f"""\
listens() {{ grep " 00010000 " /proc/net/unix |
  grep -qF -e " ${_PIPES}/control" -e " ${_PIPES}//control"; }}
listens || {_PIPES}={{own}}
listens || {{ say "starting MPS"; setsid sh -ec "$GPUTUI_START_MPS" >/dev/null || sleep 2; }}
listens || {{ say "MPS did not start"; exit {waiting.GAVE_UP}; }}; unset GPUTUI_START_MPS
for name in $(grep -lsx {mps.PROCESS_NAME} /proc/[0-9]*/comm); do
  grep -qszx "{mps.PIPE_VARIABLE}=${_PIPES}/*" ${{name%comm}}environ &&
    grep -qsz ^{mps.DEVICES_VARIABLE}= ${{name%comm}}environ && {_DEVICES}=$2
done
"""


def with_my_daemon(sample: Sample) -> Sample:
    """The Sample as it will be once the user's daemon runs."""
    if not (daemon := daemons.select(sample, shared=False)):
        return replace(sample, mps=(*daemons.all_of(sample), _new_daemon(sample)))
    if daemon.control_status == "pipes-lost":
        raise GputuiError(ErrorCode.MPS_PIPES_LOST)
    return sample


def _new_daemon(sample: Sample) -> MpsDaemon:
    """It serves all GPUs, so that the user's next launch can use it on any."""
    uid = sample.machine.uid or 0
    return MpsDaemon(pid=-1, uid=uid, pipe_dir=f"{private_folder(uid)}/pipe", devices=())


def _without_my_daemons(sample: Sample) -> Sample:
    others = (d for d in daemons.all_of(sample) if d.shared or d.uid != sample.machine.uid)
    return replace(sample, mps=tuple(others))


def start_plan(context: PlanContext) -> Plan:
    """The Plan that would start the daemon if none ran."""
    stopped = context._replace(sample=_without_my_daemons(context.sample))
    return start.plan(stopped, start.StartOptions(idle_stop_s=IDLE_STOP_S))


def variables(
    sample: Sample, devices: Sequence[Device], findings: Sequence[Finding], *, waits: bool
) -> dict[str, str]:
    """The job's variables. One that waits may meet today's daemon or a new one."""
    now = environment.device_variables(
        with_my_daemon(sample), devices, findings, through_my_mps=True
    )
    if not waits:
        return now
    renewed = with_my_daemon(_without_my_daemons(sample))
    later = environment.device_variables(renewed, devices, findings, through_my_mps=True)
    if later[mps.DEVICES_VARIABLE] == now[mps.DEVICES_VARIABLE]:
        return now
    return now | {mps.DEVICES_VARIABLE: ",".join(str(device.uuid) for device in devices)}


def script(context: PlanContext) -> tuple[str, dict[str, str]]:
    """The text that starts the daemon when the wait is over, and its variables."""
    lines = [
        step.command.shell_line() + "; sleep 1" * bool(step.until)
        for step in start_plan(context).steps
    ]
    own = shlex.quote(_new_daemon(context.sample).pipe_dir or "")
    return _AFTER_WAITING.replace("{own}", own), {"GPUTUI_START_MPS": "\n".join(lines)}
