"""A run's progress in words, such as `ep 12/50 · 1.9 it/s · ends 03:10`. All are safe to print."""

import time
from datetime import date

from rich.cells import cell_len

from gputui.i18n.text import N_, _
from gputui.model.progress import NoProgressReason, RunProgress
from gputui.model.run import Run
from gputui.model.wire import LATEST_TIME

_SEPARATOR = " · "
# By reason: a few words for a cell, and the sentence that explains them. The reasons that are
# not a NoProgressReason are those for which an output cannot be read.
_REASONS: dict[str | None, tuple[str, str]] = {
    NoProgressReason.SILENT: (N_("no output yet"), N_("It has printed nothing yet.")),
    NoProgressReason.BUFFERED: (
        N_("output may be buffered"),
        N_(
            "Its log shows no steps yet. Python holds `print` back until 8 KiB have gathered, "
            "unless the job is started with `python -u` or `PYTHONUNBUFFERED=1`."
        ),
    ),
    NoProgressReason.NO_STEPS: (
        N_("prints no steps"),
        N_(
            "The end of its output names no step or epoch. A line such as `step 120/500` is enough."
        ),
    ),
    NoProgressReason.OTHER_WORK: (
        N_("loading or validating"),
        N_("Its output shows only the progress of other work, such as a download or a validation."),
    ),
    NoProgressReason.UNLABELLED_BAR: (
        N_("training or validating"),
        N_(
            "Its bar has no label, and could be that of a validation. A label such as "
            '`tqdm(loader, desc="train")` tells them apart.'
        ),
    ),
    NoProgressReason.EARLIER_RUN: (
        N_("no steps yet"),
        N_("An earlier run may have written the steps in its output. It has added none since."),
    ),
    "terminal": (
        N_("prints to a terminal"),
        N_(
            "Its output goes to a terminal that gputui cannot read. Start it in tmux, with "
            "`gputui run`, or with `2>&1 | tee train.log`."
        ),
    ),
    "pipe": (
        N_("prints to a pipe"),
        N_(
            "Its output goes to another program, such as a notebook, docker or srun, and not to "
            "a file."
        ),
    ),
    "discarded": (N_("output discarded"), N_("Its output is discarded.")),
    "hung": (N_("disk does not answer"), N_("The disk that holds its output does not answer.")),
    "gone": (
        N_("log is gone"),
        N_("Its log was deleted, moved or replaced, or is inside a container."),
    ),
    "hidden": (
        N_("output unreadable"),
        N_("Its process and its output are not visible from this login."),
    ),
    "shared": (
        N_("log is shared"),
        N_("Another run writes to the same log or pane, so their lines are mixed."),
    ),
    "no-python": (
        N_("output not read"),
        N_("Its output is not read, because this host has no Python."),
    ),
    "unreadable": (N_("output unreadable"), N_("This account may not read its output.")),
}
_NOT_READ = (N_("output not read"), N_("gputui has not read its output."))


def summary(run: Run, now: float, width: int | None = None) -> str:
    """The position, rate and end, or else a few words on why they are unknown.

    Whole parts are left out until it fits `width` cells. The result is empty if none fits.
    """
    if run.progress:
        choices = _summaries(run.progress, now)
    else:
        choices = [_(_REASONS.get(run.no_progress_reason, _NOT_READ)[0]), "-"]
    return next((text for text in choices if width is None or cell_len(text) <= width), "")


def details(run: Run, now: float) -> str:
    """All that is known of the progress, or else the sentence that says why nothing is."""
    if not (progress := run.progress):
        return why_unknown(run.no_progress_reason)
    missed = _("no rate: steps may pass unseen in its pane") if progress.may_miss_steps else ""
    return _join(position(progress), rate(progress) or missed, end(progress, now))


def why_unknown(reason: str | None) -> str:
    """The sentence for a run's `no_progress_reason`."""
    return _(_REASONS.get(reason, _NOT_READ)[1])


def position(progress: RunProgress) -> str:
    """The epoch and the step, such as `ep 12/50 · step 812/5005`."""
    return _join(_epoch(progress), _step(progress))


def rate(progress: RunProgress) -> str:
    """The rate, such as `1.9 it/s` or `14m/ep`. It is empty if it is unknown."""
    if steps := progress.steps_per_s:
        of_samples = _("{rate} samples/s").format(rate=_figure(steps))
        text = of_samples if progress.counts_samples else step_rate(steps)
        return _("{rate} overall").format(rate=text) if progress.is_overall else text
    if seconds := progress.epoch_s:
        amount, unit = (seconds, "s") if seconds < 100 else (seconds / 60, "min")
        return _("{time}/ep").format(time=f"{_figure(amount)} {unit}")
    return ""


def step_rate(steps_per_s: float) -> str:
    """A rate above 0 in tqdm's units: `1.9 it/s`, or `20 s/it` if a step takes over a second."""
    if steps_per_s >= 0.995:
        return f"{_figure(steps_per_s)} it/s"
    return f"{_figure(1 / steps_per_s)} s/it"


def end(progress: RunProgress, now: float) -> str:
    """When the run or its epoch will end, such as `ends 03:10`. It is empty if that is unknown."""
    if progress.left_s is None:
        return ""
    at = max(progress.ends_at or now + progress.left_s, now)
    if at >= LATEST_TIME:
        return ""
    days = (date.fromtimestamp(at) - date.fromtimestamp(now)).days
    when = time.strftime("%H:%M" if days < 7 else "%Y-%m-%d", time.localtime(at))
    if 0 < days < 7:
        when = _("{time} +{days}d").format(time=when, days=days)
    sentences = {"run": _("ends {time}"), "epoch": _("ep ends {time}")}
    sentence = sentences.get(progress.left_is_for or "", _("100% at {time}"))
    return sentence.format(time=when)


def _summaries(progress: RunProgress, now: float) -> list[str]:
    """From the longest to the shortest."""
    epoch, step = _epoch(progress), _step(progress)
    pace, ending = rate(progress), end(progress, now)
    # An epoch out of a total says enough, as long as the rate shows that the run moves.
    where = epoch if progress.total_epochs and pace else _join(epoch, step)
    short = epoch if progress.total_epochs or not step else _of(progress.step, progress.total_steps)
    choices = [_join(where, pace, ending), _join(short, pace, ending), _join(short, ending or pace)]
    choices.append(short)
    if progress.total_steps and progress.step is not None and not epoch:
        choices.append(f"{100 * progress.step // progress.total_steps}%")
    return choices


def _epoch(progress: RunProgress) -> str:
    if progress.epoch is None:
        return ""
    return _("ep {count}").format(count=_of(progress.epoch, progress.total_epochs))


def _step(progress: RunProgress) -> str:
    if progress.step is None:
        return ""
    return _("step {count}").format(count=_of(progress.step, progress.total_steps))


def _of(count: int | None, total: int | None) -> str:
    return f"{count}/{total}" if total else str(count)


def _figure(value: float) -> str:
    return f"{value:.{1 if value < 9.95 else 0}f}"


def _join(*parts: str) -> str:
    return _SEPARATOR.join(filter(None, parts))
