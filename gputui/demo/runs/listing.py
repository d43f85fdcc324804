"""Lists a simulated server's runs with the ends of their outputs, as the probe does."""

from dataclasses import replace

from gputui.demo.parts import SimulatedJob, SimulatedLaunch, SimulatedServer
from gputui.demo.runs.output import Log
from gputui.demo.simulation import process_of
from gputui.demo.users import MY_NAME
from gputui.model.gpu import Process
from gputui.model.launch import Launch
from gputui.model.run import Run
from gputui.model.run_output import RunOutput
from gputui.model.sample import Sample
from gputui.probe.mps import SERVER

_TAIL_BYTES = 3 << 10
TERMINAL = "/dev/pts/3"


def with_runs(sample: Sample, server: SimulatedServer, at_s: float) -> Sample:
    runs = _runs(server, at_s, now := sample.taken_at)
    launches = _launches(server, at_s)
    return replace(sample, runs=runs, launches=launches, server_time=now if runs else None)


def _runs(server: SimulatedServer, at_s: float, now: float) -> tuple[Run, ...]:
    groups: dict[SimulatedJob | int, dict[int, SimulatedJob]] = {}
    for job in server.jobs:
        if job.user == MY_NAME and job.command != SERVER:
            groups.setdefault(job.launcher or job.pid, {})[job.pid] = job
    return tuple(_run(server, list(jobs.values()), at_s, now) for jobs in groups.values())


def _launches(server: SimulatedServer, at_s: float) -> tuple[Launch, ...]:
    def listed(launch: SimulatedLaunch) -> Launch:
        job, awaited = launch.job, () if launch.has_started else launch.awaited
        started = process_of(job, round(at_s))
        return Launch(
            replace(started, kind=None, memory_bytes=None, gpu_pct=None, cpu_pct=None),
            launch.devices,
            after_pid=awaited[0].pid if awaited else None,
            awaited=tuple(each.stored_identity for each in awaited),
            folder=job.run_folder,
        )

    return tuple(map(listed, server.launches))


def _run(server: SimulatedServer, jobs: list[SimulatedJob], at_s: float, now: float) -> Run:
    first = jobs[0]
    return Run(
        process_of(first.launcher or first, round(at_s)),
        tuple(Process(job.pid, start_ticks=job.pid) for job in jobs),
        (_output(server, first, at_s, now),),
    )


def _output(server: SimulatedServer, job: SimulatedJob, at_s: float, now: float) -> RunOutput:
    if not job.training:
        return RunOutput("stream", TERMINAL, why_unreadable="terminal")
    log = Log(job, at_s)
    written_at = now - at_s + log.written_s
    if job.tmux_pane:
        return RunOutput("tmux", job.tmux_pane, text=log.in_a_pane(), written_at=written_at)
    tail = log.part(range(max(log.size - _TAIL_BYTES, 0), log.size))
    return RunOutput(
        "stream",
        server.log_of(job),
        text=tail.decode(errors="surrogateescape"),
        inode=job.pid,
        size_bytes=log.size,
        written_at=written_at,
        is_unbuffered=True,
    )
