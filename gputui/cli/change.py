"""The terminal's side of the change workflow, for every command that changes a host."""

from collections.abc import Sequence

from gputui.actions.executor import PlanExecutor, PlanResult
from gputui.actions.mps import daemons
from gputui.actions.plan import NothingToDo, Plan, PlanContext, Proposal
from gputui.actions.requests import ChangeRequest
from gputui.actions.runner import Rollback
from gputui.actions.workflow import ChangeWorkflow, SkippedHost
from gputui.cli import hosts, terminal
from gputui.cli.options import ChangeOptions
from gputui.i18n.text import Message, _, printable
from gputui.model.errors import ErrorCode, GputuiError
from gputui.model.host import HostState
from gputui.present import plans, prompts, report
from gputui.present.messages import say
from gputui.ssh.command import Secret


async def run(options: ChangeOptions, request: ChangeRequest, *, suggest_key: bool = True) -> int:
    """Carries the request out on the hosts of the command line, and returns the exit code."""
    prompter = terminal.TerminalPrompter(suggest_key=suggest_key)
    session = hosts.open_session(options, hosts.to_change(options), prompter)
    workflow = ChangeWorkflow(session.executor, TerminalUi(session.executor, yes=options.yes))
    names = list(session.fleet.hosts)
    async with session.fleet:
        if not options.dry_run:
            return int(not await workflow.run(names, request))
        planned, all_is_well = await workflow.dry_run(names, request)
    print_dry_run(planned, with_hosts=len(names) > 1)
    return int(not all_is_well)


def print_dry_run(planned: Sequence[Plan], *, with_hosts: bool) -> None:
    for plan in planned:
        terminal.say("\n".join(plans.explanation(plan)))
        heading = [f"# {printable(plan.host)}"] if with_hosts else []
        print("\n".join(heading + plans.commands(plan)), flush=True)


class TerminalUi:
    """Never runs a Plan that is only offered: it prints the command that would."""

    confirms_each_plan = True
    shows_commands = True

    def __init__(self, executor: PlanExecutor, *, yes: bool) -> None:
        self.can_ask = terminal.can_ask()
        self._executor = executor
        self._yes = yes

    def waiting_for_driver(self, host: str) -> None:
        terminal.say(prompts.waiting_for_driver(host))

    def progress(self, host: str, news: Message) -> None:
        terminal.say(f"{printable(host)}: {say(news)}")

    async def skipped(self, hosts: Sequence[SkippedHost]) -> None:
        for host, why in hosts:
            if isinstance(why, NothingToDo):
                terminal.say(f"{printable(host)}: {say(why.message)}")
                _print_export_line(why.export_line)
            else:
                terminal.complain_of(host, why)

    async def confirm(self, shown: Sequence[Plan], skipped: Sequence[SkippedHost]) -> bool:
        (plan,) = shown
        terminal.say("\n".join(plans.explanation(plan)))
        if self.shows_commands:
            for (line,) in plans.command_lines(plan, folded=True):
                terminal.say(f"  $ {line}")
            if plans.has_script(plan):
                terminal.say(_("To see each script in full, add --dry-run."))
        if self._yes and not plan.forces:
            return True
        if not self.can_ask:
            code = ErrorCode.FORCE_NEEDS_TERMINAL if plan.forces else ErrorCode.NEEDS_CONFIRMATION
            raise GputuiError(code)
        if plan.forces:
            typed = await terminal.ask(f"{prompts.force_question(plan.host)}: ")
            confirmed = typed.strip() == plan.host
        else:
            confirmed = await terminal.confirm(plans.words(plan).question)
        if not confirmed:
            terminal.say(_("Nothing was changed."))
        return confirmed

    async def sudo_password(self, state: HostState) -> Secret:
        return await terminal.ask_secretly(f"{prompts.password_question(state)}: ")

    async def succeeded(self, plan: Plan, result: PlanResult, offer: Plan | None) -> bool:
        terminal.say(plans.success(plan, result.sample))
        _print_export_line(plan.export_line)
        for line in plans.output_lines(plan, result.output):
            print(line)
        if daemons.lacks_idle_stop(self._executor.context(plan.host, result.sample)):
            terminal.say(prompts.idle_stop_reminder(plan.host))
        _print_offer(offer)
        return False

    async def failed(self, plan: Plan, error: GputuiError, offer: Plan | None) -> bool:
        terminal.complain_of(plan.host, error)
        for line in plans.state_after_failure(error):
            terminal.say(f"  {line}")
        _print_offer(offer)
        return False

    async def needs_admin(self, proposal: Proposal, error: GputuiError, on: PlanContext) -> None:
        await self.failed(proposal.plan, error, None)
        terminal.say("\n{}\n\n{}".format(*report.request(on, proposal.plan, proposal.finding)))

    def interrupted(self, plan: Plan, rollback: Rollback) -> None:
        terminal.say(plans.interruption(plan.host, rollback))


def _print_export_line(line: str | None) -> None:
    if line:
        terminal.say(prompts.export_advice())
        print(printable(line), flush=True)


def _command_for(plan: Plan) -> str:
    host = printable(plan.host)
    if plan.ends:  # what has outlived a signal. A launcher, which is no job, stands for them all
        targets = plan.ends if plan.ends[0].kind else plan.ends[:1]
        pids = [plan.launch_pid] if plan.launch_pid else [job.pid for job in targets]
        return "; ".join(f"gputui kill {host} {pid} --signal KILL" for pid in pids)
    gpus = ",".join(str(gpu.index) for gpu in plan.gpus)
    return f"gputui fix {host} {plan.action.id} --gpu {gpus}"


def _print_offer(plan: Plan | None) -> None:
    if plan:
        command = _command_for(plan)
        question = plans.words(plan).question
        terminal.say(_("{question} Run: {command}").format(question=question, command=command))
