"""The entries of the history, in step with their files and within their bounds."""

import logging
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from gputui.jobs.history.entries import Boot, Entry, RememberedRun
from gputui.jobs.history.files import HistoryFiles
from gputui.model.errors import GputuiError

_DAY_S = 86_400
MAX_ENDED, KEEP_ENDED_S = 200, 14 * _DAY_S  # since gputui noticed the end
MAX_NOT_ENDED, KEEP_NOT_ENDED_S = 1000, 180 * _DAY_S  # since they were last seen
MAX_BOOTS = 1000
_REREAD_S = 5.0

_log = logging.getLogger(__name__)
Kind = TypeVar("Kind", RememberedRun, Boot)


class Memory:
    """What cannot be stored, as with no folder or a full disk, lasts until gputui exits."""

    def __init__(self, folder: Path | None, clock: Callable[[], float]) -> None:
        self.revision = 0  # grows with every change
        self.write_error: GputuiError | None = None  # of the last write
        self._files = HistoryFiles(folder)
        self._clock = clock
        self._entries: dict[str, Entry] = {}
        self._read_at: float | None = None

    def all(self, kind: type[Kind]) -> list[Kind]:
        return [entry for entry in self._entries.values() if isinstance(entry, kind)]

    def get(self, kind: type[Kind], key: str, *, reread: bool = False) -> Kind | None:
        if reread and (stored := self._files.if_changed(key)):
            self._merge(stored)
        entry = self._entries.get(key)
        return entry if isinstance(entry, kind) else None

    def catch_up(self, *, at_once: bool = False) -> None:
        """Takes in what other gputui have stored. It looks only every few seconds."""
        now = self._clock()
        if at_once or self._read_at is None or not 0 <= now - self._read_at < _REREAD_S:
            self._read_at = now
            if changed := self._files.changed():
                for entry in changed:
                    self._merge(entry)
                self._drop_the_oldest()

    def keep(self, entry: Entry) -> None:
        """Replaces an entry in memory only."""
        self._entries[entry.key] = entry
        self.revision += 1

    def save(self, entry: Entry) -> None:
        """Stores an entry, together with what another gputui has learnt of it meanwhile."""
        self.keep(entry)
        if stored := self._files.if_changed(entry.key):
            self._merge(stored)
        try:
            self._files.put(self._entries[entry.key])
        except GputuiError as error:
            _log.info("The history of runs cannot be stored: %r", error)
            self.write_error = error
        else:
            self.write_error = None
        self._drop_the_oldest()

    def mark_announced(self, keys: Iterable[str]) -> None:
        for key in keys:
            if (entry := self._entries.get(key)) and not entry.is_announced:
                self.save(replace(entry, is_announced=True))

    def remove(self, key: str) -> None:
        self._entries.pop(key, None)
        self._files.remove(key)
        self.revision += 1

    def _merge(self, stored: Entry) -> None:
        known = self._entries.get(stored.key)
        match known, stored:
            case RememberedRun() as ours, RememberedRun() as theirs:
                self.keep(ours.merged(theirs))
            case Boot() as our_boot, Boot() as their_boot:
                self.keep(our_boot.merged(their_boot))
            case _:
                self.keep(stored)

    def _drop_the_oldest(self) -> None:
        runs, now = self.all(RememberedRun), self._clock()
        ended = {run.key: run.exit.noticed_at for run in runs if run.exit}
        others = {run.key: run.seen.at for run in runs if not run.exit}
        boots = {boot.key: boot.noticed_at or 0 for boot in self.all(Boot)}
        for times, most, since in (
            (ended, MAX_ENDED, now - KEEP_ENDED_S),
            (others, MAX_NOT_ENDED, now - KEEP_NOT_ENDED_S),
            (boots, MAX_BOOTS, 0),
        ):
            for rank, key in enumerate(sorted(times, key=times.__getitem__, reverse=True)):
                if rank >= most or times[key] < since:
                    self.remove(key)
