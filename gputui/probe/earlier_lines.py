"""Finds the few lines further back in a log that explain its end. The client reads them."""

import os
import re
from typing import Optional

LINE_BYTES = 300
_BLOCK_BYTES = 1 << 20
_EPOCH = re.compile(rb"\bepoch\W{0,3}[0-9]")
_EPOCH_ZERO = re.compile(rb"epoch\W{0,3}0+ ?(?:/|of )"), re.compile(rb"\[0+/[0-9]+\] ?\[")
_BAR_START = b"[00:00<?"  # tqdm's first drawing
_BAR_BYTES = 8 << 20  # what tqdm draws in three hours, at most
_BEFORE_BAR_BYTES = 2048


def _line_at(data: bytes, at: int) -> bytes:
    before = re.split(rb"[\r\n]", data[max(at - LINE_BYTES // 2, 0) : at])[-1]
    return before + data[at : at + LINE_BYTES // 2].splitlines()[0]


def last_epoch_line(descriptor: int, start: int, end: int) -> Optional[bytes]:
    """The last line that begins between these offsets, and names an epoch."""
    while end > start:
        first = max(end - _BLOCK_BYTES, start)
        data = os.pread(descriptor, end - first + LINE_BYTES, first)
        lower, at = data.lower(), end - first + len(b"epoch") - 1
        for _ in range(100):
            at = lower.rfind(b"epoch", 0, at)
            if at < 0:
                break
            if _EPOCH.match(lower, at):
                return _line_at(data, at)
        end = first
    return None


def epoch_zero_line(data: bytes) -> bytes:
    """The first line that may name epoch 0 and a total. It is empty if there is none."""
    lower = data.lower()
    match = _EPOCH_ZERO[0].search(lower) or _EPOCH_ZERO[1].search(lower)
    return _line_at(data, match.start()) if match else b""


def before_the_bar(descriptor: int, start: int, end: int) -> bytes:
    """What was printed just before the bar that is drawn at `end` began.

    It is empty if an epoch has been named since then, which shows better whose bar it is.
    """
    earliest = max(end - _BAR_BYTES, start)
    for stop in range(end, earliest, -_BLOCK_BYTES):
        first = max(stop - _BLOCK_BYTES, earliest)
        at = os.pread(descriptor, stop - first + len(_BAR_START), first).rfind(_BAR_START)
        if at >= 0:
            began = first + at
            if last_epoch_line(descriptor, began, end):
                break
            size = min(began - start, _BEFORE_BAR_BYTES)
            data = os.pread(descriptor, size, began - size)
            # The first line may be cut, so the run's very first line gets one before it.
            return b"\n" * (size < _BEFORE_BAR_BYTES) + data[: data.rfind(b"\r") + 1]
    return b""
