"""The body of `gputui run`."""

import contextlib
import math
from collections.abc import Sequence
from dataclasses import replace

from gputui.actions import requests
from gputui.actions.executor import PlanExecutor, PlanResult
from gputui.actions.launch import job_command, placement, planner, under_mps
from gputui.actions.launch.request import LaunchRequest
from gputui.actions.plan import Plan
from gputui.actions.workflow import ChangeWorkflow, SkippedHost
from gputui.cli import change, hosts, terminal
from gputui.cli.commands.free import command as free
from gputui.cli.commands.free import output as free_output
from gputui.cli.commands.run.arguments import Options
from gputui.cli.options import UsageError
from gputui.contracts import run_json
from gputui.doctor.free.search import GpuMatch, GpuRequest, GpuSearch
from gputui.i18n.text import _, printable, sentences
from gputui.model.errors import ErrorCode, GputuiError
from gputui.model.host import HostState
from gputui.present import errors, plans
from gputui.session.session import Session

WATCH_S = 3.0  # as for `gputui free`
_MAX_ROUNDS = 16  # of losing a GPU to another `gputui run`
_LOST_A_RACE = (ErrorCode.GPU_TAKEN, ErrorCode.STATE_CHANGED)


async def run(options: Options) -> int:
    request, names = _read_request(options), hosts.to_watch(options)
    if len(names) > 1 and (request.gpus or request.after_pid):
        raise UsageError(_("--gpus and --after are for one host. Name that host."))
    prompter = terminal.TerminalPrompter()
    session = hosts.open_session(options, names, prompter)
    ui = _LaunchUi(session.executor, options, session.is_simulated)
    workflow = ChangeWorkflow(session.executor, ui)
    wanted = GpuRequest(
        request.gpu_count or 1, request.memory_bytes, not request.may_share, WATCH_S
    )
    search = GpuSearch(session.fleet, session.doctor.diagnoses, wanted)
    async with session.fleet, session.run_history:
        for rounds_left in reversed(range(_MAX_ROUNDS)):
            host, placed = next(iter(session.fleet.hosts)), request
            if not (request.gpus or request.after_pid):
                if not (matches := await free.search_for(search, prompter, math.inf, wait=False)):
                    terminal.complain(_refusal(search))
                    return 1
                best = await _best(session, search, matches, mps=request.mps)
                steady = search.steady_candidates(session.fleet.states[host := best.host])
                placed = replace(request, among=frozenset(str(c.device.uuid) for c in steady))
                ui.caveats = list(free_output.caveats([best]))
            if options.dry_run:
                planned, all_is_well = await workflow.dry_run([host], requests.launch(placed))
                change.print_dry_run(planned, with_hosts=len(session.fleet.hosts) > 1)
                return int(not all_is_well)
            ui.may_retry, ui.must_retry = rounds_left > 0, False
            if await workflow.run([host], requests.launch(placed)):
                return 0
            if not ui.must_retry:
                break
    return 1


def _read_request(options: Options) -> LaunchRequest:
    if not options.command:
        raise UsageError(
            _("Give the command after --, as in `gputui run lab9 -- python train.py`.")
        )
    job_command.parse(options.command)
    gpus = hosts.gpu_names(options.gpus)
    if gpus and options.count not in (None, len(gpus)):
        raise UsageError(_("-n differs from the number of GPUs in --gpus. Leave it out."))
    if not options.dir:  # an unset variable in a script must not mean the home folder
        raise UsageError(_("--dir is empty. Name a folder, or leave it out."))
    return LaunchRequest(
        tuple(options.command),
        options.dir,
        gpus,
        options.count,
        options.memory,
        options.mps,
        options.after,
    )


async def _best(
    session: Session, search: GpuSearch, matches: list[GpuMatch], *, mps: bool
) -> GpuMatch:
    """The best match on which the launch can work, or else the best, whose Plan says why not."""
    for match in matches:
        with contextlib.suppress(GputuiError):
            await session.executor.refuse_if_read_only(match.host)
            state = session.fleet.states[match.host]
            if not mps or _has_enough_for_mps(search, state):
                return match
    return matches[0]


def _has_enough_for_mps(search: GpuSearch, state: HostState) -> bool:
    assert state.sample
    sample = under_mps.with_my_daemon(state.sample)
    served = [
        c for c in search.steady_candidates(state) if placement.can_use_my_mps(c.device, sample)
    ]
    return len(served) >= search.request.gpu_count


def _refusal(search: GpuSearch) -> str:
    states = search.fleet.states.values()
    reasons = (f"{printable(state.name)}: {free_output.reason(search, state)}" for state in states)
    line = sentences(free.refusal(search, timed_out=False), " | ".join(reasons))
    if search.request.only_empty and not search.is_hopeless():
        whole = _("{sentence}. ").format(sentence=line.rstrip(".。"))
        return whole + _("To share a GPU, give --gpus, --memory or --mps.")
    return line


class _LaunchUi(change.TerminalUi):
    """Prints the launch's pid and log, and notes when another has taken its GPU first."""

    # The explanation has the user's command. The script around it has up to 100 lines.
    shows_commands = False

    def __init__(self, executor: PlanExecutor, options: Options, is_simulated: bool) -> None:
        super().__init__(executor, yes=options.yes)
        self.may_retry = self.must_retry = False
        self._as_json, self._is_simulated = options.json, is_simulated
        self.caveats: list[str] = []  # what `gputui free` would say against the GPUs

    async def confirm(self, shown: Sequence[Plan], skipped: Sequence[SkippedHost]) -> bool:
        for sentence in self.caveats:
            terminal.say(sentence)
        return await super().confirm(shown, skipped)

    async def succeeded(self, plan: Plan, result: PlanResult, offer: Plan | None) -> bool:
        started = planner.started(plan, result.output)
        ended = _("The job has already ended, with exit status 0.")
        terminal.say(ended if started.has_ended else plans.success(plan, result.sample))
        if self._as_json:
            print(run_json.render(plan.host, started, self._is_simulated), flush=True)
        else:
            print(
                printable(f"{plan.host} {started.pid} {started.devices} {started.log}"), flush=True
            )
        return False

    async def failed(self, plan: Plan, error: GputuiError, offer: Plan | None) -> bool:
        self.must_retry = self.may_retry and error.code in _LOST_A_RACE
        if not self.must_retry:
            return await super().failed(plan, error, offer)
        news = sentences(errors.describe(error), _("Making a new plan."))
        terminal.say(f"{printable(plan.host)}: {news}")
        return False
