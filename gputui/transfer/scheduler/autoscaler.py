"""Decides how many extra connections a transfer gets."""

import math
from collections.abc import Callable
from typing import NamedTuple

MAX_AUTOMATIC = 15
# The login limit leaves no room for more at the start, and no more cores are worth a process each.
MAX_AT_FIRST = MAX_PROCESSES = 4

# A worker costs a process start and a login, so this much work must be left to repay them.
WORTH_WEIGHT = 64 << 20
_WORTH_S = 5.0
_LONG_ROUND_TRIP_S = 0.005
_FAR_ROUND_TRIP_S = 0.04  # from here on, two cores can decrypt all that the connections carry
# Each of these times has a least value, and grows with the round trip as TCP's slow start does.
_START_S, _START_ROUND_TRIPS = 2.0, 25  # from asking for a connection to its full speed
_SETTLE_S, _SETTLE_ROUND_TRIPS = 0.3, 15
_TRIAL_S, _TRIAL_ROUND_TRIPS = 0.7, 10
# New connections have helped if they added this part of what as many of the old ones carried.
_GAIN = 0.25
_RETRY_S = 60.0
# What one connection carries in a round trip: sshd's channel window for uploads, and two thirds of
# Linux's largest send buffer for downloads. One that comes near this is not limited by the link.
_WINDOW_BYTES = 2 << 20
# Even an upload, for which sshd reopens the window late, carries this much.
_EASY_WINDOW_BYTES = 0.7 * _WINDOW_BYTES
_USUAL_LINK_BYTES_PER_S = 125e6
# Any core decrypts faster than this. A slower connection is limited by something else, such as a
# traffic shaper.
_BUSY_CORE_BYTES_PER_S = 80e6


class _Trial(NamedTuple):
    """The rate that was measured with some number of extra connections."""

    connections: int
    rate: float


def is_long(round_trip_s: float) -> bool:
    return round_trip_s >= _LONG_ROUND_TRIP_S


def is_worth_it(left_weight: int, left_s: Callable[[], float | None]) -> bool:
    """Whether enough work is left for extra connections."""
    return left_weight >= WORTH_WEIGHT or (left_s() or 0) > _WORTH_S


def max_processes(cores: int, round_trip_s: float) -> int:
    """Returns how many worker processes are worth their memory, which is about 40 MB each."""
    return min(max(cores - 1, 1), 2 if round_trip_s >= _FAR_ROUND_TRIP_S else MAX_PROCESSES)


class Autoscaler:
    """Adds connections in steps, for as long as the last step has raised the measured rate.

    On a long link, each TCP connection moves at most one buffer per round trip. On a short one,
    decryption is the limit, and then only spare cores help.
    """

    def __init__(self, round_trip_s: float, cores: int, remembered: int | None = None) -> None:
        """`remembered` is the `helped` of an earlier copy. It saves steps, but decides nothing."""
        self._round_trip_s = round_trip_s
        self._spare_cores = max_processes(cores, round_trip_s)
        self.step = 2 if is_long(round_trip_s) or cores >= 8 else 1
        self._remembered = remembered or 0
        to_fill_it = math.ceil(_USUAL_LINK_BYTES_PER_S * round_trip_s / _WINDOW_BYTES)
        at_first = max(self.step, to_fill_it) if remembered is None else remembered
        # On a short link, the first worker helps in any case: it decrypts more cheaply.
        self._wanted = min(max(at_first, 0 if is_long(round_trip_s) else 1), MAX_AT_FIRST)
        self._ready, self._ready_since = -1, 0.0
        self._mark: tuple[float, int] | None = None
        self._last: _Trial | None = None
        self._retry_at, self._retry_s = math.inf, _RETRY_S
        self.helped: int | None = None  # how many extra connections have proved useful

    def wanted(self, now: float, ready: int, done_weight: int, left_weight: int) -> int:
        """Returns how many extra streams there should be. `ready` is how many are logged in now.

        Weights are of the data as it travels, so that compression does not pass for a gain.
        """
        if ready != self._ready:
            self._ready, self._ready_since, self._mark = ready, now, None
        elif not self._mark:
            has_settled = now - self._ready_since >= self._time_s(_SETTLE_S, _SETTLE_ROUND_TRIPS)
            if has_settled and (ready or (done_weight and not self._wanted)):
                self._mark = now, done_weight
        elif now - self._mark[0] >= self._time_s(_TRIAL_S, _TRIAL_ROUND_TRIPS):
            (began, weight_before), self._mark = self._mark, (now, done_weight)
            if done_weight > weight_before:
                self._evaluate(_Trial(ready, (done_weight - weight_before) / (now - began)), now)
        start_s = self._time_s(_START_S, _START_ROUND_TRIPS)
        is_too_late = self._last and left_weight < self._last.rate * start_s
        return min(self._wanted, ready) if is_too_late else self._wanted

    def _time_s(self, least_s: float, round_trips: int) -> float:
        return max(least_s, round_trips * self._round_trip_s)

    def _evaluate(self, trial: _Trial, now: float) -> None:
        last, self._last, count = self._last, trial, trial.connections
        # The first connection copies too on a long link.
        fills_windows = self._round_trip_s * trial.rate / (count + 1) >= 0.9 * _WINDOW_BYTES
        if last is None:
            # Nothing shows that all were needed, so a number that is too high wears off.
            has_spare = self._round_trip_s * trial.rate < count * _EASY_WINDOW_BYTES
            self.helped = max(count, self._remembered) if fills_windows else count - has_spare
            if is_long(self._round_trip_s) and self._round_trip_s * trial.rate < _WINDOW_BYTES / 2:
                self.helped = 0  # one connection could carry this, unless a later step helps
        elif count <= last.connections:
            if not (
                fills_windows and now >= self._retry_at
            ):  # other traffic may have spoilt a trial
                return
        elif trial.rate >= last.rate * (1 + _GAIN * (count - last.connections) / max(count, 2)):
            self.helped = count
        else:
            self._wanted, self._retry_at = count, now + self._retry_s
            self._retry_s *= 2
            return
        self._retry_at = math.inf
        more = count + (max(count + 1, self.step) if fills_windows else self.step)
        if last or fills_windows:  # this copy too has shown that connections help
            more = max(more, self._remembered)
        needs_cores = trial.rate >= _BUSY_CORE_BYTES_PER_S * count and not is_long(
            self._round_trip_s
        )
        limit = self._spare_cores if needs_cores else MAX_AUTOMATIC
        self._wanted = max(self._wanted, min(more, limit))
