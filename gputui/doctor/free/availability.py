"""Where the user's job could start now."""

from collections.abc import Iterable, Sequence
from enum import StrEnum
from typing import NamedTuple

from gputui.doctor.block_reason import BlockReason
from gputui.doctor.desktops import is_desktop
from gputui.doctor.finding import Finding, NotChecked
from gputui.doctor.free import caveats, claims, environment, mps_access, mps_route, neighbours, wsl
from gputui.doctor.free.caveats import Caveats
from gputui.doctor.free.device import Device, devices_of, processes_in
from gputui.doctor.rules.utilization import is_busy_without_job
from gputui.model.gpu import Gpu, MigSlice
from gputui.model.mps import MpsDaemon
from gputui.model.sample import Sample
from gputui.probe.holders import ORPHAN_BYTES

_IDLE_UTILIZATION_PCT = 10
# A process that uses more than this is a game or a renderer, whatever its name.
_DESKTOP_UTILIZATION_PCT = 49
_DESKTOP_MEMORY_BYTES = 2 << 30
_DRAWING_BYTES = 32 << 20  # Xorg sits on every GPU with less, and causes no load there
_IDLE_SLICE_BYTES = 200 << 20  # a slice reports no load, so only its memory shows a hidden job
_SPARE_MEMORY_FRACTION = 0.25  # must be free if no size is given
_RANK_STEP_BYTES = 128 << 20  # coarse, so that only a desktop lowers the rank of an empty GPU


class Availability(StrEnum):
    """How a GPU could take a new job: alone, or beside others."""

    EMPTY = "empty"
    SHARED = "shared"


class Candidate(NamedTuple):
    """A device that could take the job."""

    device: Device
    availability: Availability
    slows_others: bool = False  # another user's job is working on it
    caveats: Caveats = Caveats()

    @property
    def rank(self) -> tuple[bool, ...]:
        """Lower is better, on any host. The order is the one that the manual gives."""
        return (
            self.availability is Availability.SHARED,
            self.slows_others,
            *map(bool, self.caveats),
            self.device.part is not None,
        )


class _HostFacts(NamedTuple):
    """The facts that all GPUs of a host share, computed once."""

    sample: Sample
    daemon: MpsDaemon | None  # the shared daemon, which jobs use by default
    mps_block: BlockReason | None
    findings: tuple[Finding, ...]


def candidates(
    sample: Sample,
    memory_bytes: int | None = None,
    findings: Iterable[Finding] = (),
    skipped: Iterable[NotChecked] = (),
) -> list[Candidate]:
    """The GPUs and MIG slices that could take a job of this size, best first.

    Pass the Doctor's findings, here and below: some of them block a GPU.
    """
    host, found = _host_facts(sample, findings), []
    doubts = caveats.of_host(host.findings, skipped)
    for device in (device for gpu in sample.gpus or () for device in devices_of(gpu)):
        if isinstance(kind := _classify(device, host, memory_bytes), Availability):
            slows = kind is Availability.SHARED and neighbours.others_are_working(device, sample)
            found.append(Candidate(device, kind, slows, caveats.of_device(device, sample, doubts)))
    return sorted(found, key=lambda candidate: (candidate.rank, _use(candidate)))


def for_one_job(
    ranked: Sequence[Candidate], sample: Sample, count: int | None = None
) -> list[Candidate]:
    """The best of these that one job can use together: at most `count`, or as many as there are."""
    # NCCL does not work between MIG slices, so a slice is used alone.
    whole = [each for each in ranked if not each.device.part or count == 1] or ranked[:1]
    routes = [mps_route.routes_to(each.device, sample) for each in whole]
    choices = [
        [at for at, own in enumerate(routes) if route in own][:count]
        for route in mps_route.MpsRoute
    ]
    return [whole[at] for at in min(choices, key=lambda choice: (-len(choice), choice))]


def whole_gpus(found: Iterable[Candidate]) -> dict[int, Availability]:
    return {each.device.gpu.index: each.availability for each in found if not each.device.part}


def classify(
    gpu: Gpu,
    sample: Sample,
    memory_bytes: int | None = None,
    findings: Iterable[Finding] = (),
    part: MigSlice | None = None,
) -> Availability | BlockReason:
    """Whether this GPU, or this slice of it, could take a job of this size, or why not."""
    return _classify(Device(gpu, part), _host_facts(sample, findings), memory_bytes)


def is_free(gpu: Gpu, sample: Sample, findings: Iterable[Finding] = ()) -> bool:
    return classify(gpu, sample, findings=findings) is Availability.EMPTY


def _use(candidate: Candidate) -> tuple[int, int]:
    """What orders devices of equal rank: the least used first, or the largest slice."""
    device, gpu = candidate.device, candidate.device.gpu
    if device.part:
        return 0, -(device.spare_bytes or 0) // _RANK_STEP_BYTES
    if candidate.availability is Availability.SHARED:
        return gpu.utilization_pct or 0, -(device.spare_bytes or 0)
    return 0, (gpu.memory_used_bytes or 0) // _RANK_STEP_BYTES


def _host_facts(sample: Sample, findings: Iterable[Finding]) -> _HostFacts:
    findings = tuple(findings)
    return _HostFacts(
        sample,
        mps_access.default_daemon(sample),
        mps_access.mps_block(sample),
        findings,
    )


def _classify(
    device: Device, host: _HostFacts, memory_bytes: int | None
) -> Availability | BlockReason:
    gpu, part = device
    if reason := _health_block(gpu, host) or _unknown_use(device) or _access_block(device, host):
        return reason
    whole_is_empty = wsl.only_windows_uses if host.sample.machine.is_wsl else _is_empty
    is_empty = _is_empty_slice(gpu, part) if part else whole_is_empty(gpu)
    if (total := (part or gpu).memory_total_bytes) is None:
        return Availability.EMPTY if is_empty and not memory_bytes else BlockReason.NOT_REPORTED
    # Even a GPU with no job can be full: unified memory is the RAM of every other program too.
    needed = _SPARE_MEMORY_FRACTION * total if memory_bytes is None else memory_bytes
    if (device.spare_bytes or 0) < needed:
        return BlockReason.FULL
    return Availability.EMPTY if is_empty else Availability.SHARED


def _health_block(gpu: Gpu, host: _HostFacts) -> BlockReason | None:
    if gpu.state != "ok":
        return BlockReason.LOST
    if host.sample.driver.error or host.sample.driver.released:
        return BlockReason.DRIVER
    for finding in host.findings:
        if finding.blocks and finding.concerns(gpu):
            return finding.blocks
    if gpu.uncorrected_errors or gpu.remap_pending or gpu.remap_failed:
        return BlockReason.MEMORY_ERRORS
    if gpu.throttle_reasons and gpu.harmful_throttling:
        return BlockReason.THROTTLED
    if not gpu.mig_enabled and is_busy_without_job(gpu):
        return BlockReason.BUSY_WITHOUT_JOB
    return None


def _unknown_use(device: Device) -> BlockReason | None:
    """Why we cannot tell whether it is in use. Unknown is not idle."""
    gpu, part = device
    if gpu.mig_enabled and not (part and device.uuid):
        return BlockReason.MIG  # a job needs a slice, which has no name but its UUID
    if gpu.processes is None:
        return BlockReason.NO_PROCESS_LIST
    if (part or gpu).memory_used_bytes is None or (not part and gpu.utilization_pct is None):
        return BlockReason.NOT_REPORTED
    return None


def _access_block(device: Device, host: _HostFacts) -> BlockReason | None:
    """What would keep the user's job from using a healthy device."""
    gpu = device.gpu
    if gpu.compute_mode == "prohibited":
        return BlockReason.PROHIBITED
    if host.mps_block:
        return host.mps_block
    if host.daemon and not device.part and not host.daemon.serves(gpu):
        return BlockReason.OUTSIDE_MPS
    if claims.on(device, host.sample):
        return BlockReason.CLAIMED
    if gpu.is_exclusive and _is_held(device, host):
        return BlockReason.EXCLUSIVE
    if not device.uuid and not environment.indices_match_cuda(host.sample, host.findings):
        return BlockReason.NOT_REPORTED
    return None


def _is_empty(gpu: Gpu) -> bool:
    desktop_bytes = 0
    for process in gpu.processes or ():
        if is_desktop(process):
            desktop_bytes += process.memory_bytes or 0
        elif process.is_job:
            return False
    draws = desktop_bytes > _DRAWING_BYTES
    if (gpu.utilization_pct or 0) > (_DESKTOP_UTILIZATION_PCT if draws else _IDLE_UTILIZATION_PCT):
        return False
    return (gpu.memory_held_bytes or 0) - min(desktop_bytes, _DESKTOP_MEMORY_BYTES) <= ORPHAN_BYTES


def _is_empty_slice(gpu: Gpu, part: MigSlice) -> bool:
    return not processes_in(gpu, part) and (part.memory_used_bytes or 0) <= _IDLE_SLICE_BYTES


def _is_held(device: Device, host: _HostFacts) -> bool:
    """Whether an exclusive GPU's one context is taken, other than by an MPS server of ours."""
    gpu = device.gpu
    if device.part:
        return not _is_empty_slice(gpu, device.part)
    if any(d and mps_route.has_a_server_on(d, gpu) for d in (host.daemon, host.sample.my_daemon)):
        return not mps_route.routes_to(device, host.sample)
    processes = gpu.processes or ()
    unlisted = (gpu.memory_held_bytes or 0) - sum(p.memory_bytes or 0 for p in processes)
    return any(process.kind != "G" for process in processes) or unlisted > ORPHAN_BYTES
