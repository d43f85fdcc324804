"""The whole command line."""

import argparse
from collections.abc import Sequence
from typing import NoReturn

from gputui import __version__
from gputui.text import _
from transfer.staffing import MAX_CONNECTIONS

COMMANDS = ("status", "mps", "cp")
# Never taken for hosts, so that these can become commands without breaking anyone's script.
RESERVED = (
    "doctor",
    "fix",
    "persistence",
    "kill",
    "free",
    "record",
    "replay",
    "export",
    "completion",
)


class UsageError(Exception):
    pass


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(
            _("{error}. See `{program} --help`.").format(error=message, program=self.prog)
        )


def _parser(command: str, description: str) -> _Parser:
    parser = _Parser(
        prog=f"gputui {command}".strip(),
        description=description,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    add = parser.add_argument_group(_("common options")).add_argument
    add("-F", dest="ssh_config", metavar="SSH_CONFIG", help=_("use this ssh config file"))
    add(
        "-i",
        dest="keys",
        metavar="KEY",
        action="append",
        default=[],
        help=_("log in with this key"),
    )
    add("-o", dest="settings", metavar="K=V", action="append", default=[], help=_("any ssh option"))
    add("--demo", action="store_true", help=_("use a simulated lab in place of real servers"))
    add("--read-only", action="store_true", help=_("refuse whatever would change a server"))
    add("--ascii", action="store_true", help=_("draw with ASCII characters only"))
    return parser


def _add_hosts(parser: _Parser) -> None:
    parser.add_argument(
        "hosts", metavar="HOST", nargs="*", help=_("an ssh alias, [user@]host[:port], or local")
    )


def _add_json(parser: _Parser) -> None:
    parser.add_argument("--json", action="store_true", help=_("print JSON"))


def _app() -> _Parser:
    parser = _parser(
        "",
        _(
            "Watch the GPUs, jobs and MPS state of servers, live.\n\n"
            "commands:\n"
            "  gputui status [HOST...] [--json]     one look at every host\n"
            "  gputui mps HOST status|start|stop    your own MPS daemon\n"
            "  gputui cp [-r] HOST:PATH... TARGET   download over several connections"
        ),
    )
    _add_hosts(parser)
    parser.add_argument("--version", action="version", version=f"gputui {__version__}")
    return parser


def _status() -> _Parser:
    parser = _parser("status", _("Take one look at every host."))
    _add_hosts(parser)
    _add_json(parser)
    return parser


def _mps() -> _Parser:
    parser = _parser("mps", _("Show MPS daemons, or start or stop one for your jobs only."))
    parser.add_argument("host", metavar="HOST")
    parser.add_argument("verb", choices=("status", "start", "stop"))
    parser.add_argument("-y", "--yes", action="store_true", help=_("do not ask first"))
    parser.add_argument("--dry-run", action="store_true", help=_("print the commands and stop"))
    _add_json(parser)
    return parser


def _connection_count(text: str) -> int:
    if not (len(text) < 9 and text.isdecimal() and int(text) <= MAX_CONNECTIONS):
        raise argparse.ArgumentTypeError(_("use 0 to {most}").format(most=MAX_CONNECTIONS))
    return int(text)


def _cp() -> _Parser:
    parser = _parser("cp", _("Download files and folders over several SSH connections."))
    parser.add_argument("sources", metavar="HOST:PATH", nargs="+")
    parser.add_argument("target", metavar="TARGET", help=_("a local folder, or a new name"))
    parser.add_argument("-r", dest="recursive", action="store_true", help=_("copy folders too"))
    parser.add_argument("-P", dest="port", help=_("connect to this port"))
    parser.add_argument("-q", dest="quiet", action="store_true", help=_("print only errors"))
    parser.add_argument(
        "--connections",
        metavar="N",
        type=_connection_count,
        help=_("open up to N extra connections (default: up to 4, as the work deserves)"),
    )
    return parser


def parse(arguments: Sequence[str]) -> tuple[str, argparse.Namespace]:
    """The command, which is "app" if none is named, and its options."""
    at = 0
    while at < len(arguments) and arguments[at].startswith("-"):
        at += 2 if arguments[at] in ("-F", "-i", "-o") else 1
    word = arguments[at] if at < len(arguments) else ""
    if word in RESERVED:
        sentence = _("'{word}' is not a command in this version. For a host, write ssh://{word}.")
        raise UsageError(sentence.format(word=word))
    if word not in COMMANDS:
        return "app", _app().parse_intermixed_args(arguments)
    parser = {"status": _status, "mps": _mps, "cp": _cp}[word]()
    return word, parser.parse_intermixed_args([*arguments[:at], *arguments[at + 1 :]])
