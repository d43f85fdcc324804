"""How many bytes one connection keeps in flight."""

MIN_BYTES = 256 << 10
START_BYTES = 2 << 20
MAX_BYTES = 8 << 20

# This lets the rate grow. More would only queue inside sshd, which then wastes time on its buffers.
_HEADROOM = 1.5
# A compressed piece also waits for the codec at both ends, and the link must stay busy meanwhile.
_HEADROOM_WHEN_COMPRESSING = 3.0
# On a fast, short link the delay that matters is scheduling, not the round trip.
_MIN_DELAY_S = 0.015
# For this many round trips the rate is that of TCP's slow start, and says little about the link.
_SLOW_START_ROUND_TRIPS = 12


class Window:
    """The bytes to keep in flight: the measured rate times a request's delay when idle."""

    def __init__(self, delay_s: float) -> None:
        self.size_bytes = START_BYTES
        self._delay_s = max(delay_s, _MIN_DELAY_S)
        self._period_s = max(3 * self._delay_s, 0.1)
        # A batch is of use only when all of it has arrived, and to write it takes two round trips.
        self.batch_factor = 2 if delay_s > _MIN_DELAY_S else 1
        self._may_shrink_at = 0.0
        self._since: float | None = None
        self._received = self._saved_bytes = 0

    def record(self, count: int, now: float, saved_bytes: int = 0) -> None:
        """Counts bytes that have arrived. `saved_bytes` is what compression has saved in all."""
        if self._since is None:
            self._since, self._may_shrink_at = now, now + _SLOW_START_ROUND_TRIPS * self._delay_s
            return
        self._received += count
        elapsed = now - self._since
        if elapsed >= self._period_s:
            is_compressing, self._saved_bytes = saved_bytes > self._saved_bytes, saved_bytes
            headroom = _HEADROOM_WHEN_COMPRESSING if is_compressing else _HEADROOM
            wanted = int(self._received / elapsed * self._delay_s * headroom) + MIN_BYTES
            # One bad moment, such as a rekey, must not empty the pipe.
            least = self.size_bytes * 3 // 4 if now >= self._may_shrink_at else self.size_bytes
            self.size_bytes = min(max(wanted, least, MIN_BYTES), MAX_BYTES)
            self._since, self._received = now, 0
