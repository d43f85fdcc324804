from dataclasses import dataclass

from gputui.probe.mps import DEFAULT_PIPE_DIRS


@dataclass(frozen=True, slots=True)
class MpsServer:
    pid: int
    user: str | None = None
    clients: tuple[int, ...] | None = None


@dataclass(frozen=True, slots=True)
class MpsDaemon:
    pid: int | None  # None where /proc hides other users' processes
    uid: int | None = None
    user: str | None = None
    pipe_dir: str | None = None
    start_ticks: int | None = None
    servers: tuple[MpsServer, ...] = ()
    # Jobs that have reached the daemon and are not served yet. Only root sees other users'.
    waiting: tuple[int, ...] | None = ()

    @property
    def shared(self) -> bool | None:
        """Whether every CUDA job on the machine finds it without being told."""
        return None if self.pipe_dir is None else self.pipe_dir in DEFAULT_PIPE_DIRS

    @property
    def known_jobs(self) -> tuple[int, ...]:
        served = (pid for server in self.servers for pid in server.clients or ())
        return tuple(sorted({*served, *(self.waiting or ())}))
