"""How far a run has come."""

from dataclasses import dataclass
from typing import Annotated

from gputui.model.wire import Wire


@dataclass(frozen=True, slots=True)
class RunProgress:
    """Steps and epochs are numbered as the job prints them."""

    step: int | None = None
    total_steps: int | None = None
    epoch: int | None = None
    total_epochs: int | None = None
    steps_per_s: Annotated[float | None, Wire(digits=6)] = None
    left_s: int | None = None
    left_is_for: Annotated[str | None, Wire(max_length=8)] = None  # "run" or "epoch"
    # A count that only grows while gputui follows the run, also when `step` starts again at 0,
    # and when it reached this value, on the server's clock. Two such pairs give an exact rate.
    steps_seen: int | None = None
    stepped_at: float | None = None
    source: Annotated[str | None, Wire(max_length=16)] = None  # the kind of its RunOutput
