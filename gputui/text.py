"""Translation, and making text from a server safe to show."""

import gettext
import re
from dataclasses import dataclass
from pathlib import Path

_catalogue = gettext.translation("gputui", Path(__file__).with_name("locale"), fallback=True)

# Controls, line separators, the marks that reorder text, and bytes that were not UTF-8.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def _(message: str) -> str:
    return _catalogue.gettext(message)


def ngettext(singular: str, plural: str, count: int) -> str:
    return _catalogue.ngettext(singular, plural, count)


def N_(message: str) -> str:
    """Marks a message in a table, to be translated when it is shown."""
    return message


@dataclass(init=False)
class Message:
    """A sentence as data. `gputui.wording.messages` translates it and fills it in."""

    template: str
    values: dict[str, object]

    def __init__(self, template: str, /, **values: object) -> None:
        self.template = template
        self.values = values


def printable(text: str) -> str:
    """One line that cannot steer the terminal. Whatever could is spelled out as an escape."""
    return _UNSAFE.sub(_escape, text)


def _escape(match: re.Match[str]) -> str:
    code = ord(match[0])
    if 0xDC80 <= code <= 0xDCFF:
        return f"\\x{code - 0xDC00:02x}"
    return match[0].encode("unicode_escape").decode()
