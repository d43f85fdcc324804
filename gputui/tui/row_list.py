"""A list that draws only its visible lines, under a fixed header."""

from collections.abc import Hashable, Sequence
from typing import ClassVar, Generic, TypeVar

from rich.style import Style
from rich.text import Text
from textual import events
from textual.binding import Binding, BindingType
from textual.geometry import Size
from textual.message import Message
from textual.reactive import reactive
from textual.scroll_view import ScrollView
from textual.strip import Strip

from gputui.tui import look

Item = TypeVar("Item")

_END = 10**9


class RowList(ScrollView, Generic[Item], can_focus=True):
    """The cursor follows an item's key, not its position: lists re-sort as the user aims."""

    DEFAULT_CSS = "RowList { overflow-x: hidden; scrollbar-size-vertical: 1; height: 1fr; }"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up,k", "move(-1)", show=False),
        Binding("down,j", "move(1)", show=False),
        Binding("pageup", "page(-1)", show=False),
        Binding("pagedown", "page(1)", show=False),
        Binding("home", f"move({-_END})", show=False),
        Binding("end", f"move({_END})", show=False),
    ]

    # False where several lists share a pane, and the keys go to another.
    is_active = reactive(True)

    class Moved(Message):
        pass

    class Opened(Message):
        """By a double click."""

    def __init__(self) -> None:
        super().__init__()
        self.items: Sequence[Item] = ()
        self.when_empty = Text()
        self._cursor = 0

    def key_of(self, item: Item) -> Hashable | None:
        """None for a line that cannot be selected."""
        raise NotImplementedError

    def draw(self, item: Item, width: int) -> Text:
        raise NotImplementedError

    def draw_header(self, width: int) -> Text:
        raise NotImplementedError

    def background_of(self, item: Item) -> str:
        return look.BACKGROUND

    def position_of(self, items: Sequence[Item], key: Hashable) -> int | None:
        return next((at for at, item in enumerate(items) if self.key_of(item) == key), None)

    def clicked(self, item: Item | None, x: int) -> None:
        """`item` is None for the header; `x` is as in `draw`."""

    @property
    def current(self) -> Item | None:
        return self.items[self._cursor] if self.items else None

    def show(self, items: Sequence[Item], select: Hashable | None = None) -> None:
        current = self.current
        wanted = self.key_of(current) if select is None and current is not None else select
        found = self.position_of(items, wanted) if wanted else None
        self.items = items
        self.virtual_size = Size(1, len(items) + 1)
        self._cursor = self._nearest_selectable(self._cursor if found is None else found, -1)
        if select is not None:
            self.call_after_refresh(self._reveal_cursor)
        self.refresh()

    def action_move(self, by: int) -> None:
        self._cursor = self._nearest_selectable(self._cursor + by, 1 if by > 0 else -1)
        self._reveal_cursor()
        self.refresh()
        self.post_message(self.Moved())

    def action_page(self, direction: int) -> None:
        self.action_move(direction * max(self.size.height - 2, 1))

    def on_click(self, event: events.Click) -> None:
        at = self.scroll_offset.y + event.y - 1
        if event.y == 0:
            self.clicked(None, event.x - 1)
        elif at < len(self.items) and self.key_of(self.items[at]) is not None:
            self.action_move(at - self._cursor)
            self.clicked(self.items[at], event.x - 1)
            if event.chain == 2:
                self.post_message(self.Opened())

    def render_line(self, y: int) -> Strip:
        width, at = self.scrollable_content_region.width, self.scroll_offset.y + y - 1
        background, pointer, text = look.BACKGROUND, " ", Text()
        if y == 0:
            text = self.draw_header(width - 2)
        elif at < len(self.items):
            text, background = (
                self.draw(self.items[at], width - 2),
                self.background_of(self.items[at]),
            )
            if at == self._cursor:
                background, pointer = (look.CURSOR, "▌") if self.is_active else (look.PANEL, "│")
        elif not self.items and y == 2:
            text = self.when_empty
        base = Style(color=look.TEXT, bgcolor=background)
        segments = Text.assemble((pointer, look.GREEN), text).render(self.app.console)
        return Strip(segments).apply_style(base).adjust_cell_length(width, base)

    def _nearest_selectable(self, start: int, direction: int) -> int:
        start = min(max(start, 0), len(self.items) - 1)
        for step in (direction, -direction):
            for at in range(max(start, 0), len(self.items) if step > 0 else -1, step):
                if self.items and self.key_of(self.items[at]) is not None:
                    return at
        return 0

    def _reveal_cursor(self) -> None:
        lowest = self._cursor - max(self.size.height - 2, 0)
        # One line of context above, where a GPU's host is.
        top = max(min(self.scroll_offset.y, self._cursor - 1), lowest, 0)
        self.scroll_to(y=top, animate=False)
