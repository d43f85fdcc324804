"""Marks as text: as signs along a time axis, and as a list."""

from collections.abc import Iterable, Sequence

from rich.text import Text

from gputui.monitor.marks import Mark
from gputui.text import ngettext
from gputui.tui import look
from gputui.tui.cells import fit, styled
from gputui.wording import marks
from gputui.wording.hosts import Phrase

_MOST_LISTED = 12


def signs(seen: Iterable[Mark], start: float, step_s: float, width: int) -> dict[int, Phrase]:
    """For each column that has any, that of its weightiest mark."""
    placed = {(min(int((m.at - start) / step_s), width - 1), marks.sign(m)) for m in seen}
    return dict(sorted(placed, key=lambda pair: -marks.SIGNS.index(pair[1])))


def strip(seen: Iterable[Mark], start: float, step_s: float, width: int) -> Text:
    line = Text()
    for column, sign in sorted(signs(seen, start, step_s, width).items()):
        line.append(" " * (column - len(line))).append(styled(sign))
    return line


def listed(seen: Sequence[Mark], now: float, width: int) -> Text:
    """The latest first."""
    shown = seen[: -_MOST_LISTED - 1 : -1]
    times = [marks.time_of_day(mark.at, now) for mark in shown]
    room = max(map(len, times), default=0)
    lines = [
        Text.assemble(
            styled(marks.sign(mark)), (f" {at:>{room}}  ", look.DIM), marks.happened(mark)
        )
        for mark, at in zip(shown, times, strict=True)
    ]
    if count := len(seen) - len(shown):
        sentence = ngettext("and {count} earlier mark", "and {count} earlier marks", count)
        lines.append(Text(f"  {sentence.format(count=count)}", look.DIM))
    return Text("\n").join(fit(line, width) for line in lines)
