"""Gives every name from a source a name that its target folder can hold."""

import codecs
import hashlib
import os
import re
import unicodedata
from collections.abc import Container, Iterable
from typing import NamedTuple

_MAX_NAME_UNITS = 255
_NOT_ON_WINDOWS = re.compile(r'[<>:"\\|?*\x00-\x1f]|[. ]\Z')
_WINDOWS_DEVICE = re.compile(
    r"(CON|PRN|AUX|NUL|CONIN\$|CONOUT\$|(COM|LPT)[0-9¹²³])(?= *(\.|\Z))", re.I
)
_RAW_BYTES = range(0xDC80, 0xDD00)  # how Python carries bytes that are not UTF-8


def is_single(name: str) -> bool:
    """Whether the name means one entry directly inside its folder."""
    return name not in ("", ".", "..") and "/" not in name and "\0" not in name


def _escaped(text: str) -> str:
    """Returns the text as %XX. Undecodable bytes, and Windows' lone surrogates, are kept apart."""
    errors = "surrogateescape" if all(ord(c) in _RAW_BYTES for c in text) else "surrogatepass"
    return "".join(f"%{byte:02X}" for byte in text.encode("utf-8", errors))


class NameRules(NamedTuple):
    """The names that a target's file system can hold. The defaults are those of Linux."""

    windows: bool = False
    folds_case: bool = False
    # On macOS, the composed and decomposed forms of a name are also the same name.
    only_unicode: bool = False
    encoding: str = "utf-8"

    @classmethod
    def of_platform(cls, platform: str, encoding: str = "utf-8") -> "NameRules":
        strict = platform in ("win32", "darwin")
        return cls(platform == "win32", strict, strict, codecs.lookup(encoding).name)

    def name_key(self, name: str) -> str:
        """Returns a key that is equal for names that the file system may take for the same file."""
        if self.only_unicode:
            name = unicodedata.normalize("NFC", name)
        return name.upper().casefold() if self.folds_case else name

    def escape(self, name: str) -> str:
        """Returns the name with %XX in place of what the file system cannot hold."""
        spelled = name
        if not name.isascii() and not self._can_encode(name):
            spelled = "".join(c if self._can_encode(c) else _escaped(c) for c in name)
        if self.windows:
            spelled = _NOT_ON_WINDOWS.sub(lambda found: _escaped(found[0]), spelled)
            if device := _WINDOWS_DEVICE.match(spelled):
                spelled = f"{device[0]}_{spelled[device.end() :]}"
        too_long = len(spelled) > _MAX_NAME_UNITS // 4 and self._length(spelled) > _MAX_NAME_UNITS
        return self.marked(spelled, name) if too_long else spelled

    def marked(self, spelled: str, seed: str) -> str:
        """Adds a hash of `seed` to the name and shortens it to fit.

        The result is the same in every run.
        """
        stem, extension = os.path.splitext(spelled)
        mark = hashlib.sha256(seed.encode("utf-8", "surrogatepass")).hexdigest()[:6]
        ending = f"~{mark}{extension}" if len(extension) <= 16 else f"~{mark}"
        while self._length(stem + ending) > _MAX_NAME_UNITS:
            stem = stem[:-1]
        return stem + ending

    def _can_encode(self, text: str) -> bool:
        strict = self.only_unicode or self.windows
        try:
            text.encode(self.encoding, "strict" if strict else "surrogateescape")
        except UnicodeError:
            return False
        return True

    def _length(self, name: str) -> int:
        if self.windows:
            return len(name.encode("utf-16-le")) // 2
        return len(name.encode(self.encoding, "surrogateescape"))


class NameAllocator:
    """Gives each source name its own name in one target folder."""

    def __init__(self, rules: NameRules) -> None:
        self._rules = rules
        self._given: dict[str, str] = {}
        self._taken: set[str] = set()

    def reserve(self, names: Iterable[str], present: Container[str] = ()) -> None:
        """Assigns names ahead of use, so that the order of a listing does not matter.

        Names that need no change go first, and so keep their spelling. The very first are those
        `present` at the target, so that a new `A.jpg` does not overwrite the copy of `a.jpg`.
        """
        escape = self._rules.escape
        for name in sorted(names, key=lambda n: (escape(n) != n, escape(n) not in present, n)):
            self.name_for(name)

    def peek(self, name: str) -> str:
        """Returns the name that was given, or else the one that would be if it is free."""
        return self._given.get(name) or self._rules.escape(name)

    def name_for(self, name: str) -> str:
        if name not in self._given:
            given = spelled = self._rules.escape(name)
            seed = name
            while self._rules.name_key(given) in self._taken:
                given, seed = self._rules.marked(spelled, seed), f"{seed}/"
            self._taken.add(self._rules.name_key(given))
            self._given[name] = given
        return self._given[name]
