"""Jobs that should use MPS, and GPUs that MPS has left in exclusive mode."""

from gputui.doctor.finding import DEBOUNCE_S, Finding, Needs, NotChecked, Results, Rule, Severity
from gputui.doctor.rules import reasons
from gputui.i18n.text import N_, Message
from gputui.model.gpu import Gpu, Process
from gputui.model.sample import Sample
from gputui.model.sharing import TIME_SLICED, Sharing

_CONTENDED_PCT = 10
_TIME_SLICED = N_("measured now: {ratio:throughput}")
_UNDER_MPS = N_("measured under MPS: {ratio:throughput}")
_IN_TURN = N_(
    "Run them in turn, which measured best: end the later job, and start it again with "
    "`gputui run --after {pid}`."
)
_IN_TURN_OR_MPS = N_(
    "Running them in turn is faster: end the later job, and start it again with "
    "`gputui run --after {pid}`. Or measure them under MPS: {advice}"
)


@Rule(
    "exclusive-left-on",
    label=N_("exclusive"),
    explanation=N_(
        "The GPU accepts one job at a time; a second job fails with CUDA error 46. This "
        "may be intended, or left over from MPS."
    ),
    needs=Needs.GPUS_AND_MPS,
    remedy="default-mode",
)
def exclusive_left_on(sample: Sample) -> Results:
    for gpu in sample.working_gpus:
        if gpu.compute_mode is None:
            yield NotChecked(reasons.NOT_REPORTED, gpu)
        elif gpu.is_exclusive and not any(daemon.serves(gpu) for daemon in sample.mps or ()):
            yield Finding(
                Severity.INFO,
                Message(N_("Exclusive mode with no MPS")),
                (Message(N_("compute mode: {mode}"), mode=gpu.compute_mode),),
                Message(N_("Restore the default mode, unless someone wants only one job per GPU.")),
                gpu=gpu,
            )


def _my_jobs_outside_mps(gpu: Gpu, sample: Sample) -> list[Process]:
    # Older drivers list a client as an ordinary compute process.
    clients = {client.pid for daemon in sample.mps or () for client in daemon.clients}
    mine = (job for job in gpu.jobs if job.uid is not None and job.uid == sample.machine.uid)
    return [job for job in mine if job.kind == "C" and job.pid not in clients]


def _why_unknown(sample: Sample) -> Message | None:
    if sample.lacks_a_process_list:
        return reasons.NO_PROCESS_LIST
    mine = (s for d in sample.mps or () for s in d.servers if s.accepts(sample.machine.uid))
    silent = any(server.clients is None for server in mine)
    silent = silent or (sample.my_daemon is not None and sample.my_daemon.control_status == "busy")
    return Message(N_("your MPS daemon does not report its clients")) if silent else None


def _bypassers(gpu: Gpu, sample: Sample) -> list[Process]:
    """The user's jobs that started after the user's daemon, but do not use it."""
    daemon = sample.my_daemon
    if daemon is None or daemon.control_status != "answers" or not daemon.serves(gpu):
        return []
    since = daemon.start_ticks or 0
    return [job for job in _my_jobs_outside_mps(gpu, sample) if (job.start_ticks or 0) > since]


@Rule(
    "mps-bypassed",
    label=N_("outside MPS"),
    explanation=N_("A job uses a private daemon only if its environment points to that daemon."),
    needs=Needs.GPUS_AND_MPS,
    min_duration_s=DEBOUNCE_S,
)
def mps_bypassed(sample: Sample) -> Results:
    if sample.my_daemon and (reason := _why_unknown(sample)):
        yield NotChecked(reason)
        return
    jobs = {job.identity: job for gpu in sample.working_gpus for job in _bypassers(gpu, sample)}
    if jobs:
        yield Finding(
            Severity.INFO,
            Message(N_("Your job runs outside your MPS daemon")),
            tuple(Message(N_("started after it: {job:job}"), job=job) for job in jobs.values()),
            Message(N_("Restart it after `{line}`"), line=sample.my_export_line),
            occurrence=str(max(ticks or 0 for _pid, ticks in jobs)),
        )


def _most_memory_by_pid(sample: Sample) -> dict[int | None, int]:
    most: dict[int | None, int] = {}
    for process in (process for gpu in sample.working_gpus for process in gpu.processes or ()):
        most[process.pid] = max(most.get(process.pid, 0), process.memory_bytes or 0)
    return most


def _works_here(job: Process, most_memory: dict[int | None, int]) -> bool:
    """Whether the job computes on this GPU, and does not merely have a context on it."""
    # Each rank of a distributed job keeps a small, idle context on the first GPU.
    return job.is_active is not False and (job.memory_bytes or 0) >= most_memory[job.pid]


def _how_to_join(gpu: Gpu, sample: Sample) -> Message | None:
    """How the user's jobs on this GPU can use a daemon that already runs, if they can."""
    if line := sample.my_export_line:
        return Message(N_("Restart them after `{line}`"), line=line)
    daemon = sample.shared_daemon
    works = daemon and daemon.control_status == "answers" and not daemon.failed_start
    if daemon and works and daemon.serves(gpu) and not daemon.server_blocking(sample.machine.uid):
        return Message(N_("Restart them: new jobs use the shared MPS daemon."))
    return None


def _measured(gpu: Gpu, jobs: list[Process], sample: Sample) -> Sharing:
    """The sums for this GPU, which are the same in each of its runs that has them."""
    known = (run.sharing for run in map(sample.run_of, jobs) if run and run.sharing)
    here = [each for each in known if each.gpu_index == gpu.index and each.mode == TIME_SLICED]
    return max(here, key=lambda each: each.card_throughput or 0, default=Sharing(TIME_SLICED))


@Rule(
    "mps-would-help",
    label=N_("try MPS"),
    explanation=N_(
        "Without MPS, jobs on one GPU take turns and lose time at each switch. MPS is "
        "faster, but it may be no faster than running the jobs one after the other."
    ),
    needs=Needs.GPUS_AND_MPS,
    min_duration_s=DEBOUNCE_S,
    remedy="start-mps",
)
def mps_would_help(sample: Sample) -> Results:
    if reason := _why_unknown(sample):
        yield NotChecked(reason)
        return
    most_memory = _most_memory_by_pid(sample)
    for gpu in sample.working_gpus:
        jobs = [job for job in _my_jobs_outside_mps(gpu, sample) if _works_here(job, most_memory)]
        if len(jobs) < 2 or (gpu.utilization_pct or 0) < _CONTENDED_PCT:
            continue
        measured = _measured(gpu, jobs, sample)
        sliced, served = measured.card_throughput, measured.other_mode_throughput
        if sliced is not None and served is not None and sliced >= max(served, 1):
            continue  # they already run in the way that measured best
        evidence = [Message("{job:job}", job=job) for job in jobs]
        for words, ratio in ((_TIME_SLICED, sliced), (_UNDER_MPS, served)):
            evidence += [] if ratio is None else [Message(words, ratio=ratio)]
        runs = filter(None, map(sample.run_of, jobs))
        if sliced is not None and any(r.sharing and r.sharing.alone_borrowed_from for r in runs):
            evidence.append(Message(N_("a rate alone is borrowed; `gputui jobs` says from where")))
        join = _how_to_join(gpu, sample)
        advice = join or Message(N_("Start MPS, and restart them with its export line."))
        first = min(jobs, key=lambda job: job.start_ticks or 0)
        pid = (run.process if (run := sample.run_of(first)) else first).pid
        if mps_lost := served is not None and served < 1:
            advice = Message(_IN_TURN, pid=pid)
        elif served is None and sliced is not None and sliced < 1:
            advice = Message(_IN_TURN_OR_MPS, pid=pid, advice=advice)
        yield Finding(
            Severity.INFO,
            Message(N_("{count} of your jobs take turns on one GPU"), count=len(jobs)),
            tuple(evidence),
            advice,
            is_fixable=not (join or mps_lost),
            other_label=N_("run in turn") if mps_lost else None,
            gpu=gpu,
        )
