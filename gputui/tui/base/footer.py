"""The footer, which shows the keys that apply now."""

from typing import Any

from rich.cells import cell_len
from textual.app import ComposeResult
from textual.screen import Screen
from textual.widgets import Footer

_GAP = 2
_DROP_ORDER = (
    "details",
    "next_group",
    "app.change('end_job')",
    "app.change('persistence')",
    "app.shell",
    "sort",
    "sizes",
    "app.browse",
    "app.change('toggle_mps')",
    "app.change('run_again')",
    "by_user",
    "mine",
    "app.follow_log",
    "app.command_palette",
)


class KeyFooter(Footer):
    """In a narrow window it leaves out the keys that are easiest to guess, and never the help.

    The palette goes last, because a mouse reaches the others through it. A pane names in
    `KEPT_HINTS` the actions that matter more there than elsewhere.
    """

    DEFAULT_CSS = f"""
    KeyFooter {{ padding-left: 1; }}
    KeyFooter.-compact FooterKey {{ margin-right: {_GAP} !important; }}
    """

    def __init__(self) -> None:
        super().__init__(show_command_palette=False, compact=True)
        self._composed_for: object = None

    def bindings_changed(self, screen: Screen[Any]) -> None:
        """Rebuilds the footer only if its keys have changed.

        Textual calls this for each move of a cursor, and a rebuild lays the whole screen out again.
        """
        shown = [each for each in screen.active_bindings.values() if each.binding.show]
        inputs = screen, self.app.size.width, self.app.app_focus, shown
        if inputs != self._composed_for:
            self._composed_for = inputs
            super().bindings_changed(screen)

    def compose(self) -> ComposeResult:
        active = self.screen.active_bindings.values()
        shown = [each.binding for each in active]
        kept = {action for each in active for action in getattr(each.node, "KEPT_HINTS", ())}
        widths = {
            binding.action: cell_len(f"{self.app.get_key_display(binding)} {binding.description}")
            for binding in reversed(shown)  # of an action's keys, the footer shows the first
            if binding.show
        }
        for action in sorted(_DROP_ORDER, key=kept.__contains__):
            if sum(widths.values()) + _GAP * (len(widths) - 1) >= self.app.size.width:
                widths.pop(action, None)
        yield from (hint for hint in super().compose() if getattr(hint, "action", "") in widths)

    def on_resize(self) -> None:
        self.screen.refresh_bindings()
