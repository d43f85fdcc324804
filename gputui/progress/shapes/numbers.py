"""Counts, durations and times of day, as logs spell them."""

import re

FLAGS = re.ASCII | re.IGNORECASE
# 1200, 1,200, 1_200, or tqdm's 1.20k.
COUNT = r"(?:\d{1,4}(?:\.\d{1,2})?(?-i:[kKM])|\d{1,3}(?:[,_]\d{3}){1,4}(?!\d)|\d{1,15})"
# What shows that the digits before it are a measurement, a date or part of a name.
COUNT_END = (
    r"(?![a-z\d%_]|[.-][a-z\d]|,\d{3}(?!\d)|:\d\d(?![\d.])"
    r"| ?(?:[kmgt]i?b|[mun]?s|secs?|min)(?![a-z\d_/=:]))"
)
DURATION = r"(?:\d{1,4} days?, )?\d{1,6}:\d\d(?::\d\d)?"

_SCALES = {"k": 10**3, "K": 10**3, "M": 10**6, "G": 10**9, "T": 10**12}
_TIME = r"(?P<time>\d\d?:\d\d:\d\d)(?:[.,](?P<fraction>\d{1,9}))?"
_DATE = r"(?:\d{2,4}[-/.])?\d\d?[-/.]\d\d?(?:[-/]\d{4})?"
_STAMP = re.compile(rf"(?<![\d:/.])(?:{_DATE}[ T_,-]{{1,3}})?{_TIME}")
_NAMED_STAMP = re.compile(
    rf"""time(?:stamp)?["']?[:=] ?["']?(?:{_DATE}[ T]{_TIME}|(?P<unix>[12]\d{{9}}(?:\.\d+)?))"""
)
# A time after any of these is a duration or an estimate, and not when the line was printed.
_NOT_A_PREFIX = re.compile(r"eta\b|left|remain|elapsed|ep(?:och)?\W*\d|step|iter|loss|[<━]", FLAGS)
_MAX_PREFIX = 60
DAY_S = 86_400


def count(text: str) -> int:
    if text.isdecimal():
        return int(text)
    if scale := _SCALES.get(text[-1]):
        return round(float(text[:-1]) * scale)
    return int(text.partition(".")[0].replace(",", "").replace("_", ""))


def is_rounded(text: str) -> bool:
    return text[-1] in _SCALES


def seconds(duration: str) -> float:
    """The length of a DURATION, such as `01:02` or `1 day, 3:04:05`."""
    days, _, clock = duration.rpartition(", ")
    total = 0.0
    for part in clock.split(":"):
        total = 60 * total + float(part)
    return total + DAY_S * int(days.split()[0] if days else 0)


def split_timestamp(line: str) -> tuple[str, float | None, float]:
    """The line without its timestamp, that time of day in seconds, and its resolution."""
    match = _STAMP.search(line, 0, _MAX_PREFIX + 30)
    if match and match.start() < _MAX_PREFIX and not _NOT_A_PREFIX.search(line, 0, match.start()):
        line = line[: match.start()] + line[match.end() :]
    elif "time" not in line or not (match := _NAMED_STAMP.search(line)):
        return line, None, 1.0
    elif unix := match["unix"]:
        return line, float(unix) % DAY_S, 10.0 ** -len(unix.partition(".")[2])
    fraction = match["fraction"] or ""
    return line, seconds(match["time"]) + float(f"0.{fraction}0"), 10.0 ** -len(fraction)
