"""How fast simulated runs go while they share a GPU."""

from dataclasses import replace

from gputui.demo.parts import SimulatedEnd, SimulatedGpu, SimulatedJob, SimulatedServer

# The script: an epoch of 23 minutes alone takes 69 beside a twin, and 45 under MPS.
_ALONE_MIN, _TIME_SLICED_MIN, _MPS_MIN = 23, 69, 45
_TERMINATED = 143  # the exit status after SIGTERM


def after_change(before: SimulatedServer, after: SimulatedServer, at_s: float) -> SimulatedServer:
    """Stops the loops of the jobs that have ended, and adjusts the pace of the others."""
    accounted_for = after.living | {job.pid for job in after.ended}
    ended = (_ended(job, at_s) for job in before.processes.values() if job.pid not in accounted_for)
    return paced(replace(after, ended=(*after.ended, *ended)), at_s)


def paced(server: SimulatedServer, at_s: float) -> SimulatedServer:
    """Gives each run, from this time on, the rate that suits its present neighbours."""
    shares: dict[int, float] = {}  # a run on several GPUs goes at the pace of its slowest
    for gpu in server.gpus:
        for job in gpu.jobs:
            run = (job.launcher or job).pid
            shares[run] = min(shares.get(run, 1.0), _share(gpu, job))

    def paced_job(job: SimulatedJob) -> SimulatedJob:
        if not (training := job.training) or training.has_stopped:
            return job
        rate = shares[(job.launcher or job).pid] * training.alone_steps_per_s
        from_s = at_s if training.stretches else -job.age_s
        return replace(job, training=training.with_rate(rate, from_s))

    gpus = (replace(gpu, jobs=tuple(map(paced_job, gpu.jobs))) for gpu in server.gpus)
    return replace(server, gpus=tuple(gpus))


def _share(gpu: SimulatedGpu, job: SimulatedJob) -> float:
    """The job's rate on this GPU, as a fraction of its rate alone."""
    working = [each for each in gpu.jobs if each.load_pct and each.gpu_instance == job.gpu_instance]
    if len(working) < 2:
        return 1.0
    under_mps = all(each.kind == "M+C" for each in working)
    return 2 * _ALONE_MIN / (_MPS_MIN if under_mps else _TIME_SLICED_MIN) / len(working)


def _ended(job: SimulatedJob, at_s: float) -> SimulatedJob:
    if not (training := job.training) or not training.stretches:
        return replace(job, training=None, end=SimulatedEnd(at_s, _TERMINATED))
    status = 0 if training.is_over(at_s) else _TERMINATED
    return replace(job, training=training.with_rate(0, at_s), end=SimulatedEnd(at_s, status))
