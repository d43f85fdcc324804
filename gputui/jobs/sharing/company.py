"""Who works beside each of the user's runs, on each of its GPUs."""

from collections.abc import Container, Iterator
from typing import NamedTuple

from gputui.doctor.desktops import is_desktop
from gputui.model.gpu import Gpu, Process
from gputui.model.host import STALE_AFTER_S
from gputui.model.mps import MpsServer
from gputui.model.run import Run
from gputui.model.sample import Sample
from gputui.model.sharing import ALONE, ALONE_UNDER_MPS, MPS, TIME_SLICED
from gputui.probe import stalls
from gputui.probe.holders import ORPHAN_BYTES

_CONTEXT_BYTES = 1 << 30  # a CUDA context that holds no data takes no more
_CANNOT_RUN = (stalls.STOPPED, stalls.ZOMBIE)

Identity = tuple[int | None, int | None]


class Tenant(NamedTuple):
    """One of the user's runs, or anyone else's job, that works on a GPU."""

    process: Process
    run: Run | None
    is_served: bool  # by MPS
    server: MpsServer | None = None  # the one that serves it, where that is known

    @property
    def key(self) -> tuple[Identity, bool, bool]:
        # A neighbour takes less of the GPU until it has begun to make steps.
        return self.process.identity, self.is_served, bool(self.run and self.run.progress)


class Card(NamedTuple):
    """A GPU, or one instance of a GPU that MIG has divided."""

    gpu_index: int
    model: str
    tenants: tuple[Tenant, ...]

    @property
    def mode(self) -> str:
        servers = {tenant.server and tenant.server.pid for tenant in self.tenants}
        is_served = len(servers) == 1 and all(tenant.is_served for tenant in self.tenants)
        if len(self.tenants) == 1:
            return ALONE_UNDER_MPS if is_served else ALONE
        return MPS if is_served else TIME_SLICED

    @property
    def is_mixed(self) -> bool:
        """Whether some run together under MPS, and take turns with the others."""
        return self.mode == TIME_SLICED and sum(t.is_served for t in self.tenants) > 1

    @property
    def threads_pct(self) -> float | None:
        """The lowest thread limit that MPS is known to set, if it is below 100%."""
        limits = [t.server.limits for t in self.tenants if t.server and t.server.limits]
        return min((p for each in limits if (p := each.threads_pct) and p < 100), default=None)

    @property
    def key(self) -> object:
        """It changes whenever a rate that was measured on the card stops applying."""
        return self.gpu_index, self.threads_pct, *sorted(str(each.key) for each in self.tenants)


def gpus_are_current(sample: Sample) -> bool:
    if sample.gpus_read_at is None:
        return False
    return sample.taken_at - sample.gpus_read_at < STALE_AFTER_S + sample.driver.usual_delay_s


def cards_by_run(sample: Sample, stepping: Container[Identity]) -> dict[Identity, list[Card]]:
    """The cards on which each run works. `stepping` has the runs that have just made steps."""
    most_memory: dict[int | None, int] = {}
    for job in (job for gpu in sample.working_gpus for job in gpu.jobs):
        most_memory[job.pid] = max(most_memory.get(job.pid, 0), job.memory_bytes or 0)
    runs = {p.identity: run for run in sample.runs or () for p in (run.process, *run.members)}
    servers = [server for daemon in sample.mps or () for server in daemon.servers]
    server_of = {client.pid: server for server in servers for client in server.clients or ()}

    def tenants(gpu: Gpu, processes: list[Process]) -> Iterator[Tenant]:
        server_works = any(p.is_mps_server and p.is_active for p in processes)
        for job in processes:
            run, is_served = runs.get(job.identity), job.kind == "M+C" or job.pid in server_of
            if not _may_compute(job) or _is_stray_context(job, most_memory):
                continue
            # The driver may give the work of an MPS client to its server.
            is_idle = job.is_active is False and not (is_served and server_works)
            if not is_idle or (run and run.identity in stepping):
                yield Tenant(run.process if run else job, run, is_served, server_of.get(job.pid))
        if _hides_a_job(gpu, processes, sample, server_of):
            yield Tenant(Process(None), None, is_served=False)

    found: dict[Identity, list[Card]] = {}
    for gpu in sample.working_gpus:
        if not any(job.identity in runs for job in gpu.processes or ()):
            continue
        for model, processes in _parts(gpu):
            once = {tenant.process.identity: tenant for tenant in tenants(gpu, processes)}
            card = Card(gpu.index, model, tuple(once.values()))
            for tenant in card.tenants:
                if tenant.run:
                    found.setdefault(tenant.run.identity, []).append(card)
    return found


def _parts(gpu: Gpu) -> Iterator[tuple[str, list[Process]]]:
    """The model and the processes of the whole GPU, or of each of its MIG instances."""
    processes, name = list(gpu.processes or ()), gpu.name or gpu.uuid or ""
    if not gpu.mig_enabled:
        yield name, processes
    elif all(process.gpu_instance is not None for process in processes):
        for instance, part in {part.gpu_instance: part for part in gpu.mig_slices or ()}.items():
            inside = [process for process in processes if process.gpu_instance == instance]
            yield f"{name} {part.name or part.memory_total_bytes}", inside


def _may_compute(job: Process) -> bool:
    if job.is_mps_server or is_desktop(job) or (job.stall and job.stall.state in _CANNOT_RUN):
        return False
    return job.kind != "G" or bool(job.is_active or job.gpu_pct)  # a simulator may only render


def _is_stray_context(job: Process, most_memory: dict[int | None, int]) -> bool:
    """Each rank of a distributed run keeps a small, idle context on the first GPU."""
    if job.is_active or job.gpu_pct or job.memory_bytes is None or job.pid is None:
        return False
    return job.memory_bytes <= min(most_memory.get(job.pid, 0) / 2, _CONTEXT_BYTES)


def _hides_a_job(
    gpu: Gpu, processes: list[Process], sample: Sample, server_of: dict[int | None, MpsServer]
) -> bool:
    """Whether something that the driver does not list may be at work here."""
    if gpu.processes_omitted:
        return True
    # Old drivers list an MPS server in place of its clients.
    has_server = any(job.is_mps_server for job in processes)
    if has_server and not any(job.kind == "M+C" or job.pid in server_of for job in processes):
        listed = {job.pid for job in sample.jobs}
        busy = {server.pid for client, server in server_of.items() if client not in listed}
        if any(p.is_mps_server and (p.is_active or p.pid in busy) for p in processes):
            return True
    sizes = [process.memory_bytes for process in gpu.processes or ()]
    unlisted = (gpu.memory_held_bytes or 0) - sum(filter(None, sizes))
    can_hide = sample.machine.hides_outside_processes and not gpu.mig_enabled
    return can_hide and None not in sizes and unlisted > ORPHAN_BYTES
