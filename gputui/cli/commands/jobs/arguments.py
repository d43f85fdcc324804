"""The command line of `gputui jobs`."""

from typing import Protocol

from gputui.cli.options import Parser, WatchOptions, add_json, new_watch_parser
from gputui.i18n.text import _

LABELS_SIMULATION = True


class Options(WatchOptions, Protocol):
    json: bool


def make_parser() -> Parser:
    parser = new_watch_parser(
        "gputui jobs",
        _(
            "Show my runs with their progress, and what became of those that have ended.\n"
            "It watches for a few seconds if that gives a rate, or a verdict on sharing.\n"
            "Exits with 1 if the jobs of a host could not be read."
        ),
    )
    add_json(parser)
    parser.examples = {
        "gputui jobs": _("all saved hosts"),
        "gputui jobs lab9 --json": _("one host, for a script"),
    }
    return parser
