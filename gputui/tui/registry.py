"""The list of panes, and every key group of the app."""

from gputui.i18n.text import N_
from gputui.tui.away import screen as away
from gputui.tui.base import keys
from gputui.tui.base.keys import Key, KeyGroups
from gputui.tui.panes.doctor.pane import DoctorPane
from gputui.tui.panes.files.pane import FilesPane
from gputui.tui.panes.fleet.detail import DetailScreen
from gputui.tui.panes.fleet.pane import FleetPane
from gputui.tui.panes.jobs.pane import JobsPane
from gputui.tui.panes.mps.pane import MpsPane
from gputui.tui.panes.pane import Pane

PANES: list[type[Pane]] = [FleetPane, JobsPane, DoctorPane, MpsPane, FilesPane]

_PALETTE = Key(
    "palette",
    "ctrl+p,colon",
    "app.command_palette",
    N_("Search all commands"),
    N_("more"),
    in_palette=False,
)
_HELP_AND_QUIT = (
    Key("help", "question_mark", "app.help", N_("Help"), N_("help")),
    Key("quit", "q", "app.quit", N_("Quit"), N_("quit")),
    Key("", "ctrl+c", "app.quit", N_("Quit"), in_palette=False),
)
# They are here because the settings are checked against them even when no replay runs.
_REPLAY_KEYS = (
    Key("play", "P", "app.play", N_("Pause or resume")),
    Key("rewind", "left", "app.skip(-1)", N_("Go back a little")),
    Key("forward", "right", "app.skip(1)", N_("Go forward a little")),
    Key("slower", "minus", "app.speed(-1)", N_("Play slower")),
    Key("faster", "plus,equals_sign", "app.speed(1)", N_("Play faster")),
    Key("next_event", "n", "app.event(1)", N_("Go to the next finding or outage")),
    Key("previous_event", "N", "app.event(-1)", N_("Go to the previous one")),
    Key("go_to", "G", "app.go_to", N_("Go to a time that you type")),
)


def declared_keys() -> KeyGroups:
    """Every key group with its default keys, in the order of the help."""
    tabs = [
        Key(tab.name, tab.key, f"app.show_pane('{tab.name}')", tab.help, live_only=tab.live_only)
        for tab in (pane.TAB for pane in PANES)
    ]
    anywhere = [*tabs, away.OPEN, _PALETTE, *_HELP_AND_QUIT]
    groups = {keys.REPLAY: [*_REPLAY_KEYS], keys.ANYWHERE: anywhere}
    for pane in PANES:
        for title, group in pane.key_groups().items():
            groups[title] = [k._replace(live_only=k.live_only or pane.TAB.live_only) for k in group]
    over_panes = [*(key._replace(is_guest=True) for key in (*tabs, _PALETTE)), *_HELP_AND_QUIT]
    groups[keys.AWAY_SCREEN] = [*away.AwayScreen.KEYS, *over_panes]
    groups[keys.LOG_SCREEN] = [key._replace(is_guest=True) for key in tabs]
    return groups | {keys.DETAIL_SCREEN: [*DetailScreen.KEYS, *over_panes]}
