"""The key that runs one of the user's jobs again, and the way from a finding about MPS to it."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace

from gputui.actions.kill_run import launch_of
from gputui.doctor.finding import Finding
from gputui.doctor.rules.mps_use import mps_bypassed, mps_would_help
from gputui.i18n.text import N_, _, ngettext, printable
from gputui.jobs.history.run_history import EndedRun
from gputui.jobs.inspector import NoOutput
from gputui.jobs.invocation import reader, rerun
from gputui.jobs.invocation.invocation import Invocation, NoRerunReason
from gputui.jobs.usage import is_mine
from gputui.model.errors import GputuiError
from gputui.model.gpu import Process
from gputui.model.sample import Sample
from gputui.present import errors, findings, reruns
from gputui.present.messages import job, say
from gputui.session.session import Session
from gputui.tui.base.keys import Key
from gputui.tui.base.selection import Selection, implied_jobs
from gputui.tui.base.theme import colours
from gputui.tui.dialogs.forms import Form, FormField
from gputui.tui.dialogs.modal import DialogLine, Paragraph
from gputui.tui.dialogs.plan import PlanDialogs
from gputui.tui.flows.launch import submit
from gputui.tui.flows.launch.draft import END_OLD, Draft, Earlier

_ONLY_THE_REMEDY = "remedy"


async def _run_again(ui: PlanDialogs, selection: Selection, hosts: Sequence[str]) -> None:
    """Nothing is started unless all selected jobs can be. Each then has its form and its Plan."""
    drafts: dict[str, dict[object, Draft]] = {}  # by host, and one for all ranks of a run
    for row in selection.several.rows if selection.several else [selection]:
        if not (await submit.may_start(ui, row.host) and (draft := await _draft_for(ui, row))):
            return
        drafts.setdefault(row.host, {})[draft.earlier and draft.earlier.leader.identity] = draft
    for host, on_host in drafts.items():
        if not await submit.start(ui, host, *on_host.values()):
            return


async def _draft_for(ui: PlanDialogs, selection: Selection) -> Draft | None:
    host, sample = selection.host, ui.session.fleet.states[selection.host].sample
    jobs = implied_jobs(selection, sample) if sample else []
    if ended := selection.ended or _ended_run(ui.session, selection):
        return await _draft_from(ui, host, _as_remembered(ended))
    if not (sample and jobs and is_mine(jobs[0], sample)):
        await ui.tell(host, _("Select one of your own jobs to run it again."))
    elif chosen := await _choose(ui, host, jobs):
        leader = run.process if (run := sample.run_of(chosen)) else chosen
        return await _draft_of(ui, host, leader, sample)
    return None


def _ended_run(session: Session, selection: Selection) -> EndedRun | None:
    """The run of the selected job, if that has ended and only keeps its row."""
    job, sample = selection.process, session.fleet.states[selection.host].sample
    if job is None or (sample and sample.run_of(job)):
        return None
    on_host = (each for each in session.run_history.ended() if each.host == selection.host)
    return next((each for each in on_host if each.includes_any({job.identity})), None)


def _as_remembered(ended: EndedRun) -> Earlier:
    process, gpus = ended.run.seen.process, tuple(map(str, sorted(ended.exit.gpu_indices)))
    as_listed = Invocation(process.command, process.cwd, is_as_listed=True)
    if process.container or process.slurm_job:
        why_not = NoRerunReason.CONTAINER if process.container else NoRerunReason.SLURM
        as_listed = replace(as_listed, why_not=why_not)
    return Earlier(process, ended.run.invocation or as_listed, gpus, is_stored=True)


async def _choose(ui: PlanDialogs, host: str, jobs: Sequence[Process]) -> Process | None:
    if len(jobs) == 1:
        return jobs[0]
    title = _("Run a job again on {host}").format(host=printable(host))
    fields = [FormField(_("Job"), options={str(at): job(each) for at, each in enumerate(jobs)})]
    return await ui.prompter.fill(Form(title, [], fields, _("Continue"), lambda at: jobs[int(at)]))


async def _draft_of(ui: PlanDialogs, host: str, leader: Process, sample: Sample) -> Draft | None:
    """Asks the host how the run was started. If it cannot be run again, it says why."""
    is_launch = launch_of(leader, sample) is not None
    try:
        with contextlib.closing(ui.session.inspect(ui.session.fleet.hosts[host])) as inspector:
            invocation = await reader.read(inspector, leader, is_launch=is_launch)
    except NoOutput as refusal:
        await ui.tell(host, reruns.why_unread(leader, refusal.reason))
        return None
    except GputuiError as error:
        await ui.tell(host, errors.describe(error))
        return None
    return await _draft_from(ui, host, Earlier(leader, invocation, rerun.gpu_names(leader, sample)))


async def _draft_from(ui: PlanDialogs, host: str, earlier: Earlier) -> Draft | None:
    invocation, sample = earlier.invocation, ui.session.fleet.states[host].sample
    if invocation.why_not:
        await ui.tell(host, reruns.why_not(earlier.leader, invocation.why_not))
        return None
    mps = bool(sample and _suits_my_mps(earlier, sample))
    texts = invocation.command or "", invocation.folder or "~", ",".join(earlier.gpus)
    return Draft(*texts, mps, earlier=earlier)


def _suits_my_mps(earlier: Earlier, sample: Sample) -> bool:
    """Whether the user's daemon serves its GPUs, or it takes turns with another run of theirs."""
    gpus = [gpu for gpu in sample.gpus or () if str(gpu.index) in earlier.gpus]
    if daemon := sample.my_daemon:
        return all(map(daemon.serves, gpus))
    runs = (implied_jobs(Selection("", gpu.index), sample) for gpu in gpus)
    return earlier.lives_in(sample) and not sample.shared_daemon and any(len(on) > 1 for on in runs)


def is_about_joining_mps(finding: Finding) -> bool:
    """It is not if MPS has measured worse than running the jobs in turn."""
    return finding.id in (mps_would_help.id, mps_bypassed.id) and not finding.other_label


async def offer_mps(ui: PlanDialogs, host: str, finding: Finding, sample: Sample) -> bool:
    """Offers to move the finding's jobs under MPS. Returns whether only its remedy is wanted."""
    jobs = implied_jobs(Selection(host, finding=finding), sample)
    move = ngettext(
        "end the job, and run it again under MPS",
        "end the jobs, and run them again under MPS",
        len(jobs),
    )
    options = {_ONLY_THE_REMEDY: _("only start MPS")} if finding.remedy else {}
    evidence = [DialogLine(say(each), colour=colours().text) for each in finding.evidence]
    limit = _("A running job cannot join MPS. One that is run again loses its unsaved work.")
    paragraphs = [Paragraph(say(finding.advice), evidence), Paragraph(limit)]
    fields = [FormField(_("Do"), options=options | {END_OLD: move})]
    form = Form(findings.headline(finding), paragraphs, fields, _("Show the plan"), str)
    answer = await ui.prompter.fill(form)
    if answer == END_OLD and await submit.may_start(ui, host):
        # Without a remedy or a daemon of the user's, the shared daemon takes the new jobs.
        await _move(ui, host, jobs, sample, mps=bool(finding.remedy or sample.my_daemon))
    return answer == _ONLY_THE_REMEDY


async def _move(
    ui: PlanDialogs, host: str, jobs: Sequence[Process], sample: Sample, *, mps: bool
) -> None:
    """Each job has a Plan of its own. None is ended unless all of them can be run again."""
    drafts = []
    for leader in jobs:
        if not (draft := await _draft_of(ui, host, leader, sample)):
            return
        is_sure = not (draft.earlier and draft.earlier.invocation.other_folder)
        drafts.append(replace(draft, mps=mps, start=END_OLD, skips_the_form=is_sure))
    await submit.start(ui, host, *drafts)


RUN_AGAIN = Key(
    "run_again",
    "N",
    _run_again,
    N_("Run my job again"),
    N_("run again"),
    takes_several=True,
    takes_hosts=False,
)
