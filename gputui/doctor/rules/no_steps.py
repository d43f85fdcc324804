"""A run of the user's that has stopped making steps."""

from collections.abc import Iterator

from gputui.doctor.finding import Finding, Results, Rule, Severity
from gputui.i18n.text import N_, Message
from gputui.model.gpu import Gpu, Process
from gputui.model.progress import RunProgress
from gputui.model.sample import Sample
from gputui.probe.stalls import STOPPED, TRACED

PAUSE_FACTOR = 3  # times the longest pause that the run has come back from
# A first validation or checkpoint is longer than any pause before it. So a run that may be at
# work gets much more time than one that is seen to wait.
MIN_WAITING_S, MIN_WORKING_S = 120, 3600
ACTIVE_FOR_S = 90  # after it has printed or written something. Writes are counted once a minute
_ASLEEP_CPU_PCT = 10
_SPINNING_PCT = 95
_SPINNING_POWER = 0.6  # of what the GPUs drew while the run made steps

_ASLEEP = N_(
    "It waits for something, such as a data loader, a lock or the network. "
    "`py-spy dump --pid {pid}` shows where, if you may run that. If it does not go on, end it and "
    "resume from a checkpoint."
)
_SPINNING = N_(
    "Its GPUs probably wait for a rank that has died or has taken another path. Look for an error "
    "in each rank's log, and for an Xid. Then end it and resume from a checkpoint."
)
_WORKING = N_(
    "It may still be at work, as in a long validation that prints nothing. "
    "`py-spy dump --pid {pid}` shows what it does, if you may run that."
)


def _is_asleep(jobs: list[Process]) -> bool:
    return bool(jobs) and all(j.cpu_pct is not None and j.cpu_pct < _ASLEEP_CPU_PCT for j in jobs)


def _spinning_power_w(gpus: tuple[Gpu, ...], progress: RunProgress) -> float | None:
    """The GPUs' power, if they read busy at low power, as they do in a hung collective."""
    if not gpus or any(g.power_w is None or (g.utilization_pct or 0) < _SPINNING_PCT for g in gpus):
        return None
    power_w = sum(gpu.power_w or 0 for gpu in gpus)
    return power_w if power_w < _SPINNING_POWER * (progress.stepping_power_w or 0) else None


def _history(progress: RunProgress) -> Iterator[Message]:
    if progress.step is None:
        yield Message(N_("its last epoch was {epoch}"), epoch=progress.epoch)
    else:
        yield Message(N_("its last step was {step}"), step=progress.step)
    pause_s = max(progress.longest_pause_s or 0, 1)
    yield Message(N_("gputui had seen it pause for {time:duration} at most"), time=pause_s)


@Rule(
    "job-stalled",
    label=N_("job stalled"),
    explanation=N_("The job keeps its GPU, and will probably not finish by itself."),
    min_duration_s=10,  # one reading of a job's CPU or of a GPU's power proves little
)
def job_stalled(sample: Sample) -> Results:
    if (now := sample.server_time) is None:
        return
    for run in sample.runs or ():
        if (progress := run.progress) is None or progress.quiet_since is None:
            continue
        quiet_s = now - progress.quiet_since
        if quiet_s < max(MIN_WAITING_S, PAUSE_FACTOR * (progress.longest_pause_s or 0)):
            continue
        gpus = sample.gpus_of(run)
        jobs = [job for gpu in gpus for job in gpu.jobs if run.includes(job)]
        if any(job.stall and job.stall.state in (STOPPED, TRACED) for job in jobs):
            continue  # `job-stopped` says so
        is_active = progress.active_at is not None and now - progress.active_at < ACTIVE_FOR_S
        may_judge = not is_active and sample.driver.error is None  # or the figures are old
        evidence = list(_history(progress))
        if may_judge and (power_w := _spinning_power_w(gpus, progress)) is not None:
            sentence = N_("its GPUs read busy at {power:watts}, and drew {usual:watts} at work")
            evidence.append(Message(sentence, power=power_w, usual=progress.stepping_power_w))
            advice = _SPINNING
        elif may_judge and _is_asleep(jobs) and not progress.is_buffered:
            evidence.append(Message(N_("it uses next to no CPU, and prints and writes nothing")))
            advice = _ASLEEP
        elif quiet_s >= MIN_WORKING_S:
            advice = _WORKING
        else:
            continue
        yield Finding(
            Severity.WARNING,
            Message(
                N_("{job:job} has made no step for {time:duration}"), job=run.process, time=quiet_s
            ),
            tuple(evidence),
            Message(advice, pid=jobs[0].pid if jobs else run.process.pid),
            subject=run.process.stored_identity,
            occurrence=f"{progress.epoch} {progress.step}",
            gpu=gpus[0] if gpus else None,
        )
