"""How fast simulated runs go while they share a GPU."""

from dataclasses import replace

from gputui.demo.parts import SimulatedGpu, SimulatedJob, SimulatedServer

# The script: an epoch of 23 minutes alone takes 69 beside a twin, and 45 under MPS.
_ALONE_MIN, _TIME_SLICED_MIN, _MPS_MIN = 23, 69, 45


def _share(gpu: SimulatedGpu) -> float:
    """The rate of each of the GPU's jobs, as a fraction of its rate alone."""
    working = [job for job in gpu.jobs if job.load_pct]
    if len(working) < 2:
        return 1.0
    under_mps = all(job.kind == "M+C" for job in working)
    return 2 * _ALONE_MIN / (_MPS_MIN if under_mps else _TIME_SLICED_MIN) / len(working)


def after_change(before: SimulatedServer, after: SimulatedServer, at_s: float) -> SimulatedServer:
    """Stops the loops of the jobs that have ended, and adjusts the pace of the others."""
    living = {job.pid for job in after.jobs}
    ended = (
        replace(job, training=job.training and job.training.with_rate(0, at_s))
        for job in before.jobs
        if job.pid not in living
    )
    return paced(replace(after, ended=(*after.ended, *ended)), at_s)


def paced(server: SimulatedServer, at_s: float) -> SimulatedServer:
    """Gives each run, from this time on, the rate that suits the present company on its GPU."""

    def paced_job(job: SimulatedJob, share: float) -> SimulatedJob:
        if not (training := job.training):
            return job
        if training.stretches and not training.stretches[-1].steps_per_s:
            return job  # it hangs
        from_s = at_s if training.stretches else -job.age_s
        return replace(job, training=training.with_rate(share * training.alone_steps_per_s, from_s))

    gpus = (
        replace(gpu, jobs=tuple(paced_job(job, _share(gpu)) for job in gpu.jobs))
        for gpu in server.gpus
    )
    return replace(server, gpus=tuple(gpus))
