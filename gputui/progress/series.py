"""A Series: the Readings of one count in a log, such as those of one bar in each epoch."""

from collections import deque
from enum import IntEnum

from gputui.progress.gaps import MIN_LINE_BYTES, Gap
from gputui.progress.pace import PrintedPace
from gputui.progress.reading import Reading, Role
from gputui.progress.timing import Timing

_LAGS_TO_RESTART = 3  # a count that has gone back, and then on this often, has started again
_FEW_LINES = 16  # so few can be counted by their size
_LONG_PASS_S = 20
_GAP_ERROR = 0.15  # of the steps that the size of a gap suggests


class _Gap(IntEnum):
    """What was missed of the log before a Reading."""

    NONE = 0
    SHORT = 1
    LONG = 2  # a whole pass could hide in it


class Series:
    """Follows a count through its passes, which are its runs from 0 to its total."""

    def __init__(self, reading: Reading, line: int) -> None:
        self.reading = reading  # the latest that was not behind
        self.count = 0  # the steps since the first Reading
        self.moves = 0
        self.passes = 0  # that have ended
        self.stride = 0  # the latest number of steps from one Reading to the next
        # Whether the steps go on from epoch to epoch. None until an epoch's end shows it.
        self.is_global: bool | None = None
        # The step at which this epoch began, and the length of the last, if they were seen.
        self.epoch_first_step: int | None = None
        self.epoch_steps: int | None = None
        self.was_doubtful = reading.is_doubtful  # in every Reading
        # Places in the output, as numbers that grow with each Reading.
        self.first_line = self.pass_line = self.moved_line = self.last_line = line
        self.pass_first_step = self.step
        self.opens_epochs = False  # it is the first count after the latest heading of an epoch
        self.is_outer = False  # a bar for the steps is nested in it
        self.has_validations = False  # other work that takes time has interrupted it
        self.has_repeated_epochs = False  # they have gone from the last back to the first
        self.may_miss_steps = False  # it could have started again unseen, in the latest gap
        self.quiet_before_pass_s = 0.0  # for how long it was seen not to move before this pass
        self.printed_pace = PrintedPace()
        self.timing = Timing()  # the follower of the output keeps it
        self.last_bar_steps_per_s = 0.0  # as printed. A bar prints none at its start
        self._bar_rates: deque[float | None] = deque(maxlen=3)
        self._earlier_passes_s = 0.0
        self._moves_in_pass = 0
        self.end_of_last_pass: int | None = None
        self._lagging: list[int] = []
        self._note(reading)

    @property
    def step(self) -> int:
        return self.reading.step or 0

    @property
    def is_at_its_end(self) -> bool:
        """Whether its last step may have been made. Many loops do not print that one."""
        total = self.reading.total_steps
        return total is not None and total - self.step <= self.stride

    @property
    def duration_s(self) -> float | None:
        """How long a bar expects its pass to take."""
        elapsed_s, total = self.reading.elapsed_s, self.reading.total_steps
        if elapsed_s is None or not total or not self.step:
            return None
        left_s = self.reading.bar_left_s
        return elapsed_s * total / self.step if left_s is None else elapsed_s + left_s

    @property
    def open_s(self) -> float:
        """For how long a bar has been open, in all the passes that were read."""
        return self._earlier_passes_s + (self.reading.elapsed_s or 0)

    @property
    def bar_steps_per_s(self) -> float | None:
        """The rate that a bar prints, if its last few drawings bear it out and agree."""
        rates = sorted(filter(None, self._bar_rates))
        return rates[1] if len(rates) == 3 and rates[2] <= 1.05 * rates[0] else None

    def note_validation(self) -> None:
        self.has_validations = self.timing.has_validated = True
        self.printed_pace.has_marked_pauses = self.timing.pace.has_marked_pauses = True
        self.note_break()

    def note_break(self) -> None:
        self.printed_pace.note_break()
        self.timing.pace.note_break()

    def add(self, new: Reading, line: int, missed: Gap, *, names_epoch: bool = False) -> bool:
        """Returns whether the count has moved. `missed` came before the Reading.

        A line that names its own epoch shows that no pass was missed.
        """
        old, step, self.last_line = self.reading, new.step or 0, line
        if old.role is Role.TRAINING and new.role is Role.UNNAMED:
            return False  # a bar is drawn once before its loop can give it a label
        new = new._replace(is_nested=True) if old.is_nested and not new.is_nested else new
        epochs = 0 if old.epoch is None or new.epoch is None else new.epoch - old.epoch
        gap, passes = self._gap(missed, new), self.passes
        may_hide_an_end = gap is _Gap.LONG or (missed.steps is not None and step < self.step)
        self._note_gap(missed, is_long=gap is _Gap.LONG and not (epochs or names_epoch))
        if epochs == 1 and new.is_bar and self.passes and not (self.step or self._moves_in_pass):
            self.count += step  # Lightning starts its bar again, and only then names the epoch
        elif epochs > 0:
            self._next_epoch(new, epochs, line, missed)
        elif may_hide_an_end and not (epochs or names_epoch) and new.total_steps:
            self._cross_gap(new, new.total_steps, line, missed.steps)
        elif epochs < 0 or step < self.step:
            if not gap and self._is_lagging(new, epochs):
                return False
            self._start_again(new, line, _Gap.LONG if epochs else gap)
        elif not gap and self._is_late_in_last_pass(new):
            return False
        elif _clock_went_back(old, new) and step > self.step:
            self._start_again(new, line, gap)
        elif step > self.step:
            may_have_resumed = new.is_bar and not (self.moves or self.step) and step > 1
            is_short = missed.most_lines or step - self.step < (missed.steps or 0) / 2
            may_have_restarted = gap is _Gap.LONG and (self.passes or is_short)
            if may_have_resumed or (may_have_restarted and new.epoch is None):
                self._lose_count()
            self.stride = self.stride if gap else step - self.step
            self.count += step - self.step
            self._moves_in_pass += 1
        self.reading = new
        self.was_doubtful &= new.is_doubtful
        if has_moved := (step, epochs, self.passes) != (old.step, 0, passes):
            self.moves += 1
            self.moved_line = line
            self._lagging.clear()
            self._note(new)
        return has_moved

    def _note_gap(self, missed: Gap, *, is_long: bool) -> None:
        if not missed.size_bytes:
            return
        self.may_miss_steps = is_long and bool(missed.most_lines)
        if self.may_miss_steps:
            self.timing.pace.doubt()

    def _gap(self, missed: Gap, new: Reading) -> _Gap:
        # A bar's own clock shows whether it has started again.
        if not missed.size_bytes or (missed.most_lines and new.elapsed_s is not None):
            return _Gap.NONE
        total = self.reading.total_steps or 0
        if missed.most_lines:  # to start again, it must at least have counted up to its new step
            steps = max(total - self.step, 0) + (new.step or 0)
            steps += total * ((new.step or 0) < self.step)
            return _Gap.SHORT if missed.most_lines < steps / max(self.stride, 1) else _Gap.LONG
        if missed.steps is not None:
            return _Gap.SHORT if missed.steps < total / 2 else _Gap.LONG
        lines = total // max(self.stride, 1)
        return _Gap.SHORT if missed.size_bytes < lines * MIN_LINE_BYTES else _Gap.LONG

    def _cross_gap(self, new: Reading, total: int, line: int, missed_steps: float | None) -> None:
        """The size of what was missed shows how many passes it held."""
        ahead, steps, was_cut_short = (new.step or 0) - self.step, None, False
        if self.is_global and ahead >= 0:
            steps = ahead
        elif missed_steps is not None:
            expected = missed_steps + max(self.stride, 1)
            passes = max(round((expected - ahead) / total), ahead < 0)
            error = abs(ahead + passes * total - expected)
            fits = error <= min(_GAP_ERROR * expected, total / 5) + self.stride
            if not passes or (fits and (self.passes or ahead < 0)):
                steps = ahead + passes * total
            was_cut_short = ahead < 0 and expected < (ahead + total) / 2
        if ahead < 0 or (steps or 0) > ahead:
            self.note_break()
            self._begin_pass(new, line, steps, was_cut_short=was_cut_short)
        elif steps is None:
            self._lose_count()
        else:
            self.count += steps

    def _note(self, reading: Reading) -> None:
        if self.is_global is None and not _fits_global(reading):
            self.is_global = False
        if (rate := reading.bar_steps_per_s) and (elapsed_s := reading.elapsed_s) is not None:
            self.last_bar_steps_per_s = rate
            is_the_mean = 0.95 * elapsed_s <= (reading.step or 0) / rate <= 1.05 * (elapsed_s + 1)
            self._bar_rates.append(rate if is_the_mean else None)
        # Each pass would lose the same part of a second at its end, so these errors add up.
        ends_short_pass = reading.is_finished and (reading.elapsed_s or _LONG_PASS_S) < _LONG_PASS_S
        is_inexact = ends_short_pass or (reading.is_rounded and self.moves == 0)
        if reading.clock_s is not None and not is_inexact:
            self.printed_pace.add_printed(self.count, reading.clock_s, reading.clock_tick_s)

    def _next_epoch(self, new: Reading, epochs: int, line: int, missed: Gap) -> None:
        old, step, gap = self.reading, new.step or 0, self._gap(missed, new)
        if old.elapsed_s is not None and new.elapsed_s is not None:
            goes_on = step >= self.step and new.elapsed_s >= max(old.elapsed_s, 1)
        else:
            goes_on = step > self.step or (step == self.step and bool(self.is_global))
        if not goes_on:
            self.is_global = False
        elif self.is_global is None and gap is not _Gap.LONG:
            self.is_global = True
        self.note_break()
        began = self.epoch_first_step if self.is_global else 0
        is_seen = epochs == 1 and not gap and self.is_global is not None
        self.epoch_steps = self.step - began if is_seen and began is not None else None
        self.epoch_first_step = (self.step if self.is_global else 0) if is_seen else None
        if self.is_global is None:
            self._lose_count()
        elif self.is_global:
            self.count += step - self.step
        elif not old.total_steps and self.stride == 1 and 0 < (missed.steps or 0) <= _FEW_LINES:
            self._begin_pass(new, line, round(missed.steps or 0) + 1)
        else:
            self._begin_pass(new, line, self._steps_to(step, epochs, gap))

    def _steps_to(self, step: int, passes: int, gap: _Gap) -> int | None:
        """The steps from here to `step`, so many passes later, if they can be known."""
        total = self.reading.total_steps
        if total is None:
            return 1 if self.stride == 1 and passes == 1 and step <= 1 and not gap else None
        # A loop may leave its pass early. A bar that is erased skips its last steps.
        is_near_the_end = total - self.step <= max(3 * self.stride, total // 50)
        if gap or is_near_the_end or not self.stride:
            return passes * total - self.step + step
        return None

    def _start_again(self, new: Reading, line: int, gap: _Gap) -> None:
        """The count has gone back, and no later epoch explains it."""
        self.has_repeated_epochs |= is_a_new_training(self.reading, new)
        steps = None if gap is _Gap.LONG else self._steps_to(new.step or 0, 1, gap)
        was_cut_short = steps is None and not gap and self.reading.total_steps is not None
        self.note_break()
        self._begin_pass(new, line, steps, was_cut_short=was_cut_short)

    def _begin_pass(
        self, new: Reading, line: int, steps: int | None, *, was_cut_short: bool = False
    ) -> None:
        if steps is None:
            self._lose_count()
        else:
            self.count += steps
        if new.is_bar:
            self.printed_pace.interrupt()  # its elapsed time starts at 0
        self.end_of_last_pass = self.step if self._moves_in_pass > 4 else None
        # A count that is cut short was resumed from a checkpoint, or started anew.
        self.passes += new.is_bar or not was_cut_short
        self._earlier_passes_s = self.open_s
        self._moves_in_pass, self.pass_line, self.pass_first_step = 0, line, new.step or 0

    def _lose_count(self) -> None:
        self.printed_pace.interrupt()
        self.timing.lose_count()

    def _is_lagging(self, new: Reading, epochs: int) -> bool:
        """Whether a Reading that goes back comes from a slower rank, and not from a new start."""
        step, stride = new.step or 0, max(self.stride, 1)
        if new.rank != self.reading.rank and not self.is_at_its_end:
            return True
        if epochs < -1 or (new.elapsed_s or 0) + 1 < (self.reading.elapsed_s or 0):
            return False
        if 2 * step <= self.step and (self.is_at_its_end or self.step - step > 2 * stride):
            return False
        if not self._lagging or step != self._lagging[-1]:
            self._lagging.append(step)
        return len(self._lagging) <= _LAGS_TO_RESTART

    def _is_late_in_last_pass(self, new: Reading) -> bool:
        """Whether a slower rank is ending the pass that the fastest has just left."""
        end, reach = self.end_of_last_pass, 2 * max(self.stride, 1)
        is_far_ahead = (new.step or 0) > self.step + reach
        is_unplaced = new.epoch is None and self._moves_in_pass < 2
        return (
            is_unplaced and is_far_ahead and end is not None and abs((new.step or 0) - end) <= reach
        )


def is_a_new_training(old: Reading, new: Reading) -> bool:
    """Whether the epochs start from their beginning again."""
    return new.epoch is not None and new.epoch <= 1 < (old.epoch or 0)


def _clock_went_back(old: Reading, new: Reading) -> bool:
    return new.elapsed_s is not None and new.elapsed_s + 2 < (old.elapsed_s or 0) / 2


def _fits_global(reading: Reading) -> bool:
    """Whether the step is as far through its total as the epoch is through the epochs."""
    if reading.epoch is None or not reading.total_epochs or not reading.total_steps:
        return True
    epochs_done = (reading.step or 0) * reading.total_epochs / reading.total_steps
    return reading.epoch - 1 <= epochs_done <= reading.epoch + 1
