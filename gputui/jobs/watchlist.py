"""The watchlist: the jobs that the user has marked, to be notified when they end.

A job that leaves the driver's list may still be running. It has ended when /proc says so.
"""

import asyncio
import contextlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace

from gputui.doctor.finding import boot_id
from gputui.i18n.text import N_, Message
from gputui.jobs import exit_report
from gputui.jobs.exit_report import Ended
from gputui.jobs.inspector import HostVitals, Inspect, Inspector, JobOutput, NoOutput
from gputui.jobs.job_exit import ExitEvidence, JobExit
from gputui.jobs.last_seen import Bookmark, LastSeen, UsedGpu, bookmarks_of
from gputui.model.errors import ErrorCode, GputuiError
from gputui.model.gpu import Gpu, Process
from gputui.model.host import HostStatus
from gputui.model.run import Run
from gputui.model.sample import Sample
from gputui.monitor.fleet import Fleet

MAX_WATCHED = 256
ASK_EVERY_S = 10.0  # about a job that is on no GPU
_ENDED_KEPT = 50
_HIDDEN_GONE_S = 3.0
_REREAD_BYTES = 16 << 10  # enough for the last lines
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
    bookmarks: tuple[Bookmark, ...] = ()  # for each of `outputs`, from when the host was last asked
    run: Run | None = None  # as last seen with text, if the job is one of the user's own
    launch_folder: str | None = None

    def update(self, on_gpus: list[tuple[Gpu, Process]], sample: Sample) -> None:
        """Takes in the GPUs on which a new sample lists the job."""
        same_boot = not self.boot_id or boot_id(sample) in ("", self.boot_id)
        if on_gpus and same_boot:
            self.job, self.seen_at = on_gpus[0][1], sample.gpus_read_at or sample.taken_at
            self.gpus.update((gpu.index, gpu.bus_id) for gpu, _process in on_gpus)
        elif self.is_listed:
            self.ask_at = 0.0
        self.is_listed = bool(on_gpus) and same_boot
        if not same_boot:
            return
        if run := sample.run_of(self.job):
            if not self.run or any(each.text is not None for each in run.outputs):
                self.run = run
            if run.identity == self.job.identity:  # a launcher is on no GPU itself
                self.gpus.update((gpu.index, gpu.bus_id) for gpu in sample.gpus_of(run))
        for launch in sample.launches or ():
            if launch.process.identity == self.job.identity:
                self.launch_folder = launch.folder

    @property
    def last_seen(self) -> LastSeen:
        """Each Sample has the end of a run's log, so it is usually newer than our own bookmark."""
        of_run = bookmarks_of(self.run, self.bookmarks) if self.run else ()
        bookmarks = tuple(_newest(own, of_run) for own in self.bookmarks)
        if all(each.output.why_unreadable for each in bookmarks):
            bookmarks = of_run or bookmarks
        gpus = tuple(UsedGpu(*each) for each in self.gpus.items())
        run = self.run or Run(self.job)
        members = run.members if run.identity == self.job.identity else ()
        return LastSeen(
            self.job,
            self.seen_at,
            tuple(each for each in members if each.identity != run.identity),
            gpus,
            bookmarks,
            run.progress,
            self.launch_folder,
            self.oom_kills,
        )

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
                    watched.job = LastSeen(watched.job, watched.seen_at).alive_at(now).process
                    watched.seen_at = now
                if watched.outputs is None:
                    watched.boot_id, watched.oom_kills = vitals.boot_id, vitals.oom_kills
                    outputs = await inspector.outputs(watched.job)
                    await _renew_bookmarks(watched, map(Bookmark, outputs), inspector)
                    watched.outputs = outputs
                    self.on_ready(watched)
                elif watched.job.start_ticks is not None:
                    await _renew_bookmarks(watched, watched.bookmarks, inspector)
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
        cases = [Ended(watched.last_seen, evidence, now) for watched, evidence in ended.items()]
        exits = await exit_report.examine(self._fleet, host, inspector, vitals, cases)
        for watched, job_exit in zip(ended, exits, strict=True):
            if self.on(host).get(watched.job.identity) is watched:  # or it was unmarked meanwhile
                watched.exit, watched.run = job_exit, None
                self._on_end(job_exit)
        over = sorted((m.exit.noticed_at, id(m), m) for m in self if m.exit)
        for _at, _tie, watched in over[:-_ENDED_KEPT]:
            self.remove(watched.host, watched.job)


async def _renew_bookmarks(
    watched: WatchedJob, bookmarks: Iterable[Bookmark], inspector: Inspector
) -> None:
    renewed = []
    for bookmark in bookmarks:
        with contextlib.suppress(NoOutput):
            if not bookmark.output.why_unreadable:
                since = max(bookmark.end - _REREAD_BYTES, 0)
                start, data, job_lives = await inspector.read(watched.job, bookmark.output, since)
                if job_lives:  # or the text may be the next run's already
                    bookmark = Bookmark.after(bookmark.output, data, start + len(data))
        renewed.append(bookmark)
    watched.bookmarks = tuple(renewed)


def _newest(own: Bookmark, of_run: tuple[Bookmark, ...]) -> Bookmark:
    same_file = (each for each in of_run if each.output.inode == own.output.inode != 0)
    newest = max((own, *same_file), key=lambda each: each.end)
    return replace(newest, output=own.output)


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
