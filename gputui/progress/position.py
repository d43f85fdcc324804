"""Decides which of the counts in one output is the run's own."""

from collections.abc import Mapping

from gputui.progress.bare_bars import BareBars, was_a_preparation
from gputui.progress.endless_bars import EndlessBars
from gputui.progress.epochs import EpochLines
from gputui.progress.gaps import Gap
from gputui.progress.reading import CountKey, EpochNote, Reading, Role
from gputui.progress.series import Series

_MAX_SERIES = 8
_MOVES_OF_STEPS = 3  # a bar of epochs does not move so often without its inner bar
_EPOCHS: CountKey = "epochs", None


class Position:
    """Takes an output's Readings in their order, and follows the count that is the run's."""

    def __init__(self) -> None:
        self.epochs = EpochLines()
        self.bare_bars = BareBars()
        self.line = 0  # how many Readings it has taken
        self.has_other_work = False
        self.has_more_rounds: bool | None = None  # as the latest line such as `Fold 2/5` says
        self.counts_from_zero = False  # its epochs
        self.first_epoch: int | None = None  # the lowest that it has named
        self.moved_line = 0  # of the latest Reading in which any count moved
        self._endless_bars = EndlessBars()
        self._main: Series | None = None
        self._series: dict[CountKey, Series] = {}  # the latest used comes last
        self._gaps: dict[CountKey, Gap] = {}  # since the latest Reading of each Series
        self._last_other: tuple[object, ...] = ()
        self._previous: Series | None = None

    @property
    def all_series(self) -> list[Series]:
        return [*self._series.values(), *filter(None, [self.epochs.series])]

    @property
    def is_in_doubt(self) -> bool:
        """Whether the only count of steps is a bar that could as well be a validation's."""
        if self._main is None or self.epochs.are_fractions:
            return False
        if self._main.reading.key == ("bar", None) and self._endless_bars.is_in_doubt:
            return True
        return self.bare_bars.is_in_doubt(self._main, self._series.values())

    @property
    def is_repeated(self) -> bool:
        """Whether the run may do its whole training again, as for another fold."""
        if self.has_more_rounds is not None:
            return self.has_more_rounds
        return self.epochs.are_repeated or bool(self._main and self._main.has_repeated_epochs)

    def note_validation(self) -> None:
        """A line has given a validation's result."""
        if self._main:
            self._main.note_validation()

    @property
    def main(self) -> Series | None:
        """The run's steps, or else its epochs."""
        main, epochs = None if self.is_in_doubt else self._main, self.epochs.series
        if main is None or epochs is None or self.epochs.are_fractions:
            return main or epochs
        if main.moved_line < epochs.first_line:  # it may have been the preparation for them
            is_done = main.reading.role is Role.UNNAMED and main.is_at_its_end
            if epochs.moves >= 2 or (is_done and (epochs.moves or self.epochs.is_fresh_heading)):
                return epochs
        return main

    def note_gap(
        self, size_bytes: int, steps: Mapping[CountKey, float], most_lines: float | None
    ) -> None:
        """So much of the output was missed before the next Reading."""
        self._gaps = {
            key: self._gaps.get(key, Gap()).then(Gap(size_bytes, steps.get(key), most_lines))
            for key in (*self._series, _EPOCHS)
        }

    def note_numbering(self, reading: Reading) -> None:
        if reading.epoch is None or reading.role is not Role.TRAINING or reading.is_doubtful:
            return
        if self.first_epoch is None or reading.epoch < self.first_epoch:
            self.first_epoch = reading.epoch
        if reading.epoch == 0:
            # A bar that counts the epochs that are done says nothing about the job's own lines.
            self.counts_from_zero |= reading.last_epoch is None

    def add(self, reading: Reading, *, is_credible: bool = False) -> None:
        """`is_credible` says that the Reading, although doubtful, does not stand among settings."""
        self.line += 1
        self.note_numbering(reading)
        reading = self._endless_bars.judge(reading, follows_a_heading=self.epochs.is_fresh_heading)
        previous, self._previous = self._previous, None
        if reading.role is Role.OTHER:
            self._add_other_work(reading, previous)
        elif reading.step is None:
            if self.epochs.add(reading, self.line, self._gaps.pop(_EPOCHS, Gap())):
                self.moved_line = self.line
        else:
            self._add_step(reading, is_credible)

    def _add_other_work(self, reading: Reading, previous: Series | None) -> None:
        self.has_other_work = True
        counts = reading.epoch, reading.step, reading.total_steps
        if counts != self._last_other or _ends_a_trainers_validation(reading):
            self._last_other, self.moved_line = counts, self.line
            self._note_break(reading)
        # A bar is drawn once before its loop can give it a label.
        is_bare_start = previous and previous.reading.role is Role.UNNAMED and not previous.step
        if previous and is_bare_start and previous.reading.key == reading.key:
            del self._series[reading.key]
            self._main = None if self._main is previous else self._main

    def _add_step(self, reading: Reading, is_credible: bool) -> None:
        if reading.is_nested and reading.role is Role.TRAINING and reading.epoch is None:
            if self._interrupts_the_steps(reading):
                self._add_other_work(reading, None)
                return
            self._take_outer_bar_as_epochs(reading)
        series = self._find(reading)
        is_placed = reading.epoch is None
        if is_placed and not self.epochs.are_fractions:
            reading = self.epochs.place(reading, series.reading if series else None)
        if series is None:
            series, has_moved = Series(reading, self.line), True
        else:
            before, passes = series.reading, series.passes
            missed = self._gaps.pop(before.key, Gap())
            has_moved = series.add(reading, self.line, missed, names_epoch=not is_placed)
            is_unnamed_pass = series.passes > passes and reading.epoch == before.epoch
            if is_placed and is_unnamed_pass and series is self._main and reading.epoch is not None:
                # The headings are held back in a buffer, or this pass's is yet to come.
                self.epochs.is_stale = True
                series.reading = series.reading._replace(epoch=None, total_epochs=None)
        self._remember(series)
        self._previous = series
        if has_moved:
            self.moved_line = self.line
            if self.epochs.is_fresh_heading:
                for each in self._series.values():
                    each.opens_epochs = each is series
                self.epochs.is_fresh_heading = False
        if series is not self._main:
            if self._may_lead(series, is_credible) and self._takes_over(series):
                self._main = series
            elif has_moved and self._is_other_work(series):
                self._note_break(reading)

    def _is_other_work(self, series: Series) -> bool:
        is_an_interlude = self._main is not None and _is_an_interlude(series, self._main)
        return series.reading.role is Role.UNNAMED or is_an_interlude

    def _note_break(self, other_work: Reading) -> None:
        if self._main:
            self._main.note_break()
            if other_work.step is not None or _ends_a_trainers_validation(other_work):
                self._main.note_validation()

    def _find(self, reading: Reading) -> Series | None:
        """Removes the Reading's Series from the table, and returns it."""
        if (series := self._series.pop(reading.key, None)) or not self._main:
            return series
        main = self._main.reading
        # Epochs differ in length where batches are made by their number of tokens.
        if reading.counter == main.counter and reading.total_steps and main.total_steps:
            is_similar = abs(reading.total_steps - main.total_steps) <= main.total_steps / 10
            if is_similar and main.epoch is not None and (reading.epoch or 0) > main.epoch:
                return self._series.pop(main.key, None)
        return None

    def _remember(self, series: Series) -> None:
        self._series[series.reading.key] = series
        if len(self._series) > _MAX_SERIES:
            del self._series[next(k for k, each in self._series.items() if each is not self._main)]

    def _interrupts_the_steps(self, inner: Reading) -> bool:
        """Whether a bar is nested in one that counts steps, as when a model draws samples."""
        main = self._main
        if (
            not main
            or not main.reading.is_bar
            or main.reading.is_nested
            or main.reading.is_finished
        ):
            return False
        is_of_steps = main.reading.seems_global or main.moves >= _MOVES_OF_STEPS
        return is_of_steps and main.reading.key != inner.key

    def _take_outer_bar_as_epochs(self, inner: Reading) -> None:
        for series in reversed(self._series.values()):
            outer, total = series.reading, series.reading.total_steps
            if outer.is_bar and not outer.is_nested and total and total != inner.total_steps:
                if outer.is_finished or (self.epochs.latest and not series.is_outer):
                    return
                series.is_outer = True
                self._main = None if self._main is series else self._main
                heading = Reading(
                    Role.TRAINING,
                    epoch=outer.step,
                    total_epochs=total,
                    last_epoch=total - 1,
                    epoch_note=EpochNote.BEGINS,
                )
                self.epochs.add(heading, self.line, Gap())
                return

    def _may_lead(self, series: Series, is_credible: bool) -> bool:
        reading = series.reading
        if reading.role is Role.UNNAMED and reading.is_nested and reading.epoch is None:
            self.has_other_work = True  # the HF Trainer validates so
            return False
        is_proven = series.moves >= 2 or (is_credible and reading.role is Role.TRAINING)
        return not series.is_outer and (is_proven or not series.was_doubtful)

    def _takes_over(self, new: Series) -> bool:
        main = self._main
        if main is None or (not main.moves and (main.was_doubtful or _is_an_opening_line(main))):
            return True
        if _is_the_same_count(new, main):
            return True
        if new.reading.role is Role.TRAINING:
            label = new.reading.label
            if label and label == main.reading.label and "epoch" not in label:
                return self._bare_takes_over(new, main)
            return _named_takes_over(new, main)
        return self._unnamed_takes_over(new, main)

    def _unnamed_takes_over(self, new: Series, main: Series) -> bool:
        """A bare bar after the run's is a validation. One after a preparation is the run's."""
        if main.reading.role is Role.TRAINING:  # as in `Reading the training set`
            is_single = main.reading.is_bar and not main.passes and main.reading.epoch is None
            is_longer = (new.duration_s or 0) > (main.duration_s or 0)
            return is_single and main.is_at_its_end and is_longer and was_a_preparation(main, new)
        return self._bare_takes_over(new, main)

    def _bare_takes_over(self, new: Series, main: Series) -> bool:
        """For two bars that no label tells apart."""
        if new.opens_epochs != main.opens_epochs:
            return new.opens_epochs
        if (epochs := self.epochs.series) and self.epochs.are_fractions:
            if main.last_line > epochs.first_line:  # the HF Trainer has logged while it was open
                return False
            if new.pass_line < epochs.first_line:
                return True
        return self.bare_bars.takes_over(new, main)


def _ends_a_trainers_validation(other_work: Reading) -> bool:
    """The HF Trainer's results differ only in a fraction of the epoch, which is not kept."""
    return other_work.epoch_note is EpochNote.GOES_ON


def _is_an_opening_line(series: Series) -> bool:
    return series.step == 0 and not series.reading.is_bar


def _is_the_same_count(new: Series, main: Series) -> bool:
    """Whether `new` shows the same steps as `main`, and their total too."""
    if main.reading.total_steps or not new.reading.total_steps or new.step < main.step - 1:
        return False
    was_under_way = new.pass_line < main.moved_line
    next_step = main.step + (main.stride or main.step)
    return was_under_way or 1 < main.step <= new.pass_first_step <= next_step


def _comes_after_training(new: Series, main: Series) -> bool:
    """Whether `new` has begun once `main` was through. A validation may have the more steps."""
    if main.moved_line > new.pass_line or new.reading.shows_loss > main.reading.shows_loss:
        return False
    return not (main.reading.elapsed_s is not None and was_a_preparation(main, new))


def _is_an_interlude(new: Series, main: Series) -> bool:
    """Whether a short count has interrupted a long one, as a validation in the same words does."""
    ours, theirs = new.reading.total_steps, main.reading.total_steps
    is_short = ours is not None and theirs is not None and 4 * ours < theirs
    is_once = not new.passes or main.moved_line > new.first_line
    is_alike = new.reading.counter == main.reading.counter and not new.reading.is_bar
    return is_short and is_once and is_alike and main.moves > 0 and not main.is_at_its_end


def _named_takes_over(new: Series, main: Series) -> bool:
    ours, theirs = new.reading, main.reading
    is_left_behind = main.moved_line < new.first_line and new.moves >= 2
    if theirs.role is Role.UNNAMED:
        return bool(ours.total_steps) or main.is_at_its_end or is_left_behind
    if bool(ours.total_steps) != bool(theirs.total_steps):
        return bool(ours.total_steps) or is_left_behind
    if ours.epoch is not None and theirs.epoch is not None and ours.total_steps:
        if ours.epoch == theirs.epoch:  # one is a validation that does not say so
            is_longer = ours.total_steps > (theirs.total_steps or 0)
            return is_longer and not _comes_after_training(new, main)
        if ours.epoch > theirs.epoch:
            return True
    if _is_an_interlude(new, main):
        return False
    return is_left_behind or (main.is_at_its_end and not main.passes and theirs.epoch is None)
