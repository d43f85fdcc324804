"""`l` outside the Jobs pane: finds which job of mine the selection means, and shows its log."""

from gputui.doctor.finding import Finding
from gputui.i18n.text import _, printable
from gputui.jobs.usage import is_mine
from gputui.model.gpu import Process
from gputui.model.sample import Sample
from gputui.present import sweeps
from gputui.present.hosts import known
from gputui.session.session import Session
from gputui.tui.base.selection import Selection
from gputui.tui.dialogs.confirm import DialogPrompter
from gputui.tui.dialogs.forms import Form, FormField
from gputui.tui.panes.jobs.log_screen import LogScreen


def _named_by(finding: Finding) -> list[Process]:
    values = (
        v for message in (finding.summary, *finding.evidence) for v in message.values.values()
    )
    return [value for value in values if isinstance(value, Process)]


def implied_jobs(selection: Selection, sample: Sample) -> list[Process]:
    """The selected process, or else my jobs that the row is about, one for each run."""
    if selection.process:
        return [selection.process]
    index = selection.gpu_index
    named = _named_by(selection.finding) if selection.finding else []
    found = [job for job in named if is_mine(job, sample)]
    if not found:
        found = [job for gpu in sample.gpus or () if index in (None, gpu.index) for job in gpu.jobs]
        found += [run.process for run in sample.runs or () if index is None]
    mine = (job for job in found if is_mine(job, sample))
    leaders = (run.process if (run := sample.run_of(job)) else job for job in mine)
    return list({process.identity: process for process in leaders}.values())


async def follow_log(session: Session, prompter: DialogPrompter, selection: Selection) -> None:
    host, state = selection.host, session.fleet.states[selection.host]
    if not (state.sample and (jobs := implied_jobs(selection, state.sample))):
        prompter.app.notify(_("No job of yours runs here."))
        return
    chosen: Process | None = jobs[0]
    if len(jobs) > 1:
        (found := sweeps.Sweeps()).update(session.fleet.states.values())
        me = state.sample.machine.user
        options = {
            str(at): f"pid {known(job.pid)}  {sweeps.labels_of(job, me, found.labels)[0].text}"
            for at, job in enumerate(jobs)
        }
        title = _("Follow a job on {host}").format(host=printable(host))
        fields = [FormField(_("Job"), options=options)]
        chosen = await prompter.fill(Form(title, [], fields, _("Follow"), lambda at: jobs[int(at)]))
    if chosen and host in session.fleet.hosts:
        prompter.app.push_screen(LogScreen(session, host, chosen))
