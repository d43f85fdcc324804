"""Reads git's configuration files. See git-config(1)."""

import re
from collections.abc import Iterator

_SECTION = re.compile(r'\s*\[\s*([\w.-]+)(?:\s+"((?:\\.|[^"\\])*)")?\s*\]')
_SETTING = re.compile(r"\s*([A-Za-z][\w-]*)\s*(?:=(.*)|[#;].*)?")
_PIECE = re.compile(r'"((?:\\.|[^"\\])*)"|((?:\\.|[^"\\#;])+)|[#;].*')
_ESCAPES = {"n": "\n", "t": "\t", "b": "\b"}


def settings(text: str) -> Iterator[tuple[str, str]]:
    """Yields each name and value. A name is in lower case, except for its subsection."""
    section = ""
    joined = re.sub(r"\\(\r?\n|.)", lambda found: "" if "\n" in found[1] else found[0], text)
    for line in joined.removeprefix("\ufeff").split("\n"):
        if header := _SECTION.match(line):
            section = ".".join(filter(None, (header[1].lower(), header[2])))
        if setting := _SETTING.fullmatch(line, header.end() if header else 0):
            value = "true" if setting[2] is None else _value(setting[2])
            yield f"{section}.{setting[1].lower()}", value


def is_true(value: str) -> bool:
    return value.lower() not in ("", "0", "false", "no", "off")


def _value(text: str) -> str:
    pieces = [piece for piece in _PIECE.finditer(text.strip()) if piece.lastindex]
    parts = [piece[1] or piece[2] or "" for piece in pieces]
    if pieces and pieces[-1][2]:  # spaces before a comment do not count, unless they are quoted
        parts[-1] = parts[-1].rstrip()
    return re.sub(r"\\(.)", lambda found: _ESCAPES.get(found[1], found[1]), "".join(parts))
