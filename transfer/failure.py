"""Why a file, or a whole transfer, failed. Callers put it into words."""

import errno
from dataclasses import dataclass
from enum import StrEnum


class Reason(StrEnum):
    MISSING = "missing"
    UNREADABLE = "unreadable"
    SERVER_ERROR = "server-error"
    IS_FOLDER = "is-folder"
    SPECIAL_FILE = "special-file"
    LINK_LOOP = "link-loop"
    TOO_DEEP = "too-deep"
    TOO_MANY_ENTRIES = "too-many-entries"
    BAD_NAME = "bad-name"
    NAME_CLASH = "name-clash"
    CHANGED = "changed"
    GROWING = "growing"
    TARGET_MISSING = "target-missing"
    TARGET_IN_THE_WAY = "target-in-the-way"
    UNWRITABLE = "unwritable"
    DISK_FULL = "disk-full"
    NO_SFTP = "no-sftp"
    SFTP_SILENT = "sftp-silent"
    NOISY_SHELL = "noisy-shell"
    PROTOCOL = "protocol"
    CONNECTION_LOST = "connection-lost"


@dataclass(frozen=True, slots=True)
class Failure:
    reason: Reason
    path: str = ""
    detail: str = ""


class TransferError(Exception):
    def __init__(self, reason: Reason, path: str = "", detail: str = "") -> None:
        super().__init__(reason, path, detail)
        self.failure = Failure(reason, path, detail)


def local_error(error: OSError, path: str) -> TransferError:
    full = error.errno in (errno.ENOSPC, errno.EDQUOT)
    reason = Reason.DISK_FULL if full else Reason.UNWRITABLE
    return TransferError(reason, path, error.strerror or str(error))
