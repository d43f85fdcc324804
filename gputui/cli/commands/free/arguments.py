"""The command line of `gputui free`."""

import argparse
from typing import Protocol

from gputui.cli.argument_types import whole_number
from gputui.cli.options import Parser, WatchOptions, new_watch_parser
from gputui.i18n.text import _
from gputui.model.quantities import parse_size

_MAX_GPUS = 64
_MAX_BYTES = 1 << 40


class Options(WatchOptions, Protocol):
    count: int
    memory: int | None
    empty: bool
    shared: bool
    wait: bool
    timeout: str | None
    watch: str
    json: bool


def _size_bytes(text: str) -> int:
    size = parse_size(text) or 0
    if not 1 << 20 <= size <= _MAX_BYTES:
        raise argparse.ArgumentTypeError(_("write a size from 1M to 1024G, such as 20G or 7.5G"))
    return size


def add_size_of_job(parser: Parser, default_count: int | None) -> None:
    """Adds -n and --memory, which `run` has too."""
    add = parser.add_argument
    gpus = _("this many GPUs on one host (default: 1)")
    count = whole_number(1, _MAX_GPUS, _("use 1 to {most}"))
    add("-n", dest="count", metavar="N", type=count, default=default_count, help=gpus)
    add(
        "--memory",
        metavar="SIZE",
        type=_size_bytes,
        help=_("with this much free memory on each, as in 20G"),
    )


def make_parser() -> Parser:
    parser = new_watch_parser(
        "gputui free",
        _(
            "Show where a job could start now: one line for each host, the best first.\n"
            "Nothing is reserved. Exits with 1 if there is no such host.\n"
            "\n"
            "  HOST DEVICES empty|shared VARIABLES..."
        ),
    )
    add_size_of_job(parser, default_count=1)
    add = parser.add_argument
    kind = parser.add_mutually_exclusive_group().add_argument
    kind("--empty", action="store_true", help=_("only GPUs that have no job"))
    kind("--shared", action="store_true", help=_("also GPUs where another user's job is working"))
    add("--wait", action="store_true", help=_("wait until GPUs are available"))
    add("--timeout", metavar="TIME", help=_("give up after this long"))
    steady = _("a GPU must stay free for this long (default: 3s)")
    add("--watch", metavar="TIME", default="3s", help=steady)
    add("--json", action="store_true", help=_("print JSON"))
    parser.examples = {
        "gputui free --memory 20G": _("a GPU with 20G of free memory"),
        "gputui free lab9 w5 -n 2 --empty --wait --timeout 2h": _(
            "wait up to two hours for two empty GPUs"
        ),
    }
    return parser
