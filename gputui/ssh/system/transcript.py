"""Reads what ssh writes to stderr: its debug log, its errors, and the words of the server."""

import re
from functools import cached_property

from gputui.i18n.decoding import decode
from gputui.ssh.server_text import lines_of

_KEPT_BYTES = 64 << 10  # at each end
# An entry of the log may span lines, but only its end has a carriage return.
_DEBUG = re.compile(rb"debug\d: .*?(?:\r\n|\Z)", re.S)
_OCTAL = re.compile(rb"\\([0-3][0-7]{2})")
_ROUTINE = re.compile(
    r"OpenSSH_|Authenticated |Transferred: |Bytes per second|Warning: Permanently added"
    r"|Permission denied, please try again|\*\* "
)
_LOGGED_IN = b"debug1: Entering interactive session."
_CHANGED = re.compile(rb"HOST IDENTIFICATION HAS CHANGED.*Offending [^\n]*\n", re.S)
_METHOD = re.compile(rb'Authenticated (?:to .* )?using "(\S+)"|Authentication succeeded \((\S+)\)')


class Transcript:
    """The stderr of one ssh.

    The ssh for a jump host writes there too. So with a proxy, `address` must give the host and the
    port, by which the start of our own ssh's login is found.
    """

    def __init__(self, address: str = "") -> None:
        self._start = re.compile(rb"debug1: Authenticating to " + re.escape(address.encode()), re.I)
        self._data = bytearray()
        self._untold = b""

    def add(self, data: bytes) -> None:
        self._data += data
        del self._data[_KEPT_BYTES:-_KEPT_BYTES]
        self._untold = (self._untold + data)[-_KEPT_BYTES:]
        self.__dict__.pop("_parts", None)

    @cached_property
    def _parts(self) -> tuple[bytes, bytes]:
        """What came before the server was reached, and the rest."""
        start = self._start.search(self._data)
        at = start.start() if start else len(self._data)
        return bytes(self._data[:at]), bytes(self._data[at:])

    @property
    def has_connected(self) -> bool:
        return b"debug1: Connection established" in self._data

    @property
    def is_past_jump_hosts(self) -> bool:
        """Whether they have let us in: the host has answered, or one says that it does not."""
        return bool(self._parts[1]) or b": open failed: " in self._data

    @property
    def fingerprint(self) -> str | None:
        """That of the host key, once the server has shown one. A banner comes only after it."""
        found = re.search(rb"Server host (?:key|certificate): \S+ (SHA256:[\w+/]+)", self._parts[1])
        return found[1].decode() if found else None

    @property
    def server_methods(self) -> list[str]:
        """The ways to log in that the server offered at first. Empty until it has done so."""
        found = re.search(rb"Authentications that can continue: ([!-~]+)", self._parts[1])
        return found[1].decode().split(",") if found else []

    @property
    def methods_used(self) -> tuple[str, ...]:
        return tuple(decode(new or old) for new, old in _METHOD.findall(self._parts[1]))

    @property
    def had_several_factors(self) -> bool:
        return b"with partial success" in self._parts[1]

    @property
    def had_a_key_refused(self) -> bool:
        """Whether the server has refused a key, which it may log as a failed login."""
        log = self._parts[1]
        return log.count(b"debug1: Offering ") > log.count(b"debug1: Server accepts key")

    @property
    def used_a_token(self) -> bool:
        """Whether a security key or a smart card signed, which may need a touch each time."""
        return bool(re.search(rb"Server accepts key: .*(-SK| token)", self._parts[1]))

    @property
    def is_logged_in(self) -> bool:
        return _LOGGED_IN in self._parts[1]

    @property
    def has_shared_session(self) -> bool:
        """Whether a master has opened a session for this ssh."""
        return b" master session id" in self._data

    @property
    def says_host_key_changed(self) -> bool:
        """Whether ssh has warned of a changed key, up to the line that names the old one."""
        before_any_banner = self._data.partition(b"debug1: SSH2_MSG_SERVICE_ACCEPT")[0]
        return bool(_CHANGED.search(before_any_banner))

    def said(self) -> list[str]:
        """The lines that a user of ssh would have seen."""
        return _lines(self._data)

    def said_by_proxy(self) -> list[str]:
        return _lines(self._parts[0])

    def said_in_session(self) -> list[str]:
        """The lines of `said` after the login. A master's client has no login, so all count."""
        return _lines(self._parts[1].partition(_LOGGED_IN)[2] if self.is_logged_in else self._data)

    def said_by_each(self) -> tuple[list[str], list[str]]:
        """The lines of ssh and those of servers. Only ssh ends its lines with a carriage return."""
        lines = _DEBUG.sub(b"\n", self._data).splitlines(keepends=True)
        own = [line for line in lines if line.endswith(b"\r\n")]
        others = [line for line in lines if not line.endswith(b"\r\n")]
        return _lines(b"".join(own)), _lines(b"".join(others))

    def news(self) -> list[str]:
        """The whole lines of `said` that have come since the last call."""
        whole, _, self._untold = self._untold.rpartition(b"\n")
        return _lines(whole + b"\n")


def unescaped(data: bytes) -> str:
    """The text of a server, whose odd bytes ssh has spelled in octal."""
    return decode(_OCTAL.sub(lambda code: bytes([int(code[1], 8) or 32]), data))


def _lines(data: bytes | bytearray) -> list[str]:
    lines = lines_of(unescaped(_DEBUG.sub(b"\n", data)))
    return [line for line in lines if not _ROUTINE.match(line)]
