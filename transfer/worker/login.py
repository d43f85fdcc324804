"""Logs paramiko in with a pinned host key, and a private key that stays with the parent."""

import socket
from collections.abc import Callable

import paramiko

from transfer.route import WorkerLogin
from transfer.worker.paramiko_internals import FastTransport

_TIMEOUT_S = 20.0
_FAST_CIPHERS = ("aes128-gcm@openssh.com", "aes256-gcm@openssh.com")
_RSA_SIGNATURES = ("rsa-sha2-512", "rsa-sha2-256")

Sign = Callable[[bytes], bytes]


class _ParentsKey(paramiko.PKey):
    def __init__(self, public_key: bytes, sign: Sign) -> None:
        self._public_key = public_key
        self._sign = sign
        self.public_blob = None

    def get_name(self) -> str:
        return paramiko.Message(self._public_key).get_text()

    def asbytes(self) -> bytes:
        return self._public_key

    def can_sign(self) -> bool:
        return True

    def sign_ssh_data(self, data: bytes, algorithm: str | None = None) -> paramiko.Message:
        return paramiko.Message(self._sign(data))


def log_in(login: WorkerLogin, sign: Sign) -> paramiko.Transport:
    host_key = bytes.fromhex(login.host_key)
    pinned = paramiko.PKey.from_type_string(paramiko.Message(host_key).get_text(), host_key)
    connection = socket.create_connection((login.address, login.port), _TIMEOUT_S)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    # The parent signs in the one way that has already worked.
    unwanted = [name for name in _RSA_SIGNATURES if name != login.signature_algorithm]
    transport = FastTransport(connection, disabled_algorithms={"pubkeys": unwanted})
    options = transport.get_security_options()
    options.ciphers = (*_FAST_CIPHERS, *(c for c in options.ciphers if c not in _FAST_CIPHERS))
    # connect() compares the host key before it sends anything of ours.
    transport.connect(pinned, login.user, pkey=_ParentsKey(bytes.fromhex(login.public_key), sign))
    if not transport.is_authenticated():
        raise paramiko.AuthenticationException("the server wants more than a key")
    return transport
