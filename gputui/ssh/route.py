"""What the copy engine gets of a login: SFTP on it, and the means to log in again."""

import asyncio
import contextlib
import time
from collections import deque
from collections.abc import Callable

import asyncssh

from gputui.ssh.login import Login
from transfer.failure import Reason, TransferError
from transfer.route import Stream, WorkerLogin

_WINDOW_BYTES = 32 << 20
_PACKET_BYTES = 256 << 10
_OPEN_TIMEOUT_S = 30.0


class LoginBudget:
    """`ufw limit` shuts out an address at its sixth connection within 30 s."""

    MOST = 5
    SPAN_S = 30.0

    def __init__(self) -> None:
        self._times: deque[float] = deque(maxlen=self.MOST)

    def has_room(self) -> bool:
        return len(self._times) < self.MOST or time.monotonic() - self._times[0] > self.SPAN_S

    def spend(self) -> None:
        self._times.append(time.monotonic())


class _SftpChannel(asyncssh.SSHClientSession[bytes]):
    def __init__(self, on_data: Callable[[bytes], None], on_close: Callable[[], None]) -> None:
        self._on_data = on_data
        self._on_close = on_close
        self._channel: asyncssh.SSHClientChannel[bytes] | None = None

    def session_opened(self, channel: asyncssh.SSHClientChannel[bytes]) -> None:
        self._channel = channel

    def data_received(self, data: bytes, datatype: asyncssh.DataType) -> None:
        if datatype is None:
            self._on_data(data)

    def connection_lost(self, exc: Exception | None) -> None:
        self._on_close()

    def write(self, data: bytes) -> None:
        with contextlib.suppress(BrokenPipeError):  # connection_lost tells the engine
            if self._channel:
                self._channel.write(data)

    def close(self) -> None:
        if self._channel:
            self._channel.abort()


class SshRoute:
    def __init__(self, login: Login, budget: LoginBudget) -> None:
        self._login = login
        self._budget = budget

    async def open_sftp(
        self, on_data: Callable[[bytes], None], on_close: Callable[[], None]
    ) -> Stream:
        session, connection = _SftpChannel(on_data, on_close), self._login.connection
        try:
            async with asyncio.timeout(_OPEN_TIMEOUT_S):
                channel, _ = await connection.create_session(
                    lambda: session,
                    subsystem="sftp",
                    encoding=None,
                    window=_WINDOW_BYTES,
                    max_pktsize=_PACKET_BYTES,
                )
        except (asyncssh.Error, OSError) as error:
            if isinstance(error, asyncssh.ChannelOpenError) and not connection.is_closed():
                raise TransferError(Reason.NO_SFTP, detail=error.reason) from error
            raise TransferError(Reason.CONNECTION_LOST) from error
        session.session_opened(channel)
        return session

    def claim_login(self, insist: bool) -> WorkerLogin | None:
        connection, key = self._login.connection, self._login.key
        host_key, peer = connection.get_server_host_key(), connection.get_extra_info("peername")
        # A hardware key would want a touch for every worker.
        if not (key and host_key and peer) or key.algorithm.startswith(b"sk-"):
            return None
        if not (insist or self._budget.has_room()):
            return None
        self._budget.spend()
        # The address, not the name: behind round-robin DNS the name may be another machine.
        return WorkerLogin(
            address=peer[0],
            port=peer[1],
            user=self._login.user,
            host_key=host_key.public_data.hex(),
            public_key=key.public_data.hex(),
            signature_algorithm=key.sig_algorithm.decode(),
        )

    async def sign(self, data: bytes) -> bytes | None:
        key = self._login.key
        assert key is not None
        try:
            if isinstance(key, asyncssh.SSHAgentKeyPair):
                return await key.sign_async(data)
            return key.sign(data)
        except ValueError:
            return None
