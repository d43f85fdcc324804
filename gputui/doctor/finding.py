"""What a rule is, and what it reports."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from enum import IntEnum, StrEnum

from gputui.doctor.block_reason import BlockReason
from gputui.i18n.text import Message
from gputui.model.gpu import Gpu
from gputui.model.mps import MpsDaemon, MpsServer
from gputui.model.sample import Sample

# Jobs come and go between two readings, so what they cause must last this long to be reported.
DEBOUNCE_S = 2.5


class Severity(StrEnum):
    INFO = "info"
    WARNING = "warning"
    CRITICAL = "critical"

    @property
    def rank(self) -> int:
        return list(Severity).index(self)


class Needs(IntEnum):
    """The part of a Sample without which a rule is not run, and is reported as not checked."""

    NOTHING = 0
    DRIVER = 1  # the driver's first answer, which may be an error
    GPUS = 2
    MPS = 3
    GPUS_AND_MPS = 4


def _gpu_key(gpu: Gpu) -> str:
    return gpu.bus_id or str(gpu.index)


@dataclass(frozen=True, slots=True)
class Finding:
    """One thing that is wrong with a host. `key` and `occurrence` are stored in users' files."""

    severity: Severity
    summary: Message
    evidence: tuple[Message, ...]
    advice: Message
    is_fixable: bool = True  # False where the rule's remedy would not help
    other_remedy: str | None = None  # takes the place of the rule's remedy
    other_label: str | None = None  # takes the place of the rule's label
    subject: str = ""  # tells it from others with the same id and GPU
    occurrence: str = ""  # changes when the same thing happens again, which ends an acknowledgement
    gpu: Gpu | None = None
    address: str | None = None  # the PCI address of a GPU that the driver may not list
    daemon: MpsDaemon | None = None
    orphan: MpsServer | None = None  # an MPS server whose daemon has died
    needs_reboot: bool = False
    # Keeps its GPU from being offered, or every GPU if it names none, even once it is acknowledged.
    blocks: BlockReason | None = None
    for_owner: Message | None = None  # a request to send to the owner of the job that causes it
    acknowledged: bool = False
    rule: "Rule" = field(default_factory=lambda: _NO_RULE)  # `Rule.run` fills it in

    @property
    def id(self) -> str:
        return self.rule.id

    @property
    def remedy(self) -> str | None:
        return (self.other_remedy or self.rule.remedy) if self.is_fixable else None

    @property
    def bus_id(self) -> str | None:
        return self.address or (self.gpu.bus_id if self.gpu else None)

    def concerns(self, gpu: Gpu) -> bool:
        """Whether it is about this GPU, or about the whole host."""
        return self.key[1] in ("", _gpu_key(gpu))

    @property
    def key(self) -> tuple[str, str, str]:
        """What identifies it from one Sample to the next."""
        return self.id, self.address or (_gpu_key(self.gpu) if self.gpu else ""), self.subject

    @property
    def order(self) -> tuple[bool, int]:
        """The sort key that puts the most severe first, and the acknowledged last."""
        return self.acknowledged, -self.severity.rank

    @property
    def needs_attention(self) -> bool:
        return self.severity is not Severity.INFO and not self.acknowledged


@dataclass(frozen=True, slots=True)
class NotChecked:
    """A rule could not tell whether its finding applies. That never counts as healthy."""

    reason: Message
    gpu: Gpu | None = None  # set if the rule did check the other GPUs
    id: str = ""  # `Rule.run` fills it in
    remedy: str | None = None  # the id of a remedy for the host that lets the check run

    def covers(self, key: tuple[str, ...]) -> bool:
        """Whether the finding with this key is among those that were not checked."""
        return key[:1] == (self.id,) and (self.gpu is None or key[1:2] == (_gpu_key(self.gpu),))


Results = Iterator[Finding | NotChecked]


@dataclass(frozen=True, slots=True, eq=False)
class Rule:
    """One kind of finding. Use it to decorate the pure function that detects it in a Sample."""

    id: str  # published, so it never changes
    label: str  # about two words, for a row of the Fleet
    explanation: str  # what the finding means for the user
    needs: Needs = Needs.NOTHING
    min_duration_s: float = 0.0  # how long the finding must last before it is reported
    remedy: str | None = None  # the published id of a remedy in gputui.actions
    # What would make jobs fail unnoticed while the rule cannot check. `gputui free` then says so.
    guards_against: BlockReason | None = None
    check: Callable[[Sample], Results] = lambda sample: iter(())

    def __call__(self, check: Callable[[Sample], Results]) -> "Rule":
        return replace(self, check=check)

    def run(self, sample: Sample) -> Results:
        """The results of `check`, each marked as this rule's."""
        for result in self.check(sample):
            if isinstance(result, NotChecked):
                yield NotChecked(result.reason, result.gpu, self.id, result.remedy)
            elif self.needs in (Needs.GPUS, Needs.MPS):  # a reboot resets both
                occurrence = f"{boot_id(sample)} {result.occurrence}"
                yield replace(result, rule=self, occurrence=occurrence)
            else:
                yield replace(result, rule=self)

    def clock(self, sample: Sample) -> float:
        """The time at which the facts that this rule uses were read."""
        # While the driver is slow, Samples repeat its last answer, which proves nothing new.
        reads_gpus = self.needs in (Needs.GPUS, Needs.GPUS_AND_MPS)
        return (sample.gpus_read_at or 0.0) if reads_gpus else sample.taken_at


_NO_RULE: Rule = Rule("", "", "")


def boot_id(sample: Sample) -> str:
    return sample.system.boot_id if sample.system else ""
