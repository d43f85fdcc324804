"""The list of one folder's entries, which the user can select."""

import time
from collections.abc import Callable, Hashable, Sequence
from functools import lru_cache

from rich.text import Text

from gputui.i18n import units
from gputui.i18n.text import _, printable
from gputui.transfer.manage.sizes import FolderSizes
from gputui.transfer.types.entry import Entry
from gputui.tui.base.row_list import RowList
from gputui.tui.base.table import Column, Table, shortened
from gputui.tui.base.theme import colours, dim
from gputui.tui.panes.files.folder_view import COLUMNS, PARENT, FolderView, bytes_of

_MIN_WIDTH_FOR_DATES = 54
_TICK_CELLS = 2
_LAST_SECOND = 253_402_000_000  # of the year 9999, less a few time zones


@lru_cache(maxsize=8)
def _table(width: int, has_sizes: bool) -> Table:
    wide = width >= _MIN_WIDTH_FOR_DATES
    time = Column("time", _("TIME"), 16 if wide else 5, right=True, gap=2 if wide else 1)
    columns = (
        Column("tick", "", 1, gap=0),
        Column("name", _("NAME"), 0),
        Column("size", _("SIZE"), 7 + has_sizes, right=True),
        Column("owner", _("OWNER"), 12 if wide else 7) if has_sizes else time,
    )
    return Table(columns, width)


def _when(mtime: int | None, now: float, width: int) -> str:
    """A time as a date. In five cells it is the time of day, the day or the year, by its age."""
    if mtime is None or not 0 <= mtime <= _LAST_SECOND:
        return units.UNKNOWN
    try:
        then, today = time.localtime(mtime), time.localtime(now)
    except OSError:  # Windows stops at the year 3001
        return units.UNKNOWN
    short = "%H:%M" if then[:3] == today[:3] else "%m-%d" if then[0] == today[0] else "%Y"
    return time.strftime("%Y-%m-%d %H:%M" if width >= 16 else short, then)


def _counted(sizes: FolderSizes, name: str) -> str:
    """An entry's size, with `>` if a part of it has not been counted."""
    if name not in sizes.bytes:  # not reached yet, a mount, or a further name of a file
        return units.UNKNOWN if name in sizes.skipped or not sizes.is_exact(name) else units.size(0)
    return ("" if sizes.is_exact(name) else ">") + units.size(sizes.bytes[name])


class FileList(RowList[Entry]):
    """A move or a redraw takes the same time however many entries there are."""

    def __init__(self, clock: Callable[[], float], sort_by: Callable[[str], None]) -> None:
        super().__init__()
        self.view = FolderView()
        self.selected: set[str] = set()
        self.selected_bytes = 0  # of files only
        self.sizes: FolderSizes | None = None  # while the folder is sized
        self._clock = clock
        self._sort_by = sort_by

    @property
    def chosen(self) -> Entry | None:
        """The entry under the cursor, unless that is the parent folder."""
        return None if self.current is PARENT else self.current

    def show_view(self, view: FolderView, select: str | None = None) -> None:
        """Shows these entries. Those that were selected and are still there stay selected."""
        if view.by_name is not self.view.by_name:
            self.selected &= view.positions.keys()
            selected = (view.rows[view.positions[name]] for name in self.selected)
            self.selected_bytes = sum(map(bytes_of, selected))
        self.view = view
        self.show(view.rows, select)

    def toggle(self, entry: Entry) -> None:
        if entry is not PARENT:
            self.selected ^= {entry.name}
            self.selected_bytes += bytes_of(entry) * (1 if entry.name in self.selected else -1)
            self._selection_changed()

    def toggle_all(self) -> None:
        self.select_all(on=len(self.selected) < len(self.view.positions))

    def select_all(self, *, on: bool) -> None:
        self.selected = set(self.view.positions) if on else set()
        self.selected_bytes = self.view.total_bytes if on else 0
        self._selection_changed()

    def _selection_changed(self) -> None:
        self.refresh()
        self.post_message(self.Moved())

    def on_resize(self) -> None:
        self.action_move(0)  # the queue has grown, and must not push the cursor out of sight

    def key_of(self, item: Entry) -> str:
        return item.name

    def position_of(self, items: Sequence[Entry], key: Hashable) -> int | None:
        return 0 if key == PARENT.name else self.view.positions.get(str(key))

    def draw_header(self, width: int) -> Text:
        return _table(width, bool(self.sizes)).header(self.view.sorting)

    def draw(self, item: Entry, width: int) -> Text:
        table, selected = _table(width, bool(self.sizes)), item.name in self.selected
        if item is PARENT:
            return table.line(name=Text("../", f"bold {colours().blue}"))
        name = printable(item.name) + "@" * item.is_link + "/" * item.is_folder
        style = colours().teal if item.is_link else colours().text
        if selected or item.is_folder:
            style = f"bold {colours().green if selected else colours().blue}"
        size = "" if item.is_folder else units.size(item.size if item.is_file else None)
        owner = ""
        if self.sizes:
            size = _counted(self.sizes, item.name)
            owner = printable(self.sizes.main_owners.get(item.name, ""))
        return table.line(
            owner=dim(owner),
            tick=Text("✓", colours().green) if selected else dim("○"),
            name=Text(shortened(name, table.width_of("name")), style),
            size=size,
            time=dim(_when(item.mtime, self._clock(), table.width_of("time"))),
        )

    def clicked(self, item: Entry | None, x: int) -> None:
        column = _table(self.scrollable_content_region.width - 2, bool(self.sizes)).column_at(x)
        if x < _TICK_CELLS and item:
            self.toggle(item)
        elif x < _TICK_CELLS:
            self.toggle_all()
        elif item is None and column in COLUMNS:
            self._sort_by(column)
