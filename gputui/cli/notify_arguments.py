"""The command line of `gputui notify`."""

from gputui.cli.arguments import Parser, add_hosts, new_parser
from gputui.text import _


def notify() -> Parser:
    parser = new_parser("gputui notify", _("Watch with no screen, and tell of each event."))
    add_hosts(parser)
    return parser
