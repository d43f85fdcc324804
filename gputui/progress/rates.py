"""Chooses among the rates that a count has: by gputui's clock, by the job's, or as printed."""

from typing import NamedTuple

from gputui.progress.pace import Pace
from gputui.progress.series import Series
from gputui.progress.timing import OWN_CLOCK_S

# With a validation in so many of the last looks at a pane, the others may hide one too.
_LOOKS, _MANY_BREAKS = 7, 3


class Rate(NamedTuple):
    steps_per_s: float | None = None
    is_measured: bool = False  # from recent steps
    is_overall: bool = False  # it includes the pauses, which cannot be told from the steps


def of(series: Series, *, is_in_a_pane: bool) -> Rate:
    watched, printed = series.timing.pace, series.printed_pace
    is_plain = series.reading.clock_s is None and not series.reading.is_bar
    if is_in_a_pane and series.has_validations and is_plain:
        many = min(_MANY_BREAKS, (len(watched.intervals) + 1) // 2)
        if watched.count_pauses(_LOOKS) >= max(many, 1):
            rate = watched.overall_rate()
            return Rate(rate, is_measured=bool(rate), is_overall=True)

    def by(pace: Pace) -> Rate | None:
        if not (rate := pace.rate()):
            return None
        if pace.has_an_unbroken_interval:
            return Rate(rate, is_measured=True)
        # Looks at a pane are so far apart that each interval may hold a validation.
        if is_in_a_pane and (series.has_validations or rate < 0.9 * series.last_bar_steps_per_s):
            return None
        is_borne_out = 0.9 * series.last_bar_steps_per_s < rate < 1.1 * series.last_bar_steps_per_s
        is_overall = any(each.has_break for each in pace.intervals) and not is_borne_out
        return Rate(rate, is_measured=True, is_overall=is_overall)

    if watched.has_an_unbroken_interval and (own := watched.rate(OWN_CLOCK_S)):
        return Rate(own, is_measured=True)
    as_printed = Rate(series.bar_steps_per_s, is_measured=True) if series.bar_steps_per_s else None
    return by(printed) or as_printed or by(watched) or Rate(_of_one_drawing(series))


def _of_one_drawing(series: Series) -> float | None:
    """One drawing of a bar proves a rate if its mean and its latest rate agree."""
    elapsed_s, latest = series.reading.elapsed_s or 0, series.reading.bar_steps_per_s
    if not latest or elapsed_s < 10:
        return None
    return latest if abs(series.step / latest - elapsed_s - 0.5) <= 0.05 * elapsed_s else None
