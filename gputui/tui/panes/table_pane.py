"""The base class of a pane that is mainly one table."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import NamedTuple

from rich.text import Text
from textual.app import ComposeResult

from gputui.session.session import Session
from gputui.tui.base.row_list import RowList
from gputui.tui.base.selection import Selection
from gputui.tui.base.table import Column, Table
from gputui.tui.base.theme import colours
from gputui.tui.panes.lines import greyed
from gputui.tui.panes.pane import AppServices, Pane


class Row(NamedTuple):
    key: Hashable | None  # what the cursor follows; None if the row cannot be selected
    selection: Selection | None
    cells: Mapping[str, Text | str] | Text  # by column name; one Text makes a heading
    is_live: bool = True  # otherwise it is dimmed
    is_note: bool = False  # its one Text is no heading


class TableList(RowList[Row]):
    def __init__(self, columns: Callable[[int], Sequence[Column | bool]]) -> None:
        super().__init__()
        self._columns_for = columns

    def key_of(self, item: Row) -> Hashable | None:
        return item.key

    def is_job(self, item: Row) -> bool:
        return bool(item.selection and item.selection.process)

    def table(self, width: int) -> Table:
        return Table(self._columns_for(width), width)

    def fingerprint_of(self, item: Row) -> object:
        cells = [item.cells] if isinstance(item.cells, Text) else item.cells.values()
        # Two Texts are equal even if their base styles differ.
        return item.cells, item.is_live, [getattr(cell, "style", "") for cell in cells]

    def draw(self, item: Row, width: int) -> Text:
        cells = item.cells
        line = cells.copy() if isinstance(cells, Text) else self.table(width).line(**cells)
        return line if item.is_live else greyed(line)

    def background_of(self, item: Row) -> str:
        is_heading = isinstance(item.cells, Text) and not item.is_note
        return colours().panel if is_heading else colours().background


class TablePane(Pane):
    """A subclass defines `columns`, and a `redraw` that gives its Rows to `self.rows.show`."""

    def __init__(self, session: Session, services: AppServices) -> None:
        super().__init__(session, services)
        self.rows = TableList(self.columns)

    def columns(self, width: int) -> Sequence[Column | bool]:
        """The columns for a list of that width. False stands for a column that is left out."""
        raise NotImplementedError

    def compose(self) -> ComposeResult:
        yield self.rows

    @property
    def selection(self) -> Selection | None:
        return row.selection if (row := self.rows.current) else None
