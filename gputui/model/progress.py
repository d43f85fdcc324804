"""How far a run has come."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Annotated

from gputui.model.wire import LATEST_TIME, Wire


class NoProgressReason(StrEnum):
    """Why a run's progress is unknown. If no output can be read, a NoOutputReason says why."""

    NOT_READ = "not-read"  # the probe has reported no output of it
    SILENT = "silent"
    BUFFERED = "buffered"  # it is silent, and its Python may be holding its `print`s back
    NO_STEPS = "no-steps"
    OTHER_WORK = "other-work"  # it shows only the progress of a download, a validation or the like
    UNLABELLED_BAR = "unlabelled-bar"  # its bar could be the training's or a validation's
    EARLIER_RUN = "earlier-run"  # an earlier run may have written the only steps in its output


@dataclass(frozen=True, slots=True)
class RunProgress:
    """Steps and epochs are numbered as the job prints them. Times are on the server's clock."""

    step: int | None = None
    total_steps: int | None = None
    epoch: int | None = None
    total_epochs: int | None = None
    steps_per_s: Annotated[float | None, Wire(digits=6)] = None
    left_s: int | None = None  # when gputui saw the latest step
    # "run" or "epoch". With a `left_s`, None means that the steps may be those of either.
    left_is_for: Annotated[str | None, Wire(max_length=8)] = None
    # A count that only grows while gputui follows the run, also when `step` starts again at 0,
    # and when it reached this value. Two such pairs give an exact rate if they have the same
    # `counted_since`, which changes whenever steps may have been missed. For a run that prints
    # only epochs, an epoch counts as one step.
    steps_seen: int | None = None
    stepped_at: float | None = None
    source: Annotated[str | None, Wire(max_length=16)] = None  # the kind of its RunOutput
    counted_since: float | None = None
    epoch_s: float | None = None  # how long an epoch takes, for a run that prints only epochs
    # When `left_s` runs out. Unlike the other times, it is on the client's clock.
    ends_at: Annotated[float | None, Wire(below=LATEST_TIME, digits=0)] = None
    counts_samples: bool = False  # a step is one sample, and not a batch
    is_overall: bool = False  # the rate includes pauses, which cannot be told from the steps
    may_miss_steps: bool = False  # it has no rate, as its count may start again unseen
    awaits_rate: bool = False  # a few more seconds of watching may give a rate, or a better one
    # Since when gputui has watched without a break and seen no step, not even one of validation.
    # None if that proves nothing: too few steps were seen, or the last step may have been made.
    quiet_since: float | None = None
    longest_pause_s: float | None = None  # between two steps, while gputui watched
    # When it last printed other text or wrote much data, if that was after its latest step.
    active_at: float | None = None
    is_buffered: bool = False  # its log grows in blocks, so its latest steps may be held back
    stepping_power_w: Annotated[float | None, Wire(digits=0)] = None  # what its GPUs usually draw
