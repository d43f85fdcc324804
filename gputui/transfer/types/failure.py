"""Why a file, or a whole transfer, failed. Callers put it into words."""

import weakref
from collections.abc import Coroutine
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, TypeVar

Result = TypeVar("Result")


class FailureReason(StrEnum):
    """The cause of a failure. These values are published, so they must not change."""

    MISSING = "missing"
    UNREADABLE = "unreadable"
    READ_FAILED = "read-failed"
    IS_FOLDER = "is-folder"
    SPECIAL_FILE = "special-file"
    LINK_LOOP = "link-loop"
    LINK_LEADS_OUT = "link-leads-out"  # detail: the link's text
    LINK_OVER_FOLDER = "link-over-folder"
    LINK_WOULD_BREAK = "link-would-break"  # the old file is kept; detail: the link's text
    HARD_LINKED = "hard-linked"  # it is one file with another target, and has its contents
    INTO_ITSELF = "into-itself"
    SAME_FILE = "same-file"
    AMBIGUOUS_TARGET = "ambiguous-target"  # detail: the source, with its host
    TOO_DEEP = "too-deep"
    TOO_MANY_ENTRIES = "too-many-entries"
    BAD_NAME = "bad-name"
    NAME_CLASH = "name-clash"
    CHANGED = "changed"
    GROWING = "growing"
    DIFFERS = "differs"
    TARGET_MISSING = "target-missing"
    TARGET_IN_THE_WAY = "target-in-the-way"
    UNWRITABLE = "unwritable"
    IN_USE = "in-use"  # a process has the target open for writing
    # A write in place failed. The detail is the whole copy, which is kept.
    HALF_WRITTEN = "half-written"
    NOT_CREATED = "not-created"  # path: the folder; SFTP does not say why
    NOT_WRITTEN = "not-written"  # SFTP does not say why
    # The connection was lost, and the server allows no second open.
    HANDLE_LOST = "handle-lost"
    NOT_DELETED = "not-deleted"  # detail: the system's message
    KEPT_CHANGED = "kept-changed"  # it has changed since it was counted for deletion
    KEPT_IN_USE = "kept-in-use"
    MOUNT_POINT = "mount-point"
    TOO_DEEP_TO_DELETE = "too-deep-to-delete"
    TOO_MUCH_TO_DELETE = "too-much-to-delete"
    # For each of these, a mirror has deleted nothing.
    COPY_INCOMPLETE = "copy-incomplete"
    EMPTY_SOURCE = "empty-source"
    NOT_MOUNTED = "not-mounted"
    SOURCE_IN_TARGET = "source-in-target"
    NOBODY_TO_ASK = "nobody-to-ask"
    DECLINED = "declined"
    MIRROR_OVER_HOME = "mirror-over-home"  # detail: a file that it would lose
    UNRELATED_TARGET = "unrelated-target"  # detail: the source, with its host
    BAD_GIT_FILE = "bad-git-file"
    GIT_FILE_TOO_LARGE = "git-file-too-large"  # detail: the limit
    IGNORE_FILE_NOT_TEXT = "ignore-file-not-text"
    # The next six are about managing files in the app.
    IMPOSSIBLE_NAME = "impossible-name"
    NAME_TAKEN = "name-taken"
    NOT_MADE = "not-made"
    NOT_RENAMED = "not-renamed"
    HOME_FOLDER = "home-folder"
    NO_PREVIEW = "no-preview"
    NO_INODES = "no-inodes"
    ATTRIBUTES_REFUSED = "attributes-refused"  # the file is there; this becomes a notice
    DISK_FULL = "disk-full"
    NO_SPACE = "no-room"  # found out before copying; see `Failure.needed_bytes`
    ALREADY_RUNNING = "already-running"
    NO_SFTP = "no-sftp"
    SFTP_SILENT = "sftp-silent"
    STUCK = "stuck"  # the connection is alive, but a request gets no answer
    NOISY_SHELL = "noisy-shell"
    PROTOCOL = "protocol"
    CONNECTION_LOST = "connection-lost"
    UNREACHABLE = "unreachable"  # worth another try; `cause` says more
    LOGIN_REFUSED = "login-refused"  # never tried again; `cause` says more
    # Why a copy cannot be direct. The host is the source, and the path is the target's host.
    DIRECT_NO_HELPER = "direct-no-helper"  # path: the host that has none
    DIRECT_NO_SSH = "direct-no-ssh"
    DIRECT_UNREACHABLE = "direct-unreachable"
    DIRECT_OTHER_HOST = "direct-other-host"  # detail: the address that leads elsewhere
    DIRECT_REFUSED = "direct-refused"  # detail: the source's public key
    DIRECT_NO_KEY = "direct-no-key"
    DIRECT_NO_AGENT = "direct-no-agent"
    DIRECT_AGENT_REFUSED = "direct-agent-refused"
    DIRECT_NEEDS_PASSWORD = "direct-needs-password"
    DIRECT_NO_SESSION = "direct-no-session"
    DIRECT_FAILED = "direct-failed"

    @property
    def is_about_direct_login(self) -> bool:
        return self.startswith("direct-")


@dataclass(frozen=True, slots=True)
class Failure:
    """One thing that went wrong, as data."""

    reason: FailureReason
    path: str = ""
    detail: str = ""
    host: str | None = None  # where it happened; None for this machine
    cause: Exception | None = None  # the caller's own error for a failed login
    needed_bytes: int = 0  # this and `free_bytes` are set if the copy cannot fit
    free_bytes: int = 0

    @property
    def ends_the_transfer(self) -> bool:
        return self.reason in _FATAL


Failures = dict[int, Failure]  # by position in a batch

_FATAL = (
    FailureReason.DISK_FULL,
    FailureReason.NO_SPACE,
    FailureReason.NO_INODES,
    FailureReason.NOT_WRITTEN,
    FailureReason.CONNECTION_LOST,
    FailureReason.UNREACHABLE,
    FailureReason.LOGIN_REFUSED,
    FailureReason.NO_SFTP,
    FailureReason.SFTP_SILENT,
    FailureReason.STUCK,
    FailureReason.NOISY_SHELL,
    FailureReason.PROTOCOL,
    *(reason for reason in FailureReason if reason.is_about_direct_login),
)


class TransferError(Exception):
    """Carries a Failure up to the code that records it."""

    def __init__(
        self,
        reason: FailureReason,
        path: str = "",
        detail: str = "",
        host: str | None = None,
        cause: Exception | None = None,
    ) -> None:
        super().__init__(reason, path, detail)
        self.failure = Failure(reason, path, detail, host, cause)

    @property
    def is_missing(self) -> bool:
        return self.failure.reason is FailureReason.MISSING

    @classmethod
    def of(cls, failure: Failure) -> "TransferError":
        error = cls(failure.reason, failure.path, failure.detail)
        error.failure = failure
        return error


def unless_fatal(attempt: Coroutine[Any, Any, Result]) -> Coroutine[Any, Any, Result | None]:
    """Awaits `attempt`, and gives None if it fails. A failure that ends the transfer is raised."""

    async def run() -> Result | None:
        try:
            return await attempt
        except TransferError as error:
            if error.failure.ends_the_transfer:
                raise
        return None

    # If it is cancelled before it starts, Python would warn that `attempt` was never awaited.
    weakref.finalize(running := run(), attempt.close)
    return running
