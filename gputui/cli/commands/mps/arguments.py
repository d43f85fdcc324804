"""The command line of `gputui mps`."""

from typing import Protocol

from gputui.cli.options import ChangeOptions, Parser, add_json, new_change_parser
from gputui.i18n.text import _


class Options(ChangeOptions, Protocol):
    verb: str
    shared: bool
    json: bool
    gpus: str | None
    exclusive: bool
    multi_user: bool
    idle_stop: str | None
    when_idle: bool
    force: bool
    threads: str | None
    memory: str | None


def make_parser() -> Parser:
    parser = new_change_parser("gputui mps", _("Show, start, stop or limit MPS."))
    add = parser.add_argument
    add(
        "verb",
        choices=("status", "start", "stop", "limit"),
        help=_("what to do; each has options of its own, below"),
    )
    add("--shared", action="store_true", help=_("the whole machine's daemon (sudo), not your own"))
    add_json(parser.add_argument_group("status"))
    add = parser.add_argument_group("start").add_argument
    add("--gpus", metavar="0,1", help=_("only these GPUs"))
    add("--exclusive", action="store_true", help=_("block jobs outside MPS from these GPUs (sudo)"))
    at_once = _("with --shared: serve all users at once, not isolated (driver 555+)")
    add("--multi-user", action="store_true", help=at_once)
    idle = _("quit after this long without a job, or off (default: 30m if shared)")
    add("--idle-stop", metavar="TIME", help=idle)
    add = parser.add_argument_group("stop").add_mutually_exclusive_group().add_argument
    add("--when-idle", action="store_true", help=_("once its last job has ended"))
    add("--force", action="store_true", help=_("now, ending its jobs; you type the host's name"))
    add = parser.add_argument_group("limit").add_argument
    add("--threads", metavar="PERCENT", help=_("each job's share of a GPU's threads"))
    add("--memory", metavar="SIZE", help=_("each job's memory on a GPU: 8G, 512M or none"))
    parser.examples = {
        "gputui mps lab9 status": _("see which daemons run, and their jobs"),
        "gputui mps lab9 start --gpus 0 --idle-stop 30m": _(
            "let my jobs share GPU 0, until none has run for 30 minutes"
        ),
        "gputui mps lab9 stop --when-idle": _("stop after the last job"),
    }
    return parser
