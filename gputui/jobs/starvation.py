"""The Fleet's annotator that notices a run whose GPU waits for its data loaders or its disk."""

from collections import deque
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from gputui.jobs.sharing.company import Card, Identity, cards_by_run, gpus_are_current
from gputui.model.progress import RunProgress
from gputui.model.run import Run
from gputui.model.sample import Sample
from gputui.model.starvation import Loaders, Starvation

SPAN_S = 30.0
# Without steps to go by, only their length tells a validation or a start-up from training.
SPAN_WITHOUT_STEPS_S = 300.0
_IDLE_PCT = 40
_SATURATED_SHARE = 0.6  # of the span. The probe sees a wait for the disk only as it looks
_MAX_GAP_S = 15.0
_MAX_MOMENTS, _MAX_STRETCHES, _PACE_STRETCHES = 2000, 200, 15


class _Moment(NamedTuple):
    at: float  # on the server's clock
    seconds: float  # since the Sample before
    idle_pct: float
    loaders: Loaders
    host_cpu_pct: float | None

    @property
    def is_saturated(self) -> bool:
        # The loaders of a job that its GPU holds back sleep until their queue has room.
        flat_out = self.loaders.busy + self.loaders.on_disk
        return flat_out > 0 and 3 * flat_out >= 2 * self.loaders.working


class _Stretch(NamedTuple):
    """The time from one report of a step to the next."""

    step_s: float
    moments: list[_Moment]


class _Watched:
    """One run's recent moments."""

    def __init__(self, *, has_steps: bool) -> None:
        self.has_steps = has_steps
        self.starvation: Starvation | None = None
        self._open: deque[_Moment] = deque(maxlen=_MAX_MOMENTS)  # since the latest step
        self._stretches: deque[_Stretch] = deque(maxlen=_MAX_STRETCHES)
        self._last: RunProgress | None = None

    def add(self, moment: _Moment, progress: RunProgress | None) -> None:
        self._open.append(moment)
        if progress is None:
            recent = _latest(self._open, SPAN_WITHOUT_STEPS_S)
            # A job that never uses its GPU is still preparing its data.
            has_begun = sum(each.idle_pct < 100 for each in recent) >= len(recent) / 10
            self.starvation = _judge(recent, SPAN_WITHOUT_STEPS_S) if has_begun else None
        elif progress.stepped_at and progress.steps_seen != (self._last and self._last.steps_seen):
            self._close_stretch(progress, progress.stepped_at)
            self.starvation = _judge(self._training(), SPAN_S)
        elif moment.at - self._open[0].at > 2 * SPAN_WITHOUT_STEPS_S:
            self.starvation = None  # whatever it does now, it does not train

    def _close_stretch(self, progress: RunProgress, stepped_at: float) -> None:
        last, self._last, moments = self._last, progress, []
        while self._open and self._open[0].at <= stepped_at:
            moments.append(self._open.popleft())
        if last and last.stepped_at and last.counted_since == progress.counted_since:
            steps = (progress.steps_seen or 0) - (last.steps_seen or 0)
            if steps > 0:
                self._stretches.append(_Stretch((stepped_at - last.stepped_at) / steps, moments))

    def _training(self) -> list[_Moment]:
        """The recent moments, without the slow stretches that hold a validation or a checkpoint."""
        recent = list(self._stretches)
        if len(recent) < 3:
            return []
        # The pace of the last stretches counts, because a run slows down when it begins to starve.
        paces = sorted(each.step_s for each in recent[-_PACE_STRETCHES:])
        kept = [
            each.moments for each in recent if each.step_s <= 1.5 * paces[(len(paces) - 1) // 3]
        ]
        least_s = sum(moment.seconds for moments in kept[-3:] for moment in moments)
        return _latest((moment for moments in kept for moment in moments), max(2 * SPAN_S, least_s))


def _latest(moments: Iterable[_Moment], span_s: float) -> list[_Moment]:
    recent = []
    for moment in reversed(list(moments)):
        recent.append(moment)
        if (span_s := span_s - moment.seconds) <= 0:
            break
    return recent


def _judge(moments: list[_Moment], needed_s: float) -> Starvation | None:
    span_s = sum(each.seconds for each in moments)
    if span_s < needed_s:
        return None
    idle_pct = sum(each.idle_pct * each.seconds for each in moments) / span_s
    saturated = [each for each in moments if each.is_saturated]
    if idle_pct < _IDLE_PCT or sum(each.seconds for each in saturated) < _SATURATED_SHARE * span_s:
        return None
    counts = [(m.loaders.working, m.loaders.busy, m.loaders.on_disk) for m in saturated]
    cpu = [each.host_cpu_pct for each in moments if each.host_cpu_pct is not None]
    return Starvation(
        round(span_s),
        round(idle_pct),
        Loaders(*max(counts, key=counts.count)),
        round(sum(cpu) / len(cpu)) if cpu else None,
    )


class StarvationTracker:
    """Sets `Run.starvation`. A GPU's utilization is a run's own only while it has no neighbour."""

    def __init__(self) -> None:
        self._hosts: dict[str, tuple[float, dict[Identity, _Watched]]] = {}

    def annotate(self, host: str, sample: Sample) -> Sample:
        seen_at, before = self._hosts.pop(host, (sample.taken_at, {}))
        seconds = sample.taken_at - seen_at
        if not sample.runs or not gpus_are_current(sample) or not 0 <= seconds <= _MAX_GAP_S:
            return sample
        watched: dict[Identity, _Watched] = {}
        self._hosts[host] = sample.taken_at, watched
        if not before and not any(job.loaders for gpu in sample.working_gpus for job in gpu.jobs):
            return sample
        cards = cards_by_run(sample, {run.identity for run in sample.runs if run.progress})
        runs = []
        for run in sample.runs:
            state = before.get(run.identity)
            if moment := _moment(run, cards.get(run.identity, []), sample, seconds):
                if state is None or state.has_steps != bool(run.progress):
                    state = _Watched(has_steps=bool(run.progress))
                watched[run.identity] = state
                state.add(moment, run.progress)
            runs.append(replace(run, starvation=state.starvation) if moment and state else run)
        return replace(sample, runs=tuple(runs))


def _moment(run: Run, cards: list[Card], sample: Sample, seconds: float) -> _Moment | None:
    """None unless the run has its GPUs to itself, and they report their utilization."""
    indices = {card.gpu_index for card in cards}
    gpus = [gpu for gpu in sample.working_gpus if gpu.index in indices]
    loads = [g.utilization_pct for g in gpus if g.utilization_pct is not None and not g.mig_enabled]
    if not loads or len(loads) < len(gpus) or any(len(card.tenants) > 1 for card in cards):
        return None
    jobs = {job.pid: job for gpu in gpus for job in gpu.jobs if run.includes(job)}.values()
    known = [job.loaders for job in jobs if job.loaders]
    loaders = Loaders(
        sum(each.working for each in known),
        sum(each.busy for each in known),
        sum(each.on_disk for each in known),
    )
    at, idle_pct = sample.server_time or sample.taken_at, 100 - sum(loads) / len(loads)
    return _Moment(at, seconds, idle_pct, loaders, sample.machine.cpu_pct)
