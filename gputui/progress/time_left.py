"""How long a run, or else its epoch, will take."""

from typing import NamedTuple

from gputui.progress.earlier_text import AGE_SLACK_S
from gputui.progress.reading import EpochNote, Reading
from gputui.progress.series import Series

RUN, EPOCH = "run", "epoch"
_LONGEST_START_S = 300  # a bar that began later than this after its run may not be the first


class TimeLeft(NamedTuple):
    seconds: float
    is_for: str | None  # None if the count may be the run's as well as an epoch's


def for_steps(
    series: Series, reading: Reading, steps_per_s: float | None, age_s: int | None, lost_s: float
) -> TimeLeft | None:
    """`reading` is the latest of the series, with its epoch if that is known.

    The run loses `lost_s` for each step to pauses that neither the rate nor a printed `eta` has.
    """
    left = _by_totals(series, reading, steps_per_s, age_s) if steps_per_s else None
    if reading.run_left_s is not None and not (left and left.is_for == RUN):
        left = TimeLeft(reading.run_left_s, RUN)
    if left and left.is_for != EPOCH and steps_per_s:
        return left._replace(seconds=left.seconds * (1 + lost_s * steps_per_s))
    return left


def for_epochs(reading: Reading, epoch_s: float) -> TimeLeft:
    """For a run that prints only its epochs."""
    if reading.epoch is None or reading.last_epoch is None:
        return TimeLeft(epoch_s, EPOCH)
    is_under_way = reading.epoch_note is not EpochNote.ENDED
    return TimeLeft(max(reading.last_epoch - reading.epoch + is_under_way, 0) * epoch_s, RUN)


def epochs_to_come(reading: Reading) -> int | None:
    if reading.epoch is None or reading.last_epoch is None:
        return None
    return max(reading.last_epoch - reading.epoch, 0)


def _by_totals(
    series: Series, reading: Reading, steps_per_s: float, age_s: int | None
) -> TimeLeft | None:
    if reading.total_steps is None:
        return _by_the_last_epoch(series, reading, steps_per_s)
    seconds = (reading.total_steps - series.step) / steps_per_s
    if series.is_global or (series.is_global is None and _seems_global(series, reading, age_s)):
        return TimeLeft(seconds, RUN)
    # The HF Trainer has one bar for all epochs, and logs the epoch as a fraction.
    if reading.is_bar and reading.epoch_note is EpochNote.GOES_ON and not series.passes:
        return TimeLeft(seconds, RUN)
    if reading.epoch is None:
        if _may_be_one_of_many(series, age_s):
            return TimeLeft(seconds, EPOCH)
        return TimeLeft(seconds, None if reading.is_bar else RUN)  # as of `tqdm(loader)`
    if _may_be_global(series, reading):
        return None
    if _may_span_all_epochs(series, reading, age_s):
        return TimeLeft(seconds, None)
    if (epochs := epochs_to_come(reading)) is None:
        return TimeLeft(seconds, EPOCH)
    return TimeLeft(seconds + epochs * reading.total_steps / steps_per_s, RUN)


def _by_the_last_epoch(series: Series, reading: Reading, steps_per_s: float) -> TimeLeft | None:
    """For steps with no total, once an epoch has shown how many it has."""
    if series.epoch_steps is None or series.epoch_first_step is None:
        return None
    seconds = max(series.epoch_first_step + series.epoch_steps - series.step, 0) / steps_per_s
    if (epochs := epochs_to_come(reading)) is None:
        return TimeLeft(seconds, EPOCH)
    return TimeLeft(seconds + epochs * series.epoch_steps / steps_per_s, RUN)


def _seems_global(series: Series, reading: Reading, age_s: int | None) -> bool:
    """By its name, or because a bar has been open for about as long as its run of many epochs."""
    if reading.seems_global and not (series.passes or reading.is_nested):
        return True
    if not (age_s and reading.total_epochs and reading.epoch and reading.epoch > 1):
        return False
    return (
        age_s > _LONGEST_START_S and 0.8 * age_s < (reading.elapsed_s or 0) <= age_s + AGE_SLACK_S
    )


def _may_be_one_of_many(series: Series, age_s: int | None) -> bool:
    """Whether a count that names no epoch has had passes before this one, or may have had."""
    reading, duration_s = series.reading, series.duration_s
    if series.passes or reading.is_nested or reading.counter.startswith("batch"):
        return True
    if age_s is None or duration_s is None:
        return False
    return age_s - (reading.elapsed_s or 0) > max(duration_s, _LONGEST_START_S)


def _may_span_all_epochs(series: Series, reading: Reading, age_s: int | None) -> bool:
    """Whether a bar may be one for the whole run, which only changes its label with the epoch."""
    epoch, epochs, total = reading.epoch or 0, reading.total_epochs or 1, reading.total_steps or 0
    if series.is_global is False or series.passes or reading.elapsed_s is None:
        return False
    if epochs == 1 or total % epochs or reading.is_nested or reading.label not in ("", "epoch"):
        return False
    done = epoch - (reading.last_epoch == epochs)
    # If each epoch had a bar, the earlier ones would have taken their time before this one.
    before_s = (age_s or 0) - reading.elapsed_s
    fits = done <= series.step * epochs / total <= done + 1
    return fits and (not done or before_s < done * (series.duration_s or 0) / 2)


def _may_be_global(series: Series, reading: Reading) -> bool:
    """Whether `epoch 3/10 step 120/500` may be step 120 of the run, as well as of the epoch."""
    if series.is_global is False or reading.counter.startswith("batch") or not reading.total_epochs:
        return False
    if reading.is_bar or not reading.counter or reading.total_epochs == 1:
        return False
    is_first_epoch = reading.epoch == 1 and reading.last_epoch == reading.total_epochs
    return not is_first_epoch or series.step * reading.total_epochs <= (reading.total_steps or 0)
