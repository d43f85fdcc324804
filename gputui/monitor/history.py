"""The last minutes of each GPU, for graphs."""

from collections import defaultdict, deque
from typing import Literal, NamedTuple

from gputui.model.host import STALE_AFTER_S
from gputui.model.sample import Sample

SPAN_S = 600

Metric = Literal["utilization_pct", "memory_used_bytes", "power_w", "temperature_c"]


class _Point(NamedTuple):
    at: float
    utilization_pct: float | None
    memory_used_bytes: float | None
    power_w: float | None
    temperature_c: float | None


class History:
    def __init__(self) -> None:
        self.stale_after_s = STALE_AFTER_S
        self._points: dict[tuple[str, int], deque[_Point]] = defaultdict(
            lambda: deque(maxlen=SPAN_S)
        )

    def add(self, host: str, sample: Sample) -> None:
        if (at := sample.gpus_read_at) is None:
            return
        for gpu in sample.gpus or ():
            points = self._points[host, gpu.index]
            # While the driver is slow, heartbeats repeat its last answer.
            if not points or abs(at - points[-1].at) > 0.5:
                points.append(
                    _Point(
                        at,
                        gpu.utilization_pct,
                        gpu.memory_used_bytes,
                        gpu.power_w,
                        gpu.temperature_c,
                    )
                )

    def series(
        self, host: str, index: int, metric: Metric, now: float, count: int, step_s: int
    ) -> list[float | None]:
        """The mean of each of the last `count` steps, oldest first. No data stays a gap."""
        # Steps are fixed to the clock, so that a graph scrolls without changing its shape.
        first = int(now // step_s) - count + 1
        steps: list[list[float]] = [[] for _ in range(count)]
        held_until = now
        for point in reversed(self._points.get((host, index), ())):
            # A reading stands until the next one, or until it is stale.
            start, end = point.at, min(held_until, point.at + self.stale_after_s)
            if end < first * step_s:
                break
            if (value := getattr(point, metric)) is not None:
                for step in range(max(int(start // step_s), first), int(end // step_s) + 1):
                    steps[step - first].append(value)
            held_until = min(start - 0.001, now)
        return [sum(values) / len(values) if values else None for values in steps]
