"""Follows the user's runs on one host, for as long as one connection to it lasts."""

import asyncio
import contextlib
import logging
from dataclasses import replace
from functools import partial

from gputui.jobs import exit_report
from gputui.jobs.exit_report import Ended
from gputui.jobs.history.entries import Boot, RememberedRun, boot_key, run_key
from gputui.jobs.history.invocations import InvocationNotes
from gputui.jobs.history.memory import Memory
from gputui.jobs.history.origin import Origin
from gputui.jobs.history.sightings import Sighting, sightings
from gputui.jobs.inspector import HostVitals, Inspect, Inspector
from gputui.jobs.job_exit import ExitEvidence
from gputui.model.errors import ErrorCode, GputuiError
from gputui.model.sample import Sample
from gputui.monitor.fleet import Fleet
from gputui.probe.procfs import TICKS_PER_S

ASK_EVERY_S = 10.0  # about a run that lives, but that the Samples do not list
SAVE_EVERY_S = 300.0
_EARLY_SAVES = 4  # a run's GPUs, outputs and first step become known one after the other

_log = logging.getLogger(__name__)


class HostRuns:
    """A run that a Sample lacks may still live. It has ended when /proc says so."""

    def __init__(
        self, host: str, sample: Sample, fleet: Fleet, memory: Memory, inspect: Inspect
    ) -> None:
        self.origin = Origin.of(sample, fleet.hosts[host].link)
        self.listed: dict[str, Sighting] = {}  # by key, in the last Sample
        self.alive: set[str] = set()  # the others that lived when the host was last asked
        self.error: GputuiError | None = None  # of the last question
        self._host, self._fleet, self._memory, self._inspect = host, fleet, memory, inspect
        self._ask_at: dict[str, float] = {}  # about each run that is not listed
        self._examined: set[str] = set()
        self._saves: dict[str, tuple[int, float]] = {}  # how many, and when the last one was
        self._new: set[str] = set()  # listed runs that lack the host's vitals
        self._asked_at = 0.0
        self._revision: int | None = None
        self._task: asyncio.Task[None] | None = None
        self._invocations = InvocationNotes(memory, partial(inspect, fleet.hosts[host]))
        # It shows whether runs that were seen under another name belong here.
        self._lacks_namespace = any(
            run.origin.boot_id == self.origin.boot_id and host not in run.hosts
            for run in memory.all(RememberedRun)
        )
        self._note_boot(sample.taken_at)

    @property
    def is_settled(self) -> bool:
        """Whether each remembered run is known to live or to have ended, or cannot be checked."""
        return not self._task and (bool(self.error) or self.alive >= self._ask_at.keys())

    def is_home_of(self, run: RememberedRun) -> bool:
        return self.origin.is_same_as(run.origin, by_same_name=self._host in run.hosts)

    def observe(self, sample: Sample) -> None:
        before = self.listed
        self.listed = self._living(sample)
        for key, sighting in before.items():
            if key not in self.listed or _has_more_text(sighting, self.listed[key]):
                self._memory.keep(self._noted(key, sighting))
        for key, sighting in self.listed.items():
            if key not in before:
                self._new.add(key)
            if self._is_worth_saving(key, sighting):
                self._save(self._noted(key, sighting))
        if self._revision != self._memory.revision or before.keys() != self.listed.keys():
            self._find_unlisted()
        self._ask_if_due(sample.taken_at)
        self._invocations.observe(self.listed)

    def close(self) -> list[asyncio.Task[None]]:
        """Stores the runs as last seen. Returns the questions that it has cancelled."""
        if self._task:
            self._task.cancel()
        for key, sighting in self.listed.items():
            self._save(self._noted(key, sighting))
        for key in self._ask_at:
            if (run := self._memory.get(RememberedRun, key)) and not run.exit:
                self._save(run)
        return [task for task in (self._task, self._invocations.close()) if task]

    def _living(self, sample: Sample) -> dict[str, Sighting]:
        """A driver may go on listing a job that has ended."""
        found = {run_key(self.origin.boot_id, each.process): each for each in sightings(sample)}
        known = {key: self._memory.get(RememberedRun, key) for key in found}
        return {key: found[key] for key, run in known.items() if not (run and run.exit)}

    def _noted(self, key: str, sighting: Sighting) -> RememberedRun:
        known = self._memory.get(RememberedRun, key)
        seen = sighting.noted(known.seen if known else None)
        run = (known or RememberedRun((), self.origin, seen)).also_called(self._host)
        origin = self.origin if self.origin.pid_namespace else run.origin
        return replace(run, origin=origin, seen=seen, after_pid=sighting.after_pid)

    def _is_worth_saving(self, key: str, sighting: Sighting) -> bool:
        known = self._memory.get(RememberedRun, key)
        if known is None or known.after_pid != sighting.after_pid:
            return True
        count, at = self._saves.setdefault(key, (0, known.seen.at))
        is_late = not -ASK_EVERY_S < sighting.at - at < SAVE_EVERY_S
        return is_late or (count < _EARLY_SAVES and sighting.adds_to(known.seen))

    def _save(self, run: RememberedRun) -> None:
        if _is_hidden(run):
            self._memory.keep(run)
        else:
            self._memory.save(run)
        self._saves[run.key] = self._saves.get(run.key, (0, 0))[0] + 1, run.seen.at

    def _find_unlisted(self) -> None:
        taken_over = {
            each.identity for s in self.listed.values() for each in (s.process, *s.members)
        }
        ask_at = {}
        for run in self._memory.all(RememberedRun):
            is_open = not run.exit or (run.exit.is_incomplete and run.key not in self._examined)
            if not is_open or not self.is_home_of(run) or (key := run.key) in self.listed:
                continue
            if _is_hidden(run) or self._lives_on(run, taken_over):
                self._memory.remove(key)
            else:
                ask_at[key] = self._ask_at.get(key, 0.0)
        self._ask_at, self._revision = ask_at, self._memory.revision
        self.alive &= ask_at.keys()
        self._saves = {k: v for k, v in self._saves.items() if k in ask_at or k in self.listed}

    def _lives_on(self, run: RememberedRun, listed: set[tuple[int | None, int | None]]) -> bool:
        """Whether its processes now count as another run, as ranks do once they are grouped."""
        if run.exit or run.origin.boot_id != self.origin.boot_id:
            return False
        if folder := run.seen.launch_folder:  # it was noted before its start time was known
            return any(s.launch and s.launch.folder == folder for s in self.listed.values())
        return any(each.identity in listed for each in (run.seen.process, *run.seen.members))

    def _note_boot(self, now: float) -> None:
        known = self._memory.get(Boot, boot_key(self._host, self.origin), reread=True)
        if known is None or known.origin.boot_id != self.origin.boot_id:
            is_restart = known and self.origin.is_same_as(known.origin, by_same_name=True)
            boot = Boot(self._host, self.origin, now if is_restart else None)
            twins = (b for b in self._memory.all(Boot) if b.origin.boot_id == self.origin.boot_id)
            if twin := next((each for each in twins if each.noticed_at), None):  # by another name
                boot = replace(twin, host=self._host, origin=self.origin)
            self._memory.save(boot)

    def _boot_without_time(self) -> Boot | None:
        if self._asked_at:
            return None
        boot = self._memory.get(Boot, boot_key(self._host, self.origin))
        return boot if boot and boot.noticed_at and not boot.booted_at else None

    def _ask_if_due(self, now: float) -> None:
        due = [key for key, at in self._ask_at.items() if not 0 < at - now <= ASK_EVERY_S]
        needs_vitals = self._new or self._boot_without_time() or self._lacks_namespace
        is_time = not (self.error and 0 <= now - self._asked_at < ASK_EVERY_S)
        if (due or needs_vitals) and is_time and not self._task:
            self._task = asyncio.create_task(self._ask_about(due))

    async def _ask_about(self, keys: list[str]) -> None:
        found = (self._memory.get(RememberedRun, key, reread=True) for key in keys)
        runs = [run for run in found if run and (not run.exit or run.exit.is_incomplete)]
        try:
            with contextlib.closing(self._inspect(self._fleet.hosts[self._host])) as inspector:
                vitals = await inspector.vitals({pid for run in runs for pid in run.seen.pids})
                self._take_in(vitals)
                await self._judge(runs, inspector, vitals)
            self.error = None
        except GputuiError as error:
            self._note_failure(error)
        except Exception as error:  # a bug of ours must not keep `gputui jobs` waiting
            _log.info("%s: an internal error in gputui", self._host, exc_info=True)
            self._note_failure(GputuiError(ErrorCode.INTERNAL, detail=repr(error)))
        finally:
            self._task = None
        self._find_unlisted()
        self._ask_if_due(self._fleet.clock())

    def _note_failure(self, error: GputuiError) -> None:
        """A host that does not answer has said nothing about its runs."""
        self.error, self._asked_at = error, self._fleet.clock()
        self.alive.clear()

    def _take_in(self, vitals: HostVitals) -> None:
        now = self._fleet.clock()
        if (boot := self._boot_without_time()) and vitals.uptime_s is not None:
            self._memory.save(replace(boot, booted_at=now - vitals.uptime_s))
        self._asked_at, self._lacks_namespace = now, False
        self.origin = replace(self.origin, pid_namespace=vitals.pid_namespace)
        for key in self._new & self.listed.keys():
            run = self._noted(key, self.listed[key])
            self._save(replace(run, seen=replace(run.seen, oom_kills=vitals.oom_kills)))
        self._new.clear()

    async def _judge(
        self, runs: list[RememberedRun], inspector: Inspector, vitals: HostVitals
    ) -> None:
        now, ended = self._fleet.clock(), {}
        for run in runs:
            if run.exit:
                ended[run] = Ended(run.seen, run.exit.evidence, run.exit.noticed_at)
            elif vitals.boot_id not in ("", run.origin.boot_id):
                ended[run] = Ended(run.seen, ExitEvidence.REBOOTED, now)
            elif not _lives(run, vitals, now):
                ended[run] = Ended(run.seen, ExitEvidence.EXITED, now)
            elif run.key not in self.listed:
                self._note_alive(run, now)
        if ended:
            cases = [end._replace(reused=self._reused_logs(run)) for run, end in ended.items()]
            exits = await exit_report.examine(self._fleet, self._host, inspector, vitals, cases)
            for run, job_exit in zip(ended, exits, strict=True):
                latest = self._memory.get(RememberedRun, run.key) or run
                self._examined.add(run.key)
                self._memory.save(
                    latest.merged(replace(run, exit=job_exit).also_called(self._host))
                )

    def _note_alive(self, run: RememberedRun, now: float) -> None:
        # A process lets go of its GPU a moment before it is gone.
        self._ask_at[run.key] = now + (ASK_EVERY_S if run.key in self.alive else 1.0)
        self.alive.add(run.key)
        saved_at = self._saves.setdefault(run.key, (0, run.seen.at))[1]
        run = replace(run, seen=run.seen.alive_at(now))
        (self._memory.keep if 0 <= now - saved_at < SAVE_EVERY_S else self._save)(run)

    def _reused_logs(self, run: RememberedRun) -> frozenset[tuple[str | None, int]]:
        """The files that other runs have written to since this one was last seen."""
        return frozenset(
            (each.output.path, each.output.inode)
            for other in self._memory.all(RememberedRun)
            if other.seen.at > run.seen.at and self.is_home_of(other) and other.key != run.key
            for each in other.seen.bookmarks
        )


def _is_hidden(run: RememberedRun) -> bool:
    """Whether its end cannot be seen. A launch lacks its start time until a Sample lists it."""
    return run.seen.process.start_ticks is None and not run.seen.launch_folder


def _lives(run: RememberedRun, vitals: HostVitals, now: float) -> bool:
    """A launcher that was killed may have left its jobs running. A launch ends with its status."""
    seen = run.seen
    if seen.process.start_ticks is None:  # no later process with its pid can be this old
        ticks = vitals.start_ticks.get(seen.process.pid or 0)
        return (
            ticks is not None and (vitals.uptime_s or 0) + 1 - ticks / TICKS_PER_S >= now - seen.at
        )
    processes = (seen.process, *(() if seen.launch_folder else seen.members))
    return any(vitals.start_ticks.get(each.pid or 0) == each.start_ticks for each in processes)


def _has_more_text(earlier: Sighting, later: Sighting) -> bool:
    """The outputs of a run that is ending may be lost a moment before the run is."""
    if earlier.run is later.run:
        return False
    counts = [sum(each.text is not None for each in s.run.outputs) for s in (earlier, later)]
    return counts[0] > counts[1] or bool(earlier.run.progress and not later.run.progress)
