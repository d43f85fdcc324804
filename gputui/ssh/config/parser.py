"""Our own parser of ssh_config. It lists aliases, and replaces `ssh -G` where that cannot run."""

import contextlib
import functools
import getpass
import glob
import hashlib
import os
import re
import socket
import subprocess
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from gputui.i18n.decoding import decode
from gputui.model.errors import ErrorCode, GputuiError
from gputui.ssh.config.paths import Paths, without_ssh

MAX_CONFIG_BYTES = 4 << 20
_MAX_INCLUDE_DEPTH = 16
_EXEC_TIMEOUT_S = 10
SYNONYMS = {
    "challengeresponseauthentication": "kbdinteractiveauthentication",
    "skeyauthentication": "kbdinteractiveauthentication",
    "tisauthentication": "kbdinteractiveauthentication",
    "pubkeyacceptedkeytypes": "pubkeyacceptedalgorithms",
    "hostbasedkeytypes": "hostbasedacceptedalgorithms",
    "dsaauthentication": "pubkeyauthentication",
    "identityfile2": "identityfile",
    "smartcarddevice": "pkcs11provider",
    "keepalive": "tcpkeepalive",
    "protocolkeepalives": "serveraliveinterval",  # Debian's
    "setuptimeout": "serveraliveinterval",  # Debian's
    "rsaminsize": "requiredrsasize",  # Red Hat's
}
_LINE = re.compile(r"([A-Za-z][A-Za-z0-9]*)\s*(?:=|\s)\s*(\S.*)")
_WORD = re.compile(r"""(?:"(?:\\.|[^"\\])*"|'[^']*'|\\[\\'" ]|[^\s"'])+""")
_QUOTING = re.compile(r""""((?:\\.|[^"\\])*)"|'([^']*)'|\\([\\'" ])""")
# What OpenSSH cannot read: a byte order mark, UTF-16 without one, and lines that end with CR alone.
_NOT_FOR_OPENSSH = re.compile(rb"\xef\xbb\xbf|\xff\xfe|\xfe\xff|[\s\S]?\0|[^\r\n]*\r[^\n]*\Z")

SshSettings = dict[str, list[str]]  # the words of each setting, by its keyword in lower case


@dataclass(frozen=True, slots=True)
class ConfigLine:
    origin: str  # the file and the line number, for an error message
    keyword: str
    words: list[str]


def default_path() -> Path:
    return Path.home() / ".ssh" / "config"


def invalid_config(detail: object) -> GputuiError:
    return GputuiError(ErrorCode.CONFIG_INVALID, detail=detail)


def _read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_CONFIG_BYTES + 1)
    except OSError as error:
        raise GputuiError(ErrorCode.CONFIG_UNREADABLE, path=path, detail=error.strerror) from error
    if len(data) > MAX_CONFIG_BYTES:
        raise GputuiError(ErrorCode.CONFIG_UNREADABLE, path=path, detail="larger than 4 MiB")
    return data


def is_unreadable_by_openssh(path: Path) -> bool:
    """Whether this config, or a file that it includes, is saved in a form that ssh cannot read."""
    files = [path]
    if b"include" in _read_bytes(path).lower():  # most configs need not be decoded and parsed
        with contextlib.suppress(GputuiError):  # ssh may accept a line that we do not
            list(_lines(path, lambda _: True, seen=files))
    return any(_NOT_FOR_OPENSSH.match(_read_bytes(file)) for file in dict.fromkeys(files))


def parse_line(text: str, origin: str) -> ConfigLine | None:
    """Splits a line into its keyword and its words. A comment or an empty line gives None."""
    text = text.strip()
    if not text or text.startswith("#"):
        return None
    if not (match := _LINE.fullmatch(text)):
        raise invalid_config(f"{origin}: {text[:80]}")
    keyword, rest = match[1].lower(), match[2]
    if keyword.endswith("command"):
        return ConfigLine(origin, keyword, [rest])
    words = []
    while not rest.startswith("#") and (word := _WORD.match(rest)):
        words.append(_QUOTING.sub(_unquote, word[0]))
        rest = rest[word.end() :].lstrip()
    if not words or rest[:1] not in ("", "#"):  # no value, or a quote that is not closed
        raise invalid_config(f"{origin}: {text[:80]}")
    return ConfigLine(origin, keyword, words)


def _unquote(match: re.Match[str]) -> str:
    if match[1] is not None:
        return re.sub(r"""\\([\\'"])""", r"\1", match[1])
    return match[2] if match[2] is not None else match[3]


def _raw_lines(path: Path) -> list[str]:
    return re.split(r"\r\n|\r|\n", decode(_read_bytes(path)))


def _included_by(
    line: ConfigLine, paths: Paths | None = None, folder: Path | None = None
) -> Iterator[Path]:
    """The files of an Include line. Relative names start at `folder`, or else at ~/.ssh."""
    paths, start = paths or without_ssh(), glob.escape(str(folder or default_path().parent))
    for word in line.words:
        names = glob.glob(os.path.join(start, paths.locate(word)))
        yield from map(Path, filter(os.path.isfile, sorted(names)))


def _lines(
    path: Path,
    applies: Callable[[ConfigLine], bool],
    included_by: Callable[[ConfigLine], Iterator[Path]] = _included_by,
    depth: int = 0,
    seen: list[Path] | None = None,
) -> Iterator[ConfigLine]:
    """The lines of the blocks that apply, with Include followed. `seen` gets the included files."""
    rows, seen = _raw_lines(path), [] if seen is None else seen
    seen.append(path)
    active = True
    for number, row in enumerate(rows, 1):
        if (line := parse_line(row, f"{path} line {number}")) is None:
            continue
        if line.keyword in ("host", "match"):
            active = applies(line)
        if active and line.keyword != "include":
            yield line
        elif active:
            if depth >= _MAX_INCLUDE_DEPTH:
                raise invalid_config(f"{line.origin}: Include loops")
            for included in included_by(line):
                yield from _lines(included, applies, included_by, depth + 1, seen)


def copy_for_openssh(path: Path, folder: Path) -> Path:
    """Writes a UTF-8 copy of a config and of its included files to `folder`. Returns its path."""
    copy = folder / hashlib.sha256(os.fsencode(path)).hexdigest()[:16]
    if not copy.exists():
        copy.touch(0o600)  # first, so that a loop of Includes ends
        rows = _raw_lines(path)
        for at, row in enumerate(rows):
            if (line := parse_line(row, f"{path} line {at + 1}")) and line.keyword == "include":
                copies = (copy_for_openssh(each, folder) for each in _included_by(line))
                rows[at] = "\n".join(f'Include "{each.as_posix()}"' for each in copies)
        copy.write_bytes("\n".join(rows).encode("utf-8", "surrogateescape"))
    return copy


def aliases(path: Path) -> list[str]:
    """The names on Host lines, without the patterns."""
    hosts = (line for line in _lines(path, lambda _: True) if line.keyword == "host")
    names = (word for line in hosts for word in line.words if not set(word) & set("*?!"))
    return list(dict.fromkeys(names))


def turns_on(path: Path, keyword: str) -> bool:
    """Whether any block of the config sets this keyword, given in lower case, to yes."""
    with contextlib.suppress(GputuiError):  # ssh may accept a line that we do not
        lines = (line for line in _lines(path, lambda _: True) if line.keyword == keyword)
        return any(line.words[0].lower() in ("yes", "true") for line in lines)
    return False


def matches(value: str, patterns: list[str]) -> bool:
    """Whether the value fits one of ssh's wildcard patterns, and none that starts with `!`."""

    def fits(pattern: str) -> bool:
        regex = re.escape(pattern).replace(r"\*", ".*").replace(r"\?", ".")
        return re.fullmatch(regex, value) is not None

    excluded = any(fits(pattern[1:]) for pattern in patterns if pattern.startswith("!"))
    return not excluded and any(map(fits, patterns))


def add(settings: SshSettings, line: ConfigLine) -> None:
    """Adds a line to the settings. As in ssh, the first value wins, but some lists add up."""
    keyword = SYNONYMS.get(line.keyword, line.keyword)
    if keyword in ("identityfile", "certificatefile"):
        if line.words[0] not in (files := settings.setdefault(keyword, [])):
            files.append(line.words[0])
    elif keyword == "sendenv":
        settings.setdefault(keyword, []).extend(line.words)
    elif not _has_another_proxy(settings, keyword):
        settings.setdefault(keyword, line.words)


def _has_another_proxy(settings: SshSettings, keyword: str) -> bool:
    """Of ProxyJump and ProxyCommand, the first one wins, unless it is `ProxyJump none`."""
    if keyword == "proxycommand":
        return settings.get("proxyjump", ["none"])[0].lower() != "none"
    return keyword == "proxyjump" and "proxycommand" in settings


def _hostname(alias: str, settings: SshSettings) -> str:
    return expand_tokens(settings.get("hostname", ["%h"])[0], {"h": alias, "%": "%"}).lower()


def local_user() -> str:
    try:
        return getpass.getuser()
    except (OSError, KeyError, ImportError):  # an account with no name, as in some containers
        return "root"


def tokens(alias: str, settings: SshSettings, host: str) -> dict[str, str]:
    """The values of ssh's tokens, such as %h and %p, by their letter."""
    local_host = socket.gethostname()
    port, user = settings.get("port", ["22"])[0], settings.get("user", [local_user()])[0]
    connection = os.fsencode(local_host + host + port + user)
    return {
        "%": "%",
        "d": str(Path.home()),
        "h": host,
        "n": alias,
        "p": port,
        "r": user,
        "l": local_host,
        "L": local_host.partition(".")[0],
        "u": local_user(),
        "i": str(getattr(os, "getuid", int)()),
        "k": settings["hostkeyalias"][0].lower() if "hostkeyalias" in settings else alias,
        "C": hashlib.sha1(connection, usedforsecurity=False).hexdigest(),
    }


def expand_tokens(text: str, values: dict[str, str]) -> str:
    """Replaces each token that is in `values`, and leaves the others as they are."""
    return re.sub(r"%(.)", lambda token: values.get(token[1], token[0]), text)


def apply_configs(
    user: Path | None, system: Path | None, paths: Paths, alias: str, settings: SshSettings
) -> None:
    """Adds to `settings` what the user's and the system's config say about `alias`."""

    def lines(applies: Callable[[ConfigLine], bool]) -> Iterator[ConfigLine]:
        for path, folder in ((user, None), (system, system and system.parent)):
            if path:
                included_by = functools.partial(_included_by, paths=paths, folder=folder)
                yield from _lines(path, applies, included_by)

    matcher = _BlockMatcher(alias, settings)
    for line in lines(matcher.applies):
        add(settings, line)
    settings["hostname"] = [_hostname(alias, settings)]
    # `Match final` makes ssh read everything again, even in a file included only for other hosts.
    criteria = (line.words for line in lines(lambda _: True) if line.keyword == "match")
    if any(word.lower().removeprefix("!") == "final" for words in criteria for word in words):
        matcher.is_final = True
        for line in lines(matcher.applies):
            add(settings, line)


@dataclass(slots=True)
class _BlockMatcher:
    """Decides which Host and Match blocks apply, from the settings that are known so far."""

    alias: str
    settings: SshSettings
    is_final: bool = False

    @property
    def _host(self) -> str:
        if self.is_final:
            return self.settings["hostname"][0]
        return _hostname(self.alias, self.settings)

    def applies(self, line: ConfigLine) -> bool:
        if line.keyword == "host":
            return matches(self._host if self.is_final else self.alias, line.words)
        words, applies = iter(line.words), True
        for word in words:
            criterion = word.lower().removeprefix("!")
            argument = "" if criterion in ("all", "final", "canonical") else next(words, None)
            if argument is None:
                raise invalid_config(f"{line.origin}: Match {word}")
            if applies or criterion != "exec":  # no program is run for a line that has failed
                applies &= self._is_met(criterion, argument, line) != word.startswith("!")
        return applies

    def _is_met(self, criterion: str, argument: str, line: ConfigLine) -> bool:
        match criterion:
            case "all":
                return True
            case "final" | "canonical":
                return self.is_final
            case "host" | "originalhost":
                name = self._host if criterion == "host" else self.alias.lower()
                return matches(name, argument.lower().split(","))
            case "user" | "localuser":
                name = self.settings.get(criterion, [local_user()])[0]
                return matches(name, argument.split(","))
            case "tagged":
                return matches(self.settings.get("tag", [""])[0], argument.split(","))
            case "exec":
                values = tokens(self.alias, self.settings, self._host)
                return _exec_succeeds(expand_tokens(argument, values), line)
        raise invalid_config(f"{line.origin}: Match {criterion} needs OpenSSH's ssh")


def _exec_succeeds(command: str, line: ConfigLine) -> bool:
    null = subprocess.DEVNULL
    try:
        return not subprocess.call(
            command, shell=True, stdin=null, stdout=null, stderr=null, timeout=_EXEC_TIMEOUT_S
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise invalid_config(f"{line.origin}: {error}") from error
