"""Carries out launches on a simulated server. Whatever the command, a training loop runs."""

import math
from dataclasses import replace

from gputui.actions.launch.script import LaunchSpec, report
from gputui.actions.launch.under_mps import IDLE_STOP_S
from gputui.demo.parts import SimulatedEnd, SimulatedJob, SimulatedLaunch, SimulatedServer
from gputui.demo.simulation import devices_of, new_daemon, process_of
from gputui.demo.training import OUT_OF_MEMORY, Training
from gputui.demo.users import MY_NAME, MY_UID
from gputui.model.gpu import Process
from gputui.model.mps import IdleStop, MpsServer
from gputui.probe.mps import SERVER
from gputui.ssh.command import CommandResult

_ANY_PROGRAM = replace(
    SimulatedJob(0, MY_NAME, "", 7.5, 0, 92, 300),
    training=Training("tqdm", epoch_steps=500, epochs=5, alone_epoch_s=60),
)
# What a launch may need beside its job gets the pids just below that of the job.
_DAEMON, _IDLE_STOP, _SERVER = -3, -2, -1


def add(server: SimulatedServer, spec: LaunchSpec, pid: int, at_s: float) -> SimulatedServer:
    """Adds a launch, which `start_due` then starts."""
    model = _job_like(spec.command.text, server)
    job = replace(
        SimulatedJob(pid, MY_NAME, spec.command.as_typed, model.memory_gib, -math.floor(at_s)),
        load_pct=model.load_pct,
        epoch_s=model.epoch_s,
        training=replace(model.training, stretches=()) if model.training else _ANY_PROGRAM.training,
        folder=spec.site.folder,
        run_folder=spec.run_folder,
    )
    launch = SimulatedLaunch(job, spec.devices, spec.pipe_dir, spec.awaited)
    return replace(server, launches=(*server.launches, launch))


def start_due(server: SimulatedServer, at_s: float) -> SimulatedServer:
    """Starts the launches that have nothing left to wait for."""
    for launch in server.launches:
        if not launch.has_started and not server.living & {each.pid for each in launch.awaited}:
            server = _start(server, launch, at_s)
    return server


def answer(server: SimulatedServer, pid: int) -> CommandResult:
    """What the starter of this launch reports."""
    if pid in server.living:
        return CommandResult(0, report(pid))
    return CommandResult(1, f"{report(pid)}status=1\nlog:\n{OUT_OF_MEMORY}")


def _job_like(command: str, server: SimulatedServer) -> SimulatedJob:
    """A job there that has run the same script, so that a second run behaves as it did."""
    scripts = {word for word in command.split() if word.endswith(".py")}
    mine = (job for job in (*server.jobs, *server.ended_jobs) if job.user == MY_NAME)
    alike = [job for job in mine if scripts & set(job.command.split())]
    same = (job for job in alike if job.command == command)
    return next(same, alike[0] if alike else _ANY_PROGRAM)


def _start(server: SimulatedServer, launch: SimulatedLaunch, at_s: float) -> SimulatedServer:
    job = replace(launch.job, age_s=-math.floor(at_s), kind="M+C" if launch.pipe_dir else "C")
    others = tuple(each for each in server.launches if each is not launch)
    places = [devices_of(server)[uuid] for uuid in launch.devices]
    if not all(_fits(server, job, *place) for place in places):
        failed = replace(job, training=None, end=SimulatedEnd(at_s, 1, OUT_OF_MEMORY))
        return replace(server, launches=others, ended=(*server.ended, failed))
    server = replace(server, launches=(*others, replace(launch, job=job, has_started=True)))
    for index, instance in places:
        server = _with_job(server, index, replace(job, gpu_instance=instance))
    return _under_mps(server, job, launch.pipe_dir, places[0][0]) if launch.pipe_dir else server


def _fits(server: SimulatedServer, job: SimulatedJob, index: int, instance: int | None) -> bool:
    gpu = server.gpus[index]
    held = (each.memory_gib for each in (*gpu.jobs, *gpu.holders) if each.gpu_instance == instance)
    return sum(held) + job.memory_gib <= server.memory_gib / (2 if gpu.mig else 1)


def _with_job(server: SimulatedServer, index: int, job: SimulatedJob) -> SimulatedServer:
    gpus = list(server.gpus)
    gpus[index] = replace(gpus[index], jobs=(*gpus[index].jobs, job))
    return replace(server, gpus=tuple(gpus))


def _under_mps(
    server: SimulatedServer, job: SimulatedJob, pipe_dir: str, index: int
) -> SimulatedServer:
    daemon = next((each for each in server.mps if each.pipe_dir == pipe_dir), None)
    if daemon is None:  # a launch that has waited starts the daemon by itself
        watcher = Process(job.pid + _IDLE_STOP, uid=MY_UID, start_ticks=job.pid + _IDLE_STOP)
        daemon = replace(
            new_daemon(job.pid + _DAEMON, MY_NAME, pipe_dir),
            idle_stops=(IdleStop(watcher, IDLE_STOP_S),),
        )
    if daemon.servers:
        serving = daemon.servers[0]
    else:
        pid = job.pid + _SERVER
        serving = MpsServer(pid, MY_NAME, (), MY_UID, pid, daemon.limits)
        server = _with_job(server, index, SimulatedJob(pid, MY_NAME, SERVER, 0.03, job.age_s))
    client = process_of(job, -job.age_s)
    serving = replace(serving, clients=(*(serving.clients or ()), client))
    others = (each for each in server.mps if each.pipe_dir != pipe_dir)
    return replace(server, mps=(*others, replace(daemon, servers=(serving,))))
