"""The rate between two looks, for a run that reports too seldom for a command to wait."""

from math import gcd

from gputui.jobs.sharing.meter import is_warming_up
from gputui.model.progress import RunProgress
from gputui.storage.run_rates import RunRates, StoredLook

MAX_APART_S = 1800.0  # the longer it is, the likelier a neighbour has come and gone unseen
_MIN_APART_S = 4.0
_MIN_UNTIMED_REPORTS = 15  # each look may be up to one report late
_TOLERANCE = 0.04


def rate_since_last_look(
    store: RunRates, key: str, company: str, progress: RunProgress, now: float, began_at: float
) -> float | None:
    """Notes where the run is, unless an earlier note still serves. Times are the server's.

    `began_at` is when this gputui first saw the run. What it watches itself is left to the Meter.
    """
    is_timed = progress.stepped_at is not None
    # A file may be buffered, so only a pane is sure to show where the run is now.
    if (
        progress.step is None
        or is_warming_up(progress)
        or not (is_timed or progress.source == "tmux")
    ):
        return None
    new = StoredLook(company, progress.epoch, progress.step, now, progress.stepped_at)
    if (old := store.get_look(key)) and _continues(old, new):
        rate = _rate(old, new) if old.seen_at < began_at else None
        if not rate:
            return None
        # A pause or a neighbour may lie in between, so the rate needs a second source: the log's
        # own times, or else the stretch before this one.
        second = progress.steps_per_s or old.steps_per_s
        if second and abs(second / rate - 1) <= _TOLERANCE:
            return rate
        new = new._replace(steps_per_s=rate)
    store.put_look(key, new)
    return None


def _continues(old: StoredLook, new: StoredLook) -> bool:
    """The end of an epoch may hold a validation."""
    is_recent = 0 <= new.seen_at - old.seen_at <= MAX_APART_S
    return (
        is_recent and (old.company, old.epoch) == (new.company, new.epoch) and old.step <= new.step
    )


def _rate(old: StoredLook, new: StoredLook) -> float | None:
    steps = new.step - old.step
    if old.stepped_at and new.stepped_at and steps:
        seconds = new.stepped_at - old.stepped_at
    else:  # a loop prints steps 10, 20, 30 or steps 1, 11, 21
        steps_per_report = max(gcd(old.step, steps), gcd(old.step - 1, steps))
        has_enough = steps >= _MIN_UNTIMED_REPORTS * steps_per_report
        seconds = new.seen_at - old.seen_at if has_enough else 0.0
    return steps / seconds if steps and seconds >= _MIN_APART_S else None
