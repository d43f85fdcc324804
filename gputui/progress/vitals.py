"""What shows, apart from its output, whether a run that makes no step is still at work."""

from collections.abc import Callable

_MUCH_DATA_BYTES = 64 << 10  # more than a logger's heartbeat writes in a minute
_POWER_WEIGHT = 0.1  # of one reading in the mean


class Vitals:
    def __init__(self) -> None:
        self.wrote_at: float | None = None  # when it was last seen to have written much data
        self.stepping_power_w: float | None = None
        self._written_bytes: int | None = None
        self._stepped_at: float | None = None

    def observe(
        self,
        now: float,
        written_bytes: int | None,
        stepped_at: float | None,
        read_power_w: Callable[[], float | None] | None,
    ) -> bool:
        """Returns whether the run has written much data since the last call."""
        power_w = read_power_w() if read_power_w and stepped_at != self._stepped_at else None
        if power_w is not None:
            mean_w = self.stepping_power_w or power_w
            self.stepping_power_w = mean_w + _POWER_WEIGHT * (power_w - mean_w)
        before, self._written_bytes, self._stepped_at = (
            self._written_bytes,
            written_bytes,
            stepped_at,
        )
        if before is None or (written_bytes or 0) - before < _MUCH_DATA_BYTES:
            return False
        self.wrote_at = now
        return True
