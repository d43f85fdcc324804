"""The Session of `--demo`."""

import time
from collections.abc import Callable, Sequence

from gputui.actions.read_only import ReadOnly
from gputui.demo import past
from gputui.demo.jobs import SimulatedInspector
from gputui.demo.lab import SimulatedHost, demo_host, demo_names
from gputui.demo.scenario import OPENING_HOSTS
from gputui.doctor.rules.memory import IDLE_HOLDER_S
from gputui.jobs.inspector import Inspector
from gputui.model.host import HostState, HostStatus
from gputui.model.sample import Sample
from gputui.monitor.fleet import Fleet, Host
from gputui.session.session import Session
from gputui.storage.settings.file import SettingsFile
from gputui.storage.store import Store

_SIMULATED_PAST_S = 120
_WATCHED_AGO_S = (*range(IDLE_HOLDER_S + 50, 0, -50), 30, 20, 10)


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
        # Rates, and findings that take minutes to confirm, must be there from the start.
        for name in fleet.hosts:
            for sample in self._samples(name, _WATCHED_AGO_S):
                for annotate in fleet.annotators:
                    sample = annotate(name, sample)
                self.doctor.observe(HostState(name, HostStatus.UP, sample=sample))

    def make_host(self, name: str) -> Host:
        return demo_host(name, self.fleet.clock)

    def known_hosts(self) -> list[str]:
        return demo_names()

    def inspect(self, host: Host) -> Inspector:
        return SimulatedInspector(host)

    def fill_history(self) -> None:
        """Invents a day of history, so that the graphs are not empty at the start."""
        for name in self.fleet.hosts:
            recent = self._samples(name, range(_SIMULATED_PAST_S, 0, -1))
            past.invent(self.fleet.history, name, recent)

    def _samples(self, name: str, seconds_ago: Sequence[int]) -> list[Sample]:
        source, now = self.fleet.hosts[name].source, self.fleet.clock()
        assert isinstance(source, SimulatedHost)
        return [source.sample_at(now - ago) for ago in seconds_ago]
