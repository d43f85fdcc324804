"""Listens to the Fleet, and makes one Event of what happens together."""

import asyncio
import math
from collections.abc import Callable
from dataclasses import dataclass

from gputui.doctor.doctor import Doctor
from gputui.doctor.free.availability import is_free
from gputui.doctor.free.tracker import FreeGpuTracker, gpu_identity
from gputui.jobs.inspector import Inspect
from gputui.jobs.job_exit import JobExit
from gputui.jobs.watchlist import Watchlist
from gputui.model.host import HostState, HostStatus
from gputui.monitor.fleet import Fleet
from gputui.notify.event import Event, FreeGpu, HostFinding, Outage, TransferEnd
from gputui.notify.new_findings import NewFindings
from gputui.notify.outages import OutageTracker
from gputui.storage.settings.values import EventKind, NotifySettings

BATCH_QUIET_S = 2.0  # an Event is sent once nothing has joined it for this long,
BATCH_MAX_WAIT_S = 10.0  # or after this long in all
FREE_GPUS_EVERY_S = 60.0  # in a large fleet some GPU is always coming free
_POLL_S = 0.25

_Item = FreeGpu | HostFinding | JobExit | Outage


@dataclass(slots=True)
class _Batch:
    items: list[_Item]
    first_at: float
    last_at: float

    def is_due(self, now: float) -> bool:
        return not (
            0 <= now - self.last_at < BATCH_QUIET_S and now - self.first_at < BATCH_MAX_WAIT_S
        )


class Notifier:
    """Collects what happens into batches, and passes each batch to `on_event`."""

    def __init__(
        self,
        fleet: Fleet,
        doctor: Doctor,
        settings: NotifySettings,
        inspect: Inspect,
        on_event: Callable[[Event], None],
        *,
        reports_hosts_never_up: bool = True,
    ) -> None:
        self.watchlist = Watchlist(
            fleet, inspect, lambda end: self._add_to_batch(EventKind.JOB_ENDED, end)
        )
        self._fleet = fleet
        self._doctor = doctor
        self._kinds = frozenset(settings.events)
        self._on_event = on_event
        self._free_gpus = FreeGpuTracker(settings.free_after)
        self._findings = NewFindings()
        self._outages = OutageTracker()
        self._reports_hosts_never_up = reports_hosts_never_up
        self._down_with_jobs: set[str] = set()
        self._batches: dict[EventKind, _Batch] = {}
        self._gpus_sent_at = -math.inf
        self._timer: asyncio.TimerHandle | None = None
        fleet.listeners.append(self.observe)  # after the doctor, whose Diagnosis it reads

    def skip_present_findings(self) -> None:
        """Treats the present findings as reported, so that only later ones make events."""
        for host, diagnosis in self._doctor.diagnoses.items():
            self._findings.observe(host, diagnosis)

    def observe(self, state: HostState) -> None:
        host, sample = state.name, state.sample
        if host not in self._fleet.hosts:
            for watch in (self._free_gpus, self._findings, self._outages, self.watchlist):
                watch.forget(host)
        elif state.status is not HostStatus.UP or sample is None:
            self._free_gpus.interrupt(host)
            if sample or self._reports_hosts_never_up:
                self._outages.observe(state)
                self._add_due_outages()
                self._schedule_check()
        else:
            if (since := self._outages.observe(state)) is not None:
                self._add_return(Outage(host, since, state.since))
            for gpu in self._free_gpus.observe(host, sample, self._doctor.findings(host)):
                self._add_to_batch(EventKind.GPU_FREE, FreeGpu(host, gpu))
            if diagnosis := self._doctor.diagnoses.get(host):
                for kind, finding in self._findings.observe(host, diagnosis):
                    self._add_to_batch(kind, HostFinding(host, finding))
            self.watchlist.observe(host, sample)

    def transfer_ended(self, end: TransferEnd) -> None:
        if EventKind.TRANSFER_ENDED in self._kinds:
            self._on_event(Event(EventKind.TRANSFER_ENDED, self._fleet.clock(), transfer=end))

    async def close(self) -> None:
        """Stops listening, and sends the batches that are still waiting."""
        self._fleet.listeners.remove(self.observe)
        await self.watchlist.close()
        if self._timer:
            self._timer.cancel()
        for kind in list(self._batches):
            self._send(kind)

    def _add_due_outages(self) -> None:
        now = self._fleet.clock()
        for host in list(self._outages.unreported):
            if self._outages.is_due(state := self._fleet.states[host], now):
                since = self._outages.mark_reported(state, now)
                jobs = tuple(w.job for w in self.watchlist.on(host).values() if w.exit is None)
                # Whoever waits for a job's end must hear that its host has died.
                if is_wanted := bool(jobs) and EventKind.JOB_ENDED in self._kinds:
                    self._down_with_jobs.add(host)
                outage = Outage(host, since, None, state.error, state.has_given_up, jobs)
                self._add_to_batch(EventKind.HOST_DOWN, outage, is_wanted=is_wanted)

    def _add_return(self, outage: Outage) -> None:
        if EventKind.HOST_DOWN in self._batches:
            self._send(EventKind.HOST_DOWN)  # or a host's return could overtake its outage
        had_jobs = outage.host in self._down_with_jobs
        self._down_with_jobs.discard(outage.host)
        self._add_to_batch(EventKind.HOST_BACK, outage, is_wanted=had_jobs)

    def _add_to_batch(self, kind: EventKind, item: _Item, *, is_wanted: bool = False) -> None:
        if is_wanted or kind in self._kinds:
            now = self._fleet.clock()
            batch = self._batches.setdefault(kind, _Batch([], now, now))
            batch.items.append(item)
            batch.last_at = now
            self._schedule_check()

    def _schedule_check(self) -> None:
        # Polled, because the Fleet's clock need not be the loop's.
        if (self._batches or self._outages.unreported) and not self._timer:
            self._timer = asyncio.get_running_loop().call_later(_POLL_S, self._wake)

    def _wake(self) -> None:
        self._timer = None
        self.send_due_batches()
        self._schedule_check()

    def send_due_batches(self) -> None:
        """Sends each batch that has waited long enough."""
        self._add_due_outages()
        now = self._fleet.clock()
        for kind, batch in list(self._batches.items()):
            too_soon = (
                kind is EventKind.GPU_FREE and abs(now - self._gpus_sent_at) < FREE_GPUS_EVERY_S
            )
            if batch.is_due(now) and not too_soon:
                self._send(kind)

    def _send(self, kind: EventKind) -> None:
        items, now = self._batches.pop(kind).items, self._fleet.clock()
        # One that came free twice while it waited is named once.
        freed = {(i.host, gpu_identity(i.gpu)): i for i in items if isinstance(i, FreeGpu)}
        gpus = tuple(filter(self._is_still_free, freed.values()))
        findings = tuple(
            i for i in items if isinstance(i, HostFinding) and self._is_unacknowledged(i)
        )
        jobs = tuple(item for item in items if isinstance(item, JobExit))
        outages = tuple(item for item in items if isinstance(item, Outage))
        if gpus:
            self._gpus_sent_at = now
        if gpus or findings or jobs or outages:
            self._on_event(Event(kind, now, gpus, findings, jobs, outages=outages))

    def _is_still_free(self, simulated: FreeGpu) -> bool:
        state = self._fleet.states.get(simulated.host)
        if state and state.status is HostStatus.UP and (sample := state.sample):
            same = (
                gpu for gpu in sample.gpus or () if gpu_identity(gpu) == gpu_identity(simulated.gpu)
            )
            if any(is_free(gpu, sample, self._doctor.findings(simulated.host)) for gpu in same):
                return True
        self._free_gpus.mark_in_use(*simulated)
        return False

    def _is_unacknowledged(self, reported: HostFinding) -> bool:
        found = self._doctor.findings(reported.host)
        return not any(f.acknowledged and f.key == reported.finding.key for f in found)
