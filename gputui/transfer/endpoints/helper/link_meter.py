"""Measures how fast one connection carries data, which decides how much is compressed."""

import math

# Above this, the processors at both ends have little time to spare for compressing.
FAST_BYTES_PER_S = 80e6
# On a slower link, even one pause would cost much time: a whole window then travels as it is.
_MAYBE_FAST_BYTES_PER_S = 20e6
# Until it is measured, a link with such a round trip counts as a usual VPN, and any other as fast.
_LONG_ROUND_TRIP_S = 0.005
_VPN_BYTES_PER_S = 12.5e6
_MIN_PERIOD_S = 0.1
_SMOOTHING = 0.3
# Compression pauses after this many periods in a row in which it may have cost speed.
_LOSING_PERIODS = 2
_FIRST_PAUSE_PERIODS, _MAX_PAUSE_PERIODS = 2, 256


class LinkMeter:
    """The rate of a connection while it has requests to serve, in bytes as they travel.

    Time that either end spends on its disk is left out, or a slow disk would pass for a slow link.
    """

    def __init__(self, round_trip_s: float) -> None:
        self._period_s = max(2 * round_trip_s, _MIN_PERIOD_S)
        self._rate = _VPN_BYTES_PER_S if round_trip_s >= _LONG_ROUND_TRIP_S else None
        self._requests = 0
        self._counted_to = 0.0
        self._elapsed_s = self._here_s = self._there_s = 0.0
        self._sent_bytes = self._file_bytes = 0
        self._best_rate = 0.0  # what the link is known to carry without any compression
        self._losing_periods = self._paused_periods = 0
        self._has_paused = False
        self._next_pause_periods = _FIRST_PAUSE_PERIODS

    @property
    def slow_bytes_per_s(self) -> float | None:
        """The link's rate, or None if nothing should be compressed now."""
        is_slow = self._rate is not None and self._rate < FAST_BYTES_PER_S
        return self._rate if is_slow and not self._paused_periods else None

    def note_request(self, now: float) -> None:
        if not self._requests:
            self._counted_to = now
        self._requests += 1

    def note_disk_time(self, seconds: float) -> None:
        """Counts time that this machine has spent on its disk."""
        self._here_s += seconds

    def note_reply(self, now: float, sent_bytes: int, file_bytes: int, disk_s: float) -> None:
        """Counts a piece of `file_bytes` that travelled as `sent_bytes`, and the server's time."""
        self._requests -= 1
        self._elapsed_s += now - self._counted_to
        self._counted_to = now
        self._sent_bytes += sent_bytes
        self._file_bytes += file_bytes
        self._there_s += disk_s
        if self._elapsed_s >= self._period_s and self._sent_bytes:
            self._end_period()

    def _end_period(self) -> None:
        link_s = max(self._elapsed_s - max(self._here_s, self._there_s), self._elapsed_s / 100)
        # One stall of the disk must not stop compression for long.
        rate = min(self._sent_bytes / link_s, 3 * min(self._rate or math.inf, FAST_BYTES_PER_S))
        # Too low a rate would cost speed, and too high a rate only gains less. So it falls slowly.
        self._rate = max(rate, (1 - _SMOOTHING) * (self._rate or 0) + _SMOOTHING * rate)
        self._check_gain(self._sent_bytes / self._elapsed_s, self._file_bytes / self._elapsed_s)
        self._elapsed_s = self._here_s = self._there_s = 0.0
        self._sent_bytes = self._file_bytes = 0

    def _check_gain(self, sent_rate: float, file_rate: float) -> None:
        """Pauses compression if files moved faster without it, for twice as long each time.

        That happens where compressing takes its time from sshd, as on a server with one core.
        """
        self._paused_periods = max(self._paused_periods - 1, 0)
        if file_rate == sent_rate:
            self._best_rate += (sent_rate - self._best_rate) * (
                _SMOOTHING if self._best_rate else 1
            )
            return
        self._best_rate = max(self._best_rate, sent_rate)
        if file_rate > 1.5 * self._best_rate:
            self._next_pause_periods = _FIRST_PAUSE_PERIODS
        is_losing = file_rate < 0.95 * self._best_rate and not self._paused_periods
        # While compressing is the limit, the link's own rate is not seen. It may be higher still.
        may_be_fast = file_rate > FAST_BYTES_PER_S and sent_rate > _MAYBE_FAST_BYTES_PER_S
        is_in_doubt = is_losing or (may_be_fast and not self._has_paused)
        self._losing_periods = self._losing_periods + 1 if is_in_doubt else 0
        if self._losing_periods >= _LOSING_PERIODS:
            self._has_paused = True
            self._paused_periods, self._best_rate = self._next_pause_periods, 0.0
            self._next_pause_periods = min(2 * self._next_pause_periods, _MAX_PAUSE_PERIODS)
            self._losing_periods = 0
