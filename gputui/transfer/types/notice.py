"""Things that a transfer reports and that are not failures. Callers put them into words."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum


class NoticeKind(StrEnum):
    """What a notice is about. Each comment says what `path` and `detail` hold."""

    RESUMING = "resuming"
    NO_JOURNAL = "no-journal"  # path: the journal; detail: why
    WILL_NEST = "will-nest"  # path: the folder that is about to be made inside its own copy
    REFRESHING = "refreshing"  # path: the target, which is known to be the copy itself
    RENAMED = "renamed"  # path: the source; detail: the name that it gets
    ATTRIBUTES_REFUSED = "attributes-refused"  # path: the first target that was affected
    WAITING = "waiting"  # path: a source that is being written
    PARTIAL_LEFT_OUT = "partial-left-out"  # path: a partial file among the sources
    # The source of a whole partial file has gone. Path: its target; detail: the partial file.
    WHOLE_COPY_KEPT = "whole-copy-kept"
    RECONNECTING = "reconnecting"
    CONNECTION_FAILED = "connection-failed"  # an extra connection; detail: why
    SLOW_RELAY = "slow-relay"  # a direct copy might be faster
    WOULD_COPY = "would-copy"  # in a dry run; path: the source; detail: the target
    WOULD_DELETE = "would-delete"  # in a dry run; a folder's path ends with a separator
    EXTRAS_BEHIND_LINK = "extras-behind-link"  # path: a folder from which a mirror deletes nothing
    # Path: a kept file (see scan/kept_patterns.py); detail: an extra that stays because of it.
    IGNORE_FILE_REPLACED = "ignore-file-replaced"
    IGNORED_SOURCE = "ignored-source"  # path: a source that --gitignore leaves out
    # The rest are shown only with --verbose.
    CONNECTION_ADDED = "connection-added"
    ONE_CONNECTION = "one-connection"  # detail: a OneConnectionReason
    COMPRESSED = "compressed"  # detail: the part of the data that was saved, as a percentage
    SFTP_ONLY = "sftp-only"  # detail: why the helper is not used
    ONE_WRITER = "one-writer"  # the server takes each file only in order, through one handle


class Difference(StrEnum):
    """Why a dry run would copy a file."""

    NEW = "new"
    CHANGED = "changed"
    UNKNOWN = "unknown"  # the target has its size, and no helper could compare them

    @classmethod
    def of(cls, has_old: bool, is_unsure: bool = False) -> "Difference":
        return cls.NEW if not has_old else cls.UNKNOWN if is_unsure else cls.CHANGED


@dataclass(frozen=True, slots=True)
class Notice:
    """One thing that the user should know, as data."""

    kind: NoticeKind
    path: str = ""
    detail: str = ""
    host: str | None = None  # where `path` is; None for this machine, or for no place
    difference: Difference = Difference.NEW  # for WOULD_COPY


NoticeHandler = Callable[[Notice], None]
