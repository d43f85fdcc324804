"""The command line of `gputui notify`."""

import argparse
import re
from typing import Protocol

from gputui.cli.options import Parser, WatchOptions, new_watch_parser
from gputui.i18n.text import _
from gputui.storage.settings.values import EventKind

NEEDS_SETTINGS = True


class Options(WatchOptions, Protocol):
    jobs: list[tuple[str, int]]
    mine: bool
    events: tuple[EventKind, ...] | None
    once: bool
    json: bool
    test: bool


def _job(text: str) -> tuple[str, int]:
    if not (match := re.fullmatch(r"([^@].*):([1-9][0-9]{0,8})", text)):
        raise argparse.ArgumentTypeError(_("write HOST:PID, as in lab9:6441"))
    return match[1], int(match[2])


def _kinds(text: str) -> tuple[EventKind, ...]:
    try:
        return tuple(map(EventKind, re.split(r"\s*[,\uff0c]\s*", text.strip())))
    except ValueError:
        sentence = _("choose from {kinds}").format(kinds=", ".join(EventKind))
        raise argparse.ArgumentTypeError(sentence) from None


def make_parser() -> Parser:
    parser = new_watch_parser(
        "gputui notify", _("Watch hosts without the app, and send a notification for each event.")
    )
    add = parser.add_argument
    watchlist = _("notify when this process ends; may be repeated")
    add(
        "--job",
        dest="jobs",
        metavar="HOST:PID",
        type=_job,
        action="append",
        default=[],
        help=watchlist,
    )
    add("--mine", action="store_true", help=_("notify when any of my GPU jobs ends"))
    kinds = _("only these kinds of event: {kinds}").format(kinds=", ".join(EventKind))
    add("--events", metavar="KIND,...", type=_kinds, help=kinds)
    add("--once", action="store_true", help=_("exit after the first event"))
    add("--json", action="store_true", help=_("print a line of JSON for each event"))
    add(
        "--test",
        action="store_true",
        help=_("send a test event to the chat and the command, and exit"),
    )
    parser.examples = {
        "gputui notify --job lab9:6441 --once": _("tell me when this job ends"),
        "gputui notify --test": _("try the chat or the command in my settings"),
    }
    return parser
