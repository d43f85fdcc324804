"""A simulated server's figures, as a pure function of time."""

import math
import random
import uuid
from dataclasses import replace

from gputui.demo.parts import GIB, SimulatedGpu, SimulatedJob, SimulatedServer
from gputui.demo.users import MY_NAME, MY_UID, UIDS
from gputui.model.errors import ErrorCode, GputuiError
from gputui.model.gpu import Gpu, MigSlice, Process, Stall
from gputui.model.mps import MpsDaemon, MpsLimits, MpsServer
from gputui.model.sample import Disk, Driver, Machine, Sample
from gputui.model.starvation import Loaders
from gputui.model.system import KernelEvent, KernelLog, PciDevice, System
from gputui.probe import slurm, stalls

_IDLE_C, _IDLE_CLOCK_MHZ = 31, 210
_FAULT_S = 40  # a sick driver shows each of its faults for this long, in turn


def new_daemon(
    pid: int, user: str, pipe_dir: str, servers: tuple[MpsServer, ...] = ()
) -> MpsDaemon:
    daemon = MpsDaemon(pid, UIDS[user], user, pipe_dir, pid, servers, control_status="answers")
    return replace(daemon, limits=MpsLimits(100.0), failed_start="")


def uuid_of(server: SimulatedServer, index: int) -> str:
    return f"GPU-{uuid.uuid5(uuid.NAMESPACE_DNS, f'{server.name}{index}')}"


def _slice_uuid(gpu_uuid: str, index: int) -> str:
    return f"MIG{gpu_uuid[3:-1]}{index}"


def devices_of(server: SimulatedServer) -> dict[str, tuple[int, int | None]]:
    """For each UUID, the index of the GPU, and for a MIG slice its instance."""
    devices: dict[str, tuple[int, int | None]] = {}
    for index, gpu in enumerate(server.gpus):
        devices[whole := uuid_of(server, index)] = index, None
        devices |= {_slice_uuid(whole, half): (index, half + 1) for half in (0, 1) if gpu.mig}
    return devices


def _bus_id(index: int) -> str:
    return f"0000:{0x01 + 0x40 * (index % 4) + 0x20 * (index // 4):02x}:00.0"


def _noise(seed: int, second: int) -> float:
    return random.Random(seed * 1_000_003 + second).uniform(-1, 1)


def _is_validating(job: SimulatedJob, second: int) -> bool:
    epochs, into_s = divmod(second + job.age_s, job.epoch_s)
    return epochs > 0 and into_s < 3 + job.epoch_s // 16


def _hangs(job: SimulatedJob, second: int) -> bool:
    training = job.training
    return training is not None and training.has_stopped and second > training.stretches[-1].began_s


def _share_pct(job: SimulatedJob, second: int) -> float:
    if _hangs(job, second):
        return 100
    slack = (100 - job.load_pct) / 100
    drift = slack * (0.55 * math.sin(second / 3 + job.pid) + 0.5 * _noise(job.pid, second))
    return job.load_pct * (1 + drift) * (0.35 if _is_validating(job, second) else 1)


def _load_pct(gpu: SimulatedGpu, second: int) -> float:
    return min(max(sum(_share_pct(job, second) for job in gpu.jobs), 0), 100)


def process_of(job: SimulatedJob, second: int) -> Process:
    shrink = 0.82 if job.load_pct and _is_validating(job, second) else 1
    share = min(max(_share_pct(job, second), 0), 100)
    return Process(
        pid=job.pid,
        kind=job.kind,
        user=job.user,
        command=job.command,
        memory_bytes=int(job.memory_gib * GIB * shrink),
        running_s=job.age_s + second,
        cwd=job.cwd,
        start_ticks=job.pid,
        gpu_instance=job.gpu_instance,
        uid=UIDS[job.user],
        gpu_pct=round(share) if job.gpu_instance is None else None,  # MIG does not report it
        cpu_pct=round(100 + 5.5 * share, 1) if job.load_pct else 0.3,
        ram_bytes=int((0.05 + 0.3 * job.memory_gib) * GIB),
        container=job.container,
        slurm_job=job.slurm_job,
        loaders=Loaders(job.busy_loaders, job.busy_loaders, 0) if job.busy_loaders else None,
    )


def _in_turn(processes: tuple[Process, ...]) -> tuple[Process, ...]:
    """Together they get no more than all of the GPU's time."""
    if (wanted := sum(each.gpu_pct or 0 for each in processes)) <= 100:
        return processes
    return tuple(replace(p, gpu_pct=p.gpu_pct and 100 * p.gpu_pct // wanted) for p in processes)


def _mig_slices(
    server: SimulatedServer, gpu_uuid: str, processes: tuple[Process, ...]
) -> tuple[MigSlice, ...]:
    def used(instance: int) -> int:
        return sum(p.memory_bytes or 0 for p in processes if p.gpu_instance == instance)

    def half(index: int) -> MigSlice:
        name, size_gib = _slice_uuid(gpu_uuid, index), server.memory_gib // 2
        return MigSlice(
            index, index + 1, 0, used(index + 1), size_gib * GIB, name, f"3g.{size_gib}gb"
        )

    return half(0), half(1)


def _gpu(server: SimulatedServer, index: int, second: int) -> Gpu:
    gpu = server.gpus[index]
    identity, bus_id = uuid_of(server, index), _bus_id(index)
    if gpu.lost:
        return Gpu(index, identity, bus_id, server.model, state="lost")
    load = _load_pct(gpu, second) / 100
    heat = sum(_load_pct(gpu, second - ago) for ago in range(0, 12, 2)) / 600
    processes = _in_turn(tuple(process_of(job, second) for job in gpu.jobs))
    holders = tuple(process_of(job, second) for job in gpu.holders)
    pace = 0.62 if gpu.blocked_fan else 1
    work = 0.2 if any(_hangs(job, second) for job in gpu.jobs) else load * pace
    slowed = ("software-thermal",) if gpu.blocked_fan else ()
    return Gpu(
        index=index,
        uuid=identity,
        bus_id=bus_id,
        name=server.model,
        utilization_pct=None if gpu.mig else 100 * gpu.stuck_busy or round(100 * load),
        memory_used_bytes=sum(process.memory_bytes or 0 for process in processes + holders),
        memory_total_bytes=server.memory_gib * GIB,
        temperature_c=round(_IDLE_C + index + heat * (56 if gpu.blocked_fan else 42)),
        slowdown_at_c=88,
        power_w=round(server.power_limit_w * (0.07 + 0.88 * work), 1),
        power_limit_w=server.power_limit_w,
        fan_pct=round(30 + heat * (70 if gpu.blocked_fan else 45)) if server.has_fans else None,
        sm_clock_mhz=round(server.max_clock_mhz * pace) if load else _IDLE_CLOCK_MHZ,
        max_sm_clock_mhz=server.max_clock_mhz,
        memory_clock_mhz=9001 if load else 405,
        throttle_reasons=slowed if load else ("idle",),
        persistence=server.persistence,
        compute_mode=gpu.mode,
        mig_enabled=gpu.mig or None,
        mig_slices=_mig_slices(server, identity, processes) if gpu.mig else (),
        processes=processes,
        sm_activity_pct=round(71 * load, 1) if "H100" in server.model else None,
        uncorrected_errors=None if server.has_fans else 2 * gpu.bad_memory,
        remap_pending=None if server.has_fans else gpu.bad_memory,
        minor=index,
        holders=holders,
        pcie_width=16,
        pcie_max_width=16,
    )


def _system(server: SimulatedServer, began_at: float) -> System:
    def events(before_reboot: bool) -> tuple[KernelEvent, ...]:
        return tuple(
            KernelEvent(
                *(_bus_id(xid.gpu), "xid", xid.code, 1, began_at - xid.age_s, began_at - xid.age_s),
                f"NVRM: Xid (PCI:{_bus_id(xid.gpu)[:-2]}): {xid.code}, {xid.text}",
            )
            for xid in server.xids
            if xid.before_reboot is before_reboot
        )

    count = len(server.gpus) + server.missing_gpus
    return System(
        boot_id=str(uuid.uuid5(uuid.NAMESPACE_DNS, server.name)),
        kernel="6.8.0-51-generic",
        module_version=server.driver[0],
        pci=tuple(PciDevice(_bus_id(index), "nvidia") for index in range(count)),
        boot_setup=server.boot_setup,
        kernel_log=KernelLog(events(False)),
        earlier_boot=events(True),
    )


def _sick_gpu(gpu: Gpu, fault: int) -> Gpu:
    job = process_of(SimulatedJob(7713, "vision", "python train.py", 21.0, 600, 90), 0)
    busy = replace(gpu, processes=(job,), utilization_pct=90, memory_used_bytes=job.memory_bytes)
    return (
        replace(gpu, recovery_action="reboot"),
        replace(gpu, fabric_state="in-progress"),
        Gpu(gpu.index, gpu.uuid, gpu.bus_id, gpu.name, failure="no-power"),
        replace(busy, pcie_width=4),
    )[fault]


def _with_failed_switch(sample: Sample, at: float) -> Sample:
    line = "nvidia-nvswitch0: SXid (PCI:0000:06:00.0): 12020, Fatal, egress sequence ID error"
    log = KernelLog((KernelEvent("0000:06:00.0", "sxid", 12020, 1, at, at, line),))
    return replace(sample, system=sample.system and replace(sample.system, kernel_log=log))


def _with_sick_driver(sample: Sample, second: int) -> Sample:
    turn, lasted_s = divmod(max(second, 0) % (9 * _FAULT_S), _FAULT_S)
    if turn == 6:  # which is why its GPU has no fabric
        sample = _with_failed_switch(sample, sample.taken_at - lasted_s)
    if turn >= 5:
        return replace(sample, gpus=tuple(_sick_gpu(gpu, turn - 5) for gpu in sample.gpus or ()))
    if turn == 0:
        return replace(sample, driver=replace(sample.driver, query_s=4.2))
    if turn == 1:
        hung = GputuiError(ErrorCode.DRIVER_HUNG, seconds=10 + lasted_s)
        driver = replace(sample.driver, error=hung, query_s=10 + lasted_s)
        return replace(sample, driver=driver, gpus_read_at=sample.taken_at - driver.query_s)
    cause, detail = {
        2: (ErrorCode.DRIVER_MISMATCH, "Driver/library version mismatch"),
        3: (ErrorCode.DRIVER_NOT_LOADED, "Driver Not Loaded"),
        4: (ErrorCode.DRIVER_FAILED, "Unknown Error"),
    }[turn]
    driver = Driver("nvml", error=GputuiError(cause, detail=detail), library_version="535.261.03")
    return replace(sample, driver=driver, gpus=None, gpus_read_at=None)


def _with_stalled_jobs(sample: Sample, stall: Stall) -> Sample:
    gpus = tuple(
        replace(gpu, processes=tuple(replace(job, stall=stall) for job in gpu.processes or ()))
        for gpu in sample.gpus or ()
    )
    return replace(sample, gpus=gpus)


def _with_passing_troubles(sample: Sample, second: int) -> Sample:
    turn = max(second, 0) // _FAULT_S % 10
    if turn == 2 and sample.system:
        return replace(sample, system=replace(sample.system, slurm=slurm.HANDS_OUT_GPUS))
    if turn == 3:
        return _with_stalled_jobs(sample, Stall(stalls.STOPPED))
    if turn == 4:
        *others, data = sample.machine.disks or ()
        machine = replace(sample.machine, disks=(*others, Disk(data.path, responding=False)))
        return _with_stalled_jobs(replace(sample, machine=machine), Stall(stalls.BLOCKED))
    return sample


def simulate(server: SimulatedServer, second: int, now: float) -> Sample:
    load = sum(_load_pct(gpu, second) for gpu in server.gpus) / len(server.gpus)
    held_gib = sum(job.memory_gib for gpu in server.gpus for job in gpu.jobs)
    shm = server.ram_gib * GIB // 2
    machine = Machine(
        hostname=server.name,
        uid=MY_UID,
        user=MY_NAME,
        cpu_pct=round(3 + 0.6 * load, 1),
        cpu_count=server.cores,
        ram_used_bytes=int((6 + 1.6 * held_gib) * GIB),
        ram_total_bytes=server.ram_gib * GIB,
        disks=(
            Disk(f"/home/{MY_NAME}", server.home_free_gib * GIB, 1860 * GIB, vital=True),
            Disk("/", 301 * GIB, 440 * GIB, vital=True),
            Disk("/dev/shm", shm - int(held_gib * GIB / 4), shm, vital=True),
            server.data_disk,
        ),
    )
    sample = Sample(
        taken_at=now,
        machine=machine,
        driver=Driver("nvml", *server.driver),
        gpus=tuple(_gpu(server, index, second) for index in range(len(server.gpus))),
        gpus_read_at=now,
        mps=server.mps,
        mps_orphans=server.mps_orphans,
        system=_system(server, now - second),
    )
    if server.passing_troubles:
        return _with_passing_troubles(sample, second)
    return _with_sick_driver(sample, second) if server.sick_driver else sample
