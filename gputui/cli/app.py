"""`gputui [HOST...]`"""

import sys
from argparse import Namespace

from gputui.cli import chosen, hosts, terminal
from gputui.cli.arguments import UsageError
from gputui.demo.lab import invent_history
from gputui.ssh import config
from gputui.store.store import Store
from gputui.text import _
from gputui.tui.app import AppOptions, GpuTui
from gputui.tui.dialogs import DialogPrompter


async def run(options: Namespace) -> int:
    prompter = DialogPrompter()
    operator = hosts.make_operator(chosen.watched(options), options, prompter)
    fleet = operator.fleet
    on_offer = [] if fleet.hosts else config.list_aliases(hosts.ssh_options(options))
    if not fleet.hosts and not on_offer:
        raise hosts.no_hosts_error(options)
    if not (terminal.can_ask() and sys.stdout.isatty()):
        raise UsageError(
            _(
                "The live view needs a terminal. "
                "Use `gputui status`, or on Windows open Windows Terminal."
            )
        )
    if options.demo:
        invent_history(fleet)
    journals = None if options.demo else Store.of_this_user().journals
    app = GpuTui(
        operator,
        prompter,
        AppOptions(simulated=options.demo, ascii_only=options.ascii, journals=journals),
        on_offer=[hosts.make_host(_as_alias(name), options, prompter) for name in on_offer],
    )
    await app.run_async()
    return app.return_code or 0


def _as_alias(name: str) -> str:
    return "ssh://local" if name == "local" else name
