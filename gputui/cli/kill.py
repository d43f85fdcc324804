"""`gputui kill HOST PID [--signal TERM] [--other-user]`"""

from argparse import Namespace

from gputui.actions import signals
from gputui.actions.plan import Plan, Site
from gputui.cli import change, chosen
from gputui.cli.arguments import UsageError
from gputui.model.problem import Cause, Problem
from gputui.text import _


async def run(options: Namespace) -> int:
    if len(chosen.hosts(options)) > 1:
        raise UsageError(_("A pid means a process on one host only. Name one host."))

    def planner(site: Site) -> Plan:
        process = signals.find(site.sample, options.pid)
        plan = signals.plan(site, process, options.signal)
        if process.uid != site.sample.machine.uid and not options.other_user:
            raise Problem(Cause.JOB_OF_OTHER_USER, job=process)
        return plan

    return await change.change(options, change.by(planner))
