"""The whole command line."""

import argparse
import re
import textwrap
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NoReturn

from gputui import __version__
from gputui.doctor.finding import FindingId, Remedy
from gputui.model.gpu import SIGNALS
from gputui.text import _
from transfer.staffing import MAX_CONNECTIONS

# Never taken for hosts, so that these can become commands without breaking anyone's script.
RESERVED = ("free", "record", "replay", "export", "completion")
_NAMED_REMEDIES = (
    *(Remedy.RESET, Remedy.OPEN_CONTEXT, Remedy.FIND_HOLDERS),
    *(Remedy.DEFAULT_MODE, Remedy.EXCLUSIVE_MODE),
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
    add(
        "--read-only-host",
        dest="read_only_hosts",
        metavar="HOST",
        action="append",
        default=[],
        help=_("the same for this host only"),
    )
    add("--ascii", action="store_true", help=_("draw with ASCII characters only"))
    return parser


def _add_hosts(parser: _Parser) -> None:
    parser.add_argument(
        "hosts", metavar="HOST", nargs="*", help=_("an ssh alias, [user@]host[:port], or local")
    )


def _add_json(parser: Any) -> None:
    parser.add_argument("--json", action="store_true", help=_("print JSON"))


def _app() -> _Parser:
    parser = _parser(
        "",
        _(
            "Watch the GPUs, jobs and MPS state of servers, live.\n\n"
            "commands:\n"
            "  gputui status [HOST...] [--json]     one look at every host\n"
            "  gputui doctor [HOST...] [--report]   what is wrong, and why\n"
            "  gputui fix HOST FINDING              mend it\n"
            "  gputui mps HOST status|start|stop|limit\n"
            "  gputui persistence HOST on|off       now, and at every boot\n"
            "  gputui kill HOST PID                 end one GPU process\n"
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


def _listing(title: str, names: Iterable[str]) -> str:
    lines = textwrap.wrap(", ".join(names), 76, break_on_hyphens=False)
    return "\n  ".join([f"\n\n{title}", *lines])


def _one_of(names: Iterable[str]) -> Callable[[str], str]:
    def check(text: str) -> str:
        if text not in names:
            raise argparse.ArgumentTypeError(_("'{text}' is unknown").format(text=text[:40]))
        return text

    return check


def _doctor() -> _Parser:
    description = _("Say what is wrong with each host. Exits with 1 on a warning or worse.")
    parser = _parser("doctor", description + _listing(_("findings:"), FindingId))
    _add_hosts(parser)
    output = parser.add_mutually_exclusive_group()
    _add_json(output)
    output.add_argument(
        "--report", action="store_true", help=_("print Markdown for an administrator")
    )
    add = parser.add_argument
    add("--watch", metavar="TIME", help=_("watch this long first; 11m finds idle holders"))
    for flag, text in (
        ("--acknowledge", _("keep it quiet until it occurs anew")),
        ("--forget", _("take that back")),
    ):
        known = _one_of(tuple(FindingId))
        add(flag, metavar="FINDING", type=known, action="append", default=[], help=text)
    add("--gpu", metavar="INDEX|UUID", help=_("acknowledge or forget it only for this card"))
    return parser


def _changing(command: str, description: str) -> _Parser:
    parser = _parser(command, description)
    parser.add_argument("host", metavar="HOST", help=_("a host, or several as in lab9,w5"))
    parser.add_argument("-y", "--yes", action="store_true", help=_("do not ask first"))
    parser.add_argument("--dry-run", action="store_true", help=_("print the commands and stop"))
    return parser


def _fix() -> _Parser:
    description = _("Run the remedy for a finding, or one remedy by name. It never ends a job.")
    description += _listing(_("findings:"), FindingId) + _listing(_("remedies:"), _NAMED_REMEDIES)
    parser = _changing("fix", description)
    known = _one_of((*FindingId, *_NAMED_REMEDIES))
    parser.add_argument("what", metavar="FINDING|REMEDY", type=known)
    parser.add_argument("--gpu", metavar="INDEX|UUID", help=_("only this card"))
    return parser


def _mps() -> _Parser:
    parser = _changing("mps", _("Show, start, stop or limit MPS."))
    add = parser.add_argument
    add("verb", choices=("status", "start", "stop", "limit"))
    add("--shared", action="store_true", help=_("the whole machine's daemon (sudo), not your own"))
    _add_json(parser.add_argument_group("status"))
    add = parser.add_argument_group("start").add_argument
    add("--gpus", metavar="0,1", help=_("only these cards"))
    add("--exclusive", action="store_true", help=_("keep jobs outside MPS off them (sudo)"))
    idle = _("quit after this long without a job, or off (default: 30m if shared)")
    add("--idle-stop", metavar="TIME", help=idle)
    add = parser.add_argument_group("stop").add_mutually_exclusive_group().add_argument
    add("--when-idle", action="store_true", help=_("once its last job has ended"))
    add("--force", action="store_true", help=_("now, ending its jobs; you type the host's name"))
    add = parser.add_argument_group("limit").add_argument
    add("--threads", metavar="PERCENT", help=_("each job's share of a card's threads"))
    add("--memory", metavar="SIZE", help=_("each job's memory on a card: 8G, 512M or none"))
    return parser


def _persistence() -> _Parser:
    parser = _changing("persistence", _("Switch persistence mode, now and at every boot."))
    parser.add_argument("state", choices=("on", "off"))
    return parser


def _pid(text: str) -> int:
    if not re.fullmatch("[1-9][0-9]{0,8}", text):
        raise argparse.ArgumentTypeError(_("use a number from `gputui status`"))
    return int(text)


def _signal_name(text: str) -> str:
    return {"1": "HUP", "2": "INT", "9": "KILL", "15": "TERM"}.get(text) or (
        text.upper().removeprefix("SIG")
    )


def _kill() -> _Parser:
    parser = _changing("kill", _("End one GPU process."))
    add = parser.add_argument
    add("pid", metavar="PID", type=_pid)
    add("--signal", type=_signal_name, choices=SIGNALS, default="TERM", help=_("default: TERM"))
    add("--other-user", action="store_true", help=_("allow that it is not yours (sudo)"))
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


COMMANDS = {
    "status": _status,
    "doctor": _doctor,
    "fix": _fix,
    "mps": _mps,
    "persistence": _persistence,
    "kill": _kill,
    "cp": _cp,
}


def parse(arguments: Sequence[str]) -> tuple[str, argparse.Namespace]:
    """The command, which is "app" if none is named, and its options."""
    at = 0
    while at < len(arguments) and arguments[at].startswith("-"):
        at += 2 if arguments[at] in ("-F", "-i", "-o", "--read-only-host") else 1
    word = arguments[at] if at < len(arguments) else ""
    if word in RESERVED:
        sentence = _("'{word}' is not a command in this version. For a host, write ssh://{word}.")
        raise UsageError(sentence.format(word=word))
    if word not in COMMANDS:
        return "app", _app().parse_intermixed_args(arguments)
    parser = COMMANDS[word]()
    return word, parser.parse_intermixed_args([*arguments[:at], *arguments[at + 1 :]])
