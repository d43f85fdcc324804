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
        self, host: str, index: int, metric: Metric, now: float, seconds: int
    ) -> list[float | None]:
        """One value a second, oldest first. Time without data stays a gap."""
        points = reversed(self._points.get((host, index), ()))
        point = next(points, None)
        # Counting back from the newest point keeps a graph still between two samples.
        end = point.at if point and now - point.at < STALE_AFTER_S else now
        values: list[float | None] = []
        for ago in range(seconds):
            while point and point.at > end - ago + 0.5:
                point = next(points, None)
            recent = point and end - ago - point.at < STALE_AFTER_S
            values.append(getattr(point, metric) if recent else None)
        return values[::-1]
