"""Has the runs' folders searched for TensorBoard's event files, ever more seldom."""

import time
from typing import Dict, List, Tuple

from . import event_search
from .child_pool import ChildPool, next_pause
from .files import Json
from .procfs import ProcessTable

_PAUSE_FACTOR = 3000  # the least pause after a search, as a multiple of its CPU time
_PROMPT_S = 8.0  # the first pauses, up to this one, are kept whatever a search costs
_LONGEST_PAUSE_S = 300.0


class EventWatch:
    def __init__(self, table: ProcessTable) -> None:
        self._pool = ChildPool("dir", lambda: event_search.search, table)
        self._runs: Dict[str, Json] = {}
        self._schedule: Dict[str, Tuple[float, float]] = {}  # by run: when it is due, and the pause
        self._due_at = 0.0
        self.locations: Dict[str, Json] = {}  # by run

    def assign(self, runs: List[Json]) -> None:
        """`runs` are those that have no event file open."""
        self._runs = {run["run"]: run for run in runs}
        self._schedule = {key: self._schedule.get(key, (0.0, 0.0)) for key in self._runs}
        self.locations = {
            key: location for key, location in self.locations.items() if key in self._runs
        }
        self._due_at = 0.0
        self._pool.retire({run["mount"] for run in runs})

    def advance(self) -> Tuple[bool, bool]:
        """Returns whether an answer is worth waiting for, and whether one has come."""
        has_answer = False
        for searcher in self._pool.by_place.values():
            if searcher.collect() and searcher.answer:
                has_answer = True
                self.locations.update((k, s) for k, s in searcher.answer["locations"].items() if s)
                self._put_off(searcher.question, searcher.answer["cpu_s"] * _PAUSE_FACTOR)
        if time.monotonic() >= self._due_at:
            self._ask()
        return any(searcher.is_awaited for searcher in self._pool.by_place.values()), has_answer

    def _ask(self) -> None:
        now = time.monotonic()
        due: Dict[str, List[Json]] = {}
        for key, (due_at, pause_s) in self._schedule.items():
            if now >= due_at:
                pause_s = next_pause(pause_s)
                self._schedule[key] = now + pause_s, pause_s
                due.setdefault(self._runs[key]["mount"], []).append(self._runs[key])
        for mount, runs in due.items():
            searcher = self._pool.idle(mount)
            if searcher:
                searcher.ask(runs)
        self._due_at = min((at for at, _ in self._schedule.values()), default=float("inf"))

    def _put_off(self, runs: List[Json], pause_s: float) -> None:
        for key in self._schedule.keys() & {run["run"] for run in runs}:
            due_at, usual_s = self._schedule[key]
            if usual_s > _PROMPT_S:
                due_at = max(due_at, time.monotonic() + min(pause_s, _LONGEST_PAUSE_S))
            self._schedule[key] = due_at, usual_s
