"""Reads the log of a job that has ended, unless another run has written to it since."""

from dataclasses import replace
from typing import NamedTuple

from gputui.jobs.inspector import Inspector, NoOutput, NoOutputReason
from gputui.jobs.job_exit import LastLines
from gputui.jobs.last_seen import Bookmark, LastSeen, last_lines_in
from gputui.jobs.log_restart import starts_again
from gputui.model.errors import GputuiError
from gputui.model.progress import RunProgress
from gputui.model.run import Run
from gputui.model.run_output import RunOutput
from gputui.progress.run_follower import Now, RunFollower

# A long log is sampled between the bookmark and its end, to find where a later run begins.
_EXCERPTS, _EXCERPT_BYTES = 24, 4096


class FinalLog(NamedTuple):
    last_lines: LastLines
    written_at: float | None = None  # by the job itself, on the server's clock
    progress: RunProgress | None = None


class Limits(NamedTuple):
    """What shows that a later run has written to a log. None stands for no limit."""

    writer_start_ticks: float | None = None  # a writer that started after this is not the job's
    written_at: float | None = None  # by then the job had ended, on the server's clock


def remembered(bookmark: Bookmark, reason: NoOutputReason) -> FinalLog:
    """The lines that were last seen, with the reason why the final ones are unknown."""
    return FinalLog(LastLines(bookmark.output.unreadable(reason), bookmark.lines))


async def read(
    inspector: Inspector, seen: LastSeen, bookmark: Bookmark, limits: Limits, *, is_private: bool
) -> FinalLog:
    """`is_private` says that it is a launch's own log, which no later run writes to."""
    output = bookmark.output
    if output.why_unreadable:
        return remembered(bookmark, output.why_unreadable)
    try:
        start, data, _lives = await inspector.read(seen.process, output, bookmark.start)
        # This comes second, so that it also notices a run that began during the first read.
        ranges = [bookmark.checked, *_between(bookmark.end, start)]
        (checked, *between), written_at, writers = await inspector.excerpts(output, ranges)
    except NoOutput as refusal:
        return remembered(bookmark, refusal.reason)
    except GputuiError:
        return remembered(bookmark, NoOutputReason.UNREACHABLE)
    added = data[max(bookmark.end - start, 0) :]
    if not is_private:
        if start + len(data) < bookmark.end or not bookmark.matches(checked):
            return remembered(bookmark, NoOutputReason.OVERWRITTEN)
        has_later_writer = _exceeds(max(writers, default=None), limits.writer_start_ticks)
        is_late = _exceeds(written_at, limits.written_at)
        if is_late and not added:
            written_at = None  # it was only touched
        elif is_late or (added and has_later_writer):
            return remembered(bookmark, NoOutputReason.REUSED)
        if starts_again(seen.progress, _since(bookmark, checked, between, added)):
            return remembered(bookmark, NoOutputReason.REUSED)
    if start > bookmark.start:
        data = _without_half_a_line(data)
    lines = LastLines(output, last_lines_in(data))
    final, last = _progress_in(seen, data), seen.progress
    if final and between and final.total_steps != (last and last.total_steps):
        # The end may show only a last validation. The text before it tells whose count that is.
        sampled = _progress_in(seen, b"\n".join([*map(_whole_lines, (checked, *between)), data]))
        final = final if sampled and sampled.total_steps == final.total_steps else None
    if final and last:
        final = _after(last, final, has_grown=bool(added), has_gap=start > bookmark.end)
    return FinalLog(lines, written_at, final)


def _after(
    last: RunProgress, final: RunProgress, *, has_grown: bool, has_gap: bool
) -> RunProgress | None:
    """The position at the end of a log, in the light of the one that was last seen."""
    if final.total_steps != last.total_steps:
        return final if has_grown else None  # or the last one was read from another output
    if final.epoch is None and not has_gap and (final.step or 0) >= (last.step or 0):
        # As in Keras, only an earlier line has named the epoch.
        return replace(final, epoch=last.epoch, total_epochs=last.total_epochs)
    return final


def _progress_in(seen: LastSeen, data: bytes) -> RunProgress | None:
    """The position at the end of this text, by the same rules as for a run that lives."""
    output = RunOutput("stream", text=data.decode(errors="surrogateescape"))
    run, now = Run(replace(seen.process, running_s=None), outputs=(output,)), Now(0, 0)
    found = RunFollower(now).annotate(run, now).progress
    return found and RunProgress(found.step, found.total_steps, found.epoch, found.total_epochs)


def _since(bookmark: Bookmark, checked: bytes, between: list[bytes], added: bytes) -> list[str]:
    """The excerpts from the job's last known lines on, as text."""
    first, *rest = (*between, added)
    known = _without_half_a_line(checked) if bookmark.checked.start > bookmark.start else checked
    return [part.decode(errors="replace") for part in (known + first, *rest)]


def _exceeds(value: float | None, limit: float | None) -> bool:
    return value is not None and limit is not None and value > limit


def _between(start: int, stop: int) -> list[range]:
    stride = max((stop - start) // _EXCERPTS + 1, _EXCERPT_BYTES)
    return [range(at, min(at + _EXCERPT_BYTES, stop)) for at in range(start, stop, stride)]


def _without_half_a_line(data: bytes) -> bytes:
    breaks = [at for at in map(data.find, b"\r\n") if 0 <= at < len(data) - 1]
    return data[min(breaks, default=-1) + 1 :]


def _whole_lines(excerpt: bytes) -> bytes:
    data = _without_half_a_line(excerpt)
    return data[: max(map(data.rfind, b"\r\n")) + 1]
