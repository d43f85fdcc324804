"""The history of the user's runs on all hosts: those that live, and those that have ended."""

import asyncio
from collections.abc import Container, Iterator, Sequence
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple, Self

from gputui.doctor.finding import boot_id
from gputui.jobs.history.entries import Boot, Entry, RememberedRun, run_key
from gputui.jobs.history.host_runs import HostRuns
from gputui.jobs.history.memory import KEEP_ENDED_S, Memory
from gputui.jobs.history.origin import Origin
from gputui.jobs.history.sightings import Sighting, sightings
from gputui.jobs.inspector import Inspect
from gputui.jobs.invocation.invocation import Invocation
from gputui.jobs.job_exit import JobExit
from gputui.model.errors import GputuiError
from gputui.model.gpu import Process
from gputui.model.host import HostState, HostStatus
from gputui.model.launch import Launch
from gputui.model.run import Run
from gputui.model.sample import Sample
from gputui.monitor.fleet import Fleet


class UncheckedReason(StrEnum):
    """Why it is unknown whether a remembered run still lives."""

    NO_ANSWER = "no-answer"
    OTHER_MACHINE = "other-machine"  # the host's name now leads to another machine or account


class LiveRun(NamedTuple):
    """A run that is known to live. One that has left its GPUs has no outputs and no progress."""

    host: str
    sighting: Sighting
    gpu_indices: tuple[int, ...] | None  # None while the driver does not answer

    @classmethod
    def of(cls, state: HostState, sighting: Sighting) -> Self:
        sample = state.sample
        is_known = sample and sample.gpus is not None and not sample.driver.error
        indices = tuple(gpu.index for gpu in sighting.gpus)
        return cls(state.name, sighting, indices if is_known else None)


class EndedRun(NamedTuple):
    host: str
    run: RememberedRun
    exit: JobExit

    def includes_any(self, identities: Container[tuple[int | None, int | None]]) -> bool:
        seen = self.run.seen
        return any(each.identity in identities for each in (seen.process, *seen.members))


class UncheckedRun(NamedTuple):
    host: str
    run: RememberedRun
    reason: UncheckedReason


class RunHistory:
    """Inside `async with`, it follows the Fleet's hosts. It stores nothing if it has no folder.

    Its lists name each run once, under the first of the watched names for its machine.
    """

    def __init__(self, fleet: Fleet, folder: Path | None, inspect: Inspect) -> None:
        self._fleet = fleet
        self._inspect = inspect
        self._memory = Memory(folder, fleet.clock)
        self._hosts: dict[str, HostRuns] = {}  # those that are up
        self._cancelled: set[asyncio.Task[None]] = set()

    async def __aenter__(self) -> Self:
        self._memory.catch_up()
        self._fleet.listeners.append(self._observe)
        for state in list(self._fleet.states.values()):
            self._observe(state)
        return self

    async def __aexit__(self, *exception: object) -> None:
        self._fleet.listeners.remove(self._observe)
        for host in list(self._hosts):
            self._leave(host)
        await asyncio.gather(*self._cancelled, return_exceptions=True)

    @property
    def revision(self) -> int:
        """Grows whenever a remembered run or boot changes."""
        return self._memory.revision

    @property
    def write_error(self) -> GputuiError | None:
        """Why the history cannot be stored, if it cannot."""
        return self._memory.write_error

    def is_settled(self, host: str) -> bool:
        """Whether all that can be found out about the host's remembered runs is known."""
        return host not in self._hosts or self._hosts[host].is_settled

    def error_of(self, host: str) -> GputuiError | None:
        """Why a host that is up could not be asked about its runs."""
        return self._hosts[host].error if host in self._hosts else None

    def live(self) -> list[LiveRun]:
        found: dict[str, LiveRun] = {}
        for host in self._fleet.hosts:
            for key, run in self._live_on(host):
                found.setdefault(key, run)
        return list(found.values())

    def ended(self) -> list[EndedRun]:
        """The latest first."""
        found = [
            EndedRun(host, run, run.exit)
            for run in self._memory.all(RememberedRun)
            if run.exit and (host := self._host_of(run))
        ]
        return sorted(found, key=lambda each: each.exit.likely_end, reverse=True)

    def unchecked(self) -> list[UncheckedRun]:
        living = {key for runs in self._hosts.values() for key in (*runs.listed, *runs.alive)}
        found = []
        for run in self._memory.all(RememberedRun):
            if not run.exit and (host := self._host_of(run)) and run.key not in living:
                is_elsewhere = host in self._hosts and not self._hosts[host].is_home_of(run)
                reason = (
                    UncheckedReason.OTHER_MACHINE if is_elsewhere else UncheckedReason.NO_ANSWER
                )
                found.append(UncheckedRun(host, run, reason))
        return found

    def restarts(self) -> list[Boot]:
        """The last restart of each machine, if it was noticed lately. The latest comes first."""
        since = self._fleet.clock() - KEEP_ENDED_S
        boots = [b for b in self._memory.all(Boot) if (b.noticed_at or 0) > since]
        found: dict[str, Boot] = {}
        for host in self._fleet.hosts:
            for boot in boots:
                if boot.host == host:
                    found.setdefault(boot.origin.boot_id, boot)
        return sorted(found.values(), key=lambda boot: boot.likely_at, reverse=True)

    def mark_announced(self, entries: Sequence[Entry]) -> None:
        """Notes that the user has been told. A restart counts as told under all of its names."""
        boot_ids = {each.origin.boot_id for each in entries if isinstance(each, Boot)}
        twins = [boot for boot in self._memory.all(Boot) if boot.origin.boot_id in boot_ids]
        self._memory.mark_announced(each.key for each in (*entries, *twins))

    def remember_launch(
        self, host: str, sample: Sample, launch: Launch, invocation: Invocation | None = None
    ) -> None:
        """Stores a launch that has just been started. `sample` is a fresh one from after that."""
        self._memory.catch_up(at_once=True)
        folders = {run.seen.launch_folder for run in self._memory.all(RememberedRun)}
        if launch.folder in folders or not boot_id(sample):
            return
        unlisted = replace(sample, runs=(), launches=(launch,))  # it may have ended already
        found = (*sightings(sample), *sightings(unlisted))
        sighting = next(s for s in found if s.launch and s.launch.folder == launch.folder)
        origin = Origin.of(sample, self._fleet.hosts[host].link)
        run = RememberedRun((host,), origin, sighting.noted(None), sighting.after_pid)
        self._memory.save(replace(run, invocation=invocation))

    def note_ended_by_user(self, sample: Sample, processes: Sequence[Process]) -> None:
        """The end of a run that one of these processes led is no news to the user."""
        self._memory.catch_up(at_once=True)
        for process in processes:
            if run := self._memory.get(RememberedRun, run_key(boot_id(sample), process)):
                self._memory.save(replace(run, was_ended_by_user=True, is_announced=True))

    def _live_on(self, host: str) -> Iterator[tuple[str, LiveRun]]:
        state = self._fleet.states[host]
        if runs := self._hosts.get(host):
            yield from ((key, LiveRun.of(state, sighting)) for key, sighting in runs.listed.items())
            for key in sorted(runs.alive):
                if (run := self._memory.get(RememberedRun, key)) and not run.exit:
                    sighting = Sighting(Run(run.seen.process, run.seen.members), (), run.seen.at)
                    yield key, LiveRun.of(state, sighting)
        elif state.status is HostStatus.UP and state.sample:  # its boot id is unknown
            for sighting in sightings(state.sample):
                yield run_key(host, sighting.process), LiveRun.of(state, sighting)

    def _host_of(self, run: RememberedRun) -> str | None:
        """The watched host to which a run belongs, or else the one by whose name it was seen."""
        names = self._fleet.hosts
        homes = (
            name for name in names if name in self._hosts and self._hosts[name].is_home_of(run)
        )
        return next(homes, None) or next((name for name in names if name in run.hosts), None)

    def _observe(self, state: HostState) -> None:
        host, sample, runs = state.name, state.sample, self._hosts.get(state.name)
        if state.status is not HostStatus.UP or sample is None:
            self._leave(host)
        elif boot_id(sample) and (runs or sample.is_conclusive):  # its GPUs identify a machine too
            self._memory.catch_up()
            if not runs or runs.origin.boot_id != boot_id(sample):
                self._leave(host)
                self._hosts[host] = HostRuns(host, sample, self._fleet, self._memory, self._inspect)
            self._hosts[host].observe(sample)

    def _leave(self, host: str) -> None:
        runs = self._hosts.pop(host, None)
        for task in runs.close() if runs else ():
            self._cancelled.add(task)
            task.add_done_callback(self._cancelled.discard)
