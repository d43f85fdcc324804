"""The reasons for not offering a GPU. The values are published."""

from enum import StrEnum


class BlockReason(StrEnum):
    """Why a GPU cannot take a new job."""

    DRIVER = "driver"
    LOST = "lost"
    XID = "xid"
    NEEDS_RECOVERY = "needs-recovery"
    FABRIC = "fabric"
    MEMORY_ERRORS = "memory-errors"
    THROTTLED = "throttled"
    BUSY_WITHOUT_JOB = "ghost"
    SLURM = "slurm"
    MIG = "mig"
    PROHIBITED = "prohibited"
    NO_PROCESS_LIST = "no-process-list"
    NOT_REPORTED = "not-reported"
    BEHIND_MPS = "behind-mps"
    MPS_BROKEN = "mps-broken"
    OUTSIDE_MPS = "outside-mps"
    EXCLUSIVE = "exclusive"
    CLAIMED = "claimed"
    FULL = "full"
