"""Follows one output of a run from look to look, and times its steps by the server's clock."""

import re
from dataclasses import replace

from gputui.model.run_output import RunOutput
from gputui.progress.earlier_text import AGE_SLACK_S, own_lines
from gputui.progress.new_lines import FileLines, Line, PaneLines
from gputui.progress.position import Position
from gputui.progress.reading import Reading, Role
from gputui.progress.series import Series
from gputui.progress.shapes.lines import read_line

# Of each look, only the last lines are read. That bounds the cost of a job that floods its log.
MAX_LINES_AT_FIRST, MAX_LINES_LATER = 1000, 48
_FILE_ERROR_S = 0.02  # a file's time moves in the kernel's ticks
_BAR_DELAY_S = 0.1  # tqdm draws at most this often
_SETTING = re.compile(r"""\s*["']?[\w.-]+["']? *[:=]""")


class OutputFollower:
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

    def interrupt(self) -> None:
        """gputui has not been watching, so the next step will not show how long one takes."""
        for series in self.position.all_series:
            series.timing.interrupt()

    def look(self, output: RunOutput, now: float, age_s: int | None) -> bool:
        """Returns whether the output has changed. `age_s` is the run's."""
        looked_at, self._looked_at = self._looked_at, now
        if output is self.output or output == self.output:
            return False
        counts = {series: series.count for series in self.position.all_series}
        first_line, moved_line = self.position.line, self.position.moved_line
        started_at = -1.0 if age_s is None else now - age_s - AGE_SLACK_S
        at = now if output.written_at is None else output.written_at
        if self.kind == "tensorboard":
            at, ends_with_a_reading = self._read_records(output, started_at) or at, True
        else:
            is_old = self.output is None and at < started_at
            ends_with_a_reading = self._read_text(
                output, now - (looked_at or now), age_s, is_old, at
            )
        self.output = output
        for series in self.position.all_series:
            if counts.get(series) != series.count or series.timing.has_lost_count:
                is_last = ends_with_a_reading and series.moved_line == self.position.line
                steps, lines = series.count - counts.get(series, 0), self.position.line - first_line
                unseen_s = None if looked_at is None else max(at - looked_at, 0)
                error_s = self._error_s(series, is_last, steps, lines, unseen_s)
                series.timing.add(series.count, series.passes, at, error_s, is_last=is_last)
        if self.position.moved_line != moved_line:
            self.moved_at = at
        return True

    def _error_s(
        self, series: Series, is_last: bool, steps: int, lines: int, unseen_s: float | None
    ) -> float | None:
        """How long before the output's time the step may have been made, if that is known."""
        if is_last and self.kind != "tmux" and not series.reading.is_rounded:
            return _FILE_ERROR_S
        if unseen_s is None:
            return None
        if series.reading.is_bar and is_last and not series.reading.is_rounded:
            return min(unseen_s, unseen_s / max(steps, 1) + _BAR_DELAY_S)
        lines_after = self.position.line - series.moved_line
        return max(unseen_s * min((lines_after + 1) / max(lines, 1), 1), _FILE_ERROR_S)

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

    def _read_text(
        self, output: RunOutput, since_last_s: float, age_s: int | None, is_old: bool, at: float
    ) -> bool:
        """Returns whether the last of the new lines was a Reading."""
        is_first = self.output is None
        if is_old and isinstance(self._lines, FileLines):
            self._lines.skip(output)
            self.had_earlier_steps = any(
                map(read_line, re.split("[\r\n]", output.text or "")[-50:])
            )
            return False
        lines, missed_bytes = self._lines.take(output, since_last_s)
        self.last_lines = tuple(self._lines.last_lines)
        most = MAX_LINES_LATER if self.position.line else MAX_LINES_AT_FIRST
        skipped, lines = lines[:-most], lines[-most:]
        heading = output.epoch_line if missed_bytes else None
        if is_first and output.may_hold_earlier_text:
            own = own_lines(lines, age_s)
            if len(own) < len(lines):
                self.had_earlier_steps = any(
                    read_line(line.text) for line in lines[: -len(own) or None]
                )
                self.last_lines = self.last_lines[-len(own) :] if own else ()
                skipped, lines, heading = [], own, None
        if missed_bytes or skipped:
            self.position.note_gap(missed_bytes + sum(len(line.data) for line in skipped))
            named = (line for line in reversed(skipped) if b"poch" in line.data)
            self._add_heading(next(named, Line((heading or "").encode(errors="replace"))))
        is_a_reading = False
        for index, line in enumerate(lines):
            is_a_reading = self._add(line, is_last=index == len(lines) - 1)
            if not is_a_reading and not line.is_unfinished:
                self.printed_at = at
        return is_a_reading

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
        if not (reading := read_line(text)):
            return False
        if line.is_unfinished and not reading.is_bar and not self._is_whole(line, text, reading):
            return False
        if line.is_nested and reading.is_bar:
            reading = replace(reading, is_nested=True)
        stands_alone = is_last and reading.is_doubtful and not text[0].isspace()
        is_credible = stands_alone and not (_SETTING.match(previous) and not read_line(previous))
        self.position.add(reading, is_credible=is_credible)
        return True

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


def _counts(reading: Reading) -> tuple[int | None, ...]:
    return reading.step, reading.total_steps, reading.epoch, reading.total_epochs
