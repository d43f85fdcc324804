"""One transfer: its journal, a leg for each source host, and the clean-up."""

import asyncio
import os
import time
from pathlib import Path

from transfer import journals as shelf
from transfer import sweep
from transfer.copy import Copy
from transfer.ends.end import End
from transfer.ends.local import LocalEnd
from transfer.ends.remote import RemoteEnd
from transfer.failure import Reason, TransferError
from transfer.journal import Journal
from transfer.leg import Leg
from transfer.notice import Event, Notice, Tell
from transfer.placement import Placement
from transfer.progress import Progress, Summary
from transfer.request import Request
from transfer.route import Connect
from transfer.tally import Tally

# A run that was killed a moment ago may still hold the lock.
_LOCK_TRIES, _LOCK_PAUSE_S = 5, 0.1


class Transfer:
    """Cancel `run` to pause: a new Transfer of the same request goes on from there."""

    def __init__(
        self,
        request: Request,
        connect: Connect,
        journals: Path | None,
        tell: Tell,
        in_app: bool = False,
    ) -> None:
        """`in_app` keeps disk work and bulk data off the event loop, at some cost in speed."""
        self._request = request.anchored()
        self._connect = connect
        self._journal_path = journals and shelf.path_for(journals, self._request)
        self._tell = tell
        self._in_app = in_app
        self._tally = Tally(tell)
        self._copy: Copy | None = None
        self._connections = 0
        self._complete = False  # every source was listed to its end
        self.resumable = False

    def progress(self) -> Progress:
        return self._copy.progress() if self._copy else Progress()

    async def run(self) -> Summary:
        began, tally = time.monotonic(), self._tally
        with tally.recording_failure():
            _check_local_target(self._request)
            journal = await _take_journal(self._journal_path, self._request, self._tell)
            try:
                await self._run(journal)
            finally:
                self._put_away(journal)
        return Summary(
            files=tally.done_files - tally.skipped_files,
            bytes=tally.moved_bytes,
            seconds=time.monotonic() - began,
            connections=self._connections,
            failures=(*tally.failures, *([tally.fatal] if tally.fatal else [])),
            skipped_files=tally.skipped_files,
            resumable=self.resumable,
        )

    async def _run(self, journal: Journal) -> None:
        request, tally, resuming = self._request, self._tally, journal.has_work
        if resuming:
            self._tell(Notice(Event.RESUMING))
        target, placement, whole = self._end(request.target.host), Placement(), True
        try:
            for host in dict.fromkeys(source.host for source in request.sources):
                leg = Leg(request, self._end(host), target, journal, tally, self._tell, resuming)
                self._copy = Copy(leg, placement, self._in_app)
                try:
                    await self._copy.run([s.path for s in request.sources if s.host == host])
                finally:
                    leg.source.close()
                    self._connections = max(self._connections, self._copy.connections)
                if tally.fatal and tally.fatal.host == target.host:
                    return
                if tally.fatal:  # one source host is no reason to leave out the others
                    tally.failures[tally.fatal], tally.fatal, whole = None, None, False
            if placement.folders and not request.dry_run:
                await sweep.sweep_batches(target, journal)
                if whole:
                    await sweep.sweep_large(target, journal)  # their sources are gone
                    await placement.folders.finish(leg)
            self._complete = whole
        finally:
            target.close()

    def _end(self, host: str | None) -> End:
        if host is None:
            return LocalEnd(in_threads=self._in_app)
        return RemoteEnd(host, self._connect, self._tell, self._request.connections is not None)

    def _put_away(self, journal: Journal) -> None:
        if not (self._journal_path and journal.file):
            return
        succeeded = self._complete and not self._tally.failures
        self.resumable = journal.has_work and not succeeded
        if self.resumable and self._complete and not (journal.begun or journal.open_batches):
            journal.write("ended")
            shelf.forget_old(self._journal_path.parent)
        if self.resumable and journal.trouble:
            why = journal.trouble.strerror or ""
            self._tell(Notice(Event.NO_JOURNAL, str(self._journal_path), why))
        shelf.release(self._journal_path, journal, keep=self.resumable)


async def discard(request: Request, connect: Connect, journals: Path | None) -> None:
    """Gives up an unfinished transfer. Files that have arrived whole stay."""
    request, host = request.anchored(), request.target.host
    if not (journals and (path := shelf.path_for(journals, request)).exists()):
        return
    journal, swept = await _take_journal(path, request, lambda notice: None), False
    end = LocalEnd(True) if host is None else RemoteEnd(host, connect, lambda notice: None)
    try:
        await sweep.sweep_large(end, journal)
        await sweep.sweep_batches(end, journal)
        swept = True
    finally:
        end.close()
        shelf.release(path, journal, keep=not swept)


def _check_local_target(request: Request) -> None:
    """Refuses a hopeless target before any login."""
    path = request.target.path
    if request.target.host is not None or os.path.isdir(path):
        return
    folder = path if len(request.sources) > 1 else os.path.dirname(os.path.normpath(path))
    if not os.path.isdir(folder):
        reason = Reason.TARGET_IN_THE_WAY if os.path.lexists(folder) else Reason.TARGET_MISSING
        raise TransferError(reason, folder)


async def _take_journal(path: Path | None, request: Request, tell: Tell) -> Journal:
    if path is None:
        return shelf.fresh(request)
    if request.dry_run:
        return await asyncio.to_thread(shelf.peek, path, request)
    for _ in range(_LOCK_TRIES):
        try:
            # In a thread, since it may be long. If we are cancelled, dropping it unlocks it.
            return await asyncio.to_thread(shelf.take, path, request)
        except shelf.Locked:
            await asyncio.sleep(_LOCK_PAUSE_S)
        except OSError as error:
            tell(Notice(Event.NO_JOURNAL, str(path), error.strerror or str(error)))
            return shelf.fresh(request)
    raise TransferError(Reason.ALREADY_RUNNING)
