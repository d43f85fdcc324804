"""Opens one checked, logged-in asyncssh connection."""

import asyncio
import socket
from dataclasses import dataclass

import asyncssh

from gputui.model.problem import Cause, Problem
from gputui.ssh import known_hosts
from gputui.ssh.config import HostConfig
from gputui.ssh.keys import Keyring, load_keyring
from gputui.ssh.known_hosts import KnownKeys
from gputui.ssh.prompter import NewHostKey, Prompter

# A dead link is noticed after 4 silent intervals.
_KEEPALIVE_S = 3
_LOGIN_TIMEOUT_S = 60.0
_CIPHERS = "^aes128-gcm@openssh.com,aes256-gcm@openssh.com"
_HOST_KEY_ALGORITHMS = (
    "ssh-ed25519",
    "ecdsa-sha2-nistp256",
    "ecdsa-sha2-nistp384",
    "ecdsa-sha2-nistp521",
    "rsa-sha2-512",
    "rsa-sha2-256",
    "ssh-rsa",
)


@dataclass(frozen=True, slots=True)
class Login:
    connection: asyncssh.SSHClientConnection
    config: HostConfig
    key: asyncssh.SSHKeyPair | None  # the one that the server accepted
    keyring: Keyring
    via: "Login | None" = None  # the jump host

    @property
    def chain(self) -> list["Login"]:
        return [*self.via.chain, self] if self.via else [self]

    def close(self) -> None:
        for login in reversed(self.chain):
            login.connection.close()
            login.keyring.close()


class _UntrustedHostKey(Exception):
    def __init__(self, key: asyncssh.SSHKey) -> None:
        self.key = key


class _Client(asyncssh.SSHClient):
    """Offers our keys one at a time, so that we learn which one worked."""

    def __init__(self, keyring: Keyring, deadline: asyncio.Timeout) -> None:
        self._keys = iter(keyring.keys)
        self._deadline = deadline
        self.offered: asyncssh.SSHKeyPair | None = None
        self.untrusted: asyncssh.SSHKey | None = None

    # Must stay a plain def: asyncssh takes the coroutine of an async def for a yes.
    def validate_host_public_key(
        self, host: str, addr: str, port: int, key: asyncssh.SSHKey
    ) -> bool:
        self.untrusted = key
        return False

    def public_key_auth_requested(self) -> asyncssh.SSHKeyPair | None:
        # The server is there; an agent may now wait for a touch or a click.
        if not self._deadline.expired():
            self._deadline.reschedule(asyncio.get_running_loop().time() + _LOGIN_TIMEOUT_S)
        self.offered = next(self._keys, None)
        return self.offered


async def log_in(name: str, config: HostConfig, prompter: Prompter) -> Login:
    if not config.via:
        return await _log_in(name, config, prompter, None)
    via = await log_in(config.via.hostname, config.via, prompter)
    try:
        return await _log_in(name, config, prompter, via)
    except BaseException:
        via.close()
        raise


async def _log_in(name: str, config: HostConfig, prompter: Prompter, via: Login | None) -> Login:
    known = await asyncio.to_thread(known_hosts.look_up, config)
    keyring = await load_keyring(config)
    try:
        try:
            return await connect(config, known, keyring, via)
        except _UntrustedHostKey as untrusted:
            await _accept_or_refuse(name, config, known, untrusted.key, prompter)
            pinned = KnownKeys(trusted=(untrusted.key,), revoked=known.revoked)
        try:
            return await connect(config, pinned, keyring, via)
        except _UntrustedHostKey as untrusted:
            detail = untrusted.key.get_fingerprint()
            raise Problem(Cause.HOST_KEY_REJECTED, detail=detail) from None
    except BaseException:
        keyring.close()
        raise


async def _accept_or_refuse(
    name: str, config: HostConfig, known: KnownKeys, key: asyncssh.SSHKey, prompter: Prompter
) -> None:
    entry, fingerprint = known_hosts.entry_name(config), key.get_fingerprint()
    if known.pinned_in:
        raise Problem(
            Cause.HOST_KEY_CHANGED, fingerprint=fingerprint, entry=entry, path=known.pinned_in
        )
    question = NewHostKey(name, entry, key.get_algorithm(), fingerprint)
    may_ask = config.new_host_key == "ask" and not config.batch
    if config.new_host_key != "accept" and not (
        may_ask and await prompter.trust_host_key(question)
    ):
        raise Problem(Cause.HOST_KEY_UNKNOWN, fingerprint=fingerprint)
    known_hosts.remember(config, key)


def _host_key_algorithms(known: KnownKeys) -> list[str]:
    """Those on file come first, or a known host would show a key that we have never seen."""
    on_file = {name.decode() for key in known.trusted for name in key.sig_algorithms}
    plain = sorted(_HOST_KEY_ALGORITHMS, key=lambda name: name not in on_file)
    certified = [f"{name}-cert-v01@openssh.com" for name in plain] if known.authorities else []
    return certified + plain


async def connect(
    config: HostConfig, known: KnownKeys, keyring: Keyring, via: Login | None = None
) -> Login:
    deadline = asyncio.timeout(config.connect_timeout_s)
    client = _Client(keyring, deadline)
    try:
        async with deadline:
            connection = await asyncssh.connect(
                config.hostname,
                config.port,
                tunnel=via.connection if via else (),
                family=config.address_family,
                username=config.user,
                client_factory=lambda: client,
                config=None,
                known_hosts=(known.trusted, known.authorities, known.revoked),
                host_key_alias=config.host_key_alias,
                server_host_key_algs=_host_key_algorithms(known),
                x509_trusted_certs=None,
                client_keys=None,
                agent_path=None,
                gss_host=None,
                preferred_auth="publickey",
                encryption_algs=_CIPHERS,
                compression_algs=["none", "zlib@openssh.com"][:: -1 if config.compress else 1],
                keepalive_interval=_KEEPALIVE_S,
                keepalive_count_max=3,
            )
    except asyncssh.HostKeyNotVerifiable as error:
        if client.untrusted:
            raise _UntrustedHostKey(client.untrusted) from None
        raise Problem(Cause.HOST_KEY_REJECTED, detail=error.reason) from error
    except (OSError, asyncssh.Error, ValueError) as error:
        raise _diagnose(error, config, keyring, client.offered is not None) from error
    return Login(connection, config, client.offered, keyring, via)


def _diagnose(error: Exception, config: HostConfig, keyring: Keyring, offered: bool) -> Problem:
    address = f"{config.hostname}:{config.port}"
    # "Too many authentication failures" is a disconnect, and must not be retried either.
    thrown_out = offered and isinstance(error, asyncssh.ProtocolError | ValueError)
    if isinstance(error, asyncssh.PermissionDenied) or thrown_out:
        if keyring.skipped:
            return keyring.skipped[0]
        return Problem(Cause.LOGIN_REFUSED if keyring.keys else Cause.NO_KEY, user=config.user)
    if isinstance(error, asyncssh.KeyExchangeFailed) and error.reason.startswith("No matching"):
        detail = error.reason.partition(",")[0]  # the rest lists every algorithm on both sides
        return Problem(Cause.NO_COMMON_ALGORITHM, address=address, detail=detail)
    if isinstance(error, socket.gaierror | UnicodeError):
        return Problem(Cause.UNKNOWN_HOST, hostname=config.hostname)
    if isinstance(error, TimeoutError):
        return Problem(Cause.CONNECT_TIMEOUT, address=address)
    if isinstance(error, ConnectionRefusedError):
        return Problem(Cause.CONNECTION_REFUSED, address=address)
    detail = (error.strerror if isinstance(error, OSError) else None) or str(error)
    return Problem(Cause.NO_ROUTE, address=address, detail=detail)
