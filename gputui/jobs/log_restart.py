"""Notices from its steps that a later run has been appended to a log."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from gputui.model.progress import RunProgress
from gputui.progress.reading import Reading, Role
from gputui.progress.shapes.lines import read_line

_LINE_BREAK = re.compile(r"[\r\n\b]+")
_ESCAPE = re.compile(r"\x1b\[[0-?]*[ -/]?[@-~]")
_NEARLY_DONE = 0.9  # many loops do not print their last step


class _Count(NamedTuple):
    reading: Reading
    part: int  # between two parts, text is missing

    @property
    def position(self) -> tuple[int, int]:
        return self.reading.epoch or 0, self.reading.step or 0

    @property
    def is_nearly_done(self) -> bool:
        total = self.reading.total_steps
        return total is not None and self.position[1] >= _NEARLY_DONE * total


def starts_again(last: RunProgress | None, parts: Sequence[str]) -> bool:
    """`parts` are excerpts of the log in their order. The first begins with the run's own lines."""
    counts = [count for count in _counts(parts) if count.reading.role is not Role.OTHER]
    by_series: dict[object, list[_Count]] = {}
    for count in counts:
        if _is_the_runs(reading := count.reading, last):
            key = reading.counter, reading.total_steps, reading.total_epochs, reading.rank
            by_series.setdefault((*key, reading.step is None), []).append(count)
    return any(map(_goes_back, by_series.values())) or _is_cut_short(counts, last)


def _counts(parts: Sequence[str]) -> Iterator[_Count]:
    for at, part in enumerate(parts):
        lines = _LINE_BREAK.split(_ESCAPE.sub("", part))
        # A cut line could show a part of a number.
        for line in lines[at > 0 : len(lines) - (at < len(parts) - 1)]:
            if (reading := read_line(line)) and not reading.is_doubtful:
                yield _Count(reading, at)


def _is_the_runs(reading: Reading, last: RunProgress | None) -> bool:
    if reading.step is None or last is None or last.step is None:
        return reading.role is Role.TRAINING
    return reading.total_steps == last.total_steps


def _goes_back(series: Iterable[_Count]) -> bool:
    """One line proves nothing, because a run may end by naming its best epoch."""
    highest = lower = None
    for count in series:
        if highest is None or count.position >= highest.position or _is_next_pass(highest, count):
            highest, lower = count, None
        elif lower and count.position > lower.position:
            return True
        else:
            lower = count
    return False


def _is_next_pass(before: _Count, count: _Count) -> bool:
    """Whether it may be the same loop again, as in an epoch that its line does not name."""
    if count.reading.total_steps is None or count.position[0] != before.position[0]:
        return False
    return before.is_nearly_done or (count.reading.epoch is None and count.part != before.part)


def _is_cut_short(counts: list[_Count], last: RunProgress | None) -> bool:
    """Whether the run's steps break off, and the same kind of line counts to another total."""
    if last is None or last.total_steps is None:
        return False
    named = [c for c in counts if c.reading.role is Role.TRAINING and c.reading.total_steps]
    own = [at for at, count in enumerate(named) if count.reading.total_steps == last.total_steps]
    if not own or (end := named[own[-1]]).is_nearly_done:
        return False
    others = [c for c in named[own[-1] + 1 :] if c.reading.counter == end.reading.counter]
    if len(others) < 2 or others[0].part != end.part:
        return False
    return others[0].position[0] <= end.position[0]
