"""Every GPU process of every host, sorted and filtered."""

from collections.abc import Callable, Hashable
from typing import Any, ClassVar, NamedTuple

from rich.cells import cell_len
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.widgets import Static

from gputui.model.gpu import Process
from gputui.monitor.fleet import Fleet
from gputui.text import _, printable
from gputui.tui import keys, look
from gputui.tui.cells import Column, Table
from gputui.tui.fleet_lines import greyed
from gputui.tui.line_input import LineInput
from gputui.tui.pane import Pane, Selection
from gputui.tui.row_list import RowList
from gputui.wording import units
from gputui.wording.hosts import known


class Job(NamedTuple):
    host: str
    gpu_index: int
    process: Process
    is_mine: bool
    is_live: bool

    def cells(self) -> dict[str, str]:
        process = self.process
        return {
            "host": printable(self.host),
            "gpu": str(self.gpu_index),
            "pid": known(process.pid),
            "user": known(process.user),
            "type": known(process.kind),
            "memory": units.memory(process.memory_bytes),
            "time": units.duration(process.running_s),
            "folder": known(process.cwd),
            "command": known(process.command),
        }


_ORDERS: dict[str, Callable[[Job], Any]] = {
    "host": lambda job: job.host,
    "gpu": lambda job: job.gpu_index,
    "pid": lambda job: job.process.pid,
    "user": lambda job: job.process.user,
    "type": lambda job: job.process.kind,
    "memory": lambda job: job.process.memory_bytes,
    "time": lambda job: job.process.running_s,
    "command": lambda job: job.process.command,
}
_LARGEST_FIRST = ("memory", "time")


class JobList(RowList[Job]):
    def __init__(self) -> None:
        super().__init__()
        self.sorted_by, self.descending = "host", False
        self._host_width = 5

    def sort_by(self, column: str) -> None:
        same = column == self.sorted_by
        self.sorted_by, self.descending = (
            column,
            not self.descending if same else column in _LARGEST_FIRST,
        )
        self.post_message(self.Moved())

    def show_sorted(self, jobs: list[Job]) -> None:
        value = _ORDERS[self.sorted_by]
        ranked = sorted(
            (job for job in jobs if value(job) is not None), key=value, reverse=self.descending
        )
        self._host_width = min(max((cell_len(job.host) for job in jobs), default=0), 20)
        self.show(ranked + [job for job in jobs if value(job) is None])

    def _table(self, width: int) -> Table:
        gap = 2 if width >= 104 else 1
        columns = [
            Column("host", _("HOST"), max(self._host_width, 5), gap=0),
            Column("gpu", _("GPU"), 4, right=True),
            Column("pid", _("PID"), 7, right=True),
            Column("user", _("USER"), 9 if gap == 1 else 12, gap=2),
            Column("type", _("TYPE"), 5),
            Column("memory", _("MEMORY"), 7, right=True),
            Column("time", _("TIME"), 6, right=True, gap=gap),
            width >= 140 and Column("folder", _("FOLDER"), 28, gap=2),
            Column("command", _("COMMAND"), 0, gap=2),
        ]
        return Table((column for column in columns if column), width)

    def key_of(self, item: Job) -> Hashable:
        return item.host, item.gpu_index, item.process.pid, item.process.start_ticks

    def draw_header(self, width: int) -> Text:
        return self._table(width).header(self.sorted_by, self.descending)

    def draw(self, item: Job, width: int) -> Text:
        styles = {
            "host": "bold",
            "user": look.GREEN if item.is_mine else look.BLUE,
            "type": look.PURPLE if item.process.kind == "M+C" else look.DIM,
            "pid": look.DIM,
            "folder": look.DIM,
            "command": look.TEXT if item.process.is_job else look.DIM,
        }
        cells = item.cells()
        if not item.is_live:
            cells["command"] = _("(old data) {command}").format(command=cells["command"])
        line = self._table(width).line(
            {n: Text(text, styles.get(n, "")) for n, text in cells.items()}
        )
        return line if item.is_live else greyed(line)

    def clicked(self, item: Job | None, x: int) -> None:
        column = self._table(self.scrollable_content_region.width - 2).column_at(x)
        if item is None and column in _ORDERS:
            self.sort_by(column)


class JobsPane(Pane):
    DEFAULT_CSS = """
    JobsPane > Static {
        height: auto; min-height: 4; max-height: 40%; padding: 0 1; border: round $border-blurred;
    }
    """
    BINDINGS: ClassVar[list[BindingType]] = keys.bindings("jobs")

    def __init__(self, fleet: Fleet) -> None:
        super().__init__(fleet, "jobs")
        self._filter = LineInput(
            Text("/", look.GREEN), placeholder=_("filter by user, host, pid or command")
        )
        self._list = JobList()
        self._preview = Static()

    def compose(self) -> ComposeResult:
        yield from (self._filter, self._list, self._preview)

    @property
    def selection(self) -> Selection | None:
        job = self._list.current
        return Selection(job.host, job.gpu_index, job.process) if job else None

    def redraw(self) -> None:
        now, words = self.fleet.clock(), self._filter.field.value.casefold().split()
        jobs, unread = [], []
        for state in self.fleet.states.values():
            gpus = state.sample.gpus if state.sample else None
            if gpus is None or any(gpu.processes is None and not gpu.is_lost for gpu in gpus):
                unread.append(printable(state.name))
            me, live = state.sample and state.sample.machine.user, state.gpus_are_live(now)
            for gpu in gpus or ():
                jobs += [
                    Job(state.name, gpu.index, p, p.user == me, live) for p in gpu.processes or ()
                ]
        shown = [job for job in jobs if not words or _matches(job, words)]
        self._list.when_empty = Text(
            _("No job matches.") if jobs else _("No jobs to show."), look.DIM
        )
        self._list.show_sorted(shown)
        count = _("{shown} of {total} processes").format(shown=len(shown), total=len(jobs))
        self._preview.border_title = Text(count, look.DIM)
        missing = _("not read: {hosts}").format(hosts=", ".join(unread)) if unread else ""
        self._preview.border_subtitle = Text(missing, look.YELLOW)
        self._preview.update(_whole_command(self._list.current))

    def on_row_list_opened(self) -> None:
        self.action_details()

    def on_input_changed(self) -> None:
        self.redraw()

    def on_input_submitted(self) -> None:
        self.focus_list()

    def on_line_input_abandoned(self) -> None:
        self._filter.field.clear()
        self.focus_list()

    def action_filter(self) -> None:
        self.screen.set_focus(self._filter.field)

    def action_sort(self) -> None:
        names = list(_ORDERS)
        self._list.sort_by(names[(names.index(self._list.sorted_by) + 1) % len(names)])

    def action_reverse(self) -> None:
        self._list.sort_by(self._list.sorted_by)


def _matches(job: Job, words: list[str]) -> bool:
    cells = job.cells()
    searched = ("host", "pid", "user", "type", "folder", "command")
    text = " ".join(cells[name] for name in searched).casefold()
    return all(word in text for word in words)


def _whole_command(job: Job | None) -> Text:
    if job is None:
        return Text()
    folder = _("in {folder}").format(folder=known(job.process.cwd)) if job.process.cwd else ""
    return Text.assemble(known(job.process.command), "\n", (folder, look.DIM))
