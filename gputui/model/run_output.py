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
    # The end of the output, with its \r, \b and colours. It may begin and end within a line.
    # `data` gives the bytes, which may be UTF-8 or GBK. The probe leaves out what it can tell
    # that an earlier job wrote, and an output that two runs write to has no text.
    text: Annotated[str | None, Wire(max_length=65_536)] = None
    # An earlier job may have written the start of `text`, as in a log that is appended to, or in
    # a pane. Then only its last line, and what is added later, is sure to be this run's.
    may_hold_earlier_text: bool = False
    # The last line before `text` that names an epoch. Keras prints it only once in each epoch.
    epoch_line: Annotated[str | None, Wire(max_length=300)] = None
    # Only the first read has these two. One is the first line that names epoch 0 with a total.
    epoch_zero_line: Annotated[str | None, Wire(max_length=300)] = None
    # If `text` begins within a bar, what came before that bar. Its first line may be cut.
    text_before_bar: Annotated[str | None, Wire(max_length=3000)] = None
    steps: tuple[LoggedStep, ...] = ()  # TensorBoard's latest, oldest first
    inode: int | None = None
    size_bytes: int | None = None  # the offset at which `text` ends
    # For tmux, about how much text has scrolled off the screen. Only its growth has a meaning.
    scrolled_bytes: int | None = None
    # For tmux, all that the run had written by then, to whichever file. Its growth is the most
    # that the run can have printed.
    printed_bytes: int | None = None
    # When it last changed, on the server's clock. For tmux, it may have been earlier.
    written_at: float | None = None
    is_timed_by_tmux: bool = False  # `written_at` is at most 1 s late, as the pane has no neighbour
    is_unbuffered: bool | None = None  # the job's Python passes each `print` on at once

    @property
    def data(self) -> bytes:
        """The bytes of `text`. In a file, they end at the offset `size_bytes`."""
        try:
            return (self.text or "").encode(errors="surrogateescape")
        except UnicodeEncodeError:  # no probe sends such a character
            return (self.text or "").encode(errors="replace")
