"""Remembers how many extra connections helped on the way to a server."""

import contextlib
import hashlib
import json
import time
from pathlib import Path
from typing import Any

from gputui.private_files import open_private
from gputui.transfer.scheduler.autoscaler import MAX_AUTOMATIC

VERSION = 1
MAX_FILES = 256
EXPIRY_S = 30 * 86400
_MAX_BYTES = 4096
# Round trips that differ by more than both of these are on different networks.
_OTHER_FACTOR, _OTHER_S = 2, 0.005


class LinkMemory:
    """One file for each source and target. It is only a hint, so no error in it is reported."""

    def __init__(self, journals: Path | None, ends: object, round_trip_s: float) -> None:
        """`ends` names the source and the target. With no folder for journals, nothing is kept."""
        name = hashlib.sha256(json.dumps(ends).encode()).hexdigest()[:24]
        self._path = journals and journals.with_name(f"{journals.name}-links") / f"{name}.json"
        self._round_trip_s = round_trip_s

    def recall(self) -> int | None:
        """Returns the number of extra connections, unless it is old or from another network."""
        match self._read():
            case {
                "version": version,
                "connections": int(connections),
                "round_trip_s": float(round_trip_s),
                "measured_at": float(measured_at),
            } if version == VERSION and 0 <= connections <= MAX_AUTOMATIC:
                shorter, longer = sorted((round_trip_s, self._round_trip_s))
                is_same_network = longer <= max(_OTHER_FACTOR * shorter, shorter + _OTHER_S)
                if is_same_network and 0 <= time.time() - measured_at < EXPIRY_S:
                    return connections
        return None

    def keep(self, connections: int) -> None:
        match self._read():
            case {"version": int(version)} if version > VERSION:
                return
        if not self._path:
            return
        record = {
            "version": VERSION,
            "connections": connections,
            "round_trip_s": self._round_trip_s,
            "measured_at": time.time(),
        }
        with contextlib.suppress(OSError):
            self._path.parent.mkdir(0o700, parents=True, exist_ok=True)
            # Half a file is no JSON and is ignored, so this needs no rename.
            with open(self._path, "w", opener=open_private) as file:
                json.dump(record, file)
            paths = sorted(self._path.parent.glob("*.json"), key=lambda path: path.stat().st_mtime)
            for path in paths[:-MAX_FILES]:
                path.unlink()

    def _read(self) -> Any:
        with contextlib.suppress(OSError, ValueError, RecursionError):
            if self._path and self._path.is_file():
                with self._path.open("rb") as file:
                    return json.loads(file.read(_MAX_BYTES))
        return None
