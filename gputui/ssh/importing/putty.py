"""Reads PuTTY's saved sessions: from the registry on Windows, and from files elsewhere."""

import contextlib
import locale
import os
import re
import sys
from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import Path
from urllib.parse import unquote

from gputui.i18n.decoding import decode
from gputui.i18n.text import N_, Message
from gputui.ssh.config.target import NamedHost, SshTarget, address_of, parse_port, parse_target
from gputui.ssh.importing.imported_host import ImportedHost, UnusableHost, key_file, left_out

PuttySession = Mapping[str, str]

REGISTRY_KEY = r"Software\SimonTatham\PuTTY\Sessions"
_MAX_SESSIONS, _MAX_BYTES = 1000, 1 << 16
_NO_PROXY, _JUMP_HOST = "0", "6"  # values of ProxyMethod
_PROXIES = {"1": "SOCKS 4", "2": "SOCKS 5", "3": "HTTP", "4": "Telnet"}
_OF_NO_USE = ("PortForwardings", "RemoteCommand")
_ONLY_FOR_PUTTY = ("AuthPlugin", "DetachedCertificate", "SSHManualHostKeys")
_SETTINGS = {
    ("AddressFamily", "1"): "AddressFamily=inet",
    ("AddressFamily", "2"): "AddressFamily=inet6",
    ("Compression", "1"): "Compression=yes",
}


def sessions() -> dict[str, PuttySession]:
    """The SSH sessions that have a host, by their names. One that cannot be read is left out.

    PuTTY escapes the bytes of a name, which are in the system's code page.
    """
    return {
        unquote(name, locale.getencoding()): session
        for name, session in islice(_stored(), _MAX_SESSIONS)
        if session.get("Protocol", "ssh") == "ssh" and session.get("HostName", "").strip()
    }


def read(session: PuttySession, others: Mapping[str, PuttySession]) -> ImportedHost:
    """A session's host. Raises UnusableHost, or a GputuiError for a bad host or port."""
    target, keys = _target(session), []
    caveats = left_out([name for name in _OF_NO_USE if session.get(name)])
    if lost := [name for name in _ONLY_FOR_PUTTY if session.get(name)]:
        caveats.append(Message(N_("gputui cannot take over {options}."), options=", ".join(lost)))
    if path := session.get("PublicKeyFile"):
        try:
            keys.append(key_file(path))
        except UnusableHost as error:  # Pageant or a password may still get in
            caveats.append(error.message)
    if _lacks_a_user(session):
        sentence = N_("This session has no user name. To give one, add USER@{address} as a host.")
        caveats.append(Message(sentence, address=address_of(target)))
    settings = [ours for (name, value), ours in _SETTINGS.items() if session.get(name) == value]
    if _uses_its_proxy(session, target.host):
        gate = _gate(session, others)
        settings.append(f"ProxyJump={address_of(_target(gate))}")
        caveats += _lost_of_a_gate(gate)
    host = NamedHost(address_of(target), tuple(keys), tuple(settings))
    return ImportedHost(host, "", tuple(caveats))


def _lacks_a_user(session: PuttySession) -> bool:
    """Whether PuTTY asks for the user's name. gputui would take the one on this machine."""
    return not _target(session).user and session.get("UserNameFromEnvironment") != "1"


def _uses_its_proxy(session: PuttySession, host: str) -> bool:
    """A proxy often comes from the Default Settings, and PuTTY then makes exceptions."""
    host = host.lower()
    if re.fullmatch(r"localhost|127\.[\d.]+|::1", host) and session.get("ProxyLocalhost") != "1":
        return False
    is_excluded = any(
        host.endswith(each[1:]) if each[0] == "*" else host.startswith(each.rstrip("*"))
        for each in re.findall(r"[^\s,]+", session.get("ProxyExcludeList", "").lower())
    )
    return session.get("ProxyMethod", _NO_PROXY) != _NO_PROXY and not is_excluded


def _lost_of_a_gate(gate: PuttySession) -> Iterator[Message]:
    if path := gate.get("PublicKeyFile"):
        sentence = N_("The jump host's key {path} is not taken over. Load it into Pageant.")
        yield Message(sentence, path=path)
    if _lacks_a_user(gate):
        sentence = N_(
            "The jump host has no user name. To give one, add: ssh -J USER@{address} HOST"
        )
        yield Message(sentence, address=address_of(_target(gate)))


def _target(session: PuttySession) -> SshTarget:
    """As in PuTTY, a user in the host's field wins, and a port there does not."""
    written = parse_target(session["HostName"].strip())
    user, port = written.user or session.get("UserName"), session.get("PortNumber", "22")
    return parse_target(address_of(SshTarget(written.host, user or None, parse_port(port))))


def _gate(session: PuttySession, others: Mapping[str, PuttySession]) -> PuttySession:
    """The session of the jump host. Raises UnusableHost for any other proxy."""
    method, host = session["ProxyMethod"], session.get("ProxyHost", "")
    gate = dict(
        others.get(host) or {"HostName": host, "PortNumber": session.get("ProxyPort", "22")}
    )
    if method != _JUMP_HOST or gate.get("ProxyMethod", _NO_PROXY) != _NO_PROXY:
        sentence = N_(
            "This session goes through a proxy ({kind}) that gputui cannot take over. "
            "Add the host to your ssh config, with a ProxyCommand."
        )
        raise UnusableHost(sentence, kind=_PROXIES.get(method, "ProxyMethod " + method))
    if user := session.get("ProxyUsername"):
        gate["UserName"] = user
    return gate


if sys.platform == "win32":

    def _stored() -> Iterator[tuple[str, PuttySession]]:
        import winreg

        with (
            contextlib.suppress(OSError),
            winreg.OpenKey(winreg.HKEY_CURRENT_USER, REGISTRY_KEY) as root,
        ):
            for at in range(winreg.QueryInfoKey(root)[0]):
                name = winreg.EnumKey(root, at)
                with contextlib.suppress(OSError), winreg.OpenKey(root, name) as key:
                    values = (winreg.EnumValue(key, n) for n in range(winreg.QueryInfoKey(key)[1]))
                    yield name, {setting: str(value) for setting, value, _kind in values}

else:

    def _stored() -> Iterator[tuple[str, PuttySession]]:
        with contextlib.suppress(OSError):
            for path in sorted(filter(os.path.isfile, (_folder() / "sessions").iterdir())):
                with contextlib.suppress(OSError), path.open("rb") as file:
                    text = decode(file.read(_MAX_BYTES))
                    yield path.name, dict(re.findall(r"(?:^|[\r\n])(\w+)=([^\r\n]*)", text))

    def _folder() -> Path:
        if chosen := os.environ.get("PUTTYDIR"):
            return Path(chosen)
        newer = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "putty"
        return newer if newer.is_dir() else Path.home() / ".putty"
