"""Has the runs' outputs read every few seconds, and keeps the latest of each."""

from typing import Dict, List, Optional

from .child_pool import CachingChild, ChildPool
from .files import Json
from .log_reader import MOVED
from .pane_reader import READ_AGAIN

_FIRST_HUNG_S, _HUNG_S = 0.8, 5.0  # before and after a disk's first answer


class Readers:
    """Has the locations of one kind read, each by the reader for its disk or its tmux server."""

    def __init__(self, pool: ChildPool, every_s: float) -> None:
        self._pool = pool
        self._every_s = every_s
        self._locations: Dict[str, List[Json]] = {}
        self._due_before = 0.0  # a reader is due if it was last asked before this
        self._began_at = 0.0
        self.has_moved = False

    def assign(self, locations: List[Json]) -> None:
        by_place: Dict[str, List[Json]] = {}
        for location in locations:
            by_place.setdefault(location["disk"], []).append(location)
        for place, assigned in by_place.items():
            if assigned == self._locations.get(place):
                by_place[place] = self._locations[place]
        self._locations = by_place

    def begin_sample(self, now: float, urgent: bool) -> None:
        self._began_at = now
        self._due_before = now if urgent else now - self._every_s
        self._pool.retire(self._locations)

    def advance(self) -> bool:
        """Collects answers, and asks what is due. Returns whether one is worth waiting for."""
        is_waiting = False
        for place, locations in self._locations.items():
            reader = self._pool.by_place.get(place)
            if reader and reader.collect():
                self.has_moved |= any(MOVED in output for output in (reader.answer or {}).values())
            if not reader or reader.question is not locations or self._is_due(reader):
                reader = self._pool.idle(place) or reader
                if reader and not reader.child.busy and not reader.child.closed:
                    reader.ask(locations)
            is_waiting |= bool(reader and reader.is_awaited)
        return is_waiting

    def _is_due(self, reader: CachingChild) -> bool:
        is_wanted = any(output.get(READ_AGAIN) for output in (reader.answer or {}).values())
        return reader.asked_at < (self._began_at if is_wanted else self._due_before)

    def state(self) -> object:
        """A value that changes whenever an `output` may have."""
        readers = map(self._pool.by_place.get, self._locations)
        return [(r.answer, r.child.busy_s, r.child.closed) if r else object() for r in readers]

    def output(self, location: Json) -> Json:
        """What is known of a location. It is empty if there is nothing to tell yet."""
        reader = self._pool.by_place.get(location["disk"])
        if reader is None:
            is_hung = self._pool.was_left_waiting(location["disk"])
            return {"why_unreadable": "hung" if is_hung else "unreadable"}
        output: Optional[Json] = (reader.answer or {}).get(location["key"])
        if reader.child.busy_s > (_FIRST_HUNG_S if output is None else _HUNG_S):
            return {"why_unreadable": "hung"}
        return {"why_unreadable": "unreadable"} if reader.child.closed else output or {}
