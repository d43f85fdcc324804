"""Holds back the sources that are being written, until they are closed or time is up."""

import asyncio
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from gputui.transfer.busy import formats
from gputui.transfer.context import CopyContext
from gputui.transfer.types.entry import Activity, Entry, OpenFiles
from gputui.transfer.types.failure import FailureReason, TransferError, unless_fatal
from gputui.transfer.types.notice import Notice, NoticeKind
from gputui.transfer.types.work_item import Attempt, File

WAIT_S = 10.0
# Where a writer could be hidden from us, a file must have been unchanged for this long.
_STILL_S = 1.5
_STILL_IF_SHORTER_S = 6.0  # for a file that is shorter than the one it would replace
_FRESH_S = _STILL_S + 1  # a listed time is cut to whole seconds
_RECENT_S = 86400
# A checkpoint's format is checked for this long after its last change. The second time is for one
# that is more likely to be incomplete.
_ANY_FORMAT_S, _DOUBTFUL_FORMAT_S = 60, 3600
_NOTABLE_BYTES = 256 << 10
_POLL_S = 0.2
_FILES_PER_REQUEST = 1000


def is_suspect(open_files: OpenFiles, name: str, entry: Entry, replaces: bool) -> bool:
    """Whether a file should be checked for writers.

    Checking every file would slow down a dataset.
    """
    if name in open_files.names or (entry.link is not None and open_files.names):
        return True
    age_s = open_files.time - (entry.mtime or 0)
    return age_s < _RECENT_S and (age_s < _FRESH_S or replaces or _is_notable(name, entry.size))


def may_wait_for_stillness(open_files: OpenFiles, entry: Entry) -> bool:
    """Whether this file is so fresh that it is waited for where writers cannot be seen."""
    age_s = open_files.time - (entry.mtime or 0)
    return age_s < (_STILL_IF_SHORTER_S + 1 if formats.is_checkpoint(entry.name) else _FRESH_S)


def _is_notable(name: str, size: int) -> bool:
    return size >= _NOTABLE_BYTES or formats.is_checkpoint(name)


@dataclass(slots=True)
class _Waiter:
    """A source that is being checked, or waited for."""

    file: File
    attempt: Attempt
    since: float | None = None  # when it was first seen to be busy
    changed_at: float = 0.0
    is_log: bool | None = None
    is_cut_short: bool | None = None


class BusySources:
    """Polls sources that may have a writer, and calls `release` when one may be copied."""

    def __init__(self, ctx: CopyContext, release: Callable[[File, Attempt], None]) -> None:
        self._ctx = ctx
        self._release = release
        self._new: deque[_Waiter] = deque()
        self._busy: list[_Waiter] = []
        self._count = 0
        self._is_polling = self._has_notified = False
        self._polled_at = 0.0

    def __len__(self) -> int:
        return max(self._count, 0)

    def add(self, file: File, attempt: Attempt) -> None:
        self._new.append(_Waiter(file, attempt))
        self._count += 1

    def start_tasks(self) -> None:
        if self._is_polling:
            return
        if self._busy and time.monotonic() - self._polled_at >= _POLL_S:
            self._new.extend(self._busy)
            self._busy, self._polled_at = [], time.monotonic()
        if self._new:
            self._is_polling = True
            count = min(len(self._new), _FILES_PER_REQUEST)
            self._ctx.spawn(self._poll([self._new.popleft() for _ in range(count)]))

    async def _poll(self, waiters: list[_Waiter]) -> None:
        try:
            activities = await self._ctx.source.activities([each.file.source for each in waiters])
            await asyncio.gather(*map(self._check, waiters, activities))
        except TransferError:  # the error is reported once for all of them
            self._count -= len(waiters)
            raise
        finally:
            self._is_polling = False

    async def _check(self, waiter: _Waiter, activity: Activity | None) -> None:
        ctx, now = self._ctx, time.monotonic()
        if not (activity and activity.entry.is_file):
            reason = FailureReason.CHANGED if activity else FailureReason.MISSING
            ctx.stats.total_bytes -= waiter.file.size
            ctx.stats.record(ctx.source.failure(reason, waiter.file.source))
            self._count -= 1
            return
        self._update(waiter, activity.entry, now)
        if await self._is_finished(waiter, activity, now) or await self._is_log(waiter):
            attempt = waiter.attempt
        elif waiter.since is not None and now - waiter.since >= WAIT_S:
            attempt = Attempt.SO_FAR
        else:
            self._keep_waiting(waiter, activity, now)
            return
        self._count -= 1
        self._release(waiter.file, attempt)

    def _update(self, waiter: _Waiter, entry: Entry, now: float) -> None:
        old = waiter.file
        if waiter.since is None or (entry.size, entry.fingerprint) != (old.size, old.fingerprint):
            waiter.changed_at, waiter.is_cut_short = now, None
            mtime = None if old.mtime is None else entry.mtime
            waiter.file = old._replace(
                size=entry.size, fingerprint=entry.fingerprint, inode=entry.inode, mtime=mtime
            )
            self._ctx.stats.total_bytes += entry.size - old.size

    async def _is_finished(self, waiter: _Waiter, activity: Activity, now: float) -> bool:
        """Whether the file has no writer, has stopped changing, and is not cut short."""
        if activity.has_writer:
            return False
        file, still_s = waiter.file, max(activity.age_s, now - waiter.changed_at)
        is_shorter = file.size < file.old_size and _is_notable(file.source, file.old_size)
        is_hidden = activity.has_writer is None
        # Even where all writers are seen, one may close its file between two writes.
        needed_s = (_STILL_IF_SHORTER_S if is_hidden else _STILL_S) if is_shorter else 0
        # The next refresh would miss a later save within the same whole second.
        least_s = _STILL_S if is_hidden else 1 if self._ctx.request.skip_existing else 0
        if still_s < max(needed_s, least_s):
            return False
        if is_hidden and is_shorter and not file.size and still_s < _DOUBTFUL_FORMAT_S:
            return not formats.is_checkpoint(file.source)  # a save begins by emptying its file
        is_in_doubt = is_shorter or (is_hidden and file.size >= _NOTABLE_BYTES)
        format_check_s = _DOUBTFUL_FORMAT_S if is_in_doubt else _ANY_FORMAT_S
        if waiter.is_cut_short is None and still_s < format_check_s:
            waiter.is_cut_short = await unless_fatal(formats.is_cut_short(self._ctx.source, file))
        return not waiter.is_cut_short

    async def _is_log(self, waiter: _Waiter) -> bool:
        if waiter.is_log is None:
            waiter.is_log = bool(await unless_fatal(formats.is_log(self._ctx.source, waiter.file)))
        return waiter.is_log

    def _keep_waiting(self, waiter: _Waiter, activity: Activity, now: float) -> None:
        waiter.since = now if waiter.since is None else waiter.since
        self._busy.append(waiter)
        if not self._has_notified and (activity.has_writer or now - waiter.since > 2 * _STILL_S):
            self._has_notified, source = True, self._ctx.source
            notice = Notice(NoticeKind.WAITING, waiter.file.source, f"{WAIT_S:g}", source.host)
            self._ctx.notify(notice)
