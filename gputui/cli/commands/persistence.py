"""`gputui persistence HOST on|off`"""

from typing import Protocol

from gputui.cli.options import ChangeOptions, Parser, new_change_parser
from gputui.i18n.text import _


class Options(ChangeOptions, Protocol):
    state: str


def make_parser() -> Parser:
    parser = new_change_parser(
        "gputui persistence", _("Switch persistence mode, now and at every boot.")
    )
    parser.add_argument("state", choices=("on", "off"))
    parser.examples = {
        "gputui persistence lab9 on --dry-run": _("see the commands first"),
        "gputui persistence lab9,w5 on": _("switch it on for two hosts"),
    }
    return parser


async def run(options: Options) -> int:
    from gputui.actions import requests
    from gputui.cli import change

    return await change.run(options, requests.set_persistence(on=options.state == "on"))
