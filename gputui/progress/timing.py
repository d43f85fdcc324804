"""When gputui has seen a count move, on the server's clock."""

from typing import NamedTuple

from gputui.progress.pace import Pace
from gputui.progress.pauses import Pauses

OWN_CLOCK_S = 8.0  # once gputui has timed this long, the job's own times are not used


class TimedCount(NamedTuple):
    steps: int
    at: float
    counted_since: float  # no step has been missed since then


class Timing:
    def __init__(self) -> None:
        self.pace = Pace()
        self.moved_at: float | None = None  # the latest time at which it can have moved last
        self.timed: TimedCount | None = None  # the latest count whose time is known
        self.moves = 0
        self.longest_pause_s = 0.0
        self.pauses = Pauses()
        self.has_lost_count = False  # since the latest move
        self.has_validated = False  # since the latest move
        self._is_watched = False  # without a gap, since the latest move
        self._was_last = False

    @property
    def is_steady(self) -> bool:
        """Whether gputui's own clock gives the rate."""
        return self.pace.has_an_unbroken_interval and self.pace.rate(OWN_CLOCK_S) is not None

    def lose_count(self) -> None:
        self.has_lost_count, self.timed = True, None
        self.pace.interrupt()

    def interrupt(self) -> None:
        """gputui has not been watching, so the next move will not show how long a step takes."""
        self._is_watched, self.timed = False, None
        self.pace.forget()

    def add(
        self, steps: int, step: int, at: float, error_s: float | None, *, is_last: bool
    ) -> None:
        """The count was reached at most `error_s` before `at`. `is_last`: nothing came after it.

        `steps` counts from the first Reading, and `step` is as the job numbers it.
        """
        if self.moved_at is not None:
            self.moves += 1
            if self._is_watched:
                self.longest_pause_s = max(self.longest_pause_s, at - self.moved_at)
                if self.has_lost_count and self.has_validated:
                    self.pauses.note_uncounted(self.pace, at - self.moved_at, steps, step)
        # Where other lines follow only now and then, the next step will give a better time.
        is_worse = self._was_last and not is_last and self.timed is not None
        self.moved_at, self._was_last = at, is_last
        self._is_watched, self.has_lost_count, self.has_validated = True, False, False
        if error_s is None or is_worse:
            return
        since = self.timed.counted_since if self.timed else at
        self.pace.add(steps, at, error_s)
        self.pauses.observe(self.pace, steps, step)
        self.timed = TimedCount(steps, at, since)
