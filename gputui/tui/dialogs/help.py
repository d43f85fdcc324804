"""The `?` screen."""

from collections.abc import Sequence
from typing import ClassVar

from rich.table import Table
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import VerticalScroll
from textual.widgets import Static

from gputui.i18n.text import N_, _
from gputui.tui.base import keys
from gputui.tui.base.overlay import Overlay
from gputui.tui.base.theme import colours, dim

_LEGEND_TITLE = N_("Reading the screen")
_LEGEND = (
    ("-  ░░", N_("Unknown, which is not the same as zero")),
    ("C  G", N_("A compute process; a graphics process")),
    ("M+C", N_("A job that runs through MPS")),
    ("UTIL", N_("The share of time in which any kernel ran")),
    ("!  i  *", N_("Under a graph: a finding; a minor one; an action")),
    ("x  +", N_("Under a graph: an outage; its end")),
)


class HelpScreen(Overlay[None]):
    DEFAULT_CSS = """
    HelpScreen { align: center middle; background: $background 60%; }
    HelpScreen > VerticalScroll {
        width: 68; max-width: 100%; height: auto; max-height: 100%; padding: 0 2;
        background: $panel; border: round $primary; scrollbar-size-vertical: 1;
    }
    """
    BINDINGS: ClassVar = [Binding("escape,q,question_mark,enter", "dismiss")]
    is_dialog = True

    def __init__(self, first: Sequence[str]) -> None:
        """`first` has the titles of the current pane's key groups."""
        super().__init__()
        self._first = first

    def compose(self) -> ComposeResult:
        table = Table.grid(padding=(0, 2))
        table.add_column(justify="right", style=colours().green, no_wrap=True)
        table.add_column()
        order = keys.REPLAY, *self._first, keys.ANYWHERE, _LEGEND_TITLE, *keys.in_use
        sections = {t: [(key.label, key.help) for key in group] for t, group in keys.in_use.items()}
        sections |= {_LEGEND_TITLE: list(_LEGEND), keys.DETAIL_SCREEN: [], keys.LOG_SCREEN: []}
        anywhere = sections[keys.ANYWHERE]
        sections[keys.AWAY_SCREEN] = [k for k in sections[keys.AWAY_SCREEN] if k not in anywhere]
        for title in filter(sections.get, dict.fromkeys(order)):
            table.add_row()
            table.add_row("", Text(_(title), f"bold {colours().bright}"))
            for label, meaning in sections[title]:
                table.add_row(Text(label), Text(_(meaning)))
        with VerticalScroll(id="frame") as frame:
            frame.border_title = Text(_("Help"), f"bold {colours().text}")
            frame.border_subtitle = dim(_("↑↓ scroll  esc close"))
            yield Static(table)

    def on_click(self) -> None:
        self.dismiss()
