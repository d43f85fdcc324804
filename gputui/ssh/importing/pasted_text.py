"""Picks the host out of pasted text, so that a password beside it never reaches the screen."""

import contextlib
import re
import shlex
from typing import NamedTuple

from gputui.i18n.text import N_
from gputui.ssh.importing import labels, words
from gputui.ssh.importing.imported_host import UnusableHost

MAX_CHARS = 4096
LEFT_OUT = N_(
    "The rest of the text is left out: gputui runs no command from it, and asks for a password "
    "when it logs in."
)
_COLON_IN_USER = N_(
    "What follows the colon in the user name may be a password, so it is left out. If a gateway "
    "needs it, type it in."
)
_NUMBER_LEFT_OUT = N_(
    "The rest of the text is left out. If its number is the port, add it as in me@10.0.0.5:2222."
)
_SECOND_SSH = N_(
    "The second ssh is left out. To reach a host through another, write: ssh -J GATE HOST"
)

_INVISIBLE = re.compile("[\u200b-\u200f\u2060\ufeff]")
_CONTINUATION = re.compile(r"\s[\\^`][ \t]*\n")  # in sh, cmd and PowerShell
_PROMPT = re.compile(r"^[$#%>\uff04]\s+")
_PASSWORD_OPTION = re.compile(
    rf"(?:sshpass\s+-p\s*|(?<!\S)-pw\s+|(?<!\S)--password[=\s]+){words.WORD.pattern}"
)
_PASSWORD_IN_URI = re.compile(r"(?<=://)([^\s:@/]+):\S*(?=@)")
_PASSWORD_IN_ADDRESS = re.compile(r"(?<![^\s,=])([^\s:@/,=[]+):(?![/\\]|\d+,)\S*(?=@)")
# A host, where a sentence, a shell or a password goes on with no space between.
_GLUED_HOST = re.compile(
    r"(?:[^,;\uff0c\uff1b]*@)?+"
    r"(?:[a-zA-Z0-9-]+(?:\.[a-zA-Z0-9-]+)++(?::\d+)?+(?=[^ -~\uff0d\uff0e\uff10-\uff5a]|\.$)"
    r"|[\w.:-]++(?=[,;&|()\uff0c\uff1b\uff08\uff09]|/.))"
)
_GLUED_PORT = re.compile(r"(\s-p\s*\d+)(?=[,;\uff0c\uff1b\u3002])")
_SEPARATORS = re.compile(r"[\s,\uff0c\u3001]+")


class Picked(NamedTuple):
    line: str
    notice: str = ""  # if more was left out than a prompt or a label: a sentence that says so


def pick(text: str) -> Picked:
    """The one line that names a host, without all that may be secret."""
    text = _INVISIBLE.sub("", "\n".join(text.splitlines()))
    lines = [line.strip() for line in _CONTINUATION.sub(" ", text).split("\n")]
    lines = [line for line in lines if line and not line.startswith("```")]
    block = [line for line in lines if not line.startswith("#")]
    if len(block) > 1 and re.match(r"(?i)host\s+[^\s:\uff1a]", block[0]):
        return _from_ssh_config(block)
    lines = [_PROMPT.sub("", line).strip("`") for line in lines]
    public = [_without_password(line) for line in lines]
    line, notice = _from_lines(public or [""])
    return Picked(line, notice or (LEFT_OUT if public != lines else ""))


def pick_from_paste(text: str, typed: str = "") -> Picked:
    """Like `pick`, for a paste after the `typed` text. It also drops what may be a password.

    A typed `me@host word` is two hosts, and a typed `ssh me:target@gate` is for a gateway.
    """
    if _is_complete(typed) and not re.fullmatch(r":\d+|[\s,].*", text.rstrip()):
        text = " " + text  # a password that follows the command must not lengthen the host's name
    line, notice = pick(typed + text)
    if not words.is_command(line):
        addresses = _only_addresses(line, _SEPARATORS.split(typed))
        if addresses == line:
            return Picked(line, notice)
        return Picked(addresses, _leaving(addresses, line.replace(addresses, " ")).notice or notice)
    public = _PASSWORD_IN_ADDRESS.sub(lambda user: user[0] if user[0] in typed else user[1], line)
    return Picked(public, notice if public == line else _COLON_IN_USER)


def holds_a_host(text: str) -> bool:
    """Whether the text surely names a host. A password too may hold an @ or start with a dash."""
    lines = text[:MAX_CHARS].splitlines()
    return any(words.program_in(line) or labels.ADDRESS.search(line) for line in lines)


def _is_complete(typed: str) -> bool:
    """Whether it ends in a whole address, or in a number after one."""
    return bool(re.search(r"(?:@|\w\.).*\w$", typed))


def _without_password(line: str) -> str:
    line = labels.without_password(_PASSWORD_OPTION.sub("", line))
    line = _PASSWORD_IN_URI.sub(r"\1", line).strip()
    return line if words.is_command(line) else _PASSWORD_IN_ADDRESS.sub(r"\1", line)


def _from_lines(lines: list[str]) -> Picked:
    """The command or the addresses, with a port or a user that is labelled beside them."""
    at = max(range(len(lines)), key=lambda each: _rank(lines[each], is_first=each == 0))
    if _rank(lines[at]) < _COMMAND:
        host, options, rest = labels.read("\n".join(lines))
        if host and (options or "." in host):
            return _leaving(_with_options(f"ssh {shlex.quote(host)}", options), rest)
    kept, rest = _split(lines[at])
    if words.program_in(rest):
        return Picked(kept, _SECOND_SSH)
    rest = "\n".join([rest, *lines[:at], *lines[at + 1 :]])
    if (words.is_command(kept) or " " not in kept) and not holds_a_host(rest):
        _host, options, unlabelled = labels.read(rest)
        if options and kept:
            command = kept if words.is_command(kept) else f"ssh {kept}"
            return _leaving(_with_options(command, options), unlabelled)
    return _leaving(kept, rest)


def _leaving(kept: str, rest: str) -> Picked:
    """The picked line, with the notice that fits the text that is left out."""
    if re.search(r"(?<!\S)\d{2,5}(?!\S)", rest) and not re.search(r"(-p ?|:)\d", kept):
        return Picked(kept, _NUMBER_LEFT_OUT)
    return Picked(kept, LEFT_OUT if re.search(r"\w", rest) else "")


def _with_options(command: str, options: dict[str, str]) -> str:
    """They go last, where a port or a user that the command has already wins over them."""
    return " ".join([command, *(f"{flag} {shlex.quote(value)}" for flag, value in options.items())])


_NOTHING, _WORDS, _PROSE, _ADDRESS, _COMMAND, _SURE_COMMAND = range(6)


def _rank(line: str, is_first: bool = False) -> int:
    """How surely the line names the host. "SSH over TCP" is a heading, not a login to `over`."""
    if program := words.program_in(line):
        given: list[words.Argument] = []
        with contextlib.suppress(UnusableHost):
            given.extend(words.arguments(line))
        host = next((each.value for each in given if each.flag == words.HOST), "")
        if re.search(r"@|\w\.\w", host) or any(re.match(r"-\w", each.flag) for each in given):
            return _SURE_COMMAND
        follows_a_word = re.search(r"[a-z] $", line[: program.start()])
        if program[0].startswith("ssh") and host.isascii() and not follows_a_word:
            return _SURE_COMMAND if len(given) == 1 else _COMMAND
    # A later line with only an @ may be the password.
    if labels.ADDRESS.search(line) or (is_first and "@" in line):
        return _ADDRESS
    return _PROSE if program else _WORDS if line else _NOTHING


def _split(line: str) -> tuple[str, str]:
    """The line's addresses, or its command from `ssh` to the last option, and the rest."""
    if not words.is_command(line):
        address, _space, rest = line.partition(" ")
        return (address, rest) if "." in address and labels.read(rest).options else (line, "")
    if words.other_program_in(line):
        return line, ""
    if _rank(line) == _ADDRESS and (program := words.program_in(line)):  # it is a sentence
        address = _only_addresses(line, [])
        return address, line.replace(address, " ").replace(program[0], " ")
    rest = ""
    if program := words.program_in(line):
        before, arguments = line[: program.start()], line[program.end() :]
        if (closing := words.CLOSING.get(before[-1:])) and program[0].rstrip()[-1] != closing:
            arguments, _closing, rest = arguments.partition(closing)
        line, rest = f"ssh {arguments}", f"{rest} {before}" if "=" in before else rest
    line = _GLUED_PORT.sub(r"\1 ", line)
    with contextlib.suppress(UnusableHost):  # it is reported when the line is read
        for flag, _value, start in words.arguments(line):
            if flag == words.REST:
                return line[:start].rstrip(), line[start:] + rest
            if flag == words.HOST and (host := _GLUED_HOST.match(line[start:].split()[0])):
                end = start + host.end()
                return line[:end], line[end:] + rest
    return line.rstrip(), rest


def _only_addresses(line: str, typed: list[str]) -> str:
    """Beside an address, any other word may be its password, unless it is an address like it."""
    found = [(_GLUED_HOST.match(word) or [word])[0] for word in _SEPARATORS.split(line) if word]
    likely = (word for word in found if re.search(r"@|\w\.[\w-]+\.\w", word))
    if not (first := next(filter(labels.ADDRESS.search, found), None) or next(likely, None)):
        return line
    domain = re.search(r"(\.[\w-]+\.[a-z]+)(:\d+)?$", first)
    alike = r"\d+\.\d+\.\d+\.\d" + (f"|{re.escape(domain[1])}" if domain else "")
    kept = [word for word in found if word in (first, *typed) or re.search(alike, word)]
    return line if kept == [word for word in _SEPARATORS.split(line) if word] else " ".join(kept)


def _from_ssh_config(lines: list[str]) -> Picked:
    """The command that means the same as the first Host block."""
    lines = [re.sub(r"""\s+#[^"']*$""", "", line) for line in lines]
    command = ["ssh", *lines[0].split()[1:2]]
    for line in lines[1:]:
        if re.match(r"(?i)(host|match|password)\b", line) or not re.match(r"\w+[\s=]", line, re.A):
            return Picked(shlex.join(command), LEFT_OUT)
        command += ["-o", line]
    return Picked(shlex.join(command))
