"""Most of a sample is the same as in the last one, so only what has changed is sent.

A patch is `[new value]`, or an object that holds a patch for each changed key or list index.
For the end of a log it may be `[N, more]`: the old text's last N characters, and more.
Patches are numbered from 1 after each whole sample, since a lost one would spoil all that follow.
"""

import json
from typing import Any, Dict, NamedTuple, Optional

from .files import Json

# After this many bytes of patches a whole sample is sent, which bounds the client's copy.
MAX_PATCH_BYTES = 256 << 10
_MIN_OVERLAP = 64
_ENCODER = json.JSONEncoder(separators=(",", ":"), check_circular=False)


class Change(NamedTuple):
    """An earlier value, and the patch that has led from it to the present one."""

    before: Any
    patch: Any


def overlap(old: str, new: str, at_least: int = 1, tries: int = 256) -> int:
    """The length of the longest start of `new` that `old` ends with, or 0 if none is found."""
    ending, end = old[-at_least:], min(len(old), len(new))
    for _ in range(tries):
        end = new.rfind(ending, 0, end) + len(ending)
        if end < len(ending) or not ending:
            break
        if old.endswith(new[:end]):
            return end
        end -= 1
    return 0


def difference(old: Any, new: Any) -> Any:
    """The patch that turns `old` into `new`."""
    if isinstance(new, (int, float)):  # most changes are these
        return [new]
    if isinstance(old, dict) and isinstance(new, dict) and old.keys() == new.keys():
        return {
            key: difference(old[key], value)
            for key, value in new.items()
            if old[key] is not value and old[key] != value
        }
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return {
            str(at): difference(old[at], new[at]) for at in range(len(new)) if old[at] != new[at]
        }
    if isinstance(old, str) and isinstance(new, str) and len(old) > _MIN_OVERLAP:
        kept = overlap(old, new, _MIN_OVERLAP, tries=4)
        return [kept, new[kept:]] if kept else [new]
    return [new]


def patched(old: Any, patch: Any) -> Any:
    """`old` with the patch applied, sharing its unchanged parts. A misfit is a ValueError."""
    if isinstance(patch, list) and len(patch) == 1:
        return patch[0]
    if isinstance(old, str) and isinstance(patch, list) and list(map(type, patch)) == [int, str]:
        return old[max(len(old) - patch[0], 0) :] + patch[1]
    if not (isinstance(patch, dict) and isinstance(old, (dict, list))):
        raise ValueError("not a patch")
    new: Any = old.copy()
    try:
        for key, part in patch.items():
            place = key if isinstance(old, dict) else int(key)
            new[place] = patched(old[place], part)
    except LookupError:
        raise ValueError("not a patch") from None
    return new


def as_line(message: Any) -> bytes:
    return _ENCODER.encode(message).encode() + b"\n"


def _patch_for(last: Json, sample: Json, changes: Dict[str, Optional[Change]]) -> Any:
    known = {key: each.patch for key, each in changes.items() if each and each.before is last[key]}
    return dict(difference(dict(last, **{key: sample[key] for key in known}), sample), **known)


class Encoder:
    def __init__(self) -> None:
        self._last: Optional[Json] = None
        self._patch_bytes = self._patches = 0

    def line(self, sample: Json, **changes: Optional[Change]) -> bytes:
        """The line to send for this sample. No part of `sample` may be changed afterwards.

        `changes` tells how the values under some keys came about, which saves comparing them.
        """
        last, self._last = self._last, sample
        if last is not None:
            self._patches += 1
            line = as_line({"number": self._patches, "patch": _patch_for(last, sample, changes)})
            self._patch_bytes += len(line)
            if self._patch_bytes <= MAX_PATCH_BYTES:
                return line
        self._patch_bytes = self._patches = 0
        return as_line(sample)
