"""The body of `gputui jobs`."""

import asyncio
import time

from gputui.cli import hosts, terminal
from gputui.cli.commands.jobs.arguments import Options
from gputui.contracts import jobs_json
from gputui.i18n.text import _
from gputui.jobs.history.overview import overview
from gputui.model.sample import Sample
from gputui.model.sharing import MEASURING
from gputui.present import away, errors, runs
from gputui.session.session import Session

WATCH_S = 10.0  # at most, for a rate or a verdict
SLOW_VERDICT_S = 25.0  # for a verdict that lacks only a few steps of slow runs
_LOOK_EVERY_S = 1.0  # unless it is asked, the probe reads a run's output only every few seconds
_POLL_S = 0.05


async def run(options: Options) -> int:
    session = hosts.open_session(options, hosts.to_watch(options))
    fleet, history = session.fleet, session.run_history
    async with fleet, history:
        await asyncio.gather(*(_watch(session, name) for name in fleet.hosts))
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


async def _watch(session: Session, name: str) -> None:
    """Returns as soon as watching this host any longer would add nothing."""
    fleet = session.fleet
    await fleet.first_state(name)
    began_at = asked_at = time.monotonic()
    while not (state := fleet.states[name]).error:
        patience_s = _patience_s(state.sample, session.sharing.awaits_rate(name))
        if time.monotonic() - began_at >= patience_s and session.run_history.is_settled(name):
            return
        if patience_s and time.monotonic() - asked_at >= _LOOK_EVERY_S:
            asked_at = time.monotonic()
            fleet.hosts[name].source.control.request()
        await asyncio.sleep(_POLL_S)
    await fleet.stop_watching(name)  # or it would reconnect while a slower host is awaited


def _patience_s(sample: Sample | None, is_measuring: bool) -> float:
    """For how long in all the host is worth watching, as things stand."""
    if sample is None:
        return 0.0
    own = sample.runs or ()
    lacks_verdict = any(run.sharing and run.sharing.no_verdict_reason == MEASURING for run in own)
    if lacks_verdict and is_measuring:
        return SLOW_VERDICT_S
    lacks_rate = any(run.progress and run.progress.awaits_rate for run in own)
    return WATCH_S if sample.system is None or lacks_verdict or lacks_rate or is_measuring else 0.0
