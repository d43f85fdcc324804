"""The epoch that a log names on lines of their own, such as Keras's `Epoch 2/5`."""

from gputui.progress.gaps import Gap
from gputui.progress.reading import EpochNote, Reading
from gputui.progress.series import Series, is_a_new_training


class EpochLines:
    """Follows those lines, and gives their epoch to the steps that come after them."""

    def __init__(self) -> None:
        self.series: Series | None = None  # of the epochs, each as one step
        self.latest: Reading | None = None
        self.is_stale = False  # a pass has begun that no line has named
        self.is_fresh_heading = False  # no step has followed the latest heading
        self.are_repeated = False  # they have started from their beginning again
        self._has_headings = False
        self._repeats = 0  # of results for the same epoch, with steps between them
        self._has_steps_since = False
        self._doubtful: int | None = None

    @property
    def are_fractions(self) -> bool:
        return self.latest is not None and self.latest.epoch_note is EpochNote.GOES_ON

    def add(self, reading: Reading, line: int, missed: Gap) -> bool:
        """Returns whether the epoch has changed."""
        if reading.is_doubtful and not self._is_credible(reading):
            return False
        note, before = reading.epoch_note, self.latest
        is_same = before is not None and before.epoch == reading.epoch
        if note is EpochNote.ENDED and self._has_headings:
            if before is None or (reading.epoch or 0) <= (before.epoch or 0) + 1:
                return False
            self._has_headings = False  # they have stopped, or were mere remarks
        self.are_repeated |= before is not None and is_a_new_training(before, reading)
        if before and not reading.total_epochs:
            reading = reading._replace(total_epochs=before.total_epochs)
        self._has_headings |= note is EpochNote.BEGINS
        self._repeats += is_same and self._has_steps_since
        self.is_fresh_heading = note is EpochNote.BEGINS and (not is_same or self.is_fresh_heading)
        self.latest, self._has_steps_since = reading, False
        self.is_stale &= is_same
        as_step = reading._replace(
            step=reading.epoch,
            total_steps=reading.total_epochs,
            epoch=None,
            total_epochs=None,
        )
        if self.series is None:
            self.series = Series(as_step, line)
            has_moved = True
        else:
            has_moved = self.series.add(as_step, line, missed, names_epoch=bool(missed.most_lines))
        return has_moved

    def place(self, reading: Reading, before: Reading | None = None) -> Reading:
        """A step's Reading with its epoch. `before` is the last Reading of the same count."""
        self._has_steps_since = True
        if (latest := self.latest) is None or latest.epoch is None or self.is_stale:
            return reading
        epoch = latest.epoch
        # Results that keep coming for the same epoch do not mark its end.
        if latest.epoch_note is EpochNote.ENDED and self._repeats < 2:
            if before and _only_finishes(before, reading):
                epoch = epoch if before.epoch is None else before.epoch
            else:
                epoch = min(epoch + 1, latest.total_epochs or epoch + 1)
        return reading._replace(
            epoch=epoch, total_epochs=latest.total_epochs, last_epoch=latest.last_epoch
        )

    def _is_credible(self, reading: Reading) -> bool:
        """`epoch: 50` is a setting, but `epoch: 3` after `epoch: 2` is not."""
        before, self._doubtful = self._doubtful, reading.epoch
        return before is not None and reading.epoch == before + 1


def _only_finishes(before: Reading, reading: Reading) -> bool:
    """Whether a bar is drawn once more, full, after its epoch's results."""
    is_redrawn = reading.elapsed_s is not None and reading.elapsed_s == before.elapsed_s
    return reading.is_finished and (not before.is_finished or is_redrawn)
