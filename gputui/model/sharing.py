"""Whether it pays for a run to share its GPU."""

from dataclasses import dataclass
from typing import Annotated

from gputui.model.wire import Wire

# The modes. A run shares only in the last two.
ALONE, ALONE_UNDER_MPS, TIME_SLICED, MPS = "alone", "alone-under-mps", "time-sliced", "mps"

# Where a rate alone comes from, if it was not measured for this very command on this host.
SIMILAR_COMMAND, OTHER_HOST = "similar-command", "other-host"
BETWEEN_LOOKS = "between-looks"  # or if gputui did not watch while its steps were made

# Why there is no verdict.
NO_PROGRESS = "no-progress"  # the run's own steps cannot be read
NEIGHBOUR_UNREADABLE = "neighbour-unreadable"  # the same, for another of the user's runs
OTHER_USER = "other-user"  # a job of another user, or a hidden one, works on the GPU
SEVERAL_GPUS = "several-gpus"  # the run has different neighbours on each of its GPUs
NO_RATE_ALONE = "no-rate-alone"
NEIGHBOUR_NOT_ALONE = "neighbour-no-rate-alone"
MEASURING = "measuring"

_RATE = Wire(digits=6)


@dataclass(frozen=True, slots=True)
class Sharing:
    """A run's rate in each way of using its GPU, as far as it has been measured.

    The figures for the mode that is not in use are from an earlier time with the same neighbours.
    """

    mode: Annotated[str, Wire(required=True, max_length=16)]  # MPS or TIME_SLICED
    alone_steps_per_s: Annotated[float | None, _RATE] = None
    time_sliced_steps_per_s: Annotated[float | None, _RATE] = None
    mps_steps_per_s: Annotated[float | None, _RATE] = None
    # The sum, over the GPU's runs, of each one's rate over its rate alone. At 1, sharing is as
    # fast as running them in turn.
    card_throughput: float | None = None
    other_mode_throughput: float | None = None  # the same sum, for the mode that is not in use
    no_verdict_reason: Annotated[str | None, Wire(max_length=24)] = None
    # SIMILAR_COMMAND, OTHER_HOST, BETWEEN_LOOKS or ALONE_UNDER_MPS.
    alone_borrowed_from: Annotated[str | None, Wire(max_length=24)] = None
    gpu_index: int | None = None  # of the GPU that the verdict is about
    neighbours: int | None = None  # the other runs, and other users' jobs, that work on it
    counts_epochs: bool = False  # the run prints only epochs, so each counts as one step
    counts_samples: bool = False  # as in RunProgress

    @property
    def steps_per_s(self) -> float | None:
        """The rate in the mode that is in use."""
        return self.mps_steps_per_s if self.mode == MPS else self.time_sliced_steps_per_s
