"""Our own reading of ssh_config. It lists aliases, and stands in where `ssh -G` cannot serve."""

import codecs
import glob
import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from gputui.model.problem import Cause, Problem

MAX_CONFIG_BYTES = 4 << 20
_MAX_INCLUDE_DEPTH = 16
_LINE = re.compile(r"([A-Za-z][A-Za-z0-9]*)\s*(?:=|\s)\s*(\S.*)")
_WORD = re.compile(r"""(?:"(?:\\.|[^"\\])*"|'[^']*'|\\[\\'" ]|[^\s"'])+""")
_QUOTING = re.compile(r""""((?:\\.|[^"\\])*)"|'([^']*)'|\\([\\'" ])""")
_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)

Settings = dict[str, list[str]]


@dataclass(frozen=True, slots=True)
class Line:
    place: str
    keyword: str
    words: list[str]


def default_path() -> Path:
    return Path.home() / ".ssh" / "config"


def decode(data: bytes) -> str:
    """Text as Notepad, PowerShell or a Chinese edition of Windows saves it."""
    if data.startswith(_MARKS[1:]):
        return data.decode("utf-16", "replace")
    if b"\0" in data[:2]:
        return data.decode("utf-16-le" if data[0] else "utf-16-be", "replace")
    for encoding in ("utf-8-sig", "gb18030"):
        try:
            return data.decode(encoding)
        except UnicodeDecodeError:
            continue
    return data.decode("utf-8-sig", "surrogateescape")


def read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_CONFIG_BYTES + 1)
    except OSError as error:
        raise Problem(Cause.CONFIG_UNREADABLE, path=path, detail=error.strerror) from error
    if len(data) > MAX_CONFIG_BYTES:
        raise Problem(Cause.CONFIG_UNREADABLE, path=path, detail="larger than 4 MiB")
    return data


def is_beyond_openssh(path: Path) -> bool:
    """Whether the file's encoding or line ends are ones that `ssh` rejects or misreads."""
    data = read_bytes(path)
    return data.startswith(_MARKS) or b"\0" in data[:2] or (b"\r" in data and b"\n" not in data)


def parse_line(text: str, place: str) -> Line | None:
    text = text.strip()
    if not text or text.startswith("#"):
        return None
    if not (match := _LINE.fullmatch(text)):
        raise Problem(Cause.CONFIG_INVALID, detail=f"{place}: {text[:80]}")
    keyword, rest = match[1].lower(), match[2]
    if keyword.endswith("command"):
        return Line(place, keyword, [rest])
    words = []
    while rest and not rest.startswith("#"):
        if not (word := _WORD.match(rest)):
            raise Problem(Cause.CONFIG_INVALID, detail=f"{place}: {text[:80]}")
        words.append(_QUOTING.sub(_unquote, word[0]))
        rest = rest[word.end() :].lstrip()
    if not words:
        raise Problem(Cause.CONFIG_INVALID, detail=f"{place}: {text[:80]}")
    return Line(place, keyword, words)


def _unquote(match: re.Match[str]) -> str:
    if match[1] is not None:
        return re.sub(r"""\\([\\'"])""", r"\1", match[1])
    return match[2] if match[2] is not None else match[3]


def _lines(path: Path, applies: Callable[[Line], bool], depth: int = 0) -> Iterator[Line]:
    """The lines of the blocks that apply, with Include followed."""
    active = True
    for number, text in enumerate(re.split(r"\r\n|\r|\n", decode(read_bytes(path))), 1):
        if (line := parse_line(text, f"{path} line {number}")) is None:
            continue
        if line.keyword in ("host", "match"):
            active = applies(line)
        if active and line.keyword != "include":
            yield line
        elif active:
            if depth >= _MAX_INCLUDE_DEPTH:
                raise Problem(Cause.CONFIG_INVALID, detail=f"{line.place}: Include loops")
            for word in line.words:
                folder = glob.escape(str(default_path().parent))
                for name in sorted(glob.glob(os.path.join(folder, os.path.expanduser(word)))):
                    if os.path.isfile(name):
                        yield from _lines(Path(name), applies, depth + 1)


def aliases(path: Path) -> list[str]:
    hosts = (line for line in _lines(path, lambda _: True) if line.keyword == "host")
    names = (word for line in hosts for word in line.words if not set(word) & set("*?!"))
    return list(dict.fromkeys(names))


def _matches(value: str, patterns: list[str]) -> bool:
    def fits(pattern: str) -> bool:
        regex = re.escape(pattern).replace(r"\*", ".*").replace(r"\?", ".")
        return re.fullmatch(regex, value) is not None

    refused = any(fits(pattern[1:]) for pattern in patterns if pattern.startswith("!"))
    return not refused and any(map(fits, patterns))


def add(settings: Settings, line: Line) -> None:
    """As in ssh, the first value given wins, but key files add up."""
    if line.keyword == "identityfile":
        settings.setdefault(line.keyword, []).append(line.words[0])
    else:
        settings.setdefault(line.keyword, line.words)


def look_up(path: Path, alias: str, local_user: str, settings: Settings) -> None:
    """Add what the file says about `alias` to `settings`."""

    def applies(line: Line) -> bool:
        if line.keyword == "host":
            return _matches(alias, line.words)
        subjects = {
            "host": settings.get("hostname", [alias])[0].replace("%h", alias).lower(),
            "originalhost": alias.lower(),
            "user": settings.get("user", [local_user])[0],
            "localuser": local_user,
        }
        words = iter(line.words)
        for word in words:
            criterion = word.lower().removeprefix("!")
            if criterion != "all" and criterion not in subjects:
                raise Problem(
                    Cause.CONFIG_INVALID, detail=f"{line.place}: Match {word} needs OpenSSH's ssh"
                )
            patterns = "*" if criterion == "all" else next(words, "")
            patterns = patterns.lower() if criterion.endswith("host") else patterns
            met = _matches(subjects.get(criterion, ""), patterns.split(","))
            if met == word.startswith("!"):
                return False
        return True

    for line in _lines(path, applies):
        add(settings, line)
