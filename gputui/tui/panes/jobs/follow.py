"""`l` outside the Jobs pane: finds which job of mine the selection means, and shows its log."""

from gputui.i18n.text import _, printable
from gputui.model.gpu import Process
from gputui.present import sweeps
from gputui.present.hosts import known
from gputui.session.session import Session
from gputui.tui.base.selection import Selection, implied_jobs
from gputui.tui.dialogs.confirm import DialogPrompter
from gputui.tui.dialogs.forms import Form, FormField
from gputui.tui.panes.jobs.log_screen import LogScreen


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
