"""What a simulated server answers when it is asked about a job and its output."""

from collections.abc import Collection, Sequence

from gputui.demo.lab import SimulatedHost
from gputui.demo.parts import SimulatedJob
from gputui.demo.runs import output as printed
from gputui.demo.runs.listing import TERMINAL
from gputui.demo.simulation import process_of
from gputui.demo.training import Training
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
)
from gputui.model.gpu import Process
from gputui.monitor.fleet import Host

_UPTIME_S = 1_500_000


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

    async def outputs(self, job: Process) -> tuple[JobOutput, ...]:
        if not (known := self._jobs.get(job.pid)):
            return (JobOutput(why_unreadable=NoOutputReason.ENDED),)
        if known.user != MY_NAME:
            return (JobOutput(why_unreadable=NoOutputReason.OTHER_USER),)
        if not known.training:
            return (JobOutput(path=TERMINAL, why_unreadable=NoOutputReason.TERMINAL),)
        return (JobOutput(path=self._host.server.log_of(known), inode=known.pid),)

    async def read(self, job: Process, output: JobOutput, start: int) -> LogChunk:
        training, steps = self._writer_of(output)
        size = printed.size_after(steps)
        start = max(start, size - MAX_BYTES)
        return LogChunk(start, printed.part(training, range(start, size)), job.pid in self._jobs)

    async def excerpts(self, output: JobOutput, ranges: Sequence[range]) -> LogExcerpts:
        training, steps = self._writer_of(output)
        size = printed.size_after(steps)
        parts = (range(each.start, min(each.stop, size)) for each in ranges)
        return LogExcerpts([printed.part(training, each) for each in parts])

    async def launch_end(self, folder: str) -> LaunchEnd:
        raise NoOutput(NoOutputReason.GONE)

    async def oom_lines(self) -> list[str] | None:
        return []

    def close(self) -> None:
        """It holds nothing open."""

    def _writer_of(self, output: JobOutput) -> tuple[Training, int]:
        """The loop that prints to this log, and how many steps it has made."""
        server = self._host.server
        for job in (*server.jobs, *server.ended):
            if job.training and server.log_of(job) == output.path:
                return job.training, job.training.steps_at(self._host.elapsed_s)
        raise NoOutput(NoOutputReason.GONE)
