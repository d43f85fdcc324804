"""`gputui fix HOST FINDING|REMEDY [--gpu INDEX|UUID]`"""

from typing import Protocol

from gputui.actions.catalog import NAMED_REMEDIES
from gputui.cli.argument_types import help_listing, one_of
from gputui.cli.options import ChangeOptions, Parser, UsageError, new_change_parser
from gputui.doctor.catalog import RULES
from gputui.i18n.text import _


class Options(ChangeOptions, Protocol):
    what: str
    gpu: str | None


def make_parser() -> Parser:
    description = _("Run the remedy for a finding, or one remedy by name. It never ends a job.")
    parser = new_change_parser("gputui fix", description)
    listings = help_listing(_("findings:"), RULES), help_listing(_("remedies:"), NAMED_REMEDIES)
    parser.epilog = "\n\n".join(listings)
    known = one_of((*RULES, *NAMED_REMEDIES))
    text = _("a name from `gputui doctor`, or from the lists below")
    parser.add_argument("what", metavar="FINDING|REMEDY", type=known, help=text)
    parser.add_argument("--gpu", metavar="INDEX|UUID", help=_("only this GPU"))
    parser.examples = {
        "gputui fix lab9 persistence-off --dry-run": _("see the commands first"),
        "gputui fix lab9 reset --gpu 2": _("reset one GPU"),
    }
    return parser


async def run(options: Options) -> int:
    from gputui.actions import requests
    from gputui.cli import change, hosts
    from gputui.doctor.selection import findings_about

    gpus = hosts.gpu_names(options.gpu)
    if options.what in RULES:
        wanted = options.what
        request = requests.fix(
            wanted, lambda host, diagnosis: findings_about(diagnosis, wanted, gpus), settle=True
        )
    elif for_host := requests.apply_to_host(options.what):
        if gpus:
            raise UsageError(_("This remedy is for the whole host. Leave --gpu out."))
        request = for_host
    elif gpus:
        request = requests.apply_remedy(options.what, gpus)
    else:
        raise UsageError(_("Name the GPU with --gpu INDEX or --gpu UUID."))
    return await change.run(options, request)
