"""`gputui install-key HOST`"""

from gputui.cli.options import ChangeOptions, Parser, new_change_parser
from gputui.i18n.text import _


def make_parser() -> Parser:
    parser = new_change_parser(
        "gputui install-key", _("Install your public key on a host that asks for a password.")
    )
    parser.examples = {
        "gputui install-key me@10.0.0.5:2222": _("type the password for the last time"),
    }
    return parser


async def run(options: ChangeOptions) -> int:
    from gputui.actions import requests
    from gputui.cli import change

    return await change.run(options, requests.install_my_key(), suggest_key=False)
