"""Reads one line of a job's output, such as `epoch 3/10 step 120/500 loss 0.3`."""

import re
import unicodedata
from functools import lru_cache

from gputui.progress.reading import EpochNote, Reading, Role
from gputui.progress.shapes import numbers, words
from gputui.progress.shapes.bars import read_bar
from gputui.progress.shapes.counters import (
    EPOCH_TOTAL,
    STEP_TOTAL,
    Counter,
    find_epoch,
    find_step,
    with_named_total,
)
from gputui.progress.shapes.numbers import COUNT, COUNT_END, DURATION, FLAGS

MAX_LINE_CHARACTERS = 1000  # the rest of a line is not read, which bounds each pattern's work

_PLAINER = str.maketrans("【】\t", "[] ")
_LONG_SPACE = re.compile(" {4,}")
_MAY_COUNT = re.compile(
    r"\d ?/ *[\du]|ep|it|batch|update|round|% ?\|| \[\d|^\W*\[\d|[步轮批代期次]"
)
_FRACTION = rf"(?P<value>{COUNT}) ?/ *(?P<total>{COUNT}){COUNT_END}(?!/)"
_AFTER_THE_EPOCH = re.compile(
    rf"[\])]?[ :,|-]*(?:[\[(]?train(?:ing)?[\])]?[ :,|-]*)?[\[(]? *{_FRACTION}", FLAGS
)
_EPOCH_AND_STEP = re.compile(
    # `[3/10][120/500]`, `[3][120/500]` and timm's `Train: 3 [ 120/500`.
    rf"(?:\[ *|train: *)(?P<epoch>\d{{1,6}})(?: ?/ *(?P<epochs>\d{{1,6}}))?\]?,? *\[ *{_FRACTION}",
    FLAGS,
)
_TUTORIAL = re.compile(r"\W*\[(?P<epoch>\d{1,6}), +(?P<value>\d{1,9})\] +loss", FLAGS)
_IN_BRACKETS = re.compile(rf"\[ *{_FRACTION}(?: *\( *\d+%\))? *\]", FLAGS)
_FIRST = re.compile(rf"^[ (]*{_FRACTION}", FLAGS)
_OF_ITEMS = re.compile(
    r"(?:\b(?:progress|process(?:ed|ing)|train(?:ing)?|sample|image|frame|prompt)|进度)"
    rf"[ :(]+{_FRACTION}",
    FLAGS,
)
_BEFORE_A_SCORE = re.compile(
    r"(?:acc\w*|correct|mem\w*|gpu|cuda|rank|fold|worker|retry|attempt|patience|%)\W*$", FLAGS
)
_RANK = re.compile(r"(?:rank|gpu|cuda|worker|\[default)[ _:=]{0,2}(\d{1,5})|^ *(\d{1,4}): ", FLAGS)
_ETA = re.compile(rf"\beta: ({DURATION})", FLAGS)
_ENDED = re.compile(r"\b(?:done|finished|completed?|ended|end of|took)\b|完成|结束", FLAGS)
_SCORE = re.compile(r"\b(?:train|val|valid|test|time)\W{1,3}\d+\.\d", FLAGS)
_STAGE = re.compile(r"\]? ?[:.)-]? +[a-z]+ ?[a-z.]\D*$", FLAGS)  # as in `Step 2/3: build the model`
# What schedulers and callbacks say about an epoch. It is no heading.
_REMARK = re.compile(r": (?:reducing|adjusting|early stop|saving|\w*(?:Plateau|Scheduler))", FLAGS)
_AFTER_A_SCORE = re.compile(r" *correct", FLAGS)
_MAX_STAGES, _MAX_RANKS = 12, 16
# The lines of PyTorch's MNIST example and of its quickstart, which many loops have copied.
_OF_SAMPLES = re.compile(
    r"train epoch: \d+ \[ *\d+/\d+ \( *\d+%|^loss: \S+ +\[ *\d+/ *\d+\]$", FLAGS
)


def read_line(line: str) -> Reading | None:
    """What a line without escape codes says about progress, if anything."""
    line = line[:MAX_LINE_CHARACTERS]
    if not line.isascii():  # Chinese punctuation becomes ASCII's
        line = unicodedata.normalize("NFKC", line)[:MAX_LINE_CHARACTERS]
    return _read(line) if _MAY_COUNT.search(line.lower()) else None


@lru_cache(maxsize=256)  # a bar is often drawn twice, and a pane keeps its lines
def _read(line: str) -> Reading | None:
    line = _LONG_SPACE.sub("   ", line.translate(_PLAINER)).rstrip()
    if reading := read_bar(line):
        return None if reading.step is None and reading.epoch is None else reading
    if words.is_a_fault(line):
        return None
    line, clock_s, tick_s = numbers.split_timestamp(line)
    if not (reading := _read_counts(line)):
        return None
    rank = _RANK.search(line, 0, 80)
    return reading._replace(
        clock_s=clock_s,
        clock_tick_s=tick_s,
        rank=int(rank[1] or rank[2]) if rank else None,
    )


def _read_counts(line: str) -> Reading | None:
    epoch, step = find_epoch(line), find_step(line)
    if not (step and step.total):
        epoch, step = _unnamed_counts(line, epoch, step)
    if step and epoch and step.word == "round" and step.start < epoch.start:
        epoch = None  # federated learning counts the epochs within a round
    if not (last := step or epoch) or (not step and _REMARK.match(line, last.end)):
        return None
    has_total = bool(last.total or (epoch and epoch.total))
    if not has_total and words.lists_settings(line):
        return None
    has_result = words.has_result(line)
    if has_result and not has_total:
        epoch, step = (
            with_named_total(epoch, EPOCH_TOTAL, line),
            with_named_total(step, STEP_TOTAL, line),
        )
    label = line[: last.end]
    if words.names_other_work(label) or (step and _ends_as_other_work(line, step, has_result)):
        role = Role.OTHER
    elif epoch or last.word or has_result or words.names_training(label):
        role = Role.TRAINING
    else:
        role = Role.UNNAMED
    reading = Reading(role, epoch=epoch and epoch.number, total_epochs=epoch and epoch.total)
    if step is None:
        is_setting = not (has_total or has_result) and bool(re.search(r"epoch\W?\s*[:=]", label))
        return reading._replace(
            epoch_note=_epoch_note(line, last, has_result), is_doubtful=is_setting
        )
    if not epoch and (step.total or step.number) <= _MAX_STAGES and _is_a_stage(line, step):
        return None
    return reading._replace(
        step=step.number,
        total_steps=step.total,
        counter=step.word,
        seems_global="global" in line[step.start : step.end].lower()
        or bool(epoch and "." in epoch.value),
        is_rounded=numbers.is_rounded(step.value),
        counts_samples=bool(_OF_SAMPLES.search(line)),
        is_doubtful=role is Role.UNNAMED or not (has_total or has_result or epoch),
        run_left_s=_run_left_s(line, step, epoch),
    )


def _is_a_stage(line: str, step: Counter) -> bool:
    return bool(_STAGE.match(line, step.end)) and not _ENDED.search(line)


def _ends_as_other_work(line: str, step: Counter, has_result: bool) -> bool:
    """As in `step 5/50 val_loss 0.3` and `step 5/50 (validation)`."""
    if words.sets_a_validation_phase(line):
        return True
    if has_result:
        return bool(step.total) and words.has_only_validation_results(line)
    return words.names_other_work(line[step.end : step.end + 24])


def _unnamed_counts(
    line: str, epoch: Counter | None, step: Counter | None
) -> tuple[Counter | None, Counter | None]:
    """Finds a step that only its place shows to be one. Without one, returns what it was given."""
    if epoch and (found := _counter(_AFTER_THE_EPOCH.match(line, epoch.end))):
        return epoch, step if _AFTER_A_SCORE.match(line, found.end) else found
    if not epoch and (match := _EPOCH_AND_STEP.search(line) or _TUTORIAL.match(line)):
        total = match.groupdict().get("epochs")
        first = Counter("", match["epoch"], int(total) if total else None, *match.span("epoch"))
        if (found := _counter(match)) and first.number <= (first.total or first.number):
            return first, found
    for pattern in (_IN_BRACKETS, _OF_ITEMS, _FIRST):
        for match in pattern.finditer(line):
            is_the_epoch = epoch and match.start() < epoch.end and epoch.start < match.end()
            before = line[max(match.start() - 16, 0) : match.start()]
            if (
                not is_the_epoch
                and not _BEFORE_A_SCORE.search(before)
                and (found := _counter(match))
            ):
                # Before a named step, a fraction may count something larger, or the ranks.
                is_other = pattern is _FIRST or (found.total or 0) <= _MAX_RANKS
                return epoch, step if step and is_other else found
    return epoch, step


def _counter(match: re.Match[str] | None) -> Counter | None:
    if not match:
        return None
    total = match.groupdict().get("total")
    found = Counter("", match["value"], numbers.count(total) if total else None, *match.span())
    return found if found.total is None or 0 < found.total >= found.number else None


def _epoch_note(line: str, epoch: Counter, has_result: bool) -> EpochNote:
    # The HF Trainer prints 1.25 or '1.25', and a whole number as 1.0 or '1'.
    if "." in epoch.value or line[: epoch.end - len(epoch.value)].endswith("'"):
        return EpochNote.GOES_ON
    has_ended = has_result or _ENDED.search(line) or _SCORE.search(line, epoch.end)
    return EpochNote.ENDED if has_ended else EpochNote.BEGINS


def _run_left_s(line: str, step: Counter, epoch: Counter | None) -> float | None:
    """OpenMMLab, detectron2 and Paddle estimate the run. torchvision's `eta` is the epoch's."""
    is_for_the_run = "data_time" in line or "global_step" in line or not (step.total or epoch)
    return numbers.seconds(eta[1]) if is_for_the_run and (eta := _ETA.search(line)) else None
