"""Takes a Draft through its form and its Plan, until the job has started or the user gives up."""

from collections.abc import Sequence

from gputui.actions import requests
from gputui.actions.executor import PlanResult
from gputui.actions.launch import planner
from gputui.actions.plan import Plan
from gputui.actions.runner import FailedMidway
from gputui.actions.workflow import SkippedHost
from gputui.i18n.text import _, ngettext, printable, sentences
from gputui.model.errors import GputuiError
from gputui.present import errors, plans, reruns
from gputui.tui.base.theme import colours
from gputui.tui.dialogs.modal import DialogLine, Paragraph
from gputui.tui.dialogs.plan import PlanDialogs
from gputui.tui.flows.launch import draft as drafts
from gputui.tui.flows.launch.draft import Draft

_SUCCESS_SHOWN_S = 15
_QUICK_START_S = 0.5


class _LaunchDialogs(PlanDialogs):
    """Keeps the outcome. An error goes to the form, where the user can mend its cause."""

    error: GputuiError | None = None
    success = ""

    def __init__(self, ui: PlanDialogs) -> None:
        super().__init__(ui.session, ui.prompter)
        self.interruptions = ui.interruptions

    async def skipped(self, hosts: Sequence[SkippedHost]) -> None:
        self.error = next((why for _host, why in hosts if isinstance(why, GputuiError)), None)
        if not self.error:
            await super().skipped(hosts)

    async def confirm(self, shown: Sequence[Plan], skipped: Sequence[SkippedHost]) -> bool:
        if is_confirmed := await super().confirm(shown, skipped):
            self.prompter.app.set_timer(_QUICK_START_S, self._say_if_still_starting)
        return is_confirmed

    def _say_if_still_starting(self) -> None:
        if not (self.success or self.error):
            self.prompter.app.notify(_("Starting the job…"), timeout=2)

    async def failed(self, plan: Plan, error: GputuiError, offer: Plan | None) -> bool:
        self.error = error
        if isinstance(error, FailedMidway) or error.details.get("last_lines"):
            await super().failed(plan, error, None)  # the form has no room for so much
        return False

    async def succeeded(self, plan: Plan, result: PlanResult, offer: Plan | None) -> bool:
        started = planner.started(plan, result.output)
        ended = _("The job has already ended, with exit status 0.")
        facts = _("Its pid is {pid}, and its log is {log}")
        lines = [
            ended if started.has_ended else plans.success(plan, result.sample),
            facts.format(pid=started.pid, log=printable(started.log)),
        ]
        self.success = "\n".join(lines)
        return False


async def may_start(ui: PlanDialogs, host: str) -> bool:
    """Says so before the user has typed anything, if the host is read-only or cannot be reached."""
    try:
        await ui.session.executor.refuse_if_read_only(host)
    except GputuiError as error:
        await ui.tell(host, errors.describe(error))
        return False
    return True


async def start(ui: PlanDialogs, host: str, *jobs: Draft) -> bool:
    """Starts the jobs in turn, until the user gives one up. Returns whether all have started."""
    successes = []
    for draft in jobs:
        if not (success := await _start_one(ui, host, draft)):
            break
        successes.append(success)
    if len(successes) == 1:
        ui.prompter.app.notify(successes[0], timeout=_SUCCESS_SHOWN_S)
    elif successes:  # one for each would hide their rows in a small window
        count = len(successes)
        started = ngettext("{count} job has started.", "{count} jobs have started.", count)
        ui.prompter.app.notify(started.format(count=count))
    return len(successes) == len(jobs)


async def _start_one(ui: PlanDialogs, host: str, draft: Draft) -> str | None:
    """Returns what to tell the user, if the job has started."""
    error, is_filled = None, draft.skips_the_form
    while True:
        if not is_filled:
            if not (filled := await _ask(ui, host, draft, error)):
                return None
            draft = filled
        if not draft.earlier:
            ui.last_launches[host] = draft.command, draft.folder
        dialogs = _LaunchDialogs(ui)
        if await dialogs.workflow.run([host], requests.launch(draft.request())):
            return dialogs.success
        if is_filled and not dialogs.error:
            return None
        is_filled, error = False, dialogs.error


async def _ask(ui: PlanDialogs, host: str, draft: Draft, error: GputuiError | None) -> Draft | None:
    sample = ui.session.fleet.states[host].sample
    if earlier := draft.earlier:
        title = _("Run pid {pid} again on {host}").format(
            pid=earlier.leader.pid, host=printable(host)
        )
        has_ended = not earlier.lives_in(sample)
        advice = sentences(*reruns.advice(earlier.invocation, earlier.gpus, has_ended=has_ended))
    else:
        title = _("Start a job on {host}").format(host=printable(host))
        advice = _("It runs through your login shell, with a log, and goes on without gputui.")
    why = [DialogLine(errors.describe(error), colour=colours().yellow)] if error else []
    paragraphs = [*([Paragraph("", why)] if why else []), Paragraph(advice)]
    return await ui.prompter.fill(drafts.form(title, paragraphs, draft, sample))
