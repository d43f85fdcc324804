r"""Reads a Windows command line as the person who typed it meant it.

Windows passes one string, and Python splits it by the rules of C programs. In those, the end of
`"D:\my data\"` is an escaped quote, so the word swallows the next ones. And cmd.exe leaves single
quotes to the program, so `--exclude '*.pt'` would match nothing.
"""

import os
import re
import sys

_END = r"(?![^ \t])"
_C_WORD = re.compile(r'(?:\\[\\"]|"(?:\\[\\"]|[^"])*"?|[^ \t"])+')
_ENDS_IN_A_BACKSLASH = re.compile(rf'(--[\w-]+=)?"([^"]*(?<!\\)(?:\\\\)*\\)"{_END}')
_QUOTED_FOLDER = re.compile(rf'(?:[A-Za-z]:|\.)\\(?:[^ \t"]*(?<=\\)"[^"]+")+[^ \t"]*{_END}')
_IN_SINGLE_QUOTES = re.compile(rf"""(--[\w-]+=|[^ \t"']+:(?='[^']* ))?'([^']+)'{_END}""")


def as_meant() -> list[str]:
    """This process's arguments, without the program."""
    if sys.platform != "win32":
        return sys.argv[1:]
    import ctypes

    get_line = ctypes.WinDLL("kernel32").GetCommandLineW
    get_line.restype = ctypes.c_wchar_p
    return split_again(get_line(), sys.argv[1:])


def split_again(line: str, arguments: list[str]) -> list[str]:
    """Splits anew the end of `line` that Python has split into `arguments`."""
    words = list(_C_WORD.finditer(line))[-len(arguments) :]
    if [_unquoted(word[0]) for word in words] != arguments:
        return arguments  # they did not come from this line
    found, rest = [], line[words[0].start() :] if words else ""
    while rest := rest.lstrip(" \t"):
        word, length = _first_word(rest)
        found.append(word)
        rest = rest[length:]
    return found


def _first_word(text: str) -> tuple[str, int]:
    """The word, and how much of the text it takes."""
    # If a quote were left open further on, this one was escaped on purpose.
    if (match := _ENDS_IN_A_BACKSLASH.match(text)) and text.count('"', match.end()) % 2 == 0:
        return (match[1] or "") + match[2], match.end()
    if match := _QUOTED_FOLDER.match(text):  # D:\"my data"\file, as `dir` takes it
        return match[0].replace('"', ""), match.end()
    word = _C_WORD.match(text)
    assert word
    if (match := _IN_SINGLE_QUOTES.match(text)) and not os.path.lexists(word[0]):
        return (match[1] or "") + match[2], match.end()
    return _unquoted(word[0]), word.end()


def _unquoted(word: str) -> str:
    """Backslashes count half before a quote, and an odd one makes the quote plain text."""
    return re.sub(r'(\\*)"', lambda run: run[1][1::2] + '"' * (len(run[1]) % 2), word)
