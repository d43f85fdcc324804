"""MPS daemons that block others, are left on, or are broken."""

from collections.abc import Mapping

from gputui.doctor.block_reason import BlockReason
from gputui.doctor.finding import DEBOUNCE_S, Finding, Needs, NotChecked, Results, Rule, Severity
from gputui.doctor.rules import reasons
from gputui.i18n.text import N_, Message
from gputui.model import multi_user
from gputui.model.mps import NO_DAEMON_DIR, MpsDaemon, export_line
from gputui.model.sample import Sample

_END_DAEMON = N_("Nothing can connect to it any more. End it, and start MPS again if you need it.")
_READ_LOG = N_(
    "Stop it: every job that connects to it fails with error 805. Its server.log has the cause; "
    "if that file is empty, nvidia-cuda-mps-server is not on the daemon's PATH."
)
_CRASHES = N_(
    "Stop it: every job that connects to it fails with error 805. Its server crashes or is killed "
    "as it starts, which MPS logs as status 0. The kernel log may have the cause."
)


def _describe(daemon: MpsDaemon) -> Message:
    sentence = N_("daemon {pid} of {user}, in {folder}")
    return Message(sentence, pid=daemon.pid, user=daemon.user, folder=daemon.pipe_dir)


def _why_unknown(daemon: MpsDaemon) -> Message | None:
    """Why the daemon's clients are not known, if they are not."""
    if daemon.pid is None:
        return reasons.PROCESSES_HIDDEN
    if daemon.control_status is None:
        return Message(N_("this account may not query {daemon}"), daemon=_describe(daemon))
    if daemon.control_status != "answers":
        return Message(N_("{daemon} does not answer"), daemon=_describe(daemon))
    return None


def _those_that_apply(sentences: Mapping[str, object], **values: object) -> list[Message]:
    return [Message(text, **values) for text, applies in sentences.items() if applies]


def _joined(*sentences: Message) -> Message:
    return Message("{parts:sentences}", parts=sentences)


def can_run_outside(sample: Sample) -> bool:
    """Whether some GPU accepts a job beside the MPS server."""
    gpus = sample.working_gpus
    return not gpus or not all(gpu.is_exclusive for gpu in gpus)


def way_out_caveats(sample: Sample, daemon: MpsDaemon) -> list[Message]:
    """What else a user must know who restarts a job outside this daemon."""
    exclusive = [gpu for gpu in sample.working_gpus if gpu.is_exclusive]
    caveats = {
        N_("That does not work on GPU {gpus:indices}, in exclusive mode."): exclusive,
        N_("Outside MPS, it must name its GPUs by the host's own numbers."): daemon.devices,
    }
    return _those_that_apply(caveats, gpus=exclusive)


def way_out(sample: Sample, daemon: MpsDaemon) -> Message:
    """How to run a job now that would wait for this daemon."""
    if not can_run_outside(sample):
        return Message(N_("Every GPU is in exclusive mode, so no job can run outside MPS."))
    how = N_("To run a waiting job now, outside MPS, restart it after `{line}`.")
    return _joined(Message(how, line=export_line(NO_DAEMON_DIR)), *way_out_caveats(sample, daemon))


def _blocking(sample: Sample, daemon: MpsDaemon) -> Finding:
    server, blocked = daemon.servers[0], daemon.blocked_jobs
    values = {
        "holder": server.user,
        "pid": server.pid,
        "users": ", ".join(dict.fromkeys(job.user or "?" for job in blocked)),
        "host": sample.machine.hostname,
    }
    # A service that an administrator keeps up is not a user's to wind down.
    is_fixable = not daemon.idle_stops and not daemon.started_by
    advice = {
        N_("Ask {holder} how long their jobs will take."): True,
        N_("Set MPS to stop when it is idle: stopping it now would end both users' jobs."): (
            is_fixable
        ),
        N_(
            "This driver can serve all users at once, without isolating them from each other: "
            "once MPS is stopped, run `gputui mps HOST start --shared --multi-user`."
        ): daemon.shared and not multi_user.obstacle(sample),
    }
    for_owner = N_(
        "Your jobs are using the shared MPS daemon on {host} (server pid {pid}), and "
        "jobs of {users} cannot start until yours end. How long will your jobs take?"
    )
    return Finding(
        Severity.CRITICAL,
        Message(N_("{users} is blocked by {holder}'s MPS server"), **values),
        (
            _describe(daemon),
            Message(N_("its server {pid} works only for {holder}"), **values),
            *(Message(N_("served: {job:job}"), job=job) for job in server.clients or ()),
            *(Message(N_("waiting: {job:job}"), job=job) for job in blocked),
        ),
        _joined(way_out(sample, daemon), *_those_that_apply(advice, **values)),
        is_fixable=is_fixable,
        subject=daemon.process.stored_identity,
        occurrence=f"{server.pid} {values['users']}",
        daemon=daemon,
        for_owner=Message(for_owner, **values),
    )


@Rule(
    "mps-blocking",
    label=N_("MPS blocks"),
    explanation=N_(
        "An MPS daemon serves one user at a time. The jobs of all other users hang at "
        "startup, with no message, until that user's last job ends."
    ),
    needs=Needs.MPS,
    min_duration_s=DEBOUNCE_S,  # a handover from one user's server to the next takes a moment
    remedy="stop-mps-when-idle",
)
def mps_blocking(sample: Sample) -> Results:
    for daemon in sample.mps or ():
        if daemon.shared is False and daemon.control_status is None:
            continue  # it is another user's private daemon, which no other user's job can reach
        if daemon.multi_user or (daemon.pid and not daemon.servers):
            continue
        if reason := _why_unknown(daemon):
            yield NotChecked(reason)
            continue
        if daemon.blocked_jobs:
            yield _blocking(sample, daemon)
        elif daemon.waiting is None or any(job.uid is None for job in daemon.waiting):
            yield NotChecked(Message(N_("this host does not show whose jobs wait for MPS")))


@Rule(
    "mps-idle",
    label=N_("MPS left on"),
    explanation=N_(
        "The next user who starts a job gets the daemon. Other users' jobs must then "
        "wait until that user's jobs have ended."
    ),
    needs=Needs.MPS,
    min_duration_s=DEBOUNCE_S,
    remedy="stop-mps",
)
def mps_idle(sample: Sample) -> Results:
    for daemon in sample.mps or ():
        if daemon.shared is False or daemon.idle_stops or daemon.control_status == "pipes-lost":
            continue
        if daemon.started_by or daemon.multi_user:
            continue  # it is up on purpose, or makes nobody wait
        if reason := _why_unknown(daemon):
            yield NotChecked(reason)
        elif not daemon.known_jobs and not daemon.failed_start:
            yield Finding(
                Severity.WARNING,
                Message(N_("Shared MPS is on, and nobody uses it")),
                (_describe(daemon), Message(N_("no clients, and no idle stop"))),
                Message(N_("Stop it.")),
                subject=daemon.process.stored_identity,
                daemon=daemon,
            )


def _broken(daemon: MpsDaemon, summary: str, evidence: Message, advice: str) -> Finding:
    return Finding(
        Severity.CRITICAL if daemon.shared and daemon.failed_start else Severity.WARNING,
        Message(summary),
        (_describe(daemon), evidence),
        Message(advice),
        subject=daemon.process.stored_identity,
        daemon=daemon,
    )


@Rule(
    "mps-broken",
    label=N_("MPS broken"),
    explanation=N_("This part of MPS can no longer serve a new job."),
    needs=Needs.MPS,
    min_duration_s=DEBOUNCE_S,
    remedy="clean-up-mps",
    guards_against=BlockReason.MPS_BROKEN,
)
def mps_broken(sample: Sample) -> Results:
    for server in sample.mps_orphans:
        values = {"pid": server.pid, "user": server.user}
        yield Finding(
            Severity.WARNING,
            Message(N_("An MPS server has lost its daemon")),
            (Message(N_("server {pid} of {user} runs without a daemon"), **values),),
            Message(N_("End the server once its jobs have ended; it still holds the GPUs.")),
            subject=server.process.stored_identity,
            orphan=server,
        )
    for daemon in sample.mps or ():
        if daemon.control_status == "pipes-lost":
            evidence = Message(N_("{folder}/control no longer exists"), folder=daemon.pipe_dir)
            yield _broken(daemon, N_("An MPS daemon has lost its pipes"), evidence, _END_DAEMON)
        elif daemon.failed_start and not daemon.servers:
            evidence = Message("{line}", line=daemon.failed_start)
            advice = _CRASHES if daemon.failed_start.endswith(" status 0") else _READ_LOG
            yield _broken(daemon, N_("An MPS daemon cannot start a server"), evidence, advice)
        elif reason := _why_unknown(daemon):
            yield NotChecked(reason)
        elif daemon.failed_start is None and not daemon.servers:
            reason = Message(N_("the log of {daemon} cannot be read"), daemon=_describe(daemon))
            yield NotChecked(reason)
