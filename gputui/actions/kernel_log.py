"""Reads a closed kernel log once, with sudo."""

import re

from gputui.actions.plan import Action, NothingToDo, Plan, PlanContext, Step, Whom, always
from gputui.doctor.rules.xid import READ_WITH_SUDO
from gputui.i18n.text import N_, Message
from gputui.model.errors import ErrorCode
from gputui.model.system import KernelLog
from gputui.monitor.codec import PROBE_FORMAT
from gputui.probe.kernel_log import KernelLogParser
from gputui.ssh.command import Command

_MAX_LINES = 5000
# The journal is asked if the ring buffer has lost its start. The Xids that a crashing job logs by
# the thousand are left out, so that they cannot push a serious one out of the last lines.
_SCRIPT = f"""\
log=$(dmesg)
case $log in "[    0."*) ;; *)
  log=$(journalctl -k -q -b 0 -o short-monotonic | grep " kernel: " || printf "%s" "$log")
esac
[ -n "$log" ] || exit 1
grep ^btime /proc/stat
printf "%s\\n" "$log" | head -n 1
printf "%s\\n" "$log" | grep -E "NVRM:|SXid.*Fatal" | grep -vE "Xid [^)]*[)]: (13|31|43|45)," |
  tail -n {_MAX_LINES}"""
_LOG = PROBE_FORMAT.record(KernelLog)


def plan(context: PlanContext) -> Plan:
    system = context.sample.system
    if system and system.kernel_log and not system.kernel_log.is_closed:
        raise NothingToDo(Message(N_("This account can read the kernel log without sudo.")))
    command = Command(("sh", "-c", _SCRIPT), timeout_s=60, sudo=context.needs_sudo)
    step = Step(command, changes=False, failure=ErrorCode.KERNEL_LOG_UNREADABLE)
    return Plan(READ_KERNEL_LOG, context.host, (step,), always, always)


def parse(output: str) -> KernelLog:
    """The log in the output of the Plan's command."""
    start = re.search(r"^btime (\d{1,10})\n(.*)", output, re.M)
    has_start = bool(start and re.match(r"\[ *0\.\d+\]", start[2]))
    parser = KernelLogParser(int(start[1]) if start else 0)
    parser.feed(output[start.end() :] if start else output)
    return _LOG.build(parser.report(has_start and output.count("\n") < _MAX_LINES))


READ_KERNEL_LOG = Action(
    READ_WITH_SUDO,
    question=N_("Read the kernel log of {host} with sudo?"),
    summary=N_("This looks for GPU errors in the kernel log of {host}."),
    whom=Whom.NOBODY,
    effect=N_(
        "This changes nothing. gputui remembers the driver's errors in it until the host reboots."
    ),
    verb=N_("Read"),
    success=N_("The kernel log of {host} was read. The doctor now shows its Xids, if it has any."),
    for_host=plan,
    takes_lock=False,
)
