"""Asks a host how jobs have ended: when, with what status, with what last lines, and why."""

import asyncio
import contextlib
import math
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

from gputui.doctor.xids.events import since_boot
from gputui.jobs import final_log, postmortem
from gputui.jobs.final_log import FinalLog, Limits
from gputui.jobs.inspector import (
    HostVitals,
    Inspector,
    JobOutput,
    LaunchEnd,
    NoOutput,
    NoOutputReason,
)
from gputui.jobs.job_exit import ExitEvidence, JobExit, OomVerdict, TimeSource
from gputui.jobs.last_seen import Bookmark, LastSeen
from gputui.jobs.postmortem import Span
from gputui.model.errors import GputuiError
from gputui.model.progress import RunProgress
from gputui.model.sample import Sample
from gputui.monitor.fleet import Fleet
from gputui.probe.procfs import TICKS_PER_S

_FRESH_SAMPLE_S = 10.0
_CLOCK_SLACK_S = 2.0  # the server's times come in whole seconds
_LAST_SEEN_SLACK_S = 30.0  # a Sample may list a job that is already dying
_AFTER_END_S = 10.0  # the driver may log a fault just after the job has died of it
_AFTER_LAST_WRITE_S = 120.0  # a job that is killed prints nothing more
_LONGEST_SPAN_S = 600.0  # if the time of its end is less certain, no event is "at that time"


class Ended(NamedTuple):
    seen: LastSeen
    evidence: ExitEvidence
    noticed_at: float
    reused: Collection[tuple[str | None, int]] = ()  # files of later runs, by path and inode


class _Clocks(NamedTuple):
    """Converts between the client's clock and the server's, by one moment that both have read."""

    now: float
    vitals: HostVitals

    def uptime_s(self, at: float) -> float:
        return (self.vitals.uptime_s or 0) - (self.now - at)

    def at_uptime(self, uptime_s: float) -> float:
        return self.now - ((self.vitals.uptime_s or 0) - uptime_s)

    @property
    def server_is_ahead_s(self) -> float:
        return 0.0 if self.vitals.server_time is None else self.vitals.server_time - self.now


async def examine(
    fleet: Fleet, host: str, inspector: Inspector, vitals: HostVitals, cases: Sequence[Ended]
) -> list[JobExit]:
    """A report for each case. `vitals` must be new. What cannot be read is left unknown."""
    reader = _FileReader(host, inspector, _Clocks(fleet.clock(), vitals))
    # The files come first, because the next run may write to them.
    exits = [await reader.report(case) for case in cases]
    kernel_lines = None
    with contextlib.suppress(GputuiError, TimeoutError):
        kernel_lines = await inspector.oom_lines()
        async with asyncio.timeout(_FRESH_SAMPLE_S):
            while (await fleet.fresh_sample(host)).is_early:  # the kernel log has a slow clock
                await asyncio.sleep(0.2)
    sample = fleet.states[host].sample or Sample(reader.clocks.now)
    return [
        _with_causes(job_exit, case.seen, sample, reader.clocks, kernel_lines)
        for job_exit, case in zip(exits, cases, strict=True)
    ]


class _FileReader:
    def __init__(self, host: str, inspector: Inspector, clocks: _Clocks) -> None:
        self.clocks = clocks
        self._host = host
        self._inspector = inspector
        self._hung: set[tuple[str, ...]] = set()  # each try on such a disk would take seconds

    async def report(self, case: Ended) -> JobExit:
        seen = case.seen
        job_exit = JobExit(
            self._host,
            seen.process,
            tuple(sorted({gpu.index for gpu in seen.gpus})),
            case.evidence,
            min(seen.at, case.noticed_at),  # the client's clock may have been set back
            case.noticed_at,
            progress=seen.progress,
            member_pids=tuple(each.pid for each in seen.members if each.pid),
        )
        if case.evidence is ExitEvidence.REBOOTED and self.clocks.vitals.uptime_s is not None:
            booted_at = self.clocks.at_uptime(0)
            if job_exit.last_seen_at < booted_at <= case.noticed_at:
                job_exit = replace(job_exit, booted_at=booted_at)
        launch, bookmarks = await self._launch_end(seen)
        logs = [await self._log(case, each, job_exit.booted_at) for each in bookmarks]
        if not seen.launch_folder:
            logs = _with_streams_together(logs, bookmarks)
        job_exit = replace(job_exit, logs=tuple(log.last_lines for log in logs))
        if final := _final_progress(logs, seen.progress):
            job_exit = replace(job_exit, progress=final, progress_is_final=True)
        if launch and launch.exit_status is not None:
            # It had ended by itself, whatever has happened to the host since.
            job_exit = replace(
                job_exit, exit_status=launch.exit_status, evidence=ExitEvidence.EXITED
            )
            return self._timed(job_exit, launch.ended_at, TimeSource.STATUS_FILE)
        written_at = max((log.written_at for log in logs if log.written_at), default=None)
        if job_exit.was_seen_to_end and not written_at:
            return job_exit
        return self._timed(job_exit, written_at, TimeSource.LAST_WRITE)

    def _timed(self, job_exit: JobExit, server_time: float | None, source: TimeSource) -> JobExit:
        at = server_time and server_time - self.clocks.server_is_ahead_s
        return _with_time(job_exit, at, source)

    async def _launch_end(self, seen: LastSeen) -> tuple[LaunchEnd | None, list[Bookmark]]:
        """Its exit status, and its bookmarks with one for its log."""
        bookmarks = list(seen.bookmarks)
        if not (folder := seen.launch_folder):
            return None, bookmarks or [Bookmark(JobOutput(why_unreadable=NoOutputReason.ENDED))]
        log = JobOutput(path=f"{folder}/log")
        own = next((each for each in bookmarks if each.output.path == log.path), Bookmark(log))
        launch = None
        try:
            if _disk(log) in self._hung:
                raise NoOutput(NoOutputReason.HUNG)
            launch = await self._inspector.launch_end(folder)
            log = replace(log, inode=launch.log_inode)
        except NoOutput as refusal:
            log = log.unreadable(refusal.reason)
        except GputuiError:
            log = log.unreadable(NoOutputReason.UNREACHABLE)
        # The job sees another path if the home folder is behind a link.
        others = (b for b in bookmarks if b is not own and not b.output.inode == log.inode != 0)
        return launch, [Bookmark(log, lines=own.lines), *others]

    async def _log(self, case: Ended, bookmark: Bookmark, booted_at: float | None) -> FinalLog:
        output, folder = bookmark.output, case.seen.launch_folder
        is_private = bool(folder) and output.path == f"{folder}/log"
        if not output.why_unreadable and _disk(output) in self._hung:
            return final_log.remembered(bookmark, NoOutputReason.HUNG)
        if case.evidence is ExitEvidence.REBOOTED:
            limits = Limits(0, booted_at and booted_at + self.clocks.server_is_ahead_s)
        else:
            limits = Limits(self.clocks.uptime_s(case.seen.at) * TICKS_PER_S)
        log = await final_log.read(
            self._inspector, case.seen, bookmark, limits, is_private=is_private
        )
        reason = log.last_lines.output.why_unreadable
        if reason is NoOutputReason.HUNG:
            self._hung.add(_disk(output))
        if not (reason or is_private) and (output.path, output.inode) in case.reused:
            return final_log.remembered(bookmark, NoOutputReason.REUSED)
        return log


def _with_streams_together(logs: list[FinalLog], bookmarks: list[Bookmark]) -> list[FinalLog]:
    """A later run that has taken the file of stdout has that of stderr too, and the reverse."""
    streams = [log.last_lines.output for log in logs if log.last_lines.output.streams]
    taken = NoOutputReason.OVERWRITTEN, NoOutputReason.REUSED
    if not any(output.why_unreadable in taken for output in streams):
        return logs
    return [
        final_log.remembered(bookmark, NoOutputReason.REUSED)
        if bookmark.output.streams and not log.last_lines.output.why_unreadable
        else log
        for log, bookmark in zip(logs, bookmarks, strict=True)
    ]


def _final_progress(logs: list[FinalLog], last: RunProgress | None) -> RunProgress | None:
    """Of several logs, the one that has the steps that were last seen wins."""
    found = [log.progress for log in logs if log.progress]
    total = last and last.total_steps
    return max(found, key=lambda p: (p.total_steps == total, p.step is not None), default=None)


def _disk(output: JobOutput) -> tuple[str, ...]:
    """The start of its path, which is a guess at its mount point, such as /mnt/nas."""
    return tuple((output.path or "").split("/")[:-1][:3])


def _with_time(job_exit: JobExit, at: float | None, source: TimeSource) -> JobExit:
    """A time is of no use if the job lived after it, or if a file server's clock is wrong."""
    earliest, latest = job_exit.last_seen_at, job_exit.ended_before
    early_s = _CLOCK_SLACK_S if source is TimeSource.LAST_WRITE else _LAST_SEEN_SLACK_S
    if at is None or not earliest - early_s <= at <= latest + _CLOCK_SLACK_S:
        return job_exit
    return replace(job_exit, ended_at=min(max(at, earliest), latest), ended_at_source=source)


def _latest_cause_at(job_exit: JobExit) -> float | None:
    """The latest time of an event that may have ended it. None if that is too uncertain."""
    latest = job_exit.ended_before + _AFTER_END_S
    if job_exit.ended_at is None:
        is_short = job_exit.ended_before - job_exit.last_seen_at <= _LONGEST_SPAN_S
        return latest if is_short else None
    is_exact = job_exit.ended_at_source is not TimeSource.LAST_WRITE
    return min(job_exit.ended_at + (_AFTER_END_S if is_exact else _AFTER_LAST_WRITE_S), latest)


def _with_causes(
    job_exit: JobExit, seen: LastSeen, sample: Sample, clocks: _Clocks, oom_lines: list[str] | None
) -> JobExit:
    if job_exit.evidence is ExitEvidence.REBOOTED or job_exit.booted_at:
        return _with_earlier_xids(job_exit, seen, sample, clocks)
    processes = (seen.process, *seen.members)
    is_exact = job_exit.ended_at_source is TimeSource.STATUS_FILE
    named_until = ((is_exact and job_exit.ended_at) or job_exit.noticed_at) + _AFTER_END_S
    whole = Span(clocks.uptime_s(job_exit.last_seen_at), *[clocks.uptime_s(named_until)] * 2)
    kill = postmortem.own_kill(processes[:1], oom_lines, whole)
    if kill and not is_exact:
        job_exit = _with_time(job_exit, clocks.at_uptime(kill.at_s), TimeSource.KERNEL_LOG)
    until = _latest_cause_at(job_exit)
    span = whole._replace(until_s=-math.inf if until is None else clocks.uptime_s(until))
    near_its_end = span._replace(
        since_s=clocks.uptime_s(job_exit.ended_at or job_exit.last_seen_at)
    )
    before, after = seen.oom_kills, clocks.vitals.oom_kills
    kills = None if before is None or after is None else max(after - before, 0)
    oom = postmortem.oom_report(processes, oom_lines, near_its_end, kills)
    if job_exit.exit_status == 0 and oom.verdict is not OomVerdict.KILLED:
        oom = replace(oom, verdict=OomVerdict.NONE, lines=oom.lines and ())
    logged, bus_ids = since_boot(sample), {gpu.bus_id for gpu in seen.gpus}
    if not (logged or (sample.system and sample.system.kernel_log)):
        return replace(job_exit, oom=oom)
    if not job_exit.was_seen_to_end:  # in hours, other jobs have faults of their own
        logged = tuple(event for event in logged if postmortem.harms(event, seen.pids))
    xids = tuple(postmortem.xids(processes, bus_ids, logged, span))
    possible = postmortem.xids(processes, bus_ids, logged, whole) if until is None else ()
    others = tuple(event for event in possible if event not in xids)
    return replace(job_exit, oom=oom, xids=xids, possible_xids=others)


def _with_earlier_xids(
    job_exit: JobExit, seen: LastSeen, sample: Sample, clocks: _Clocks
) -> JobExit:
    """The log of the previous boot has only the server's wall clock."""
    if sample.system is None or sample.system.earlier_boot is None:
        return job_exit
    until, ahead_s = _latest_cause_at(job_exit), clocks.server_is_ahead_s
    span = Span(job_exit.last_seen_at + ahead_s, (until or job_exit.ended_before) + ahead_s)
    bus_ids = {gpu.bus_id for gpu in seen.gpus}
    found = tuple(
        event
        for event in sample.system.earlier_boot
        if event.kind == "xid" and event.bus_id in bus_ids and span.holds(event.last_at)
    )
    return replace(job_exit, xids=found if until else (), possible_xids=() if until else found)
