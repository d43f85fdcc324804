"""Asks which hosts of the ssh config to watch, when none was named."""

from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.screen import ModalScreen
from textual.widgets import Button, SelectionList

from gputui.text import _, printable
from gputui.tui import look


class _HostList(SelectionList[str]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("enter", "screen.watch_hosts")]


class HostPicker(ModalScreen[list[str]]):
    DEFAULT_CSS = """
    HostPicker { align: center middle; }
    HostPicker > Vertical {
        width: 60; max-width: 100%; height: auto; padding: 1 2;
        background: $panel; border: round $primary;
    }
    HostPicker SelectionList { height: auto; max-height: 60vh; margin-bottom: 1; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape,q,ctrl+c", "dismiss([])"),
    ]

    def __init__(self, names: list[str]) -> None:
        super().__init__()
        self._names = names
        self._list = _HostList(*((Text(printable(name)), name) for name in names), compact=True)

    def compose(self) -> ComposeResult:
        with Vertical() as box:
            box.border_title = Text(_("Which hosts of your ssh config?"), f"bold {look.TEXT}")
            box.border_subtitle = Text(_("space tick  enter watch  esc quit"), look.DIM)
            yield self._list
            yield Button(_("Watch"), variant="primary", compact=True)

    def on_button_pressed(self) -> None:
        self.action_watch_hosts()

    def action_watch_hosts(self) -> None:
        ticked = [name for name in self._names if name in self._list.selected]
        self.dismiss(ticked or [self._names[self._list.highlighted or 0]])
