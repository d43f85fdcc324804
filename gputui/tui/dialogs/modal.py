"""The frame that all dialogs share: a title, paragraphs of text, and buttons."""

from collections.abc import Sequence
from typing import ClassVar, NamedTuple, TypeVar

from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.widget import Widget
from textual.widgets import Button, Static

from gputui.i18n.text import _
from gputui.tui.base.overlay import Overlay
from gputui.tui.base.theme import colours

Answer = TypeVar("Answer")


class DialogLine(NamedTuple):
    """A verbatim line of a Paragraph, with a bullet or a colour of its own."""

    text: str
    bullet: str = ""
    colour: str | None = None  # None is green


class Paragraph(NamedTuple):
    explanation: str
    lines: Sequence[str | DialogLine] = ()  # verbatim: commands, a fingerprint, file names
    lead: str = ""  # in bold, before the explanation


def _rendered(paragraph: Paragraph, is_first: bool) -> RenderableType:
    parts: list[RenderableType] = [] if is_first else [Text()]
    parts += [Text(paragraph.lead, f"bold {colours().bright}")] if paragraph.lead else []
    parts += [Text(paragraph.explanation)] if paragraph.explanation else []
    if paragraph.lines:
        grid = Table.grid()
        grid.add_column(style=colours().dim, no_wrap=True)
        grid.add_column(overflow="fold")
        for each in paragraph.lines:
            line = DialogLine(each) if isinstance(each, str) else each
            grid.add_row(line.bullet, Text(line.text, line.colour or colours().green))
        parts += [Text()] if paragraph.explanation else []
        parts.append(Padding(grid, (0, 1), style=f"on {colours().background}"))
    return Group(*parts)


def _joined(paragraphs: Sequence[Paragraph]) -> Group:
    return Group(*(_rendered(each, is_first=at == 0) for at, each in enumerate(paragraphs)))


class Paragraphs(VerticalScroll, can_focus=False):
    """The text of a dialog. If it does not fit, the dialog's border shows `scroll_hint`."""

    def __init__(self, paragraphs: Sequence[Paragraph], scroll_hint: str) -> None:
        self._text = Static(_joined(paragraphs))
        super().__init__(self._text)
        self._scroll_hint = scroll_hint

    def show(self, paragraphs: Sequence[Paragraph]) -> None:
        self._text.update(_joined(paragraphs))

    def on_mount(self) -> None:
        self.watch(self, "show_vertical_scrollbar", self._show_scroll_hint)

    def _show_scroll_hint(self, overflows: bool) -> None:
        assert isinstance(self.parent, Widget)
        hint = Text(self._scroll_hint, colours().yellow) if overflows else None
        self.parent.border_subtitle = hint


class Modal(Overlay[Answer | None]):
    """The base class of a dialog. Its answer is None if the user cancels or closes it."""

    DEFAULT_CSS = """
    Modal { align: center middle; background: $background 60%; }
    Modal #frame {
        width: 104; max-width: 96%; height: auto; max-height: 100%;
        padding: 1 2; background: $panel; border: round $primary;
        border-title-style: bold; border-title-color: $foreground;
    }
    Modal Paragraphs { height: auto; scrollbar-size-vertical: 1; }
    Modal #buttons { height: 1; margin-top: 1; align-horizontal: right; }
    Modal #cancel, Modal #confirm { margin-left: 2; background: $border-blurred; }
    Modal #cancel:focus, Modal #confirm:focus { background: $primary; color: $background; }
    """
    BINDINGS: ClassVar = [("escape,ctrl+c", "answer(None)")]

    is_dialog = True
    scroll_hint = ""
    confirm_keys = "enter"  # as the button shows them
    reserved_height = 6  # the lines that are not text: the border, the padding and the buttons

    def __init__(self, title: str, paragraphs: Sequence[Paragraph], verb: str = "") -> None:
        """`verb` labels the button that confirms. Without it, the dialog can only be closed."""
        super().__init__()
        self._title, self._paragraphs, self._verb = title, paragraphs, verb

    def compose(self) -> ComposeResult:
        with Vertical(id="frame") as frame:
            frame.border_title = Text(self._title)
            yield Paragraphs(self._paragraphs, self.scroll_hint and _(self.scroll_hint))
            yield from self.compose_body()
            with Horizontal(id="buttons"):
                yield from self.compose_first_buttons()
                yield Button(Text(f"{self.close_label} (esc)"), id="cancel", compact=True)
                yield from self.compose_buttons()

    @property
    def close_label(self) -> str:
        return _("Cancel") if self._verb else _("Close")

    def compose_first_buttons(self) -> ComposeResult:
        """The buttons before the one that cancels."""
        return ()

    def compose_buttons(self) -> ComposeResult:
        """The buttons after the one that cancels."""
        if self._verb:
            yield Button(Text(f"{self._verb} ({self.confirm_keys})"), id="confirm", compact=True)

    def compose_body(self) -> ComposeResult:
        """The widgets between the text and the buttons."""
        return ()

    def on_resize(self) -> None:
        height = max(self.size.height - self.reserved_height, 2)
        self.query_one(Paragraphs).styles.max_height = height

    def on_button_pressed(self, event: Button.Pressed) -> None:
        if event.button.id == "confirm":
            self.action_submit()
        else:
            self.action_answer(None)

    def action_submit(self) -> None:
        """Called when the user confirms. It calls `action_answer`, or leaves the dialog open."""

    def action_answer(self, answer: Answer | None) -> None:
        self.dismiss(answer)

    def action_scroll_text(self, lines: int) -> None:
        self.query_one(Paragraphs).scroll_relative(y=lines, animate=False)
