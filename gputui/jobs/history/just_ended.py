"""The runs that have ended while the app was open, which keep a row among the jobs."""

from collections.abc import Mapping

from gputui.jobs.history.run_history import EndedRun, RunHistory
from gputui.jobs.watchlist import Identity, WatchedJob

MAX_ROWS = 10


class JustEnded:
    """Such a run is shown as a marked job that has ended."""

    def __init__(self, history: RunHistory, since: float) -> None:
        self._history = history
        self._since = since
        self._revision: int | None = None
        self._rows: list[tuple[EndedRun, WatchedJob]] = []
        self._removed: set[str] = set()

    def beside(
        self, host: str, marked: Mapping[Identity, WatchedJob]
    ) -> Mapping[Identity, WatchedJob]:
        """The host's marked jobs, and its ended runs of which no process is marked."""
        if self._revision != self._history.revision:
            self._renew()
        rows = {}
        for ended, row in self._rows:
            if ended.host != host or ended.run.key in self._removed:
                continue
            if ended.includes_any(marked):
                self._removed.add(ended.run.key)  # or it would appear when the mark is removed
            else:
                rows[row.job.identity] = row
        return rows | dict(marked) if rows else marked

    def remove(self, watched: WatchedJob) -> None:
        self._removed.update(ended.run.key for ended, row in self._rows if row is watched)

    def _renew(self) -> None:
        self._revision = self._history.revision
        known = {ended.run.key: row for ended, row in self._rows}
        ended = [each for each in self._history.ended() if each.exit.last_seen_at >= self._since]
        self._rows = [(each, known.get(each.run.key) or _row(each)) for each in ended[:MAX_ROWS]]
        self._removed &= {each.run.key for each in ended}


def _row(ended: EndedRun) -> WatchedJob:
    job_exit, boot_id = ended.exit, ended.run.origin.boot_id
    return WatchedJob(ended.host, job_exit.job, boot_id, job_exit.last_seen_at, exit=job_exit)
