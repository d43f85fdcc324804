"""Reads a probe's lines, and keeps what one host can cost the others within limits."""

import json
import time

from gputui.model.errors import ErrorCode, GputuiError
from gputui.model.sample import Sample
from gputui.monitor.codec import Json, check_limit
from gputui.monitor.decode import decode
from gputui.monitor.decode_cache import DecodeCache
from gputui.monitor.source import SamplingControl
from gputui.probe.patch import MAX_PATCH_BYTES, patched

MAX_LINE_BYTES = 2 << 20
MAX_OBJECTS = 20_000


class _TokenBucket:
    """A rate limit. Spending beyond it raises a GputuiError."""

    def __init__(self, what: str, per_s: float, burst: float) -> None:
        self._what = what
        self._per_s = per_s
        self._left = self._burst = burst
        self._counted_at = time.monotonic()

    def spend(self, amount: float) -> None:
        before, self._counted_at = self._counted_at, time.monotonic()
        earned = (self._counted_at - before) * self._per_s
        self._left = min(self._left + earned, self._burst) - amount
        if self._left < 0:
            raise GputuiError(ErrorCode.BAD_DATA, detail=f"{self._what}: > {self._per_s:.0f}/s")


def _parsed(line: bytes) -> Json:
    objects = 0

    def counted(value: Json) -> Json:
        nonlocal objects
        check_limit(objects := objects + 1, MAX_OBJECTS, "objects")
        return value

    may_have_too_many = line.count(b"{") > MAX_OBJECTS
    message: Json = json.loads(line, object_hook=counted if may_have_too_many else None)
    return message


class LineReader:
    def __init__(self, control: SamplingControl) -> None:
        self._control = control
        self._answered_id = control.refresh_id
        self._message: object = None
        self._patch_bytes = self._patches = 0
        self._cache = DecodeCache()
        # Each burst allows for what piles up while a link stalls.
        self._bytes = _TokenBucket("bytes", 1_000_000, 4 * MAX_LINE_BYTES)
        self._lines = _TokenBucket("lines", 100, 2000)
        self._samples = _TokenBucket("samples", 4, 100)

    def read(self, line: bytes, now: float) -> Sample | None:
        """The Sample in a line. None for noise: stderr, or a job of the user's login script."""
        self._bytes.spend(len(line))
        self._lines.spend(1)
        if not line.startswith(b"{"):
            return None
        # A sample that was requested does not count towards the rate limit.
        if self._answered_id < self._control.refresh_id:
            self._answered_id += 1
        else:
            self._samples.spend(1)
        try:
            return decode(self._full_message(line), now, self._cache)
        except (ValueError, RecursionError):
            raise GputuiError(ErrorCode.BAD_DATA, detail="not JSON of ours") from None

    def _full_message(self, line: bytes) -> object:
        message = _parsed(line)
        if "patch" in message:
            self._patches += 1
            if message.get("number") != self._patches:
                raise GputuiError(ErrorCode.BAD_DATA, detail="a line is missing")
            self._patch_bytes += len(line)
            check_limit(self._patch_bytes, MAX_PATCH_BYTES, "bytes of patches")
            self._message = patched(self._message, message["patch"])
        else:
            self._message, self._patch_bytes, self._patches = message, 0, 0
        return self._message
