"""Picks the host out of pasted text, so that a password beside it never reaches the screen."""

import contextlib
import re
import shlex
from typing import NamedTuple

from gputui.ssh.importing import words
from gputui.ssh.importing.imported_host import UnusableHost

MAX_CHARS = 4096
_INVISIBLE = re.compile("[\u200b-\u200f\u2060\ufeff]")
_CONTINUATION = re.compile(r"\s[\\^`][ \t]*\n")  # in sh, cmd and PowerShell
_PROMPT = re.compile(r"^[$#%>\uff04]\s+")
_LABELLED_PASSWORD = re.compile(
    r"(?i)[\s,;(\uff0c\uff1b\uff08]*(?:(?:登录)?(?:密码|口令)(?=[ -~\uff1a是为]|$)|"
    r"(?<![\w=,-])(?:password|passwd|pwd)"
    r"\s*[:=\uff1a]).*"
)
_PUTTY_PASSWORD = re.compile(r"""(?<!\S)-pw\s+("[^"]*"|\S+)""")
# In a command, ssh takes user:target@host for a user name, and some gateways need that.
_PASSWORD_IN_URI = re.compile(r"(?<=://)([^\s:@/]+):\S*(?=@)")
_PASSWORD_IN_ADDRESS = re.compile(r"(?<!\S)([^\s:@/,]+):(?!//)\S*(?=@)")
_ADDRESS = re.compile(r"@[\w-]+\.[\w-]+\.\w|\d+\.\d+\.\d+\.\d")
_LABELS = {
    "": "ip|host|hostname|address|server|地址|主机|服务器",
    "-p ": "port|端口号?",
    "-l ": "user|username|用户名?|账号|账户",
}
_WORD_AFTER_AN_ADDRESS = re.compile(r"(\S+@\S*\w)\s+(?!-|\d{1,5}$)\S+")


class Picked(NamedTuple):
    line: str
    has_left_out: bool  # more than a prompt or a label, such as a password or a command


def pick(text: str) -> Picked:
    """The one line that names a host, without all that may be secret."""
    text = _INVISIBLE.sub("", "\n".join(text.splitlines()))
    lines = [line.strip() for line in _CONTINUATION.sub(" ", text).split("\n")]
    lines = [line for line in lines if line and not line.startswith("```")]
    block = [line for line in lines if not line.startswith("#")]
    if len(block) > 1 and re.match(r"(?i)host\s+[^\s:\uff1a]", block[0]):
        return _from_ssh_config(block)
    lines = [_PROMPT.sub("", line) for line in lines]
    public = [_LABELLED_PASSWORD.sub("", line).strip("`") for line in lines]
    if not any(map(words.program_in, public)) and (command := _from_labels(public)):
        return Picked(command, has_left_out=public != lines or len(lines) > command.count(" -") + 1)
    # A first line that is one plain word may be the password, if a later one is an address.
    addresses = (
        line for at, line in enumerate(public) if _ADDRESS.search(line) or (at == 0 and "@" in line)
    )
    with_host = (*filter(words.program_in, public), *addresses, *filter(None, public), "")
    kept = _PASSWORD_IN_URI.sub(r"\1", _PUTTY_PASSWORD.sub("", with_host[0]))
    if not words.is_command(kept):
        kept = _PASSWORD_IN_ADDRESS.sub(r"\1", kept)
    kept = _without_rest(kept)
    has_left_out = "".join(lines).strip("`") != kept.rstrip()
    if program := words.program_in(kept):
        has_left_out |= bool(re.search(r"sshpass|=", kept[: program.start()]))
        kept = f"ssh {kept[program.end() :]}"
    return Picked(kept.strip(), has_left_out)


def pick_from_paste(text: str) -> Picked:
    """Like `pick`. A typed `me@host word` is two hosts, but a pasted one may end in a password."""
    picked = pick(text)
    if not words.is_command(picked.line) and (
        pair := _WORD_AFTER_AN_ADDRESS.fullmatch(picked.line)
    ):
        return Picked(pair[1], has_left_out=True)
    return picked


def holds_a_host(text: str) -> bool:
    """Whether the text surely names a host. A password too may hold an @ or start with a dash."""
    lines = text[:MAX_CHARS].splitlines()
    return any(words.program_in(line) or _ADDRESS.search(line) for line in lines)


def _from_labels(lines: list[str]) -> str | None:
    """The command for text such as "IP: 10.0.0.5, port: 2222, user: me"."""
    found = {}
    for flag, labels in _LABELS.items():
        pattern = rf"(?i)(?<![a-z@.-])(?:{labels}) ?[:\uff1a] *([^\s,;\uff0c\uff1b]+)"
        if match := re.search(pattern, "\n".join(lines)):
            found[flag] = flag + shlex.quote(match[1])
    return " ".join(["ssh", *found.values()]) if "" in found and len(found) > 1 else None


def _without_rest(line: str) -> str:
    with contextlib.suppress(UnusableHost):  # it is reported when the line is read
        for argument in words.arguments(line) if words.is_command(line) else ():
            if argument.flag == words.REST:
                return line[: argument.start]
    return line


def _from_ssh_config(lines: list[str]) -> Picked:
    """The command that means the same as the first Host block."""
    command = ["ssh", lines[0].split()[1]]
    for line in lines[1:]:
        if re.match(r"(?i)(host|match|password)\b", line) or not re.match(r"[A-Za-z]+[\s=]", line):
            return Picked(shlex.join(command), has_left_out=True)
        command += ["-o", line]
    return Picked(shlex.join(command), has_left_out=False)
