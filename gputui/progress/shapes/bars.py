"""Reads a progress bar: tqdm's, rich's, Keras's, ultralytics' or a hand-drawn one."""

import re

from gputui.progress.reading import EpochNote, Reading, Role
from gputui.progress.shapes import counters, numbers, words
from gputui.progress.shapes.numbers import DURATION, FLAGS

_COUNT = r"(?:\d{1,3}(?:,\d{3}){1,4}|\d{1,15}(?:\.\d{1,2})?(?-i:[kMGT])?)"
_FRACTION = rf"(?P<step>{_COUNT}) ?/ ?(?P<total>{_COUNT})(?![\d/.,]\d|\d)"
_PERCENT = r"(?<![\d.])(?P<percent>\d{1,3}(?:\.\d\d?)?)%"
_BLOCKS = "━─╸╺█▉▊▋▌▍▎▏▓▒░■"
_IN_A_FRAME = rf"[\[|](?= ?[#=>*.{_BLOCKS}-])[ #=>*.{_BLOCKS}-]{{5,}}+[\]|]"
_DRAWING = rf"(?:(?<![{_BLOCKS}])[{_BLOCKS}]{{3,}}+|{_IN_A_FRAME})"
_BEFORE_TIMES = rf"(?= \[{DURATION}[<,\]])"
_TQDM = rf"{_PERCENT} ?\|[^|]*+\| *{_FRACTION}"
_KERAS = rf"^ *(?P<step>\d{{1,15}})/(?:(?P<total>\d{{1,15}})|Unknown) +(?={_DRAWING}|(?:- )?\d+s )"
_DRAWN = rf"(?:{_PERCENT} *)?{_DRAWING} *(?:\d{{1,3}}(?:\.\d\d?)?% *)?(?:[•(\[] *)?{_FRACTION}"
_TQDM_UNDRAWN = rf"(?:{_PERCENT} +)?(?<![\d.,]){_FRACTION}{_BEFORE_TIMES}"
_TQDM_ENDLESS = rf"(?<![\w.,/])(?P<step>{_COUNT}) ?[a-z]{{1,12}}{_BEFORE_TIMES}"
_SHAPES = [re.compile(s, FLAGS) for s in (_TQDM, _KERAS, _DRAWN, _TQDM_UNDRAWN, _TQDM_ENDLESS)]
_LOOKS_LIKE_A_BAR = re.compile(rf"% ?\||[{_BLOCKS}]|[\[|] ?[#=>*.-]| \[\d+:\d\d|s/step|\ds - ")
_CUT_TQDM = re.compile(rf"{_PERCENT}\|")
_TIMES = re.compile(
    rf" \[(?P<elapsed>{DURATION})(?:<(?P<left>{DURATION}))?"  # tqdm
    rf"| (?P<rich>{DURATION}) • (?P<rich_left>{DURATION})?"
    r"| [\d.]+(?:it/s|s/it) (?P<yolo>\d{1,6}(?::\d\d){1,2}|\d{1,6}\.\d(?=s))"
)
_RATE = re.compile(r"(?<![\d.])(\d{1,9}\.\d{1,3}) ?(s/[a-z]+|[a-jl-z][a-z]*/s)\b")
# Keras counts a download's bytes as steps.
_OF_BYTES = re.compile(r"[\d?] ?[kKMGT]?i?B(?:/s|\b(?= [\d.?]| \[|$))|s/B\b| \dus/step")
_OF_SAMPLES = re.compile(r"(?:imgs?|images?|samples?|examples?)/s")
_LOSS = re.compile(r"\b(?:train_)?loss\b", FLAGS)
_YOLO_EPOCH = re.compile(r" *(\d{1,6})/(\d{1,6}) +[\d.]+G ")
_EPOCH_LABEL = re.compile(
    r"\W*(?:(?:train(?:ing)?|total)\W+)?(?:epochs?|轮次)(?![a-z])(?!\W*\d)", FLAGS
)
_STEPS_LABEL = re.compile(r" *(?:global[ _]steps?|steps): *$", FLAGS)  # diffusers, kohya
_WORD = re.compile(r"[^\W\d_]+")
_EPOCH_UNIT = re.compile(r"epochs?/s|s/epoch", FLAGS)


def read_bar(line: str) -> Reading | None:
    """A bar's Reading, or None if the line is no bar."""
    if not _LOOKS_LIKE_A_BAR.search(line):
        return None
    match = next(filter(None, (shape.search(line) for shape in _SHAPES)), None)
    if match and not _is_cut(match):
        return _with_label(_read_counts(match), line[: match.start()], line[match.end() :])
    if match := _CUT_TQDM.search(line):  # a narrow pane has left at most its epoch
        bar = _with_label(Reading(Role.UNNAMED), line[: match.start()], "")
        return bar._replace(epoch_note=EpochNote.BEGINS)
    return None


def _is_cut(match: re.Match[str]) -> bool:
    """Whether the line ends within the total. The percentage then does not fit."""
    parts = match.groupdict()
    if not parts.get("percent") or match.end() < len(match.string):
        return False
    percent, total = float(parts["percent"]), numbers.count(parts["total"])
    return percent < 1 or abs(100 * numbers.count(parts["step"]) - percent * total) > total


def _read_counts(match: re.Match[str]) -> Reading:
    rest, step = match.string[match.end() :], numbers.count(match["step"])
    total = numbers.count(match.groupdict().get("total") or "0")
    times = _TIMES.match(rest)
    elapsed = times and (times["elapsed"] or times["rich"] or times["yolo"])
    left = times and (times["left"] or times["rich_left"])
    rate = None
    if (printed := _RATE.search(rest, 0, 60)) and (value := float(printed[1])):
        rate = 1 / value if printed[2].startswith("s/") else value
    return Reading(
        Role.UNNAMED,
        step,
        total if 0 < total >= step else None,
        "bar",
        is_rounded=numbers.is_rounded(match["step"]),
        counts_samples=bool(printed and _OF_SAMPLES.fullmatch(printed[2])),
        shows_loss=bool(_LOSS.search(rest)),
        clock_s=numbers.seconds(elapsed) if elapsed else None,
        clock_tick_s=0.1 if elapsed and "." in elapsed else 1.0,
        bar_left_s=numbers.seconds(left) if left else None,
        bar_steps_per_s=rate,
    )


def _with_label(bar: Reading, label: str, rest: str) -> Reading:
    """Adds what the text before and after the counts says."""
    if words.names_other_work(label) or _OF_BYTES.search(rest.partition("=")[0]):
        return bar._replace(role=Role.OTHER)
    if words.sets_a_validation_phase(rest):
        return bar._replace(role=Role.OTHER)
    if yolo := _YOLO_EPOCH.match(label):
        return bar._replace(role=Role.TRAINING, epoch=int(yolo[1]), total_epochs=int(yolo[2]))
    epoch = counters.find_epoch(label) or counters.find_epoch(rest)
    if bar.step is not None and _counts_epochs(bar, epoch, label, rest):
        total = bar.total_steps
        return bar._replace(
            role=Role.TRAINING,
            step=None,
            total_steps=None,
            epoch=bar.step,  # it counts the epochs that are done
            total_epochs=total,
            last_epoch=total and total - 1,
            epoch_note=EpochNote.BEGINS,
        )
    # Lightning labels its validation's bar.
    bar = bar._replace(label="" if "v_num" in rest else "".join(_WORD.findall(label)).lower())
    if epoch:
        # Lightning's rich bar counts from 0, and shows the last epoch's number as the total.
        last = epoch.total if "•" in rest and "v_num" in rest else None
        return bar._replace(
            role=Role.TRAINING, epoch=epoch.number, total_epochs=epoch.total, last_epoch=last
        )
    if words.names_training(label):
        return bar._replace(role=Role.TRAINING, seems_global=bool(_STEPS_LABEL.match(label)))
    return bar._replace(role=Role.OTHER) if _counts_bytes(bar) else bar


def _counts_bytes(bar: Reading) -> bool:
    """torchvision's download may name no unit. It goes in blocks, to a total that is not round."""
    total = bar.total_steps or 0
    is_a_size = total > 5_000_000 and total % 1000 > 0 and total % 1024 > 0
    return is_a_size and (bar.is_finished or (bar.step or 0) % 1024 == 0)


def _counts_epochs(bar: Reading, epoch: counters.Counter | None, label: str, rest: str) -> bool:
    if _EPOCH_UNIT.search(rest) and bar.clock_s is not None:
        return True
    if epoch:
        return (
            bool(epoch.total)
            and epoch.total == bar.total_steps
            and 0 <= epoch.number - (bar.step or 0) <= 1
        )
    return bool(_EPOCH_LABEL.match(label))
