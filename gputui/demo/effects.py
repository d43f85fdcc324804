"""What a Plan's commands do to a simulated server."""

from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Any

from gputui.actions.launch.script import LaunchCommand
from gputui.demo.parts import SimulatedGpu, SimulatedJob, SimulatedServer
from gputui.demo.runs import launching
from gputui.demo.simulation import new_daemon, uuid_of
from gputui.demo.users import MY_NAME, MY_UID
from gputui.model.gpu import Process
from gputui.model.mps import IdleStop, MpsDaemon, MpsLimits
from gputui.probe import mps
from gputui.probe.boot_setup import DROP_IN
from gputui.ssh.command import Command, CommandResult


def apply(server: SimulatedServer, command: Command, new_pid: int, at_s: float) -> SimulatedServer:
    if isinstance(command, LaunchCommand):
        return launching.add(server, command.spec, new_pid, at_s)
    variables = dict(command.env)
    folder = variables.get(mps.PIPE_VARIABLE, mps.DEFAULT_PIPE_DIRS[0])
    match command.argv:
        case (mps.CONTROL, "-d", *options):
            daemon = replace(
                new_daemon(new_pid, "root" if command.sudo else MY_NAME, folder),
                devices=tuple(filter(None, variables.get(mps.DEVICES_VARIABLE, "").split(","))),
                multi_user=mps.MULTI_USER_FLAG in options,
            )
            return replace(server, mps=(*server.mps, daemon))
        case (mps.CONTROL,):
            for line in command.stdin_lines:
                server = _after_control_command(server, folder, line.split())
        case (_, _, _, _, _, mps.IDLE_STOP_NAME, folder, seconds, *_):
            watcher = Process(new_pid, uid=0 if command.sudo else MY_UID, start_ticks=new_pid)
            stop = IdleStop(watcher, int(seconds))
            return _daemon(server, folder, lambda d: replace(d, idle_stops=(*d.idle_stops, stop)))
        case ("sh", "-c", _, "gputui-signal", pid, *_):
            return without(server, {int(pid)})
        case ("sh", "-c", _, "gputui-end-run", _, _, _, *identities):
            return without(server, {int(each.partition("@")[0]) for each in identities})
        case ("nvidia-smi", *arguments):
            return _smi(server, arguments)
        case ("python3", *_):
            return _with_gpu(server, variables[mps.DEVICES_VARIABLE], stuck_busy=False)
        case _:
            return _boot_files(server, command)
    return server


def result_of(server: SimulatedServer, command: Command, new_pid: int) -> CommandResult:
    """The answer to a command that has been applied."""
    if isinstance(command, LaunchCommand):
        return launching.answer(server, new_pid)
    if command.argv[-1].startswith("/dev/nvidia"):
        gpu = server.gpus[int(command.argv[-1].removeprefix("/dev/nvidia"))]
        jobs = gpu.holders + gpu.jobs
        return CommandResult(0, "".join(f"{job.pid} {job.user} {job.command}\n" for job in jobs))
    return CommandResult(0, "100.0\n")


def after_idle_stops(
    server: SimulatedServer, idle_s: Callable[[IdleStop], float]
) -> SimulatedServer:
    for daemon in server.mps:
        if not daemon.known_jobs and any(idle_s(s) > s.after_s for s in daemon.idle_stops):
            server = _after_control_command(server, daemon.pipe_dir or "", ["quit"])
    return server


def _daemon(
    server: SimulatedServer, folder: str, change: Callable[[MpsDaemon], MpsDaemon]
) -> SimulatedServer:
    return replace(server, mps=tuple(change(d) if d.pipe_dir == folder else d for d in server.mps))


def _after_control_command(
    server: SimulatedServer, folder: str, words: list[str]
) -> SimulatedServer:
    def limited(daemon: MpsDaemon) -> MpsDaemon:
        limits, value = daemon.limits or MpsLimits(), words[-1]
        if value[-1] in "MG":
            limits = replace(limits, memory_bytes=int(value[:-1]) << {"M": 20, "G": 30}[value[-1]])
        else:
            limits = replace(limits, threads_pct=float(value))
        servers = tuple(replace(one, limits=limits) for one in daemon.servers)
        return replace(daemon, limits=limits, servers=servers)

    if words[0] == "quit":
        gone = [daemon for daemon in server.mps if daemon.pipe_dir == folder]
        pids = {job.pid for daemon in gone for job in daemon.known_jobs}
        pids |= {one.pid for daemon in gone for one in daemon.servers}
        return without(replace(server, mps=tuple(d for d in server.mps if d not in gone)), pids)
    return _daemon(server, folder, limited) if words[0].startswith("set_default") else server


def without(server: SimulatedServer, pids: Collection[int | None]) -> SimulatedServer:
    def survivors(jobs: tuple[SimulatedJob, ...]) -> tuple[SimulatedJob, ...]:
        """A launcher takes its jobs with it."""
        return tuple(j for j in jobs if j.pid not in pids and (j.launcher or j).pid not in pids)

    def without_jobs(old: SimulatedGpu) -> SimulatedGpu:
        return replace(old, jobs=survivors(old.jobs), holders=survivors(old.holders))

    def daemon(old: MpsDaemon) -> MpsDaemon:
        return replace(
            old,
            waiting=tuple(job for job in old.waiting or () if job.pid not in pids),
            idle_stops=tuple(stop for stop in old.idle_stops if stop.process.pid not in pids),
            servers=tuple(
                replace(one, clients=tuple(c for c in one.clients or () if c.pid not in pids))
                for one in old.servers
            ),
        )

    return replace(
        server,
        gpus=tuple(map(without_jobs, server.gpus)),
        mps=tuple(map(daemon, server.mps)),
        launches=tuple(launch for launch in server.launches if launch.job.pid not in pids),
        mps_orphans=tuple(orphan for orphan in server.mps_orphans if orphan.pid not in pids),
    )


def _with_gpu(server: SimulatedServer, uuid: str, **changes: Any) -> SimulatedServer:
    gpus = enumerate(server.gpus)
    return replace(
        server,
        gpus=tuple(replace(c, **changes) if uuid_of(server, at) == uuid else c for at, c in gpus),
    )


def _smi(server: SimulatedServer, arguments: list[str]) -> SimulatedServer:
    match arguments:
        case [*_, "-pm", state]:
            return replace(server, persistence=state == "1")
        case ["-i", uuid, "-c", mode]:
            return _with_gpu(server, uuid, mode=mode.lower().replace("_", "-"))
        case ["-r", "-i", uuid]:
            return _with_gpu(server, uuid, stuck_busy=False, bad_memory=False)
    return server


def _boot_files(server: SimulatedServer, command: Command) -> SimulatedServer:
    unit, words = server.boot_setup.unit, set(command.argv)
    assert unit
    if DROP_IN in words and command.stdin_lines:
        start = command.stdin_lines[-1].removeprefix("ExecStart=")
        unit = replace(unit, drop_in="\n".join(command.stdin_lines), command=start)
    elif {"rm", DROP_IN} <= words:
        unit = replace(unit, drop_in=None, command=unit.own_command)
    elif words & {"enable", "add-wants", "disable", "rm"}:
        unit = replace(unit, enabled=bool(words & {"enable", "add-wants"}))
    return replace(server, boot_setup=replace(server.boot_setup, unit=unit))
