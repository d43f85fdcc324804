"""Short phrases about MPS. All of them are safe to print."""

from gputui.i18n import units
from gputui.i18n.text import _, clauses
from gputui.model.gpu import Process
from gputui.model.mps import MpsDaemon, MpsLimits, MpsServer
from gputui.model.sample import Sample
from gputui.present.hosts import Phrase, Tone, known

_NO_LIMITS = MpsLimits(threads_pct=100.0)


def mps_summary(sample: Sample) -> Phrase:
    if sample.mps is None:
        return Phrase(_("MPS unknown"), Tone.QUIET)
    if not sample.mps:
        return Phrase(_("MPS off"), Tone.QUIET)

    def whose(daemon: MpsDaemon) -> str:
        if daemon.shared:
            return _("multi-user") if daemon.multi_user else _("shared")
        return _("mine") if daemon.uid == sample.machine.uid else known(daemon.user)

    return Phrase(_("MPS on: {owners}").format(owners=", ".join(map(whose, sample.mps))), Tone.MPS)


def limits(values: MpsLimits) -> str:
    threads = units.number(values.threads_pct, "%")
    memory = units.memory(values.memory_bytes) if values.memory_bytes else _("unlimited")
    return _("threads {threads}, memory {memory}").format(threads=threads, memory=memory)


def daemon_kind(daemon: MpsDaemon) -> str:
    return {True: _("shared"), False: _("private"), None: _("unknown")}[daemon.shared]


def daemon_facts(
    daemon: MpsDaemon, sample: Sample, *, default_limits: bool = False
) -> list[Phrase]:
    """What is wrong with a daemon, and then how it is set up."""
    troubles = {"busy": _("does not answer"), "pipes-lost": _("has lost its pipes")}
    facts = [Phrase(troubles[s], Tone.BAD) for s in troubles if s == daemon.control_status]
    if daemon.failed_start and not daemon.servers:
        facts.append(Phrase(_("cannot start a server"), Tone.BAD))
    if daemon.multi_user:
        facts.append(Phrase(_("multi-user"), Tone.GOOD))
    elif daemon.shared and daemon.pid:
        facts.append(Phrase(_("one user at a time")))
    if daemon.devices:
        indices = ", ".join(str(gpu.index) for gpu in sample.gpus or () if daemon.serves(gpu))
        facts.append(Phrase(_("only GPU {indices}").format(indices=indices or units.UNKNOWN)))
    facts += _lifetime(daemon)
    if daemon.limits and (default_limits or daemon.limits != _NO_LIMITS):
        facts.append(Phrase(limits(daemon.limits), Tone.QUIET))
    return facts


def _lifetime(daemon: MpsDaemon) -> list[Phrase]:
    after = _("stops after {time} idle")
    texts = [after.format(time=units.duration(stop.after_s)) for stop in daemon.idle_stops]
    if daemon.started_by:
        texts.append(_("run by {starter}").format(starter=known(daemon.started_by)))
    if not texts and daemon.shared and daemon.pid and not daemon.multi_user:
        return [Phrase(_("no idle stop"), Tone.WARNING)]
    return [Phrase(text, Tone.QUIET) for text in texts]


def daemon_lines(daemon: MpsDaemon, sample: Sample) -> list[str]:
    def pids(jobs: tuple[Process, ...] | None) -> str:
        names = (known(job.pid or job.user) for job in jobs or ())
        return _("unknown") if jobs is None else ", ".join(names) or _("none")

    lines = [
        _("{kind} daemon {pid} of {user}, in {folder}").format(
            kind=daemon_kind(daemon),
            pid=known(daemon.pid),
            user=known(daemon.user),
            folder=known(daemon.pipe_dir),
        )
    ]
    if facts := daemon_facts(daemon, sample, default_limits=True):
        lines.append("  " + clauses(fact.text for fact in facts))
    for server in daemon.servers:
        line = _("server {pid} for {user}, clients: {clients}")
        user = _("all users") if server.multi_user else known(server.user)
        line = line.format(pid=server.pid, user=user, clients=pids(server.clients))
        if server.limits and server.limits.threads_pct and server.limits != daemon.limits:
            line = clauses([line, limits(server.limits)])
        lines.append("  " + line)
    if daemon.waiting:
        lines.append("  " + _("waiting: {pids}").format(pids=pids(daemon.waiting)))
    return lines


def orphan_line(server: MpsServer) -> str:
    line = _("server {pid} of {user}, without a daemon")
    return line.format(pid=server.pid, user=known(server.user))


def mps_lines(sample: Sample) -> list[str]:
    lines = [line for daemon in sample.mps or () for line in daemon_lines(daemon, sample)]
    return lines + list(map(orphan_line, sample.mps_orphans))
