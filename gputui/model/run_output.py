"""The end of one of a run's outputs, as the probe last read it."""

from dataclasses import dataclass
from typing import Annotated

from gputui.model.wire import Wire


@dataclass(frozen=True, slots=True)
class LoggedStep:
    """One record of a TensorBoard event file."""

    step: Annotated[int, Wire(required=True)]
    at: Annotated[float, Wire(required=True)]  # on the server's clock


@dataclass(frozen=True, slots=True)
class RunOutput:
    """It stays the same from Sample to Sample until the probe reads something new."""

    # "stream" (the file of stdout, stderr or both), "tmux", "log" (one that the job has opened
    # itself) or "tensorboard".
    kind: Annotated[str, Wire(required=True, max_length=16)]
    path: str | None = None  # as the job sees it. For tmux, it is the pane's id
    why_unreadable: Annotated[str | None, Wire(max_length=16)] = None  # a NoOutputReason
    text: Annotated[str | None, Wire(max_length=65_536)] = None  # with its \r, \b and colours
    # The last line before `text` that names an epoch. Keras prints it only once in each epoch.
    epoch_line: Annotated[str | None, Wire(max_length=300)] = None
    steps: tuple[LoggedStep, ...] = ()  # TensorBoard's latest, oldest first
    inode: int | None = None
    size_bytes: int | None = None  # the offset at which `text` ends
    # When it last changed, on the server's clock. For tmux, when the probe first saw this text.
    written_at: float | None = None
    is_unbuffered: bool | None = None  # the job's Python passes each `print` on at once
