"""What a simulated training loop prints.

Everything is padded to a fixed number of bytes. So any part of a long log can be made without
making what comes before it.
"""

import math
from bisect import bisect_right

from gputui.demo.training import Training

OUT_OF_MEMORY = """
Traceback (most recent call last):
  File "train_loop.py", line 88, in train_step
    loss.backward()
torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 3.91 GiB.
"""
_HEADER = b"Simulated by gputui --demo\n"
_BAR_BYTES, _NOTE_BYTES = 132, 100
_NOTE_EVERY = 20  # steps
_PANE_STEPS = 400  # whose notes fill a tmux pane


def size_after(steps: int) -> int:
    """The log's size in bytes after so many steps."""
    return len(_HEADER) + steps * _BAR_BYTES + steps // _NOTE_EVERY * _NOTE_BYTES


def part(training: Training, offsets: range) -> bytes:
    """The bytes of the log at these offsets."""
    if not offsets:
        return b""
    first, last = (
        bisect_right(range(training.total_steps), offset, key=size_after)
        for offset in (offsets.start, offsets.stop - 1)
    )
    data = b"".join(_printed(training, step) for step in range(first, last + 1))
    start = offsets.start - (size_after(first - 1) if first else 0)
    return data[start : start + len(offsets)]


def pane(training: Training, steps: int) -> str:
    """What a terminal shows after so many steps, where each bar has replaced the one before."""
    noted = range(_NOTE_EVERY, steps + 1, _NOTE_EVERY)[-_PANE_STEPS // _NOTE_EVERY :]
    lines = [*(_note(training, step) for step in noted), _bar(training, steps) if steps else ""]
    return _HEADER.decode() + "\n".join(lines) + "\n"


def _printed(training: Training, step: int) -> bytes:
    if not step:
        return _HEADER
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
