"""The evidence that a run's GPU waits for its data."""

from dataclasses import dataclass
from typing import Annotated

from gputui.model.wire import Wire


@dataclass(frozen=True, slots=True)
class Loaders:
    """What a job's descendants did in the last few seconds. Those that only sleep are left out."""

    working: Annotated[int, Wire(fallback=0)]
    busy: Annotated[int, Wire(fallback=0)]  # they use a whole core, or would if they got one
    on_disk: Annotated[int, Wire(fallback=0)]  # they wait for a disk. The job itself counts too


@dataclass(frozen=True, slots=True)
class Starvation:
    """Means over a span in which the run trained, with its GPUs to itself."""

    span_s: Annotated[int, Wire(required=True)]
    idle_pct: Annotated[int, Wire(required=True)]  # of its GPUs' time
    loaders: Annotated[Loaders, Wire(required=True)]
    host_cpu_pct: int | None = None
