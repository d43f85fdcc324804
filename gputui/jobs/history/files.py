"""Stores each entry of the history in a file of its own, so that two gputui need no lock."""

import contextlib
import json
import os
import time
from enum import StrEnum
from pathlib import Path
from typing import Any

from gputui.jobs.history.entries import Boot, Entry, RememberedRun
from gputui.masking import mask_document, mask_lines
from gputui.model.errors import GputuiError
from gputui.model.wire import Wire
from gputui.monitor.codec import MAX_ITEMS, Codec, Format, Json, Number, Record, RecordList
from gputui.storage.atomic import write_atomically
from gputui.storage.records import unwritable

VERSION = 1
MAX_FILE_BYTES = 1 << 20
_MAX_LINE_CHARACTERS = 500
_TICK_S = 3.0


class _Choice(Codec):
    def __init__(self, choices: type[StrEnum]) -> None:
        self._choices = choices

    def read(self, value: object) -> StrEnum | None:
        return next((choice for choice in self._choices if choice == value), None)


class _Numbers(Codec):
    def read(self, value: object) -> tuple[int, ...] | None:
        if not isinstance(value, list):
            return None
        numbers = map(Number(int, Wire()).read, value[:MAX_ITEMS])
        return tuple(number for number in numbers if number is not None)


class _Records(RecordList):
    def diff(self, old: object, new: tuple[object, ...]) -> list[Json]:
        return [self._item.diff(None, item) for item in new[:MAX_ITEMS]]


class _HistoryFormat(Format):
    def codec(self, value_type: Any, wire: Wire) -> Codec:
        if value_type == tuple[int, ...]:
            return _Numbers()
        if isinstance(value_type, type) and issubclass(value_type, StrEnum):
            return _Choice(value_type)
        return super().codec(value_type, wire)

    def record_list(self, item: Record[Any], key: str) -> Codec:
        return _Records(item, key)


_CODECS: dict[str, Record[Any]] = {
    "run": _HistoryFormat().record(RememberedRun),
    "boot": _HistoryFormat().record(Boot),
}


def _with_masked_lines(value: Any, key: str = "") -> Any:
    """A log's lines are masked together, and before they are cut."""
    if key == "lines":
        return [line[:_MAX_LINE_CHARACTERS] for line in mask_lines(value)]
    if isinstance(value, dict):
        return {name: _with_masked_lines(item, name) for name, item in value.items()}
    return list(map(_with_masked_lines, value)) if isinstance(value, list) else value


def _kind(key: str) -> str:
    return key.partition("-")[0]


class HistoryFiles:
    """With no folder, it stores nothing. It never changes a file of a later version."""

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self._listed_at: float | None = None  # the folder's time when it was last listed
        self._stamps: dict[str, tuple[int, int]] = {}  # of each file when it was read or written

    def changed(self) -> list[Entry]:
        """The entries that have been stored since the last call, except by this object."""
        try:
            if not self._folder or (changed_at := self._folder.stat().st_mtime) == self._listed_at:
                return []
            names = os.listdir(self._folder)
        except OSError:
            return []
        # Another write within the same tick of the disk's clock would leave that time as it is.
        self._listed_at = changed_at if time.time() - changed_at > _TICK_S else None
        keys = (name.removesuffix(".json") for name in names if name.endswith(".json"))
        return list(filter(None, map(self.if_changed, keys)))

    def if_changed(self, key: str) -> Entry | None:
        """The stored entry, if someone else has written it. A damaged file is removed."""
        if not (path := self._path(key)) or _kind(key) not in _CODECS:
            return None
        stamp = _stamp(path)
        if stamp is None or self._stamps.get(key) == stamp:
            return None
        try:
            stored = _load(path)
        except OSError:
            return None
        self._stamps[key] = stamp
        entry: Entry | None = None
        with contextlib.suppress(GputuiError):  # a list is too long to be ours
            if stored.get("version") == VERSION:
                entry = _CODECS[_kind(key)].read(stored.get(_kind(key)))
        if entry and entry.key == key:
            return entry
        self.remove(key)
        return None

    def put(self, entry: Entry) -> None:
        """Raises a GputuiError if it cannot be stored."""
        if not (path := self._path(entry.key)) or _is_of_a_later_version(path):
            return
        kind = _kind(entry.key)
        document = mask_document(_with_masked_lines(_CODECS[kind].diff(None, entry)))
        try:
            write_atomically(path, json.dumps({"version": VERSION, kind: document}).encode())
        except OSError as error:
            raise unwritable(path.parent, error) from error
        if stamp := _stamp(path):
            self._stamps[entry.key] = stamp

    def remove(self, key: str) -> None:
        if (path := self._path(key)) and not _is_of_a_later_version(path):
            with contextlib.suppress(OSError):
                path.unlink()
                self._stamps.pop(key, None)

    def _path(self, key: str) -> Path | None:
        return self._folder / f"{key}.json" if self._folder else None


def _stamp(path: Path) -> tuple[int, int] | None:
    """It changes with each write, because a write makes a new file."""
    with contextlib.suppress(OSError):
        if path.is_file():
            facts = path.stat()
            return facts.st_ino, facts.st_mtime_ns
    return None


def _load(path: Path) -> Json:
    """The object in a file, which is empty if the file is damaged. Raises OSError."""
    with path.open("rb") as file:
        data = file.read(MAX_FILE_BYTES)
    try:
        stored = json.loads(data)
    except (ValueError, RecursionError):
        # Only a later version can have written a file that is too large for this one.
        return {"version": VERSION + 1} if len(data) == MAX_FILE_BYTES else {}
    return stored if isinstance(stored, dict) else {}


def _is_of_a_later_version(path: Path) -> bool:
    with contextlib.suppress(OSError):
        version = _load(path).get("version") if path.is_file() else None
        return isinstance(version, int | float) and version > VERSION
    return False
