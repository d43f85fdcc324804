"""A GPU that waits for a job's data loaders, or for its disk."""

from collections.abc import Iterator

from gputui.doctor.finding import Finding, Needs, Results, Rule, Severity
from gputui.i18n.text import N_, Message
from gputui.model.sample import Sample
from gputui.model.starvation import Starvation

_ALL_BUSY_PCT = 90
_FASTER_DISK = N_("Put its data on a local SSD, or pack many small files into a few large ones.")
_FREE_CPUS = N_(
    "More loaders would find no free CPU. Prepare the data in advance or on the GPU, or use "
    "another host."
)
_MORE_LOADERS = N_("Give it more loader processes (`num_workers`), or prepare the data in advance.")


def _evidence(starved: Starvation) -> Iterator[Message]:
    idle = N_("its GPU was idle for {percent}% of the last {time:duration} of its work")
    yield Message(idle, percent=starved.idle_pct, time=starved.span_s)
    if busy := starved.loaders.busy:
        words = N_("loader processes at full CPU: {count} of {total}")
        yield Message(words, count=busy, total=starved.loaders.working)
    if waiting := starved.loaders.on_disk:
        yield Message(N_("processes that wait for the disk: {count}"), count=waiting)
    if (starved.host_cpu_pct or 0) >= _ALL_BUSY_PCT:
        yield Message(N_("the host's CPUs are {percent}% busy"), percent=starved.host_cpu_pct)


@Rule(
    "gpu-starved",
    label=N_("starved"),
    explanation=N_(
        "The job cannot prepare data as fast as the GPU uses it, so a faster GPU would not help."
    ),
    needs=Needs.GPUS,
)
def gpu_starved(sample: Sample) -> Results:
    for run in sample.runs or ():
        if (starved := run.starvation) is None or not (gpus := sample.gpus_of(run)):
            continue
        if starved.loaders.on_disk >= starved.loaders.busy:
            summary, advice = N_("Your job's GPU waits for the disk"), _FASTER_DISK
        else:
            summary = N_("Your job's GPU waits for its data loaders")
            advice = _FREE_CPUS if (starved.host_cpu_pct or 0) >= _ALL_BUSY_PCT else _MORE_LOADERS
        yield Finding(
            Severity.INFO,
            Message(summary),
            (Message("{job:job}", job=run.process), *_evidence(starved)),
            Message(advice),
            subject=run.process.stored_identity,
            gpu=gpus[0],
        )
