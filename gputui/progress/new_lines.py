"""Picks the lines that are new out of each look at a file or a pane."""

import re
from itertools import groupby
from typing import NamedTuple

from gputui.model.run_output import RunOutput
from gputui.progress.log_text import IGNORED_CODES, MAX_LINE_BYTES, LogText, decode_line
from gputui.progress.shapes.lines import read_line

LAST_LINES = 20
_OVERLAP_BYTES = 32
_UNKNOWN_GAP_BYTES = 1 << 30
_MIN_SCROLLING_LINES = 10
_MIN_WRAPPED_BYTES = 60
# A line, or one drawing of a bar, and what ends it. tqdm moves up after it has drawn a nested bar.
_LINE = re.compile(rb"((?:[^\r\n\x08\x1b]++|\x1b(?!\[A))++)(\x1b\[A)?")
# `print` continues the line on which tqdm has left its bar.
_END_OF_A_BAR = re.compile(rb"\[[\d:]{5,12}[<,](?>[^\[\]]{0,40}(?:/s|s/))[^\[\]]*+\](?=[^ ])")
# Its label and total. A pass begins with a drawing that has no time left, and does not match.
_UNDER_WAY = re.compile(rb"(.{0,200}?) *\d{1,3}%\|[^|]*+\| *\d++/(\d++) \[[\d:]++<\d")
_LABEL = re.compile(rb"\W*[A-Za-z]{3}\D{1,40}(?=\d)")
_NUMBER = re.compile(rb"[\d.]+")
_BOM = b"\xef\xbb\xbf"


class Line(NamedTuple):
    data: bytes  # with its colours
    is_nested: bool = False
    is_unfinished: bool = False  # its writer may be in the middle of it
    is_redrawn: bool = False  # it follows a carriage return, so it may never be finished

    @property
    def text(self) -> str:
        plain = IGNORED_CODES.sub(b"", self.data[: 2 * MAX_LINE_BYTES]).removeprefix(_BOM)
        if plain.isascii():
            return plain.decode()
        return decode_line(plain[:MAX_LINE_BYTES], is_whole=False)


class NewLines(NamedTuple):
    lines: list[Line]
    missed_bytes: int = 0  # before them
    is_measured: bool = True  # or else `missed_bytes` is only the most that is possible


def split_lines(data: bytes) -> list[Line]:
    lines = []
    for match in _LINE.finditer(data):
        line = match[1]
        if glued := _END_OF_A_BAR.search(line, 0, MAX_LINE_BYTES):
            lines.append(Line(line[: glued.end()]))
            line = line[glued.end() :]
        if line.strip():
            is_redrawn = data[match.start() - 1 : match.start()] in (b"\r", b"\x08")
            lines.append(Line(line, bool(match[2]), match.end(1) == len(data), is_redrawn))
    return lines


def without_redraws(lines: list[Line]) -> list[Line]:
    """Keeps only the first two and the last two of the drawings in one pass of a tqdm bar."""

    def bar_of(line: Line) -> object:
        match = _UNDER_WAY.match(line.data) if line.is_redrawn else None
        return (*match.groups(), line.is_nested) if match else object()

    passes = (list(drawings) for _bar, drawings in groupby(lines, bar_of))
    return [line for each in passes for line in (*each[:2], *each[2:][-2:])]


class FileLines:
    """Follows a file by its offsets."""

    def __init__(self) -> None:
        self._shown = LogText(LAST_LINES)
        self._inode: int | None = None
        self._end: int | None = None
        self._last_bytes = b""
        self._unfinished = b""

    @property
    def last_lines(self) -> list[str]:
        return self._shown.lines

    def skip(self, output: RunOutput) -> list[Line]:
        """Takes all that the file holds so far for another run's, and returns it."""
        lines = self.take(output).lines
        self._shown, self._unfinished = LogText(LAST_LINES), b""
        return lines

    def take(self, output: RunOutput) -> NewLines:
        data = output.data
        end = len(data) if output.size_bytes is None else output.size_bytes
        known = (self._end or 0) - (end - len(data))  # how much of `data` has been seen
        is_same_file = self._end is not None and output.inode == self._inode and end >= self._end
        overlap = min(max(known, 0), len(self._last_bytes))
        is_same_file &= self._last_bytes.endswith(data[known - overlap : known])
        if is_same_file and known >= 0:
            new, missed = data[known:], 0
            lines = split_lines(self._unfinished + new)
        else:
            new, missed = data, -known if is_same_file else _UNKNOWN_GAP_BYTES
            self._shown, self._unfinished = LogText(LAST_LINES), b""
            lines = split_lines(data)
            if end > len(data) and len(lines) > 1 and data.startswith(lines[0].data):
                # It may be the end of a line, in which `Test: [5/50]` has lost its first word.
                new, missed = data[len(lines[0].data) :].lstrip(b"\r\n"), missed + 1
                del lines[0]
        self._shown.feed(new)
        last = lines[-1] if lines else Line(b"")
        is_kept = last.is_unfinished and len(last.data) <= MAX_LINE_BYTES
        self._unfinished = b"\n\r"[last.is_redrawn :][:1] + last.data if is_kept else b""
        self._inode, self._end, self._last_bytes = output.inode, end, data[-_OVERLAP_BYTES:]
        return NewLines(lines, missed, missed < _UNKNOWN_GAP_BYTES)


class PaneLines:
    """Follows a tmux pane by comparing each look with the one before."""

    def __init__(self) -> None:
        self._rows: list[bytes] = []
        self._skipped: set[bytes] = set()
        self._scrolled_bytes: int | None = None
        self._printed_bytes: int | None = None

    @property
    def last_lines(self) -> list[str]:
        shown = LogText(LAST_LINES)
        shown.feed(b"".join(r + b"\n" for r in self._rows[-LAST_LINES:] if r not in self._skipped))
        return shown.lines

    def skip(self, output: RunOutput) -> list[Line]:
        self._skipped = set(output.data.splitlines())
        return self.take(output).lines

    def take(self, output: RunOutput) -> NewLines:
        before, rows = (
            self._rows,
            [_last_drawing(row) for row in output.data.splitlines() if row.strip()],
        )
        self._rows = rows
        old, new = self._scrolled_bytes, output.scrolled_bytes
        self._scrolled_bytes = new
        printed = _growth(self._printed_bytes, output.printed_bytes)
        self._printed_bytes = output.printed_bytes
        missed = -len(output.data) if old is None or new is None else new - old - len(output.data)
        # Lines that repeat in each pass would seem to be those of the last look.
        has_scrolled_away = missed >= -len(output.data) / (len(rows) + 1) and bool(before)
        scrolled = None if has_scrolled_away else _scrolled(before, rows)
        kept = before[scrolled:] if scrolled is not None else []
        lines = []
        for at, row in enumerate(rows):
            # A look that is cut to a size may begin within a line.
            is_known = at < len(kept) and (kept[at] == row or (not at and kept[0].endswith(row)))
            if not is_known:
                is_nested = at > 0 and _is_nested(row, rows[at - 1])
                lines += [Line(line.data, is_nested) for line in split_lines(row)]
        if has_scrolled_away or (before and scrolled is None and missed > -len(output.data) / 2):
            return NewLines(lines, max(missed, 1))
        may_repeat = None in (old, new) and _has_only_counts(kept)
        may_have_scrolled = (scrolled is None or may_repeat) and len(rows) >= _MIN_SCROLLING_LINES
        if not (before and (may_have_scrolled or _may_start_again_in_place(rows, before))):
            return NewLines(lines)
        # If the run has written less than is new here, some other process prints its lines.
        is_the_writer = 2 * printed >= sum(len(line.data) for line in lines) and printed > 0
        return NewLines(lines, printed if is_the_writer else _UNKNOWN_GAP_BYTES, is_measured=False)


def _growth(before: int | None, now: int | None) -> int:
    return 0 if before is None or now is None else now - before


def _may_start_again_in_place(rows: list[bytes], before: list[bytes]) -> bool:
    """Whether only a count was redrawn, and nothing shows that its passes leave a row behind."""
    if rows[:-1] != before[:-1] or not (last := read_line(Line(rows[-1]).text) if rows else None):
        return False
    if last.elapsed_s is not None or last.epoch is not None:
        return False
    others = filter(None, (read_line(Line(row).text) for row in reversed(rows[:-1])))
    return not any(other.key == last.key or other.epoch is not None for other in others)


def _last_drawing(row: bytes) -> bytes:
    """A line that is wider than its pane is redrawn a row further down, and tmux joins the rows."""
    if len(row) < _MIN_WRAPPED_BYTES:
        return row
    if row.count(b"%|") > 1:
        return row[row.rindex(b"%|") - row.index(b"%|") :]
    label = _LABEL.match(row)
    return row[row.rindex(label[0]) :] if label and row.count(label[0]) > 2 else row


def _has_only_counts(rows: list[bytes]) -> bool:
    """Whether the rows differ in one number at most, so that each pass may print the same."""
    numbers = zip(*(_NUMBER.findall(row) for row in rows), strict=False)
    return sum(len(set(column)) > 1 for column in numbers) < 2


def _scrolled(before: list[bytes], rows: list[bytes]) -> int | None:
    """By how many rows the pane has scrolled, or None if it has nothing in common."""
    shifts = {0}
    for at, row in enumerate(rows[:3]):
        found = (index - at for index, old in enumerate(before) if old == row and index >= at)
        shifts.update(list(found)[-8:])

    def common(shift: int) -> int:
        """A row that is printed again and again counts once."""
        return len({row for old, row in zip(before[shift:], rows, strict=False) if old == row})

    best = max(sorted(shifts), key=common)
    return best if common(best) else None


def _is_nested(row: bytes, above: bytes) -> bool:
    """Whether a row is a bar right below another bar that is still open."""
    inner, outer = read_line(Line(row).text), read_line(Line(above).text)
    if not (inner and inner.is_bar and outer and outer.is_bar):
        return False
    if outer.step is None:
        return outer.epoch != outer.total_epochs
    return not outer.is_finished and outer.total_steps != inner.total_steps
