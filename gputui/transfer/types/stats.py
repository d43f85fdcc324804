"""The counters and the failures of a transfer."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

from gputui.transfer.types.failure import Failure, FailureReason, TransferError
from gputui.transfer.types.notice import Notice, NoticeHandler, NoticeKind


class TransferStats:
    """What is to do, what is done, and what went wrong. Setting `changed` wakes the main loop."""

    def __init__(self, notify: NoticeHandler) -> None:
        self.changed = asyncio.Event()
        self.total_files = self.total_bytes = 0
        self.done_files = self.done_bytes = 0  # these include the skipped files
        self.skipped_files = self.moved_bytes = 0
        self.reused_bytes = 0  # taken from the old copies of changed files
        self.underway_bytes = 0  # handed to a connection
        # An ordered set, because many files can share the failure of their folder.
        self.failures: dict[Failure, None] = {}
        self.fatal: Failure | None = None
        # Hashes of the targets that were replaced, with their names cut as in partial files.
        self.replaced: set[int] = set()
        self.has_suggested_direct = False
        self._notify = notify
        self._attributes_refused = False

    def count_listed(self, size: int) -> None:
        self.total_files += 1
        self.total_bytes += size

    def count_skipped(self, size: int) -> None:
        self.skipped_files += 1
        self.done_files += 1
        self.done_bytes += size

    def count_unchanged(self, files: int, size: int) -> None:
        """Counts files that are listed and skipped in one step."""
        self.total_files += files
        self.total_bytes += size
        self.skipped_files += files
        self.done_files += files
        self.done_bytes += size

    def record(self, failure: Failure) -> None:
        if failure.reason is FailureReason.ATTRIBUTES_REFUSED:
            if not self._attributes_refused:
                self._notify(Notice(NoticeKind.ATTRIBUTES_REFUSED, failure.path, host=failure.host))
            self._attributes_refused = True
        elif failure.ends_the_transfer:
            self.fatal = self.fatal or failure
        else:
            self.failures[failure] = None
        self.changed.set()

    @contextmanager
    def recording_failure(self) -> Iterator[None]:
        """Records a TransferError from the block, so that one bad file stops no others."""
        try:
            yield
        except TransferError as error:
            self.record(error.failure)
