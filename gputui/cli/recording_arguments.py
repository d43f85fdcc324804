"""The command lines of `gputui record` and `gputui replay`."""

from gputui.cli.arguments import Parser, add_hosts, new_parser
from gputui.text import _


def record() -> Parser:
    parser = new_parser("gputui record", _("Keep what happens on the hosts in a file."))
    add_hosts(parser)
    return parser


def replay() -> Parser:
    return new_parser("gputui replay", _("Watch a recording in the app."))
