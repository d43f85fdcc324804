"""The command line of `gputui replay`."""

from typing import Protocol

from gputui.cli.options import CommonOptions, Parser, new_parser
from gputui.i18n.text import _


class Options(CommonOptions, Protocol):
    file: str
    at: str | None


def make_parser() -> Parser:
    description = _("Watch a recording in the app. With no terminal, print what happened in it.")
    parser = new_parser("gputui replay", description)
    add = parser.add_argument
    add("file", metavar="FILE", help=_("a file that `gputui record` wrote"))
    add("--at", metavar="TIME", help=_("pause at this time, as in 03:10 or '2026-03-14 03:10'"))
    parser.examples = {
        "gputui replay night.gpurec --at 03:10": _("see what happened at ten past three"),
    }
    return parser
