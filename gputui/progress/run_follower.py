"""Follows one run: chooses among its outputs, and says how far it has come."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from gputui.model.progress import NoProgressReason, RunProgress
from gputui.model.run import Run
from gputui.progress import rates, time_left
from gputui.progress.earlier_text import AGE_SLACK_S
from gputui.progress.output_follower import OutputFollower
from gputui.progress.reading import Reading, Role
from gputui.progress.series import Series
from gputui.progress.vitals import Vitals

RATE_LASTS_S = 20.0  # after the latest step, or longer if the run's steps or pauses take longer
AWAITS_RATE_S = 12.0
MIN_WATCHED_MOVES = 3  # before a pause can be judged
_UNKNOWN_GAP_S = 600.0
_TENSORBOARD_FLUSH_S = 130.0  # its writers may hold their records back for two minutes
_OUTDATED_AFTER_S = 600.0
_MAX_OUTPUTS = 16
_FEW_EPOCHS = 10  # with more to come, one epoch is under a tenth of the time left
_EPOCHS_OPTION = re.compile(r"epochs?[ =](?!1\b)\d")


class Now(NamedTuple):
    """The time of a Sample, on both clocks."""

    server: float
    client: float


class _Count(NamedTuple):
    """The run's count in one of its outputs."""

    follower: OutputFollower
    series: Series

    @property
    def is_of_epochs(self) -> bool:
        return self.series is self.follower.position.epochs.series

    @property
    def moved_at(self) -> float:
        return self.series.timing.moved_at or 0.0


class RunFollower:
    """It is given the run as each Sample shows it, and returns it with its progress."""

    def __init__(self, now: Now) -> None:
        self._outputs: dict[tuple[str, str | None], OutputFollower] = {}
        self._readable: list[OutputFollower] = []
        self._first_seen_at = self._watched_since = now.server
        self._chosen: _Count | None = None
        self._progress: RunProgress | None = None
        self._next_change_at = 0.0  # when the progress changes with time alone
        self._count_offset = 0
        self._least_epoch_s = float("inf")  # a neighbour may have slowed the run since
        self._chosen_at = 0.0
        self._vitals = Vitals()
        self._latest: tuple[Run, Run] | None = None  # as it was given, and as it was returned

    def interrupt(self, now: Now) -> None:
        """gputui has not been watching until now."""
        self._watched_since, self._next_change_at = now.server, 0.0
        for follower in self._outputs.values():
            follower.interrupt()

    def annotate(
        self, run: Run, now: Now, power_w: Callable[[], float | None] | None = None
    ) -> Run:
        """`power_w` gives what the run's GPUs draw."""
        has_changed = self._look(run, now)
        stepped_at = self._chosen.moved_at if self._chosen else None
        has_changed |= self._vitals.observe(now.server, run.written_bytes, stepped_at, power_w)
        if has_changed or now.server >= self._next_change_at:
            self._next_change_at = float("inf")
            self._progress = self._describe(run, now)
        elif self._latest and (self._latest[0] is run or self._latest[0] == run):
            return self._latest[1]
        reason = None if self._progress else self._reason(run)
        lines = self._last_lines()
        new = replace(run, progress=self._progress, no_progress_reason=reason, last_lines=lines)
        self._latest = run, new
        return new

    def _look(self, run: Run, now: Now) -> bool:
        """Returns whether anything has changed."""
        before, self._readable, has_changed = self._readable, [], False
        for output in run.outputs[:_MAX_OUTPUTS]:
            if output.why_unreadable:
                continue
            key = output.kind, output.path
            known = self._outputs.pop(key, None)
            if known and known not in before:  # it could not be read for a while
                self._watched_since = now.server
                known.interrupt()
            follower = self._outputs[key] = known or OutputFollower(output.kind)
            has_changed |= follower.look(output, now.server, run.process.running_s)
            self._readable.append(follower)
        for key in list(self._outputs)[:-_MAX_OUTPUTS]:
            del self._outputs[key]
        return has_changed or before != self._readable

    def _choose(self, run: Run) -> _Count | None:
        counts = [_Count(each, main) for each in self._readable if (main := each.position.main)]
        old = self._chosen
        hung = [output.kind for output in run.outputs if output.why_unreadable == "hung"]
        if old and old.follower not in self._readable and old.follower.kind in hung:
            return None  # another output's count would seem to be a jump of this one
        new = max(counts, key=lambda count: (_worth(count, counts), count == old), default=None)
        if new and new != old:
            seen = self._count_offset + old.series.count if old else 0
            timed = new.series.timing.timed
            self._count_offset = seen - (timed.steps if timed else new.series.count)
            self._chosen, self._chosen_at = new, new.moved_at
        return new

    def _describe(self, run: Run, now: Now) -> RunProgress | None:
        if not (count := self._choose(run)):
            return None
        series, reading = count.series, self._reading(count)
        rate, is_measured, is_overall = rates.of(series, is_in_a_pane=count.follower.kind == "tmux")
        expires_at = count.moved_at + _rate_lasts_s(count)
        if not (is_live := self._is_before(expires_at, now)):
            rate = None
        left = self._time_left(count, reading, rate, is_overall, run) if is_live else None
        left_s = left and max(left.seconds - _since_step_s(count, now), 0)
        may_be_quick = (_usual_gap_s(series) or 0) < AWAITS_RATE_S and not self._is_over(count)
        awaits_until = min(count.moved_at, self._first_seen_at + AWAITS_RATE_S) + AWAITS_RATE_S
        timed = series.timing.timed if series.moves or not count.is_of_epochs else None
        return RunProgress(
            reading.step,
            reading.total_steps,
            reading.epoch,
            reading.total_epochs,
            steps_per_s=None if count.is_of_epochs else rate,
            left_s=None if left_s is None else round(left_s),
            left_is_for=left and left.is_for,
            steps_seen=timed and self._count_offset + timed.steps,
            stepped_at=timed and timed.at,
            source=count.follower.kind,
            counted_since=timed and max(timed.counted_since, self._chosen_at),
            epoch_s=1 / rate if rate and count.is_of_epochs else None,
            ends_at=None if left_s is None else now.client + left_s,
            awaits_rate=not is_measured and may_be_quick and self._is_before(awaits_until, now),
            quiet_since=self._quiet_since(count),
            longest_pause_s=_longest_pause_s(count),
            active_at=self._active_at(count),
            is_buffered=count.follower.is_buffered and not reading.is_bar,
            counts_samples=reading.counts_samples and not count.is_of_epochs,
            is_overall=bool(rate) and is_overall and not count.is_of_epochs,
            may_miss_steps=is_live and not rate and series.may_miss_steps,
            stepping_power_w=self._vitals.stepping_power_w,
        )

    def _time_left(
        self, count: _Count, reading: Reading, rate: float | None, is_overall: bool, run: Run
    ) -> time_left.TimeLeft | None:
        series, is_repeated = count.series, any(f.position.is_repeated for f in self._readable)
        if is_repeated:  # the last epoch is not the run's
            reading = reading._replace(last_epoch=None, run_left_s=None)
        if count.is_of_epochs:
            sure = self._with_sure_end(reading, 1 / rate, run) if rate else None
            return time_left.for_epochs(sure, 1 / rate) if sure and rate else None
        epoch_steps = reading.total_steps or series.epoch_steps
        sure = self._with_sure_end(reading, (epoch_steps or 0) / rate if rate else 0, run)
        period = epoch_steps if series.passes else series.epoch_steps
        lost_s = 0 if is_overall else series.timing.pauses.lost_s_per_step(series.count, period)
        left = time_left.for_steps(series, sure, rate, run.process.running_s, lost_s)
        names_no_epoch = reading.epoch is None and reading.run_left_s is None
        has_epochs = names_no_epoch and _EPOCHS_OPTION.search(run.process.command or "")
        if left and left.is_for == time_left.RUN and (is_repeated or has_epochs):
            return left._replace(is_for=None)
        return left

    def _is_before(self, deadline: float, now: Now) -> bool:
        """If it is, the progress is described again at that time."""
        if now.server < deadline:
            self._next_change_at = min(self._next_change_at, deadline)
        return now.server < deadline

    def _reading(self, count: _Count) -> Reading:
        """The count's latest Reading, with all that the outputs say about its epochs."""
        reading = self._with_epoch(count)
        if reading.last_epoch is not None or not (total := reading.total_epochs):
            return reading
        from_zero = any(each.position.counts_from_zero for each in self._readable)
        return reading._replace(last_epoch=total - (from_zero and not _is_a_last_number(total)))

    def _with_sure_end(self, reading: Reading, epoch_s: float, run: Run) -> Reading:
        """Drops the last epoch's number where being wrong by one would show in the time left.

        A resumed run does not show whether its epochs count from 0 or from 1.
        """
        epoch, total = reading.epoch, reading.total_epochs
        self._least_epoch_s = min(self._least_epoch_s, epoch_s or self._least_epoch_s)
        if epoch is None or not (total and epoch_s) or not 0 < total - epoch <= _FEW_EPOCHS:
            return reading
        named = (each.position.first_epoch for each in self._readable)
        is_numbered = reading.last_epoch != total or any(first in (0, 1) for first in named)
        age_s = (run.process.running_s or 0) + AGE_SLACK_S
        is_resumed = age_s < 0.9 * (epoch - 1) * self._least_epoch_s
        is_sure = is_numbered or _is_a_last_number(total) or not is_resumed
        return reading if is_sure else reading._replace(last_epoch=None)

    def _with_epoch(self, count: _Count) -> Reading:
        reading, epochs = count.series.reading, count.follower.position.epochs
        if count.is_of_epochs:
            return reading._replace(
                step=None, total_steps=None, epoch=reading.step, total_epochs=reading.total_steps
            )
        if reading.epoch is not None or epochs.is_stale:
            return reading
        if latest := epochs.latest:
            return reading._replace(
                epoch=latest.epoch, total_epochs=latest.total_epochs, epoch_note=latest.epoch_note
            )
        for other in self._readable:  # as with a bar on stderr, and its headings on stdout
            if other.is_prompt and (latest := other.position.epochs.latest):
                return other.position.epochs.place(reading)._replace(epoch_note=latest.epoch_note)
        return reading

    def _is_over(self, count: _Count) -> bool:
        """Whether the count may have made its last step."""
        series = count.series
        goes_on = series.passes and time_left.epochs_to_come(self._reading(count))
        return series.is_at_its_end and not goes_on

    def _quiet_since(self, count: _Count) -> float | None:
        if count.series.timing.moves < MIN_WATCHED_MOVES or self._is_over(count):
            return None
        return max(self._watched_since, *(each.moved_at or 0.0 for each in self._readable))

    def _active_at(self, count: _Count) -> float | None:
        """A log that the job has opened may be a library's, which grows whatever the job does."""
        own = (each for each in self._readable if each.kind != "log" or each is count.follower)
        at = max(self._vitals.wrote_at or 0.0, *(each.printed_at or 0.0 for each in own))
        return at if at > count.moved_at else None

    def _reason(self, run: Run) -> str:
        followers = self._readable
        obstacles = [output.why_unreadable for output in run.outputs if output.why_unreadable]
        streams = [each.output for each in followers if each.output and each.kind == "stream"]
        if "hung" in obstacles:
            return "hung"
        if any(each.position.is_in_doubt for each in followers):
            return NoProgressReason.UNLABELLED_BAR
        if any(each.position.has_other_work for each in followers):
            return NoProgressReason.OTHER_WORK
        if any(each.had_earlier_steps for each in followers):
            return NoProgressReason.EARLIER_RUN
        if obstacles:  # its steps may be there. Of two streams, the discarded one matters less
            return min(obstacles, key=lambda obstacle: obstacle == "discarded")
        if any(s.is_unbuffered is False and (s.size_bytes or 0) < 8000 for s in streams):
            return NoProgressReason.BUFFERED
        if any(each.last_lines for each in followers):
            return NoProgressReason.NO_STEPS
        return NoProgressReason.SILENT if followers else NoProgressReason.NOT_READ

    def _last_lines(self) -> tuple[str, ...]:
        """Those of the output that shows the progress, or else of the one written last."""

        def worth(each: OutputFollower) -> tuple[bool, bool, float]:
            is_chosen = each is (self._chosen and self._chosen.follower)
            return is_chosen, each.kind != "log", (each.output and each.output.written_at) or 0.0

        best = max((each for each in self._readable if each.last_lines), key=worth, default=None)
        return best.last_lines if best else ()


def _is_a_last_number(total: int) -> bool:
    """A loop that counts from 0 prints either its number of epochs, or its last, as in `0/99`."""
    return total >= 9 and total % 5 == 4


def _worth(count: _Count, counts: list[_Count]) -> tuple[bool, int]:
    """How well an output shows the run's progress, beside the others."""
    series, reading = count.series, count.series.reading
    others = [other for other in counts if other != count and not other.is_of_epochs]
    behind_s = max((other.moved_at - count.moved_at for other in others), default=0.0)
    is_bare = reading.role is Role.UNNAMED
    if is_bare and series.is_at_its_end and not series.passes:
        is_current = behind_s <= RATE_LASTS_S / 4
    else:
        is_current = behind_s <= max(_OUTDATED_AFTER_S, 3 * series.timing.longest_pause_s)
    if count.is_of_epochs:
        return is_current, 0
    if count.follower.kind == "tensorboard":
        return is_current, 1
    if is_bare:  # beside a named count, it is a validation unless it shows the same steps
        texts = (other.series for other in others if other.follower.kind != "tensorboard")
        named = [each for each in texts if each.reading.role is Role.TRAINING]
        return is_current, 4 if all(each.step <= series.step + each.stride for each in named) else 2
    if reading.total_steps is None:
        return is_current, 3
    is_prompt = reading.is_bar or count.follower.is_prompt
    return is_current, 5 + 2 * is_prompt + (reading.total_epochs is not None)


def _usual_gap_s(series: Series) -> float | None:
    gap_s = series.timing.pace.usual_gap_s or series.printed_pace.usual_gap_s
    latest = series.reading.bar_steps_per_s
    return gap_s or (1 / latest if latest else None)


def _longest_pause_s(count: _Count) -> float | None:
    return count.series.timing.longest_pause_s if count.series.timing.moves else None


def _rate_lasts_s(count: _Count) -> float:
    """For how long after a step the run still counts as moving."""
    gap_s = _usual_gap_s(count.series)
    least_s = _TENSORBOARD_FLUSH_S if count.follower.kind == "tensorboard" else RATE_LASTS_S
    return max(
        least_s, 3 * gap_s if gap_s else _UNKNOWN_GAP_S, 1.5 * count.series.timing.longest_pause_s
    )


def _since_step_s(count: _Count, now: Now) -> float:
    """How much of the time left has passed since the latest step. A pause is no progress."""
    return min(max(now.server - count.moved_at, 0), _usual_gap_s(count.series) or 0)
