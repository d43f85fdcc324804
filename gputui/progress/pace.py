"""Works a rate out from the times at which a count was reached."""

from collections import deque
from itertools import islice
from math import hypot
from typing import NamedTuple

from gputui.progress.shapes.numbers import DAY_S

WINDOW_S = 20.0  # the rate is the mean of this long, or of the fewest intervals if they are longer
MIN_SPAN_S = 2.0
_MIN_INTERVALS = 3
_MEDIAN_OF = 9
_FINE_S = 0.3  # an error that a few seconds outweigh
_MAX_ERROR = 0.1
_MAX_INTERVALS = 200
_RECURS_WITHIN_S = 60.0
_CLOSE_LOOK_S = 4.0  # a fast pane is followed only by such looks, now and then
_OUTDATED_S = 60.0  # a rate is dropped once the steps could not be counted for this long


class Interval(NamedTuple):
    steps: int
    seconds: float
    error_s: float  # by how much `seconds` may be wrong
    has_break: bool  # an epoch ended in it, or other work was done
    is_joined: bool  # it began where the one before it ended, so their errors cancel
    ended_at: float

    @property
    def shows_a_steps_time(self) -> bool:
        return not self.has_break and self.seconds > 5 * self.error_s

    def is_long(self, step_s: float) -> bool:
        """Whether it holds a wait that no break explains."""
        return not self.has_break and self.seconds > 1.2 * self.steps * step_s + self.error_s + 1


def median(values: list[float]) -> float | None:
    """`statistics` would slow every command's start."""
    return sorted(values)[(len(values) - 1) // 2] if values else None


class Pace:
    """The recent intervals between counts, by one clock."""

    def __init__(self) -> None:
        self.intervals: deque[Interval] = deque(maxlen=_MAX_INTERVALS)
        self._last: tuple[int, float, float] | None = None
        self._measured_at = 0.0  # the end of the latest interval
        self._is_joined = False
        self._has_break = False
        self.has_marked_pauses = False  # the output has shown a validation

    def add(self, count: int, at: float, error_s: float) -> None:
        """Notes that `count` was reached at the time `at`, or up to `error_s` earlier."""
        if self._last is None and at - self._measured_at > _OUTDATED_S:
            self.intervals.clear()
        if self._last and not self._is_joined and self._last[2] > max(2 * error_s, _FINE_S):
            # This is a better start than the last, unless the interval is long enough as it is.
            self._last = None if _MAX_ERROR * (at - self._last[1]) < self._last[2] else self._last
        if self._last and count > self._last[0] and at > self._last[1]:
            steps, seconds = count - self._last[0], at - self._last[1]
            error = max(error_s, self._last[2])
            self.intervals.append(
                Interval(steps, seconds, error, self._has_break, self._is_joined, at)
            )
            self._is_joined, self._measured_at = True, at
        elif self._last and at == self._last[1]:
            return
        else:
            self._is_joined = False
        self._last, self._has_break = (count, at, error_s), False

    def forget(self) -> None:
        self.intervals.clear()
        self.interrupt()

    def doubt(self) -> None:
        """An output that could be followed no longer can, so its pace may have changed."""
        if (
            self._last
            and self._is_joined
            and self.intervals
            and self.intervals[-1].seconds > _CLOSE_LOOK_S
        ):
            self.forget()

    def note_break(self) -> None:
        self._has_break = True

    def interrupt(self) -> None:
        """The next count or time cannot be compared with the last."""
        self._last = None

    @property
    def has_an_unbroken_interval(self) -> bool:
        """Without one, a validation cannot be told from the steps around it."""
        return any(interval.shows_a_steps_time for interval in self._recent(_MEDIAN_OF))

    def count_pauses(self, most: int) -> int:
        """How many of the latest `most` intervals have a break, or are longer than their steps."""
        recent = self._recent(most)
        step_s = min((each.seconds / each.steps for each in recent), default=0)
        return sum(each.has_break or each.is_long(step_s) for each in recent)

    def overall_rate(self) -> float | None:
        """Steps a second with all pauses, over enough time to hold several of them."""
        recent = self._recent(_MAX_INTERVALS)
        latest = [each for each in recent if recent[0].ended_at - each.ended_at < _RECURS_WITHIN_S]
        seconds = sum(each.seconds for each in latest)
        pieces = (each.error_s for each in latest if each is latest[-1] or not each.is_joined)
        is_precise = seconds >= WINDOW_S and hypot(*pieces) <= _MAX_ERROR * seconds
        return sum(each.steps for each in latest) / seconds if is_precise else None

    def is_a_pause(self, interval: Interval) -> bool:
        """Whether the rate leaves this one of its intervals out."""
        index = next(at for at, each in enumerate(reversed(self.intervals)) if each == interval)
        return self._is_a_pause(index, interval, self._usual_step_s())

    @property
    def usual_gap_s(self) -> float | None:
        """The usual time from one count to the next."""
        return median([interval.seconds for interval in self._recent(_MEDIAN_OF)])

    def rate(self, min_span_s: float = MIN_SPAN_S) -> float | None:
        """Steps a second, without pauses. None unless it is right to a tenth."""
        steps, seconds, error_s, used = 0, 0.0, 0.0, 0
        # Within a piece of joined intervals only the ends err. Pieces err independently.
        piece_error_s, is_precise, usual_s = 0.0, False, self._usual_step_s()
        for index, interval in enumerate(reversed(self.intervals)):
            if (
                index
                and is_precise
                and seconds >= MIN_SPAN_S
                and self._follows_a_long_gap(index - 1)
            ):
                break
            if is_used := not self._is_a_pause(index, interval, usual_s):
                steps, seconds, used = steps + interval.steps, seconds + interval.seconds, used + 1
                piece_error_s = max(piece_error_s, interval.error_s)
            if not (is_used and interval.is_joined):
                error_s, piece_error_s = hypot(error_s, piece_error_s), 0.0
            is_precise = hypot(error_s, piece_error_s) <= _MAX_ERROR * seconds
            if seconds >= WINDOW_S and used >= _MIN_INTERVALS and is_precise:
                break
        return steps / seconds if seconds >= min_span_s and is_precise else None

    def _follows_a_long_gap(self, index: int) -> bool:
        """Whether the pace before this interval is too old to be mixed with it. 0 is the latest."""
        earlier, later = self.intervals[-index - 2], self.intervals[-index - 1]
        return later.ended_at - later.seconds - earlier.ended_at > WINDOW_S

    def _recent(self, most: int) -> list[Interval]:
        return list(islice(reversed(self.intervals), most))

    def _usual_step_s(self) -> float:
        recent = self._recent(_MEDIAN_OF)
        unbroken = [each for each in recent if each.shows_a_steps_time]
        return median([each.seconds / each.steps for each in unbroken or recent]) or 0.0

    def _is_a_pause(self, index: int, interval: Interval, usual_s: float) -> bool:
        """Whether it held a validation or a checkpoint. Waits that keep coming are the pace."""
        if interval.has_break:
            return (
                interval.seconds > 1.1 * interval.steps * usual_s + min(interval.error_s, 1) + 0.1
            )

        if not interval.is_long(usual_s):
            return False
        newest_first = self._recent(_MAX_INTERVALS)
        for side in (newest_first[index + 1 :], reversed(newest_first[:index])):
            between_s = 0.0
            for distance, other in enumerate(side):
                is_far = between_s > _RECURS_WITHIN_S and distance >= _MIN_INTERVALS
                if is_far or (distance and self.has_marked_pauses):  # its mark has scrolled away
                    break
                if other.is_long(usual_s):
                    return False
                between_s += other.seconds
        return True


class PrintedPace(Pace):
    """A Pace by the times that the job prints, which are often whole seconds."""

    def __init__(self) -> None:
        super().__init__()
        self._tick: float | None = None
        self._counts_in_tick = 0
        self._days = 0

    def add_printed(self, count: int, clock_s: float, tick_s: float) -> None:
        clock_s += self._days * DAY_S
        if self._tick is not None and clock_s < self._tick - DAY_S / 2:  # past midnight
            self._days, clock_s = self._days + 1, clock_s + DAY_S
        if clock_s == self._tick:
            self._counts_in_tick += 1
            return
        # The first of many lines with the same time was printed right after the clock ticked.
        follows = self._tick is not None and 0 < clock_s - self._tick <= 1.5 * tick_s
        error_s = tick_s / self._counts_in_tick if follows else tick_s
        self._tick, self._counts_in_tick = clock_s, 1
        self.add(count, clock_s, error_s)

    def interrupt(self) -> None:
        super().interrupt()
        self._tick = None
