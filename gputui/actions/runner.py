"""Carries out a confirmed Plan, and looks to see whether it worked."""

import asyncio

from gputui.actions.plan import Plan, Step
from gputui.model.problem import Problem
from gputui.monitor.fleet import Fleet, Link

_TRIES = 5
_PAUSE_S = 0.3


async def run_plan(plan: Plan, fleet: Fleet) -> None:
    """Returns only if the Plan worked. Otherwise it raises a Problem."""
    if problem := plan.precondition(await fleet.fresh_sample(plan.host)):
        raise problem
    for step in plan.steps:
        await _run_step(step, fleet.hosts[plan.host].link)
    for attempt in range(_TRIES):
        await asyncio.sleep(attempt * _PAUSE_S)
        if not (problem := plan.outcome(await fleet.fresh_sample(plan.host))):
            return
    assert problem
    raise problem


async def _run_step(step: Step, link: Link) -> None:
    for attempt in range(_TRIES):
        await asyncio.sleep(attempt * _PAUSE_S)
        result = await link.run(step.command)
        if not step.retry_on or step.retry_on not in result.output:
            break
    if result.exit_status not in step.ok_statuses:
        lines = result.output.strip().splitlines()
        detail = lines[-1][:300] if lines else f"exit status {result.exit_status}"
        raise Problem(step.failure, command=step.command.shell_line(), detail=detail)
