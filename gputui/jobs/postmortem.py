"""What the kernel logged when a job ended. Times are the host's uptime."""

import math
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from gputui.jobs.job_exit import OomReport, OomVerdict
from gputui.model.gpu import Process
from gputui.model.system import KernelEvent
from gputui.probe.procfs import TICKS_PER_S

# A job takes a while to die of its cause, and the kernel's log clock drifts from the uptime.
BEFORE_S = 120.0

_XIDS_OF_ONE_PROCESS = (13, 31, 43)  # these end no other job on the GPU
# At the start only: a line may quote a process's name, which its owner chooses.
_KILL = re.compile(
    r"\[ *(\d{1,12}\.\d+)\] (?:\S+ kernel: )?"
    r"((?:[A-Za-z ]*[Oo]ut of memory[^:]*: )?Killed process (\d{1,9}) .*)"
)


class Span(NamedTuple):
    """The time in which an event may be the cause of a job's end."""

    since_s: float
    until_s: float = math.inf
    # An event that names the job counts for longer, unless the time of its end is exact.
    named_until_s: float = math.inf

    def holds(self, at_s: float) -> bool:
        return self.since_s - BEFORE_S <= at_s <= self.until_s


class OomKill(NamedTuple):
    at_s: float
    line: str
    pid: int


def _kills(log: list[str] | None) -> list[OomKill]:
    return [OomKill(float(m[1]), m[2], int(m[3])) for m in map(_KILL.match, log or ()) if m]


def _started_s(job: Process) -> float:
    """The uptime at the job's start. An earlier line with its pid is about another process."""
    return (job.start_ticks or 0) / TICKS_PER_S - BEFORE_S


def _is_about(processes: Sequence[Process], pid: int | None, at_s: float, span: Span) -> bool:
    own = (each for each in processes if each.pid == pid)
    return any(_started_s(each) <= at_s <= span.named_until_s for each in own)


def own_kill(processes: Sequence[Process], log: list[str] | None, span: Span) -> OomKill | None:
    """The last out-of-memory kill of one of these processes."""
    own = [kill for kill in _kills(log) if _is_about(processes, kill.pid, kill.at_s, span)]
    return own[-1] if own else None


def oom_report(
    processes: Sequence[Process], log: list[str] | None, span: Span, kills: int | None
) -> OomReport:
    """Judges whether the kernel killed a job for lack of RAM. `kills` is its counter's growth."""
    if own := own_kill(processes, log, span):
        return OomReport(OomVerdict.KILLED, (own.line,), kills)
    if others := [kill.line for kill in _kills(log) if span.holds(kill.at_s)]:
        return OomReport(OomVerdict.NEARBY, tuple(others[-3:]), kills)
    lines = None if log is None else ()
    explained = sum(kill.at_s >= _started_s(processes[0]) for kill in _kills(log))
    if kills and kills > explained:
        return OomReport(OomVerdict.POSSIBLE, lines, kills)
    return OomReport(
        OomVerdict.UNKNOWN if log is None and kills is None else OomVerdict.NONE, lines, kills
    )


def _named_pid(event: KernelEvent) -> int | None:
    named = re.search(r"\bpid=(\d{1,9})\b", event.line)
    return int(named[1]) if named else None


def harms(event: KernelEvent, pids: Collection[int | None]) -> bool:
    """Whether an Xid of a GPU can end the job with these pids."""
    return event.xid not in _XIDS_OF_ONE_PROCESS or _named_pid(event) in (None, *pids)


def xids(
    processes: Sequence[Process],
    bus_ids: Collection[str | None],
    events: Iterable[KernelEvent],
    span: Span,
) -> Iterator[KernelEvent]:
    """The Xids that name the job, and those of its GPUs in that span."""
    for event in (each for each in events if each.kind == "xid"):
        has_stamp = re.fullmatch(r"\d+\.\d+", event.uptime_stamp)
        at_s = event.uptime_s if has_stamp else -BEFORE_S - 1
        first_s = at_s - (event.last_at - event.first_at)
        is_its_gpu = event.bus_id in bus_ids
        if (is_its_gpu and span.holds(at_s)) or _is_about(processes, _named_pid(event), at_s, span):
            yield event
        elif is_its_gpu and has_stamp and span.holds(first_s):
            # It happened again later, and only the later line is kept.
            yield replace(event, count=1, last_at=event.first_at, line="", uptime_stamp="")
