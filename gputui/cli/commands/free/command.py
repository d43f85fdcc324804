"""The body of `gputui free`."""

import asyncio
import io
import math
import sys
import time

from gputui.actions import values
from gputui.cli import hosts, terminal
from gputui.cli.commands.free import output
from gputui.cli.commands.free.arguments import Options
from gputui.cli.options import UsageError
from gputui.doctor.free.search import GpuMatch, GpuRequest, GpuSearch
from gputui.i18n.text import _, printable
from gputui.model.host import HostState
from gputui.ssh.config.target import SshOptions

GRACE_S = 2.0  # for slower hosts to give a better match
PATIENCE_S = 15.0  # for a silent host, while there is no match at all
_DRIVER_PATIENCE_S = 120.0  # for a driver that is starting or slow: two of its answers
_TICK_S = 0.1


async def run(options: Options) -> int:
    request = GpuRequest(
        options.count,
        options.memory,
        only_empty=options.empty,
        watch_s=values.duration_s(options.watch),
        may_slow_others=options.shared,
    )
    timeout_s = math.inf if options.timeout in (None, "off") else values.duration_s(options.timeout)
    if timeout_s <= request.watch_s:
        raise UsageError(_("--timeout must be longer than --watch, which is 3s by default."))
    prompter = terminal.TerminalPrompter()
    session = hosts.open_session(options, hosts.to_watch(options), prompter)
    session.ignore_runs()
    search = GpuSearch(session.fleet, session.doctor.diagnoses, request)
    async with session.fleet:
        give_up_at = time.monotonic() + timeout_s
        matches = await search_for(search, prompter, give_up_at, wait=False)
        if options.wait and not (matches or search.is_hopeless() or time.monotonic() > give_up_at):
            _explain(search, matches, session.ssh)
            terminal.say(_("Waiting for free GPUs. Ctrl+C cancels."))
            matches = await search_for(search, prompter, give_up_at, wait=True)
        if options.json:
            print(output.render(search, matches, session.is_simulated, session.ssh), flush=True)
        elif matches:
            if isinstance(sys.stdout, io.TextIOWrapper):
                sys.stdout.reconfigure(newline="\n")  # Git Bash would keep a \r in the variables
            print("\n".join(output.line(match, session.ssh) for match in matches), flush=True)
        _explain(search, matches, session.ssh)
        if not matches:
            terminal.complain(refusal(search, timed_out=options.wait))
    return int(not matches)


async def search_for(
    search: GpuSearch, prompter: terminal.TerminalPrompter, give_up_at: float, *, wait: bool
) -> list[GpuMatch]:
    decided: set[str] = set()
    began_at = progress_at = time.monotonic()
    matched_at = math.inf
    while True:
        now, matches, states = time.monotonic(), search.matches(), search.fleet.states
        matched_at = min(matched_at, now) if matches else math.inf
        newly = {name for name in states.keys() - decided if search.is_decided(states[name])}
        undecided = (states[name] for name in states.keys() - decided)
        awaits_driver = now - began_at < _DRIVER_PATIENCE_S and any(map(_takes_its_time, undecided))
        if newly or prompter.is_asking or awaits_driver:
            decided, progress_at = decided | newly, now
        is_complete = len(decided) == len(states)
        if matches:
            is_over = is_complete or now - matched_at >= GRACE_S
        elif wait:
            is_over = search.is_hopeless()
        else:
            is_over = is_complete or now - progress_at >= PATIENCE_S + search.request.watch_s
        # Not in the middle of a question: the rest of a password would go to the user's shell.
        if now >= give_up_at or (is_over and not prompter.is_asking):
            return matches
        await asyncio.sleep(_TICK_S)


def _takes_its_time(state: HostState) -> bool:
    driver = state.sample.driver if state.sample else None
    return driver is not None and (driver.is_starting or driver.is_slow)


def _explain(search: GpuSearch, matches: list[GpuMatch], ssh: SshOptions) -> None:
    """Says why hosts have no match. Beside a match, only hosts that could not be judged."""
    for sentence in output.caveats(matches, ssh):
        terminal.complain(sentence)
    describe = output.trouble if matches else output.reason
    for state in output.without_a_match(search, matches):
        if text := describe(search, state):
            terminal.complain(f"{printable(state.name)}: {text}")


def refusal(search: GpuSearch, timed_out: bool) -> str:
    if not search.is_hopeless():
        gpus = search.request.gpu_count
        if timed_out:
            return _("No GPU became free in time.")
        several = _("No host has {count} matching GPUs free.").format(count=gpus)
        return several if gpus > 1 else _("Nothing is free.")
    if all(state.error for state in search.fleet.states.values()):
        return _("No host could be watched.")
    if all(map(search.belongs_to_slurm, search.fleet.states.values())):
        return _("Slurm hands out these GPUs. Ask it for one, as with `srun --gres=gpu:1`.")
    return _("None of these hosts can ever meet this request. Ask for fewer GPUs, or less memory.")
