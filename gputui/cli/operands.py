"""Tells remote paths from local ones, as scp does."""

import re
import sys
from typing import NamedTuple

# A slash before the first colon makes it local; brackets shelter an IPv6 address.
_REMOTE = re.compile(r"((?:ssh://)?(?:[^/:]*@)?(?:\[[^/\]]*\]|[^/:]+)):(.*)", re.S)


class Remote(NamedTuple):
    host: str
    path: str


def parse_remote(operand: str, platform: str = sys.platform) -> Remote | None:
    if platform == "win32" and re.match(r"[A-Za-z]:|[^:@]*\\", operand):
        return None
    match = _REMOTE.fullmatch(operand)
    return Remote(match[1], match[2]) if match else None
