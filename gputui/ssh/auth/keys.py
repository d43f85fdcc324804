"""The keys that we may log in with: the agents', and those in files, with their certificates."""

import asyncio
import contextlib
import copy
import os
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass, field

import asyncssh

from gputui.model.errors import ErrorCode, GputuiError
from gputui.ssh.auth import agents, signatures
from gputui.ssh.config.algorithms import Algorithms
from gputui.ssh.config.resolver import HostConfig

MAX_KEY_BYTES = 1 << 20

# Decrypts a key file, given its path and its contents.
Unlock = Callable[[str, bytes], Awaitable[asyncssh.SSHKey | None]]
Decrypt = Callable[[], Awaitable[asyncssh.SSHKey | None]]


class _LockedKey(asyncssh.SSHKeyPair):
    """An encrypted key. Its passphrase is asked for only if the server accepts its public half."""

    def __init__(self, public: asyncssh.SSHKey, decrypt: Decrypt) -> None:
        kind, algorithms = public.algorithm, public.sig_algorithms
        super().__init__(kind, kind, algorithms, algorithms, public.public_data, None)
        self._decrypt = decrypt

    async def sign_async(self, data: bytes) -> bytes:
        if not (key := await self._decrypt()):
            raise ValueError("the key could not be unlocked")  # asyncssh goes on to the next
        return await asyncio.to_thread(key.sign, data, self.sig_algorithm)


async def sign(key: asyncssh.SSHKeyPair, request: bytes) -> bytes:
    """Signs a worker's login request, with the algorithm that the request names."""
    key = signatures.with_algorithm(key, signatures.named_in(request))
    if isinstance(key, asyncssh.SSHAgentKeyPair | _LockedKey):
        return await key.sign_async(request)
    return key.sign(request)


@dataclass(slots=True)
class Keyring:
    """The keys to offer to one host, in order."""

    keys: list[asyncssh.SSHKeyPair] = field(default_factory=list)
    # Encrypted files in the old PEM format, which hide their public half too.
    legacy_locked: list[Decrypt] = field(default_factory=list)
    # Why a key file was skipped. That is the likely cause if the login is then refused.
    skipped: list[GputuiError] = field(default_factory=list)
    agents: list[asyncssh.SSHAgentClient] = field(default_factory=list)

    async def offers(
        self, algorithms: Algorithms, connection: asyncssh.SSHClientConnection
    ) -> AsyncIterator[asyncssh.SSHKeyPair]:
        """Each key that the config and its agent allow. Those to be decrypted first come last."""
        is_in_an_agent = [isinstance(key, asyncssh.SSHAgentKeyPair) for key in self.keys]
        asked = self.agents if any(is_in_an_agent) else []
        answers = [await agents.keys_for(agent, connection) for agent in asked]
        for key, needs_leave in zip(self.keys, is_in_an_agent, strict=True):
            is_granted = any(each is None or key.key_public_data in each for each in answers)
            if (is_granted or not needs_leave) and self._is_allowed(key, algorithms):
                yield key
        for decrypt in self.legacy_locked:
            if private := await decrypt():
                key = asyncssh.load_keypairs([private])[0]
                if self._is_allowed(key, algorithms):
                    yield key

    def _is_allowed(self, key: asyncssh.SSHKeyPair, algorithms: Algorithms) -> bool:
        bits = signatures.rsa_bits(key.public_data)
        if bits and bits < algorithms.min_rsa_bits:
            keyword, kind = "RequiredRSASize", f"RSA {bits}"
        elif not signatures.allowed_for(key.public_data, algorithms.user_keys):
            keyword, kind = "PubkeyAcceptedAlgorithms", key.get_algorithm()
        else:
            return True
        self.skipped.append(GputuiError(ErrorCode.KEY_NOT_ALLOWED, keyword=keyword, detail=kind))
        return False

    def close(self) -> None:
        for agent in self.agents:
            agent.close()


async def load_keyring(config: HostConfig, unlock: Unlock) -> Keyring:
    """Collects the keys in the agents and in the config's files, with their certificates."""
    keyring, in_agents = Keyring(), []
    if "publickey" not in config.auth_methods:
        return keyring
    for address in agents.addresses(config.agent_path):
        in_agents += await agents.keys_in(address, keyring.agents)
    await asyncio.to_thread(_add_files, keyring, config, in_agents, unlock)
    return keyring


def _add_files(
    keyring: Keyring, config: HostConfig, in_agents: list[asyncssh.SSHKeyPair], unlock: Unlock
) -> None:
    """Puts the keys in the order of ssh, so that no more are refused or need a passphrase.

    Only those of -i come earlier than there, so that a full agent cannot use up MaxAuthTries.
    """
    held = {key.public_data: key for key in in_agents}
    in_file = {path: _keys_of(path, held, keyring, unlock) for path in config.identity_files}
    signers = {key.public_data: key for keys in in_file.values() for key in keys} | held

    def certified(*paths: str) -> Iterator[asyncssh.SSHKeyPair]:
        for certificate in filter(None, map(read_certificate, paths)):
            if certificate.public_data in held:
                yield held[certificate.public_data]
            elif key := signers.get(certificate.key.public_data):
                (with_certificate := copy.copy(key)).set_certificate(certificate)
                yield with_certificate

    def of_files(paths: Sequence[str]) -> list[asyncssh.SSHKeyPair]:
        return [
            key for path in paths for key in (*in_file[path], *certified(*certificates_at(path)))
        ]

    configured = of_files(config.identity_files)
    named = {key.public_data for key in configured}
    first_of_each: dict[bytes, asyncssh.SSHKeyPair] = {}
    for key in (
        *certified(*config.certificate_files),
        *of_files(config.given_keys),
        *(key for key in in_agents if key.public_data in named),
        *(() if config.identities_only else in_agents),
        *configured,
    ):
        first_of_each.setdefault(key.public_data, key)
    keyring.keys = list(first_of_each.values())


def _keys_of(
    path: str, held: dict[bytes, asyncssh.SSHKeyPair], keyring: Keyring, unlock: Unlock
) -> list[asyncssh.SSHKeyPair]:
    """The key that an IdentityFile stands for, from an agent if one holds it."""
    if held and (public := public_half(path)) and public.public_data in held:
        return [held[public.public_data]]
    try:
        return _read_key_file(path, keyring, unlock)
    except GputuiError as error:
        if not read_certificate(path):
            keyring.skipped.append(error)
        return []


def certificates_at(identity_file: str) -> tuple[str, str]:
    """Where ssh looks for a certificate: in the IdentityFile itself, and beside it."""
    return identity_file, f"{identity_file.removesuffix('.pub')}-cert.pub"


def read_certificate(path: str) -> asyncssh.SSHCertificate | None:
    with contextlib.suppress(OSError, ValueError):
        return asyncssh.read_certificate(path) if os.path.isfile(path) else None
    return None


def public_half(path: str) -> asyncssh.SSHKey | None:
    """The public key of a key file, from the .pub file beside it or from the file itself."""
    for candidate in (f"{path}.pub", path):
        with contextlib.suppress(OSError, ValueError):
            if os.path.isfile(candidate):
                return asyncssh.read_public_key(candidate)
    return None


def _read_key_file(path: str, keyring: Keyring, unlock: Unlock) -> list[asyncssh.SSHKeyPair]:
    async def decrypt() -> asyncssh.SSHKey | None:
        if not (key := await unlock(path, contents)):
            keyring.skipped.insert(0, GputuiError(ErrorCode.KEY_ENCRYPTED, path=path))
        return key

    try:
        with open(path, "rb") as file:
            contents = file.read(MAX_KEY_BYTES)
        if contents.startswith(b"PuTTY-User-Key-File-"):
            raise GputuiError(ErrorCode.KEY_PUTTY, path=path)
        # Checking an RSA key takes up to a second, and this one is the user's own.
        key = asyncssh.import_private_key(contents, unsafe_skip_rsa_key_validation=True)
        return list(asyncssh.load_keypairs([key]))
    except FileNotFoundError:
        return []
    except (OSError, ValueError) as error:
        if isinstance(error, OSError) or "passphrase" not in str(error).lower():
            detail = error.strerror if isinstance(error, OSError) else error
            raise GputuiError(ErrorCode.KEY_UNREADABLE, path=path, detail=detail) from error
    if public := public_half(path):
        return [_LockedKey(public, decrypt)]
    keyring.legacy_locked.append(decrypt)
    return []
