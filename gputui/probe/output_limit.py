"""How much of an output is sent: what fits into a sample, and what the run can have written."""

import json
import re
from typing import List, Optional

from .files import Files

MAX_OUTPUT_BYTES = 384 << 10  # of JSON, for the outputs of all runs together
# The first read reaches back past a validation's bar. After it, the client remembers the step.
FIRST_BYTES = 48 << 10
# A later read takes all that is new, but at least and at most this much.
LEAST_BYTES, MOST_BYTES = 4 << 10, 16 << 10
OTHER_FIELDS_BYTES = 250  # of JSON, for all of an output but its path, text, epoch line and steps
_MAX_WRITERS = 512
_MAX_JSON_BYTES = 6  # for one byte of text


def as_text(data: bytes) -> str:
    return data.decode("utf-8", "surrogateescape")


def as_bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def end_within(data: bytes, max_bytes: int) -> bytes:
    """As much of the end of `data` as fits into so many bytes of JSON."""
    while data and len(data) * _MAX_JSON_BYTES > max_bytes:
        size = len(json.dumps(as_text(data)))
        if size <= max_bytes:
            break
        data = data[len(data) - len(data) * max(max_bytes, 0) * 9 // (size * 10) :]
    return data


def bytes_written(files: Files, pids: List[int]) -> Optional[int]:
    """All that these processes and their descendants have written, to whichever file."""
    pids = list(pids)
    for pid in pids:
        children = (files.read(f"/proc/{pid}/task/{pid}/children") or "").split()
        pids += [int(child) for child in children if int(child) not in pids]
        if len(pids) > _MAX_WRITERS:
            return None
    return own_bytes_written(files, pids)


def own_bytes_written(files: Files, pids: List[int]) -> Optional[int]:
    """The same, without their descendants."""
    if len(pids) > _MAX_WRITERS:
        return None
    counts = [re.search(r"wchar: ([0-9]+)", files.read(f"/proc/{pid}/io") or "") for pid in pids]
    return sum(int(count.group(1)) for count in counts if count) if any(counts) else None
