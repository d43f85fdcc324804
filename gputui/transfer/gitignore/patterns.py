"""The patterns of one ignore file, as gitignore(5) describes them.

pathspec translates the wildcards. Its own matching also counts a match of a folder above the path,
which undoes `!` in cases where git does not. So a pattern is matched here against the whole path.
"""

import codecs
import itertools
import re
import warnings
from collections.abc import Iterable
from typing import NamedTuple

from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

# Ends each pattern and path. Without it pathspec strips bytes that only look like spaces.
_END = b"\0"
_UNESCAPED_END = re.compile(rb"((?:\\.|[^\\])*?) *", re.S)
_CLASSES = {
    b"alnum": b"0-9A-Za-z",
    b"alpha": b"A-Za-z",
    b"blank": b" \t",
    b"digit": b"0-9",
    b"lower": b"a-z",
    b"space": b" \t\r\n",
    b"upper": b"A-Z",
    b"xdigit": b"0-9A-Fa-f",
}
_CLASS = re.compile(rb"(\[[^\]]*?)\[:(" + b"|".join(_CLASSES) + rb"):\]")


class _Pattern(NamedTuple):
    regex: bytes
    ignores: bool
    is_for_path: bool  # otherwise it is for a name at any depth
    only_folders: bool


class PatternList:
    """Matches paths below the folder of an ignore file. Paths are bytes, as they are to git."""

    def __init__(self, text: bytes, folds_case: bool = False) -> None:
        lines = text.removeprefix(codecs.BOM_UTF8).split(b"\n")
        flags = re.S | (re.I if folds_case else 0)
        with warnings.catch_warnings(action="ignore", category=FutureWarning):  # as for `[[]`
            patterns = filter(None, (_parse(line.removesuffix(b"\r")) for line in lines))
            runs = itertools.groupby(patterns, lambda pattern: pattern.ignores)
            # The last match decides, so patterns of one kind in a row can be tried as one.
            self._runs = [(bool(ignores), _joined(run, flags)) for ignores, run in runs][::-1]

    def ignores(self, path: bytes, is_folder: bool) -> bool | None:
        """Returns None if no pattern matches."""
        path += _END
        name = path.rpartition(b"/")[2]
        for ignores, tests in self._runs:
            for (is_for_path, only_folders), regex in tests.items():
                if (is_folder or not only_folders) and regex.fullmatch(
                    path if is_for_path else name
                ):
                    return ignores
        return None


def _joined(patterns: Iterable[_Pattern], flags: int) -> dict[tuple[bool, bool], re.Pattern[bytes]]:
    kinds: dict[tuple[bool, bool], list[bytes]] = {}
    for pattern in patterns:
        kinds.setdefault((pattern.is_for_path, pattern.only_folders), []).append(pattern.regex)
    return {kind: re.compile(b"|".join(regexes), flags) for kind, regexes in kinds.items()}


def _parse(line: bytes) -> _Pattern | None:
    """Returns None for a comment, an empty line, or a pattern that can match nothing."""
    if line.startswith(b"#") or not (trimmed := _UNESCAPED_END.fullmatch(line)):
        return None
    glob = trimmed[1].removeprefix(b"!")
    only_folders, glob = glob.endswith(b"/"), glob.removesuffix(b"/")
    is_for_path, glob = b"/" in glob, glob.removeprefix(b"/")
    while found := _CLASS.search(glob):
        glob = glob[: found.start()] + found[1] + _CLASSES[found[2]] + glob[found.end() :]
    steps = [
        b"**" if re.fullmatch(rb"\*\*+", step) else re.sub(rb"(?<!\\)\*+", b"*", step)
        for step in glob.split(b"/")
    ]
    if not all(steps):
        return None
    if steps[-1] == b"**":
        steps.append(b"*")
    try:
        regex, _ = GitIgnoreSpecPattern.pattern_to_regex(b"/" + b"/".join(steps) + _END)
        if regex is None:
            return None
        re.compile(regex := re.sub(rb"\(\?P<\w+>", b"(?:", regex))  # a name may occur only once
    except (ValueError, re.error):
        return None
    return _Pattern(regex, not line.startswith(b"!"), is_for_path, only_folders)
