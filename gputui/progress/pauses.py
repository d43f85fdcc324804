"""The time that a run loses to the validations and checkpoints that its rate leaves out."""

from collections import deque
from typing import NamedTuple

from gputui.progress.pace import Interval, Pace, median

_MAX_PAUSES = 6
_SETTLES_WITHIN_S = 90.0  # until then, it may turn out to be the start of another pace


class _Pause(NamedTuple):
    interval: Interval
    lost_s: float
    steps_seen: int  # at its end
    step: int  # as the job numbers it


class Pauses:
    def __init__(self) -> None:
        self._seen: deque[_Pause] = deque(maxlen=_MAX_PAUSES)
        self._first_count: int | None = None
        self._latest: Interval | None = None

    def observe(self, pace: Pace, count: int, step: int) -> None:
        """Looks at the interval that has just ended, if one has."""
        self._first_count = count if self._first_count is None else self._first_count
        if not pace.intervals or (latest := pace.intervals[-1]) is self._latest:
            return
        self._latest = latest
        while self._seen and self._is_withdrawn(self._seen[-1].interval, pace):
            self._seen.pop()
        if pace.is_a_pause(latest) and (rate := pace.rate()):
            lost_s = max(latest.seconds - latest.steps / rate, 0)
            self._seen.append(_Pause(latest, lost_s, count, step))

    def note_uncounted(self, pace: Pace, seconds: float, count: int, step: int) -> None:
        """A validation and the end of an epoch, whose last steps were missed, took so long."""
        if (rate := pace.rate()) and (gap_s := pace.usual_gap_s):
            lost_s = seconds - step / rate - gap_s / 2
            if lost_s > gap_s:
                interval = pace.intervals[-1]._replace(has_break=True)
                self._seen.append(_Pause(interval, lost_s, count, step))

    def _is_withdrawn(self, interval: Interval, pace: Pace) -> bool:
        is_recent = pace.intervals[-1].ended_at - interval.ended_at < _SETTLES_WITHIN_S
        is_doubtful = is_recent and not interval.has_break and interval in pace.intervals
        return is_doubtful and not pace.is_a_pause(interval)

    def lost_s_per_step(self, count: int, epoch_steps: int | None) -> float:
        """One pause counts only if an epoch's end or a validation explains it."""
        seen = self._seen
        if not seen or (len(seen) == 1 and not seen[0].interval.has_break):
            return 0.0
        if len(seen) == 1:  # it comes once an epoch, or else it may have been the first
            steps: float = max(
                epoch_steps or seen[0].step, seen[0].steps_seen - (self._first_count or 0)
            )
        else:
            steps = (seen[-1].steps_seen - seen[0].steps_seen) / (len(seen) - 1)
        # One long stall must not count as if it came again.
        most_s = 10 * (median([pause.lost_s for pause in seen]) or 0) + 60
        lost_s = sum(min(pause.lost_s, most_s) for pause in seen) / len(seen)
        return lost_s / max(steps, count - seen[-1].steps_seen, 1)
