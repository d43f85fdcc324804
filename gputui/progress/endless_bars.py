"""Tells two bars apart that have no label and no total, as `tqdm(enumerate(loader))` draws them."""

from collections import deque
from typing import NamedTuple

from gputui.progress.reading import Reading, Role

_OTHER_PACE = 1.3  # the ratio of two rates that are not those of one loop
_UNSEEN_S = 9  # a look at a pane may miss so much of a bar that is erased


class _Pass(NamedTuple):
    last: Reading
    opens_an_epoch: bool

    @property
    def seconds(self) -> float:
        return self.last.elapsed_s or 0

    def is_shorter_than(self, other: "_Pass") -> bool:
        return self.seconds + _UNSEEN_S < 0.8 * other.seconds

    def pace_ratio(self, other: "_Pass") -> float:
        """It is at least 1, and 1 if a rate is unknown."""
        ours, theirs = self.last.bar_steps_per_s, other.last.bar_steps_per_s
        return max(ours / theirs, theirs / ours) if ours and theirs else 1


class EndlessBars:
    """Their passes look like those of one bar, but for their lengths, paces and headings."""

    def __init__(self) -> None:
        self.is_in_doubt = False
        self._ended: deque[_Pass] = deque(maxlen=3)
        self._open: _Pass | None = None

    def judge(self, reading: Reading, *, follows_a_heading: bool) -> Reading:
        """Gives the Reading of a validation its role."""
        is_bare = reading.role is Role.UNNAMED and reading.elapsed_s is not None
        if not is_bare or reading.total_steps or reading.is_nested or reading.step is None:
            self.is_in_doubt &= reading.role is not Role.TRAINING or reading.step is None
            return reading
        if (before := self._open) and reading.step < (before.last.step or 0):
            self._ended.append(before)
            before = None
        self._open = _Pass(reading, follows_a_heading or bool(before and before.opens_an_epoch))
        is_a_validation = self._is_a_validation(self._open)
        self.is_in_doubt = is_a_validation is None
        return reading._replace(role=Role.OTHER) if is_a_validation is not False else reading

    def _is_a_validation(self, current: _Pass) -> bool | None:
        if not self._ended or current.opens_an_epoch:
            return False
        previous = self._ended[-1]
        training = max(self._ended, key=lambda each: (each.opens_an_epoch, each.seconds))
        if training.opens_an_epoch and previous.opens_an_epoch:
            return True
        if current.last.bar_steps_per_s and training.last.shows_loss != current.last.shows_loss:
            return training.last.shows_loss
        shortest = min(self._ended, key=lambda each: each.seconds)
        if not shortest.is_shorter_than(training):
            is_second = len(self._ended) == 1 and not previous.is_shorter_than(current)
            return None if is_second and current.pace_ratio(previous) > _OTHER_PACE else False
        if shortest.is_shorter_than(current):
            return False
        if current.last.bar_steps_per_s and shortest.pace_ratio(training) > _OTHER_PACE:
            return current.pace_ratio(shortest) < current.pace_ratio(training)
        return not previous.is_shorter_than(training)
