"""Shows the start of a text file."""

import re
from typing import ClassVar

from rich.cells import chop_cells
from rich.text import Text
from textual.app import ComposeResult

from gputui.i18n import units
from gputui.i18n.text import _, printable
from gputui.transfer.manage.preview import MAX_BYTES
from gputui.tui.base.row_list import RowList
from gputui.tui.base.theme import dim
from gputui.tui.dialogs.modal import Modal

_COLOUR_CODE = re.compile(r"\x1b\[[0-9;]*[mK]")


def lines_of(text: str) -> list[str]:
    """The lines, safe to print. Each state of a progress bar is a line of its own."""
    lines = re.split(r"\r*\n|\r", _COLOUR_CODE.sub("", text).rstrip("\r\n"))
    return [printable(line.expandtabs(4)) for line in lines]


class PreviewLines(RowList[tuple[int, str]]):
    heading = ""

    def key_of(self, item: tuple[int, str]) -> int:
        return item[0]

    def draw_header(self, width: int) -> Text:
        return dim(self.heading)

    def draw(self, item: tuple[int, str], width: int) -> Text:
        return Text(item[1])


class PreviewScreen(Modal[None]):
    DEFAULT_CSS = "PreviewScreen #frame { width: 140; height: 100%; padding: 0 1; }"
    BINDINGS: ClassVar = [("enter,q,v,backspace", "answer(None)")]
    AUTO_FOCUS = "PreviewLines"

    def __init__(self, title: str, text: str, size: int) -> None:
        super().__init__(title, [])
        self._lines = lines_of(text)
        self._list = PreviewLines()
        heading = _("the first {shown} of {size}") if size > MAX_BYTES else "{size}"
        self._list.heading = heading.format(shown=units.size(MAX_BYTES), size=units.size(size))
        self._width = 0

    def compose_body(self) -> ComposeResult:
        yield self._list

    def on_resize(self) -> None:
        # Less the border, the padding, the cursor and the scroll bar.
        width = max(min(self.size.width * 96 // 100, 140) - 8, 2)
        if width != self._width:
            self._width = width
            rows = (row for line in self._lines for row in chop_cells(line, width) or [""])
            self._list.show(list(enumerate(rows, 1)))
