"""The MPS pane: a list of hosts, daemons, GPUs and jobs, over a description of the selected row."""

from collections.abc import Iterator

from rich.text import Text
from textual.app import ComposeResult
from textual.widgets import Static

from gputui.i18n.text import N_, printable
from gputui.model.host import HostState, HostStatus
from gputui.present import hosts
from gputui.present.sweeps import Sweeps
from gputui.session.session import Session
from gputui.tui.base.selection import Selection
from gputui.tui.base.table import Column, Table, styled
from gputui.tui.base.theme import dim
from gputui.tui.flows import changes, mps
from gputui.tui.flows.launch.again import RUN_AGAIN
from gputui.tui.flows.launch.new import NEW_JOB
from gputui.tui.panes.lines import host_name
from gputui.tui.panes.mps import rows
from gputui.tui.panes.mps.description import describe
from gputui.tui.panes.pane import (
    COPY_EXPORT,
    LOG,
    REFRESH,
    SELECT_HOST,
    UNSELECT_HOSTS,
    AppServices,
    Tab,
)
from gputui.tui.panes.table_pane import Row, TablePane


class MpsPane(TablePane):
    DEFAULT_CSS = "MpsPane > Static { height: 5; padding: 0 1; border: round $border-blurred; }"
    TAB = Tab("mps", "4", N_("MPS"), N_("MPS: who is served, who waits"))
    KEYS = (
        NEW_JOB._replace(hint=""),
        RUN_AGAIN,
        mps.START,
        mps.STOP,
        changes.END_MPS_JOB,
        mps.LIMIT,
        mps.IDLE_STOP,
        LOG,
        COPY_EXPORT,
        SELECT_HOST,
        UNSELECT_HOSTS,
        REFRESH,
    )

    def __init__(self, session: Session, services: AppServices) -> None:
        super().__init__(session, services)
        self._sweeps = Sweeps()
        self._description = Static()
        self._described: tuple[str, Text] | None = None

    def compose(self) -> ComposeResult:
        yield from (self.rows, self._description)

    def columns(self, width: int) -> list[Column | bool]:
        return rows.columns(width)

    def visit(self, host: str) -> None:
        if not self.selection or self.selection.host != host:
            self.redraw(select=host)

    def redraw(self, select: str | None = None) -> None:
        # One cell less than the list has, so that the bars fit with or without its scrollbar.
        table = self.rows.table(self.size.width - 3)
        self._sweeps.update(states := self.fleet.states.values())
        self.rows.show([row for state in states for row in self._host_rows(state, table)], select)
        self._describe()

    def selection_moved(self) -> None:
        self._describe()
        self.refresh_bindings()

    def _describe(self) -> None:
        at = self.selection
        sample = at and self.fleet.states[at.host].sample
        described = at.host if at else "", describe(at, sample) if at and sample else Text()
        if described != self._described:
            self._described = host, text = described
            self._description.border_title = dim(printable(host))
            self._description.update(text, layout=False)

    def _host_rows(self, state: HostState, table: Table) -> Iterator[Row]:
        host, sample, now = state.name, state.sample, self.fleet.clock()
        connection = hosts.connection(state, now)
        start = host_name(state, connection, is_selected=host in self.services.selected_hosts)
        if connection:
            start = Text.assemble(start, styled(connection), "  ")
        if sample is None:
            yield Row(host, Selection(host), start)
            return
        yield from rows.heading_rows(host, start, sample, is_live=state.status is HostStatus.UP)
        is_live = state.gpus_are_live(now)
        listed = rows.gpu_rows(host, sample, table, self._sweeps.labels)
        yield from (row._replace(is_live=is_live) for row in listed)
