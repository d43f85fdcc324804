"""What a login offers to the copy engine: channels on it, and the means to log in again."""

import asyncio
import contextlib
import socket
import sys
import time
from collections import deque
from collections.abc import AsyncIterator, Callable

import asyncssh

from gputui.model.errors import ErrorCode, GputuiError
from gputui.ssh import asyncssh_internals
from gputui.ssh.auth import agents, keys, revocations, signatures
from gputui.ssh.auth.logged_in import Login
from gputui.ssh.channel_pool import ChannelPool
from gputui.ssh.config.resolver import HostConfig
from gputui.ssh.config.ssh_as_proxy import in_batch_mode
from gputui.ssh.link import Link
from gputui.transfer.types.failure import FailureReason, TransferError
from gputui.transfer.types.route import (
    WORKER_ALGORITHMS,
    ByteChannel,
    Connect,
    Destination,
    Hop,
    OneConnectionReason,
    Route,
)

_WINDOW_BYTES = 32 << 20
_PACKET_BYTES = 256 << 10
OPEN_TIMEOUT_S = 30.0
_KEPT_STDERR_BYTES = 8000


class LoginBudget:
    """Limits the rate of logins to one host.

    A firewall with `ufw limit` blocks an address at its sixth connection within 30 s.
    """

    MAX_LOGINS = 5
    WINDOW_S = 30.0

    def __init__(self) -> None:
        self._times: deque[float] = deque(maxlen=self.MAX_LOGINS)
        self._claimed = 0

    def allows_login(self) -> bool:
        recent = sum(time.monotonic() - each <= self.WINDOW_S for each in self._times)
        return recent + self._claimed < self.MAX_LOGINS

    def claim(self) -> None:
        """Counts a login that the firewall will see later, such as a new worker's."""
        self._claimed += 1

    def settle(self) -> None:
        """Starts the time of a claimed login, which the firewall has seen by now."""
        self._claimed -= 1
        self._times.append(time.monotonic())


class _StreamChannel(asyncssh.SSHClientSession[bytes]):
    """A ByteChannel on an asyncssh channel."""

    def __init__(self, on_data: Callable[[bytes], None], on_close: Callable[[], None]) -> None:
        self._on_data = on_data
        self._on_close = on_close
        self._stderr = b""

    def connection_made(self, chan: asyncssh.SSHClientChannel[bytes]) -> None:
        self._channel = chan

    def data_received(self, data: bytes, datatype: asyncssh.DataType) -> None:
        if datatype is None:
            self._on_data(data)
        else:
            self._stderr = (self._stderr + data)[-_KEPT_STDERR_BYTES:]

    def last_words(self) -> bytes:
        return self._stderr

    def connection_lost(self, exc: Exception | None) -> None:
        self._on_close()

    @property
    def unsent_bytes(self) -> int:
        return self._channel.get_write_buffer_size()

    def write(self, data: bytes) -> None:
        with contextlib.suppress(BrokenPipeError):  # connection_lost tells the engine
            self._channel.write(data)

    def close(self) -> None:
        self._channel.abort()


class SshRoute:
    """A Route over a Login.

    If the connection is full, the first stream gets a new login. Later streams are refused.
    """

    streams_share_one_login = True

    def __init__(self, login: Login, budget: LoginBudget, channels: ChannelPool[Login]) -> None:
        self._login = login
        self._budget = budget
        self._channels = channels
        self._has_stream = False

    @property
    def is_alive(self) -> bool:
        return not self._login.connection.is_closed()

    @property
    def patience_s(self) -> float:
        return self._login.patience_s

    @property
    def why_one_connection(self) -> OneConnectionReason | None:
        chain = self._login.chain
        if not all(login.repeat_methods for login in chain):
            return OneConnectionReason.NEEDS_USER
        if not self._login.is_repeatable:
            return OneConnectionReason.PROXY_NEEDS_USER
        return None if all(map(_hop, chain)) else OneConnectionReason.NO_ALGORITHM

    @property
    def account(self) -> str:
        host_key = self._login.connection.get_server_host_key()
        return f"{self._login.config.user}@{host_key and host_key.get_fingerprint()}"

    @property
    def address(self) -> str:
        return " ".join(f"{each.config.hostname}:{each.config.port}" for each in self._login.chain)

    async def destination(self) -> Destination:
        config, host_key = self._login.config, self._login.connection.get_server_host_key()
        if not host_key:
            raise TransferError(FailureReason.CONNECTION_LOST)
        if _is_revoked_since(self._login):
            detail = f"{host_key.get_fingerprint()} is revoked"
            raise login_failure(
                GputuiError(ErrorCode.HOST_KEY_REJECTED, detail=detail), config.alias
            )
        return destination_of(config, host_key)

    @contextlib.asynccontextmanager
    async def forwarding_agent(self) -> AsyncIterator[bool]:
        if not (address := await agents.first_with_keys(self._login.config.agent_path)):
            yield False
            return
        with asyncssh_internals.forwarding_agent(self._login.connection, address):
            yield True

    async def open_stream(
        self, command: str | None, on_data: Callable[[bytes], None], on_close: Callable[[], None]
    ) -> ByteChannel:
        async def start(login: Login) -> ByteChannel:
            stream = _StreamChannel(on_data, on_close)
            # This runs once the request for the channel has been sent.
            asyncio.get_running_loop().call_soon(_acknowledge_at_once, login.connection)
            async with asyncio.timeout(max(OPEN_TIMEOUT_S, login.patience_s)):
                await login.connection.create_session(
                    lambda: stream,
                    command,
                    subsystem=None if command else "sftp",
                    encoding=None,
                    window=_WINDOW_BYTES,
                    max_pktsize=_PACKET_BYTES,
                )
            return stream

        is_first, self._has_stream = not self._has_stream, True
        try:
            if not is_first:
                return await start(self._login)
            self._login, stream = await self._channels.open(self._login, start)
        except GputuiError as error:
            raise login_failure(error, None) from error
        except (asyncssh.Error, OSError) as error:
            if isinstance(error, asyncssh.ChannelOpenError) and self.is_alive:
                raise TransferError(FailureReason.NO_SFTP, detail=error.reason) from error
            raise TransferError(FailureReason.CONNECTION_LOST) from error
        return stream

    def on_a_new_connection(self, ignore_login_limit: bool) -> Route | None:
        return None  # workers make those, and so keep the decryption out of this process

    def may_log_in(self, ignore_login_limit: bool) -> bool:
        chain = self._login.chain
        within_budget = ignore_login_limit or self._budget.allows_login()
        return within_budget and all(map(_hop, chain)) and not any(map(_is_revoked_since, chain))

    def claim_login(self) -> tuple[Hop, ...]:
        self._budget.claim()
        return tuple(filter(None, map(_hop, self._login.chain)))

    def settle_login(self) -> None:
        self._budget.settle()

    async def sign(self, hop: int, data: bytes) -> bytes | None:
        key = self._login.chain[hop].key
        assert key is not None
        try:
            return await keys.sign(key, data)
        except ValueError:
            return None

    def note_refusal(self) -> None:
        self._login.repeat_methods = ()
        self._login.forget_password()

    def password(self, hop: int) -> str | None:
        secret = self._login.chain[hop].password
        return secret.encodable if secret else None


def destination_of(config: HostConfig, host_key: asyncssh.SSHKey) -> Destination:
    allowed = dict.fromkeys(map(signatures.plain, config.algorithms.host_keys))
    return Destination(
        alias=config.alias or config.hostname,
        hostname=config.hostname,
        port=config.port,
        user=config.user,
        host_key=host_key.public_data,
        host_key_algorithms=tuple(signatures.allowed_for(host_key.public_data, list(allowed))),
        ciphers=config.algorithms.fastest_ciphers_first,
        compress=config.compress,
    )


def _acknowledge_at_once(connection: asyncssh.SSHClientConnection) -> None:
    """Turns off Linux's delayed ACK until we next send.

    After a login, sshd announces its host keys. It uses Nagle's algorithm until a session starts,
    so its answer to our first channel would wait 40 ms for the ACK of that announcement.
    """
    if sys.platform != "linux" or connection.is_closed():
        return
    if tcp := connection.get_extra_info("socket"):
        with contextlib.suppress(OSError):  # a ProxyCommand's socket is not TCP
            tcp.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)


def _is_revoked_since(login: Login) -> bool:
    """Whether the host key has been revoked since the login, which may have been days ago."""
    try:
        lists = map(revocations.read, login.config.revoked_host_keys)
        return any(each.revokes(login.host_key) for each in lists)
    except GputuiError:
        return True


def _hop(login: Login) -> Hop | None:
    """What a worker needs to repeat a login, or None if it cannot be repeated."""
    key, config, host_key = login.key, login.config, login.connection.get_server_host_key()
    # A worker dials the address, because with round-robin DNS the name may be another machine.
    peer = login.connection.get_extra_info("peername")
    if login.via or login.proxy:
        peer = config.hostname, config.port
    if not (login.is_repeatable and host_key and peer):
        return None
    allowed, for_host = config.algorithms, signatures.of_key(host_key.public_data)
    # The pinned key itself if that is allowed, or else its certificate.
    host_key_algorithms = [name for name in allowed.host_keys if signatures.plain(name) in for_host]
    for_key = signatures.allowed_for(key.public_data, allowed.user_keys) if key else []
    hop = Hop(
        address=peer[0],
        port=peer[1],
        user=config.user,
        host_key=host_key.public_data,
        public_key=key.public_data if key else b"",
        kex=allowed.kex,
        ciphers=allowed.fastest_ciphers_first,
        macs=allowed.macs,
        host_key_algorithms=tuple(sorted(host_key_algorithms, key=signatures.is_certificate)),
        signature_algorithms=tuple(map(signatures.plain, for_key)),
        compress=config.compress,
        methods=login.repeat_methods,
        proxy_command=config.proxy_command and in_batch_mode(config.proxy_command),
    )
    return hop if _can_agree(hop, asyncssh_internals.offered_algorithms(login.connection)) else None


def _can_agree(hop: Hop, offered: set[str]) -> bool:
    """Whether a worker has an allowed algorithm of each kind in common with the server."""
    host_keys = [signatures.plain(name) for name in hop.host_key_algorithms if name in offered]
    kinds = [offered.intersection(names) for names in (hop.kex, hop.ciphers, hop.macs)]
    user_keys = [hop.signature_algorithms] if hop.public_key else []
    return all(map(WORKER_ALGORITHMS.intersection, (*kinds, host_keys, *user_keys)))


def connector(links: Callable[[str], Link]) -> Connect:
    """Makes the copy engine's Connect from a function that gives the link to each host."""

    async def connect(host: str, ignore_login_limit: bool) -> Route:
        try:
            return await links(host).route(ignore_login_limit)
        except GputuiError as error:
            raise login_failure(error, host) from error

    return connect


def login_failure(error: GputuiError, host: str | None) -> TransferError:
    reason = FailureReason.LOGIN_REFUSED if error.needs_user else FailureReason.UNREACHABLE
    return TransferError(reason, host=host, cause=error)
