"""Questions for the user. They come one at a time, and Cancel has the focus."""

import asyncio
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

from rich.table import Table
from rich.text import Text
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.screen import ModalScreen
from textual.widgets import Button, Input, Static

from gputui.ssh.prompter import NewHostKey
from gputui.text import _
from gputui.tui import look
from gputui.wording import prompts


class Question(NamedTuple):
    title: str
    explanation: str
    lines: Sequence[str]  # verbatim: commands, a fingerprint, file names
    verb: str | None  # None for a notice, which can only be closed
    bullet: str = ""


class Dialog(ModalScreen[bool]):
    DEFAULT_CSS = """
    Dialog { align: center middle; background: $background 60%; }
    Dialog > Vertical {
        width: 96; max-width: 96%; height: auto; max-height: 100%;
        padding: 1 2; background: $panel; border: round $primary;
        border-title-style: bold; border-title-color: $foreground;
    }
    Dialog VerticalScroll {
        height: auto; max-height: 55vh; margin-top: 1; padding: 0 1;
        background: $background; scrollbar-size-vertical: 1;
    }
    Dialog Horizontal { height: 1; margin-top: 1; align-horizontal: right; }
    Dialog #cancel, Dialog #confirm { margin-left: 2; background: $border-blurred; }
    Dialog #cancel:focus, Dialog #confirm:focus { background: $primary; color: $background; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape,ctrl+c", "dismiss(False)", show=False),
        Binding("n,q", "answer_by_letter(False)", show=False),
        Binding("y", "answer_by_letter(True)", show=False),
        Binding("left,right", "app.focus_next", show=False),
    ]
    AUTO_FOCUS = "#cancel"

    def __init__(self, question: Question, interrupts_typing: bool) -> None:
        super().__init__()
        self.question = question
        self._letters_answer = not interrupts_typing  # or the y of "python" would say yes

    def compose(self) -> ComposeResult:
        question = self.question
        with Vertical() as box:
            box.border_title = Text(question.title)
            yield Static(Text(question.explanation))
            if question.lines:
                lines = Table.grid()
                lines.add_column(style=look.DIM, no_wrap=True)
                lines.add_column(style=look.GREEN, overflow="fold")
                for line in question.lines:
                    lines.add_row(question.bullet, Text(line))
                yield VerticalScroll(Static(lines))
            with Horizontal():
                close = _("Cancel") if question.verb else _("Close")
                yield Button(Text(f"{close} (esc)"), id="cancel", compact=True)
                if question.verb:
                    key = "y" if self._letters_answer else "tab, enter"
                    yield Button(Text(f"{question.verb} ({key})"), id="confirm", compact=True)

    def action_answer_by_letter(self, yes: bool) -> None:
        if self._letters_answer:
            self.dismiss(yes)

    def on_button_pressed(self, event: Button.Pressed) -> None:
        self.dismiss(event.button.id == "confirm")


class DialogPrompter:
    def __init__(self) -> None:
        self.app: App[Any] | None = None
        self._one_at_a_time = asyncio.Lock()

    async def ask(self, question: Question) -> bool:
        assert self.app
        answers: asyncio.Queue[bool | None] = asyncio.Queue()
        async with self._one_at_a_time:
            dialog = Dialog(question, interrupts_typing=isinstance(self.app.focused, Input))
            self.app.push_screen(dialog, answers.put_nowait)
            return bool(await answers.get())

    async def trust_host_key(self, question: NewHostKey) -> bool:
        title, fingerprint, advice = prompts.host_key_question(question)
        return await self.ask(Question(title, advice, [fingerprint], _("Trust")))
