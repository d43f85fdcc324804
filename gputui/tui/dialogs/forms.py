"""A dialog with fields to fill in."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import ClassVar, Generic, NamedTuple, TypeVar

from rich.cells import cell_len
from rich.style import Style
from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.widget import Widget
from textual.widgets import Input, Static

from gputui.i18n.text import N_, _
from gputui.model.errors import GputuiError
from gputui.present import errors
from gputui.tui.base.input_method import narrowed
from gputui.tui.base.table import fit
from gputui.tui.base.theme import colours, dim
from gputui.tui.dialogs.modal import Answer, Modal, Paragraph

Filled = TypeVar("Filled")

_INLINE_CELLS = 52
_MAX_LINES, _MAX_DENSE_LINES = 8, 4
_ERROR_LINES = 3


class FormField(NamedTuple):
    label: str
    hint: str = ""
    options: Mapping[str, str] | None = None  # values and their labels; None for a text field
    masked: bool = False
    value: str = ""  # what it holds at first
    is_replaced_by_typing: bool = True  # otherwise typing adds to that
    max_length: int | None = 1024
    is_amount: bool = False  # so that full-width digits and units can be read as ASCII


class Form(NamedTuple, Generic[Filled]):
    """What a FormDialog shows, and how it reads the answer."""

    title: str
    paragraphs: Sequence[Paragraph]
    fields: Sequence[FormField]
    verb: str
    # Gets the text of each field. The form stays open if it raises a GputuiError or returns None.
    read: Callable[..., Filled | None]
    is_dense: bool = False  # so that many fields fit a small window


class Choice(Widget, can_focus=True):
    """A field in which the user chooses one of a few options."""

    DEFAULT_CSS = "Choice { width: 1fr; height: auto; }"
    BINDINGS: ClassVar = [
        ("left", "step(-1)"),
        ("right,space", "step(1)"),
        ("up", "move(-1)"),
        ("down", "move(1)"),
        ("enter", "screen.submit"),
    ]

    def __init__(
        self,
        options: Mapping[str, str],
        value: str = "",
        lines: int = _MAX_LINES,
        on_change: Callable[[], None] = lambda: None,
    ) -> None:
        """`on_change` is called at once. A message could come after the key that confirms."""
        super().__init__()
        self._changed = on_change
        self.scrolls_instead: Callable[[int], bool] = lambda by: False
        self._options = list(options.items())
        self._at = list(options).index(value) if value in options else 0
        self._inline = sum(cell_len(label) + 6 for label in options.values()) <= _INLINE_CELLS
        self._lines = len(options) if self._inline else lines

    @property
    def value(self) -> str:
        return self._options[self._at][0]

    def render(self) -> Text:
        first = max(self._at - self._lines + 1, 0)
        parts = []
        for at, (_value, label) in list(enumerate(self._options))[first : first + self._lines]:
            chosen = at == self._at
            style = Style(
                color=colours().bright if chosen else colours().dim,
                bgcolor=colours().cursor if chosen and self.has_focus else None,
                meta={"option": at},
            )
            part = Text(f"({'●' if chosen else ' '}) {label}", style)
            part.truncate(max(self.size.width, 20), overflow="ellipsis")
            parts.append(part)
        if first:
            parts[0] = self._with_more(parts[0], f"↑ +{first}", first - 1)
        if (end := first + len(parts)) < len(self._options):
            parts[-1] = self._with_more(parts[-1], f"↓ +{len(self._options) - end}", end)
        return Text("  " if self._inline else "\n").join(parts)

    def _with_more(self, line: Text, sign: str, nearest: int) -> Text:
        """Ends the line with a sign of the options out of view. A click on it goes there."""
        (more := dim(f" {sign}")).apply_meta({"option": nearest})
        return fit(line, self.size.width - more.cell_len) + more

    def get_content_height(self, *sizes: object) -> int:
        return 1 if self._inline else min(len(self._options), self._lines)

    def action_step(self, by: int) -> None:
        self._at = (self._at + by) % len(self._options)
        self.refresh()
        self._changed()

    def action_move(self, by: int) -> None:
        """Among several fields, passing through a line of options must not change its value."""
        is_only_field = sum(isinstance(w, Choice | Input) for w in self.screen.focus_chain) == 1
        if is_only_field and self._inline and self.scrolls_instead(by):
            return
        if (is_only_field or not self._inline) and 0 <= self._at + by < len(self._options):
            self.action_step(by)
        elif not is_only_field:  # enter would then press Cancel
            (self.screen.focus_next if by > 0 else self.screen.focus_previous)()

    def on_click(self, event: events.Click) -> None:
        self.action_step(event.style.meta.get("option", self._at) - self._at)


def labelled(fields: Sequence[tuple[str, Widget]]) -> Iterator[Horizontal]:
    """A line for each field, after its label."""
    width = max(cell_len(name) for name, _widget in fields) + 2
    for name, widget in fields:
        label = Static(Text(name))
        label.styles.width = width
        yield Horizontal(label, widget, classes="field")


class FieldsDialog(Modal[Answer]):
    """A dialog with labelled `fields`, and a line under them for an error."""

    DEFAULT_CSS = """
    FieldsDialog .field { height: auto; margin-top: 1; }
    FieldsDialog .field > Static { color: $text-muted; }
    FieldsDialog Input { width: 1fr; background: $background; }
    FieldsDialog #error { color: $warning; margin-top: 1; display: none; }
    """
    BINDINGS: ClassVar = [("up", "app.focus_previous"), ("down", "app.focus_next")]

    fields: Sequence[tuple[str, Choice | Input]]

    def compose_body(self) -> ComposeResult:
        yield from labelled(self.fields)
        yield Static(id="error")

    def show_error(self, error: str | None) -> None:
        line = self.query_one("#error", Static)
        line.update(Text(error or ""))
        line.display = bool(error)

    def on_input_submitted(self) -> None:
        self.action_submit()


class FormDialog(FieldsDialog[Filled]):
    DEFAULT_CSS = """
    FormDialog #frame { width: 88; }
    FormDialog.dense .field { margin-top: 0; }
    FormDialog.dense Paragraphs { margin-bottom: 1; }
    """
    BINDINGS: ClassVar = [("pageup", "scroll_text(-5)"), ("pagedown", "scroll_text(5)")]
    AUTO_FOCUS = "Choice, Input"
    scroll_hint = N_("page down: there is more")

    def __init__(self, form: Form[Filled]) -> None:
        super().__init__(form.title, form.paragraphs, form.verb)
        self._read = form.read
        self._readers: list[Callable[[str], str]] = [
            narrowed if field.is_amount else str for field in form.fields
        ]
        self.set_class(form.is_dense, "dense")
        lines = _MAX_DENSE_LINES if form.is_dense else _MAX_LINES
        self.fields = [(field.label, _widget_for(field, lines)) for field in form.fields]
        heights = (w.get_content_height() if isinstance(w, Choice) else 1 for _l, w in self.fields)
        gap = int(not form.is_dense)
        self.reserved_height += sum(height + gap for height in heights) + 1 - gap + _ERROR_LINES

    def action_submit(self) -> None:
        typed = (widget.value for _label, widget in self.fields)
        try:
            filled = self._read(
                *(read(text) for read, text in zip(self._readers, typed, strict=True))
            )
        except GputuiError as error:
            self.show_error(errors.describe(error))
            return
        if filled is None:
            self.show_error(_("Does not match."))
        else:
            self.action_answer(filled)


def _widget_for(field: FormField, lines: int) -> Choice | Input:
    if field.options:
        return Choice(field.options, field.value, lines)
    widget = text_input(field.hint, masked=field.masked)
    widget.max_length = field.max_length
    widget.value, widget.select_on_focus = field.value, field.is_replaced_by_typing
    return widget


def text_input(hint: str, *, masked: bool = False) -> Input:
    widget = Input(placeholder=hint, password=masked, compact=True, max_length=1024)
    widget.cursor_blink = False
    return widget
