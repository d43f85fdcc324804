"""Tells which of the bars with no label is the run's, where that can be told."""

import math
from collections import defaultdict
from collections.abc import Iterable

from gputui.progress.earlier_text import AGE_SLACK_S
from gputui.progress.reading import CountKey, Reading, Role
from gputui.progress.series import Series

_OUTLASTS_BY_S = 60
_PAUSE_SLACK_S, _START_SLACK_S = 20, 60
# A validation does not outlast all that came before it by so much, or so many times.
_LONGER_THAN_VALIDATIONS_S, _TIMES_LONGER = 600, 5
_QUICK_PASS_S, _QUICK_STEPS_PER_S = 2, 200  # only a preparation is as quick


class BareBars:
    """`tqdm(train_loader)` and `tqdm(val_loader)` differ only in their order and their length."""

    def __init__(self) -> None:
        self.is_start_missed = False  # the text that was read is not the run's first
        self._unseen_s = 0.0  # for this long, the run may have drawn bars that left no trace
        self._first_look_line = self._age_s = 0
        self._finished_s: dict[CountKey, float] = defaultdict(float)

    def note_unseen_time(
        self, age_s: int, seen: list[Series], rows: Iterable[Reading], line: int
    ) -> None:
        """The first look has ended at `line`, in an output that need not hold all earlier bars.

        Each finished bar among a pane's `rows` is a pass of its own.
        """
        seen_s = 0.0
        for row in filter(lambda row: row.is_finished, rows):
            if row.role is Role.OTHER:
                seen_s += row.elapsed_s or 0
            else:
                self._finished_s[row.key] += row.elapsed_s or 0
        seen_s += sum(self._open_s(series) for series in seen if not series.is_outer)
        self._unseen_s, self._first_look_line, self._age_s = age_s - seen_s, line, age_s
        self.is_start_missed |= bool(seen) and self._unseen_s > max(seen_s, AGE_SLACK_S)

    def is_in_doubt(self, main: Series, seen: Iterable[Series]) -> bool:
        """Whether the bar that is taken for the run's could as well be a validation's."""
        if main.reading.label == "epoch":
            return self._may_share_its_label(main, seen)
        if not _is_bare(main):
            return False
        rivals = [
            each
            for each in seen
            if each is not main and _is_bare(each) and (each.step or each.passes)
        ]
        if self._may_follow_an_unseen_bar(main, rivals):
            return True
        if not rivals and _is_mostly_absent(main):
            return True
        return any(self._is_a_match(main, rival) for rival in rivals if not rival.is_outer)

    def takes_over(self, new: Series, main: Series) -> bool:
        """Whether a bar is likelier to be the run's than the one before it."""
        total, main_total = _steps(new), _steps(main)
        is_recurring = main.passes > 0 or main.reading.epoch is not None
        is_over = main.step >= 0.9 * main_total or main.is_at_its_end
        if not (is_over or self._may_follow_an_unseen_bar(main, [])):
            return _outlasts(new, main) and not is_recurring
        if new.reading.shows_loss != main.reading.shows_loss:
            return new.reading.shows_loss
        if _is_left_behind(main, new):
            return True
        if new.reading.elapsed_s is None or main.reading.elapsed_s is None or is_recurring:
            return total > main_total
        margin = 1 if total > main_total else 2
        return _outlasts(new, main) or _seconds(new) > margin * _seconds(main) + margin - 1

    def _may_share_its_label(self, bar: Series, seen: Iterable[Series]) -> bool:
        """Whether the only bar at the first look, as `Epoch 3`, is too short for the run's age."""
        if bar.first_line > self._first_look_line or bar.passes or not bar.duration_s:
            return False
        if any(each.reading.label == bar.reading.label for each in seen if each is not bar):
            return False
        epochs_s = max(bar.reading.epoch or 0, 1) * bar.duration_s + bar.open_s  # from 0 or 1
        return self._age_s > 2 * epochs_s + _PAUSE_SLACK_S

    def _open_s(self, bar: Series) -> float:
        return max(bar.open_s, self._finished_s.get(bar.reading.key, 0))

    def _may_follow_an_unseen_bar(self, bar: Series, others: list[Series]) -> bool:
        unseen_s = self._unseen_s
        if unseen_s <= AGE_SLACK_S or bar.first_line > self._first_look_line:
            return False
        has_begun_again = bar.pass_line > self._first_look_line and (bar.passes or others)
        lead_s = 0 if bar.passes or others else _OUTLASTS_BY_S
        long_s = min(unseen_s + _LONGER_THAN_VALIDATIONS_S, unseen_s * _TIMES_LONGER)
        is_long = (bar.duration_s or 0) > long_s
        return not (has_begun_again or is_long or self._open_s(bar) > unseen_s + lead_s)

    def _is_a_match(self, main: Series, rival: Series) -> bool:
        """Whether as much speaks for the rival. Training comes first, and is mostly the longer."""
        if main.opens_epochs or main.reading.shows_loss > rival.reading.shows_loss:
            return False
        if rival.reading.is_nested or was_a_preparation(rival, main):
            return False
        if not self.is_start_missed:
            return rival.first_line < main.first_line
        has_more_steps = _steps(main) > _steps(rival)
        return not (has_more_steps and (main.duration_s or math.inf) > _seconds(rival))


def note_silence(seen: list[Series], age_s: int, ended: Iterable[Reading], drawings: float) -> None:
    """Gives each bar the time that none accounts for, at the first look at a run's own file.

    If the file was not read whole, its size is that of so many `drawings`.
    """
    other_s = sum(each.elapsed_s or 0 for each in ended if each.role is Role.OTHER)
    seen_s = other_s + sum(each.open_s for each in seen)
    for bar in filter(_is_bare, seen):
        drawn_s = drawings * max(bar.stride, 1) / (bar.last_bar_steps_per_s or 1e-9)
        passes = max(bar.passes + 1, min(drawn_s, age_s) / max(_seconds(bar), 1))
        bar.quiet_before_pass_s = (age_s - max(seen_s, drawn_s)) / passes


def was_a_preparation(old: Series, new: Series) -> bool:
    """Whether `old` was surely not the training, with `new` as its validation."""
    old_s = _seconds(old)
    is_quick = old_s < _QUICK_PASS_S or old.step > _QUICK_STEPS_PER_S * old_s
    is_dwarfed = _seconds(new) > 10 * old_s + _LONGER_THAN_VALIDATIONS_S
    return _is_left_behind(old, new) or is_dwarfed or (is_quick and not old.passes)


def _steps(bar: Series) -> int:
    """How many a pass has, at least. `tqdm(enumerate(loader))` shows no total."""
    return bar.reading.total_steps or max(bar.step, bar.end_of_last_pass or 0)


def _seconds(bar: Series) -> float:
    return bar.duration_s or bar.open_s / (bar.passes + 1)


def _is_mostly_absent(bar: Series) -> bool:
    """Whether the time before its pass may be that of a training which prints no steps."""
    slack_s = _PAUSE_SLACK_S if bar.passes else _START_SLACK_S
    is_endless = not (bar.passes or bar.reading.total_steps)  # nothing shows how long it will be
    is_long_pause = not is_endless and bar.quiet_before_pass_s > 2 * _seconds(bar) + slack_s
    return is_long_pause and not bar.reading.shows_loss


def _outlasts(new: Series, main: Series) -> bool:
    return (new.reading.elapsed_s or 0) > (main.reading.elapsed_s or 0) + _OUTLASTS_BY_S


def _is_bare(series: Series) -> bool:
    reading = series.reading
    is_vague = reading.has_a_vague_label and not reading.is_nested
    return (reading.role is Role.UNNAMED or is_vague) and reading.elapsed_s is not None


def _is_left_behind(old: Series, new: Series) -> bool:
    """Whether `new` has begun again, and `old` has not, so that `old` was a preparation."""
    return bool(new.passes) and not old.passes and old.last_line < new.first_line
