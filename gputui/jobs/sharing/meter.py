"""A run's steady rate, without its warm-up, validation, checkpoints and stalls."""

from collections import deque
from itertools import groupby
from math import gcd
from typing import NamedTuple

from gputui.model.progress import RunProgress
from gputui.model.run import Run

EPOCHS = "epochs"
MIN_SPAN_S = 2.0
_MAX_INTERVALS = 300
_WARM_UP_STEPS = 3  # they compile kernels and fill the loaders' queues
_TOLERANCE = 0.2  # by how much an interval may differ from the typical one
_MAX_ERROR = 0.07  # of a first figure
_SETTLED_SPAN_S, _SETTLED_ERROR = 3.0, 0.025


class Rate(NamedTuple):
    steps_per_s: float
    span_s: float  # the time over which it was measured
    error_s: float = 0.0  # by how much that time may be wrong

    @property
    def is_settled(self) -> bool:
        """Whether a command need not wait for a better figure."""
        return self.span_s >= max(_SETTLED_SPAN_S, self.error_s / _SETTLED_ERROR)


class _Interval(NamedTuple):
    steps: int
    seconds: float
    ends_epoch: bool  # so it may hold a validation or a checkpoint


class Meter:
    """Measures one run while its company stays the same."""

    def __init__(self) -> None:
        self._intervals: deque[_Interval] = deque(maxlen=_MAX_INTERVALS)
        self._last: RunProgress | None = None
        self._since = 0.0
        self.rate: Rate | None = None

    def restart(self, since: float) -> None:
        """Keeps what is measured, but counts no more steps from before this time."""
        self._last, self._since = None, since

    def add(self, progress: RunProgress, look_s: float) -> bool:
        """Returns whether it has made steps that count. The probe looks every `look_s`."""
        seen, at, last = progress.steps_seen, progress.stepped_at, self._last
        if seen is None or at is None or at < self._since or is_warming_up(progress):
            return False
        if last is None or last.steps_seen is None or last.stepped_at is None:
            self._last = progress
            return False
        if seen == last.steps_seen or at <= last.stepped_at:
            return False
        self._last = progress
        if seen < last.steps_seen or progress.counted_since != last.counted_since:
            return False
        ends_epoch = progress.epoch != last.epoch or (progress.step or 0) < (last.step or 0)
        self._intervals.append(_Interval(seen - last.steps_seen, at - last.stepped_at, ends_epoch))
        self.rate = _steady_rate(list(self._intervals), progress, look_s)
        return True


def unit_of(run: Run) -> str:
    """What its rate counts. TensorBoard may count the optimizer's steps, and a log the batches."""
    if run.progress is None:
        return "steps"
    if run.progress.step is None:
        return EPOCHS
    return "events" if run.progress.source == "tensorboard" else "steps"


def is_warming_up(progress: RunProgress) -> bool:
    is_short_epoch = (progress.total_steps or _WARM_UP_STEPS + 1) <= _WARM_UP_STEPS
    is_first_epoch = (progress.epoch or 0) <= 1 and not is_short_epoch
    return is_first_epoch and progress.step is not None and progress.step < _WARM_UP_STEPS


def _steady_rate(intervals: list[_Interval], progress: RunProgress, look_s: float) -> Rate | None:
    # However long a pause is, it is only one interval, so it cannot move the median.
    typical_s = sorted(each.seconds / each.steps for each in intervals)[(len(intervals) - 1) // 2]
    error_s = 0.0
    if progress.source == "tmux":  # a pane has no times, so a step is timed by the next look at it
        steps_per_report = gcd(progress.step or 0, *(each.steps for each in intervals))
        error_s = min(steps_per_report * typical_s, look_s)

    def is_odd(interval: _Interval) -> bool:
        expected_s = interval.steps * typical_s
        return abs(interval.seconds - expected_s) > _TOLERANCE * expected_s + error_s

    kept = [each for each in intervals if not (each.ends_epoch and is_odd(each))]
    # A job that waits for its loaders goes in bursts, and those waits are a part of its pace.
    odd = list(map(is_odd, kept))
    stretches = sum(is_stretch for is_stretch, _intervals in groupby(odd))
    if stretches < 4 or sum(odd) < len(odd) / 4:
        kept = [each for each in kept if not is_odd(each)]
    else:  # but a stall is not
        longest_s = 5 * sorted(each.seconds for each in kept)[len(kept) * 3 // 4]
        kept = [each for each in kept if each.seconds <= longest_s]
    steps, span_s = sum(each.steps for each in kept), sum(each.seconds for each in kept)
    if len(kept) < 2 or span_s < max(MIN_SPAN_S, error_s / _MAX_ERROR):
        return None
    return Rate(steps / span_s, span_s, error_s)
