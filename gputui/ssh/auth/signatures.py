"""The signature algorithms that a key can log in with. Only an RSA key has more than one."""

import copy
from collections.abc import Sequence

import asyncssh
from asyncssh.packet import SSHPacket

_CERTIFICATE = "-cert-v01@openssh.com"
_RSA = ("rsa-sha2-512", "rsa-sha2-256", "ssh-rsa")
_USUAL = ("ssh-ed25519", "ssh-rsa", "rsa-sha2-", "ssh-dss", "ecdsa-sha2-", "sk-", "webauthn-sk-")


def is_foreign(algorithm: str) -> bool:
    """Whether only the user's ssh can use this algorithm or key type, such as ML-DSA."""
    return not algorithm.startswith(_USUAL)


def type_of(public_data: bytes) -> str:
    return SSHPacket(public_data).get_string().decode(errors="replace")


def of_key(public_data: bytes) -> list[str]:
    """The algorithms that a key can sign with. A certificate's have the certificate suffix."""
    kind = type_of(public_data)
    if kind.removesuffix(_CERTIFICATE) != "ssh-rsa":
        return [kind]
    return [name + kind.removeprefix("ssh-rsa") for name in _RSA]


def allowed_for(public_data: bytes, allowed: Sequence[str]) -> list[str]:
    """Those of a key's algorithms that are allowed, in the order of `allowed`."""
    return [name for name in allowed if name in of_key(public_data)]


def rsa_bits(public_data: bytes) -> int | None:
    """The size of an RSA key or certificate; None for any other kind."""
    reader = SSHPacket(public_data)
    kind = reader.get_string().decode(errors="replace")
    if kind.removesuffix(_CERTIFICATE) != "ssh-rsa":
        return None
    if is_certificate(kind):
        reader.get_string()  # a nonce
    _exponent, modulus = reader.get_string(), reader.get_string()
    return int.from_bytes(modulus).bit_length()


def is_certificate(algorithm: str) -> bool:
    return algorithm.endswith(_CERTIFICATE)


def plain(algorithm: str) -> str:
    """The algorithm of the signature itself, which is the same with or without a certificate."""
    is_security_key = algorithm.startswith("sk-")
    return algorithm.replace(_CERTIFICATE, "@openssh.com" if is_security_key else "")


def named_in(request: bytes) -> str:
    """The algorithm in the data that a login signs (RFC 4252, section 7)."""
    reader = SSHPacket(request)
    reader.get_string()  # the session's id
    reader.get_byte()  # the message's number
    for _field in ("user", "service", "method"):
        reader.get_string()
    reader.get_byte()  # "has a signature"
    return reader.get_string().decode()


def with_algorithm(key: asyncssh.SSHKeyPair, algorithm: str) -> asyncssh.SSHKeyPair:
    """A copy of the key that signs only this way. Several workers may use the original at once."""
    clone, signature = copy.copy(key), plain(algorithm).encode()
    clone.sig_algorithms = (signature,)
    clone.set_sig_algorithm(signature)
    clone.algorithm = algorithm.encode()
    return clone
