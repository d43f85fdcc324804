"""Adds up the rates of the runs on one GPU, or says why that cannot be done."""

from collections.abc import Mapping
from typing import NamedTuple

from gputui.jobs.sharing.company import Card, Identity
from gputui.jobs.sharing.memory import Remembered
from gputui.jobs.sharing.meter import EPOCHS, unit_of
from gputui.model import sharing
from gputui.model.run import Run
from gputui.model.sharing import MPS, Sharing


class KnownRates(NamedTuple):
    """What is known of one run, in steps per second."""

    card: Card  # of its cards, the one with the most tenants
    alone: Remembered | None = None
    now: float | None = None
    other_mode: float | None = None
    # It is worth waiting for its rate, if it reports its steps at most this far apart.
    patience_s: float = 0.0


def sharing_of(
    run: Run, cards: Mapping[Identity, list[Card]], rates: Mapping[Identity, KnownRates]
) -> Sharing | None:
    """None if the run has its GPUs to itself."""
    own = rates.get(run.identity)
    if own is None or len((card := own.card).tenants) == 1:
        return None
    reason = _why_no_sum(run, card, cards[run.identity], rates)
    all_rates = [] if reason else [rates[tenant.process.identity] for tenant in card.tenants]
    throughput = _sum([(each.now, each.alone) for each in all_rates])
    is_mps = card.mode == MPS
    return Sharing(
        card.mode,
        alone_steps_per_s=own.alone.steps_per_s if own.alone else None,
        time_sliced_steps_per_s=own.other_mode if is_mps else own.now,
        mps_steps_per_s=own.now if is_mps else own.other_mode,
        card_throughput=throughput,
        other_mode_throughput=_sum([(each.other_mode, each.alone) for each in all_rates]),
        no_verdict_reason=reason or (sharing.MEASURING if throughput is None else None),
        alone_borrowed_from=own.alone.borrowed_from if own.alone else None,
        gpu_index=card.gpu_index,
        counts_epochs=unit_of(run) == EPOCHS,
        counts_samples=bool(run.progress and run.progress.counts_samples),
        neighbours=len(card.tenants) - 1,
    )


def _why_no_sum(
    run: Run, card: Card, cards: list[Card], rates: Mapping[Identity, KnownRates]
) -> str | None:
    runs = [tenant.run for tenant in card.tenants if tenant.run]
    here = {tenant.process.identity for tenant in card.tenants}
    if len(runs) < len(card.tenants):
        return sharing.OTHER_USER
    if run.progress is None:
        return sharing.NO_PROGRESS
    if any(other.progress is None for other in runs):
        return sharing.NEIGHBOUR_UNREADABLE
    if any(tenant.process.identity not in here for each in cards for tenant in each.tenants):
        return sharing.SEVERAL_GPUS
    if rates[run.identity].alone is None:
        return sharing.NO_RATE_ALONE
    if any(rates[other.identity].alone is None for other in runs):
        return sharing.NEIGHBOUR_NOT_ALONE
    return None


def _sum(rates: list[tuple[float | None, Remembered | None]]) -> float | None:
    shares = [rate / alone.steps_per_s for rate, alone in rates if rate and alone]
    return round(sum(shares), 3) if rates and len(shares) == len(rates) else None
