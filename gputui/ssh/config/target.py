"""What the user typed to name a host."""

import contextlib
import os
import re
import shlex
import subprocess
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from urllib.parse import quote, unquote

from gputui.model.errors import ErrorCode, GputuiError

TRANSPORTS = ("auto", "builtin", "ssh")
# ssh's own rules: no leading dash, and nothing that means something to a shell.
_HOST = re.compile(r"""(?!-)[^\x00-\x20\x7f-\x9f'"`$\\;&|<>(){},]{1,255}""")
_USER = re.compile(r"""(?!-|.* -)[^\x00-\x1f\x7f-\x9f'"`;&|<>(){}]{1,255}(?<!\\)""")


@dataclass(frozen=True, slots=True)
class SshTarget:
    """A host name or alias, with the user and the port if they were typed."""

    host: str
    user: str | None = None
    port: int | None = None


@dataclass(frozen=True, slots=True)
class NamedHost:
    """What a name from the user's settings stands for: an address, with values for -i and -o."""

    address: str
    identity_files: tuple[str, ...] = ()
    settings: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class SshOptions:
    """The values of ssh's options -F, -i and -o and of our --transport, and the named hosts."""

    config_file: str | None = None
    identity_files: tuple[str, ...] = ()
    settings: tuple[str, ...] = ()
    transport: str = "auto"
    named_hosts: Mapping[str, NamedHost] = field(default_factory=dict, hash=False)

    def for_host(self, name: str) -> tuple[SshTarget, "SshOptions"]:
        """Where a name leads, and the options for it. What was typed wins over what is saved."""
        target, options = parse_target(name), self
        if key := self._saved_as(name):
            saved = parse_target((named := self.named_hosts[key]).address)
            target = SshTarget(saved.host, target.user or saved.user, target.port or saved.port)
            options = replace(
                self,
                identity_files=self.identity_files + named.identity_files,
                settings=self.settings + named.settings,
            )
        # Without its own name, so that jump hosts which name each other come to an end.
        others = {other: host for other, host in self.named_hosts.items() if other != key}
        for_jumps = SshOptions(self.config_file, named_hosts=others)
        return target, replace(options, settings=tuple(map(for_jumps._for_ssh, options.settings)))

    def _saved_as(self, name: str) -> str | None:
        with contextlib.suppress(GputuiError):  # a jump host may hold a token, such as %h
            return next((n for n in (name, parse_target(name).host) if n in self.named_hosts), None)
        return None

    def _for_ssh(self, setting: str) -> str:
        """The setting, or for a ProxyJump through a named host the ProxyCommand that means it."""
        jump = re.fullmatch(r"(?i)\s*ProxyJump[\s=]+(.*?)\s*", setting)
        if not (jump and any(map(self._saved_as, jump[1].split(",")))):
            return setting
        before, _, last = jump[1].rpartition(",")
        through = replace(self, settings=(f"ProxyJump={before}",) if before else ())
        words = [word.replace("%", "%%") for word in as_arguments(*through.for_host(last))]
        join = subprocess.list2cmdline if sys.platform == "win32" else shlex.join
        return f"ProxyCommand={join(['ssh', '-W', '[%h]:%p', *words])}"


def as_arguments(target: SshTarget, options: SshOptions) -> list[str]:
    """The user's options and the host, as ssh takes them."""
    words = []
    for flag, given in (
        ("-F", [options.config_file and os.path.expanduser(options.config_file)]),
        ("-l", [target.user]),
        ("-p", [target.port and str(target.port)]),
        ("-i", list(map(os.path.expanduser, options.identity_files))),
        ("-o", options.settings),
    ):
        words += [word for value in given if value for word in (flag, value)]
    return [*words, "--", target.host]


def parse_port(text: str) -> int:
    if not (re.fullmatch("[0-9]{1,5}", text) and 0 < int(text) < 65536):
        raise GputuiError(ErrorCode.BAD_PORT, port=text)
    return int(text)


def parse_target(text: str) -> SshTarget:
    """Parses `[ssh://][user@]host[:port]`. An IPv6 address needs brackets only beside a port."""
    user, at, host = text.removeprefix("ssh://").rpartition("@")
    user, port = unquote(user) if text.startswith("ssh://") else user, None
    if bracketed := re.fullmatch(r"\[(.*)\](?::(.*))?", host):
        host, port = bracketed.groups()
    elif host.count(":") == 1:
        host, port = host.split(":")
    is_unclosed = host.startswith("[") and "]" not in host
    # These end up among the arguments of `ssh -G`, and in the user's `Match exec` lines.
    if is_unclosed or not _HOST.fullmatch(host) or (at and not _USER.fullmatch(user)):
        raise GputuiError(ErrorCode.BAD_HOST, host=text)
    return SshTarget(host, user or None, None if port is None else parse_port(port))


def address_of(target: SshTarget) -> str:
    """The target as `[user@]host[:port]`."""
    host = f"[{target.host}]" if ":" in target.host and target.port else target.host
    return (
        (f"{target.user}@" if target.user else "")
        + host
        + (f":{target.port}" if target.port else "")
    )


def destination(name: str) -> str:
    """The name as one word that both ssh and gputui take. ssh takes a port only in a URI."""
    target = parse_target(name)
    if target.port is None:
        return f"{target.user}@{target.host}" if target.user else target.host
    user = f"{quote(target.user, safe='')}@" if target.user else ""
    host = f"[{target.host}]" if ":" in target.host else target.host
    return f"ssh://{user}{host}:{target.port}"


def ssh_takes(word: str) -> bool:
    """Whether ssh accepts this `destination`. In a URI it refuses all but names and IPv4."""
    host = parse_target(word).host
    return not word.startswith("ssh://") or bool(re.fullmatch(r"[^\W_][\w.-]*", host, re.ASCII))


def is_same_host(name: str, other: str) -> bool:
    """Whether both name one host. Users are ignored, and so are ports unless `name` gives one."""
    one, two = parse_target(name), parse_target(other)
    return one.host.lower() == two.host.lower() and one.port in (None, two.port)
