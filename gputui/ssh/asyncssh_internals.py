"""Every use of asyncssh's private names."""

import ctypes.util
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any


@contextmanager
def lean_import() -> Iterator[None]:
    """Makes an import of asyncssh in this block skip two steps that take a third of its time."""
    find_library = ctypes.util.find_library

    def without_a_compiler(name: str) -> str | None:
        # To make sure that a library is absent, Python would run gcc and ld.
        if sys.platform == "linux" and name.startswith(("lib", "nettle-")):  # names for Windows
            return None
        if sys.platform == "linux" and name.endswith("oqs"):
            try:
                ctypes.CDLL("liboqs.so")
            except OSError:
                return None
        return find_library(name)

    # X.509 certificates, which OpenSSH does not have either.
    sys.modules.setdefault("asyncssh.crypto.x509", None)  # type: ignore[arg-type]
    ctypes.util.find_library = without_a_compiler
    try:
        yield
    finally:
        ctypes.util.find_library = find_library


def report_auth_methods(connection: Any, report: Callable[[list[str]], None]) -> None:
    """Calls `report` each time that the server lists its methods, with those that we prefer."""
    try_next_auth = connection.try_next_auth

    def reporting(*, next_method: bool = False) -> None:
        if not next_method and connection._auth_methods != [b"none"]:
            report([name.decode() for name in connection._auth_methods])
        try_next_auth(next_method=next_method)

    connection.try_next_auth = reporting


def report_partial_success(connection: Any, report: Callable[[], None]) -> None:
    """Calls `report` each time that the server accepts a method, and wants another."""
    from asyncssh.constants import MSG_USERAUTH_FAILURE

    handlers = connection._packet_handlers

    def failing(*arguments: Any) -> None:
        if arguments[-1].get_remaining_payload()[-1:] not in (b"", b"\0"):
            report()
        handlers[MSG_USERAUTH_FAILURE](*arguments)

    connection._packet_handlers = {**handlers, MSG_USERAUTH_FAILURE: failing}


def set_user(connection: Any, name: str) -> None:
    """Makes the name go out as it is. asyncssh's option would change its full-width characters."""
    connection._username = name


async def bind_agent(connection: Any, agent: Any) -> None:
    """Proves to an agent which host the connection has reached. Not every agent takes that."""
    await connection._bind_agent(agent)


def report_text(connection: Any, report: Callable[[bytes], None]) -> None:
    """Passes on the lines before the server's greeting, and the reason that it disconnects with."""
    from asyncssh.constants import MSG_DISCONNECT
    from asyncssh.packet import SSHPacket

    receive_version, handlers = connection._recv_handler, connection._packet_handlers

    def receiving_version() -> Any:
        line, is_whole, _ = bytes(connection._inpbuf).partition(b"\n")
        if is_whole and not line.startswith(b"SSH-"):
            report(line)
        return receive_version()

    def disconnecting(*arguments: Any) -> None:
        copy = SSHPacket(arguments[-1].get_remaining_payload())
        copy.get_uint32()
        report(copy.get_string())
        handlers[MSG_DISCONNECT](*arguments)

    connection._recv_handler = receiving_version
    connection._packet_handlers = {**handlers, MSG_DISCONNECT: disconnecting}


def decode_challenges(connection: Any, decode: Callable[[bytes], str]) -> None:
    """Lets the keyboard-interactive round that is starting ask in any encoding, not only UTF-8."""
    from asyncssh.auth import MSG_USERAUTH_INFO_REQUEST

    def receiving(auth: Any, _kind: int, _number: int, packet: Any) -> None:
        name, instructions, language = (decode(packet.get_string()) for _ in range(3))
        count = packet.get_uint32()
        prompts = [(decode(packet.get_string()), packet.get_boolean()) for _ in range(count)]
        auth.create_task(auth._receive_challenge(name, instructions, language, prompts))

    connection._auth._packet_handlers = {MSG_USERAUTH_INFO_REQUEST: receiving}


async def ping(connection: Any) -> None:
    """Returns when the server has answered a keep-alive, or the connection has ended."""
    await connection._make_global_request(b"keepalive@openssh.com")


def offered_algorithms(connection: Any) -> set[str]:
    """The key exchanges, host key types, ciphers and MACs that the server has offered."""
    from asyncssh.packet import SSHPacket

    offer = SSHPacket(connection._server_kexinit[17:])  # after its type and a random cookie
    return {name.decode(errors="replace") for _ in range(6) for name in offer.get_namelist()}


def announced_signatures(connection: Any) -> list[str]:
    """The server's `server-sig-algs` (RFC 8308), or nothing if it sent none."""
    return [name.decode(errors="replace") for name in connection._server_sig_algs]


def screen_host_certificates(
    connection: Any, screen: Callable[[Any, Callable[[], Any]], Any]
) -> None:
    """Lets `screen` judge a host's certificate. It returns the key to trust, or raises ValueError.

    It also gets asyncssh's own check of the CA, the names and the dates, which does the same.
    """
    validate = connection._validate_openssh_host_certificate

    def screening(host: str, address: str, port: int, certificate: Any) -> Any:
        return screen(certificate, lambda: validate(host, address, port, certificate))

    connection._validate_openssh_host_certificate = screening


@contextmanager
def forwarding_agent(connection: Any, address: str) -> Iterator[None]:
    """Forwards an agent only in this block. asyncssh's own option lasts for the whole connection.

    Sessions that start in the block ask for the agent, and it takes no new client afterwards.
    """
    if sys.platform == "win32":  # asyncssh can forward only to a UNIX socket, which Windows lacks
        connection._loop.create_unix_connection = partial(_connect_to_pipe, connection._loop)
    connection._agent_forward_path = address
    try:
        yield
    finally:
        connection._agent_forward_path = None


async def _connect_to_pipe(loop: Any, make_protocol: Any, address: str) -> tuple[Any, Any]:
    transport, protocol = await loop.create_pipe_connection(make_protocol, address)
    transport.write_eof = transport.close  # a pipe cannot be half closed
    return transport, protocol


def supported_algorithms() -> dict[str, list[bytes]]:
    """The algorithms that asyncssh has on this machine, by the option of `connect` for them."""
    from asyncssh import encryption, kex, mac, public_key  # late, so that lean_import comes first

    host_keys = [*public_key.get_certificate_algs(), *public_key.get_public_key_algs()]
    return {
        "kex_algs": kex.get_kex_algs(),
        "encryption_algs": encryption.get_encryption_algs(),
        "mac_algs": mac.get_mac_algs(),
        "server_host_key_algs": host_keys,
        "ca_signature_algs": public_key.get_ca_signature_algs(),
    }
