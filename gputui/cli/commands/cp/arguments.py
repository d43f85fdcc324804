"""The command line of `gputui cp` and `gscp`."""

import argparse
import os
import re
from collections.abc import Iterator, Sequence
from typing import Protocol, cast

from gputui.cli import foreign_flags
from gputui.cli.argument_types import whole_number
from gputui.cli.commands.cp import operands
from gputui.cli.options import COMMON_VALUE_FLAGS, CommonOptions, Parser, UsageError, new_parser
from gputui.i18n.text import _
from gputui.ssh.config.target import parse_port
from gputui.transfer.types.request import MAX_CONNECTIONS, LinkMode, Request

WITH_A_VALUE = (*COMMON_VALUE_FLAGS, "-P", "-l", "--connections", "--include", "--exclude")
_MAX_KBIT_PER_S = 100 << 20  # as in scp
_BYTES_PER_KBIT = 1024 // 8


class Options(CommonOptions, Protocol):
    request: Request
    quiet: bool
    verbose: bool
    batch: bool
    yes: bool


def parse(program: str, arguments: Sequence[str]) -> Options:
    """The options, with all that concerns the copy itself as `request`."""
    parser = make_parser(program)
    flags, paths = _split_flags(arguments)
    options = parser.parse(flags)
    if len(paths) < 2:
        parser.error(_("a source and a target are required"))
    if options.delete and not options.recursive:
        parser.error(_("--delete mirrors folders, so it needs -r"))
    if options.direct and options.demo:
        parser.error(_("simulated servers cannot log in to each other, so leave out -R"))
    for path in paths:
        if group := re.match("@[^@/:]+(?=:)", path):
            sentence = _("{group} is a group, but each path is on one host. Name that host.")
            raise UsageError(sentence.format(group=group[0]))
    port = None if options.port is None else parse_port(options.port)
    *sources, target = (operands.parse_operand(path, port) for path in paths)
    if not any(location.host for location in (*sources, target)):
        _refuse_full_width_colon(paths)
    options.ssh_settings = [
        *_ssh_settings(options),
        *options.ssh_settings,
    ]  # ssh takes the first of a kind
    options.request = Request(
        tuple(sources),
        target,
        recursive=options.recursive,
        preserve=options.preserve,
        skip_existing=options.skip_existing,
        verify=options.verify,
        include=tuple(options.include),
        exclude=tuple(options.exclude),
        connections=options.connections,
        limit_bytes_per_s=options.limit and options.limit * _BYTES_PER_KBIT,
        dry_run=options.dry_run,
        links=_link_mode(parser, options),
        direct=options.direct,
        delete=options.delete,
        gitignore=options.gitignore,
        forward_agent=options.direct and options.forward_agent,
    )
    return cast(Options, options)


def parse_and_warm_up(program: str, arguments: Sequence[str]) -> Options:
    """If the copy will need a worker, one starts on another core while this process imports."""
    options = parse(program, arguments)
    if options.request.skip_existing:
        from gputui.transfer.refresh import early_listing

        if early_listing.start(options.request):  # a refresh needs that more than a worker
            return options
    if wants_a_worker(options.request):
        from gputui.transfer.worker import spawn

        spawn.warm_up()
    return options


def wants_a_worker(request: Request) -> bool:
    if request.direct and all(location.host for location in (*request.sources, request.target)):
        return False
    remote = any(location.host for location in (*request.sources, request.target))
    return request.recursive and remote and request.connections != 0 and not request.dry_run


def _refuse_full_width_colon(paths: list[str]) -> None:
    """Or what was meant as an upload would make a local file, and report success."""
    for path in paths:
        first = re.match(r"\w[\w.@-]*\uff1a[^/\\]*", path)
        if first and not os.path.lexists(first[0]):
            sentence = _(
                "'{path}' has a full-width colon. For a host, type an English one. "
                "For a local file, put ./ before it."
            )
            raise UsageError(sentence.format(path=path))


def _link_mode(parser: Parser, options: argparse.Namespace) -> LinkMode:
    if options.follow_links and options.keep_links:
        parser.error(_("-L follows every link and --links keeps every link; give only one"))
    if options.follow_links:
        return LinkMode.FOLLOW
    return LinkMode.KEEP if options.keep_links else LinkMode.AUTO


def _ssh_settings(options: argparse.Namespace) -> Iterator[str]:
    if options.compress:
        yield "Compression=yes"
    if options.batch:
        yield "BatchMode=yes"
    if options.family:
        yield f"AddressFamily={options.family}"


def _split_flags(arguments: Sequence[str]) -> tuple[list[str], list[str]]:
    """The flags, one to a word, and the operands.

    Left to itself argparse reads pscp's -pw as -p -w, takes no value that starts with a dash,
    and forgets `--` when options stand between operands.
    """
    flags: list[str] = []
    paths: list[str] = []
    rest = iter(arguments)
    for argument in rest:
        if argument == "--":
            paths += rest
        elif argument == "-" or not argument.startswith("-"):
            paths.append(argument)
        else:
            foreign_flags.refuse_password(argument)
            for flag, value in _unbundle(argument):
                if flag in WITH_A_VALUE and (value := value or next(rest, None)) is not None:
                    flags += [f"{flag}={value}"] if value.startswith("-") else [flag, value]
                else:
                    flags += foreign_flags.translate(flag)
    return flags, paths


def _unbundle(argument: str) -> Iterator[tuple[str, str | None]]:
    """Each flag of a word such as -rP2222, with the value that is stuck to it."""
    if argument.startswith("--") or foreign_flags.is_known(argument):
        yield argument, None
        return
    for at, letter in enumerate(argument[1:], start=2):
        if letter == "-":
            raise UsageError(_("'{word}' is not an option.").format(word=argument))
        if f"-{letter}" in WITH_A_VALUE:
            yield f"-{letter}", argument[at:]
            return
        yield f"-{letter}", None


def _pattern(text: str) -> str:
    if not text:  # an unset variable in a script
        raise argparse.ArgumentTypeError(_("the pattern is empty"))
    return text


def make_parser(program: str) -> Parser:
    parser = new_parser(
        program,
        _(
            "Copy files as scp does, over several SSH connections. If a copy is interrupted,\n"
            "the same command continues it.\n"
            "\n"
            "SOURCE and TARGET are each a local path, [user@]host:[path], or\n"
            "scp://[user@]host[:port][/path]. A source may be a glob."
        ),
    )
    parser.usage = _("%(prog)s [options] SOURCE... TARGET")

    add = parser.add_argument_group(_("as in scp")).add_argument
    add("-r", dest="recursive", action="store_true", help=_("copy folders too"))
    add("-p", dest="preserve", action="store_true", help=_("keep times and modes"))
    add("-P", dest="port", help=_("connect to this port"))
    advice = _("use a limit in Kbit/s, from 1 to {most}; to name a user, write user@host")
    rate = whole_number(1, _MAX_KBIT_PER_S, advice)
    add("-l", dest="limit", type=rate, help=_("use at most this many Kbit/s"))
    add("-q", dest="quiet", action="store_true", help=_("print only errors and renames"))
    add("-v", dest="verbose", action="store_true", help=_("print details of how the copy is made"))
    add("-C", dest="compress", action="store_true", help=_("compress"))
    add("-B", dest="batch", action="store_true", help=_("never ask"))
    add("-R", dest="direct", action="store_true", help=_("send from server to server directly"))
    text = _("with -R, let the source log in to the target with your agent")
    add("-A", dest="forward_agent", action="store_true", help=text)
    text = _("copy between servers through this machine (the default)")
    add("-3", dest="direct", action="store_false", default=False, help=text)
    add("-4", dest="family", action="store_const", const="inet", help=_("use IPv4 only"))
    add("-6", dest="family", action="store_const", const="inet6", help=_("use IPv6 only"))

    add = parser.add_argument_group(_("options not in scp")).add_argument
    add("--verify", action="store_true", help=_("compare the SHA-256 of each copy and its source"))
    add("--skip-existing", action="store_true", help=_("copy only what is new or has changed"))
    for flag, text in (
        ("--include", _("copy only the files that match")),
        ("--exclude", _("skip the files and folders that match")),
    ):
        add(flag, metavar="GLOB", type=_pattern, action="append", default=[], help=text)
    add("--gitignore", action="store_true", help=_("skip .git and what git would ignore"))
    text = _("after copying, delete what only the target has; it asks first")
    add("--delete", action="store_true", help=text)
    add("--yes", action="store_true", help=_("with --delete, do not ask"))
    add("-L", dest="follow_links", action="store_true", help=_("follow every link in a folder"))
    add("--links", dest="keep_links", action="store_true", help=_("copy every link as a link"))
    add("--dry-run", action="store_true", help=_("print what would be copied or deleted, and stop"))
    add(
        "--connections",
        metavar="N",
        type=whole_number(0, MAX_CONNECTIONS, _("use 0 to {most}")),
        help=_("open up to N extra connections (default: as many as help)"),
    )
    parser.examples = {
        f"{program} -r data lab9:": _("upload a folder to my home on the server"),
        f"{program} -P 2222 me@10.0.0.5:runs/best.pt .": _("download a file, from another port"),
        f"{program} -r --skip-existing --gitignore . lab9:code": _(
            "send only what has changed in a project"
        ),
    }
    return parser
