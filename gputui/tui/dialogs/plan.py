"""The app's side of the change workflow, for every key that changes a host."""

from collections.abc import Callable, Sequence

from gputui.actions.executor import PlanResult
from gputui.actions.plan import NothingToDo, Plan, PlanContext, Planner, Proposal
from gputui.actions.requests import from_planner
from gputui.actions.runner import Rollback
from gputui.actions.workflow import ChangeWorkflow, SkippedHost
from gputui.i18n.text import Message, _, printable
from gputui.model.errors import GputuiError
from gputui.model.host import HostState
from gputui.present import errors, plans, prompts, report
from gputui.present.messages import say
from gputui.session.session import Session
from gputui.ssh.command import Secret
from gputui.tui.dialogs.confirm import DialogPrompter
from gputui.tui.dialogs.forms import Form, FormField
from gputui.tui.dialogs.modal import Paragraph
from gputui.tui.dialogs.plan_dialog import PlanDialog
from gputui.tui.dialogs.plan_text import Offer


def _reason(why: GputuiError | NothingToDo) -> str:
    if isinstance(why, NothingToDo):
        return say(why.message)
    return "\n".join([errors.describe(why), *plans.state_after_failure(why)])


def listed(skipped: Sequence[SkippedHost]) -> list[Paragraph]:
    return [Paragraph(f"{printable(host)}: {_reason(why)}") for host, why in skipped]


class PlanDialogs:
    """The app's ChangeUi, made of dialogs and toasts. Flows run their changes through it."""

    confirms_each_plan = False
    can_ask = True

    def __init__(self, session: Session, prompter: DialogPrompter) -> None:
        self.prompter = prompter
        self.session = session
        self.interruptions: list[str] = []
        self.last_launches: dict[str, tuple[str, str]] = {}  # a host's last command and folder
        self.workflow = ChangeWorkflow(session.executor, self)

    async def run(self, hosts: Sequence[str], planner: Planner) -> None:
        """Runs the change workflow with one Plan for each host."""
        await self.workflow.run(hosts, from_planner(planner))

    async def run_form(
        self,
        hosts: Sequence[str],
        title: str,
        advice: Paragraph,
        fields: Sequence[FormField],
        read: Callable[..., Planner],
    ) -> None:
        """Asks for a change's options, and runs the Planner that `read` makes of their texts."""
        form = Form(title, [advice], fields, _("Show the plan"), read)
        if planner := await self.prompter.fill(form):
            await self.run(hosts, planner)

    async def tell(self, host: str, text: str) -> None:
        await self.prompter.ask(printable(host), [Paragraph(text)])

    async def tell_of_none(self, host: str, text: str) -> None:
        """Says that the host has no such thing, or else why it cannot be seen."""
        error = self.session.fleet.states[host].error
        await self.tell(host, errors.describe(error) if error else text)

    def waiting_for_driver(self, host: str) -> None:
        self.prompter.app.notify(prompts.waiting_for_driver(host))

    def progress(self, host: str, news: Message) -> None:
        self.prompter.app.notify(f"{printable(host)}: {say(news)}", timeout=15)

    async def skipped(self, hosts: Sequence[SkippedHost]) -> None:
        if len(hosts) == 1:
            await self.tell(hosts[0].host, _reason(hosts[0].why))
        elif hosts:
            await self.prompter.ask(_("Nothing was changed."), listed(hosts))

    async def confirm(self, shown: Sequence[Plan], skipped: Sequence[SkippedHost]) -> bool:
        return bool(await self.offer(lambda: Offer(shown, left_out=listed(skipped))))

    async def offer(
        self, offer_for: Callable[..., Offer], fields: Sequence[FormField] = ()
    ) -> Sequence[Plan]:
        """Shows what `offer_for` makes of the fields. Returns the Plans that the user confirms."""
        prompter = self.prompter
        return (
            await prompter.show(
                lambda: PlanDialog(offer_for, fields, letters=not prompter.is_typing)
            )
            or ()
        )

    async def _offer_next(self, plan: Plan, why: str) -> bool:
        return bool(await self.offer(lambda: Offer([plan], [Paragraph(why)])))

    async def sudo_password(self, state: HostState) -> Secret | None:
        advice = _("The password is sent only to sudo, is tried once, and is not stored.")
        fields = [FormField(_("Password"), masked=True)]
        title = prompts.password_question(state)
        form = Form(title, [Paragraph(advice)], fields, _("Continue"), Secret)
        return await self.prompter.fill(form)

    async def succeeded(self, plan: Plan, result: PlanResult, offer: Plan | None) -> bool:
        success = plans.success(plan, result.sample)
        if plan.export_line:
            await self.prompter.show_copied(success, prompts.export_advice(), plan.export_line)
        elif found := plans.output_lines(plan, result.output):
            await self.prompter.ask(printable(plan.host), [Paragraph(success, found)])
        else:
            self.prompter.app.notify(success)
        return offer is not None and await self._offer_next(offer, success)

    async def failed(self, plan: Plan, error: GputuiError, offer: Plan | None) -> bool:
        if offer:
            return await self._offer_next(offer, _reason(error))
        await self.tell(plan.host, _reason(error))
        return False

    async def needs_admin(self, proposal: Proposal, error: GputuiError, on: PlanContext) -> None:
        whom, text = report.request(on, proposal.plan, proposal.finding)
        await self.prompter.show_copied(printable(on.host), f"{_reason(error)}\n{whom}", text)

    def interrupted(self, plan: Plan, rollback: Rollback) -> None:
        """Only quitting interrupts a Plan, so the app prints this once it has closed its screen."""
        self.interruptions.append(plans.interruption(plan.host, rollback))
