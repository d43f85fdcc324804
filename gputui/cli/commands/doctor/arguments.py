"""The command line of `gputui doctor`."""

from typing import Protocol

from gputui.cli.argument_types import help_listing, one_of
from gputui.cli.options import Parser, WatchOptions, add_json, new_watch_parser
from gputui.doctor.catalog import RULES
from gputui.i18n.text import _


class Options(WatchOptions, Protocol):
    json: bool
    report: bool
    watch: str | None
    acknowledge: list[str]
    forget: list[str]
    gpu: str | None
    removed: list[str]


def make_parser() -> Parser:
    description = _("Show what is wrong with each host. Exits with 1 on a warning or worse.")
    parser = new_watch_parser("gputui doctor", description)
    parser.epilog = help_listing(_("findings:"), RULES)
    output = parser.add_mutually_exclusive_group()
    add_json(output)
    output.add_argument(
        "--report", action="store_true", help=_("print Markdown for an administrator")
    )
    add = parser.add_argument
    add(
        "--watch",
        metavar="TIME",
        help=_("watch this long first; 11m finds idle jobs that hold memory"),
    )
    for flag, text in (
        ("--acknowledge", _("do not notify about it until it occurs again")),
        ("--forget", _("undo --acknowledge")),
    ):
        known = one_of(tuple(RULES))
        add(flag, metavar="FINDING", type=known, action="append", default=[], help=text)
    add("--gpu", metavar="INDEX|UUID", help=_("acknowledge or forget it only for this GPU"))
    add(
        "--removed",
        metavar="UUID",
        action="append",
        default=[],
        help=_("this GPU was taken out for good; stop missing it"),
    )
    parser.examples = {
        "gputui doctor": _("all saved hosts"),
        "gputui doctor lab9 --report": _("a report to send to the administrator"),
    }
    return parser
