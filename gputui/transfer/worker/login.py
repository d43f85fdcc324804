"""Logs paramiko in with a pinned host key, and a private key that stays with the parent."""

import contextlib
import socket
from collections.abc import Callable, Sequence
from functools import partial as bind
from typing import Any

import paramiko

from gputui.transfer.types.route import Hop
from gputui.transfer.worker.paramiko_internals import FastTransport

_TIMEOUT_S = 20.0
_TUNNEL_WINDOW_BYTES = 16 << 20
_CERTIFICATE = "-cert-v01@openssh.com"

# Returns the signature of some data or, given None, the password.
Ask = Callable[[bytes | None], Any]


class _ParentsKey(paramiko.PKey):
    """A key whose private half stays in the parent process, which makes the signatures."""

    def __init__(self, public_key: bytes, sign: Ask) -> None:
        self._public_key = public_key
        self._sign = sign
        self.public_blob = None
        self.algorithm_used = ""

    def get_name(self) -> str:
        return paramiko.Message(self._public_key).get_text()

    def asbytes(self) -> bytes:
        return self._public_key

    def can_sign(self) -> bool:
        return True

    def sign_ssh_data(self, data: bytes, algorithm: str | None = None) -> paramiko.Message:
        self.algorithm_used = (algorithm or "").removesuffix(_CERTIFICATE)
        return paramiko.Message(self._sign(data))


def log_in(
    hops: Sequence[Hop],
    ask: Callable[[int, bytes | None], Any],
    at_the_end: Callable[[Callable[[], None]], object] = lambda close: None,
) -> paramiko.Transport:
    """Logs in through each hop in turn. `ask` gets a hop's index, and is otherwise like `Ask`.

    `at_the_end` gets a function that cuts the connection, which a failed login needs too.
    """
    connection = _connect(hops[0])
    at_the_end(bind(_cut, connection))
    transport = _log_in_over(connection, hops[0], bind(ask, 0))
    for index, hop in enumerate(hops[1:], 1):
        tunnel = transport.open_channel(
            "direct-tcpip", (hop.address, hop.port), ("", 0), _TUNNEL_WINDOW_BYTES, None, _TIMEOUT_S
        )
        transport = _log_in_over(tunnel, hop, bind(ask, index))
    return transport


def _connect(hop: Hop) -> socket.socket:
    if hop.proxy_command:
        from gputui.transfer.worker.proxy import start_proxy  # late: few hosts need it

        return start_proxy(hop.proxy_command)
    connection = socket.create_connection((hop.address, hop.port), _TIMEOUT_S)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return connection


def _cut(connection: socket.socket) -> None:
    """paramiko's thread then closes the socket. Closing it here could free a descriptor in use."""
    with contextlib.suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)


def _log_in_over(connection: Any, hop: Hop, ask: Ask) -> paramiko.Transport:
    transport = FastTransport(connection)
    transport.use_compression(hop.compress)
    _limit_algorithms(transport, hop)
    # Not connect(), which would replace the list of host key algorithms with its own.
    transport.start_client()
    if transport.get_remote_server_key().asbytes() != hop.host_key:
        raise paramiko.SSHException("Bad host key from server")
    for method in hop.methods:
        if method == "publickey":
            _offer_key(transport, hop.user, _ParentsKey(hop.public_key, ask))
        elif method == "none":
            transport.auth_none(hop.user)
        elif method == "password":
            transport.auth_password(hop.user, ask(None), fallback=False)
        else:
            transport.auth_interactive(hop.user, bind(_answer, [ask(None)]))
    if not transport.is_authenticated():
        raise paramiko.AuthenticationException("the server asks for more authentication this time")
    return transport


def _limit_algorithms(transport: paramiko.Transport, hop: Hop) -> None:
    options = transport.get_security_options()
    host_keys = [name + suffix for name in options.key_types for suffix in ("", _CERTIFICATE)]
    options.kex = _usable("KexAlgorithms", hop.kex, options.kex)
    options.ciphers = _usable("Ciphers", hop.ciphers, options.ciphers)
    options.digests = _usable("MACs", hop.macs, options.digests)
    options.key_types = _usable("HostKeyAlgorithms", hop.host_key_algorithms, host_keys)
    _disable(transport, set(transport.preferred_pubkeys) - set(hop.signature_algorithms))


def _usable(keyword: str, allowed: Sequence[str], supported: Sequence[str]) -> list[str]:
    if not (names := [name for name in allowed if name in supported]):
        raise paramiko.SSHException(f"{keyword} allows nothing that paramiko has")
    return names


def _disable(transport: paramiko.Transport, signatures: set[str]) -> None:
    before = (transport.disabled_algorithms or {}).get("pubkeys", ())
    transport.disabled_algorithms = {"pubkeys": {*before, *signatures}}


def _offer_key(transport: paramiko.Transport, user: str, key: _ParentsKey) -> None:
    """Logs in by key, and tries the other RSA signature if the first is refused.

    paramiko picks one that the server announces, but sshd may announce one that it refuses.
    """
    while True:
        try:
            transport.auth_publickey(user, key)
            return
        except paramiko.AuthenticationException:
            untried = {name for name in transport.preferred_pubkeys if name.startswith("rsa-")}
            if not (transport.is_active() and {key.algorithm_used} < untried):
                raise
            _disable(transport, {key.algorithm_used})


def _answer(unsent: list[str], title: str, instructions: str, prompts: list[Any]) -> list[str]:
    if len(prompts) > len(unsent):
        raise paramiko.AuthenticationException("the server asks for more than a password")
    return [unsent.pop() for _ in prompts]
