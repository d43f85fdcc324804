"""All that is known of the user's runs, host by host."""

from typing import NamedTuple

from gputui.jobs.history.entries import Boot
from gputui.jobs.history.run_history import EndedRun, LiveRun, RunHistory, UncheckedRun
from gputui.model.errors import GputuiError
from gputui.model.host import HostState
from gputui.monitor.fleet import Fleet


class HostOverview(NamedTuple):
    state: HostState
    error: GputuiError | None  # with it, the lists may lack runs
    live: list[LiveRun]
    ended: list[EndedRun]
    unchecked: list[UncheckedRun]
    restart: Boot | None


def overview(fleet: Fleet, history: RunHistory) -> list[HostOverview]:
    live, ended, unchecked = history.live(), history.ended(), history.unchecked()
    restarts = {boot.host: boot for boot in reversed(history.restarts())}
    return [
        HostOverview(
            state,
            state.error or (state.sample and state.sample.driver.error) or history.error_of(name),
            [run for run in live if run.host == name],
            [run for run in ended if run.host == name],
            [run for run in unchecked if run.host == name],
            restarts.get(name),
        )
        for name, state in fleet.states.items()
    ]
