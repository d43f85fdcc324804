"""The children that read the runs' outputs: one for each disk, and one for each tmux server.

So a disk that hangs holds up only the outputs that are on it, and keeps only one process waiting.
"""

import os
import time
import zlib
from typing import Any, Callable, Dict, Iterable, Optional

from .child import Child
from .driver_watch import PROBE_NAME, WAITING_NAME
from .files import Files
from .output_limit import as_bytes
from .patch import difference, patched
from .procfs import ProcessTable, stat_of, uid_of

MAX_CHILDREN = 24  # of each kind
# An idle child stays for a while, since it knows what the last run has left in a log or a pane.
_IDLE_S = 600.0

_AWAITED_S = 1.0
_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 4.0, 30.0

Work = Callable[[Any], Any]


def next_pause(pause_s: float) -> float:
    """The pause between two searches doubles, since a job opens its logs soon after its start."""
    return min(2 * pause_s, _LONGEST_PAUSE_S) or _FIRST_PAUSE_S


def _in_patches(work: Work) -> Work:
    """Wraps a child's work, so that only what has changed goes through the pipes."""
    last = {"question": None, "answer": None}

    def serve(patch: Any) -> Any:
        last["question"] = patched(last["question"], patch) if patch else last["question"]
        before, last["answer"] = last["answer"], work(last["question"])
        return difference(before, last["answer"])

    return serve


class CachingChild:
    """A child that keeps its last answer while it works on the next."""

    def __init__(self, name: str, work: Work) -> None:
        self.child = Child(name, _in_patches(work))
        self.question: Any = None
        self.answer: Any = None
        self.asked_at = time.monotonic()
        self._is_pending = False

    @property
    def is_awaited(self) -> bool:
        """Whether it is at work, and not yet so late that a sample goes out without it."""
        return self.child.busy and self.child.busy_s < _AWAITED_S

    def ask(self, question: Any) -> None:
        patch = None if question is self.question else difference(self.question, question)
        self.question, self.asked_at, self._is_pending = question, time.monotonic(), True
        self.child.ask(patch)

    def collect(self) -> bool:
        """Takes the child's answer. Returns whether one has come since the last call."""
        if not self._is_pending or self.child.busy:
            return False
        self._is_pending = False
        self.answer = None if self.child.closed else patched(self.answer, self.child.answer)
        return True


class ChildPool:
    """The readers of one kind, by the disk or the server that each may have to wait for."""

    def __init__(self, kind: str, new_work: Callable[[], Work], table: ProcessTable) -> None:
        self.by_place: Dict[str, CachingChild] = {}
        self._kind = kind
        self._new_work = new_work
        self._table = table

    def idle(self, place: str) -> Optional[CachingChild]:
        """The reader for this place, if it can take a question now. It is started if need be."""
        reader = self.by_place.get(place)
        if reader is None or reader.child.closed:
            self.by_place.pop(place, None)
            if len(self.by_place) >= MAX_CHILDREN or self.was_left_waiting(place):
                return None
            reader = self.by_place[place] = CachingChild(self._name(place), self._new_work())
        return None if reader.child.busy else reader

    def retire(self, wanted: Iterable[str]) -> None:
        is_crowded = len(self.by_place) >= MAX_CHILDREN
        for place in self.by_place.keys() - wanted:
            reader = self.by_place[place]
            if not reader.child.busy and (
                is_crowded or time.monotonic() - reader.asked_at > _IDLE_S
            ):
                self.by_place.pop(place).child.close()

    def was_left_waiting(self, place: str) -> bool:
        """Whether a reader of an earlier probe still waits for this place, as ours would."""
        files = Files()
        for pid in self._table.named(self._name(place)):
            stat = stat_of(files, pid)
            if stat and stat.state == "D" and uid_of(files, pid) == os.getuid():
                parent = stat_of(files, stat.parent)
                if parent is None or parent.name not in (PROBE_NAME, WAITING_NAME):
                    return True
        return False

    def _name(self, place: str) -> str:
        return f"gputui-{self._kind}-{zlib.crc32(as_bytes(place)) & 0xFFFF:04x}"
