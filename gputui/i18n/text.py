"""Translation, and making text from a server safe to show."""

import argparse
import contextlib
import gettext
import os
import re
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

LANGUAGES = ("en", "zh")
_LOCALES = {"zh": "zh_CN"}  # the folders in locale/; the source itself is English
_WINDOWS_CHINESE = 0x04  # in the low ten bits of a language identifier
_FULL_WIDTH_PUNCTUATION = "\u3002\uff01\uff0c\uff1a\uff1b\uff1f"

_catalogue = gettext.NullTranslations()

# Controls, line separators, the marks that reorder text, and bytes that were not UTF-8.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def use_language(code: str | None) -> None:
    """Sets the language of all messages to one of LANGUAGES, or with None to the user's own."""
    global _catalogue
    if code is None:
        code = _users_language() if _output_can_hold("中文") else "en"
    if code not in LANGUAGES:
        raise ValueError(f"no such language: {code!r}; there are {', '.join(LANGUAGES)}")
    _catalogue = gettext.NullTranslations()
    if code in _LOCALES:
        folder = Path(__file__).with_name("locale")
        _catalogue = gettext.translation("gputui", folder, [_LOCALES[code]], fallback=True)
    # argparse takes its language only from the environment, which ssh and shells would inherit.
    vars(argparse).update(_=_, ngettext=ngettext)


@contextlib.contextmanager
def in_english() -> Iterator[None]:
    """Turns translation off, for output that programs read.

    Nothing in the block may await, or other tasks would get English too.
    """
    global _catalogue
    chosen, _catalogue = _catalogue, gettext.NullTranslations()
    try:
        yield
    finally:
        _catalogue = chosen


def _users_language() -> str:
    locale = next(filter(None, map(os.environ.get, ("LC_ALL", "LC_MESSAGES", "LANG"))), "")
    if locale in ("C", "POSIX"):  # how a script asks for English, whatever LANGUAGE says
        return "en"
    preferred = [name for name in (*os.environ.get("LANGUAGE", "").split(":"), locale) if name]
    if not preferred and sys.platform == "win32":
        import ctypes

        identifier = ctypes.windll.kernel32.GetUserDefaultUILanguage()
        return "zh" if identifier & 0x3FF == _WINDOWS_CHINESE else "en"
    codes = (re.split("[-_.@]", name.lower())[0] for name in preferred)
    return next((code for code in codes if code in LANGUAGES), "en")


def _output_can_hold(text: str) -> bool:
    try:
        text.encode(getattr(sys.stdout, "encoding", None) or "utf-8")
    except UnicodeEncodeError:
        return False
    return True


def _(message: str) -> str:
    """The message in the present language."""
    return _catalogue.gettext(message)


def ngettext(singular: str, plural: str, count: int) -> str:
    """The singular or the plural message for `count`, in the present language."""
    return _catalogue.ngettext(singular, plural, count)


def N_(message: str) -> str:
    """Marks a message in a table, to be translated when it is shown."""
    return message


def sentences(*parts: str) -> str:
    """Joins translated texts, and leaves out empty ones."""
    text = ""
    for part in filter(None, parts):
        text += space_after(text) + part
    return text


def space_after(text: str) -> str:
    """What separates a text from the next. Chinese punctuation has its own space."""
    return "" if not text or text[-1] in _FULL_WIDTH_PUNCTUATION else " "


def clauses(parts: Iterable[str]) -> str:
    """Joins translated texts with semicolons."""
    return _("; ").join(parts)


@dataclass(init=False)
class Message:
    """A sentence as data. `gputui.present.messages` translates it and fills it in."""

    template: str
    values: dict[str, object]

    def __init__(self, template: str, /, **values: object) -> None:
        self.template = template
        self.values = values


def printable(text: str) -> str:
    """The text as one line that is safe to print: control characters are spelled as escapes."""
    return _UNSAFE.sub(_escape, text)


def _escape(match: re.Match[str]) -> str:
    code = ord(match[0])
    if 0xDC80 <= code <= 0xDCFF:
        return f"\\x{code - 0xDC00:02x}"
    return match[0].encode("unicode_escape").decode()
