"""The Plan that limits what each client of an MPS daemon may take."""

from collections.abc import Callable, Iterator

from gputui.actions.mps import daemons
from gputui.actions.plan import Action, Plan, PlanContext, Step
from gputui.i18n.text import N_, Message
from gputui.model.errors import ErrorCode, GputuiError
from gputui.model.mps import MpsDaemon, MpsLimits, MpsServer
from gputui.model.sample import Sample
from gputui.probe.mps_survey import SENTINEL, is_complete
from gputui.ssh.command import Command

LIMIT_MPS = Action(
    "limit-mps",
    question=N_("Set the limits of MPS on {host}?"),
    summary=N_("This limits what each job of an MPS daemon on {host} may take."),
    effect=N_(
        "The limits apply only to jobs that start from now on, and last until the daemon stops."
    ),
    verb=N_("Set limits"),
    success=N_("The limits on {host} are set, and were read back."),
)


def _size(memory_bytes: int) -> str:
    """A size for the daemon, in whole units: it would read 1.5G as 1M. 0M lifts the limit."""
    mebibytes = memory_bytes >> 20
    return f"{mebibytes >> 10}G" if mebibytes >= 1024 else f"{mebibytes}M"


def _lines(server: MpsServer | None, devices: int, limits: MpsLimits) -> Iterator[str]:
    """The daemon's commands that set these limits for a server, or else as its default."""
    default, pid = ("", f" {server.pid}") if server else ("default_", "")
    if limits.threads_pct is not None:
        yield f"set_{default}active_thread_percentage{pid} {limits.threads_pct:g}"
    for device in range(devices if limits.memory_bytes is not None else 0):
        size = _size(limits.memory_bytes or 0)
        yield f"set_{default}device_pinned_mem_limit{pid} {device} {size}"


def _is_unanswered(output: str) -> bool:
    return not is_complete(output)


def _state(daemon: MpsDaemon) -> object:
    return daemon.limits, [(server.pid, server.limits) for server in daemon.servers]


def _matches(seen: MpsLimits, wanted: MpsLimits) -> bool:
    threads = wanted.threads_pct in (None, seen.threads_pct)
    return threads and wanted.memory_bytes in (None, seen.memory_bytes or 0)


def plan(context: PlanContext, daemon: MpsDaemon, wanted: MpsLimits) -> Plan:
    """The Plan that sets the limits. None leaves one as it is; 0 bytes lifts the memory limit."""
    if daemon.control_status != "answers" or daemon.limits is None:
        raise GputuiError(ErrorCode.MPS_SILENT)
    # Too many does no harm: the daemon numbers its own GPUs from 0, and accepts any number.
    devices = len(daemon.devices or context.sample.gpus or ()) or 1
    default = daemon.limits

    def tell(limits_of: Callable[[MpsServer | None], MpsLimits]) -> Command:
        # A default applies only to servers that start later, so the running ones are told too.
        targets = (None, *daemon.servers)
        lines = (line for each in targets for line in _lines(each, devices, limits_of(each)))
        return daemons.tell(context, daemon, *lines, SENTINEL)

    def before(server: MpsServer | None) -> MpsLimits:
        own = server.limits if server else None
        old = own if own and own.threads_pct is not None else default
        return MpsLimits(
            None if wanted.threads_pct is None else old.threads_pct,
            None if wanted.memory_bytes is None else old.memory_bytes or 0,
        )

    def is_unchanged(now: Sample) -> None:
        # The undo puts back the limits that were seen, and must not take back someone else's.
        if _state(daemons.as_now(daemon, now)) != _state(daemon):
            raise GputuiError(ErrorCode.STATE_CHANGED)

    def reads_back(now: Sample) -> None:
        seen = daemons.find(daemon, now)
        if seen is None or seen.limits is None:
            raise GputuiError(ErrorCode.MPS_SILENT)
        # A server that is not ready yet has no limits to report.
        ready = [s.limits for s in seen.servers if s.limits and s.limits.threads_pct is not None]
        for limits in (seen.limits, *ready):
            if not _matches(limits, wanted):
                raise GputuiError(ErrorCode.MPS_LIMITS_UNCHANGED, limits=limits)

    after = MpsLimits(
        wanted.threads_pct or daemon.limits.threads_pct,
        daemon.limits.memory_bytes if wanted.memory_bytes is None else wanted.memory_bytes,
    )
    command, undo = tell(lambda server: wanted), tell(before)
    step = Step(command, undo, is_busy=_is_unanswered, undo_is_busy=_is_unanswered)
    note = Message(N_("For each job: {limits:limits}."), limits=after)
    whom = daemons.whom(context, daemon)
    return Plan(LIMIT_MPS, context.host, (step,), is_unchanged, reads_back, (note,), whom=whom)
