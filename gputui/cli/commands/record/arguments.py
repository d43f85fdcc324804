"""The command line of `gputui record`."""

import argparse
from typing import Protocol

from gputui.cli.options import Parser, WatchOptions, new_watch_parser
from gputui.i18n.text import _
from gputui.model.quantities import parse_size


class Options(WatchOptions, Protocol):
    to: str
    duration: str | None
    max_size: int | None


def _size(text: str) -> int:
    if not (size := parse_size(text)):
        sentence = _("'{text}' is not a size such as 500M or 2G")
        raise argparse.ArgumentTypeError(sentence.format(text=text[:40]))
    return size


def make_parser() -> Parser:
    parser = new_watch_parser("gputui record", _("Record what happens on the hosts to a file."))
    add = parser.add_argument
    add("--to", metavar="FILE", required=True, help=_("a new file, or a recording to continue"))
    add("--for", dest="duration", metavar="TIME", help=_("stop after this long, as in 12h"))
    add("--max-size", type=_size, metavar="SIZE", help=_("stop at this size, as in 2G"))
    parser.examples = {
        "gputui record lab9 w5 --to night.gpurec --for 12h": _("record a night"),
    }
    return parser
