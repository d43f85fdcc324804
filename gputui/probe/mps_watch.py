"""Decides when to survey MPS. A query grows the daemon's log and competes with starting jobs."""

import time
from typing import Any, List, Optional

from . import mps, mps_note, mps_survey
from .child import Child
from .files import Files, Json
from .socket_peers import peers_of

RETRY_S = 15.0
# While there is no sign of MPS. Only a daemon that /proc hides shows by its socket alone.
_SOCKETS_EVERY_S = 4.9
_QUERY_TIMEOUT_S = 1.5
_QUERY_TRIES = 4


def _ask(folder: str, lines: str) -> str:
    for attempt in range(_QUERY_TRIES):
        environment = {mps.PIPE_VARIABLE: folder}
        output = Files().output([mps.CONTROL], lines + "\n", environment, _QUERY_TIMEOUT_S)
        if output is None or mps_survey.is_complete(output):
            break
        time.sleep(0.05 * (attempt + 1))  # the daemon takes one caller at a time
    return output or ""


class MpsWatch:
    def __init__(self, files: Files) -> None:
        self._files = files
        self._child: Optional[Child] = None
        self._surveyed: Any = None
        self._surveying_for = self.refresh_id = -1
        self._retry_at: Optional[float] = None
        self._quiet_until = 0.0
        self.result: Optional[Json] = None

    @property
    def busy(self) -> bool:
        return self._child is not None and self._child.busy

    def ask(self, pids: List[int], context: Any, refresh_id: int) -> None:
        """Starts a survey if the processes, the sockets or `context` have changed."""
        self.collect()
        now = time.monotonic()
        if self.busy or (not pids and refresh_id == self.refresh_id and now < self._quiet_until):
            return
        rows = mps.sockets(self._files)
        self._quiet_until = 0.0 if pids or rows else now + _SOCKETS_EVERY_S
        situation = pids, rows, context, refresh_id, rows and mps_note.text(self._files)
        due = self._retry_at is not None and now > self._retry_at
        if not pids and not rows:
            self.result, self.refresh_id = {"daemons": [], "orphans": []}, refresh_id
        elif situation != self._surveyed or due:
            self._surveying_for = refresh_id
            self._child = Child("gputui-mps", self._survey).ask(pids)
        self._surveyed = situation

    def collect(self) -> None:
        if self._child is None or self._child.busy:
            return
        self.result, self.refresh_id = self._child.answer, self._surveying_for
        self._child.close()
        self._child = None
        again = mps_survey.needs_another_try(self.result)
        self._retry_at = time.monotonic() + RETRY_S if again else None

    def _survey(self, pids: List[int]) -> Json:
        return mps_survey.survey(self._files, pids, _ask, peers_of)
