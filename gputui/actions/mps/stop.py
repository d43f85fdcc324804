"""Plans that stop MPS completely, and that clear away what a broken one has left."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from gputui.actions import gpu_plans, kill
from gputui.actions.mps import daemons
from gputui.actions.plan import Action, Check, NothingToDo, Plan, PlanContext, Step
from gputui.doctor.finding import Finding
from gputui.i18n.text import N_, Message
from gputui.model.errors import ErrorCode, GputuiError
from gputui.model.gpu import Gpu, Process
from gputui.model.mps import MpsDaemon, MpsServer
from gputui.model.sample import Sample

_OTHERS_RUN_ON = N_("That MPS daemon is stopped. Another one is still running on {host}.")


def _clients_on_gpus(servers: Sequence[MpsServer], sample: Sample) -> list[Process]:
    """The likely clients of servers that do not answer: MPS jobs that no other server claims."""
    claimed = {client.pid for daemon in sample.mps or () for client in daemon.clients}
    unclaimed = (job for job in sample.jobs if job.kind == "M+C" and job.pid not in claimed)
    return [j for j in unclaimed if any(j.uid is None or s.accepts(j.uid) for s in servers)]


def _refuse_unless_unused(servers: Sequence[MpsServer], sample: Sample) -> None:
    if jobs := _clients_on_gpus(servers, sample):
        raise GputuiError(ErrorCode.MPS_IN_USE, jobs=jobs)
    if servers and (sample.driver.error or sample.lacks_a_process_list):
        raise GputuiError(ErrorCode.MPS_CLIENTS_UNKNOWN)


def jobs_of(daemon: MpsDaemon, sample: Sample) -> tuple[Process, ...]:
    """The jobs that the daemon serves or that wait for it, as far as they are known."""
    silent = [server for server in daemon.servers if server.clients is None]
    return (*daemon.known_jobs, *_clients_on_gpus(silent, sample))


def _refuse_unless_idle(shown: MpsDaemon, sample: Sample) -> None:
    daemon = daemons.as_now(shown, sample)
    # Once begun, `quit` turns new jobs away and cannot be taken back, so it must find none.
    if jobs := jobs_of(daemon, sample):
        raise GputuiError(ErrorCode.MPS_IN_USE, jobs=jobs)
    if daemon.control_status == "pipes-lost":
        _refuse_unless_unused(daemon.servers, sample)
    elif daemon.control_status != "answers" and (daemon.servers or daemon.pid is None):
        raise GputuiError(ErrorCode.MPS_CLIENTS_UNKNOWN)
    elif daemon.pid is None:  # its servers are hidden as well
        _refuse_unless_unused([MpsServer(0, multi_user=daemon.shared)], sample)


def _quit_step(
    context: PlanContext, daemon: MpsDaemon, precondition: Check, *, force: bool
) -> Step:
    if daemon.control_status == "pipes-lost":
        return kill.end_step(context, daemon.process)
    before = {job.identity for job in context.sample.jobs}

    def servers_can_go(now: Sample) -> None:
        """Raises if a job may be why `quit` hangs. A server that never got ready also hangs it."""
        seen = daemons.find(daemon, now)
        if seen and not force:
            newcomers = [job for job in now.jobs if job.identity not in before]
            if newcomers or jobs_of(seen, now) or now.driver.error:
                raise GputuiError(ErrorCode.MPS_DID_NOT_STOP, pid=daemon.pid)

    def was_dropped(now: Sample) -> bool:
        """A busy daemon may drop `quit` in silence. One that took it no longer answers."""
        try:
            precondition(now)
            return daemons.as_now(daemon, now).control_status == "answers"
        except GputuiError:
            return False

    return Step(
        daemons.tell(context, daemon, "quit -t 1" if force else "quit"),
        ok_statuses=daemons.QUIT_STATUSES,
        is_busy=daemons.is_busy,
        was_dropped=was_dropped,
        may_block=True,
        until=servers_can_go,
    )


def _leftover_step(context: PlanContext, server: MpsServer) -> Step:
    """Ends a server that outlives `quit`. It is usually skipped, and then needs no sudo rule."""

    def lives_on(now: Sample) -> bool:
        servers = (*now.mps_orphans, *(s for daemon in now.mps or () for s in daemon.servers))
        return any(other.pid == server.pid for other in servers)

    return replace(kill.end_step(context, server.process), is_needed=lives_on)


def _plan(context: PlanContext, daemon: MpsDaemon, precondition: Check, *, force: bool) -> Plan:
    if daemon.shared is False and daemon.uid != context.sample.machine.uid and context.needs_sudo:
        raise GputuiError(ErrorCode.MPS_NOT_OURS, user=daemon.user)
    precondition(context.sample)
    exclusive = daemons.made_exclusive(context, daemon)
    running = {each.identity: each for each in daemons.all_of(context.sample)}
    others = [each for identity, each in running.items() if identity != daemon.identity]

    def is_gone(now: Sample) -> None:
        own = {server.pid for server in daemon.servers}
        if daemons.find(daemon, now) or any(orphan.pid in own for orphan in now.mps_orphans):
            raise GputuiError(ErrorCode.MPS_DID_NOT_STOP, pid=daemon.pid)

    def is_restored(now: Sample) -> None:
        is_gone(now)
        for other in daemons.all_of(now):
            if other.pipe_dir == daemon.pipe_dir and other.identity not in running:
                raise GputuiError(ErrorCode.MPS_RESTARTED, pid=other.pid)
        gpu_plans.check_mode(exclusive, gpu_plans.DEFAULT, now)

    def offer_default_mode(after: PlanContext) -> Plan:
        rest = daemons.all_of(after.sample)
        left = [
            gpu
            for gpu in after.sample.working_gpus
            if gpu.is_exclusive and daemon.serves(gpu) and not any(d.serves(gpu) for d in rest)
        ]
        return gpu_plans.plan_mode(after, left, gpu_plans.DEFAULT)

    stop = [
        _quit_step(context, daemon, precondition, force=force),
        *(_leftover_step(context, server) for server in daemon.servers),
    ]
    stop[-1] = replace(stop[-1], until=is_gone)
    action = FORCE_STOP_MPS if force else STOP_MPS
    return Plan(
        replace(action, success=_OTHERS_RUN_ON) if others else action,
        context.host,
        (*stop, *gpu_plans.mode_steps(context, exclusive, gpu_plans.DEFAULT)),
        precondition,
        is_restored,
        notes=_notes(daemon, exclusive),
        whom=daemons.whom(context, daemon, exclusive),
        ends=jobs_of(daemon, context.sample),
        follow_up=offer_default_mode,
        forces=force,
    )


def _notes(daemon: MpsDaemon, exclusive: Sequence[Gpu]) -> tuple[Message, ...]:
    notes = {
        N_("It is the daemon of {user}, in {folder}."): True,
        N_("{starter} runs it on purpose, and may start it again."): daemon.started_by,
        N_("The daemon does not report its clients, so more jobs may be affected."): (
            daemon.control_status != "pipes-lost" and not daemon.all_clients_known
        ),
        N_("A server gets the signal only if it is still running after `quit`."): daemon.servers,
        N_("GPU {gpus:indices} goes back to the default compute mode."): exclusive,
    }
    values = {"user": daemon.user, "folder": daemon.pipe_dir, "gpus": exclusive}
    values["starter"] = daemon.started_by
    return tuple(Message(note, **values) for note, applies in notes.items() if applies)


def target(sample: Sample, shared: bool) -> MpsDaemon:
    """The shared daemon, or else the user's own. Raises NothingToDo if it is not running."""
    if daemon := daemons.select(sample, shared):
        return daemon
    none = N_("There is no shared MPS daemon.") if shared else N_("You have no private MPS daemon.")
    if not sample.mps:
        raise NothingToDo(Message(none))
    users = ", ".join(dict.fromkeys(daemon.user or "?" for daemon in sample.mps))
    raise NothingToDo(
        Message(N_("{none} MPS stays on for {users}."), none=Message(none), users=users)
    )


def plan(context: PlanContext, daemon: MpsDaemon) -> Plan:
    """The Plan that stops a daemon without jobs. Raises rather than disturb a job."""
    return _plan(context, daemon, partial(_refuse_unless_idle, daemon), force=False)


def plan_force(context: PlanContext, daemon: MpsDaemon) -> Plan:
    """The Plan that stops a daemon and ends its jobs, but only those that the user is shown."""
    shown = {(job.identity, job.uid) for job in jobs_of(daemon, context.sample)}

    def ends_only_shown_jobs(now: Sample) -> None:
        jobs = jobs_of(daemons.as_now(daemon, now), now)
        if any((job.identity, job.uid) not in shown for job in jobs):
            raise GputuiError(ErrorCode.STATE_CHANGED)

    return _plan(context, daemon, ends_only_shown_jobs, force=True)


def plan_end_orphan(context: PlanContext, server: MpsServer) -> Plan:
    """The Plan that ends a server whose daemon has died, if it has no jobs."""

    def is_there(now: Sample) -> bool:
        daemons.all_of(now)
        return any(orphan.process.identity == server.process.identity for orphan in now.mps_orphans)

    def is_unused(now: Sample) -> None:
        if not is_there(now):
            raise GputuiError(ErrorCode.STATE_CHANGED)
        _refuse_unless_unused([server], now)

    def is_gone(now: Sample) -> None:
        if is_there(now):
            raise GputuiError(ErrorCode.PROCESS_LIVES_ON)

    is_unused(context.sample)
    steps = (kill.end_step(context, server.process),)
    return Plan(END_MPS_SERVER, context.host, steps, is_unused, is_gone)


def _for_finding(context: PlanContext, finding: Finding) -> Plan:
    if finding.orphan:
        return plan_end_orphan(context, finding.orphan)
    return plan(context, daemons.of_finding(finding, context.sample))


STOP_MPS = Action(
    "stop-mps",
    question=N_("Stop MPS on {host}?"),
    summary=N_("This stops an MPS daemon on {host}."),
    effect=N_("No job is using it, so none is affected."),
    verb=N_("Stop MPS"),
    success=N_("MPS is stopped on {host}."),
    for_finding=_for_finding,
)
FORCE_STOP_MPS = Action(
    "force-stop-mps",
    question=N_("Force MPS to stop on {host}?"),
    summary=N_("This stops an MPS daemon on {host}, and ends its jobs."),
    effect=N_("Every job that uses it or waits for it fails."),
    verb=N_("Force"),
    success=N_("MPS is stopped on {host}."),
)
END_MPS_SERVER = Action(
    "end-mps-server",
    question=N_("End the leftover MPS server on {host}?"),
    summary=N_("This ends an MPS server on {host} whose daemon has died."),
    effect=N_("The driver lists no job that uses it."),
    verb=N_("End server"),
    success=N_("The leftover server on {host} has ended."),
    for_finding=_for_finding,
    remedy_id="clean-up-mps",
)
