"""Finds the launch that a Plan has started."""

from gputui.actions.executor import PlanResult
from gputui.actions.launch import planner
from gputui.actions.plan import Plan
from gputui.jobs.invocation import reader, variables
from gputui.jobs.invocation.invocation import Invocation
from gputui.model.gpu import Process
from gputui.model.launch import Launch


def started_by(plan: Plan, result: PlanResult) -> Launch:
    """It lacks a start time, which only a Sample can give."""
    spec, started = planner.spec_of(plan), planner.started(plan, result.output)
    machine = result.sample.machine
    command, folder = spec.command.as_typed, spec.site.folder
    process = Process(started.pid, user=machine.user, command=command, cwd=folder, uid=machine.uid)
    return Launch(process, spec.devices, folder=spec.run_folder)


def invocation_of(plan: Plan) -> Invocation:
    """As it may be stored."""
    return variables.for_storing(reader.of_launch(dict(plan.steps[-1].command.env)))
