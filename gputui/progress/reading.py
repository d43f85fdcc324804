"""A Reading: what one line of a job's output says about its progress."""

from enum import Enum, auto
from typing import NamedTuple

CountKey = tuple[str, int | None]


class Role(Enum):
    """Whose progress a line shows."""

    TRAINING = auto()  # it names an epoch, a step or training
    UNNAMED = auto()  # a bare bar, which only the lines around it can explain
    OTHER = auto()  # a download, a validation or the like


class EpochNote(Enum):
    """What a line that has an epoch and no step says about that epoch."""

    BEGINS = auto()
    ENDED = auto()  # the line gives the epoch's results
    GOES_ON = auto()  # the epoch is a fraction, as the HF Trainer prints it


class Reading(NamedTuple):  # thousands are copied, and a dataclass is slower at that
    role: Role
    step: int | None = None
    total_steps: int | None = None
    counter: str = ""  # "bar", or the word before the step
    epoch: int | None = None
    total_epochs: int | None = None
    last_epoch: int | None = None  # its number, where that is known
    epoch_note: EpochNote | None = None
    seems_global: bool = (
        False  # by its name or its epoch's fraction, it goes on from epoch to epoch
    )
    is_doubtful: bool = False  # it could be a setting, such as `step: 1000`
    is_rounded: bool = False  # as in `1.20k/50.0k`
    counts_samples: bool = False  # and not batches
    is_nested: bool = False  # a bar that is drawn below another
    shows_loss: bool = False  # after a bar
    label: str = ""  # the letters before a bar
    rank: int | None = None  # of the process that printed it
    # The line's own clock: a bar's elapsed time, or the time of day in seconds.
    clock_s: float | None = None
    clock_tick_s: float = 1.0
    bar_left_s: float | None = None  # by the bar's own estimate
    bar_steps_per_s: float | None = None
    run_left_s: float | None = None  # a printed estimate that is known to be for the whole run

    @property
    def key(self) -> CountKey:
        """What tells the counts of one output apart."""
        return self.counter, self.total_steps

    @property
    def is_bar(self) -> bool:
        return self.counter == "bar"

    @property
    def has_a_vague_label(self) -> bool:
        """Such as `Epoch 3` or `Iteration`, which a validation's bar may have too."""
        return self.label in ("epoch", "iter", "iteration", "iterations", "step")

    @property
    def elapsed_s(self) -> float | None:
        return self.clock_s if self.is_bar else None

    @property
    def is_finished(self) -> bool:
        return self.total_steps is not None and (self.step or 0) >= self.total_steps
