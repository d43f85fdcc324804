"""Judges whether a job has failed. Linux tells a process's exit status only to its parent."""

import re
from collections.abc import Iterator

from gputui.jobs.job_exit import ExitEvidence, JobExit, LastLines, OomVerdict
from gputui.jobs.postmortem import harms

_RANK = r"(\[rank\d+\]: ?)?"
_EXCEPTION = re.compile(rf"{_RANK}(\w+\.)*(\w*(Error|Exception)|KeyboardInterrupt)(:|$)")
_TRACEBACK = re.compile(rf'{_RANK} +File ".*", line \d+')
_CHAINED = re.compile("During handling of the above exception|The above exception was")
_TORCHRUN_SUMMARY = "Root Cause (first observed failure):"
_LINES_AFTER_EXCEPTION = 8  # CUDA's errors go on with advice, and NCCL warns as it exits


def has_failed(job_exit: JobExit) -> bool:
    """By its exit status, or else by the host's restart, the kernel log and its own log."""
    if job_exit.exit_status is not None:
        return job_exit.exit_status != 0
    return (
        job_exit.evidence is ExitEvidence.REBOOTED
        or _may_have_lacked_ram(job_exit)
        or any(
            harms(event, {job_exit.job.pid, *job_exit.member_pids}) for event in job_exit.xids or ()
        )
        or any(_ends_in_a_traceback(log.lines) for log in job_exit.logs)
    )


def main_log(job_exit: JobExit) -> LastLines | None:
    """The log that says most about its end: one with a traceback, or else the first with lines."""
    logs = job_exit.logs
    return max(
        logs, key=lambda log: (_ends_in_a_traceback(log.lines), bool(log.lines)), default=None
    )


def _may_have_lacked_ram(job_exit: JobExit) -> bool:
    oom = job_exit.oom
    if oom.verdict is OomVerdict.NEARBY:  # a process of the same user may be the job's worker
        return any(re.search(rf"\bUID:{job_exit.job.uid}\b", line) for line in oom.lines or ())
    return oom.verdict in (OomVerdict.KILLED, OomVerdict.POSSIBLE)


def _ends_in_a_traceback(lines: tuple[str, ...]) -> bool:
    if _TORCHRUN_SUMMARY in lines:
        return True
    lines = tuple(_without_ignored_exceptions(lines))
    has_exception = any(map(_EXCEPTION.match, lines[-_LINES_AFTER_EXCEPTION:]))
    return has_exception and any(map(_TRACEBACK.match, lines))


def _without_ignored_exceptions(lines: tuple[str, ...]) -> Iterator[str]:
    """Python prints these for harmless errors, most often while a program shuts down."""
    is_ignored = follows_ignored = False
    for line in lines:
        if line.startswith("Exception ignored") or (follows_ignored and _CHAINED.match(line)):
            is_ignored = True
        elif is_ignored:
            follows_ignored = bool(_EXCEPTION.match(line))
            is_ignored = not follows_ignored
        elif line.strip() or not follows_ignored:
            follows_ignored = False
            yield line
