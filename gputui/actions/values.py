"""The amounts that a user types for an action, on the command line or in a form."""

import math
import re

from gputui.model.errors import ErrorCode, GputuiError
from gputui.model.quantities import parse_duration, parse_size

_MAX_DURATION_S = 30 * 86400
_MIB, _GIB, _TIB = 1 << 20, 1 << 30, 1 << 40
_COMMAS = ",\uff0c\u3001"
_WITH_ONE_USER = re.compile(r"[^@]*[^@\s]@[^@\s]+")


def duration_s(text: str) -> int:
    """A duration of up to 30 days, rounded up to whole seconds, or 0 for "off"."""
    if text.strip().lower() in ("off", "0"):
        return 0
    seconds = parse_duration(text)
    if not seconds or seconds > _MAX_DURATION_S:
        raise GputuiError(ErrorCode.BAD_DURATION, text=text[:40])
    return math.ceil(seconds)


def threads_pct(text: str) -> int:
    """An MPS thread limit from 1 to 100, written with or without a percent sign."""
    match = re.fullmatch(r"([0-9]{1,3})%?", text.strip())
    if not match or not 1 <= int(match[1]) <= 100:
        raise GputuiError(ErrorCode.BAD_THREADS, text=text[:40])
    return int(match[1])


def memory_bytes(text: str) -> int:
    """An MPS memory limit, or 0 for "none".

    It must be whole gibibytes, or whole mebibytes below 1G. The daemon reports 1536M as 1G, so
    such a limit could not be verified.
    """
    if text.strip().lower() in ("none", "off"):
        return 0
    size = parse_size(text)
    if not size or size > _TIB or size % (_GIB if size > _GIB else _MIB):
        raise GputuiError(ErrorCode.BAD_MEMORY, text=text[:40])
    return size


def host_names(text: str) -> tuple[str, ...]:
    """Like `names`, but `zhang san@lab9` is one host, whose user name holds a space."""
    parts = (part.strip() for part in re.split(f"[{_COMMAS}]", text))
    each = ((part,) if _WITH_ONE_USER.fullmatch(part) else names(part) for part in parts)
    return tuple(dict.fromkeys(name for some in each for name in some))


def names(text: str) -> tuple[str, ...]:
    """Splits a list of GPUs or hosts at spaces and commas, Chinese ones too, and drops repeats."""
    return tuple(dict.fromkeys(name for name in re.split(rf"[{_COMMAS}\s]+", text) if name))
