"""The simulated hosts: each makes Samples, and applies a Plan's commands to itself."""

import time
from collections.abc import AsyncGenerator, Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from gputui.demo.parts import SimulatedServer
from gputui.demo.runs.listing import with_runs
from gputui.demo.runs.pace import after_change, paced
from gputui.demo.scenario import LAB
from gputui.demo.simulation import simulate
from gputui.model.errors import ErrorCode, GputuiError
from gputui.model.sample import Sample
from gputui.monitor.fleet import Host
from gputui.monitor.source import Source
from gputui.ssh.auth.logged_in import Login
from gputui.ssh.command import AskPassword, Command, CommandResult
from gputui.ssh.connection import SshLink
from gputui.ssh.link import Link
from gputui.transfer.types.route import Route

if TYPE_CHECKING:
    from gputui.demo.server import FileServer

# The flaky host is away for part of every few minutes.
_OUTAGE_S = range(60, 90)
_OUTAGE_EVERY_S = 240


class SimulatedHost(Source, Link):
    """Both the source of Samples and the link of one simulated server.

    It imports its file server and the effects of commands late, because `status` needs neither.
    """

    is_simulated = True

    def __init__(self, server: SimulatedServer, clock: Callable[[], float]) -> None:
        super().__init__()
        self.server = paced(server, 0)
        self._clock = clock
        self.began_at = clock()
        self._next_pid = 141_000
        self._idle_since_s: dict[int | None, float] = {}  # by the pid of an idle stop
        self._file_server: FileServer | None = None
        self._ssh = SshLink(self._log_in)

    @property
    def elapsed_s(self) -> float:
        return self._clock() - self.began_at

    def sample_at(self, now: float) -> Sample:
        return with_runs(self.figures_at(now), self.server, now - self.began_at)

    def figures_at(self, now: float) -> Sample:
        """A Sample without the user's runs, whose outputs take time to make."""
        return simulate(self.server, round(now - self.began_at), now)

    async def samples(self) -> AsyncGenerator[Sample, None]:
        while True:
            self._check_reachable()
            self._let_time_pass()
            sample = self.sample_at(self._clock())
            driver = replace(sample.driver, released=self.control.release_driver)
            yield replace(sample, driver=driver, refresh_id=self.control.refresh_id)
            await self.control.sleep(self.control.interval_s)

    async def run(self, command: Command, ask_password: AskPassword | None = None) -> CommandResult:
        from gputui.demo import effects

        self._check_reachable()
        self._next_pid += 17
        self._become(effects.apply(self.server, command, self._next_pid, self.elapsed_s))
        return effects.result_of(self.server, command, self._next_pid)

    async def route(self, ignore_login_limit: bool = True) -> Route:
        self._check_reachable()
        return await self._ssh.route(ignore_login_limit)

    async def close(self) -> None:
        await self._ssh.close()
        if self._file_server:
            self._file_server.close()

    async def _log_in(self) -> Login:
        from gputui.demo.server import FileServer

        self._file_server = self._file_server or FileServer()
        return await self._file_server.log_in()

    def _become(self, changed: SimulatedServer) -> None:
        from gputui.demo.runs import launching

        now_s = self.elapsed_s
        self.server = after_change(self.server, launching.start_due(changed, now_s), now_s)
        for daemon in self.server.mps:
            for stop in daemon.idle_stops:
                if daemon.known_jobs or stop.process.pid not in self._idle_since_s:
                    self._idle_since_s[stop.process.pid] = now_s

    def _let_time_pass(self) -> None:
        jobs, now_s = self.server.jobs, self.elapsed_s
        finished = {job.pid for job in jobs if job.training and job.training.is_over(now_s)}
        if not (finished or self._idle_since_s):
            return
        from gputui.demo import effects

        self._become(effects.without(self.server, finished))
        self.server = effects.after_idle_stops(
            self.server, lambda stop: self.elapsed_s - self._idle_since_s[stop.process.pid]
        )

    def _check_reachable(self) -> None:
        if self.server.flaky and int(self.elapsed_s) % _OUTAGE_EVERY_S in _OUTAGE_S:
            raise GputuiError(ErrorCode.CONNECT_TIMEOUT, address=f"{self.server.name}:22")


def demo_names() -> list[str]:
    return [server.name for server in LAB]


def demo_host(name: str, clock: Callable[[], float] = time.time) -> Host:
    for server in LAB:
        if server.name == name:
            simulated = SimulatedHost(server, clock)
            return Host(name, simulated, simulated)
    raise GputuiError(ErrorCode.NOT_IN_DEMO, host=name, hosts=", ".join(demo_names()))
