"""The variables that give a job the chosen GPUs, and no others."""

import shlex
from collections.abc import Iterable, Mapping, Sequence

from gputui.doctor.block_reason import BlockReason
from gputui.doctor.finding import Finding
from gputui.doctor.free import mps_access
from gputui.doctor.free.device import Device
from gputui.doctor.free.mps_route import MpsRoute, my_pipe_dir, routes_to
from gputui.doctor.rules import lost_gpus
from gputui.model.mps import NO_DAEMON_DIR, MpsDaemon
from gputui.model.sample import Sample
from gputui.probe.mps import DEVICES_VARIABLE, PIPE_VARIABLE

# A GPU with one of these may be in the driver's list and not in CUDA's.
_UNCOUNTED = (BlockReason.XID, BlockReason.NEEDS_RECOVERY, BlockReason.FABRIC)


def device_variables(
    sample: Sample,
    devices: Sequence[Device],
    findings: Iterable[Finding],
    *,
    through_my_mps: bool = False,
) -> dict[str, str]:
    """The environment in which a job gets these devices. They must have a route in common."""
    devices = sorted(devices, key=lambda device: device.gpu.index)
    keeps_indices, pipe_dir = _mps_choice(sample, devices, through_my_mps)
    # vLLM and DeepSpeed fail on UUIDs, so indices are used wherever they are sure to be right.
    by_index = keeps_indices and indices_match_cuda(sample, findings)
    by_index = by_index or not all(device.uuid for device in devices)
    names = ",".join(str(device.gpu.index if by_index else device.uuid) for device in devices)
    variables = {"CUDA_DEVICE_ORDER": "PCI_BUS_ID", DEVICES_VARIABLE: names}
    return variables | {PIPE_VARIABLE: pipe_dir} if pipe_dir else variables


def shell_text(variables: Mapping[str, str]) -> str:
    """The variables, as shell text to put before a command."""
    return " ".join(f"{name}={shlex.quote(value)}" for name, value in variables.items())


def indices_match_cuda(sample: Sample, findings: Iterable[Finding]) -> bool:
    """Whether CUDA, told to count in PCI order, arrives at the driver's indices."""
    gpus = sample.gpus or ()
    addresses = [gpu.bus_id for gpu in gpus if gpu.bus_id]
    return (
        all(
            g.index == at and not (g.is_lost or g.failure or g.mig_enabled)
            for at, g in enumerate(gpus)
        )
        and addresses == sorted(addresses, key=lambda address: (len(address), address))
        and not any(finding.blocks in _UNCOUNTED for finding in findings)
        and not lost_gpus.missing_gpus(sample)
    )


def _mps_choice(
    sample: Sample, devices: Sequence[Device], through_mine: bool
) -> tuple[bool, str | None]:
    """Whether the job's route leaves the indices alone, and the pipe folder that selects it."""
    mine, shared = sample.my_daemon, mps_access.default_daemon(sample)
    routes = set(MpsRoute).intersection(*(routes_to(device, sample) for device in devices))
    if through_mine:
        routes = {MpsRoute.MY_DAEMON}
    if shared and MpsRoute.SHARED_DAEMON in routes:
        return _keeps_indices(shared, sample), None
    if mine and MpsRoute.NO_DAEMON not in routes:
        return _keeps_indices(mine, sample), my_pipe_dir(devices[0].gpu, sample)
    # The user's shell may point every job to the private daemon, so the line must allow for that.
    if shared or (mine and MpsRoute.MY_DAEMON not in routes):
        return True, NO_DAEMON_DIR
    return not (mine and mine.devices) or _keeps_indices(mine, sample), None


def _keeps_indices(daemon: MpsDaemon, sample: Sample) -> bool:
    """Whether the daemon's clients know its GPUs by the driver's indices. It counts from 0."""
    gpus = sample.gpus or ()
    if len(gpus) == 1:
        return True
    if daemon.devices is None:
        return False
    named = list(daemon.devices)
    if named and named == [gpu.uuid for gpu in gpus[: len(named)]]:
        return True
    # Unless it was given UUIDs, a daemon may count the fastest GPU first.
    is_in_order = named == [str(index) for index in range(len(named))]
    return is_in_order and len({gpu.name for gpu in gpus}) == 1
