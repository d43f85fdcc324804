"""The keys that start, stop and configure MPS, each with its flow."""

from collections.abc import Callable, Sequence
from functools import partial

from gputui.actions import requests, values
from gputui.actions.mps import daemons, idle_stop, limits, start, stop
from gputui.actions.plan import NothingToDo, Plan, PlanContext, Planner
from gputui.doctor.finding import Finding
from gputui.doctor.rules.mps_daemons import can_run_outside, mps_blocking, way_out_caveats
from gputui.i18n.text import N_, Message, _, printable, sentences
from gputui.model import multi_user
from gputui.model.mps import NO_DAEMON_DIR, MpsDaemon, MpsLimits, export_line
from gputui.model.sample import Sample
from gputui.present import errors
from gputui.present.hosts import known
from gputui.present.messages import job, say
from gputui.tui.base.keys import Key
from gputui.tui.base.selection import Selection
from gputui.tui.base.theme import colours
from gputui.tui.dialogs.forms import FormField
from gputui.tui.dialogs.modal import DialogLine, Paragraph
from gputui.tui.dialogs.plan import PlanDialogs

_FindDaemon = Callable[[PlanContext], MpsDaemon]


def _target(selection: Selection) -> _FindDaemon:
    return partial(requests.target_daemon, host=selection.host, selected=selection.daemon)


async def _toggle(ui: PlanDialogs, selection: Selection, hosts: Sequence[str]) -> None:
    """Stops the daemon that the user's jobs would use, or else starts a private one."""

    def start_mine(context: PlanContext) -> Plan:
        if context.sample.shared_daemon and not context.sample.my_daemon:
            raise NothingToDo(Message(N_("Shared MPS is already running.")))
        return start.plan(context, start.StartOptions())

    samples = [ui.session.fleet.states[host].sample for host in hosts]
    shown = [(each.my_daemon or each.shared_daemon) if each else None for each in samples]
    if all(shown):
        by_host = dict(zip(hosts, shown, strict=True))
        await _stop_daemons(ui, hosts, lambda c: requests.target_daemon(c, c.host, by_host[c.host]))
    else:
        await ui.run(hosts, start_mine)


def _scopes(ui: PlanDialogs, hosts: Sequence[str]) -> tuple[dict[str, str], str]:
    """Whom a daemon on these hosts can serve, and the advice that goes with those choices."""
    scopes = {"mine": _("my jobs only"), "shared": _("the whole machine")}
    advice = _("A daemon for the whole machine needs sudo, and serves one user at a time.")
    samples = filter(None, (ui.session.fleet.states[host].sample for host in hosts))
    obstacles = list(map(multi_user.obstacle, samples))
    if None not in obstacles:
        return scopes, sentences(advice, *map(errors.describe, filter(None, obstacles[:1])))
    scopes["shared"] = _("the whole machine, one user at a time")
    scopes["multi-user"] = _("the whole machine, all users at once (multi-user)")
    return scopes, _(
        "A daemon for the whole machine needs sudo. Multi-user does not isolate users."
    )


async def _start(ui: PlanDialogs, selection: Selection, hosts: Sequence[str]) -> None:
    def read(scope: str, gpus: str, mode: str, idle: str) -> Planner:
        options = start.StartOptions(
            shared=scope != "mine",
            gpus=values.names(gpus),
            exclusive=mode == "yes",
            idle_stop_s=values.duration_s(idle) if idle.strip() else None,
            multi_user=scope == "multi-user",
        )
        return partial(start.plan, options=options)

    title = _("Start MPS on {host}").format(host=printable(", ".join(hosts)))
    scopes, advice = _scopes(ui, hosts)
    fields = [
        FormField(_("For"), options=scopes),
        FormField(_("GPUs"), _("all, or as in 0,1"), is_amount=True),
        FormField(_("Exclusive"), options={"no": _("no"), "yes": _("yes (sudo)")}),
        FormField(_("Idle stop"), _("30m for the whole machine, else off"), is_amount=True),
    ]
    await ui.run_form(hosts, title, Paragraph(advice), fields, read)


async def _stop(ui: PlanDialogs, selection: Selection, hosts: Sequence[str]) -> None:
    if selection.orphan:
        await ui.run([selection.host], partial(stop.plan_end_orphan, server=selection.orphan))
    else:
        await _stop_daemons(ui, hosts, _target(selection))


async def _stop_daemons(ui: PlanDialogs, hosts: Sequence[str], target: _FindDaemon) -> None:
    in_use: list[tuple[PlanContext, MpsDaemon]] = []
    await ui.workflow.run(hosts, requests.stop_mps(target, lambda *found: in_use.append(found)))
    for context, daemon in in_use:
        await _stop_in_use(ui, context, daemon)


async def _stop_in_use(ui: PlanDialogs, context: PlanContext, daemon: MpsDaemon) -> None:
    def plan(when: str, now: PlanContext) -> Plan:
        current = daemons.as_now(daemon, now.sample)
        if when == "idle":
            return idle_stop.plan(now, current, idle_stop.WHEN_IDLE_S)
        return stop.plan_force(now, current)

    title = _("MPS on {host} is in use").format(host=printable(context.host))
    users = Paragraph(_("The daemon does not report who uses it."))
    if jobs := stop.jobs_of(daemon, context.sample):
        lines = [DialogLine(job(process), colour=colours().text) for process in jobs]
        users = Paragraph(_("These jobs use it or wait for it:"), lines)
    options = {"idle": _("when it is idle"), "force": _("now, ending its jobs")}
    fields = [FormField(_("Stop it"), options=options)]
    await ui.run_form([context.host], title, users, fields, lambda when: partial(plan, when))


async def _limit(ui: PlanDialogs, selection: Selection, hosts: Sequence[str]) -> None:
    def read(threads: str, memory: str) -> Planner:
        # If both are empty, the error about the first says what to type.
        threads_pct = values.threads_pct(threads) if threads.strip() or not memory.strip() else None
        wanted = MpsLimits(threads_pct, values.memory_bytes(memory) if memory.strip() else None)
        return lambda context: limits.plan(context, _target(selection)(context), wanted)

    title = _("Limits of MPS on {host}").format(host=printable(", ".join(hosts)))
    advice = _(
        "These limits apply to each job that starts from now on. "
        "An empty field keeps its current value."
    )
    fields = [
        FormField(_("Threads"), _("1 to 100 percent"), is_amount=True),
        FormField(_("Memory"), _("8G, 512M or none"), is_amount=True),
    ]
    await ui.run_form(hosts, title, Paragraph(advice), fields, read)


async def _set_idle_stop(ui: PlanDialogs, selection: Selection, hosts: Sequence[str]) -> None:
    def read(text: str) -> Planner:
        after_s = values.duration_s(text) if text.strip() else idle_stop.DEFAULT_FOR_SHARED_S
        return lambda context: idle_stop.plan(context, _target(selection)(context), after_s or None)

    title = _("Idle stop of MPS on {host}").format(host=printable(", ".join(hosts)))
    advice = _("The daemon quits after this long without a job.")
    fields = [FormField(_("After"), _("30m; or 90s, 2h, off"), is_amount=True)]
    await ui.run_form(hosts, title, Paragraph(advice), fields, read)


def blocks_my_job(finding: Finding, sample: Sample) -> bool:
    """Whether the finding is about a waiting job of the user's, which could run outside MPS."""
    blocked = finding.daemon.blocked_jobs if finding.daemon else ()
    is_mine = any(process.uid == sample.machine.uid for process in blocked)
    return finding.id == mps_blocking.id and is_mine and can_run_outside(sample)


async def show_way_out(ui: PlanDialogs, finding: Finding, sample: Sample) -> bool:
    """Says how to run the user's blocked jobs now. Returns whether they also want the remedy."""
    daemon = finding.daemon
    assert daemon
    mine = [job(process) for process in daemon.blocked_jobs if process.uid == sample.machine.uid]
    ui.prompter.app.copy_to_clipboard(line := export_line(NO_DAEMON_DIR))
    waits = _("Otherwise it cannot start until the jobs of {user} end.")
    how = _("To run it now, outside MPS, restart it after this line.")
    caveats = map(say, way_out_caveats(sample, daemon))
    paragraphs = [
        Paragraph(sentences(how, *caveats) + "\n" + _("Sent to the clipboard."), [line]),
        Paragraph(waits.format(user=known(daemon.servers[0].user)), mine),
    ]
    if finding.remedy:
        later = _("To keep this from happening again, MPS can be set to stop when it is idle.")
        paragraphs.append(Paragraph(later))
    verb = _("Show that plan") if finding.remedy else ""
    return await ui.prompter.ask(_("Your job waits for MPS"), paragraphs, verb) and bool(verb)


TOGGLE = Key(
    "toggle_mps", "m", _toggle, N_("Start or stop MPS for my jobs"), N_("MPS"), takes_several=True
)
START = Key("start_mps", "s", _start, N_("Start MPS, for me or for all"), N_("start"))
STOP = Key("stop_mps", "x", _stop, N_("Stop this daemon: now, or when idle"), N_("stop"))
LIMIT = Key("limit_mps", "L", _limit, N_("Limit each job's threads and memory"), N_("limits"))
IDLE_STOP = Key(
    "idle_stop", "i", _set_idle_stop, N_("Set or cancel the idle stop"), N_("idle stop")
)
