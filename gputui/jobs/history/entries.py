"""What the history holds. The names of these fields, and of the types in them, are stored."""

import hashlib
from dataclasses import dataclass, replace
from typing import Annotated, Self

from gputui.jobs.history.origin import Origin
from gputui.jobs.invocation.invocation import Invocation
from gputui.jobs.job_exit import JobExit
from gputui.jobs.last_seen import LastSeen
from gputui.model.gpu import Process
from gputui.model.wire import LATEST_TIME, Wire

MAX_NAMES = 8


def _key(kind: str, *parts: object) -> str:
    return f"{kind}-{hashlib.sha256(ascii(parts).encode()).hexdigest()[:24]}"


def run_key(boot_id: str, process: Process) -> str:
    """The same under every name of a host, and never the same for a later process."""
    return _key("run", boot_id, process.stored_identity)


def boot_key(host: str, origin: Origin) -> str:
    return _key("boot", host, origin.hostname, origin.uid, origin.host_digest)


@dataclass(frozen=True, slots=True)
class RememberedRun:
    """One of the user's runs, as last seen, and how it ended."""

    hosts: Annotated[tuple[str, ...], Wire(required=True)]  # the user's names for its host
    origin: Annotated[Origin, Wire(required=True)]
    seen: Annotated[LastSeen, Wire(required=True)]
    after_pid: int | None = None  # the job that it waited for when it was last seen
    exit: JobExit | None = None
    is_announced: bool = False  # the app has said that it ended
    invocation: Invocation | None = None
    was_ended_by_user: bool = False  # with a Plan, in any gputui on this machine

    @property
    def key(self) -> str:
        return run_key(self.origin.boot_id, self.seen.process)

    def also_called(self, *names: str) -> Self:
        return replace(self, hosts=tuple(dict.fromkeys((*self.hosts, *names)))[-MAX_NAMES:])

    def merged(self, other: Self) -> Self:
        """The best of this and of what another gputui has stored about the same run."""
        best = max(self, other, key=_completeness)
        return replace(
            best.also_called(*self.hosts, *other.hosts),
            is_announced=self.is_announced or other.is_announced,
            was_ended_by_user=self.was_ended_by_user or other.was_ended_by_user,
            invocation=self.invocation or other.invocation,
        )


def _completeness(run: RememberedRun) -> tuple[bool, bool, float]:
    if run.exit is None:
        return False, False, run.seen.at
    return True, not run.exit.is_incomplete, -run.exit.noticed_at  # the first saw the most


@dataclass(frozen=True, slots=True)
class Boot:
    """The boot in which a host was last seen."""

    host: Annotated[str, Wire(required=True)]
    origin: Annotated[Origin, Wire(required=True)]
    # When gputui noticed that this boot had followed another. None for the first that it saw.
    noticed_at: Annotated[float | None, Wire(below=LATEST_TIME)] = None
    booted_at: Annotated[float | None, Wire(below=LATEST_TIME)] = None
    is_announced: bool = False

    @property
    def key(self) -> str:
        return boot_key(self.host, self.origin)

    @property
    def likely_at(self) -> float:
        """The time by which to sort it."""
        return self.booted_at or self.noticed_at or 0

    def merged(self, other: Self) -> Self:
        if other.origin.boot_id != self.origin.boot_id:
            return max(self, other, key=lambda boot: boot.noticed_at or 0)
        is_announced = self.is_announced or other.is_announced
        return replace(self, booted_at=self.booted_at or other.booted_at, is_announced=is_announced)


Entry = RememberedRun | Boot
