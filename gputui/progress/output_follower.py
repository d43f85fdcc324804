"""Follows one output of a run from look to look, and times its steps by the server's clock."""

import math
import re
from typing import NamedTuple

from gputui.model.run_output import RunOutput
from gputui.probe.intervals import LOGS_EVERY_S, PANES_EVERY_S
from gputui.progress.bare_bars import note_silence
from gputui.progress.earlier_text import AGE_SLACK_S, own_lines
from gputui.progress.gaps import most_lines_in, steps_in
from gputui.progress.new_lines import FileLines, Line, PaneLines, split_lines, without_redraws
from gputui.progress.position import Position
from gputui.progress.reading import Reading, Role
from gputui.progress.series import Series
from gputui.progress.shapes import words
from gputui.progress.shapes.lines import read_line

# A job's bytes prove little if it also writes to its data loaders. Few jobs print faster than this.
_MAX_LINES_PER_S = 250
# Of each look, only the last lines are read. That bounds the cost of a job that floods its log.
MAX_LINES_LATER, _MAX_LINES_IN_A_FLOOD = 40, 12
# The first look gives the rate. It goes further back unless its last line names the run's step.
MAX_LINES_AT_FIRST, MAX_LINES_SEARCHED = 200, 1000
_FILE_ERROR_S = 0.02  # a file's time moves in the kernel's ticks
_TMUX_ERROR_S = 1.0
_BAR_DELAY_S = 0.1  # tqdm draws at most this often
# C flushes whole blocks, and Python the lines that fit into two.
_BLOCK_BYTES, _BLOCK_SLACK_BYTES = 4096, 400
_CUT_LINE = re.compile(r"\A[^\r\n]*")
_SETTING = re.compile(r"""\s*["']?[\w.-]+["']? *[:=]""")


class _New(NamedTuple):
    """What one look has added."""

    steps: int
    readings: int
    unseen_s: float | None  # the time in which they were written. None at the first look


class OutputFollower:
    """Feeds the new lines of each look to the output's Position."""

    def __init__(self, kind: str) -> None:
        self.kind = kind
        self.position = Position()
        self.output: RunOutput | None = None
        self.last_lines: tuple[str, ...] = ()
        self.had_earlier_steps = False
        self.moved_at: float | None = None  # when any count in it last moved
        self.printed_at: float | None = None  # when it last had a new line that is not progress
        self._lines = PaneLines() if kind == "tmux" else FileLines()
        self._looked_at: float | None = None
        self._previous_text = ""
        self._logged_step = 0
        self._blocks = 0  # how often in a row the file has grown by whole buffers

    @property
    def is_prompt(self) -> bool:
        """Whether the job is known to pass each line on at once."""
        return self.kind != "stream" or bool(self.output and self.output.is_unbuffered)

    @property
    def is_buffered(self) -> bool:
        return self._blocks >= 2 and not (self.output and self.output.is_unbuffered)

    def interrupt(self) -> None:
        """gputui has not been watching, so the next step will not show how long one takes."""
        for series in self.position.all_series:
            series.timing.interrupt()

    def look(self, output: RunOutput, now: float, age_s: int | None) -> bool:
        """Returns whether the output has changed. `age_s` is the run's."""
        looked_at, self._looked_at = self._looked_at, now
        if output is self.output or output == self.output:
            return False
        position, before = self.position, self.output
        counts = {series: series.count for series in position.all_series}
        epochs = {series: series.reading.epoch for series in counts}
        passes = {series: series.passes for series in counts}
        first_line, moved_line = position.line, position.moved_line
        started_at = -1.0 if age_s is None else now - age_s - AGE_SLACK_S
        at = now if output.written_at is None else output.written_at
        since_s, unseen_s = at - ((before and before.written_at) or at), None
        if before and looked_at is not None:
            # What the Sample before showed may have been read this long before it.
            read_at = looked_at - (PANES_EVERY_S if self.kind == "tmux" else LOGS_EVERY_S)
            unseen_s = max(min(since_s, now - read_at), 0)
        if self.kind == "tensorboard":
            at, ends_with_a_reading = self._read_records(output, started_at) or at, True
        elif before is None and at < started_at:
            ends_with_a_reading = self._skip_text(output)
        else:
            ends_with_a_reading = self._read_text(output, at, unseen_s or 0, age_s)
        if before and (growth := (output.size_bytes or 0) - (before.size_bytes or 0)) > 0:
            is_in_blocks = -growth % _BLOCK_BYTES <= _BLOCK_SLACK_BYTES
            self._blocks = self._blocks + 1 if is_in_blocks else 0
        self.output = output
        for series in position.all_series:
            is_redrawn = series.last_line > first_line and series.reading.epoch == epochs.get(
                series
            )
            if self.kind == "tmux" and is_redrawn and _may_hide_a_pass(series, since_s):
                series.timing.lose_count()
            if series.passes > passes.get(series, series.passes):
                series.quiet_before_pass_s = at - (series.timing.moved_at or at) - (unseen_s or 0)
            elif series not in passes and unseen_s is not None and age_s is not None:
                began_at = at - (series.reading.elapsed_s or 0)
                series.quiet_before_pass_s = began_at - (self.moved_at or now - age_s) - unseen_s
            if counts.get(series) != series.count or series.timing.has_lost_count:
                is_last = ends_with_a_reading and series.moved_line == position.line
                steps = series.count - counts.get(series, 0)
                new = _New(steps, position.line - first_line, unseen_s)
                error_s = self._error_s(series, new, is_last=is_last)
                series.timing.add(series.count, series.step, at, error_s, is_last=is_last)
        if position.moved_line != moved_line:
            self.moved_at = at
        return True

    def _error_s(self, series: Series, new: _New, *, is_last: bool) -> float | None:
        """How long before the output's time the step may have been made, if that is known."""
        is_last &= not series.reading.is_rounded
        if is_last and self.kind != "tmux":
            return _FILE_ERROR_S
        if new.unseen_s is None:  # tmux's time may be that at which the user chose the window
            return None
        is_timed = is_last and self.output is not None and self.output.is_timed_by_tmux
        if is_timed and series.reading.is_finished:  # it may have stood still since then
            return _TMUX_ERROR_S
        if is_last and series.reading.is_bar:
            error_s = new.unseen_s / max(new.steps, 1) + _BAR_DELAY_S
        else:
            lines_after = self.position.line - series.moved_line
            error_s = new.unseen_s * (lines_after + 1) / max(new.readings, 1)
            if lines_after and series.last_line == self.position.line and new.steps > 0:
                # Other ranks have repeated the step, and none has made the next.
                error_s = min(error_s, new.unseen_s * max(series.stride, 1) / new.steps)
        return max(min(error_s, _TMUX_ERROR_S if is_timed else new.unseen_s), _FILE_ERROR_S)

    def _read_records(self, output: RunOutput, started_at: float) -> float | None:
        """Returns the time of the latest step, if there is a new one."""
        at = None
        for record in output.steps:
            # A job logs some values by step and others by epoch, and its graph at step 0.
            if record.step > self._logged_step and record.at >= started_at:
                self._logged_step, at = record.step, record.at
                self.position.add(
                    Reading(Role.TRAINING, record.step, clock_s=at, clock_tick_s=1e-3)
                )
        return at

    def _skip_text(self, output: RunOutput) -> bool:
        """Passes over text that was written before the run began."""
        self.had_earlier_steps = any(
            read_line(line.text) for line in self._lines.skip(output)[-50:]
        )
        return False

    def _read_text(self, output: RunOutput, at: float, unseen_s: float, age_s: int | None) -> bool:
        """Returns whether the last of the new lines was a Reading."""
        is_first = self.output is None
        lines, missed_bytes, is_measured = self._lines.take(output)
        latest = lines[-MAX_LINES_LATER:]
        self.last_lines = tuple(self._lines.last_lines)
        most = MAX_LINES_LATER if self.position.line else _lines_at_first(lines)
        main = self.position.main
        if most == MAX_LINES_SEARCHED:
            lines = without_redraws(lines[:-MAX_LINES_AT_FIRST]) + lines[-MAX_LINES_AT_FIRST:]
        elif main and main.timing.is_steady:  # then the job's own times are not needed
            lines = without_redraws(lines) if any(each.is_redrawn for each in lines) else lines
            if len(lines) > most and _names_a_step(lines[-1]):
                most = _MAX_LINES_IN_A_FLOOD
        skipped, lines = lines[:-most], lines[-most:]
        is_cut = bool(skipped) or (output.size_bytes or 0) > len(output.data)
        heading = output.epoch_line if missed_bytes else None
        if is_first and output.may_hold_earlier_text:
            own = own_lines(lines, age_s)
            if len(own) < len(lines):
                self.had_earlier_steps = any(
                    read_line(line.text) for line in lines[: -len(own) or None]
                )
                self.last_lines = self.last_lines[-len(own) :] if own else ()
                skipped, lines, heading = [], own, None
        elif output.text_before_bar and most == MAX_LINES_SEARCHED and not self.position.line:
            self._add_text_before_bar(output.text_before_bar, heading)
            heading = None
        if reading := read_line(_line_of(output.epoch_zero_line).text):
            self.position.note_numbering(reading)
        if missed_bytes or skipped:
            size = missed_bytes + sum(len(line.data) + 1 for line in skipped)
            steps = steps_in(size, latest) if is_measured else {}
            most_lines = None if is_measured else _most_lines(size, latest, main, unseen_s, age_s)
            self.position.note_gap(size, steps, most_lines)
            named = (line for line in reversed(skipped) if b"poch" in line.data)
            self._add_heading(next(named, _line_of(heading)))
        is_a_reading = False
        for index, line in enumerate(lines):
            is_a_reading = self._add(line, is_last=index == len(lines) - 1)
            if not is_a_reading and not line.is_unfinished:
                self.printed_at = at
        if is_first:
            self._note_unseen_past(output, lines, age_s, is_cut=is_cut)
        return is_a_reading

    def _note_unseen_past(
        self, output: RunOutput, lines: list[Line], age_s: int | None, *, is_cut: bool
    ) -> None:
        """A pane keeps no bar that was erased, and an appended log is not read far back."""
        position, is_pane = self.position, self.kind == "tmux"
        position.bare_bars.is_start_missed = is_cut
        is_partial = output.may_hold_earlier_text and (is_cut or self.had_earlier_steps)
        if not age_s:
            return
        ended = filter(None, (read_line(line.text) for line in lines if b"100%" in line.data))
        if is_pane or is_partial:
            rows = ended if is_pane else ()
            position.bare_bars.note_unseen_time(age_s, position.all_series, rows, position.line)
        elif lines:
            size = (output.size_bytes or 0) * is_cut
            note_silence(position.all_series, age_s, ended, size / (len(lines[-1].data) + 1))

    def _add_text_before_bar(self, text: str, heading: str | None) -> None:
        """It shows whether the bar that fills the log's end is the run's, or a validation's."""
        if heading and heading not in text:
            self._add_heading(_line_of(heading))
        for line in split_lines(_line_of(_CUT_LINE.sub("", text)).data):
            self._add(line, is_last=False)

    def _add_heading(self, line: Line) -> None:
        """Takes the epoch from a line that came some time before those that are read."""
        reading = read_line(line.text)
        if reading and reading.step is None and reading.role is not Role.OTHER:
            self.position.add(reading)
            self.position.epochs.is_fresh_heading = False

    def _add(self, line: Line, *, is_last: bool) -> bool:
        text = line.text
        previous = self._previous_text
        self._previous_text = previous if line.is_unfinished else text
        reading = read_line(text)
        self._note_words(text, reading)
        if not reading:
            return False
        if line.is_unfinished and not reading.is_bar and not self._is_whole(line, text, reading):
            return False
        if line.is_nested and reading.is_bar:
            reading = reading._replace(is_nested=True)
        stands_alone = is_last and reading.is_doubtful and not text[0].isspace()
        is_credible = stands_alone and not (_SETTING.match(previous) and not read_line(previous))
        self.position.add(reading, is_credible=is_credible)
        return True

    def _note_words(self, text: str, reading: Reading | None) -> None:
        """Takes what a line says besides its counts."""
        if "/" in text or " of " in text:
            follow = words.more_rounds_follow(text)
            self.position.has_more_rounds = (
                self.position.has_more_rounds if follow is None else follow
            )
        if (reading is None or reading.step is None) and words.shows_a_validation(text[:300]):
            self.position.note_validation()

    def _is_whole(self, line: Line, text: str, reading: Reading) -> bool:
        """Whether the counts of a line that has no end yet can no longer change."""
        if main := self.position.main:
            known = main.reading
            total = reading.total_epochs if reading.step is None else reading.total_steps
            is_of_epochs = main is self.position.epochs.series
            if (reading.counter, total) != (known.counter, known.total_steps):
                return False
            if is_of_epochs != (reading.step is None):
                return False
        longer = (read_line(text + digits) for digits in ("0", "00", "000"))  # as after `1,2`
        return line.is_redrawn or all(each and _counts(each) == _counts(reading) for each in longer)


def _most_lines(
    size_bytes: int, lines: list[Line], main: Series | None, unseen_s: float, age_s: int | None
) -> float:
    """How many lines a pane can have shown unseen, before these."""
    most = most_lines_in(size_bytes, lines)
    if main and _is_in_its_first_pass(main, lines, unseen_s, age_s):
        return min(most, _MAX_LINES_PER_S * unseen_s)
    return most


def _is_in_its_first_pass(
    series: Series, lines: list[Line], unseen_s: float, age_s: int | None
) -> bool:
    """Whether a count goes on so slowly that it has taken at least half of the run's age."""
    readings = filter(None, (read_line(line.text) for line in reversed(lines)))
    step = next((each.step for each in readings if each.key == series.reading.key), None)
    if series.passes or not (step and unseen_s and age_s) or step <= series.step:
        return False
    return step * unseen_s / (step - series.step) >= age_s / 2


def _may_hide_a_pass(series: Series, since_s: float) -> bool:
    """Whether a bar can make a whole pass in this time, which need leave no trace in a pane."""
    if (elapsed_s := series.reading.elapsed_s) is not None and not series.reading.total_steps:
        return elapsed_s + 1 < since_s
    return (series.duration_s or math.inf) < since_s + 1


def _line_of(text: str | None) -> Line:
    return Line((text or "").encode(errors="replace"))


def _lines_at_first(lines: list[Line]) -> int:
    return MAX_LINES_AT_FIRST if lines and _names_a_step(lines[-1]) else MAX_LINES_SEARCHED


def _names_a_step(line: Line) -> bool:
    reading = read_line(line.text)
    return reading is not None and reading.role is Role.TRAINING and reading.step is not None


def _counts(reading: Reading) -> tuple[int | None, ...]:
    return reading.step, reading.total_steps, reading.epoch, reading.total_epochs
