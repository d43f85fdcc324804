"""Decides when to survey MPS. A query grows the daemon's log and competes with starting jobs."""

import os
import subprocess
import time
from functools import partial
from typing import Any, List, Optional

from . import mps
from .child import Child
from .procfs import Files, Json
from .socket_peers import processes_connected_to

_QUERY_TIMEOUT_S = 1.5
_QUERY_TRIES = 4
_RETRY_UNANSWERED_S = 15.0


def _ask_for_clients(pipe_dir: str, server_pid: int) -> Optional[List[int]]:
    for attempt in range(_QUERY_TRIES):
        try:
            result = subprocess.run(
                [mps.CONTROL],
                input=mps.client_query(server_pid).encode() + b"\n",
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env=dict(os.environ, CUDA_MPS_PIPE_DIRECTORY=pipe_dir),
                timeout=_QUERY_TIMEOUT_S,
            )
        except (OSError, ValueError, subprocess.TimeoutExpired):
            return None
        clients = mps.parse_clients(result.stdout.decode("ascii", "replace"))
        if clients is not None:
            return clients
        time.sleep(0.05 * (attempt + 1))  # the daemon takes one caller at a time
    return None


def _survey(files: Files, pids: List[int]) -> Json:
    daemons, rows, unanswered = mps.find_daemons(files, pids), mps.sockets(files), False
    for daemon in daemons:
        folder = daemon["pipe_dir"]
        if folder is None or not os.access(os.fsencode(folder) + b"/control", os.W_OK):
            continue
        served = set(pids)
        for server in daemon["servers"]:
            server["clients"] = _ask_for_clients(folder, server["pid"])
            unanswered = unanswered or server["clients"] is None
            served.update(server["clients"] or ())
        inodes = [row.inode for row in rows if row.pipe_dir == folder and not row.is_listener]
        connected = processes_connected_to(files, inodes)
        daemon["waiting"] = None if connected is None else sorted(set(connected) - served)
    return {"daemons": daemons, "unanswered": unanswered}


class MpsWatch:
    def __init__(self, files: Files) -> None:
        self._files = files
        self._child: Optional[Child] = None
        self._surveyed: Any = None
        self._surveying_for = self.refresh_id = -1
        self._retry_at: Optional[float] = None
        self.daemons: Optional[List[Json]] = None

    @property
    def busy(self) -> bool:
        return self._child is not None and self._child.busy

    def ask(self, pids: List[int], gpu_pids: List[int], refresh_id: int) -> None:
        self.collect()
        if self.busy:
            return
        rows = mps.sockets(self._files)
        if not pids and not rows:
            self.daemons, self.refresh_id, self._surveyed = [], refresh_id, None
            return
        # A waiting job's row outlives it, so its end shows only in /proc.
        waiting = [pid for daemon in self.daemons or () for pid in daemon.get("waiting") or ()]
        ended = any(not self._files.open_files(pid) for pid in waiting)
        situation = pids, rows, gpu_pids, refresh_id
        due = self._retry_at is not None and time.monotonic() > self._retry_at
        if situation != self._surveyed or ended or due:
            self._surveyed, self._surveying_for = situation, refresh_id
            self._child = Child("gputui-mps", partial(_survey, self._files, pids)).ask()

    def collect(self) -> None:
        if self._child is None or self._child.busy:
            return
        answer = self._child.answer or {"daemons": None, "unanswered": True}
        self._child.close()
        self._child = None
        self.daemons, self.refresh_id = answer["daemons"], self._surveying_for
        self._retry_at = time.monotonic() + _RETRY_UNANSWERED_S if answer["unanswered"] else None
