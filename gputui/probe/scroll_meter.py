"""Adds up how much has scrolled off a tmux pane's screen, by the size of its history.

tmux drops a tenth of a full history at once, so its size then shows the rows only up to a multiple
of that tenth. They count if the last screen is found again in the history, or if the job has
written too little for more.
"""

import re
from typing import NamedTuple, Optional, Set

# Few rows scroll between two captures that are this close, so a fast pane is counted by those.
_CLOSE_S, _CLOSE_CAPTURES, _CLOSE_EVERY_S = 3.0, 4, 45.0
_FAST_ROWS_PER_S = 20  # up to this pace, the usual captures reach back to the last screen
_MAX_ROWS_BACK = 200
# A loss or a time of day. Rows that differ only in their counts may come again in each pass.
_MEASUREMENT = re.compile(r"[0-9]\.[0-9]+(?![0-9%])|[0-9]:[0-9]{2}:[0-9]{2}")
_MIN_LANDMARKS, _LANDMARK_ROWS = 3, 8
_HISTORY = re.compile("([0-9]+) ([0-9]+) ([1-9][0-9]*)")


class Capture(NamedTuple):
    screen: str
    history: str  # its size, its limit and the pane's height
    rows_back: str = ""  # the end of the history, as `ScrollMeter.rows_back` has asked
    printed_bytes: Optional[int] = None  # all that the job has written, to whichever file


def is_full(history: str) -> bool:
    match = _HISTORY.fullmatch(history)
    return match is not None and int(match[1]) > int(match[2]) - _dropped(int(match[2]))


def _dropped(limit: int) -> int:
    return max(limit // 10, 1)


def ends_in_a_bar(screen: str) -> bool:
    """A bar's own clock shows whether it has started again."""
    return "%|" in screen.rstrip("\n").rpartition("\n")[2]


def _landmarks(screen: str) -> Set[str]:
    """Rows that will not be printed again. The last row may yet be redrawn."""
    last = screen.rsplit("\n", _LANDMARK_ROWS + 2)[-_LANDMARK_ROWS - 2 : -2]
    rows = {tuple(_MEASUREMENT.findall(row)): row for row in last}
    return {row for values, row in rows.items() if values}


class ScrollMeter:
    def __init__(self) -> None:
        self._last = Capture("", "")
        self._landmarks: Set[str] = set()
        self._history_rows: Optional[int] = None
        self._bytes = 0
        self._rows_per_s: Optional[float] = None  # at least
        self._most_rows_back = self._height = 0
        self._writes_little = False  # so that its bytes have proven the rows
        self._is_sure = True
        self._since_close_s = _CLOSE_EVERY_S
        self._close_captures = 0  # in a row

    @property
    def needs_a_close_capture(self) -> bool:
        if not self._most_rows_back or ends_in_a_bar(self._last.screen):
            return False
        if self._is_sure:
            is_fast = (self._rows_per_s or 0) > _FAST_ROWS_PER_S
            return is_fast and 0 < self._close_captures < _CLOSE_CAPTURES
        return self._since_close_s >= _CLOSE_EVERY_S

    def rows_back(self, since_s: float) -> int:
        """How much of the history the next capture needs, to hold the last screen."""
        if self._writes_little or len(self._landmarks) < _MIN_LANDMARKS:
            return 0
        if self._rows_per_s is None or (since_s <= _CLOSE_S and not self._is_sure):
            return self._most_rows_back
        rows = self._rows_per_s * since_s
        needed = max(int(1.25 * rows) + _LANDMARK_ROWS + 4 - self._height, 0)
        return 0 if rows > self._most_rows_back else min(needed, self._most_rows_back)

    def update(self, capture: Capture, since_s: float) -> Optional[int]:
        """Returns the sum so far, or None if it cannot be known for these `since_s`."""
        match = _HISTORY.fullmatch(capture.history)
        if not match:
            return None
        size, limit, height = map(int, match.groups())
        before, self._history_rows = self._history_rows, size
        dropped, may_drop = _dropped(limit), is_full(capture.history)
        if before is None:
            self._is_sure = not may_drop
        else:
            rows = (size - before) % dropped if may_drop and size < before else size - before
            row_bytes = len(capture.screen.encode(errors="replace")) / max(height - 1, 1)
            least, most = rows / 2 * row_bytes, (rows + dropped / 2) * row_bytes
            self._writes_little = self._has_printed(capture, least, most)
            self._is_sure = rows >= 0 and (
                not may_drop or self._writes_little or self._finds_last_screen(capture)
            )
            self._bytes += int(max(rows, 0) * row_bytes)
            self._rows_per_s = max(rows, 0) / max(since_s, 0.5)
            self._close_captures = self._close_captures + 1 if since_s <= _CLOSE_S else 0
            self._since_close_s = 0.0 if self._close_captures else self._since_close_s + since_s
        self._most_rows_back = max(min(dropped - height, _MAX_ROWS_BACK), 1) if may_drop else 0
        self._height = height
        is_needed = may_drop and not ends_in_a_bar(capture.screen)
        self._landmarks = _landmarks(capture.screen) if is_needed else set()
        self._last = capture._replace(rows_back="")
        return self._bytes if self._is_sure or before is None else None

    def _finds_last_screen(self, capture: Capture) -> bool:
        text = capture.rows_back + capture.screen
        found = [row for row in self._landmarks if row in text]
        return len(found) >= max(0.8 * len(self._landmarks), _MIN_LANDMARKS)

    def _has_printed(self, capture: Capture, least: float, most: float) -> bool:
        """Less than `least` would show that some other process prints the rows."""
        before, now = self._last.printed_bytes, capture.printed_bytes
        return before is not None and now is not None and least <= now - before < most
