"""Which measured rates are worth keeping, and which of them apply to a run."""

from collections.abc import Sequence
from typing import NamedTuple

from gputui.jobs.sharing.looks import rate_since_last_look
from gputui.jobs.sharing.meter import Rate, unit_of
from gputui.jobs.sharing.workload import Workload, workload_of
from gputui.model.gpu import Process
from gputui.model.run import Run
from gputui.model.sharing import ALONE, ALONE_UNDER_MPS, BETWEEN_LOOKS, OTHER_HOST, SIMILAR_COMMAND
from gputui.storage.run_rates import RunRates, StoredRate, digest

_TRUSTED_SPAN_S = 30.0  # a rate that was measured for this long replaces any other
_SAVE_EVERY_S = 600.0
_CHANGED = 0.05
_UNWATCHED_SPAN_S = 1.0  # less than that of any rate that was watched, which thus replaces it


class Situation(NamedTuple):
    """All that a run's rate depends on, apart from the mode."""

    host: str
    run: Run
    models: tuple[str, ...]  # of the GPUs that it works on
    neighbours: Sequence[Process] = ()
    threads_pct: float | None = None  # the limit that MPS sets


class Remembered(NamedTuple):
    steps_per_s: float
    borrowed_from: str | None
    measured_at: float
    is_trusted: bool  # it was measured for long enough to have outlasted a warm-up


class RateMemory:
    """Keeps each rate twice: for the exact command on its host, and for all similar ones."""

    def __init__(self, store: RunRates) -> None:
        self._store = store

    def remember(self, situation: Situation, mode: str, rate: Rate, now: float) -> None:
        run, total = _run_digest(situation), _total_steps(situation)
        new = StoredRate(rate.steps_per_s, rate.span_s, now, run, digest(situation.host), total)
        for key in _keys(situation, mode):
            if (old := self._store.get(key)) is None or _replaces(new, old, mode):
                self._store.put(key, new)

    def between_looks(
        self, situation: Situation, company: object, now: float, began_at: float
    ) -> Rate | None:
        """The rate since an earlier gputui saw the run in the same company."""
        if (progress := situation.run.progress) is None:
            return None
        key, same = digest("look", _run_digest(situation)), digest(company, progress.total_steps)
        rate = rate_since_last_look(self._store, key, same, progress, now, began_at)
        return Rate(rate, _UNWATCHED_SPAN_S) if rate else None

    def recall(self, situation: Situation, mode: str) -> Remembered | None:
        workload, progress = _workload(situation.run.process), situation.run.progress
        for is_similar, key in enumerate(_keys(situation, mode)):
            if (stored := self._store.get(key)) is None:
                continue
            # The same command with another number of steps has read another batch size or other
            # data from a file or a variable. An option for the length changes only a run's total.
            has_epochs = progress is not None and progress.epoch is not None
            may_differ = is_similar and workload and workload.sets_its_length and not has_epochs
            if not may_differ and _differ(stored.total_steps, _total_steps(situation)):
                continue
            source = SIMILAR_COMMAND if stored.host == digest(situation.host) else OTHER_HOST
            own = BETWEEN_LOOKS if stored.span_s <= _UNWATCHED_SPAN_S else None
            borrowed_from = source if is_similar else own
            is_trusted = stored.span_s >= _TRUSTED_SPAN_S
            return Remembered(stored.steps_per_s, borrowed_from, stored.measured_at, is_trusted)
        return None

    def rate_alone(self, situation: Situation) -> Remembered | None:
        """A lone client of MPS stands in last, because it may have had a limit of its own."""
        alone = Situation(situation.host, situation.run, situation.models)
        if found := self.recall(alone, ALONE):
            return found
        found = self.recall(alone, ALONE_UNDER_MPS)
        return found and found._replace(borrowed_from=ALONE_UNDER_MPS)


def _workload(process: Process) -> Workload | None:
    return workload_of(process.command, process.cwd)


def _total_steps(situation: Situation) -> int | None:
    return situation.run.progress.total_steps if situation.run.progress else None


def _run_digest(situation: Situation) -> str:
    return digest(situation.host, situation.run.process.stored_identity)


def _keys(situation: Situation, mode: str) -> list[str]:
    """The key for this very command, and then the one for similar commands."""
    host, run = situation.host, situation.run
    # A neighbour, or the run itself, whose command says nothing is known only as that process.
    neighbours = sorted(
        other.similar if (other := _workload(each)) else (host, each.stored_identity)
        for each in situation.neighbours
    )
    common = mode, situation.models, neighbours, situation.threads_pct, unit_of(run)
    if (workload := _workload(run.process)) is None:
        return [digest(*common, _run_digest(situation))]
    return [digest(*common, host, workload.exact), digest(*common, workload.similar)]


def _differ(total: int | None, other: int | None) -> bool:
    """Samplers that fill batches by length make a few more steps in one epoch than in another."""
    return total is not None and other is not None and abs(total - other) > 0.05 * total


def _replaces(new: StoredRate, old: StoredRate, mode: str) -> bool:
    """It says no to most small refinements, so that the disk is seldom written."""
    change = new.steps_per_s / old.steps_per_s - 1
    is_due = abs(new.measured_at - old.measured_at) > _SAVE_EVERY_S
    is_longer = new.span_s >= (1.5 if abs(change) > 0.01 else 3) * old.span_s
    if is_longer or old.span_s < _TRUSTED_SPAN_S <= new.span_s:
        return True
    if not is_due and new.measured_at - new.span_s < old.measured_at:
        # The two overlap, so this refines the old one, or a twin is measured at the same time.
        return new.run == old.run and abs(change) > _CHANGED
    # A warm-up or a pause can only make a run alone look slower than it is.
    if _differ(old.total_steps, new.total_steps) or (mode == ALONE and change > _CHANGED):
        return True
    is_retry = mode == ALONE and new.run == old.run
    needed_s = _TRUSTED_SPAN_S if is_retry else min(old.span_s / 2, _TRUSTED_SPAN_S)
    return new.span_s >= needed_s and (is_due or abs(change) > _CHANGED)
