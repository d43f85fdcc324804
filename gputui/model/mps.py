import shlex
from dataclasses import dataclass

from gputui.model.gpu import Gpu, Process
from gputui.probe.mps import DEFAULT_PIPE_DIRS, PIPE_VARIABLE


def private_folder(uid: int) -> str:
    # Not home, which hosts may share; not /run/user, which goes at logout. Always the same,
    # so that the export line can live in a job script.
    return f"/tmp/gputui-mps-{uid}"


def export_line(pipe_dir: str) -> str:
    return f"export {PIPE_VARIABLE}={shlex.quote(pipe_dir)}"


@dataclass(frozen=True, slots=True)
class MpsLimits:
    """For each client."""

    threads_pct: float | None = None
    memory_bytes: int | None = None  # None also where there is no limit


@dataclass(frozen=True, slots=True)
class MpsServer:
    pid: int
    user: str | None = None
    clients: tuple[Process, ...] | None = None
    uid: int | None = None
    start_ticks: int | None = None
    limits: MpsLimits | None = None

    @property
    def process(self) -> Process:
        return Process(self.pid, user=self.user, uid=self.uid, start_ticks=self.start_ticks)


@dataclass(frozen=True, slots=True)
class IdleStop:
    process: Process
    after_s: int
    restores: tuple[str, ...] = ()  # the UUIDs of the cards that it puts back in the default mode


@dataclass(frozen=True, slots=True)
class MpsDaemon:
    pid: int | None  # None where /proc hides other users' processes
    uid: int | None = None
    user: str | None = None
    pipe_dir: str | None = None
    start_ticks: int | None = None
    servers: tuple[MpsServer, ...] = ()
    # Jobs that have reached the daemon and are not served yet. Only root sees other users' pids.
    waiting: tuple[Process, ...] | None = ()
    contact: str | None = None  # "answers", "busy" or "pipes-lost"; None if it is not ours to ask
    limits: MpsLimits | None = None  # for the servers that it starts from now on
    devices: tuple[str, ...] | None = None  # indices or UUIDs; empty for all
    idle_stops: tuple[IdleStop, ...] = ()
    failed_start: str | None = None  # its log's line, empty if all is well; None if unreadable

    @property
    def shared(self) -> bool | None:
        """Whether every CUDA job on the machine finds it without being told."""
        return None if self.pipe_dir is None else self.pipe_dir in DEFAULT_PIPE_DIRS

    @property
    def identity(self) -> tuple[int | None, int | None, str | None]:
        return self.pid, self.start_ticks, self.pipe_dir

    @property
    def process(self) -> Process:
        return Process(self.pid, user=self.user, uid=self.uid, start_ticks=self.start_ticks)

    @property
    def clients(self) -> tuple[Process, ...]:
        return tuple(client for server in self.servers for client in server.clients or ())

    @property
    def known_jobs(self) -> tuple[Process, ...]:
        return self.clients + (self.waiting or ())

    @property
    def all_clients_known(self) -> bool:
        return self.pid is not None and all(server.clients is not None for server in self.servers)

    def serves(self, gpu: Gpu) -> bool:
        """True also where we cannot tell."""
        return not self.devices or any(
            name == str(gpu.index) or (gpu.uuid or "").startswith(name) for name in self.devices
        )
