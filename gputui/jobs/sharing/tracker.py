"""The Fleet's annotator that measures each run's rate and sets `Run.sharing`."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from gputui.jobs.sharing.company import Card, Identity, cards_by_run, gpus_are_current
from gputui.jobs.sharing.memory import RateMemory, Remembered, Situation
from gputui.jobs.sharing.meter import MIN_SPAN_S, Meter, Rate, unit_of
from gputui.jobs.sharing.verdict import KnownRates, sharing_of
from gputui.model.gpu import Process
from gputui.model.run import Run
from gputui.model.sample import Sample
from gputui.model.sharing import ALONE, ALONE_UNDER_MPS, MPS, OTHER_HOST, TIME_SLICED, Sharing
from gputui.probe.intervals import PANES_EVERY_S
from gputui.storage.run_rates import RunRates

_MAX_GAP_S = 15.0  # between two Samples. In a longer one, a neighbour could come and go unseen
_MAX_METERS = 4  # for each run, so that a neighbour who works on and off does not void them
_EARLY_S = 0.25  # a step that was made this long before the first Sample still counts
_FIRST_PAUSE_S = 120.0  # until it is known how often a run reports a step
_LATE_S = 2.0  # by which a look at an output may come after its time
# A command waits only for a run that reports a step this often. A verdict is worth a longer wait.
_QUICK_S, _WORTH_A_VERDICT_S = 4.0, 8.0
_SEEDED_SPAN_S = 3600.0
_RECALL_EVERY_S = 5.0  # while a run's own figures stay, because another may have been measured


@dataclass(slots=True)
class _Watched:
    """What is kept of one run from Sample to Sample."""

    first_seen_at: float
    company: object = None  # None while it cannot be measured
    meters: dict[object, Meter] = field(default_factory=dict)  # by company, the latest last
    stepped_at: float | None = None
    gaps_s: list[float] = field(default_factory=list)  # between its last few reports of a step
    awaits_rate: bool = False
    known: KnownRates | None = None
    known_for: object = None  # all that `known` was worked out from, but for the stored rates
    sharing: Sharing | None = None
    _latest: tuple[Run, Run] | None = None  # as it was given, and as it was returned

    def annotated(self, run: Run) -> Run:
        latest = self._latest
        if not (latest and latest[0] is run and latest[1].sharing is self.sharing):
            latest = self._latest = run, replace(run, sharing=self.sharing)
        return latest[1]

    def is_stepping(self, run: Run, now: float, look_s: float) -> bool:
        """Whether it makes steps, and is not in a validation, a checkpoint or a stall."""
        if run.progress is None or (at := run.progress.stepped_at) is None:
            return False
        if self.stepped_at is not None and at > self.stepped_at:
            self.gaps_s = [*self.gaps_s[-8:], at - self.stepped_at]
        self.stepped_at = at
        usual_s = sorted(self.gaps_s)[len(self.gaps_s) // 2] if self.gaps_s else _FIRST_PAUSE_S
        return now - at <= max(3 * usual_s, look_s + _LATE_S)

    def is_quicker(self, seconds: float, now: float) -> bool:
        """Whether it may be reporting a step at least this often."""
        # A step has no known time if other lines had followed it before the first look.
        quiet_s = now - (self.stepped_at or self.first_seen_at)
        return max(quiet_s, min(self.gaps_s, default=0.0)) < seconds

    def meter(self, company: object) -> Meter:
        meter = self.meters[company] = self.meters.pop(company, Meter())
        if len(self.meters) > _MAX_METERS:
            del self.meters[next(iter(self.meters))]
        return meter


class SharingTracker:
    """A rate counts only over steps during which the same jobs worked on the run's GPUs."""

    def __init__(self, store: RunRates) -> None:
        self._memory = RateMemory(store)
        self._hosts: dict[str, tuple[float, dict[Identity, _Watched]]] = {}
        self._idle_inputs: dict[str, object] = {}

    def seed(
        self,
        machine: str,
        process: Process,
        gpu_names: Sequence[str],
        mode: str,
        steps_per_s: float,
        *,
        beside: Sequence[Process] = (),
        at: float,
    ) -> None:
        """Remembers a rate as if it had been measured at that time, for the demo.

        `machine` is the host's own name. Of the processes, only the command and the folder matter.
        """
        situation = Situation(machine, Run(process), tuple(sorted(gpu_names)), beside)
        self._memory.remember(situation, mode, Rate(steps_per_s, _SEEDED_SPAN_S), at)

    def awaits_rate(self, host: str) -> bool:
        """Whether a few more seconds of watching may give a run a rate that it lacks."""
        _seen_at, watched = self._hosts.get(host, (None, {}))
        return any(state.awaits_rate for state in watched.values())

    def annotate(self, host: str, sample: Sample) -> Sample:
        if not sample.runs or (now := sample.server_time) is None:
            self._hosts.pop(host, None)
            self._idle_inputs.pop(host, None)
            return sample
        seen_at, before = self._hosts.get(host, (None, {}))
        watched = {run.identity: before.get(run.identity) or _Watched(now) for run in sample.runs}
        self._hosts[host] = now, watched
        before_inputs, inputs = self._idle_inputs.get(host), _idle_inputs(sample, now)
        self._idle_inputs[host] = inputs
        if inputs is None or inputs != before_inputs:
            self._update(host, sample, now, seen_at, has_news=watched.keys() != before.keys())
        return replace(sample, runs=tuple(watched[r.identity].annotated(r) for r in sample.runs))

    def _update(
        self, host: str, sample: Sample, now: float, seen_at: float | None, *, has_news: bool
    ) -> None:
        """Measures each run, and works out its Sharing."""
        watched, runs = self._hosts[host][1], sample.runs or ()
        look_s = _look_s(now - (seen_at or now))
        stepping = {
            run.identity for run in runs if watched[run.identity].is_stepping(run, now, look_s)
        }
        cards = cards_by_run(sample, stepping) if gpus_are_current(sample) else {}
        rates = {}
        for run in runs:
            state, own = watched[run.identity], cards.get(run.identity)
            if not own or seen_at is None or not 0 <= now - seen_at <= _MAX_GAP_S:
                state.company = None
            known = state.known
            if own:
                company = unit_of(run), *(card.key for card in own)
                since = now - _EARLY_S * (seen_at is None)
                rate = _measure(run, own, company, state, stepping, since, look_s)
                inputs = company, rate, run.progress, now // _RECALL_EVERY_S
                if known is None or inputs != state.known_for:
                    # A machine may have several aliases, and an alias may lead to several machines.
                    card, situation = _situation(sample.machine.hostname or host, run, own)
                    rate = rate or self._memory.between_looks(
                        situation, company, now, state.first_seen_at
                    )
                    known = self._rates(card, situation, rate, sample.taken_at)
                rates[run.identity], state.known_for = known, inputs
            has_news |= rates.get(run.identity) is not state.known
            state.known = known = rates.get(run.identity)
            state.awaits_rate = bool(
                known and run.progress and state.is_quicker(known.patience_s, now)
            )
        for run in runs if has_news else ():
            watched[run.identity].sharing = sharing_of(run, cards, rates)

    def _rates(
        self, card: Card, situation: Situation, measured: Rate | None, now: float
    ) -> KnownRates:
        """Remembers what has been measured, and recalls the rest."""
        if measured and not card.is_mixed:
            self._memory.remember(situation, card.mode, measured, now)
        patience_s = 0.0 if measured and measured.is_settled else _QUICK_S
        earlier = None if card.is_mixed else self._memory.recall(situation, card.mode)
        if card.mode in (ALONE, ALONE_UNDER_MPS):
            is_known = earlier and earlier.is_trusted and not earlier.borrowed_from
            return KnownRates(card, patience_s=0.0 if is_known else patience_s)
        rate = measured.steps_per_s if measured else None
        is_watched = measured is not None and measured.span_s >= MIN_SPAN_S
        if not is_watched and earlier and _is_since_start(earlier, card, now):
            rate = earlier.steps_per_s  # an earlier gputui has measured these very runs together
        other_mode = TIME_SLICED if card.mode == MPS else MPS
        other = self._memory.recall(situation._replace(threads_pct=None), other_mode)
        alone = self._memory.rate_alone(situation)
        if rate is None and alone and all(tenant.run for tenant in card.tenants):
            patience_s = _WORTH_A_VERDICT_S
        return KnownRates(card, alone, rate, other.steps_per_s if other else None, patience_s)


def _idle_inputs(sample: Sample, now: float) -> object:
    """What the Sharing of runs that show no steps depends on. None if one of them shows steps."""
    runs = sample.runs or ()
    if any(run.progress for run in runs):
        return None
    jobs = [
        (gpu.index, job.pid, job.kind, job.is_active, job.stall)
        for gpu in sample.working_gpus
        for job in gpu.processes or ()
    ]
    identities = [run.identity for run in runs]
    return identities, jobs, sample.mps, gpus_are_current(sample), now // _RECALL_EVERY_S


def _look_s(sample_s: float) -> float:
    """The time from one look at a pane to the next. The probe looks only during a sample."""
    return math.ceil(PANES_EVERY_S / sample_s) * sample_s if sample_s > 0 else PANES_EVERY_S


def _situation(machine: str, run: Run, cards: list[Card]) -> tuple[Card, Situation]:
    """The run's card with the most tenants, and all that its rate depends on."""
    card = max(cards, key=lambda card: len(card.tenants))
    others = {t.process.identity: t.process for each in cards for t in each.tenants}
    del others[run.identity]
    models = tuple(sorted(each.model for each in cards))
    return card, Situation(machine, run, models, list(others.values()), card.threads_pct)


def _is_since_start(earlier: Remembered, card: Card, now: float) -> bool:
    """Whether it was measured on this host after the last of the card's tenants had started."""
    began_at = now - min(tenant.process.running_s or 0 for tenant in card.tenants)
    return earlier.measured_at > began_at and earlier.borrowed_from != OTHER_HOST


def _measure(
    run: Run,
    cards: list[Card],
    company: object,
    state: _Watched,
    stepping: set[Identity],
    since: float,
    look_s: float,
) -> Rate | None:
    if run.progress is None:
        state.company = None
        return None
    meter = state.meter(company)
    if company != state.company:
        state.company = company
        meter.restart(since)
    neighbours = (t.run for card in cards for t in card.tenants if t.run and t.run is not run)
    if any(other.progress and other.identity not in stepping for other in neighbours):
        state.company = None  # the run is faster for as long as its neighbour pauses
    else:
        meter.add(run.progress, look_s)
    return meter.rate
