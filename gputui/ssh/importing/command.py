"""Reads an ssh command as a host. Nothing in it is run, and nothing is dropped without a word."""

import re
from dataclasses import dataclass, field

from gputui.i18n.text import N_, Message
from gputui.ssh.config import keywords, parser, ssh_as_proxy
from gputui.ssh.config.target import (
    NamedHost,
    SshOptions,
    SshTarget,
    address_of,
    parse_port,
    parse_target,
)
from gputui.ssh.importing import words
from gputui.ssh.importing.imported_host import ImportedHost, UnusableHost, key_file, left_out
from gputui.ssh.system import program

_KEYWORDS = {
    "-p": "Port",
    "-l": "User",
    "-i": "IdentityFile",
    "-J": "ProxyJump",
    "-B": "BindInterface",
    "-b": "BindAddress",
    "-c": "Ciphers",
    "-m": "MACs",
    "-I": "PKCS11Provider",
}
_SWITCHES = {
    "-4": {"AddressFamily": "inet"},
    "-6": {"AddressFamily": "inet6"},
    "-C": {"Compression": "yes"},
    "-K": {"GSSAPIAuthentication": "yes", "GSSAPIDelegateCredentials": "yes"},
}
_AS_WE_DO = ("-2", "-a", "-k", "-q", "-T", "-x")
# Forwarding, terminals and logs. They do not change which host is reached, or how.
_OF_NO_USE = {f"-{letter}" for letter in "ADEeLMNRSXYfgntvwy"}
# These start a program, or load a library, on this machine.
_RUN_CODE = (
    *("proxycommand", "localcommand", "knownhostscommand", "xauthlocation"),
    *("pkcs11provider", "securitykeyprovider"),
)
# Our own client has no use for these, but they say how ssh is to use a way of logging in.
_FOR_SSH = ("gssapi", "hostbased", "enablesshkeysign", "usekeychain", "ipqos")
_ONLY_IN_A_FILE = ("host", "match", "include", "ignoreunknown")


def read(line: str) -> ImportedHost:
    """The host of a command. Raises UnusableHost, or a GputuiError for a bad host or port."""
    if other := words.other_program_in(line):
        raise UnusableHost(N_("This is a command of {program}, not of ssh."), program=other)
    reader = _Reader()
    for argument in words.arguments(line):
        reader.take(argument.flag, argument.value)
    return reader.result()


@dataclass(slots=True)
class _Reader:
    """Collects a command's arguments. As in ssh, the first value of a keyword wins."""

    alias: str = ""
    address: dict[str, str] = field(default_factory=dict)  # hostname, user and port
    keys: list[str] = field(default_factory=list)
    settings: list[str] = field(default_factory=list)
    unused: list[str] = field(default_factory=list)
    caveats: list[Message] = field(default_factory=list)

    def take(self, flag: str, value: str) -> None:
        if flag == words.HOST:
            self._take_host(_address(value))
        elif flag == "-o":
            if not (setting := re.fullmatch(r"\s*(\w+)\s*[=\uff1d\s]\s*(\S.*)", value)):
                raise UnusableHost(N_("Write -o KEYWORD=VALUE."))
            self._take_setting(*setting.groups())
        elif flag in _KEYWORDS:
            self._take_setting(_KEYWORDS[flag], value)
        elif flag in _SWITCHES:
            for name, meaning in _SWITCHES[flag].items():
                self._take_setting(name, meaning)
        elif flag in _OF_NO_USE:
            self.unused.append(flag)
        elif flag == "-F":
            raise UnusableHost(N_("-F cannot be saved for one host. Start gputui with that -F."))
        elif flag == "-P":
            raise UnusableHost(N_("ssh takes the port after -p, not -P."))
        elif flag not in _AS_WE_DO:
            raise UnusableHost(N_("gputui cannot use {option}. Remove it."), option=flag[:40])

    def _take_host(self, target: SshTarget) -> None:
        self.alias = target.host
        for keyword, value in (("user", target.user), ("port", target.port)):
            if value:
                self.address.setdefault(keyword, str(value))

    def _take_setting(self, name: str, value: str) -> None:
        keyword, plain = parser.SYNONYMS.get(name.lower(), name.lower()), value.strip('"')
        for_ssh = keyword.startswith(_FOR_SSH)
        if keyword in ("hostname", "user", "port"):
            self.address.setdefault(keyword, words.half_width(plain))
        elif keyword == "identityfile":
            self.keys.append(key_file(plain))
        elif keyword == "certificatefile":
            self.settings.append(program.path_setting(name, key_file(plain)))
        elif keyword in ("proxyjump", "proxycommand") and plain.lower() == "none":
            self.settings.append("ProxyJump=none")
        elif keyword in ("proxyjump", "proxycommand") and (jumps := _jumps(keyword, plain)):
            self.settings.append(f"ProxyJump={','.join(map(address_of, jumps))}")
        elif keyword in _RUN_CODE:
            sentence = N_(
                "{option} would run a program on this machine, so gputui does not take it from "
                "here. If you trust it, put this host in your ssh config."
            )
            raise UnusableHost(sentence, option=name)
        elif keyword not in keywords.KEYWORDS or keyword in _ONLY_IN_A_FILE:
            raise UnusableHost(N_("gputui cannot use {option}. Remove it."), option=name[:40])
        elif keywords.look_up(keyword).use is keywords.Use.IRRELEVANT and not for_ssh:
            self.unused.append(name)
        else:
            self.settings.append(f"{name}={value}")
            if _weakens_trust(keyword, plain):
                sentence = N_("With {setting}, another machine could pass for this host.")
                self.caveats.append(Message(sentence, setting=self.settings[-1]))

    def result(self) -> ImportedHost:
        if not self.alias:
            raise UnusableHost(N_("This command names no host."))
        hostname, user, port = map(self.address.get, ("hostname", "user", "port"))
        reached = (hostname or "%h").replace("%h", self.alias)
        target = SshTarget(reached, user, parse_port(port) if port else None)
        parse_target(address := address_of(target))
        host = NamedHost(address, tuple(self.keys), tuple(self.settings))
        caveats = (*left_out(self.unused), *self.caveats)
        return ImportedHost(host, self.alias if hostname else "", caveats)


def _address(word: str) -> SshTarget:
    """Like `parse_target`, for a word that may be full-width, or may end a sentence."""
    return parse_target(words.half_width(word.rstrip("/;,\u3002\uff0c\uff1b")))


def _jumps(keyword: str, value: str) -> list[SshTarget]:
    """The jump hosts of a ProxyJump, or of a ProxyCommand that is only `ssh -W %h:%p gate`."""
    if keyword == "proxyjump":
        return [_address(each) for each in re.split("[,\uff0c]", value)]
    jump = ssh_as_proxy.jump_in(value.replace("%p", "22"), "%h", 22)
    return [jump[0]] if jump and jump[1] == SshOptions() else []


def _weakens_trust(keyword: str, value: str) -> bool:
    if keyword == "stricthostkeychecking":
        return value.lower() in ("no", "off", "false")
    return keyword.endswith("knownhostsfile") or keyword.startswith("nohostauthentication")
