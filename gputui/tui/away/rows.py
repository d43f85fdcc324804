"""The rows of "Ended runs"."""

from collections.abc import Container, Hashable

from rich.cells import cell_len
from rich.text import Text

from gputui.i18n import units
from gputui.i18n.text import _, printable
from gputui.jobs.history.entries import Boot
from gputui.jobs.history.run_history import EndedRun, UncheckedRun
from gputui.present import away
from gputui.present.hosts import short_command
from gputui.tui.base.row_list import RowList
from gputui.tui.base.table import Column, Table, styled
from gputui.tui.base.theme import colours, dim

Row = EndedRun | UncheckedRun | Boot
_MAX_HOST_CELLS = 14


class AwayList(RowList[Row]):
    def __init__(self, new_keys: Container[str]) -> None:
        super().__init__()
        self.now = 0.0
        self.when_empty = dim(_("No run of yours is known to have ended on these hosts."))
        self._new_keys = new_keys
        self._widths: dict[str, int] = {}

    def show_rows(self, rows: list[Row], now: float) -> None:
        self.now = now
        cells = list(map(self._cells, rows))
        self._widths = {
            name: max((row[name].cell_len for row in cells if name in row), default=0)
            for name in ("host", "when", "outcome", "step")
        }
        self.show(rows)

    def key_of(self, item: Row) -> Hashable:
        return item.key if isinstance(item, Boot) else item.run.key

    def table(self, width: int) -> Table:
        def column(name: str, title: str, most: int) -> Column:
            cells = max(min(self._widths.get(name, 0), most), cell_len(title))
            return Column(name, title, cells, gap=2 - (name == "host"))

        return Table(
            [
                Column("new", "", 1, gap=0),
                column("host", _("HOST"), _MAX_HOST_CELLS),
                column("when", _("ENDED"), 20),
                column("outcome", _("RESULT"), 16),
                column("step", _("PROGRESS"), 30 if width >= 110 else 15),
                Column("command", _("COMMAND"), 0, gap=2),
            ],
            width,
        )

    def draw(self, item: Row, width: int) -> Text:
        table, cells = self.table(width), self._cells(item)
        if isinstance(item, EndedRun):
            cells["step"] = Text(away.position(item.exit, table.width_of("step")) or units.UNKNOWN)
        is_new = self.key_of(item) in self._new_keys
        return table.line(new=Text("*" * is_new, colours().pink), **cells)

    def _cells(self, item: Row) -> dict[str, Text]:
        host = {"host": Text(printable(item.host), colours().bright)}
        if isinstance(item, Boot):
            when = Text(away.restarted_when(item, self.now))
            return host | {"when": when, "outcome": Text(_("host restarted"), colours().yellow)}
        command = {"command": Text(short_command(item.run.seen.process))}
        if isinstance(item, UncheckedRun):
            return host | command | {"when": dim(units.UNKNOWN), "outcome": dim(_("unknown"))}
        facts = {
            "when": Text(away.when(item.exit, self.now)),
            "outcome": Text(_("ended by you"))
            if item.run.was_ended_by_user
            else styled(away.outcome(item.exit)),
            "step": Text(away.position(item.exit)),
        }
        return host | command | facts
