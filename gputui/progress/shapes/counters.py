"""Finds a named count in a line, such as `epoch 3/10`, `"step": 12` or `第3轮`."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from gputui.progress.shapes import numbers, words
from gputui.progress.shapes.numbers import COUNT, COUNT_END, FLAGS


class Counter(NamedTuple):
    word: str
    value: str
    total: int | None
    start: int
    end: int

    @property
    def number(self) -> int:
        return numbers.count(self.value)


_TOTAL = rf"(?:(?:\]? ?/ *\[?| +(?:out )?of )(?P<total>{COUNT}){COUNT_END}|(?! ?/ *(?:\d|$)))"


def _named(names: str, chinese: str, value: str) -> re.Pattern[str]:
    """A name and then its count. The name is not the end of a path, a flag or another name."""
    return re.compile(
        r"(?:(?:(?<![\w/.-])|(?<=---))(?:(?:train(?:er|ing)?|cur(?:rent)?|global)[_/]|_){0,2}"
        rf"(?P<word>{names})|(?<![总大])(?P<chinese>{chinese}))"
        r"(?: ?\((?:train|val|test)\))?[\"']? *[:=#|]? *[\[(\"']? *"
        rf"(?P<value>{value}){COUNT_END}{_TOTAL}",
        FLAGS,
    )


def _ordinal(units: str) -> re.Pattern[str]:
    """As in `第3轮`, `第3/10轮` and `第3轮/共10轮`."""
    return re.compile(
        rf"第 *(?P<value>{COUNT}) *(?:/ *(?P<total>{COUNT}) *)?[个次]? *(?P<word>{units})"
        rf"(?:(?: */|[ ,/(]*共) *(?P<later_total>{COUNT}) *"
        r"(?:[个次]? *(?P=word)|(?![\d步轮批个次])))?",
        FLAGS,
    )


_EPOCHS = (
    _named("epochs?|ep", "轮次|轮数|周期", r"\d{1,9}(?:\.\d{1,20})?"),
    _ordinal("轮|epoch|周期"),
)
_STEPS = (
    _named(
        r"(?:total_)?timesteps|steps?|iter(?:ation)?s?|itr?|batch(?:es|[_ ]?id?x?)?"
        r"|(?:num_)?updates?|episodes?|round",
        "步数|步骤|训练次数|迭代次数|迭代|批次|步",
        COUNT,
    ),
    _ordinal("步|批|迭代|batch|step"),
)
# Without a total or a result, these name a setting more often than a position.
_SETTING_NAMES = re.compile(r"(?!total_|num_).*s|ep|it|batch|update|round|轮数|步骤")
_BEFORE_A_SETTING = re.compile(
    r"\b(?:per|every|each|max|min|total|num|of|warm-?up|start|first|last|best|final|lr|decay|save"
    r"|log|accumulation|until)\W{1,3}$|[每最][佳好优]?$",
    FLAGS,
)
_BEFORE_A_PART_OF_A_STEP = re.compile(r"\b(?:micro|accum\w*|sub|warm-?up) $", FLAGS)
_BEST = re.compile(r"\bbest\b|最[佳好优]", FLAGS)
_BEFORE_A_MENTION = re.compile(r"\b(?:at|from|to|after|for|in|on|by) $", FLAGS)
_NAMED_TOTAL = rf"""["']? ?[:=] ?({COUNT}){COUNT_END}"""
EPOCH_TOTAL = re.compile(rf"\b(?:(?:total|max|num|n)_)?epochs{_NAMED_TOTAL}", FLAGS)
# Reinforcement learning means by `total_steps` those that it has made.
STEP_TOTAL = re.compile(
    rf"^(?!.*(?:reward|episode)).*?\b(?:total|max)_(?:steps|iters?){_NAMED_TOTAL}", FLAGS
)


def with_named_total(counter: Counter | None, name: re.Pattern[str], line: str) -> Counter | None:
    """Adds a total that has a name of its own, as in `"step": 12, "max_steps": 500`."""
    total = numbers.count(match[1]) if counter and (match := name.search(line)) else 0
    return counter._replace(total=total) if counter and 0 < total >= counter.number else counter


def find_epoch(line: str) -> Counter | None:
    return _best(_EPOCHS, line)


def find_step(line: str) -> Counter | None:
    return _best(_STEPS, line)


def _best(patterns: tuple[re.Pattern[str], ...], line: str) -> Counter | None:
    """The first count that has a total, or else the first."""
    found = list(_counters(patterns[: 1 if line.isascii() else 2], line))
    return next((counter for counter in found if counter.total), found[0] if found else None)


def _counters(patterns: tuple[re.Pattern[str], ...], line: str) -> Iterator[Counter]:
    for pattern in patterns:
        for match in pattern.finditer(line):
            parts = match.groupdict()
            word = (parts["word"] or parts["chinese"]).lower()
            total = parts["total"] or parts.get("later_total")
            counter = Counter(
                word, match["value"], numbers.count(total) if total else None, *match.span()
            )
            is_past = word in ("step", "iter") and counter.number > (counter.total or 0) > 0
            if is_past and words.has_result(line):
                counter = counter._replace(total=None)  # the run's step over an epoch's length
            if _is_a_position(counter, line):
                yield counter


def _names_the_best(counter: Counter, line: str) -> bool:
    """As in `Best metric: 76.2 (epoch 12)`. A position goes on with its step."""
    return bool(_BEST.search(line, 0, counter.start)) and not re.search(
        r"\d ?/ *\d", line[counter.end :]
    )


def _is_a_position(counter: Counter, line: str) -> bool:
    before = line[max(counter.start - 16, 0) : counter.start]
    if _BEFORE_A_PART_OF_A_STEP.search(before):
        return False
    if counter.word.startswith("ep") and _names_the_best(counter, line):
        return False
    if counter.total is not None:
        return 0 < counter.total >= counter.number and "best" not in before[-6:].lower()
    if _BEFORE_A_SETTING.search(before):
        return False
    if _SETTING_NAMES.fullmatch(counter.word) or _BEFORE_A_MENTION.search(before):
        return words.has_result(line) and not re.search("best", line[: counter.start], FLAGS)
    return True
