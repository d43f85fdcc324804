"""Which cards a job could have to itself right now."""

from gputui.model.gpu import Gpu
from gputui.model.sample import Sample

# A desktop takes a little of both without making the card busy.
_IDLE_UTILIZATION_PCT = 10
_IDLE_MEMORY_FRACTION = 0.05
_IDLE_MEMORY_BYTES = 1 << 30


def mps_holder(sample: Sample) -> str | None:
    """The other user whose jobs hold a shared MPS daemon, so that mine would wait."""
    for daemon in sample.mps or ():
        # Its servers are hidden with it, but their clients still show on the cards.
        theirs = (job.kind == "M+C" and job.uid != sample.machine.uid for job in sample.jobs)
        if daemon.shared and daemon.pid is None and (daemon.waiting or any(theirs)):
            return "?"
        for server in daemon.servers:
            if daemon.shared and server.user != sample.machine.user and server.clients != ():
                return server.user or "?"
    return None


def is_much(memory_bytes: int, gpu: Gpu) -> bool:
    share = _IDLE_MEMORY_FRACTION * (gpu.memory_total_bytes or 0)
    return memory_bytes > max(_IDLE_MEMORY_BYTES, share)


def is_empty(gpu: Gpu) -> bool:
    if gpu.is_lost or gpu.mig_enabled or gpu.compute_mode == "prohibited":
        return False
    if gpu.processes is None or gpu.utilization_pct is None or gpu.memory_used_bytes is None:
        return False  # unknown is not idle
    return (
        not gpu.jobs
        and gpu.utilization_pct <= _IDLE_UTILIZATION_PCT
        and not is_much(gpu.memory_used_bytes, gpu)
    )


def is_free(gpu: Gpu, sample: Sample) -> bool:
    bad_memory = gpu.uncorrected_errors or gpu.remap_pending or gpu.remap_failed
    healthy = not (sample.driver.problem or gpu.harmful_throttling or bad_memory)
    return healthy and is_empty(gpu) and mps_holder(sample) is None
