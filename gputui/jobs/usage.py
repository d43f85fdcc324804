"""Who uses what: every host's jobs as rows, and the totals of each user."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from gputui.doctor.desktops import is_desktop
from gputui.doctor.free import claims
from gputui.doctor.free.device import Device
from gputui.jobs.watchlist import Identity, WatchedJob
from gputui.model.gpu import Gpu, Process
from gputui.model.host import HostState
from gputui.model.launch import Launch
from gputui.model.run import Run
from gputui.model.sample import Sample


class Job(NamedTuple):
    """A row of the Jobs pane: a process on one GPU, a whole run, or a launch."""

    host: str
    gpu_index: int | None  # a run's first. None for what is on no GPU
    process: Process  # for a run with `ranks`, its launcher with the sums of their figures
    is_mine: bool
    is_live: bool
    watched: WatchedJob | None = None
    is_waiting: bool = False  # for an MPS server to take it
    run: Run | None = None
    read_at: float = 0.0  # when the run's progress was read
    ranks: tuple["Job", ...] = ()  # the rows that it stands for, unless it is just one job
    is_rank: bool = False
    launch: Launch | None = None  # while it waits or starts

    @property
    def parts(self) -> tuple["Job", ...]:
        """The rows of single processes that it stands for."""
        return self.ranks or (self,)

    @property
    def gpu_indices(self) -> list[int]:
        return sorted({job.gpu_index for job in self.parts if job.gpu_index is not None})


class Total(NamedTuple):
    """A sum of figures, some of which may be unknown."""

    amount: float | None
    is_partial: bool  # some of what it adds up is unknown


class Usage(NamedTuple):
    """One user's jobs on all hosts, with their totals."""

    accounts: tuple[str, ...]  # mine may differ from host to host; none if they are hidden
    is_mine: bool
    gpus: int
    hosts: int
    memory: Total
    share: Total
    cpu: Total
    ram: Total
    is_live: bool
    jobs: list[Job]


def is_mine(process: Process, sample: Sample) -> bool:
    return process.user is not None and process.user == sample.machine.user


def launches_on(gpu: Gpu, sample: Sample) -> list[Launch]:
    """The launches that have claimed this GPU or a slice of it, and have no job there yet."""
    if not sample.launches:
        return []
    devices = [Device(gpu, part) for part in gpu.mig_slices or (None,)]
    claiming = (one for device in devices for one in claims.on(device, sample))
    return list(dict.fromkeys(one for one in claiming if one in sample.launches))


def _pending_launches(sample: Sample) -> list[Launch]:
    """The launches that wait, or have not reached every GPU that they have claimed."""
    if not sample.launches:
        return []
    claiming = {one for gpu in sample.gpus or () for one in launches_on(gpu, sample)}
    return [one for one in sample.launches if one.after_pid is not None or one in claiming]


def jobs_of(state: HostState, now: float, marked: Mapping[Identity, WatchedJob]) -> Iterator[Job]:
    """Yields a row for each process on each GPU, except that a run of mine is one row.

    A run, a launch and a watched job have a row even while they are on no GPU.
    """
    if not (sample := state.sample):
        return
    host, is_live = state.name, state.gpus_are_live(now)
    unlisted = dict(marked)

    def row(process: Process, gpu_index: int | None = None) -> Job:
        watched = marked.get(process.identity) if marked else None
        if watched:
            unlisted.pop(process.identity, None)
        return Job(host, gpu_index, process, is_mine(process, sample), is_live, watched)

    def leader_row(run: Run) -> Job:
        watched = row(run.process).watched if marked else None
        launch = launches.pop(run.identity, None) if launches else None
        facts = host, None, run.process, True, is_live, watched
        return Job(*facts, run=run, read_at=sample.taken_at, launch=launch)

    rows = [row(p, gpu.index) for gpu in sample.gpus or () for p in gpu.processes or ()]
    waiting = (job for daemon in sample.mps or () for job in daemon.waiting or () if job.pid)
    rows += [row(process)._replace(is_waiting=True) for process in waiting]
    launches = {launch.process.identity: launch for launch in _pending_launches(sample)}
    if sample.runs:
        rows = _grouped_into_runs(rows, list(map(leader_row, sample.runs)))
    yield from rows
    yield from (row(launch.process)._replace(launch=launch) for launch in launches.values())
    for watched in unlisted.values():
        bare = _without_figures(watched.job)
        yield Job(host, None, bare, is_mine(bare, sample), is_live or bool(watched.exit), watched)


def _without_figures(process: Process) -> Process:
    return replace(process, memory_bytes=None, gpu_pct=None, cpu_pct=None, ram_bytes=None)


def _grouped_into_runs(rows: list[Job], leaders: list[Job]) -> list[Job]:
    """Puts each run's row in the place of its first job, or at the end if it has none."""
    ranks: list[list[Job]] = [[] for _leader in leaders]
    run_at = {
        process.identity: at
        for at, leader in enumerate(leaders)
        for process in (leader.process, *(leader.run.members if leader.run else ()))
    }
    places: list[Job | int] = []
    for row in rows:
        if (at := run_at.get(row.process.identity)) is None:
            places.append(row)
        else:
            places += [] if ranks[at] else [at]
            ranks[at].append(row)
    places += [at for at, found in enumerate(ranks) if not found]
    return [_run_row(leaders[at], ranks[at]) if isinstance(at, int) else at for at in places]


def _run_row(leader: Job, ranks: list[Job]) -> Job:
    if not ranks:
        return leader._replace(process=replace(leader.process, memory_bytes=None, gpu_pct=None))
    first = ranks[0]
    if len(ranks) == 1 and first.process.identity == leader.process.identity:
        return first._replace(run=leader.run, read_at=leader.read_at)
    usage = usage_of(ranks)
    memory, share, ram = (
        None if total.amount is None else round(total.amount)
        for total in (usage.memory, usage.share, usage.ram)
    )
    figures = replace(leader.process, memory_bytes=memory, gpu_pct=share, ram_bytes=ram)
    return leader._replace(
        launch=None,
        gpu_index=first.gpu_index,
        process=replace(figures, kind=first.process.kind, cpu_pct=usage.cpu.amount),
        is_waiting=all(rank.is_waiting for rank in ranks),
        ranks=tuple(
            rank._replace(run=leader.run, read_at=leader.read_at, is_rank=True) for rank in ranks
        ),
    )


def _total(amounts: list[float | None]) -> Total:
    known = [amount for amount in amounts if amount is not None]
    return Total(sum(known) if known else None, 0 < len(known) < len(amounts))


def usage_of(jobs: list[Job]) -> Usage:
    """The totals of some rows of one user."""
    parts = [part for job in jobs for part in job.parts]
    listed = [job for job in parts if job.gpu_index is not None]
    measured = (j for j in parts if j.gpu_index is not None or j.process.ram_bytes is not None)
    # A process has one figure for CPU and RAM, however many GPUs it is on.
    once = {(job.host, job.process.pid): job.process for job in measured}.values()
    holders = (job for job in listed if job.process.is_job and not is_desktop(job.process))
    gpus = {(job.host, job.gpu_index) for job in holders}
    return Usage(
        tuple(sorted({job.process.user for job in jobs if job.process.user})),
        jobs[0].is_mine,
        len(gpus),
        len({host for host, _index in gpus}),
        _total([job.process.memory_bytes for job in listed]),
        _total([job.process.gpu_pct for job in listed]),
        _total([process.cpu_pct for process in once]),
        _total([process.ram_bytes for process in once]),
        all(job.is_live for job in jobs),
        jobs,
    )


def by_user(jobs: Iterable[Job]) -> list[Usage]:
    """Groups the jobs by user, in their order. My accounts on different hosts count as one user."""
    users: dict[str | bool | None, list[Job]] = {}
    for job in jobs:
        users.setdefault(job.is_mine or job.process.user, []).append(job)
    return [usage_of(theirs) for theirs in users.values()]
