"""What a job's next run takes over from it: its GPUs and its environment."""

from collections.abc import Sequence

from gputui.actions.kill_run import launch_of
from gputui.actions.launch import placement
from gputui.actions.launch.request import KeptEnvironment
from gputui.jobs.invocation.invocation import Invocation
from gputui.jobs.invocation.variables import NUMBERING, OF_THE_INTERPRETER, is_name
from gputui.model.gpu import Process
from gputui.model.sample import Sample
from gputui.probe.mps import DEVICES_VARIABLE


def gpu_names(leader: Process, sample: Sample) -> tuple[str, ...]:
    """The GPUs or MIG slices that this run uses or has claimed, as `--gpus` names them."""
    run, launch = sample.run_of(leader), launch_of(leader, sample)
    members = {each.identity for each in (leader, *(run.members if run else ()))}
    devices = placement.all_devices(sample)
    used = [d for d in devices if any(job.identity in members for job in placement.jobs_on(d))]
    claimed = [device for device in devices if launch and device.uuid in launch.devices]
    return tuple(map(placement.name_of, claimed or used))


def picks_its_gpus(invocation: Invocation, gpus: Sequence[str]) -> bool:
    """Whether the job saw more GPUs than these, and so has chosen them, as with `cuda:2`.

    If its next run saw only these, their numbers would start at 0, and its choice would fail.
    """
    if not invocation.is_whole_environment or not gpus or any(":" in name for name in gpus):
        return False
    if (visible := invocation.value_of(DEVICES_VARIABLE)) is None:
        return list(gpus) != [str(index) for index in range(len(gpus))]
    return len(visible.split(",")) > len(gpus)


def kept_environment(invocation: Invocation, *, with_numbering: bool) -> KeptEnvironment | None:
    """`with_numbering` makes the next run see the same GPUs as this one, by the same numbers."""
    had = {each.name: each.value for each in invocation.variables}
    exact = (*OF_THE_INTERPRETER, *(NUMBERING if with_numbering else ()))
    values = {
        name: value
        for name, value in had.items()
        if value is not None and is_name(name) and (with_numbering or name not in NUMBERING)
    }
    unset = tuple(name for name in exact if name not in had and invocation.is_whole_environment)
    return KeptEnvironment(values, unset) if values or unset else None
