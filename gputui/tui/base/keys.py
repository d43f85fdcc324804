"""How a key is declared, and which keys are in use once the user's settings are applied.

The bindings, the footer, the help and the command palette are all made from the declarations.
"""

import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import NamedTuple

from textual.binding import Binding
from textual.dom import DOMNode
from textual.keys import Keys, format_key

from gputui.i18n.text import N_, _
from gputui.tui.base.textual_internals import add_bindings

# The titles of the key groups that belong to no pane.
ANYWHERE, REPLAY, DETAIL_SCREEN = N_("Anywhere"), N_("Replay"), "detail screen"
AWAY_SCREEN, LOG_SCREEN = N_("Ended runs"), "log screen"
NAMED = {key.value for key in Keys if re.fullmatch("[a-z0-9+]+", key.value)}
_SHORT = {"escape": "esc", "backspace": "bksp", "left": "←", "right": "→"}


class Key(NamedTuple):
    """A command and its keys. Its `action` is a Textual action, or a flow that changes a host."""

    name: str  # in the settings, so it never changes; empty if the user cannot rebind it
    keys: str  # separated by commas; empty if the user has given them all to other commands
    action: str | Callable[..., Awaitable[None]]
    help: str
    hint: str = ""  # for the footer; empty to leave it out
    live_only: bool = False  # a replay does not have it
    in_palette: bool = True
    # The command's home is another group. Here, a key that the user chose for it applies only if
    # no other command has that key.
    is_guest: bool = False
    takes_several: bool = False  # its flow acts on all jobs that `space` has selected
    takes_hosts: bool = True  # its flow acts on all hosts that `space` has selected

    @property
    def changes_a_host(self) -> bool:
        return callable(self.action)

    @property
    def works_in_replay(self) -> bool:
        return not (self.live_only or self.changes_a_host)

    @property
    def textual_action(self) -> str:
        return self.action if isinstance(self.action, str) else f"app.change('{self.name}')"

    @property
    def label(self) -> str:
        """Its first key as the screen shows it; empty if it has none."""
        return self.keys and display(self.keys.split(",")[0])


KeyGroups = Mapping[str, Sequence[Key]]  # by title; the keys of a group apply in the same place

in_use: dict[str, list[Key]] = {}  # the KeyGroups of the running app
by_name: dict[str, Key] = {}  # a command that has lost its key in any group has none here


def use(groups: KeyGroups, *, is_replay: bool) -> None:
    """Makes these the keys of the app that is starting."""
    in_use.clear()
    for title, group in groups.items():
        in_use[title] = [key for key in group if key.works_in_replay or not is_replay]
    if not is_replay:
        in_use[REPLAY] = []
    every = [key for group in groups.values() for key in group if not key.is_guest]
    by_name.update({key.name: key for key in every} | {k.name: k for k in every if not k.keys})


def bind(node: DOMNode, *titles: str) -> None:
    """Gives a widget, a screen or the app the keys of those groups. An earlier group wins."""
    bindings = [
        Binding(key.keys, key.textual_action, key.hint and _(key.hint), tooltip=_(key.help))
        for title in titles
        for key in in_use[title]
        if key.keys
    ]
    add_bindings(node, bindings)


def display(key: str) -> str:
    """How the screen shows a key, given its name in Textual."""
    if key not in NAMED:  # a character, which Textual spells out as in "slash"
        return format_key(key)
    return _SHORT.get(key, key.replace("ctrl+", "^"))


def shown(name: str) -> str:
    """The key that a sentence names for a command: its own, or else the command palette's."""
    return by_name[name].label or by_name["palette"].label
