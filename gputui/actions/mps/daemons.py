"""What the Plans for MPS share: finding a daemon again, talking to it, and what we changed."""

from collections.abc import Sequence
from dataclasses import replace

from gputui.actions.plan import PlanContext, StartedDaemon, Whom
from gputui.doctor.finding import Finding
from gputui.i18n.text import Message, printable
from gputui.model.errors import ErrorCode, GputuiError
from gputui.model.gpu import Gpu
from gputui.model.mps import MpsDaemon
from gputui.model.sample import Sample
from gputui.probe.mps import CONTROL, DEFAULT_PIPE_DIRS, PIPE_VARIABLE
from gputui.ssh.command import Command

# A successful quit exits with either status, so only a fresh Sample shows whether it worked.
QUIT_STATUSES = (0, 1)


def all_of(sample: Sample) -> tuple[MpsDaemon, ...]:
    """The daemons of the host. Raises if they, or the user's own uid, are unknown."""
    if sample.mps is None or sample.machine.uid is None:
        raise GputuiError(ErrorCode.MPS_UNKNOWN)
    return sample.mps


def select(sample: Sample, shared: bool) -> MpsDaemon | None:
    """The shared daemon, or else the user's private one. None means that it is not running."""
    all_of(sample)
    return sample.shared_daemon if shared else sample.my_daemon


def select_as_typed(sample: Sample, shared: bool) -> MpsDaemon | None:
    """As `select`, for a command line. Raises if only a daemon of the other kind is running."""
    daemon = select(sample, shared)
    if not daemon and (other := select(sample, not shared)):
        code = ErrorCode.MPS_ONLY_PRIVATE if shared else ErrorCode.MPS_ONLY_SHARED
        raise GputuiError(code, user=other.user)
    return daemon


def find(daemon: MpsDaemon, sample: Sample) -> MpsDaemon | None:
    """The same daemon in a later Sample, if it still runs."""
    return next((other for other in all_of(sample) if other.identity == daemon.identity), None)


def as_now(daemon: MpsDaemon, sample: Sample) -> MpsDaemon:
    """The same daemon in a later Sample. Raises if it has ended."""
    if not (now := find(daemon, sample)):
        raise GputuiError(ErrorCode.STATE_CHANGED)
    return now


def of_finding(finding: Finding, sample: Sample) -> MpsDaemon:
    """The daemon that the finding is about, in a later Sample."""
    if finding.daemon is None:
        raise GputuiError(ErrorCode.NO_REMEDY, advice=finding.advice)
    return as_now(finding.daemon, sample)


def folder_of(daemon: MpsDaemon) -> str:
    """The daemon's pipe folder, if a Plan that names it can be shown exactly as it runs."""
    folder = daemon.pipe_dir
    if folder is None or daemon.uid is None or folder != printable(folder):
        raise GputuiError(ErrorCode.MPS_NOT_OURS, user=daemon.user)
    return folder


def as_owner(context: PlanContext, daemon: MpsDaemon, command: Command) -> Command:
    """The command, run as the daemon's owner. As root it could follow links that they made."""
    if daemon.uid == context.sample.machine.uid:
        return command
    return replace(command, sudo=True, as_uid=daemon.uid or 0)


def tell(context: PlanContext, daemon: MpsDaemon, *lines: str) -> Command:
    """The command that sends these lines to the daemon."""
    folder = folder_of(daemon)
    command = as_owner(context, daemon, Command((CONTROL,), stdin_lines=lines, timeout_s=6))
    # Without a variable, it matches a sudo rule that allows only this program.
    plain = command.sudo and folder == DEFAULT_PIPE_DIRS[0]
    return command if plain else replace(command, env=((PIPE_VARIABLE, folder),))


def is_busy(output: str) -> bool:
    """Whether the daemon refused a command because it was serving another caller."""
    return "Cannot send command" in output


def may_still_run(output: str) -> bool:
    """Whether a daemon was there. A busy one may drop a `quit` and print nothing."""
    return "Cannot find MPS control daemon" not in output


def remember(context: PlanContext, started: StartedDaemon) -> None:
    """Stores that gputui started this daemon, and which GPUs it made exclusive."""
    for daemon in context.sample.mps or ():
        if daemon.pipe_dir == started.pipe_dir:
            uuids = " ".join(started.made_exclusive)
            record = {"daemon": daemon.process.stored_identity, "exclusive": uuids}
            context.started_daemons.put((context.host, started.pipe_dir), record)


def _record(context: PlanContext, daemon: MpsDaemon) -> dict[str, str]:
    record = context.started_daemons.all().get((context.host, daemon.pipe_dir or ""), {})
    return record if record.get("daemon") == daemon.process.stored_identity else {}


def made_exclusive(context: PlanContext, daemon: MpsDaemon) -> tuple[Gpu, ...]:
    """The GPUs whose mode gputui changed for it, and that are still exclusive."""
    uuids = _record(context, daemon).get("exclusive", "").split()
    uuids += [uuid for stop in daemon.idle_stops for uuid in stop.restores]
    gpus = () if context.sample.driver.error else context.sample.working_gpus
    return tuple(gpu for gpu in gpus if gpu.uuid in uuids and gpu.is_exclusive)


def lacks_idle_stop(context: PlanContext) -> bool:
    """Whether this user started a shared daemon that makes users wait, and nothing will end it."""
    daemon = context.sample.shared_daemon
    if not daemon or daemon.idle_stops or daemon.multi_user:
        return False
    return bool(daemon.pid and _record(context, daemon))


def whom(context: PlanContext, daemon: MpsDaemon, exclusive: Sequence[Gpu] = ()) -> Message:
    """Whom a change to the daemon touches, if it also changes the mode of the `exclusive` GPUs."""
    if daemon.shared is not False:
        return Message(Whom.HOST_USERS)
    if daemon.uid != context.sample.machine.uid:
        return Message(Whom.OWNER, user=daemon.user)
    return Message(Whom.GPU_USERS if exclusive else Whom.ONLY_ME, gpus=exclusive)
