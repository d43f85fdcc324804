"""`gputui mps HOST status|start|stop`"""

from argparse import Namespace

from gputui.actions import mps
from gputui.actions.plan import Plan
from gputui.actions.runner import run_plan
from gputui.cli import hosts, status_json, terminal
from gputui.cli.arguments import UsageError
from gputui.model.problem import Cause, Problem
from gputui.model.sample import Sample
from gputui.monitor.fleet import Fleet
from gputui.text import _, printable
from gputui.wording import problems, prompts
from gputui.wording.hosts import daemon_lines, mps_summary


async def run(options: Namespace) -> int:
    if options.json and options.verb != "status":
        raise UsageError(_("--json goes only with `mps HOST status`."))
    async with hosts.make_fleet([options.host], options, terminal.TerminalPrompter()) as fleet:
        try:
            sample = await fleet.fresh_sample(options.host)
            if sample.mps is None:
                raise Problem(Cause.MPS_UNKNOWN)
            if options.json:
                print(status_json.render([fleet.states[options.host]], simulated=options.demo))
                return 0
            verb = {"status": _status, "start": _start, "stop": _stop}[options.verb]
            return await verb(sample, fleet, options)
        except Problem as problem:
            terminal.complain(f"{printable(options.host)}: {problems.describe(problem)}")
            return 1


async def _status(sample: Sample, fleet: Fleet, options: Namespace) -> int:
    lines = [line for daemon in sample.mps or () for line in daemon_lines(daemon)]
    print("\n".join(lines or [mps_summary(sample).text]))
    if line := mps.my_export_line(sample):
        print(printable(line))
    return 0


async def _start(sample: Sample, fleet: Fleet, options: Namespace) -> int:
    if line := mps.my_export_line(sample):
        terminal.say(_("Your MPS daemon is already running."))
    else:
        plan = mps.plan_start(options.host, sample)
        if (status := await _carry_out(plan, fleet, options)) or options.dry_run:
            return status
        line = plan.export_line or ""
    terminal.say(prompts.export_advice())
    print(printable(line))
    return 0


async def _stop(sample: Sample, fleet: Fleet, options: Namespace) -> int:
    if daemon := mps.my_daemon(sample):
        return await _carry_out(mps.plan_stop(options.host, daemon), fleet, options)
    terminal.say(_("You have no private MPS daemon there; nothing was changed."))
    return 0


async def _carry_out(plan: Plan, fleet: Fleet, options: Namespace) -> int:
    words, commands = prompts.plan_words(plan), prompts.plan_commands(plan)
    if options.dry_run:
        terminal.say(words.effect)
        print("\n".join(commands))
        return 0
    if options.read_only:
        raise Problem(Cause.READ_ONLY)
    terminal.say("\n".join([words.effect, *(f"  $ {command}" for command in commands)]))
    if not options.yes:
        if not terminal.can_ask():
            raise Problem(Cause.NEEDS_CONFIRMATION)
        if not await terminal.confirm(words.question):
            terminal.say(_("Nothing was changed."))
            return 1
    await run_plan(plan, fleet)
    terminal.say(words.success)
    return 0
