"""The rows of the Jobs pane: their order, and how each is drawn."""

from collections.abc import Callable, Hashable, Sequence
from itertools import chain, groupby
from operator import attrgetter
from typing import Any

from rich.cells import cell_len
from rich.text import Text

from gputui.i18n import units
from gputui.i18n.text import _, printable
from gputui.jobs.usage import Job, Total, Usage, by_user, usage_of
from gputui.model.gpu import Process
from gputui.present import jobs
from gputui.present.hosts import known, short_command
from gputui.present.sweeps import Label, Labels, label_within, labels_of
from gputui.tui.base.row_list import RowList
from gputui.tui.base.table import Column, Sorting, Table, fit, spread
from gputui.tui.base.theme import colours, dim
from gputui.tui.panes import run_cells
from gputui.tui.panes.jobs.selected import SelectedJobs
from gputui.tui.panes.lines import greyed

_SORT_KEYS: dict[str, Callable[[Job], Any]] = {
    "host": attrgetter("host"),
    "gpu": attrgetter("gpu_index"),
    "pid": attrgetter("process.pid"),
    "user": attrgetter("process.user"),
    "type": attrgetter("process.kind"),
    "memory": attrgetter("process.memory_bytes"),
    "share": attrgetter("process.gpu_pct"),
    "cpu": attrgetter("process.cpu_pct"),
    "ram": attrgetter("process.ram_bytes"),
    "time": attrgetter("process.running_s"),
    "command": attrgetter("process.command"),
}
_TOTALS = ("memory", "share", "cpu", "ram")
_LARGEST_FIRST = (*_TOTALS, "time")
_MEDIUM, _WIDE, _WIDEST = 96, 116, 156
_FOR_PROGRESS = 36  # the cells that other columns give up while I have a run
_COMMAND_AND_PROGRESS = 48
_GIVE_WAY = ("ram", "time", "cpu", "share")  # in turn. The box under the list has them too
_MAX_GPU_CELLS = 9


class JobList(RowList[Job | Usage]):
    """Jobs, and when they are grouped a heading with each user's Usage."""

    def __init__(self, selected: SelectedJobs, on_sorted: Callable[[], None]) -> None:
        super().__init__()
        self._selected = selected
        self._on_sorted = on_sorted
        self.sorting = Sorting("host")
        self.is_grouped = False
        self.has_runs = False
        self.sweeps: Labels = {}
        self._expanded: set[Hashable] = set()  # the runs whose jobs are listed
        self._host_width, self._gpu_width = 5, 4
        self._has_watched_jobs = self._has_runs_in = False
        self._cached_table: tuple[object, Table] = None, Table((), 0)

    @property
    def job(self) -> Job | None:
        return self.current if isinstance(self.current, Job) else None

    @property
    def jobs(self) -> list[Job]:
        return [item for item in self.items if isinstance(item, Job)]

    def is_job(self, item: Job | Usage) -> bool:
        return isinstance(item, Job)

    def sort_by(self, column: str) -> None:
        """Sorts by that column. Choosing the same column again reverses the order."""
        self.sorting = self.sorting.by(column, largest_first=column in _LARGEST_FIRST)
        self._on_sorted()

    def sort_by_the_next(self) -> None:
        names, shown = list(_SORT_KEYS), (*self._shown_table.columns, *_GIVE_WAY)
        at = names.index(self.sorting.column) + 1
        self.sort_by(next(name for name in names[at:] + names[:at] if name in shown))

    def toggle_ranks(self) -> bool:
        """Lists or hides the jobs of the selected run. False if the selected row is no such run."""
        if not ((job := self.job) and (job.ranks or job.is_rank)):
            return False
        self._expanded ^= {_run_key(job)}
        return True

    def show_sorted(
        self, found: list[Job], is_sought: Callable[[Job, Job], bool], *, reveal: bool
    ) -> None:
        """`is_sought` says whether to list a job under a run that is not expanded."""
        value = _SORT_KEYS[self.sorting.column]
        ranked = [job for job in found if value(job) is not None]
        ranked.sort(key=value, reverse=self.sorting.descending)
        ranked += [job for job in found if value(job) is None]
        self._host_width = min(max(map(cell_len, {job.host for job in found}), default=0), 20)
        runs = [job for job in found if job.ranks]
        self._gpu_width = min(max([4, *(len(_gpus(job)) + 1 for job in runs)]), _MAX_GPU_CELLS)
        self._has_watched_jobs = any(
            j.watched for j in (*found, *(r for j in runs for r in j.ranks))
        )
        self._has_runs_in = any(j.process.container or j.process.slurm_job for j in found)
        rows: list[Job | Usage] = [] if self.is_grouped else [*ranked]
        for usage in self._ranked(by_user(ranked)) if self.is_grouped else ():
            rows.append(usage)
            rows += usage.jobs
        if runs:
            rows = [each for row in rows for each in (row, *self._listed_ranks(row, is_sought))]
        self.show(rows, self.key_of(self.job) if reveal and self.job else None)

    def _listed_ranks(self, row: Job | Usage, is_sought: Callable[[Job, Job], bool]) -> list[Job]:
        if not (isinstance(row, Job) and row.ranks):
            return []
        is_expanded = _run_key(row) in self._expanded
        return [rank for rank in row.ranks if is_expanded or is_sought(rank, row)]

    def _ranked(self, users: list[Usage]) -> list[Usage]:
        """Puts the user with the most GPUs first, unless the sort column has totals."""
        users.sort(key=lambda usage: (-usage.gpus, usage.accounts))
        column, descending = self.sorting
        if column in _TOTALS:
            users.sort(key=lambda usage: getattr(usage, column).amount or 0, reverse=descending)
        return users

    @property
    def _shown_table(self) -> Table:
        return self.table(self.scrollable_content_region.width - 2)

    @property
    def _layout(self) -> object:
        optional = self._has_watched_jobs, self._has_runs_in, self.has_runs, self.sorting.column
        return self.is_grouped, bool(self._selected), self._host_width, self._gpu_width, optional

    def table(self, width: int) -> Table:
        if self._cached_table[0] != (width, self._layout):
            self._cached_table = (width, self._layout), self._new_table(width)
        return self._cached_table[1]

    def _new_table(self, full_width: int) -> Table:
        width = full_width - _FOR_PROGRESS * self.has_runs
        gap = 2 if width >= _WIDE else 1
        user = Column("user", _("USER"), 12 if width >= _WIDE else 8, gap=2)
        columns = [
            bool(self._selected) and Column("selected", "", 2, gap=0),
            self._has_watched_jobs and Column("watched", "", 2, gap=0),
            Column("host", _("HOST"), max(self._host_width, 5), gap=2 * self.is_grouped),
            Column("gpu", _("GPU"), self._gpu_width, right=True, gap=gap - 1),
            Column("pid", _("PID"), 7, right=True),
            not self.is_grouped and user,
            width >= _MEDIUM and Column("type", _("TYPE"), 5),
            Column("memory", _("MEMORY"), 7, right=True, gap=gap - 1),
            Column("share", _("SHARE"), 6, right=True),
            Column("cpu", _("CPU"), 6, right=True, gap=gap - 1 + self.is_grouped),
            Column("ram", _("RAM"), 5 + self.is_grouped, right=True, gap=gap),
            Column("time", _("TIME"), 6, right=True, gap=gap),
            width >= _WIDE and self._has_runs_in and Column("in", _("RUNS IN"), 12, gap=2),
            width >= _WIDEST and Column("folder", _("FOLDER"), 28, gap=2),
            Column("command", _("COMMAND"), 0, gap=2),
        ]
        table = Table(columns, full_width)
        for name in _GIVE_WAY if self.has_runs and not self.is_grouped else ():
            if table.width_of("command") < _COMMAND_AND_PROGRESS and name != self.sorting.column:
                columns = [c for c in columns if isinstance(c, Column) and c.name != name]
                table = Table(columns, full_width)
        return table

    def key_of(self, item: Job | Usage) -> Hashable | None:
        if not isinstance(item, Job):
            return None
        run = item.run.identity if item.run and item.is_rank else None
        return item.host, item.process.identity, item.gpu_index, run

    def position_of(self, items: Sequence[Job | Usage], key: Any) -> int | None:
        """Finds a job's row. The cursor follows a job that has moved to another GPU.

        From a job that is no longer listed under its run, the cursor goes to the run.
        """
        host, identity, gpu_index, run = key
        on_host = [(at, j) for at, j in enumerate(items) if isinstance(j, Job) and j.host == host]
        rows = {
            job.gpu_index: at
            for at, job in on_host
            if job.process.identity == identity and job.is_rank == bool(run)
        }
        runs = (at for at, job in on_host if any(r.process.identity == identity for r in job.ranks))
        return rows.get(gpu_index, next(chain(rows.values(), runs), None))

    def fingerprint_of(self, item: Job | Usage) -> object:
        has_ended = isinstance(item, Job) and item.watched and item.watched.exit
        return self._layout, item, bool(has_ended), self._is_selected(item), self.sweeps

    def _is_selected(self, item: Job | Usage) -> bool:
        return isinstance(item, Job) and item in self._selected

    def background_of(self, item: Job | Usage) -> str:
        return colours().panel if isinstance(item, Usage) else colours().background

    def draw_header(self, width: int) -> Text:
        (line := self.table(width).header(self.sorting)).rstrip()
        return spread(line, dim(_("PROGRESS")), width) if self.has_runs else line

    def draw(self, item: Job | Usage, width: int) -> Text:
        table = self.table(width)
        if isinstance(item, Job):
            command = _command(item, self.sweeps, table, width)
            tick = Text("✓" * self._is_selected(item), f"bold {colours().green}")
            line = table.line(**_cells(item), selected=tick, command=command)
        else:
            line = _heading(item, table)
        return line if item.is_live else greyed(line)

    def clicked(self, item: Job | Usage | None, x: int) -> None:
        if item is None and (column := self._shown_table.column_at(x)) in _SORT_KEYS:
            self.sort_by(column)


def _percent(amount: float | None) -> str:
    return units.number(amount, "%")


def _runs_in(process: Process) -> str:
    return printable(f"slurm {process.slurm_job}" if process.slurm_job else process.container or "")


def _run_key(job: Job) -> Hashable:
    return job.host, job.run and job.run.identity


def _gpus(job: Job) -> str:
    """The GPUs of a row, such as "0-3,6"."""
    indices = job.gpu_indices
    spans = [
        [i for _at, i in span] for _k, span in groupby(enumerate(indices), lambda p: p[1] - p[0])
    ]
    parts = (f"{s[0]}-{s[-1]}" if len(s) > 2 else ",".join(map(str, s)) for s in spans)
    return ",".join(parts) or units.UNKNOWN


def _command(job: Job, sweeps: Labels, table: Table, full_width: int) -> Text:
    process, width = job.process, table.width_of("command")
    labels = labels_of(process, process.user if job.is_mine else None, sweeps)
    is_wide = full_width >= _WIDE
    if is_wide and labels[0].text == short_command(process) and not (job.run or job.launch):
        labels = (Label(whole := known(process.command), cell_len(whole)), *labels)
    frame = "{command}"
    if job.watched and job.watched.exit:
        frame = _("(ended) {command}")
    elif not job.is_live:
        frame = _("(old data) {command}")
    elif job.is_waiting and full_width >= _MEDIUM:
        frame = _("(waiting for MPS) {command}")
    elif job.is_rank:
        frame = "│ {command}"
    added = cell_len(frame.format(command=""))
    labels = tuple(Label(frame.format(command=text), cells + added) for text, cells in labels)
    style = colours().text if process.is_job and not job.is_rank else colours().dim
    if job.launch and not (job.is_waiting or (job.run and job.run.progress)):
        state = run_cells.launch_state(job.launch)
    elif job.run and not (job.is_rank or job.is_waiting):
        state = run_cells.run_state(job.run, job.read_at, is_live=job.is_live)
    else:
        return Text(label_within(labels, width), style)
    return run_cells.command_cell(Text(), labels, state, width, style)


def _cells(job: Job) -> dict[str, Text | str]:
    process, has_ended = job.process, bool(job.watched and job.watched.exit)
    uses_mps = process.kind == "M+C"
    figures: dict[str, Text | str] = {
        "memory": units.memory(process.memory_bytes),
        "share": _percent(process.gpu_pct),
        "cpu": _percent(process.cpu_pct),
        "ram": units.memory(process.ram_bytes),
    }
    if job.ranks:
        figures |= _totals(usage_of([job]))
    if job.is_waiting:
        figures["memory"] = Text(_("WAITING"), colours().yellow)
    return {
        "watched": Text("×" if has_ended else "●" if job.watched else "", f"bold {colours().pink}"),
        "host": "" if job.is_rank else Text(printable(job.host), "bold"),
        "gpu": _gpus(job),
        "pid": dim(known(process.pid)),
        "user": Text(known(process.user), colours().green if job.is_mine else colours().blue),
        "type": Text(known(process.kind), colours().purple if uses_mps else colours().dim),
        **figures,
        "time": units.duration(process.running_s),
        "in": Text(_runs_in(process), colours().teal),
        "folder": dim(known(process.cwd)),
    }


def _totals(usage: Usage) -> dict[str, str]:
    def total(of: Total, unit: Callable[[float | None], str]) -> str:
        return unit(of.amount) + "+" * of.is_partial

    return {
        "memory": total(usage.memory, units.memory),
        "share": total(usage.share, _percent),
        "cpu": total(usage.cpu, _percent),
        "ram": total(usage.ram, units.memory),
    }


def _heading(usage: Usage, table: Table) -> Text:
    holding = jobs.holding(usage)
    note = holding if usage.is_live else _("(old data) {gpus}").format(gpus=holding)
    figures = table.line(**{name: Text(total, "bold") for name, total in _totals(usage).items()})
    start, end = table.starts["memory"], table.starts["time"]
    name = Text(jobs.user(usage), f"bold {colours().green if usage.is_mine else colours().blue}")
    rest = fit(f"  {note}", figures.cell_len - end)
    return Text.assemble(fit(name, start), figures[start:end], rest)
