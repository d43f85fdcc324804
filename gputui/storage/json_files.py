"""Reads and bounds a folder that holds one small JSON file for each record."""

import contextlib
import json
from pathlib import Path
from typing import Any


def load(path: Path, max_bytes: int) -> dict[str, Any]:
    """The object in a file. It is empty if the file is absent or damaged."""
    try:
        with path.open("rb") as file:
            stored = json.loads(file.read(max_bytes))
    except (OSError, ValueError, RecursionError):
        return {}
    return stored if isinstance(stored, dict) else {}


def drop_the_oldest(folder: Path, limit: int, keep: int) -> None:
    """Keeps only the newest `keep` files, once there are more than `limit`."""
    with contextlib.suppress(OSError):  # another gputui may be doing the same
        if len(paths := list(folder.glob("*.json"))) > limit:
            for path in sorted(paths, key=lambda path: path.stat().st_mtime_ns)[:-keep]:
                path.unlink()
