"""The dialog in which the user sees Plans, chooses their options, and confirms them."""

from collections.abc import Callable, Sequence
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.widgets import Button, Static

from gputui.actions import values
from gputui.actions.plan import Plan
from gputui.i18n.text import N_, _
from gputui.present import plans, prompts
from gputui.tui.base.input_method import narrowed
from gputui.tui.base.theme import colours, dim
from gputui.tui.dialogs.confirm import Question
from gputui.tui.dialogs.forms import Choice, FormField, labelled, text_input
from gputui.tui.dialogs.modal import Paragraphs
from gputui.tui.dialogs.plan_text import Offer

_CHOICE_LINES = 4


class _Fields(Vertical):
    """What is under the text. Its height depends on the options that are chosen."""

    def on_resize(self) -> None:
        dialog = self.query_ancestor(PlanDialog)
        dialog.reserved_height = PlanDialog.reserved_height + self.size.height
        dialog.on_resize()


class PlanDialog(Question[Sequence[Plan]]):
    """It shows the Plans for the options that are chosen now, and confirms exactly those."""

    DEFAULT_CSS = """
    PlanDialog _Fields, PlanDialog .field { height: auto; }
    PlanDialog .field > Static { color: $text-muted; }
    PlanDialog #choices, PlanDialog #typed { height: auto; margin-top: 1; }
    PlanDialog #typed > Static { width: auto; max-width: 70%; padding-right: 2; }
    PlanDialog Input { width: 1fr; background: $background; }
    PlanDialog #scripts { background: $border-blurred; }
    PlanDialog #scripts:focus { background: $primary; color: $background; }
    """
    BINDINGS: ClassVar = [
        ("s", "fold_by_letter"),
        ("up", "up_or_down(-1)"),
        ("down", "up_or_down(1)"),
        ("left", "app.focus_previous"),
    ]

    def __init__(
        self, offer_for: Callable[..., Offer], fields: Sequence[FormField], *, letters: bool
    ) -> None:
        """`offer_for` gets the value of each field. All fields must have options."""
        super().__init__("", (), _("Run"), letters=letters)
        self._offer_for = offer_for
        self._takes_letters = letters
        self._choices = [
            (field.label, Choice(field.options or {}, field.value, _CHOICE_LINES, self._choose))
            for field in fields
        ]
        for _label, choice in self._choices:
            choice.scrolls_instead = self._scroll_if_long
        self._hints = [field.hint for field in fields if field.hint]
        self._offer = self._chosen_offer()
        self._is_folded = True
        self._prompt, self._typed = Static(), text_input("")
        if fields or self._offer.names_to_type:
            self.scroll_hint = N_("page down: there is more")
            is_typed_at_once = self._offer.names_to_type and len(fields) < 2
            self.AUTO_FOCUS = "Input" if is_typed_at_once else "Choice"  # type: ignore[misc]

    def compose_body(self) -> ComposeResult:
        with _Fields():
            if self._choices:
                hints = (Static(dim(hint)) for hint in self._hints)
                yield Vertical(*labelled(self._choices), *hints, id="choices")
            yield Horizontal(self._prompt, self._typed, id="typed")

    def compose_first_buttons(self) -> ComposeResult:
        yield Button(id="scripts", compact=True)

    def on_mount(self) -> None:
        self._show()

    def _chosen_offer(self) -> Offer:
        return self._offer_for(*(choice.value for _label, choice in self._choices))

    def _choose(self) -> None:
        self._offer = self._chosen_offer()
        self._show()

    def _show(self) -> None:
        offer, names = self._offer, self._offer.names_to_type
        question, verb = offer.question_and_verb()
        self._letters = self._takes_letters and not names  # the n of a name must not cancel
        self.query_one("#frame").border_title = Text(question)
        self.query_one(Paragraphs).show(offer.paragraphs(folded=self._is_folded))
        self.query_one("#typed").display = bool(names)
        self._prompt.update(Text(self._what_to_type))
        confirm, scripts = (self.query_one(name, Button) for name in ("#confirm", "#scripts"))
        key = "enter" if names else self.confirm_keys
        confirm.label, confirm.display = Text(f"{verb} ({key})"), bool(offer.plans)
        label = _("Show scripts") if self._is_folded else _("Fold scripts")
        scripts.label = Text(f"{label} (s)" if self._letters else label)
        scripts.display = any(map(plans.has_script, offer.plans))

    @property
    def _what_to_type(self) -> str:
        if owners := self._offer.owners:
            jobs = sum(len(plan.ends) for plan in self._offer.plans if plan.other_owner)
            return prompts.other_users_question(owners, jobs)
        return prompts.force_question(" ".join(self._offer.names_to_type))

    def on_button_pressed(self, event: Button.Pressed) -> None:
        if event.button.id == "scripts":
            event.prevent_default()
            self._fold()

    def _fold(self) -> None:
        self._is_folded = not self._is_folded
        self._show()

    def action_fold_by_letter(self) -> None:
        if self._letters:
            self._fold()

    def _scroll_if_long(self, by: int) -> bool:
        """Whoever presses down to read on must not arrive at KILL."""
        self.action_scroll_text(by)
        return self.query_one(Paragraphs).max_scroll_y > 0

    def action_up_or_down(self, by: int) -> None:
        if self._choices:
            (self.focus_next if by > 0 else self.focus_previous)()
        else:
            self.action_scroll_text(by)

    def action_answer_by_focus(self) -> None:
        if isinstance(self.focused, Choice):  # choosing an option is not yet a yes
            self.set_focus(self._typed if self._offer.names_to_type else self.query_one("#cancel"))
        elif self.focused is self._typed:
            self.action_submit()
        elif self.focused and self.focused.id == "scripts":
            self._fold()
        else:
            super().action_answer_by_focus()

    def action_submit(self) -> None:
        names = self._offer.names_to_type
        if names and _words(self._typed.value) != _words(" ".join(names)):
            error = ("\n" + _("Does not match."), colours().yellow)
            self._prompt.update(Text.assemble(self._what_to_type, error))
            self.set_focus(self._typed)
        elif self._offer.plans:
            self.action_answer(self._offer.plans)


def _words(text: str) -> set[str]:
    return set(values.names(narrowed(text)))
