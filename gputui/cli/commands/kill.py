"""`gputui kill HOST PID [--signal TERM] [--other-user]`"""

from typing import Protocol

from gputui.cli.argument_types import whole_number
from gputui.cli.options import ChangeOptions, Parser, UsageError, new_change_parser
from gputui.i18n.text import _
from gputui.model.errors import ErrorCode, GputuiError
from gputui.model.gpu import SIGNALS


class Options(ChangeOptions, Protocol):
    pid: int
    signal: str
    other_user: bool


def _signal_name(text: str) -> str:
    return {"1": "HUP", "2": "INT", "9": "KILL", "15": "TERM"}.get(text) or (
        text.upper().removeprefix("SIG")
    )


def make_parser() -> Parser:
    parser = new_change_parser(
        "gputui kill",
        _("End one GPU process, or by its launcher's pid a whole run."),
        one_host=True,
    )
    add = parser.add_argument
    add(
        "pid",
        metavar="PID",
        type=whole_number(1, 10**9 - 1, _("use a number from `gputui status`")),
        help=_("as `gputui status` or `gputui jobs` shows it"),
    )
    add(
        "--signal",
        type=_signal_name,
        choices=SIGNALS,
        default="TERM",
        help=_("the signal to send (default: TERM)"),
    )
    add("--other-user", action="store_true", help=_("allow ending another user's process (sudo)"))
    parser.examples = {
        "gputui kill lab9 6441": _("ask the job to end"),
        "gputui kill lab9 6441 --signal KILL": _("end one that does not respond"),
    }
    return parser


async def run(options: Options) -> int:
    from gputui.actions import requests
    from gputui.actions.executor import PlanExecutor
    from gputui.actions.plan import Proposal
    from gputui.cli import change, hosts

    if len(hosts.to_change(options)) > 1:
        raise UsageError(_("A pid identifies a process on one host only. Name one host."))

    async def propose(executor: PlanExecutor, host: str) -> list[Proposal]:
        plan = await requests.plan_ending(executor, host, options.pid, options.signal)
        if plan.other_owner and not options.other_user:
            raise GputuiError(ErrorCode.JOB_OF_OTHER_USER, job=plan.ends[0])
        return [Proposal(plan)]

    return await change.run(options, requests.ChangeRequest(propose))
