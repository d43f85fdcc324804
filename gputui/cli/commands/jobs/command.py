"""The body of `gputui jobs`."""

import asyncio
import time

from gputui.cli import hosts, terminal
from gputui.cli.commands.jobs.arguments import Options
from gputui.contracts import jobs_json
from gputui.i18n.text import _
from gputui.jobs.history.overview import overview
from gputui.jobs.history.run_history import RunHistory
from gputui.model.run import Run
from gputui.model.sample import Sample
from gputui.model.sharing import MEASURING
from gputui.monitor.fleet import Fleet
from gputui.present import away, errors, runs

WATCH_S = 10.0  # at most, for a rate or a verdict
_POLL_S = 0.05


async def run(options: Options) -> int:
    session = hosts.open_session(options, hosts.to_watch(options))
    fleet, history = session.fleet, session.run_history
    async with fleet, history:
        await asyncio.gather(*(_watch(fleet, history, name) for name in fleet.hosts))
        while not all(map(history.is_settled, fleet.hosts)):  # a run has ended meanwhile
            await asyncio.sleep(_POLL_S)
        found, now = overview(fleet, history), fleet.clock()
    if options.json:
        print(jobs_json.render(found, session.is_simulated), flush=True)
    else:
        if session.is_simulated:
            print(_("SIMULATED: these hosts are not real.") + "\n")
        print("\n\n".join("\n".join(runs.host_lines(host, now)) for host in found), flush=True)
    for host in found:
        if host.error:
            terminal.complain_of(host.state.name, host.error)
    if history.write_error:
        terminal.complain(away.cannot_store(errors.describe(history.write_error)))
    return int(any(host.error for host in found))


async def _watch(fleet: Fleet, history: RunHistory, name: str) -> None:
    """Returns as soon as watching this host any longer would add nothing."""
    await fleet.first_state(name)
    deadline = time.monotonic() + WATCH_S
    while not (state := fleet.states[name]).error:
        is_early = state.sample and time.monotonic() < deadline and _awaits_more(state.sample)
        if not is_early and history.is_settled(name):
            return
        await asyncio.sleep(_POLL_S)
    await fleet.stop_watching(name)  # or it would reconnect while a slower host is awaited


def _awaits_more(sample: Sample) -> bool:
    return sample.system is None or any(map(_awaits_figures, sample.runs or ()))


def _awaits_figures(run: Run) -> bool:
    return bool(
        (run.progress and run.progress.awaits_rate)
        or (run.sharing and run.sharing.no_verdict_reason == MEASURING)
    )
