"""The rates that the user's runs have had, in one small file for each."""

import hashlib
import json
import math
import time
from pathlib import Path
from typing import Any, NamedTuple

from gputui.storage import json_files
from gputui.storage.atomic import write_atomically

VERSION = 1
MAX_RATES = 2000
_MAX_BYTES = 4096
_REREAD_S = 10.0


class StoredRate(NamedTuple):
    steps_per_s: float
    span_s: float  # the time over which it was measured
    measured_at: float
    run: str  # a digest that stands for the process
    host: str  # a digest too
    total_steps: int | None = None


class StoredLook(NamedTuple):
    """Where a run was. Its times are on the server's clock."""

    company: str  # a digest of the jobs that worked on its GPUs
    epoch: int | None
    step: int
    seen_at: float
    stepped_at: float | None
    steps_per_s: float | None = None  # since the look before, if nothing has confirmed that


def digest(*parts: object) -> str:
    """A short name for these values, from which they cannot be read back."""
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:24]


class RunRates:
    """Rates by digest. With no folder, or one that cannot be written, they last until exit.

    Each has its own file, so that two gputui processes never lose each other's rates.
    """

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self._unsaved: dict[str, StoredRate] = {}
        self._read: dict[str, StoredRate | None] = {}
        self._read_at = time.monotonic()

    def get(self, key: str) -> StoredRate | None:
        """What other processes have written shows within a few seconds."""
        if key in self._unsaved or self._folder is None:
            return self._unsaved.get(key)
        if time.monotonic() - self._read_at > _REREAD_S:
            self._read, self._read_at = {}, time.monotonic()
        if key not in self._read:
            self._read[key] = _rate_in(json_files.load(self._folder / f"{key}.json", _MAX_BYTES))
        return self._read[key]

    def put(self, key: str, rate: StoredRate) -> None:
        self._unsaved.pop(key, None)
        if self._save(key, rate):
            self._read[key] = rate
            return
        self._unsaved[key] = rate
        if len(self._unsaved) > MAX_RATES:
            del self._unsaved[next(iter(self._unsaved))]

    def get_look(self, key: str) -> StoredLook | None:
        return (
            _look_in(json_files.load(self._folder / f"{key}.json", _MAX_BYTES))
            if self._folder
            else None
        )

    def put_look(self, key: str, look: StoredLook) -> None:
        """It serves only a later gputui, so it is dropped if it cannot be stored."""
        self._save(key, look)

    def _save(self, key: str, record: StoredRate | StoredLook) -> bool:
        if self._folder is None:
            return False
        path = self._folder / f"{key}.json"
        version = json_files.load(path, _MAX_BYTES).get("version")
        if isinstance(version, int) and version > VERSION:  # a later release still needs it
            return False
        stored = {"version": VERSION, **record._asdict()}
        try:
            is_new = not path.exists()
            write_atomically(path, json.dumps(stored).encode())
        except OSError:
            return False
        if is_new:
            # A tenth goes at once, so that the next new rates need not sort the folder again.
            json_files.drop_the_oldest(self._folder, MAX_RATES, keep=MAX_RATES - MAX_RATES // 10)
        return True


def _rate_in(stored: dict[str, Any]) -> StoredRate | None:
    try:
        numbers = [float(stored[name]) for name in ("steps_per_s", "span_s", "measured_at")]
        run, host, total = stored["run"], stored["host"], stored["total_steps"]
    except (KeyError, TypeError, ValueError, OverflowError):
        return None
    is_sound = all(1e-9 < number < math.inf for number in numbers) and isinstance(total, int | None)
    if stored.get("version") != VERSION or not is_sound:
        return None
    return StoredRate(numbers[0], numbers[1], numbers[2], str(run), str(host), total)


def _look_in(stored: dict[str, Any]) -> StoredLook | None:
    kinds = str, int | None, int, float | int, float | int | None, float | int | None
    values: list[Any] = [stored.get(name) for name in StoredLook._fields]
    is_sound = all(map(isinstance, values, kinds)) and all(0 <= (v or 0) < 1e18 for v in values[1:])
    return StoredLook(*values) if is_sound and stored.get("version") == VERSION else None
