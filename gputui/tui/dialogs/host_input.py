"""The fields into which a host and its names are typed or pasted."""

import re

from textual import events
from textual.message import Message
from textual.timer import Timer
from textual.widgets import Input

from gputui.i18n.text import _, printable
from gputui.ssh.importing import labels, pasted_text, words

_REST_OF_A_PASTE_S = 0.15
_NAMES = re.compile(r"@?[\w.-]+(?:[,\uff0c] ?@?[\w.-]+)*")


class HostInput(Input):
    """Takes only the host from a paste, because a password often comes with it."""

    class Cut(Message):
        """A paste was not taken whole."""

        def __init__(self, why: str) -> None:
            super().__init__()
            self.why = why

    def __init__(self, hint: str) -> None:
        super().__init__(placeholder=hint, compact=True, select_on_focus=False)
        self.cursor_blink = False
        self._waiting: Timer | None = None
        self._has_dropped_keys = False

    def on_paste(self, event: events.Paste) -> None:
        event.prevent_default().stop()
        if len(event.text) > pasted_text.MAX_CHARS:
            sentence = _("That is more than {most} characters. Paste only the ssh command.")
            self.post_message(self.Cut(sentence.format(most=pasted_text.MAX_CHARS)))
            return
        # Words that follow a typed "ssh " are not a whole command, so they are judged with it.
        start, end = sorted(self.selection)
        is_whole = words.program_in(event.text)
        before, after = ("", "") if is_whole else (self.value[:start], self.value[end:])
        line, notice = pasted_text.pick_from_paste(event.text, before)
        self.value = printable(line.replace("\t", " ")) + after
        self.cursor_position = len(self.value) - len(after)
        if notice:
            self.post_message(self.Cut(_(notice)))

    def on_key(self, event: events.Key) -> None:
        """Some consoles send a paste as keys. Its second line must not act as the app's keys."""
        if self._waiting:
            self._waiting.stop()
            self._has_dropped_keys |= event.is_printable
        elif not (event.key == "enter" and (words.is_command(self.value) or "@" in self.value)):
            return
        event.prevent_default().stop()
        self._waiting = self.set_timer(_REST_OF_A_PASTE_S, self._end_waiting)

    async def _end_waiting(self) -> None:
        has_dropped_keys, self._has_dropped_keys = self._has_dropped_keys, False
        self._waiting = None
        if has_dropped_keys:
            self.post_message(self.Cut(_(pasted_text.LEFT_OUT)))
        else:
            await self.action_submit()


class NameInput(Input):
    """Takes a pasted name only if it is not ASCII: some terminals paste what an input method types.

    Any other word may be a password. A paste that holds a host goes to that field.
    """

    def __init__(self, hint: str, for_hosts: HostInput) -> None:
        super().__init__(placeholder=hint, compact=True, select_on_focus=False, max_length=1024)
        self.cursor_blink = False
        self._for_hosts = for_hosts

    def on_paste(self, event: events.Paste) -> None:
        event.prevent_default().stop()
        text = event.text.strip()
        if _NAMES.fullmatch(text) and not text.isascii() and text == labels.without_password(text):
            self.replace(text, *self.selection)
        elif pasted_text.holds_a_host(text):
            self._for_hosts.focus().on_paste(event)
        else:
            sentence = _("Type the name. The pasted text may be a password, so it is left out.")
            self.post_message(HostInput.Cut(sentence))
