"""The watchlist: the jobs that the user has marked, to be notified when they end.

A job that leaves the driver's list may still be running. It has ended when /proc says so.
"""

import asyncio
import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

from gputui.doctor.finding import boot_id
from gputui.doctor.xids.events import since_boot
from gputui.i18n.text import N_, Message
from gputui.jobs import postmortem
from gputui.jobs.inspector import HostVitals, Inspect, Inspector, JobOutput, NoOutputReason
from gputui.jobs.job_exit import ExitEvidence, JobExit
from gputui.model.errors import ErrorCode, GputuiError
from gputui.model.gpu import Gpu, Process
from gputui.model.host import HostStatus
from gputui.model.sample import Sample
from gputui.monitor.fleet import Fleet

MAX_WATCHED = 256
ASK_EVERY_S = 10.0  # about a job that is on no GPU
_ENDED_KEPT = 50
_HIDDEN_GONE_S = 3.0
_FRESH_SAMPLE_S = 10.0
_LASTING_ERRORS = (ErrorCode.NO_SHELL, ErrorCode.BAD_DATA)  # a lost connection shows by itself

Identity = tuple[int | None, int | None]


class CannotWatch(Exception):
    """A job cannot be put on the watchlist."""

    def __init__(self, reason: Message) -> None:
        super().__init__(reason.template)
        self.reason = reason


@dataclass(eq=False, slots=True)
class WatchedJob:
    """A job on the watchlist, with all that is needed later to say how it ended."""

    host: str
    job: Process  # as last seen
    boot_id: str
    seen_at: float  # alive
    gpus: dict[int, str | None] = field(default_factory=dict)  # the bus ids of those it has used
    is_listed: bool = False
    unlisted_since: float | None = None  # by a driver that answers
    ask_at: float = 0.0
    outputs: tuple[JobOutput, ...] | None = None  # found while it lives: /proc forgets them
    oom_kills: int | None = None
    exit: JobExit | None = None

    def update(self, on_gpus: list[tuple[Gpu, Process]], sample: Sample) -> None:
        """Takes in the GPUs on which a new sample lists the job."""
        same_boot = not self.boot_id or boot_id(sample) in ("", self.boot_id)
        if on_gpus and same_boot:
            self.job, self.seen_at = on_gpus[0][1], sample.gpus_read_at or sample.taken_at
            self.gpus.update((gpu.index, gpu.bus_id) for gpu, _process in on_gpus)
        elif self.is_listed:
            self.ask_at = 0.0
        self.is_listed = bool(on_gpus) and same_boot

    def exit_evidence(self, vitals: HostVitals, now: float) -> ExitEvidence | None:
        """How we know that the job has ended, or None if it may still be running."""
        if self.boot_id and vitals.boot_id not in ("", self.boot_id):
            return ExitEvidence.REBOOTED
        if self.job.start_ticks is None:
            is_gone = self.unlisted_since and now - self.unlisted_since >= _HIDDEN_GONE_S
            return ExitEvidence.LEFT_THE_GPU if is_gone else None
        lives = vitals.start_ticks.get(self.job.pid or 0) == self.job.start_ticks
        return None if lives else ExitEvidence.EXITED


class Watchlist:
    """Follows the watched jobs of all hosts, and calls `on_end` once for each that ends."""

    def __init__(self, fleet: Fleet, inspect: Inspect, on_end: Callable[[JobExit], None]) -> None:
        self.on_ready: Callable[[WatchedJob], None] = lambda watched: None  # its outputs are known
        self.on_error: Callable[[str, GputuiError], None] = lambda host, error: None
        self._failing: set[str] = set()
        self._fleet = fleet
        self._inspect = inspect
        self._on_end = on_end
        self._hosts: dict[str, dict[Identity, WatchedJob]] = {}
        self._tasks: dict[str, asyncio.Task[None]] = {}

    def __iter__(self) -> Iterator[WatchedJob]:
        """Yields every watched job. One that has ended stays until it is removed."""
        return (watched for watchlist in self._hosts.values() for watched in watchlist.values())

    @property
    def running_count(self) -> int:
        """How many watched jobs have not ended yet."""
        return sum(watched.exit is None for watched in self)

    def on(self, host: str) -> dict[Identity, WatchedJob]:
        """The watched jobs of one host."""
        return self._hosts.get(host, {})

    def add(self, host: str, job: Process) -> None:
        """Starts to watch a job. Raises CannotWatch."""
        state = self._fleet.states[host]
        if job.pid is None or state.sample is None:
            raise CannotWatch(
                Message(N_("This job shows no pid, so gputui cannot detect when it ends."))
            )
        if job.identity in self.on(host):
            return
        if self.running_count >= MAX_WATCHED:
            raise CannotWatch(Message(N_("At most {most} jobs can be marked."), most=MAX_WATCHED))
        watched = WatchedJob(host, job, boot_id(state.sample), state.sample.taken_at)
        self._hosts.setdefault(host, {})[job.identity] = watched
        self.observe(host, state.sample)

    def remove(self, host: str, job: Process) -> None:
        self.on(host).pop(job.identity, None)

    def forget(self, host: str) -> None:
        self._hosts.pop(host, None)
        if task := self._tasks.get(host):
            task.cancel()

    async def close(self) -> None:
        tasks = list(self._tasks.values())
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    def observe(self, host: str, sample: Sample) -> None:
        """Takes in a sample, and asks the host about jobs that are new or have left their GPUs."""
        if not (watchlist := self._hosts.get(host)):
            return
        now, on_gpus = sample.taken_at, _gpus_by_job(sample)
        is_whole = on_gpus is not None and not sample.lacks_a_process_list
        due = []
        for identity, watched in watchlist.items():
            if watched.exit is None:
                watched.update(on_gpus.get(identity, []) if on_gpus else [], sample)
                is_absent = is_whole and not watched.is_listed
                watched.unlisted_since = (watched.unlisted_since or now) if is_absent else None
                # The clock may have been set back.
                is_time = not 0 < watched.ask_at - now <= ASK_EVERY_S
                if is_time and (watched.outputs is None or not watched.is_listed):
                    due.append(watched)
        if due and host not in self._tasks and self._fleet.states[host].status is HostStatus.UP:
            for watched in due:
                # A process lets go of its GPU a moment before it is gone.
                unlisted_s = now - watched.unlisted_since if watched.unlisted_since else ASK_EVERY_S
                watched.ask_at = now + min(max(unlisted_s, 0.5), ASK_EVERY_S)
            self._tasks[host] = asyncio.create_task(self._ask_about(host, due))
            self._tasks[host].add_done_callback(lambda _task: self._tasks.pop(host))

    @contextlib.contextmanager
    def _reporting_errors_once(self, host: str) -> Iterator[None]:
        """A host that does not answer has said nothing about its jobs, and is asked again later."""
        try:
            yield
        except GputuiError as error:
            if error.code in _LASTING_ERRORS and host not in self._failing:
                self._failing.add(host)
                self.on_error(host, error)
        else:
            self._failing.discard(host)

    async def _ask_about(self, host: str, watchlist: list[WatchedJob]) -> None:
        inspector = self._inspect(self._fleet.hosts[host])
        with self._reporting_errors_once(host), contextlib.closing(inspector):
            vitals = await inspector.vitals({watched.job.pid or 0 for watched in watchlist})
            now, ended = self._fleet.clock(), {}
            for watched in watchlist:
                if evidence := watched.exit_evidence(vitals, now):
                    ended[watched] = evidence
                    continue
                if watched.job.start_ticks is not None:
                    watched.job = _older(watched.job, now - watched.seen_at)
                    watched.seen_at = now
                if watched.outputs is None:
                    watched.boot_id, watched.oom_kills = vitals.boot_id, vitals.oom_kills
                    watched.outputs = await inspector.outputs(watched.job)
                    self.on_ready(watched)
            if ended:
                await self._record_exits(host, ended, inspector, vitals, now)

    async def _record_exits(
        self,
        host: str,
        ended: dict[WatchedJob, ExitEvidence],
        inspector: Inspector,
        vitals: HostVitals,
        now: float,
    ) -> None:
        exits = {}
        for (
            watched,
            evidence,
        ) in ended.items():  # first, for the next run may write to the same file
            outputs = watched.outputs or (JobOutput(why_unreadable=NoOutputReason.ENDED),)
            logs = [await postmortem.last_lines(inspector, watched.job, each) for each in outputs]
            indices = tuple(sorted(watched.gpus))
            exits[watched] = JobExit(
                host, watched.job, indices, evidence, watched.seen_at, now, tuple(logs)
            )
        kernel_lines = None
        with contextlib.suppress(GputuiError, TimeoutError):
            kernel_lines = await inspector.oom_lines()
            async with asyncio.timeout(_FRESH_SAMPLE_S):
                await self._fleet.fresh_sample(host)  # the kernel log has a slow clock
        sample = self._fleet.states[host].sample or Sample(now)
        for watched, job_exit in exits.items():
            if self.on(host).get(watched.job.identity) is watched:  # or it was unmarked meanwhile
                watched.exit = _with_causes(job_exit, watched, sample, vitals, kernel_lines)
                self._on_end(watched.exit)
        over = sorted((m.exit.noticed_at, id(m), m) for m in self if m.exit)
        for _at, _tie, watched in over[:-_ENDED_KEPT]:
            self.remove(watched.host, watched.job)


def _older(job: Process, by_s: float) -> Process:
    return job if job.running_s is None else replace(job, running_s=job.running_s + round(by_s))


def _gpus_by_job(sample: Sample) -> dict[Identity, list[tuple[Gpu, Process]]] | None:
    """Where each job runs, or None if the driver does not answer and its list is out of date."""
    if sample.gpus is None or sample.driver.error or sample.driver.released:
        return None
    on_gpus: dict[Identity, list[tuple[Gpu, Process]]] = {}
    for gpu in sample.gpus:
        for process in gpu.processes or ():
            on_gpus.setdefault((process.pid, process.start_ticks), []).append((gpu, process))
    # A launcher is on no GPU itself, but the Xids of its ranks' GPUs may explain its end.
    for run in sample.runs or ():
        if run.identity not in on_gpus and (gpus := sample.gpus_of(run)):
            on_gpus[run.identity] = [(gpu, run.process) for gpu in gpus]
    return on_gpus


def _with_causes(
    job_exit: JobExit,
    watched: WatchedJob,
    sample: Sample,
    vitals: HostVitals,
    kernel_lines: list[str] | None,
) -> JobExit:
    system, bus_ids = sample.system, set(watched.gpus.values())
    if job_exit.evidence is ExitEvidence.REBOOTED:
        if system is None or system.earlier_boot is None:
            return job_exit
        since = watched.seen_at - postmortem.BEFORE_S
        late = (e for e in system.earlier_boot if e.kind == "xid" and e.last_at >= since)
        return replace(job_exit, xids=tuple(event for event in late if event.bus_id in bus_ids))
    since_s = (vitals.uptime_s or 0) - (job_exit.noticed_at - watched.seen_at)
    before, after = watched.oom_kills, vitals.oom_kills
    kills = None if before is None or after is None else max(after - before, 0)
    logged = since_boot(sample)
    sees_xids = logged or (system and system.kernel_log)
    return replace(
        job_exit,
        xids=postmortem.xids(watched.job, bus_ids, logged, since_s) if sees_xids else None,
        oom=postmortem.oom_report(watched.job, kernel_lines, since_s, kills),
    )
