"""Follows the files and the tmux pane that a job's output goes to."""

import asyncio
import contextlib
from collections.abc import Sequence
from typing import ClassVar

from rich.cells import chop_cells
from rich.segment import Segment
from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.geometry import Size
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.widgets import Button, Static

from gputui.i18n.text import _, printable
from gputui.jobs.inspector import NoOutputReason
from gputui.jobs.run_logs import RunLogs
from gputui.model.errors import GputuiError
from gputui.model.gpu import Process
from gputui.model.host import HostStatus
from gputui.model.run import Run
from gputui.present import errors, jobs, messages
from gputui.session.session import Session
from gputui.tui.base import keys
from gputui.tui.base.overlay import Overlay
from gputui.tui.base.theme import colours
from gputui.tui.base.workers import start_worker

_READ_EVERY_S = 1.0
_RETRY_S = 5.0


class LogView(ScrollView, can_focus=True):
    """Shows the end of a log, but stays still while the user reads further up."""

    DEFAULT_CSS = """
    LogView { height: 1fr; padding: 0 1; overflow: hidden scroll; scrollbar-size-vertical: 1; }
    """
    BINDINGS: ClassVar = [("k", "scroll_up"), ("j", "scroll_down")]

    def __init__(self) -> None:
        super().__init__()
        self._lines: Sequence[str] = ()
        self._latest: Sequence[str] = ()
        self._rows: list[str] = []
        self._folded: dict[tuple[str, int], list[str]] = {}
        self._follows = True

    def show(self, lines: Sequence[str], *, to_end: bool = False) -> None:
        self._latest = lines
        self._follows |= to_end
        if self._follows:
            self._lay_out()

    def on_resize(self) -> None:
        self._lay_out()

    def watch_scroll_target_y(self, target: float) -> None:
        followed, self._follows = self._follows, target >= self.max_scroll_y
        if self._follows and not followed:
            self.call_later(self._lay_out)

    def _lay_out(self) -> None:
        follows, known = self._follows, self._folded
        self._lines = self._latest if follows else self._lines
        width = max(self.scrollable_content_region.width, 2)
        keys = [(line, width) for line in self._lines]
        self._folded = {key: known.get(key) or chop_cells(*key) or [""] for key in keys}
        self._rows = [row for key in keys for row in self._folded[key]]
        self.virtual_size = Size(1, len(self._rows))
        if follows:
            self.scroll_to(y=self.max_scroll_y, animate=False, immediate=True, force=True)
        self.refresh()

    def render_line(self, y: int) -> Strip:
        at, style = self.scroll_offset.y + y, self.rich_style
        row = self._rows[at] if at < len(self._rows) else ""
        return Strip([Segment(row, style)]).adjust_cell_length(self.size.width, style)


class LogScreen(Overlay[None]):
    DEFAULT_CSS = """
    LogScreen { background: $background; }
    LogScreen > Static { padding: 0 1; background: $panel; }
    LogScreen #title { height: 1; text-wrap: nowrap; text-overflow: ellipsis; }
    LogScreen #where { max-height: 50%; }
    LogScreen > Horizontal { height: auto; padding-left: 1; background: $panel; }
    LogScreen #state { width: 1fr; }
    LogScreen Button { margin-left: 1; background: $border-blurred; }
    """
    BINDINGS: ClassVar = [("escape,q,ctrl+c", "close"), ("tab", "other_stream")]
    AUTO_FOCUS = "LogView"

    def __init__(self, session: Session, host: str, job: Process) -> None:
        super().__init__()
        keys.bind(self, keys.LOG_SCREEN)
        self._fleet = session.fleet
        self._host = host
        self._job = job
        self._inspector = session.inspect(session.fleet.hosts[host])
        self._logs = RunLogs(job, jobs.log_break)
        self._view = LogView()
        self._where, self._state = Static(id="where"), Static(id="state")
        self._other = Button("stdout/stderr (tab)", compact=True, action="screen.other_stream")

    def compose(self) -> ComposeResult:
        title = f"{printable(self._host)} · {messages.job(self._job)}"
        yield Static(Text(title, f"bold {colours().bright}"), id="title")
        yield from (self._where, self._view)
        close = Button(Text(f"{_('Close')} (esc)"), compact=True, action="screen.close")
        close.can_focus = self._other.can_focus = self._other.display = False
        yield Horizontal(self._state, self._other, close)

    def on_mount(self) -> None:
        self._show_state(_("finding its output…"), colours().dim)
        start_worker(self, self._follow)

    def action_close(self) -> None:
        self.dismiss()

    def action_other_stream(self) -> None:
        self._logs.show_next()
        self._show_first_tail()
        self._show_state_of_first_tail()

    async def _follow(self) -> None:
        with contextlib.closing(self._inspector):
            while state := self._fleet.states.get(self._host):
                try:
                    if state.status is not HostStatus.UP and state.error:
                        raise state.error.with_traceback(None)  # the Fleet does the reconnecting
                    run = state.sample.run_of(self._job) if state.sample else None
                    if not await self._read(run):
                        return
                    await asyncio.sleep(_READ_EVERY_S)
                except GputuiError as error:
                    self._show_state(errors.describe(error), colours().yellow)
                    await asyncio.sleep(_RETRY_S)

    async def _read(self, run: Run | None) -> bool:
        """Reads and shows what is new in the logs. Returns whether more may come."""
        logs = self._logs
        if await logs.find(self._inspector, run):
            self._show_first_tail()
        if await logs.catch_up(self._inspector):
            self._view.show(logs.tails[0].text.lines)
        self._show_state_of_first_tail()
        # A run that shows nothing now may still open a log.
        return logs.may_grow or (run is not None and not logs.tails)

    def _show_state_of_first_tail(self) -> None:
        tail = next(iter(self._logs.tails), None)
        failure = tail and self._logs.failures.get(tail)
        if tail is None:
            self._show_state("", colours().dim)
        elif not tail.job_lives or failure is NoOutputReason.ENDED:
            self._show_state(_("The job has ended."), f"bold {colours().pink}")
        elif failure:
            self._show_state(jobs.destination(tail.output.unreadable(failure)), colours().yellow)
        elif tail.text.lines:
            self._show_state(_("following; ↑↓ scroll"), colours().dim)
        else:
            waiting = _("No output yet. Python buffers its output unless you run it with -u.")
            self._show_state(waiting, colours().dim)

    def _show_first_tail(self) -> None:
        tails = self._logs.tails
        lines = [Text(jobs.destination(each.output), colours().green) for each in tails[:1]]
        lines += [Text(jobs.destination(output), colours().yellow) for output in self._logs.unread]
        self._where.update(Text("\n").join(lines))
        self._other.display = len(tails) > 1
        if not all(len(tail.output.streams) == 1 for tail in tails):
            self._other.label = Text(f"{_('Next output')} (tab)")
        self._view.show(tails[0].text.lines if tails else (), to_end=True)

    def _show_state(self, words: str, style: str) -> None:
        if (text := Text(words, style)) != self._state.content:
            self._state.update(text)
