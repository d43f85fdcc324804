"""How far a transfer is, and how fast it goes."""

from collections import deque
from dataclasses import dataclass

from gputui.transfer.types.failure import Failure
from gputui.transfer.types.removal import RemovalResult

_RATE_SPAN_S = 3.0
_MIN_SPAN_S = 0.3


@dataclass(frozen=True, slots=True)
class Progress:
    """A snapshot of a running transfer.

    Skipped files and the work of earlier runs count as done, but not toward the rate.
    """

    done_bytes: int = 0
    total_bytes: int = 0
    done_files: int = 0
    total_files: int = 0
    listing: bool = True  # the totals may still grow
    bytes_per_s: float | None = None
    connection_rates: tuple[float, ...] = ()  # bytes per second of each busy connection
    reconnecting: bool = False
    reused_bytes: int = 0  # the part of `done_bytes` that came from the old copies of changed files

    @property
    def connections(self) -> int:
        return len(self.connection_rates)

    @property
    def fraction(self) -> float:
        if self.total_bytes:
            return min(self.done_bytes / self.total_bytes, 1.0)
        return self.done_files / self.total_files if self.total_files else 0.0

    @property
    def left_s(self) -> float | None:
        if self.listing or not self.bytes_per_s:
            return None
        return max(self.total_bytes - self.done_bytes, 0) / self.bytes_per_s


@dataclass(frozen=True, slots=True)
class Summary:
    """The result of one run of a transfer."""

    files: int  # copied by this run
    bytes: int  # moved by this run
    seconds: float
    connections: int  # how many carried data
    failures: tuple[Failure, ...]
    skipped_files: int = 0  # they were at the target already
    resumable: bool = False  # the same request would go on from here
    reused_bytes: int = 0  # taken from the old copies of changed files, and not moved
    deleted: RemovalResult | None = None  # what a mirror has deleted


class RateMeter:
    """Measures bytes per second over the last few seconds."""

    def __init__(self) -> None:
        self._marks: deque[tuple[float, int]] = deque()

    def record(self, done_bytes: int, now: float) -> None:
        self._marks.append((now, done_bytes))
        while len(self._marks) > 2 and now - self._marks[1][0] >= _RATE_SPAN_S:
            self._marks.popleft()

    @property
    def bytes_per_s(self) -> float | None:
        if not self._marks:
            return None
        (began, before), (ended, after) = self._marks[0], self._marks[-1]
        return max(after - before, 0) / (ended - began) if ended - began >= _MIN_SPAN_S else None
