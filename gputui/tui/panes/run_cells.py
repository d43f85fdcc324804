"""The cell that shows a command beside how far it has come, in the Fleet and Jobs panes."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from rich.cells import cell_len
from rich.text import Text

from gputui.i18n.text import _
from gputui.model.launch import Launch
from gputui.model.progress import RunProgress
from gputui.model.run import Run
from gputui.present import progress
from gputui.present.sweeps import Label, label_within
from gputui.tui.base.table import fit
from gputui.tui.base.theme import colours, dim

_COMMAND_CELLS, _MIN_COMMAND_CELLS = 24, 12  # what a command keeps, with and without its owner
_POSITION_CELLS, _PROGRESS_CELLS = 12, 28  # enough for the position, and for the end too


class State(NamedTuple):
    """How far a run or a launch has come."""

    words: Callable[[int], str]  # the most that it can say in so many cells
    colour: str
    is_known: bool = True


def _as_of_now(run: Run, *, is_live: bool) -> Run:
    """Old data keeps its position, but has no rate and no end."""
    if is_live or not (old := run.progress):
        return run
    return replace(
        run, progress=RunProgress(old.step, old.total_steps, old.epoch, old.total_epochs)
    )


def run_state(run: Run, read_at: float, *, is_live: bool) -> State:
    words = partial(progress.summary, _as_of_now(run, is_live=is_live), read_at)
    return State(words, colours().teal if run.progress else colours().dim, bool(run.progress))


def launch_state(launch: Launch) -> State:
    whole = short = _("starting…")
    if launch.after_pid is not None:
        whole, short = _("waits for pid {pid}").format(pid=launch.after_pid), _("waits")
    return State(lambda cells: whole if cell_len(whole) <= cells else short, colours().yellow)


def launch_sentence(launch: Launch) -> Text:
    if launch.after_pid is None:
        return Text(_("It has started, and is not on its GPUs yet."), colours().yellow)
    sentence = _("It starts when pid {pid} has ended. Its GPUs are claimed until then.")
    return Text(sentence.format(pid=launch.after_pid), colours().yellow)


def progress_or_reason(run: Run, read_at: float, *, is_live: bool) -> Text:
    """All that is known of a run's progress, or else why it is unknown."""
    details = progress.details(_as_of_now(run, is_live=is_live), read_at)
    if not run.progress:
        return Text(_("Progress unknown. {reason}").format(reason=details), colours().yellow)
    if not is_live:
        return dim(_("(old data) {progress}").format(progress=details))
    return Text(details, colours().teal)


def command_cell(
    owner: Text, labels: Sequence[Label], state: State, width: int, style: str = ""
) -> Text:
    """An owner and a command on the left, and as much of the state as fits on the right.

    The owner gives way to the time left, and the command then takes the owner's colour.
    """
    kept = _kept(labels[0], max(width // 2 - owner.cell_len, _COMMAND_CELLS))
    words = state.words(max(width - owner.cell_len - kept, 1))
    if state.is_known:
        kept = _kept(labels[-1], max(labels[-1].min_cells, _MIN_COMMAND_CELLS))
        more = state.words(min(max(width - kept, _POSITION_CELLS), _PROGRESS_CELLS))
        if cell_len(more) > cell_len(words):
            words, owner, style = more, Text(), style or str(owner.style)
    right = Text(words and f"  {words}", state.colour)
    room = width - right.cell_len
    left = Text.assemble(owner, (label_within(labels, room - owner.cell_len), style))
    return Text.assemble(fit(left, room), right)


def _kept(label: Label, at_most: int) -> int:
    return min(cell_len(label.text), at_most) + 2
