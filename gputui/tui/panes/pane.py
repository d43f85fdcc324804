"""The base class of a pane, and the keys that several panes have."""

from collections.abc import Callable, Sequence
from typing import ClassVar, NamedTuple

from rich.text import Text
from textual.containers import Vertical
from textual.geometry import Size
from textual.widget import Widget

from gputui.i18n.text import N_
from gputui.session.notifications import Notifications
from gputui.session.session import Session
from gputui.tui.base import keys
from gputui.tui.base.keys import Key, KeyGroups
from gputui.tui.base.row_list import RowList
from gputui.tui.base.selection import Selection, Several
from gputui.tui.dialogs.confirm import DialogPrompter

DETAILS = Key("details", "enter", "details", N_("Show the details"), N_("details"))
COPY_EXPORT = Key(
    "copy_export", "y", "app.copy_export", N_("Copy the export line of my MPS daemon")
)
SELECT_HOST = Key(
    "mark",
    "space",
    "app.select_host",
    N_("Select this host; keys act on all selected"),
    live_only=True,
)
UNSELECT_HOSTS = Key(
    "unselect", "escape", "app.unselect_hosts", N_("Unselect all hosts"), live_only=True
)
BROWSE = Key("browse", "d", "app.browse", N_("Open the job's folder"), N_("files"), live_only=True)
LOG = Key(
    "log",
    "l",
    "app.follow_log",
    N_("Follow the output of my job"),
    N_("log"),
    live_only=True,
    is_guest=True,
)
REFRESH = Key("refresh", "r", "app.retry", N_("Refresh, or reconnect now"), live_only=True)


class Tab(NamedTuple):
    """How a pane appears in the top bar, and the key that shows it."""

    name: str  # of that key in the settings, so it never changes
    key: str
    title: str
    help: str
    live_only: bool = False  # a replay cannot show the pane


class AppServices(NamedTuple):
    """What the app shares with its panes, besides the Session."""

    prompter: DialogPrompter
    notifications: Notifications | None  # None in a replay
    selected_hosts: set[str]
    local_folder: str  # where browsing on this machine starts
    redraw: Callable[[], None]
    show_details: Callable[[Selection], None]


class Pane(Vertical):
    """One tab of the app. A subclass declares TAB and KEYS, and is listed in tui/registry.py."""

    TAB: ClassVar[Tab]
    KEYS: ClassVar[Sequence[Key]] = ()  # in the order of the footer and the help
    WHAT_TO_SELECT: ClassVar = N_("Select a row, and then press {key}.")
    BLANK = True  # its children cover it, so Textual need not draw it line by line

    def __init__(self, session: Session, services: AppServices) -> None:
        super().__init__(id=self.TAB.name)
        self.session = session
        self.fleet = session.fleet
        self.services = services
        keys.bind(self, *reversed(list(self.key_groups())))

    @classmethod
    def key_groups(cls) -> KeyGroups:
        """The pane's keys, and then those of any part of it. The keys of a part win."""
        return {cls.TAB.title: cls.KEYS}

    @property
    def selection(self) -> Selection | None:
        raise NotImplementedError

    @property
    def several(self) -> Several | None:
        """The jobs that are selected with `space`, if any are."""
        return None

    def tell_of_left_out(self) -> None:
        """Called for a key that takes `several`, if none of them is listed."""

    @property
    def full_size(self) -> Size:
        """The size that the pane has when it is shown. Its own size is zero while it is hidden."""
        assert isinstance(self.parent, Widget)
        return self.parent.size

    @property
    def has_lost_selection(self) -> bool:
        """Whether the row that the user chose has gone, so that `selection` is some other row."""
        return any(rows.has_lost_selection for rows in self.query(RowList) if rows.has_cursor)

    def lacks_for(self, key: Key) -> str | None:
        """What the user must select first, if the palette has led here for a command on a row."""
        return None if self.query_one(RowList).was_picked else self.WHAT_TO_SELECT

    def redraw(self) -> None:
        """Called while the pane is shown: when the Session has changed, and once a second."""
        raise NotImplementedError

    def badge(self) -> Text:
        """What the top bar shows after the pane's title, even while the pane is hidden."""
        return Text()

    def visit(self, host: str) -> None:
        """Called when the pane is shown, with the host that was selected before."""

    def hosts_changed(self) -> None:
        """Called on hidden panes too, so that none keeps a removed host selected."""
        self.redraw()

    def focus_list(self) -> None:
        self.screen.set_focus(self.query_one(RowList))  # at once: more keys may be waiting

    def on_resize(self) -> None:
        self.redraw()

    def on_input_submitted(self) -> None:
        self.focus_list()

    on_line_input_cancelled = on_input_submitted

    def on_row_list_moved(self) -> None:
        self.selection_moved()

    def on_row_list_opened(self) -> None:
        if any(key.action == DETAILS.action for key in self.KEYS):
            self.action_details()

    def selection_moved(self) -> None:
        self.redraw()
        self.refresh_bindings()  # a read-only host has no keys that change it

    def action_details(self) -> None:
        if self.selection:
            self.services.show_details(self.selection)
