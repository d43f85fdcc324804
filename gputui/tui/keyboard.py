"""How the app takes keys: in the order in which they were typed, and through an input method."""

from textual import events
from textual.widgets import Button, Input

from gputui.i18n.text import _
from gputui.tui.base import input_method
from gputui.tui.base.row_list import RowList
from gputui.tui.base.textual_internals import CrashSafeApp, retype
from gputui.tui.dialogs.forms import Choice
from gputui.tui.dialogs.modal import Modal


class KeyboardApp(CrashSafeApp):
    """An App in which each key acts on what the keys before it have left."""

    def key_arrived(self) -> None:
        """Called once for each key, before it is handled."""

    async def on_event(self, event: events.Event) -> None:
        is_input = isinstance(event, events.InputEvent | events.Paste)
        if is_input and not await self.is_ready_for(event):
            return
        # Textual sends all keys that arrive together to the pane that had the focus at first.
        # The x of "4 x" would then end a job instead of stopping MPS.
        if isinstance(event, events.Key) and not event.is_forwarded:
            self.key_arrived()
            self._undo_input_method(event)
            in_order = isinstance(self.focused, RowList | Button | Choice)
            # Likewise, what is typed after a tab must not land in the field before it.
            in_order |= isinstance(self.screen, Modal) and event.key in ("tab", "shift+tab")
            bound = in_order and self.screen.active_bindings.get(event.key)
            if bound and await self.run_action(bound.binding.action, bound.node):
                return
        await super().on_event(event)

    def _undo_input_method(self, event: events.Key) -> None:
        """Outside a text field, a full-width character acts as its key."""
        if isinstance(self.focused, Input) or len(character := event.character or "") != 1:
            return
        if plain := input_method.ascii_for(character):
            retype(event, plain)
        elif input_method.is_composed(character):
            self.notify(_("Your input method takes the letter keys. Switch it to English."))
