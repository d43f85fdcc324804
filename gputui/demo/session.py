"""The Session of `--demo`."""

import time
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from gputui.actions.read_only import ReadOnly
from gputui.demo import past
from gputui.demo.jobs import SimulatedInspector
from gputui.demo.lab import SimulatedHost, demo_host, demo_names
from gputui.demo.scenario import OPENING_HOSTS
from gputui.demo.simulation import process_of
from gputui.doctor.rules.memory import IDLE_HOLDER_S
from gputui.jobs.inspector import Inspector
from gputui.model.host import HostState, HostStatus
from gputui.model.sample import Sample
from gputui.model.sharing import ALONE
from gputui.monitor.fleet import Fleet, Host
from gputui.session.session import Session
from gputui.storage.settings.file import SettingsFile
from gputui.storage.store import Store

if TYPE_CHECKING:
    from gputui.jobs.history.run_history import RunHistory

_SIMULATED_PAST_S = 120
_DAY_S = 86_400


class DemoSession(Session):
    """Simulated hosts, the opening ones if none is named. It stores nothing."""

    is_simulated = True

    def __init__(
        self,
        names: Sequence[str] = (),
        read_only: ReadOnly | None = None,
        settings: SettingsFile | None = None,
        clock: Callable[[], float] = time.time,
    ) -> None:
        fleet = Fleet([demo_host(name, clock) for name in names or OPENING_HOSTS], clock)
        super().__init__(fleet, Store(), read_only, settings)
        for host in fleet.hosts.values():
            self._recall_the_past(host)
        fleet.listeners.append(self._prepare_added_host)

    @cached_property
    def run_history(self) -> "RunHistory":
        from gputui.demo.runs import overnight  # most commands need no history

        history = super().run_history
        for host in map(_simulated, self.fleet.hosts.values()):
            overnight.remember(history, host.server, host.began_at)
        return history

    def make_host(self, name: str) -> Host:
        return demo_host(name, self.fleet.clock)

    def known_hosts(self) -> list[str]:
        return demo_names()

    def inspect(self, host: Host) -> Inspector:
        return SimulatedInspector(host)

    def fill_history(self) -> None:
        """Invents a day of history, so that the graphs are not empty at the start."""
        for name, host in self.fleet.hosts.items():
            recent = self._figures(host, range(_SIMULATED_PAST_S, 0, -1))
            past.invent(self.fleet.history, name, recent)

    def _prepare_added_host(self, state: HostState) -> None:
        """A host that the user adds has a past too."""
        is_new = state.status is HostStatus.CONNECTING and state.name in self.fleet.hosts
        if is_new and isinstance((host := self.fleet.hosts[state.name]).source, SimulatedHost):
            self._recall_the_past(host)

    def _recall_the_past(self, host: Host) -> None:
        """Rates, and findings that take minutes to confirm, must be there from the start."""
        simulated, now = _simulated(host), self.fleet.clock()
        server, watched_s = simulated.server, simulated.server.watched_s
        for job in server.jobs:
            if job.training:  # the user has run each of these commands alone before
                alone = process_of(job.launcher or job, 0), [server.model], ALONE
                self.sharing.seed(
                    server.name, *alone, job.training.alone_steps_per_s, at=now - _DAY_S
                )
        faulty_s = 0 if host.name in OPENING_HOSTS else IDLE_HOLDER_S + 50
        samples = self._figures(host, range(faulty_s, watched_s, -50))
        lately = (*range(watched_s, 15, -15), 15, 10, 5)
        for sample in (*samples, *(simulated.sample_at(now - ago) for ago in lately)):
            for annotate in self.fleet.annotators:
                sample = annotate(host.name, sample)
            self.doctor.observe(HostState(host.name, HostStatus.UP, sample=sample))

    def _figures(self, host: Host, seconds_ago: range) -> list[Sample]:
        return [_simulated(host).figures_at(self.fleet.clock() - ago) for ago in seconds_ago]


def _simulated(host: Host) -> SimulatedHost:
    assert isinstance(host.source, SimulatedHost)
    return host.source
