"""What a simulated server answers when it is asked about a job and its output."""

import math
import time
from collections.abc import Collection, Sequence

from gputui.demo.lab import SimulatedHost
from gputui.demo.parts import SimulatedJob
from gputui.demo.simulation import process_of
from gputui.demo.users import MY_NAME
from gputui.jobs.inspector import (
    MAX_BYTES,
    HostVitals,
    JobOutput,
    LogChunk,
    LogExcerpts,
    NoOutputReason,
)
from gputui.model.gpu import Process
from gputui.monitor.fleet import Host

_UPTIME_S = 1_500_000
_STEPS, _EARLIER_EPOCHS = 20, 30
_BEGAN_AT = time.monotonic()


def _log(seconds: int) -> bytes:
    """The log after so many seconds. It only ever grows, by a step each second."""
    parts = ["Simulated by gputui --demo\n"]
    for at in range(_EARLIER_EPOCHS * _STEPS + seconds):
        epoch, step = at // _STEPS + 1, at % _STEPS + 1
        loss = 0.4 + 2.5 * math.exp(-at / 400) + 0.02 * math.sin(at)
        bar = ("█" * step).ljust(_STEPS)
        parts.append(f"\repoch {epoch}: {100 * step // _STEPS:3}%|{bar}| loss={loss:.3f}")
        parts.append("\n" * (step == _STEPS))
    return "".join(parts).encode()


class SimulatedInspector:
    def __init__(self, host: Host) -> None:
        assert isinstance(host.link, SimulatedHost)
        self._host = host.link

    @property
    def _jobs(self) -> dict[int | None, SimulatedJob]:
        gpus = self._host.server.gpus
        return {job.pid: job for gpu in gpus for job in (*gpu.jobs, *gpu.holders)}

    async def vitals(self, pids: Collection[int]) -> HostVitals:
        return HostVitals("", _UPTIME_S, 0, {pid: pid for pid in pids if pid in self._jobs})

    async def process(self, pid: int) -> Process | None:
        return process_of(self._jobs[pid], 0) if pid in self._jobs else None

    async def outputs(self, job: Process) -> tuple[JobOutput, ...]:
        if not (known := self._jobs.get(job.pid)):
            return (JobOutput(why_unreadable=NoOutputReason.ENDED),)
        if known.user != MY_NAME:
            return (JobOutput(why_unreadable=NoOutputReason.OTHER_USER),)
        if not known.has_log:
            return (JobOutput(path="/dev/pts/3", why_unreadable=NoOutputReason.TERMINAL),)
        return (JobOutput(path=f"{job.cwd}/{self._host.server.name}-{job.pid}.log"),)

    async def read(self, job: Process, output: JobOutput, start: int) -> LogChunk:
        data = _log(int(time.monotonic() - _BEGAN_AT))
        start = max(start, len(data) - MAX_BYTES)
        return LogChunk(start, data[start:], job.pid in self._jobs)

    async def excerpts(self, output: JobOutput, ranges: Sequence[range]) -> LogExcerpts:
        data = _log(int(time.monotonic() - _BEGAN_AT))
        return LogExcerpts([data[each.start : each.stop] for each in ranges])

    async def oom_lines(self) -> list[str] | None:
        return []

    def close(self) -> None:
        """It holds nothing open."""
