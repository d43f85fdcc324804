"""Whether it pays for a run to share its GPU."""

from dataclasses import dataclass
from typing import Annotated

from gputui.model.wire import Wire

_RATE = Wire(digits=6)


@dataclass(frozen=True, slots=True)
class Sharing:
    """A run's rate in each way of using its GPU, as far as it has been measured."""

    mode: Annotated[str, Wire(required=True, max_length=16)]  # "mps" or "time-sliced"
    alone_steps_per_s: Annotated[float | None, _RATE] = None
    time_sliced_steps_per_s: Annotated[float | None, _RATE] = None
    mps_steps_per_s: Annotated[float | None, _RATE] = None
    # The sum, over the GPU's runs, of each one's rate over its rate alone. At 1, sharing is as
    # fast as running them in turn.
    card_throughput: float | None = None
