"""A simulated training loop. Its times are in seconds since the demo began."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, Self

OUT_OF_MEMORY = """
Traceback (most recent call last):
  File "train_loop.py", line 88, in train_step
    loss.backward()
torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 3.91 GiB.
"""


class Stretch(NamedTuple):
    """A time during which a loop keeps one rate. It lasts until the next one begins."""

    began_s: float
    steps_before: float
    steps_per_s: float


@dataclass(frozen=True, slots=True)
class Training:
    writer: Literal["tqdm", "lightning", "hf"]  # the library whose output it imitates
    epoch_steps: int
    epochs: int
    alone_epoch_s: float  # how long an epoch takes with the GPU to itself
    stretches: tuple[Stretch, ...] = ()

    @property
    def total_steps(self) -> int:
        return self.epoch_steps * self.epochs

    @property
    def alone_steps_per_s(self) -> float:
        return self.epoch_steps / self.alone_epoch_s

    @property
    def has_stopped(self) -> bool:
        """Whether it hangs, or has ended."""
        return bool(self.stretches) and not self.stretches[-1].steps_per_s

    def with_rate(self, steps_per_s: float, from_s: float) -> Self:
        if self.stretches and self.stretches[-1].steps_per_s == steps_per_s:
            return self
        stretch = Stretch(from_s, self._done(from_s), steps_per_s)
        return replace(self, stretches=(*self.stretches, stretch))

    def steps_at(self, at_s: float) -> int:
        return min(int(self._done(at_s)), self.total_steps)

    def is_over(self, at_s: float) -> bool:
        return self._done(at_s) >= self.total_steps

    def stretch_of(self, step: int) -> Stretch:
        """The stretch in which this step is finished. Step 0 stands for the start."""
        earlier = (one for one in reversed(self.stretches) if one.steps_before < step)
        return next((one for one in earlier if one.steps_per_s), self.stretches[0])

    def time_of(self, step: int) -> float:
        began_s, steps_before, steps_per_s = self.stretch_of(step)
        return began_s + (step - steps_before) / steps_per_s

    def _done(self, at_s: float) -> float:
        for began_s, steps_before, steps_per_s in reversed(self.stretches):
            if began_s <= at_s:
                return steps_before + (at_s - began_s) * steps_per_s
        return 0.0
