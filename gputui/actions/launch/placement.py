"""Chooses a launch's GPUs, and refuses those that cannot take it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from gputui.actions import gpu_plans
from gputui.actions.launch.request import LaunchRequest
from gputui.actions.plan import Whom
from gputui.doctor.block_reason import BlockReason
from gputui.doctor.desktops import is_desktop
from gputui.doctor.engine import Diagnosis
from gputui.doctor.free import availability, claims, mps_route
from gputui.doctor.free.availability import Availability, Candidate
from gputui.doctor.free.device import Device, devices_of, processes_in
from gputui.doctor.free.mps_route import MpsRoute
from gputui.i18n.text import N_, Message
from gputui.model.errors import ErrorCode, GputuiError
from gputui.model.gpu import Process
from gputui.model.sample import Sample

# The job that a launch waits for may be the cause of these, and will have ended.
_PASSING = (BlockReason.EXCLUSIVE, BlockReason.THROTTLED)


class Placement(NamedTuple):
    """The devices of a launch."""

    chosen: tuple[Device, ...]  # by hand, or as those of the awaited job
    picked: tuple[Candidate, ...]  # as free
    inherited: frozenset[str | None]  # the UUIDs of the awaited job's devices
    awaited: Sequence[Process]

    @property
    def devices(self) -> list[Device]:
        devices = (*self.chosen, *(candidate.device for candidate in self.picked))
        return sorted(devices, key=lambda device: device.gpu.index)


def place(
    request: LaunchRequest,
    diagnosis: Diagnosis,
    awaited: Sequence[Process],
    inherited: Sequence[Device],
) -> Placement:
    """`inherited` are the devices of the `awaited` processes."""
    sample = diagnosis.sample
    gpu_plans.usable(sample)  # raises the driver's error
    claimed = [each for each in inherited if _has_rival(each, request, sample, awaited)]
    if request.gpus:
        chosen = _named(sample, request.gpus)
        wanted = len(chosen)
    else:
        wanted = request.gpu_count or len(inherited) or 1
        chosen = [each for each in inherited if each not in claimed][:wanted]
    vacated = frozenset(device.uuid for device in inherited)
    for device in chosen:
        _refuse_if_blocked(device, request, diagnosis, is_vacated=device.uuid in vacated)
    free = [each for each in _free(request, diagnosis) if each.device not in chosen]
    missing = wanted - len(chosen)
    picked = availability.for_one_job(free, sample, missing) if missing else []
    if len(picked) < missing and claimed:
        why = BlockReason.CLAIMED, sample
        raise GputuiError(ErrorCode.GPU_BLOCKED, gpu=name_of(claimed[0]), why=why)
    if len(picked) < missing:
        raise GputuiError(ErrorCode.NO_FREE_GPU, count=wanted)
    placement = Placement(tuple(chosen), tuple(picked), vacated, awaited)
    _refuse_if_apart(placement.devices, sample)
    return placement


def confirm(placement: Placement, request: LaunchRequest, now: Diagnosis) -> None:
    """Raises if the devices are no longer as the user was shown them."""
    sample = now.sample
    free = {each.device.uuid: each for each in _free(request, now)}
    for shown in placement.picked:
        still = free.get(shown.device.uuid)
        is_filling = shown.availability is Availability.EMPTY
        if not still or (is_filling and still.availability is not Availability.EMPTY):
            raise GputuiError(ErrorCode.GPU_TAKEN, gpu=name_of(shown.device))
    for before in placement.devices:
        device = next((each for each in all_devices(sample) if each.uuid == before.uuid), None)
        if device is None or device.key != before.key:
            raise GputuiError(ErrorCode.GPU_GONE, gpus=[before.gpu])
        known = {job.identity for job in jobs_on(before)}
        theirs = {job.identity for job in jobs_on(device) if job.uid != sample.machine.uid}
        if theirs - known or _has_rival(device, request, sample, placement.awaited):
            raise GputuiError(ErrorCode.GPU_TAKEN, gpu=name_of(device))
        if before in placement.chosen:
            _refuse_if_blocked(device, request, now, is_vacated=device.uuid in placement.inherited)


def notes(placement: Placement, sample: Sample) -> Iterator[Message]:
    """Says with whom the launch will share its devices."""
    ending = {process.identity for process in placement.awaited}
    for device in placement.devices:
        claimants = [launch.process for launch in claims.on(device, sample)]
        if others := [p for p in (*jobs_on(device), *claimants) if p.identity not in ending]:
            sentence = N_("It shares GPU {gpu} with {jobs:jobs}.")
            yield Message(sentence, gpu=name_of(device), jobs=others[:8])


def whom(placement: Placement, sample: Sample) -> Message:
    """A launch touches the other users whose jobs it shares its devices with."""
    shared = {
        device.gpu.index: device.gpu
        for device in placement.devices
        if any(job.uid != sample.machine.uid for job in jobs_on(device))
    }
    return Message(Whom.GPU_USERS if shared else Whom.ONLY_ME, gpus=tuple(shared.values()))


def name_of(device: Device) -> str:
    return f"{device.gpu.index}:{device.part.index}" if device.part else str(device.gpu.index)


def all_devices(sample: Sample) -> list[Device]:
    return [device for gpu in sample.gpus or () for device in devices_of(gpu)]


def jobs_on(device: Device) -> list[Process]:
    gpu, part = device
    processes = processes_in(gpu, part) if part else gpu.processes or ()
    return [process for process in processes if process.is_job and not is_desktop(process)]


def _named(sample: Sample, names: Sequence[str]) -> list[Device]:
    devices = all_devices(sample)
    if list(names) == ["all"]:
        return devices
    chosen = {}
    for name in names:
        device = next((each for each in devices if name in (name_of(each), each.uuid)), None)
        whole = next((gpu for gpu in sample.gpus or () if name in (str(gpu.index), gpu.uuid)), None)
        if not (device := device or (Device(whole) if whole else None)):
            raise GputuiError(ErrorCode.NO_SUCH_GPU, name=name[:100], gpus=sample.working_gpus)
        chosen[device.key] = device
    return list(chosen.values())


def _has_rival(
    device: Device, request: LaunchRequest, sample: Sample, awaited: Sequence[Process]
) -> bool:
    """Whether a waiting launch would come to run beside this one, and the user has not asked so."""
    ending = {process.identity for process in awaited}
    waiting = (each.process for each in claims.on(device, sample) if each.after_pid is not None)
    return not request.may_share and any(process.identity not in ending for process in waiting)


def _free(request: LaunchRequest, diagnosis: Diagnosis) -> list[Candidate]:
    """The devices that it may pick, the best first."""
    sample, among = diagnosis.sample, request.among
    found = availability.candidates(
        sample, request.memory_bytes, diagnosis.objections, diagnosis.skipped
    )
    return [
        each
        for each in found
        if each.device.uuid
        and not each.slows_others
        and (request.may_share or each.availability is Availability.EMPTY)
        and (among is None or each.device.uuid in among)
        and (not request.mps or can_use_my_mps(each.device, sample))
    ]


def can_use_my_mps(device: Device, sample: Sample) -> bool:
    return MpsRoute.MY_DAEMON in mps_route.routes_to(device, sample)


def _refuse_if_blocked(
    device: Device, request: LaunchRequest, diagnosis: Diagnosis, *, is_vacated: bool
) -> None:
    """The user may share a device with their own jobs and launches, however full it is."""
    sample = diagnosis.sample
    # To wait for another user's launch is to take its turn after it.
    theirs = tuple(
        launch
        for launch in sample.launches or ()
        if launch.process.uid != sample.machine.uid and launch.process.pid != request.after_pid
    )
    lingering = (c for c in sample.lingering_claims or () if c.process.uid != sample.machine.uid)
    seen = replace(sample, launches=theirs, lingering_claims=tuple(lingering))
    size = 0 if is_vacated else request.memory_bytes or 0
    standing = availability.classify(device.gpu, seen, size, diagnosis.objections, device.part)
    total = (device.part or device.gpu).memory_total_bytes
    if is_vacated and standing in _PASSING:
        standing = BlockReason.CLAIMED if claims.on(device, seen) else Availability.SHARED
    if isinstance(standing, Availability):
        if not device.uuid:
            standing = BlockReason.NOT_REPORTED
        elif total and total < (request.memory_bytes or 0):
            standing = BlockReason.FULL
    if isinstance(standing, BlockReason):
        raise GputuiError(ErrorCode.GPU_BLOCKED, gpu=name_of(device), why=(standing, sample))
    if request.mps and not can_use_my_mps(device, sample):
        raise GputuiError(ErrorCode.MPS_LACKS_GPU, gpu=name_of(device))


def _refuse_if_apart(devices: Sequence[Device], sample: Sample) -> None:
    routes = set(MpsRoute).intersection(*(mps_route.routes_to(each, sample) for each in devices))
    if len(devices) > 1 and (not routes or any(device.part for device in devices)):
        raise GputuiError(ErrorCode.GPUS_APART, names=", ".join(map(name_of, devices)))
