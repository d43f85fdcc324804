"""The command line of `gputui run`."""

from typing import Protocol

from gputui.cli.argument_types import whole_number
from gputui.cli.commands.free import arguments as free_arguments
from gputui.cli.options import Parser, WatchOptions, add_confirmation, add_json, new_watch_parser
from gputui.i18n.text import _

TAKES_A_COMMAND = True

_USAGE = """\
gputui run [HOST...] [-n N] [--memory SIZE] [--gpus 0,1] [--mps]
                  [--after PID] [--dir DIR] [--json] -- COMMAND..."""


class Options(WatchOptions, Protocol):
    command: list[str]
    count: int | None
    memory: int | None
    gpus: str | None
    mps: bool
    after: int | None
    dir: str
    json: bool
    yes: bool
    dry_run: bool


def make_parser() -> Parser:
    parser = new_watch_parser(
        "gputui run",
        _(
            "Start a command on a free GPU, through your login shell. It goes on when you\n"
            "disconnect, and gets a log. A command in one word is a line for that shell."
        ),
    )
    parser.usage = _USAGE
    parser.advice_on_unknown = _(" (put -- before the command)")
    free_arguments.add_size_of_job(parser, default_count=None)
    add = parser.add_argument
    add("--gpus", metavar="0,1", help=_("these GPUs, even beside your own jobs"))
    add("--mps", action="store_true", help=_("under your MPS daemon, which is started if need be"))
    add(
        "--after",
        metavar="PID",
        type=whole_number(1, 10**9 - 1, _("use a pid from `gputui jobs`")),
        help=_("wait on the server for this job to end, and take its GPUs"),
    )
    add("--dir", metavar="DIR", default="~", help=_("the folder on the server (default: home)"))
    add_json(parser)
    add_confirmation(parser)
    parser.examples = {
        "gputui run lab9 --dir code -- python train.py --lr 0.1": _(
            "on a free GPU, in the folder ~/code"
        ),
        "gputui run -n 2 --memory 20G -- torchrun --nproc-per-node 2 train.py": _(
            "on two GPUs of any saved host"
        ),
        'gputui run lab9 --gpus 1 --mps -- "conda activate nlp && python train.py"': _(
            "beside my job on GPU 1, under MPS"
        ),
        "gputui run lab9 --after 6441 -- SEED=2 python train.py": _("when job 6441 has ended"),
    }
    return parser
