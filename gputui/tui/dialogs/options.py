"""A question with several answers."""

from collections.abc import Sequence
from typing import ClassVar, NamedTuple

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.widgets import Button

from gputui.i18n.text import N_, _
from gputui.tui.base.textual_internals import add_bindings
from gputui.tui.dialogs.modal import Modal, Paragraph


class Option(NamedTuple):
    key: str
    label: str


class OptionsDialog(Modal[str]):
    """A question with several answers. It gives the key of the one that is chosen."""

    BINDINGS: ClassVar = [
        Binding("enter", "answer_by_focus", show=False, priority=True),
        ("right", "app.focus_next"),
        ("left", "app.focus_previous"),
        ("up", "scroll_text(-1)"),
        ("down", "scroll_text(1)"),
    ]
    DEFAULT_CSS = """
    OptionsDialog .option { min-width: 0; margin-left: 2; background: $border-blurred; }
    OptionsDialog .option:focus { background: $primary; color: $background; }
    """
    AUTO_FOCUS = "#cancel"
    scroll_hint = N_("↑↓ scroll: there is more")

    def __init__(
        self,
        title: str,
        paragraphs: Sequence[Paragraph],
        options: Sequence[Option],
        *,
        letters: bool,
    ) -> None:
        """`letters` says whether the options' keys answer it."""
        super().__init__(title, paragraphs)
        self._options = options
        self._letters = letters
        answers = {"n,q": None} | {option.key: option.key for option in options}
        if letters:
            add_bindings(
                self, [Binding(k, f"answer({a!r})", show=False) for k, a in answers.items()]
            )

    @property
    def close_label(self) -> str:
        return _("Cancel")

    def compose_buttons(self) -> ComposeResult:
        for key, label in self._options:
            text = Text(f"{label} ({key})" if self._letters else label)
            yield Button(text, name=key, classes="option", compact=True)

    def on_button_pressed(self, event: Button.Pressed) -> None:
        event.prevent_default()
        self.action_answer(event.button.name)

    def action_answer_by_focus(self) -> None:
        self.action_answer(self.focused.name if self.focused else None)
