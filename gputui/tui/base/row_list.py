"""A list that draws only its visible lines, under a fixed header."""

import math
from collections.abc import Hashable, Sequence
from itertools import takewhile
from typing import ClassVar, Generic, TypeVar

from rich.style import Style
from rich.text import Text
from textual import events
from textual.filter import ANSIToTruecolor
from textual.geometry import Region, Size
from textual.message import Message
from textual.reactive import reactive
from textual.scroll_view import ScrollView
from textual.strip import Strip

from gputui.tui.base.segments import strip_of
from gputui.tui.base.table import Table
from gputui.tui.base.theme import colours

Item = TypeVar("Item")

_END = 10**9


class RowList(ScrollView, Generic[Item], can_focus=True):
    """A list with a cursor. A subclass defines `key_of`, `draw`, and `table` or `draw_header`.

    The cursor follows an item's key and not its position, because a list may be sorted again while
    the user is choosing a row.
    """

    DEFAULT_CSS = "RowList { overflow-x: hidden; scrollbar-size-vertical: 1; height: 1fr; }"
    BINDINGS: ClassVar = [
        ("up,k", "move(-1)"),
        ("down,j", "move(1)"),
        ("pageup", "page(-1)"),
        ("pagedown", "page(1)"),
        ("left", "sideways(-1)"),
        ("right", "sideways(1)"),
        ("home", f"move({-_END})"),
        ("end", f"move({_END})"),
    ]

    # It is False while the keys go to another list of the same pane.
    is_active = reactive(True)
    has_cursor = True

    class Moved(Message):
        """The cursor has moved, or something else about the list has changed."""

    class Opened(Message):
        """A row was double-clicked."""

    def __init__(self) -> None:
        super().__init__()
        self.items: Sequence[Item] = ()
        self.when_empty = Text()
        # The selected item has gone, and the cursor has fallen on a job that nobody chose.
        self.has_lost_selection = False
        self.was_picked = False  # the user has put the cursor on its item
        self._cursor = 0
        self._columns = 1  # filled one after another, each from the top
        self._drawn: dict[int, tuple[object, Strip]] = {}  # by position, with its cache key

    def key_of(self, item: Item) -> Hashable | None:
        """What identifies an item from one redraw to the next. None if it cannot be selected."""
        raise NotImplementedError

    def draw(self, item: Item, width: int) -> Text:
        raise NotImplementedError

    def table(self, width: int) -> Table:
        """The columns, whose titles make the header. Override this or `draw_header`."""
        raise NotImplementedError

    def draw_header(self, width: int) -> Text:
        return self.table(width).header()

    def fingerprint_of(self, item: Item) -> object:
        """All that `draw` depends on. The item is drawn again if it changes, or if it is None."""
        return None

    def background_of(self, item: Item) -> str:
        return colours().background

    def position_of(self, items: Sequence[Item], key: Hashable) -> int | None:
        return next((at for at, item in enumerate(items) if self.key_of(item) == key), None)

    def is_job(self, item: Item) -> bool:
        """Whether a key ends a process while the cursor is on this item."""
        return False

    def continues_above(self, item: Item) -> bool:
        """Whether the item is a further line of the one above it, which a click then selects."""
        return False

    def clicked(self, item: Item | None, x: int) -> None:
        """Called for a click. `item` is None for the header; `x` counts cells as `draw` does."""

    @property
    def current(self) -> Item | None:
        return self.items[self._cursor] if self.items else None

    @property
    def _rows(self) -> int:
        return math.ceil(len(self.items) / self._columns)

    def show(self, items: Sequence[Item], select: Hashable | None = None, columns: int = 1) -> None:
        """Replaces the items. The cursor goes to the key `select`, or else stays on its item."""
        current, shape = self.current, (len(self.items), self._columns)
        wanted = self.key_of(current) if select is None and current is not None else select
        stays = self._cursor < len(items) and self.key_of(items[self._cursor]) == wanted
        found = self.position_of(items, wanted) if wanted and not stays else None
        is_lost = self.has_lost_selection or (bool(wanted) and not stays and found is None)
        self.items, self._columns = items, columns
        self.virtual_size = Size(1, self._rows + 1)
        self._cursor = self._nearest_selectable(self._cursor if found is None else found, -1)
        may_be_job = self.current is None or self.is_job(self.current)
        self.has_lost_selection = is_lost and may_be_job and select is None
        self.was_picked &= not is_lost and select is None
        if select is not None:
            self.call_after_refresh(self._reveal_cursor)
        if shape == (len(items), columns):
            self._refresh_what_changed()
        else:
            self.refresh()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        # Left and right belong to the app, unless the list has columns to move between.
        return action != "sideways" or (self._columns > 1 and self.app.check_action(action, ()))

    def action_move(self, by: int) -> None:
        self.has_lost_selection = False
        self.was_picked |= bool(by)
        self._cursor = self._nearest_selectable(self._cursor + by, 1 if by > 0 else -1)
        self._reveal_cursor()
        self._refresh_what_changed()
        self.post_message(self.Moved())

    def action_page(self, direction: int) -> None:
        self.action_move(direction * min(max(self.size.height - 2, 1), self._rows))

    def action_sideways(self, direction: int) -> None:
        if 0 <= self._cursor // self._rows + direction < math.ceil(len(self.items) / self._rows):
            self.action_move(direction * self._rows)

    def on_click(self, event: events.Click) -> None:
        column, x = divmod(event.x, self._cell_width)
        positions = self._positions_on(event.y)
        if event.y == 0:
            self.clicked(None, event.x - 1)
        elif self.has_cursor and column < len(positions):
            at = positions[column]
            while at and self.continues_above(self.items[at]):
                at -= 1
            if self.key_of(item := self.items[at]) is None:
                return
            self.action_move(at - self._cursor)
            self.was_picked = True
            self.clicked(item, x - 1)
            if event.chain == 2:
                self.post_message(self.Opened())

    def render_lines(self, crop: Region) -> list[Strip]:
        """Skips Textual's slow handling of borders and padding, which our lists never have."""
        strips = [self.render_line(y) for y in crop.line_range]
        for each in self.get_line_filters():
            if not isinstance(each, ANSIToTruecolor):  # our colours are true colours already
                strips = [strip.apply_filter(each, self.styles.background) for strip in strips]
        return [strip.crop_extend(crop.x, crop.right, None) for strip in strips]

    def render_line(self, y: int) -> Strip:
        width = self.scrollable_content_region.width
        if positions := self._positions_on(y):
            if self._columns == 1:
                return self._cell(positions[0], width)
            cells = Strip.join(self._cell(at, width // self._columns) for at in positions)
            return cells.adjust_cell_length(width, Style(bgcolor=colours().background))
        if y == 0:
            return self._strip(self.draw_header(width - 2), width)
        return self._strip(self.when_empty if not self.items and y == 2 else Text(), width)

    @property
    def _is_chosen(self) -> bool:
        return self.is_active and not self.has_lost_selection

    @property
    def _cell_width(self) -> int:
        return max(self.scrollable_content_region.width // self._columns, 1)

    def _positions_on(self, y: int) -> range:
        """The positions of the items on that line of the screen."""
        row = self.scroll_offset.y + y - 1
        return range(row, len(self.items), self._rows) if y and row < self._rows else range(0)

    def _cache_key(self, at: int, width: int) -> object:
        fingerprint = self.fingerprint_of(self.items[at])
        return fingerprint and (at == self._cursor, self._is_chosen, width, fingerprint)

    def _cell(self, at: int, width: int) -> Strip:
        cache_key, item = self._cache_key(at, width), self.items[at]
        if cache_key and at in self._drawn and self._drawn[at][0] == cache_key:
            return self._drawn[at][1]
        background, pointer = self.background_of(item), " "
        if at == self._cursor and self.has_cursor:
            background = colours().cursor if self._is_chosen else colours().panel
            pointer = "▌" if self._is_chosen else "│"
        text = self.draw(item, width - (2 if self._columns == 1 else 1))
        strip = self._strip(text, width, background, pointer)
        if cache_key:
            self._drawn[at] = cache_key, strip
        return strip

    def _strip(self, text: Text, width: int, background: str = "", pointer: str = " ") -> Strip:
        base = f"{colours().text} on {background or colours().background}"
        return strip_of(Text.assemble((pointer, colours().green), text), base, width)

    def _refresh_what_changed(self) -> None:
        if not (self.items and self.fingerprint_of(self.items[0])):
            self.refresh()
            return
        width, before, self._drawn = self._cell_width, self._drawn, {}
        self.refresh(Region(0, 0, self.size.width, 1))  # the header has no fingerprint
        for y in range(self.size.height):
            for column, at in enumerate(self._positions_on(y)):
                if at in before and before[at][0] == self._cache_key(at, width):
                    self._drawn[at] = before[at]
                else:
                    self.refresh(Region(column * width, y, width, 1))

    def _nearest_selectable(self, start: int, direction: int) -> int:
        start = min(max(start, 0), len(self.items) - 1)
        for step in (direction, -direction):
            for at in range(max(start, 0), len(self.items) if step > 0 else -1, step):
                if self.items and self.key_of(self.items[at]) is not None:
                    return at
        return 0

    def _reveal_cursor(self) -> None:
        row = self._cursor % max(self._rows, 1)
        further = len(list(takewhile(self.continues_above, self.items[self._cursor + 1 :])))
        lowest = min(row + further - max(self.size.height - 2, 0), row)
        # The line above stays in view, because it may name the host of a GPU.
        top = max(min(self.scroll_offset.y, row - 1), lowest, 0)
        self.scroll_to(y=top, animate=False, immediate=True)
