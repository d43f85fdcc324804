"""What a simulated server answers when it is asked about a job and its output."""

from collections.abc import Collection, Sequence

from gputui.demo.lab import SimulatedHost
from gputui.demo.parts import SimulatedGpu, SimulatedJob
from gputui.demo.runs.listing import TERMINAL
from gputui.demo.runs.output import Log
from gputui.demo.simulation import process_of
from gputui.demo.users import MY_NAME
from gputui.jobs.inspector import (
    MAX_BYTES,
    HostVitals,
    JobOutput,
    LaunchEnd,
    LogChunk,
    LogExcerpts,
    NoOutput,
    NoOutputReason,
    PathKind,
    ProcessImage,
)
from gputui.model.gpu import Process
from gputui.monitor.fleet import Host
from gputui.probe.launches import COMMAND_VARIABLE, DIR_VARIABLE
from gputui.probe.mps import DEVICES_VARIABLE

_UPTIME_S = 1_500_000


def _is_on(gpu: SimulatedGpu, leader: SimulatedJob) -> bool:
    return any(leader in (job, job.launcher) for job in gpu.jobs)


class SimulatedInspector:
    def __init__(self, host: Host) -> None:
        assert isinstance(host.link, SimulatedHost)
        self._host = host.link

    @property
    def _jobs(self) -> dict[int | None, SimulatedJob]:
        return self._host.server.processes

    async def vitals(self, pids: Collection[int]) -> HostVitals:
        return HostVitals("", _UPTIME_S, 0, {pid: pid for pid in pids if pid in self._jobs})

    async def process(self, pid: int) -> Process | None:
        return process_of(self._jobs[pid], 0) if pid in self._jobs else None

    async def image(self, job: Process, *, of_parent: bool) -> ProcessImage:
        if not (known := self._jobs.get(job.pid)):
            raise NoOutput(NoOutputReason.ENDED)
        used = (at for at, gpu in enumerate(self._host.server.gpus) if _is_on(gpu, known))
        environment = {DEVICES_VARIABLE: ",".join(map(str, used))}
        if of_parent:
            environment = {COMMAND_VARIABLE: known.command, DIR_VARIABLE: known.cwd or ""}
        return ProcessImage(tuple(known.command.split(" ")), environment, known.cwd or "")

    async def paths(self, job: Process, paths: Sequence[str]) -> list[PathKind]:
        return [PathKind.ITS_PROGRAM] * len(paths)

    async def outputs(self, job: Process) -> tuple[JobOutput, ...]:
        if not (known := self._jobs.get(job.pid)):
            return (JobOutput(why_unreadable=NoOutputReason.ENDED),)
        if known.user != MY_NAME:
            return (JobOutput(why_unreadable=NoOutputReason.OTHER_USER),)
        # A launcher shows what its first rank prints.
        known = next((each for each in self._host.server.jobs if each.launcher == known), known)
        if not known.training:
            return (JobOutput(path=TERMINAL, why_unreadable=NoOutputReason.TERMINAL),)
        if known.tmux_pane:
            return (JobOutput(path=TERMINAL, pane=known.tmux_pane),)
        return (JobOutput(path=self._host.server.log_of(known), inode=known.pid),)

    async def read(self, job: Process, output: JobOutput, start: int) -> LogChunk:
        log = self._log(output)
        if output.pane:
            return LogChunk(0, log.in_a_pane().encode(), job.pid in self._jobs)
        start = max(start, log.size - MAX_BYTES)
        return LogChunk(start, log.part(range(start, log.size)), job.pid in self._jobs)

    async def excerpts(self, output: JobOutput, ranges: Sequence[range]) -> LogExcerpts:
        log = self._log(output)
        written_at = self._host.began_at + log.written_s
        return LogExcerpts([log.part(each) for each in ranges], written_at)

    async def launch_end(self, folder: str) -> LaunchEnd:
        for job in self._host.server.ended_jobs:
            if job.run_folder == folder and job.end:
                return LaunchEnd(job.pid, job.end.exit_status, self._host.began_at + job.end.at_s)
        raise NoOutput(NoOutputReason.GONE)

    async def oom_lines(self) -> list[str] | None:
        return []

    def close(self) -> None:
        """It holds nothing open."""

    def _log(self, output: JobOutput) -> Log:
        server = self._host.server
        for job in (*server.processes.values(), *server.ended_jobs):
            if job.tmux_pane == output.pane if output.pane else server.log_of(job) == output.path:
                return Log(job, self._host.elapsed_s)
        raise NoOutput(NoOutputReason.GONE)
