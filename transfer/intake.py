"""Decides what becomes of each listed file: copied, and how; skipped; or refused."""

import stat

from transfer.entry import Entry
from transfer.failure import Reason
from transfer.helper.files import EXACT_MODE, GUARDED
from transfer.leg import Leg
from transfer.notice import Event, Notice
from transfer.piece import File
from transfer.room import Room
from transfer.work import Work


class Intake:
    def __init__(self, leg: Leg, work: Work) -> None:
        self._leg = leg
        self._work = work
        self._room = Room(leg)
        request = leg.request
        self._keeps_times = request.keeps_times
        self._flags = EXACT_MODE if request.preserve else 0
        # As scp does, a download leaves its owner the right to write.
        is_download = leg.source.host is not None and leg.target.host is None
        self._added_mode = stat.S_IWUSR if is_download and not request.preserve else 0
        self._is_fresh = not (request.dry_run or leg.resuming)

    def add_if_simple(self, source: str, entry: Entry, target: str, old: Entry | None) -> bool:
        """The usual case, which needs no word with either end."""
        if old or not (self._is_fresh and entry.is_file and self._room.claim_if_sure(entry.size)):
            return False
        self._work.add(self._file(source, entry, target))
        return True

    async def add(self, source: str, entry: Entry, target: str, old: Entry | None) -> None:
        leg = self._leg
        if entry.is_broken_link:
            await leg.source.stat(source)  # this raises the reason
            entry = await leg.source.look(source)
        if not entry.is_file:
            raise leg.source.error(Reason.SPECIAL_FILE, source)
        if old and old.is_link:  # as scp does, write through the user's own link
            target = await leg.target.real_path(target)
            old = await leg.target.find(target)
        if old and not old.is_file:
            raise leg.target.error(Reason.TARGET_IN_THE_WAY, target)
        file = self._file(source, entry, target)
        if old:
            # A private file stays private.
            mode = file.mode if leg.request.preserve else old.mode & 0o777
            file = file._replace(mode=mode, flags=EXACT_MODE | GUARDED)
            if not entry.mode & stat.S_IWUSR and (leg.resuming or leg.request.skip_existing):
                file = file.unguarded()
            if self._is_there(file, entry, old):
                return self._work.skip(file)
        begun = leg.journal.begun.get(target)
        # A partial file has its room already, and one that is out of date will free it.
        held = 0 if not begun else entry.size if begun.whole else begun.spans.count
        self._room.claim(max(entry.size - held, 0), old.size if old else 0)
        if self._room.is_in_doubt:
            await self._room.check(leg.target.parent_of(target))
        if leg.request.dry_run:
            leg.tell(Notice(Event.WOULD_COPY, source, target, leg.source.host))
            return self._work.pretend(file)
        return self._work.add(file, replaces=bool(old))

    def _file(self, source: str, entry: Entry, target: str) -> File:
        mode, mtime = entry.mode & 0o777 | self._added_mode, entry.mtime
        return File(
            source,
            entry.size,
            entry.stamp,
            target,
            mode,
            mtime if self._keeps_times else None,
            self._flags,
        )

    def _is_there(self, file: File, entry: Entry, old: Entry) -> bool:
        journal = self._leg.journal
        if old.size != file.size or file.target in journal.begun:
            return False
        same_time = entry.mtime is not None and entry.mtime == old.mtime
        return journal.was_finished(file) or (self._leg.request.skip_existing and same_time)
