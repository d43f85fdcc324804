"""Every key, once. The bindings, the footer, the help and the palette are all made from this."""

from typing import NamedTuple

from textual.binding import Binding, BindingType

from gputui.text import N_, _


class Key(NamedTuple):
    places: tuple[str, ...]
    keys: str
    shown_as: str
    action: str
    hint: str  # for the footer; empty to leave it out
    help: str

    @property
    def changes_a_host(self) -> bool:
        return self.action.startswith("app.change")


_WATCHING = ("fleet", "jobs", "detail")
_CARDS = ("fleet", "detail")


def _changing(places: tuple[str, ...], key: str, flow: str, hint: str, text: str) -> Key:
    return Key(places, key, key, f"app.change('{flow}')", hint, text)


def _files(keys: str, action: str, hint: str, text: str, shown_as: str = "") -> Key:
    return Key(("files",), keys, shown_as or keys, action, hint, text)


def _transfers(key: str, action: str, hint: str, text: str) -> Key:
    return Key(("transfers",), key, key, action, hint, text)


KEYS = (
    Key(("fleet", "jobs"), "enter", "enter", "details", N_("details"), N_("Show the details")),
    Key(("doctor",), "enter", "enter", "details", "", N_("Show the card or the host")),
    Key(
        ("detail",), "escape,enter,backspace", "esc", "dismiss", N_("back"), N_("Close the details")
    ),
    Key(("jobs",), "slash", "/", "filter", N_("filter"), N_("Filter the jobs")),
    Key(("jobs",), "o", "o", "sort", N_("sort"), N_("Sort by the next column")),
    Key(("jobs",), "O", "O", "reverse", "", N_("Reverse the order")),
    _changing(
        (*_CARDS, "doctor"), "f", "fix", N_("fix"), N_("Fix what is wrong, or say what to do")
    ),
    _changing(_WATCHING, "m", "toggle_mps", N_("MPS"), N_("Start or stop MPS for my jobs")),
    _changing(_CARDS, "p", "persistence", N_("persistence"), N_("Turn persistence on or off")),
    _changing(_WATCHING, "x", "end_job", N_("end job"), N_("End a job")),
    _changing(_CARDS, "c", "mode", "", N_("Switch between default and exclusive mode")),
    _changing(_CARDS, "R", "reset", "", N_("Reset this card")),
    Key(
        ("doctor",), "a", "a", "acknowledge", N_("acknowledge"), N_("Keep it quiet, or loud again")
    ),
    Key(
        ("doctor",), "y", "y", "app.copy_report", N_("copy"), N_("Copy a message or report to send")
    ),
    _changing(("mps",), "s", "start_mps", N_("start"), N_("Start MPS, for me or for all")),
    _changing(("mps",), "x", "stop_mps", N_("stop"), N_("Stop this daemon: now, or when idle")),
    _changing(("mps",), "X", "end_job", "", N_("End the selected job")),
    _changing(("mps",), "l", "limit_mps", N_("limits"), N_("Limit each job's threads and memory")),
    _changing(("mps",), "i", "idle_stop", N_("idle stop"), N_("Set or cancel the idle stop")),
    Key(
        (*_WATCHING, "mps"),
        *("y", "y", "app.copy_export", ""),
        N_("Copy the export line of my MPS daemon"),
    ),
    Key(
        ("fleet", "mps"),
        "space",
        "space",
        "app.mark",
        "",
        N_("Mark this host; keys act on all marked"),
    ),
    Key(("fleet",), "d", "d", "app.browse", N_("files"), N_("Browse this host's files")),
    Key(("jobs", "detail"), "d", "d", "app.browse", N_("files"), N_("Open the job's folder")),
    Key(("fleet", "doctor", "mps"), "r", "r", "app.retry", "", N_("Look again, or reconnect now")),
    _files("enter,right", "open", "", N_("Open the folder"), "enter"),
    _files("backspace,left", "up", "", N_("Go up one folder"), "bksp"),
    _files("space", "mark", N_("mark"), N_("Mark or unmark")),
    _files("a", "mark_all", "", N_("Mark all, or none")),
    _files("d", "copy('DOWNLOAD')", N_("download"), N_("Download what is marked, or selected")),
    _files("d", "copy('UPLOAD')", N_("upload"), N_("Upload it, if this side is this machine")),
    _files("d", "copy('ACROSS')", N_("copy"), N_("Copy it, if both sides are servers or local")),
    _files("slash", "type_path", N_("path"), N_("Type a path or a glob"), "/"),
    _files("t", "type_target", "", N_("Type a path on the other side")),
    _files("h", "next_host", N_("host"), N_("Show the next host on this side")),
    _files("H", "choose_host", "", N_("Choose the host of this side")),
    _files("o", "sort", N_("sort"), N_("Sort by name, size or time")),
    _files("O", "reverse", "", N_("Reverse the order")),
    _files("r", "reload", "", N_("List the folder again")),
    _files("p", "pause_or_resume", "", N_("Pause or resume the selected transfer")),
    _files("c", "give_up", "", N_("Cancel the selected transfer")),
    _files("tab", "switch(1)", N_("switch"), N_("Go to the other side, or the transfers")),
    _files("shift+tab", "switch(-1)", "", N_("The same, backwards")),
    _transfers("p", "pause", N_("pause"), N_("Pause the transfer")),
    _transfers("p", "resume", N_("resume"), N_("Resume it, or try what failed again")),
    _transfers("c", "cancel", N_("cancel"), N_("Cancel it, and remove its partial files")),
    _transfers("c", "discard", N_("discard"), N_("The same, for one that has stopped")),
    _transfers("c", "clear", N_("clear"), N_("Take it off the list, once it is over")),
    _transfers("enter", "report", N_("details"), N_("Show all its failures and notices")),
    Key(("app",), "1", "1", "app.show_pane('fleet')", "", N_("Fleet: every GPU")),
    Key(("app",), "2", "2", "app.show_pane('jobs')", "", N_("Jobs: every process")),
    Key(("app",), "3", "3", "app.show_pane('doctor')", "", N_("Doctor: what is wrong")),
    Key(("app",), "4", "4", "app.show_pane('mps')", "", N_("MPS: daemons, servers, clients")),
    Key(("app",), "5", "5", "app.show_pane('files')", "", N_("Files: browse and copy")),
    Key(("app",), "ctrl+p,colon", "^p", "app.command_palette", "", N_("Search all commands")),
    Key(("app", "detail"), "question_mark", "?", "app.help", N_("help"), N_("Help")),
    Key(("app", "detail"), "q", "q", "app.quit", N_("quit"), N_("Quit")),
    Key(("app", "detail"), "ctrl+c", "^c", "app.quit", "", N_("Quit")),
)

PLACES = {
    "app": N_("Anywhere"),
    "fleet": N_("Fleet"),
    "jobs": N_("Jobs"),
    "doctor": N_("Doctor"),
    "mps": N_("MPS"),
    "files": N_("Files"),
    "transfers": N_("Transfers, in Files"),
}


def keys_in(place: str) -> list[Key]:
    return [key for key in KEYS if place in key.places]


def bindings(place: str) -> list[BindingType]:
    return [
        Binding(
            key.keys,
            key.action,
            _(key.hint) if key.hint else "",
            show=bool(key.hint),
            key_display=key.shown_as,
            tooltip=_(key.help),
        )
        for key in keys_in(place)
    ]
