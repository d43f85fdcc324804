"""Lets the history of runs see last night's runs alive, so that it finds out how they ended."""

from dataclasses import replace

from gputui.demo.parts import SimulatedGpu, SimulatedLaunch, SimulatedServer
from gputui.demo.runs.listing import with_runs
from gputui.demo.simulation import simulate, uuid_of
from gputui.jobs.history.run_history import RunHistory
from gputui.jobs.invocation.invocation import Invocation

_EVENING_S = -9 * 3600  # when the user last looked


def remember(history: RunHistory, server: SimulatedServer, began_at: float) -> None:
    if not (jobs := dict(server.overnight)):
        return
    evening = replace(
        server,
        gpus=tuple(
            SimulatedGpu((jobs[at],) if at in jobs else ()) for at in range(len(server.gpus))
        ),
        launches=tuple(
            SimulatedLaunch(job, (uuid_of(server, at),), has_started=True)
            for at, job in jobs.items()
        ),
    )
    sample = with_runs(simulate(evening, _EVENING_S, began_at + _EVENING_S), evening, _EVENING_S)
    for launch in sample.launches or ():
        invocation = Invocation(launch.process.command, launch.process.cwd)
        history.remember_launch(server.name, sample, launch, invocation)
