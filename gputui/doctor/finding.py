from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import StrEnum, auto

from gputui.model.gpu import Gpu
from gputui.model.mps import MpsDaemon, MpsServer
from gputui.model.names import Dashed
from gputui.model.sample import Sample
from gputui.text import Message

# Jobs come and go between two reads, so what a single sample shows is not believed.
SETTLED_S = 2.5


class FindingId(Dashed):
    PERSISTENCE_OFF = auto()
    PERSISTENCE_NOT_LASTING = auto()
    GPU_MISSING = auto()
    GPU_LOST = auto()
    DRIVER_SLOW = auto()
    DRIVER_HUNG = auto()
    DRIVER_MISMATCH = auto()
    DRIVER_NOT_LOADED = auto()
    DRIVER_FAILED = auto()
    GHOST_UTILIZATION = auto()
    ORPHAN_MEMORY = auto()
    IDLE_HOLDER = auto()
    XID = auto()
    XID_HISTORY = auto()
    MEMORY_ERRORS = auto()
    THROTTLED = auto()
    DISK_FULL = auto()
    MPS_BLOCKING = auto()
    MPS_IDLE = auto()
    MPS_BROKEN = auto()
    EXCLUSIVE_LEFT_ON = auto()
    MPS_BYPASSED = auto()
    MPS_WOULD_HELP = auto()


class Remedy(Dashed):
    PERSISTENCE = auto()
    OPEN_CONTEXT = auto()
    RESET = auto()
    DEFAULT_MODE = auto()
    EXCLUSIVE_MODE = auto()
    FIND_HOLDERS = auto()
    START_MPS = auto()
    STOP_MPS = auto()
    STOP_MPS_WHEN_IDLE = auto()
    CLEAN_UP_MPS = auto()


class Severity(StrEnum):
    INFO = auto()
    WARNING = auto()
    CRITICAL = auto()

    @property
    def rank(self) -> int:
        return list(Severity).index(self)


def _name(gpu: Gpu) -> str:
    return gpu.bus_id or str(gpu.index)


@dataclass(frozen=True, slots=True)
class Finding:
    id: FindingId
    severity: Severity
    summary: Message
    evidence: tuple[Message, ...]
    advice: Message
    remedy: Remedy | None = None
    subject: str = ""  # tells it from others with the same id
    occurrence: str = ""  # changes when the same thing happens anew
    gpu: Gpu | None = None
    address: str | None = None  # on PCI, of a card that the driver may not list
    daemon: MpsDaemon | None = None
    orphan: MpsServer | None = None
    needs_reboot: bool = False
    for_owner: Message | None = None  # to send to whoever is in the way
    needs_s: float = 0.0  # how long it must be seen before it is reported
    acknowledged: bool = False

    @property
    def bus_id(self) -> str | None:
        return self.address or (self.gpu.bus_id if self.gpu else None)

    @property
    def key(self) -> tuple[str, str, str]:
        return self.id, self.address or (_name(self.gpu) if self.gpu else ""), self.subject

    @property
    def order(self) -> tuple[bool, int]:
        return self.acknowledged, -self.severity.rank

    @property
    def is_loud(self) -> bool:
        return self.severity is not Severity.INFO and not self.acknowledged


@dataclass(frozen=True, slots=True)
class NotChecked:
    id: FindingId
    reason: Message
    gpu: Gpu | None = None  # if it ran for the other cards

    def covers(self, key: tuple[str, ...]) -> bool:
        return key[:1] == (self.id,) and (self.gpu is None or key[1:2] == (_name(self.gpu),))


Verdicts = Iterator[Finding | NotChecked]
Rule = Callable[[Sample], Verdicts]


def boot_id(sample: Sample) -> str:
    return sample.system.boot_id if sample.system else ""
