"""Questions for the user. They come one at a time, and Cancel has the focus."""

import asyncio
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

from rich.cells import cell_len
from textual.app import App
from textual.binding import Binding
from textual.widgets import Input

from gputui.i18n.text import N_, Message, _, printable
from gputui.model.errors import GputuiError
from gputui.present import prompts
from gputui.ssh.auth import askpass
from gputui.ssh.auth.prompter import LoginQuestion, NewHostKey, Prompter
from gputui.ssh.command import Secret
from gputui.tui.base import keys
from gputui.tui.dialogs.forms import Filled, Form, FormDialog, FormField
from gputui.tui.dialogs.modal import Answer, Modal, Paragraph
from gputui.tui.dialogs.options import Option, OptionsDialog

_NEWS_S = 60  # it may hold a link to type
_LABEL_CELLS = 36


class Question(Modal[Answer]):
    """A dialog that the user confirms or cancels. A subclass defines `action_submit`."""

    BINDINGS: ClassVar = [
        Binding("enter", "answer_by_focus", show=False, priority=True),
        ("n,q", "answer_by_letter(False)"),
        ("y", "answer_by_letter(True)"),
        ("left,right", "app.focus_next"),
        ("up", "scroll_text(-1)"),
        ("down", "scroll_text(1)"),
        ("pageup", "scroll_text(-10)"),
        ("pagedown", "scroll_text(10)"),
    ]
    AUTO_FOCUS = "#cancel"
    scroll_hint = N_("↑↓ scroll: there is more")

    def __init__(
        self, title: str, paragraphs: Sequence[Paragraph], verb: str = "", *, letters: bool = True
    ) -> None:
        """`letters` says whether y, n and q answer it."""
        super().__init__(title, paragraphs, verb)
        self._letters = letters
        self.confirm_keys = "y" if letters else "tab, enter"

    def action_answer_by_letter(self, yes: bool) -> None:
        if self._letters:
            self._answer(yes)

    def action_answer_by_focus(self) -> None:
        self._answer(self.focused is not None and self.focused.id == "confirm")

    def _answer(self, yes: bool) -> None:
        if yes:
            self.action_submit()
        else:
            self.action_answer(None)


class ConfirmDialog(Question[bool]):
    """A question with the answers yes and no, or a notice."""

    def action_submit(self) -> None:
        self.action_answer(True)


class DialogPrompter(Prompter):
    """Shows every question of the app as a dialog, those of a login too."""

    app: App[Any]  # set by the app, which is made after the hosts that use this Prompter

    def __init__(self) -> None:
        super().__init__()
        self._one_at_a_time = asyncio.Lock()

    async def ask(
        self,
        title: str,
        paragraphs: Sequence[Paragraph],
        verb: str = "",
        *,
        letters: bool = True,
        copies: str = "",
    ) -> bool:
        """Whether the user confirms. Without a `verb`, it is a notice.

        `copies` goes to the clipboard as the dialog opens, since another may be open until then.
        """

        def dialog() -> ConfirmDialog:
            if copies:
                self.app.copy_to_clipboard(copies)
            return ConfirmDialog(title, paragraphs, verb, letters=letters and not self.is_typing)

        return bool(await self.show(dialog))

    async def choose(
        self, title: str, paragraphs: Sequence[Paragraph], options: Sequence[Option]
    ) -> str | None:
        """The key of the option that the user chooses, or None if they cancel."""
        return await self.show(
            lambda: OptionsDialog(title, paragraphs, options, letters=not self.is_typing)
        )

    @property
    def is_typing(self) -> bool:
        return isinstance(self.app.focused, Input)  # the y of "python" must not say yes

    async def fill(self, form: Form[Filled]) -> Filled | None:
        """Shows a form. Returns what its `read` made of it, or None if the user cancels."""
        return await self.show(lambda: FormDialog(form))

    async def show_copied(self, title: str, explanation: str, text: str) -> None:
        """Copies text to the clipboard, and shows it, since some terminals refuse to copy."""
        explanation = _("Sent to the clipboard.") + "\n" + explanation
        await self.ask(title, [Paragraph(explanation, text.strip().split("\n"))], copies=text)

    async def trust_host_key(self, question: NewHostKey) -> bool:
        title, fingerprint, advice = prompts.host_key_question(question)
        return await self.ask(title, [Paragraph(advice, [fingerprint])], _("Trust"))

    @property
    def can_ask(self) -> bool:
        return True

    def suggest_installing_key(self, host: str) -> None:
        # This is a toast, because a `y` in the next host's password would confirm a dialog.
        sentence = _("To log in to {host} without the password, select it and press {key}.")
        key = keys.shown("install_key")
        self.app.notify(sentence.format(host=printable(host), key=key), timeout=12)

    def tell(self, host: str, news: Message | GputuiError) -> None:
        self.app.notify(prompts.login_news(host, news), timeout=_NEWS_S)

    async def answer(self, question: LoginQuestion) -> list[Secret] | None:
        if askpass.is_preferred():
            async with self._one_at_a_time:
                return await askpass.answer(question)
        title, lines, asked = prompts.login_question(question)
        fields = []
        for text, echo in asked:
            fits = cell_len(text) <= _LABEL_CELLS
            lines += [] if fits else [text]
            fields.append(FormField(text if fits else _("Answer"), masked=not echo))
        if not question.prompts:
            lines.append(_("It is kept in memory until you quit, and never saved."))
        paragraphs = [Paragraph("\n".join(lines))]
        form = Form(title, paragraphs, fields, _("Log in"), lambda *texts: list(map(Secret, texts)))
        return await self.fill(form)

    async def show(self, make: Callable[[], Modal[Answer]]) -> Answer | None:
        """Makes the dialog when its turn comes, and returns its answer."""
        answers: asyncio.Queue[Answer | None] = asyncio.Queue()
        async with self._one_at_a_time:
            self.app.push_screen(make(), answers.put_nowait)
            return await answers.get()
