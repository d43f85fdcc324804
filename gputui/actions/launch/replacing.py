"""A launch that takes the place of one of the user's jobs: its Plan ends that job first."""

from collections.abc import Callable, Container
from dataclasses import replace

from gputui.actions import kill, kill_run
from gputui.actions.launch.request import LaunchRequest
from gputui.actions.launch.words import LAUNCH_INSTEAD
from gputui.actions.plan import Plan, PlanContext, Step
from gputui.model.errors import ErrorCode
from gputui.model.gpu import Gpu, Process
from gputui.model.sample import Sample
from gputui.ssh.command import Command

# A job may save a checkpoint when it gets the signal. To give up then would leave the user
# with neither job.
PATIENCE_S = 120

# Arguments: the seconds to wait, and each process as PID@START_TIME.
_AWAIT = f"""\
left=$1; shift
lives() {{ s=$(cat /proc/${{1%@*}}/stat 2>/dev/null) && set -- ${{1#*@}} ${{s##*) }} &&
  [ "${{21}}" = $1 ] && [ $2${{19}} != Z1 ]; }}
for each; do while lives $each; do
  [ $((left -= 1)) -ge 0 ] || exit {kill.LIVES_ON}; sleep 1
done; done"""


def plan(
    context: PlanContext,
    request: LaunchRequest,
    old: Process,
    plan_launch: Callable[[PlanContext, LaunchRequest], Plan],
) -> Plan:
    """The job is ended last of all before the launch, so that any other failure spares it."""
    sample = context.sample
    if old_launch := kill_run.launch_of(old, sample):  # if it still waits, so must the new one
        request = replace(request, after_pid=old_launch.after_pid)
    ending = (kill_run.plan if old_launch or sample.run_of(old) else kill.plan)(context, old)
    launch = plan_launch(context._replace(sample=without(old, sample)), request)

    def is_unchanged(now: Sample) -> None:
        ending.precondition(now)
        launch.precondition(without(old, now))

    *preparations, start = launch.steps
    *signals, last = ending.steps
    signals.append(replace(last, ok_statuses=(*last.ok_statuses, kill.LIVES_ON)))
    processes = (process.stored_identity for process in ending.ends)
    argv = ("sh", "-c", _AWAIT, "gputui-await", str(PATIENCE_S), *processes)
    wait = Step(
        Command(argv, timeout_s=2 * PATIENCE_S + 15),
        changes=False,
        failure_by_status=((kill.LIVES_ON, ErrorCode.OLD_JOB_LIVES_ON),),
        until=ending.outcome,  # the driver must have freed its memory for the new job
    )
    steps = (*preparations, *signals, wait, start)
    action = replace(LAUNCH_INSTEAD, success=launch.action.success)
    return replace(launch, action=action, steps=steps, precondition=is_unchanged, ends=ending.ends)


def without(old: Process, sample: Sample) -> Sample:
    """The Sample as it will be once this job and the rest of its run have ended."""
    run = sample.run_of(old)
    ending = {each.identity for each in ((run.process, *run.members) if run else (old,))}
    gpus = sample.gpus and tuple(_without(ending, gpu) for gpu in sample.gpus)
    launches = sample.launches and tuple(
        launch for launch in sample.launches if launch.process.identity not in ending
    )
    return replace(sample, gpus=gpus, launches=launches)


def _without(ending: Container[object], gpu: Gpu) -> Gpu:
    if not (gone := [each for each in gpu.processes or () if each.identity in ending]):
        return gpu
    freed, used = sum(each.memory_bytes or 0 for each in gone), gpu.memory_used_bytes
    return replace(
        gpu,
        processes=tuple(each for each in gpu.processes or () if each not in gone),
        memory_used_bytes=used and max(used - freed, 0),
    )
