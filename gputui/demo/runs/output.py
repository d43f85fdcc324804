"""What a simulated training loop prints.

Everything is padded to a fixed number of bytes. So any part of a long log can be made without
making what comes before it.
"""

import math
from bisect import bisect_right

from gputui.demo.parts import SimulatedJob
from gputui.demo.training import Training

_HEADER = b"Simulated by gputui --demo\n"
_BAR_BYTES, _NOTE_BYTES = 132, 100
_NOTE_EVERY = 20  # steps
_PANE_LINES = 20


class Log:
    """All that a job has printed by a time, which is in seconds since the demo began."""

    def __init__(self, job: SimulatedJob, at_s: float) -> None:
        # The loop of a launch that still waits has not begun.
        self._training = job.training if job.training and job.training.stretches else None
        self._steps = self._training.steps_at(at_s) if self._training else 0
        self._last_words = b""
        self.written_s = self._training.time_of(self._steps) if self._training else -job.age_s
        if job.end and job.end.last_words and job.end.at_s <= at_s:
            self._last_words, self.written_s = job.end.last_words.encode(), job.end.at_s
        self.size = _size_after(self._steps) + len(self._last_words)

    def part(self, offsets: range) -> bytes:
        """The bytes at these offsets, as far as it has them."""
        first, last = (
            bisect_right(range(self._steps + 1), offset, key=_size_after)
            for offset in (offsets.start, offsets.stop - 1)
        )
        data = b"".join(map(self._piece, range(first, last + 1)))
        start = offsets.start - (_size_after(first - 1) if first else 0)
        return data[start : start + len(offsets)]

    def in_a_pane(self) -> str:
        """What a terminal shows of it, where each bar has replaced the one before."""
        lines = []
        if (training := self._training) and self._steps:
            noted = range(_NOTE_EVERY, self._steps + 1, _NOTE_EVERY)[-_PANE_LINES:]
            lines = [*(_note(training, step) for step in noted), _bar(training, self._steps)]
        return _HEADER.decode() + "".join(f"{line}\n" for line in lines)

    def _piece(self, step: int) -> bytes:
        if step > self._steps:
            return self._last_words
        return _printed(self._training, step) if self._training and step else _HEADER


def _size_after(steps: int) -> int:
    return len(_HEADER) + steps * _BAR_BYTES + steps // _NOTE_EVERY * _NOTE_BYTES


def _printed(training: Training, step: int) -> bytes:
    bar = f"\r{_bar(training, step)}".encode().ljust(_BAR_BYTES)
    if step % _NOTE_EVERY:
        return bar
    return f"\r{_note(training, step)}".encode().ljust(_NOTE_BYTES - 1) + b"\n" + bar


def _loss(training: Training, step: int) -> float:
    return 0.4 + 2.5 * math.exp(-4 * step / training.total_steps) + 0.02 * math.sin(step)


def _note(training: Training, step: int) -> str:
    loss, norm = _loss(training, step), 1.1 + 0.3 * math.cos(step)
    if training.writer == "hf":
        epoch = step / training.epoch_steps
        return f"{{'loss': {loss:.4f}, 'grad_norm': {norm:.4f}, 'epoch': {epoch:.2f}}}"
    return f"loss {loss:.4f}  grad norm {norm:.2f}  accuracy {100 * math.exp(-loss / 2):.1f}%"


def _bar(training: Training, step: int) -> str:
    epoch, loss = (step - 1) // training.epoch_steps, _loss(training, step)
    before, total = epoch * training.epoch_steps, training.epoch_steps
    match training.writer:
        case "hf":  # one bar for the whole run
            before, total, label, figures = 0, training.total_steps, "", ""
        case "lightning":
            label, figures = f"Epoch {epoch}: ", f", v_num=4, train_loss={loss:.3f}"
        case "tqdm":
            label, figures = f"Epoch {epoch + 1}/{training.epochs}: ", f", loss={loss:.3f}"
    done, rate = step - before, training.stretch_of(step).steps_per_s
    spent, left = training.time_of(step) - training.time_of(before), (total - done) / rate
    speed = f"{rate:5.2f}it/s" if rate >= 1 else f"{1 / rate:5.2f}s/it"
    times = f"[{_clock(spent)}<{_clock(left)}, {speed}{figures}]"
    return (
        f"{label}{100 * done // total:3}%|{'█' * (10 * done // total):10}| {done}/{total} {times}"
    )


def _clock(seconds: float) -> str:
    minutes, second = divmod(int(seconds), 60)
    hours, minute = divmod(minutes, 60)
    return f"{hours}:{minute:02}:{second:02}" if hours else f"{minute:02}:{second:02}"
