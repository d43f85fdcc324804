"""The command palette, which searches the commands of every pane."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from rich.text import Text
from textual import events
from textual.command import CommandList, CommandPalette, DiscoveryHit, Hit, Hits, Provider

from gputui.i18n.text import _
from gputui.tui.base.input_method import folded
from gputui.tui.base.keys import Key
from gputui.tui.base.overlay import Overlay
from gputui.tui.base.table import spread
from gputui.tui.base.theme import dim

_MARGIN = 6  # the cells of a line that Textual uses


class Entry(NamedTuple):
    key: Key
    pane: str  # the title of its pane, if that is not the one that is shown
    run: Callable[[], object]

    def matches(self, query: str) -> bool:
        """Whether it has every word. English always matches, since it needs no input method."""
        key, pane = self.key, self.pane and _(self.pane)
        texts = _(key.help), key.help, key.hint and _(key.hint), key.hint, key.name, pane, self.pane
        return all(word in folded(" ".join(texts)) for word in folded(query).split())

    def line(self, width: int) -> Text:
        label = self.key.label and _("key: {key}").format(key=self.key.label)
        where = " · ".join(filter(None, (self.pane and _(self.pane), label)))
        return spread(Text(_(self.key.help)), dim(where), width)


class _Entries(Provider):
    @property
    def _entries(self) -> Sequence[Entry]:
        return next((s.entries for s in self.app.screen_stack if isinstance(s, Palette)), ())

    async def discover(self) -> Hits:
        for entry in self._entries:
            yield DiscoveryHit(self._line(entry), entry.run, _(entry.key.help))

    async def search(self, query: str) -> Hits:
        found = [entry for entry in self._entries if entry.matches(query)]
        for at, entry in enumerate(found):  # the score keeps their order
            yield Hit(1 / (at + 1), self._line(entry), entry.run, _(entry.key.help))
        if not found:  # Textual would say it in English
            yield Hit(1, dim(_("No command matches.")), lambda: None, query)

    def _line(self, entry: Entry) -> Text:
        return entry.line(self.app.size.width - _MARGIN)


class Palette(CommandPalette, Overlay[None]):
    is_dialog = True

    def __init__(self, entries: Sequence[Entry]) -> None:
        super().__init__([_Entries], placeholder=_("Search all commands"))
        self.entries = entries

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        # Textual crashes if it turns the page of a list that has not been given a size.
        if action != "command_list":
            return True
        return any(each.scrollable_content_region for each in self.query(CommandList))

    def on_click(self, click: events.Click) -> None:
        # Textual looks up what is under the pointer now, and crashes if the window has shrunk.
        if not self.region.contains(*click.screen_offset):
            click.prevent_default()
