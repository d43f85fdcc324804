"""The jobs that the user has selected with `space`."""

from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

from gputui.jobs.usage import Job
from gputui.model.gpu import Process


class Census(NamedTuple):
    """What has become of the selected jobs."""

    listed: list[Job]  # a job on several GPUs is there once
    hidden: int  # by a filter
    gone: int


class SelectedJobs:
    """A job that has gone stays selected until the user selects again or is told of it.

    Otherwise a key that was meant for it would act on the row under the cursor.
    """

    def __init__(self) -> None:
        self._keys: set[Hashable] = set()
        self.existing: Sequence[Job] = ()  # all jobs, whether or not they are listed

    def __bool__(self) -> bool:
        return bool(self._keys)

    def __contains__(self, job: Job) -> bool:
        return bool(self._keys) and _key(job) in self._keys

    def toggle(self, jobs: Iterable[Job]) -> None:
        """Selects these jobs, or unselects them if all are selected already."""
        keys = {_key(job) for job in jobs if job.process.pid is not None}
        self._keys = self._keys - keys if keys <= self._keys else self._keys | keys
        self.forget_gone()

    def clear(self) -> None:
        self._keys.clear()

    def forget_gone(self) -> None:
        self._keys &= self._existing_keys()

    def forget_ended(self, host: str, processes: Sequence[Process]) -> None:
        ended = {(host, each.identity, is_rank) for each in processes for is_rank in (False, True)}
        if ended & self._keys:
            self._keys -= ended
            self.forget_gone()

    def census(self, listed: Iterable[Job]) -> Census:
        shown = {_key(job): job for job in listed if job in self}
        gone = self._keys - self._existing_keys()
        return Census(list(shown.values()), len(self._keys - gone - set(shown)), len(gone))

    def _existing_keys(self) -> set[Hashable]:
        return {_key(each) for job in self.existing for each in (job, *job.ranks)}


def _key(job: Job) -> Hashable:
    return job.host, job.process.identity, job.is_rank
