"""The simulated hosts: each makes Samples, and applies a Plan's commands to itself."""

import time
from collections.abc import AsyncGenerator, Callable, Sequence
from dataclasses import replace

from gputui.demo.scenario import LAB, MY_NAME, MY_UID, Server
from gputui.demo.server import FileServer
from gputui.demo.simulation import simulate
from gputui.model.mps import MpsDaemon
from gputui.model.problem import Cause, Problem
from gputui.model.sample import Sample
from gputui.monitor.fleet import Fleet, Host
from gputui.monitor.source import INTERVAL_S, Source
from gputui.probe.mps import CONTROL, PIPE_VARIABLE
from gputui.ssh.link import SshLink
from gputui.ssh.shell import Command, Result
from transfer.route import Route

# The flaky host is away for part of every few minutes.
_OUTAGE_S = range(60, 90)
_OUTAGE_EVERY_S = 240
_PAST_S = 240


class SimulatedHost(Source):
    def __init__(self, server: Server, clock: Callable[[], float]) -> None:
        super().__init__()
        self.server = server
        self._clock = clock
        self._began_at = clock()
        self._mps = server.mps
        self._next_pid = 41_000
        self._file_server = FileServer()
        self._ssh = SshLink(self._file_server.log_in)

    def sample_at(self, now: float) -> Sample:
        return simulate(self.server, round(now - self._began_at), now, self._mps)

    async def samples(self) -> AsyncGenerator[Sample, None]:
        while True:
            self._check_reachable()
            yield replace(self.sample_at(self._clock()), refresh_id=self.refreshes.latest)
            await self.refreshes.rest(INTERVAL_S)

    async def run(self, command: Command) -> Result:
        self._check_reachable()
        pipe_dir = dict(command.env).get(PIPE_VARIABLE)
        if command.argv[-2:] == (CONTROL, "-d"):
            self._next_pid += 17
            self._mps += (MpsDaemon(self._next_pid, MY_UID, MY_NAME, pipe_dir, self._next_pid),)
        elif command.stdin_line == "quit":
            self._mps = tuple(daemon for daemon in self._mps if daemon.pipe_dir != pipe_dir)
        return Result(0, "")

    async def route(self) -> Route:
        self._check_reachable()
        return await self._ssh.route()

    async def close(self) -> None:
        await self._ssh.close()
        self._file_server.close()

    def _check_reachable(self) -> None:
        if self.server.flaky and int(self._clock() - self._began_at) % _OUTAGE_EVERY_S in _OUTAGE_S:
            raise Problem(Cause.CONNECT_TIMEOUT, address=f"{self.server.name}:22")


def demo_host(name: str, clock: Callable[[], float] = time.time) -> Host:
    for server in LAB:
        if server.name == name:
            simulated = SimulatedHost(server, clock)
            return Host(name, simulated, simulated)
    raise Problem(Cause.NOT_IN_DEMO, host=name, hosts=", ".join(server.name for server in LAB))


def demo_fleet(names: Sequence[str] = (), clock: Callable[[], float] = time.time) -> Fleet:
    return Fleet([demo_host(name, clock) for name in names or [s.name for s in LAB]], clock)


def invent_history(fleet: Fleet) -> None:
    """So that the graphs are not empty at the start."""
    now = fleet.clock()
    for host in fleet.hosts.values():
        assert isinstance(host.source, SimulatedHost)
        for ago in range(_PAST_S, 0, -1):
            fleet.history.add(host.name, host.source.sample_at(now - ago))
