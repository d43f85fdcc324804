"""Splits an ssh command into its options and its host, as it comes from a web page or a chat."""

import re
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

from gputui.i18n.text import N_
from gputui.ssh.importing.imported_host import UnusableHost

HOST, REST = "host", "rest"  # in place of a flag: the destination, and the words after it
_WITH_A_VALUE = "BbcDEeFIiJLlmOoPpQRSWw"
_SSH = "[sS\uff53]{2}[hH\uff48](?:\\.exe)?"
# After a prompt, a label, sshpass or a folder. "SSH" in capitals is more often part of a label.
_PROGRAM = re.compile(rf"""(?<![A-Za-z0-9_.@-]){_SSH}["']?\s+(?!ssh\s)(?=\S)""")
_LABEL = re.compile(r"[^\W\d]+(?: \w+)?\s*(?:\uff1a\s*|:\s+|:$)")
# A backslash is kept, as in a Windows path, unless it is before a space.
_DOUBLE, _SINGLE = "\u201c\u201d\uff02", "\u2018\u2019"  # an input method may pair them either way
_QUOTED = "|".join(f"[{each}][^{each}]*[{each}]" for each in ('"', "'", _DOUBLE, _SINGLE))
WORD = re.compile(rf"(?:{_QUOTED}|\\ |\S)+")
# The marks that a sentence may put around a command.
CLOSING = dict(zip("\"'`*(\u201c\uff08\u300c", "\"'`*)\u201d\uff09\u300d", strict=True))
# These find the host, or log in to it, in a way of their own.
_OTHER_PROGRAM = re.compile(
    r"(?i)(plink|putty|pscp|scp|sftp|mosh|rsync|autossh|gcloud|aws|az|tsh|vagrant)(?:\.exe)?\s+\S"
)
_DASHES = dict.fromkeys(range(0x2010, 0x2016), "-") | {0x2212: "-"}


class Argument(NamedTuple):
    flag: str  # such as -p, or HOST or REST
    value: str
    start: int  # of its word in the line


def program_in(line: str) -> re.Match[str] | None:
    """Where the line names the ssh program."""
    return next((m for m in _PROGRAM.finditer(line) if not _LABEL.match(line, m.end())), None)


def other_program_in(line: str) -> str | None:
    """The program that the line starts with, if that is known to differ from ssh."""
    return match[1] if (match := _OTHER_PROGRAM.match(line)) else None


def is_command(line: str) -> bool:
    """Whether the line is an ssh command or its arguments, and not a list of hosts."""
    return bool(program_in(line)) or any(half_width(word)[0] == "-" for word in line.split())


def half_width(word: str) -> str:
    """The word as an English keyboard would have typed it. A Chinese name is left as it is."""
    plain = unicodedata.normalize("NFKC", word).translate(_DASHES).replace("\u3002", ".")
    return plain if plain.isascii() else word.replace("\uff20", "@")


def arguments(line: str) -> Iterator[Argument]:
    """The arguments in order. As in ssh, options may follow the host. REST ends them."""
    program = program_in(line)
    words, has_host = WORD.finditer(line, program.end() if program else 0), False
    for word in words:
        start, is_flag = word.start(), half_width(word[0][0]) == "-"
        if has_host and (not is_flag or word[0] == "--"):
            yield Argument(REST, "", start)
            return
        text = _unquoted(word[0])
        if not is_flag:
            yield Argument(HOST, text, start)
            has_host = True
        elif len(text) == 1:
            yield Argument("-", "", start)
        elif half_width(text[:2]) != "--":
            yield from _flags(text, start, words)
        elif len(text) > 2:
            yield Argument(text.partition("=")[0], "", start)


def _flags(text: str, start: int, words: Iterator[re.Match[str]]) -> Iterator[Argument]:
    """The flags of a word such as -CNp2222. The last may take the next word as its value."""
    for at, letter in enumerate(map(half_width, text[1:]), start=2):
        if letter not in _WITH_A_VALUE:
            yield Argument(f"-{letter}", "", start)
            continue
        value = text[at:] or next((_unquoted(word[0]) for word in words), "")
        if not value:
            raise UnusableHost(N_("{flag} needs a value."), flag=f"-{letter}")
        yield Argument(f"-{letter}", value, start)
        return


def _unquoted(word: str) -> str:
    if re.search(f"[\"{_DOUBLE}]|^['\u2018]", re.sub(_QUOTED, "", word)):
        raise UnusableHost(N_("A quote is not closed."))
    return re.sub(rf"{_QUOTED}|\\ ", lambda part: part[0][1:-1] if part[0] != "\\ " else " ", word)
