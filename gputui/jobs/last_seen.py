"""What gputui notes of a job while it lives, because /proc forgets it when it ends."""

import hashlib
from dataclasses import dataclass, replace
from typing import Annotated, Self

from gputui.jobs.inspector import JobOutput, NoOutputReason
from gputui.model.gpu import Gpu, Process
from gputui.model.progress import RunProgress
from gputui.model.run import Run
from gputui.model.run_output import RunOutput
from gputui.model.wire import LATEST_TIME, Wire
from gputui.progress.log_text import LogText

LAST_LINES = 20
_CHECKED_BYTES = 4096


def last_lines_in(data: bytes) -> tuple[str, ...]:
    text = LogText()
    text.feed(data)
    return tuple([line for line in text.lines if line][-LAST_LINES:])


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:24]


@dataclass(frozen=True, slots=True)
class Bookmark:
    """How far a job had written one of its outputs. It shows later whether the text is its own."""

    output: Annotated[JobOutput, Wire(required=True)]
    start: int = 0  # from this offset on, the text is the job's own
    end: int = 0
    digest: str = ""  # of the bytes in `checked`
    lines: tuple[str, ...] = ()  # the last ones before `end`

    @classmethod
    def after(cls, output: JobOutput, data: bytes, end: int) -> Self:
        """The bookmark for the job's own bytes `data`, which end at the offset `end`."""
        digest = _digest(data[-_CHECKED_BYTES:])
        return cls(output, end - len(data), end, digest, last_lines_in(data))

    @property
    def checked(self) -> range:
        return range(max(self.start, self.end - _CHECKED_BYTES), self.end)

    def matches(self, data: bytes) -> bool:
        """Whether these bytes, from the range `checked`, are still those that the job wrote."""
        return not self.checked or _digest(data) == self.digest


def bookmarks_of(run: Run, earlier: tuple[Bookmark, ...]) -> tuple[Bookmark, ...]:
    """A bookmark for each of the run's outputs that holds text."""
    by_file = {(each.output.path, each.output.inode): each for each in earlier}
    return tuple(
        _bookmark(run, output, by_file.get((output.path, output.inode or 0)))
        for output in run.outputs
        if output.kind != "tensorboard"
    )


def _bookmark(run: Run, read: RunOutput, earlier: Bookmark | None) -> Bookmark:
    output = JobOutput(path=read.path, inode=read.inode or 0)
    if read.kind == "log":
        output = replace(output, streams=())
    if read.kind == "tmux":  # the pane goes on to show other commands
        lines = run.last_lines or last_lines_in(read.data)[-1:]
        return Bookmark(output.unreadable(NoOutputReason.TERMINAL), lines=lines[-LAST_LINES:])
    if read.text is None or read.size_bytes is None:
        return _without_text(output, read.why_unreadable, earlier)
    data, end = read.data, read.size_bytes
    if read.may_hold_earlier_text and earlier and 0 < earlier.end <= end:
        data = data[max(len(data) - (end - earlier.start), 0) :]
    elif read.may_hold_earlier_text:
        data = data[max(data.rstrip(b"\r\n").rfind(mark) for mark in b"\r\n") + 1 :]
    return Bookmark.after(output, data, end)


def _without_text(output: JobOutput, why: str | None, earlier: Bookmark | None) -> Bookmark:
    if earlier and why != NoOutputReason.SHARED:
        return earlier
    reason = next((each for each in NoOutputReason if each == why), NoOutputReason.UNREADABLE)
    return replace(earlier or Bookmark(output), output=output.unreadable(reason))


@dataclass(frozen=True, slots=True)
class UsedGpu:
    index: int = 0
    bus_id: str | None = None

    @classmethod
    def of(cls, gpu: Gpu) -> Self:
        return cls(gpu.index, gpu.bus_id)


@dataclass(frozen=True, slots=True)
class LastSeen:
    """All that is needed later to say how a job or a run ended."""

    process: Annotated[Process, Wire(required=True)]
    at: Annotated[float, Wire(required=True, below=LATEST_TIME)]  # on the client's clock
    members: tuple[Process, ...] = ()  # the other processes of a run
    gpus: tuple[UsedGpu, ...] = ()  # all that it has used
    bookmarks: tuple[Bookmark, ...] = ()
    progress: RunProgress | None = None
    launch_folder: str | None = None  # set if it is the process of a launch
    oom_kills: int | None = None  # the host's counter, while it lived

    @property
    def pids(self) -> set[int]:
        return {each.pid for each in (self.process, *self.members) if each.pid}

    def alive_at(self, now: float) -> Self:
        """A copy that notes that the process still lived at this later time."""
        process = self.process
        if process.running_s is not None:
            process = replace(process, running_s=process.running_s + round(max(now - self.at, 0)))
        return replace(self, process=process, at=now)
