"""The patterns of one ignore file, as gitignore(5) describes them.

pathspec translates the wildcards. Its own matching also counts a match of a folder above the path,
which undoes `!` in cases where git does not. So a pattern is matched here against the whole path.
"""

import codecs
import itertools
import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

# Ends each pattern and path. Without it pathspec strips bytes that only look like spaces.
_END = b"\0"
_UNESCAPED_END = re.compile(rb"((?: *+(?:\\.|[^\\ ]))*+) *", re.S)
_TOKEN = re.compile(rb"\\.|\[([!^]?+)(\]?+(?:\[:[^\]]*:\]|\\.|[^\]\\])*+)\]|\*+|.", re.S)
_MEMBER = re.compile(rb"\[:([^\]]*):\]|(\\.|.)(?:-(\\.|.))?", re.S)
_CLASSES = {
    b"alnum": rb"0-9A-Za-z",
    b"alpha": rb"A-Za-z",
    b"blank": rb" \t",
    b"cntrl": rb"\x01-\x1f\x7f",
    b"digit": rb"0-9",
    b"graph": rb"!-~",
    b"lower": rb"a-z",
    b"print": rb" -~",
    b"punct": rb"!-/:-@\[-`{-~",
    b"space": rb" \t\r\n",
    b"upper": rb"A-Z",
    b"xdigit": rb"0-9A-Fa-f",
}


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
    own: list[bytes] = []

    def stand_in(regex: bytes) -> bytes:
        """Returns text that pathspec leaves alone, and that is then replaced by this regex."""
        own.append(regex)
        return b"\0%d;" % (len(own) - 1)

    try:
        steps = _steps(glob, stand_in)
        regex, _ = GitIgnoreSpecPattern.pattern_to_regex(b"/" + b"/".join(steps) + _END)
    except (ValueError, KeyError):
        return None
    if regex is None:
        return None
    regex = re.sub(rb"\(\?P<\w+>", b"(?:", regex)  # a group's name may occur only once
    regex = re.sub(rb"\0(\d+);", lambda found: own[int(found[1])], regex)
    return _Pattern(regex, not line.startswith(b"!"), is_for_path, only_folders)


def _steps(glob: bytes, stand_in: Callable[[bytes], bytes]) -> list[bytes]:
    """Splits a glob at its slashes, and replaces what pathspec would match wrongly or slowly."""
    steps: list[list[bytes]] = [[]]
    for token in _TOKEN.finditer(glob):
        if token[0] in (b"/", b"\\/"):
            steps.append([])
        elif token[0] in (b"[", b"\0"):
            raise ValueError("a bracket is not closed")
        else:
            steps[-1].append(token[0] if token[2] is None else stand_in(_set(token[1], token[2])))
    if not all(steps):
        raise ValueError("no path has an empty name")
    joined = [_step(tokens, stand_in) for tokens in steps]
    return [*joined, b"*"] if joined[-1] == b"**" else joined


def _step(tokens: list[bytes], stand_in: Callable[[bytes], bytes]) -> bytes:
    if len(tokens) == 1 and tokens[0].startswith(b"**"):
        return b"**"
    pieces = [b""]
    for token in tokens:
        if token.startswith(b"*"):
            pieces.append(b"")
        else:
            pieces[-1] += token
    if len(pieces) == 1:
        return pieces[0]
    # Text between two stars may take its first match. Trying all could take years for `*a*a*a…`.
    middle = [stand_in(b"(?>[^/]*?") + piece + stand_in(b")") for piece in pieces[1:-1]]
    return b"".join([pieces[0], *middle, b"*", pieces[-1]])


def _set(negation: bytes, members: bytes) -> bytes:
    """Translates a bracket, in which pathspec knows no escape and no class like `[:digit:]`."""
    parts = []
    for member in _MEMBER.finditer(members):
        if member[1] is not None:
            parts.append(_CLASSES[member[1]])
        else:
            first, last = member[2][-1], (member[3] or member[2])[-1]
            parts.append(b"\\x%02x-\\x%02x" % (first, max(first, last)))
    return b"(?![/\\x00])[%s%s]" % (b"^" if negation else b"", b"".join(parts))
