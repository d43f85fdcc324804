"""From names on the command line to Hosts."""

import os
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace

from gputui.actions import values
from gputui.actions.operator import Operator, ReadOnly
from gputui.cli import terminal
from gputui.cli.arguments import UsageError
from gputui.monitor.fleet import Fleet, Host
from gputui.monitor.live import LiveSource
from gputui.ssh import config
from gputui.ssh.link import SshLink
from gputui.ssh.local import LocalLink
from gputui.ssh.prompter import Prompter
from gputui.ssh.target import SshOptions, is_same_host, parse_target
from gputui.store.store import Store
from gputui.text import _, printable


def ssh_options(options: Namespace) -> SshOptions:
    for key in options.keys:
        if not os.path.isfile(os.path.expanduser(key)):
            raise UsageError(_("The key file {path} does not exist. Check -i.").format(path=key))
    return SshOptions(options.ssh_config, tuple(options.keys), tuple(options.settings))


def make_host(name: str, options: Namespace, prompter: Prompter, port: int | None = None) -> Host:
    if options.demo:
        from gputui.demo.lab import demo_host

        return demo_host(name)
    link: LocalLink | SshLink
    if name == "local":
        link = LocalLink()
    else:
        target = parse_target(name)
        link = SshLink.to(
            name, replace(target, port=target.port or port), ssh_options(options), prompter
        )
    return Host(name, LiveSource(link), link)


def make_operator(names: Sequence[str], options: Namespace, prompter: Prompter) -> Operator:
    guarded = [name for text in options.read_only_hosts for name in values.names(text)]
    for name in guarded:
        parse_target(name)  # refuses a bad one now, not in the middle of the app
    read_only = ReadOnly(options.read_only, guarded)
    for name in guarded if names else ():
        if not any(is_same_host(name, other) for other in names):
            sentence = _("--read-only-host {host} matches none of these hosts.")
            terminal.complain(sentence.format(host=printable(name)))
    if options.demo:
        from gputui.demo.lab import demo_operator

        return demo_operator(names, read_only)
    fleet = Fleet([make_host(name, options, prompter) for name in names])
    return Operator(fleet, Store.of_this_user(), read_only)


def no_hosts_error(options: Namespace) -> UsageError:
    if aliases := config.list_aliases(ssh_options(options)):
        sentence = _("Name at least one host. Your ssh config has: {aliases}.")
        return UsageError(sentence.format(aliases=", ".join(aliases[:20])))
    return UsageError(_("Name at least one host, such as user@server or local, or try --demo."))
