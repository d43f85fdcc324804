"""What the command lines of all commands share."""

import os
from collections.abc import Sequence
from functools import partial
from typing import Any, Protocol

from gputui import __version__
from gputui.cli.parser import Parser as Parser
from gputui.cli.parser import UsageError as UsageError
from gputui.i18n.text import LANGUAGES, _
from gputui.ssh.config.target import TRANSPORTS, SshOptions
from gputui.storage.settings.file import SettingsFile

INTERRUPTED = 130  # the exit code after Ctrl+C
COMMON_VALUE_FLAGS = (
    "-F",
    "-i",
    "-J",
    "-o",
    "--read-only-host",
    "--config",
    "--lang",
    "--transport",
)


class CommonOptions(Protocol):
    """The values that `new_parser` gives every command, and two that `main` adds."""

    program: str
    settings_file: SettingsFile
    ssh_config: str | None
    keys: list[str]
    jump: str | None
    ssh_settings: list[str]
    transport: str
    config: str | None
    demo: bool
    read_only: bool
    read_only_hosts: list[str]
    ascii: bool
    debug: bool


class WatchOptions(CommonOptions, Protocol):
    """The options of a parser from `new_watch_parser`."""

    hosts: list[str]
    arguments: Sequence[str]  # the whole command line, as it was typed


class ChangeOptions(CommonOptions, Protocol):
    """The options of a parser from `new_change_parser`."""

    host: str
    yes: bool
    dry_run: bool


def new_parser(program: str, description: str) -> Parser:
    # Without an empty usage, argparse would put in its own while it parses.
    parser = Parser(
        prog=program, usage="", description=description, allow_abbrev=False, add_help=False
    )
    parser.set_defaults(settings_file=SettingsFile())  # until `main` gives the user's
    add = parser.add_argument_group(_("common options")).add_argument
    add_repeatable = partial(add, action="append", default=[])
    add("-F", dest="ssh_config", metavar="SSH_CONFIG", help=_("use this ssh config file"))
    add_repeatable("-i", dest="keys", metavar="KEY", help=_("log in with this key"))
    add("-J", dest="jump", metavar="JUMP", help=_("connect through these hosts, as in gate1,gate2"))
    add_repeatable("-o", dest="ssh_settings", metavar="K=V", help=_("any ssh option"))
    text = _("log in with the built-in SSH client, or with your ssh (default: auto)")
    add("--transport", choices=TRANSPORTS, default="auto", help=text)
    add("--config", metavar="FILE", help=_("use this settings file"))
    add("--lang", choices=LANGUAGES, help=_("English or Chinese (default: by the locale)"))
    add("--demo", action="store_true", help=_("use a simulated lab in place of real servers"))
    add("--read-only", action="store_true", help=_("refuse any action that would change a server"))
    add_repeatable(
        "--read-only-host",
        dest="read_only_hosts",
        metavar="HOST",
        help=_("like --read-only, for this host only"),
    )
    add("--ascii", action="store_true", help=_("draw with ASCII characters only"))
    add("--debug", action="store_true", help=_("write a log for a bug report"))
    add("-h", "--help", action="help", help=_("show this help message and exit"))
    version = _("show program's version number and exit")
    add("-V", "--version", action="version", version=f"gputui {__version__}", help=version)
    return parser


def new_watch_parser(program: str, description: str) -> Parser:
    parser = new_parser(program, description)
    text = _("an ssh alias, [user@]host[:port], @group or local (default: the saved hosts)")
    parser.add_argument("hosts", metavar="HOST", nargs="*", help=text)
    return parser


def new_change_parser(program: str, description: str, *, one_host: bool = False) -> Parser:
    parser = new_parser(program, description)
    text = _("one host") if one_host else _("a host, or several: lab9,w5 or @group")
    parser.add_argument("host", metavar="HOST", help=text)
    add_confirmation(parser)
    return parser


def add_confirmation(parser: Parser) -> None:
    parser.add_argument("-y", "--yes", action="store_true", help=_("do not ask for confirmation"))
    parser.add_argument("--dry-run", action="store_true", help=_("print the commands and stop"))


def add_json(parser: Any) -> None:
    parser.add_argument("--json", action="store_true", help=_("print JSON"))


def only_with(options: CommonOptions, what: str, *flags: str) -> None:
    """Refuses each of these flags that was given: they go only with `what`."""
    for flag in flags:
        if getattr(options, flag.lstrip("-").replace("-", "_")) not in (None, False):
            raise UsageError(_("{flag} goes only with {what}.").format(flag=flag, what=what))


def ssh_options(options: CommonOptions) -> SshOptions:
    for key in options.keys:
        if not os.path.isfile(os.path.expanduser(key)):
            raise UsageError(_("The key file {path} does not exist. Check -i.").format(path=key))
    jump = [] if options.jump is None else [f"ProxyJump={options.jump}"]
    settings = (*jump, *options.ssh_settings)
    named = options.settings_file.current.named_hosts
    return SshOptions(options.ssh_config, tuple(options.keys), settings, options.transport, named)


def command_position(words: Sequence[str]) -> int:
    """The index of the first word that is no option and no option's value. It may be too high."""
    at = 0
    while at < len(words) and words[at].startswith("-"):
        at += 2 if words[at] in (*COMMON_VALUE_FLAGS, "-P", "-l") else 1
    return at
