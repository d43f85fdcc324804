"""The entries of one remote folder, with marks."""

from datetime import datetime

from rich.text import Text

from gputui.text import _, printable
from gputui.tui import look
from gputui.tui.cells import Column, Table
from gputui.tui.row_list import RowList
from gputui.wording import units
from transfer.sftp.client import Entry

_MARK_CELLS = 3


def _table(width: int) -> Table:
    columns = (
        Column("mark", "", _MARK_CELLS, gap=0),
        Column("name", _("NAME"), 0),
        Column("size", _("SIZE"), 9, right=True),
        Column("modified", _("MODIFIED"), 16, gap=3),
    )
    return Table(columns, min(width, 120))


def listing_order(entry: Entry) -> tuple[bool, bool, str]:
    return entry.name.startswith("."), not entry.attributes.is_folder, entry.name.casefold()


class FileList(RowList[Entry]):
    def __init__(self) -> None:
        super().__init__()
        self.marked: set[str] = set()

    def toggle_mark(self, entry: Entry) -> None:
        if entry.name != "..":
            self.marked ^= {entry.name}
            self.refresh()

    def key_of(self, item: Entry) -> str:
        return item.name

    def draw_header(self, width: int) -> Text:
        return _table(width).header()

    def draw(self, item: Entry, width: int) -> Text:
        attributes, name = item.attributes, printable(item.name)
        mark = (
            Text("[x]", f"bold {look.GREEN}") if item.name in self.marked else Text("[ ]", look.DIM)
        )
        modified = attributes.mtime and datetime.fromtimestamp(attributes.mtime).strftime(
            "%Y-%m-%d %H:%M"
        )
        plain = look.TEAL if item.is_link else look.TEXT
        return _table(width).line(
            {
                "mark": "" if item.name == ".." else mark,
                "name": Text(f"{name}/", f"bold {look.BLUE}")
                if attributes.is_folder
                else Text(name, plain),
                "size": "" if attributes.is_folder else units.size(attributes.size),
                "modified": Text(modified or "", look.DIM),
            }
        )

    def clicked(self, item: Entry | None, x: int) -> None:
        if item and x < _MARK_CELLS:
            self.toggle_mark(item)
