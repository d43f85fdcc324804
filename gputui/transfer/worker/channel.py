"""A worker's channel to one server."""

import queue
import threading
from collections.abc import Callable

import paramiko

from gputui.transfer.endpoints.helper.data_io import HelperIO
from gputui.transfer.endpoints.helper.messages import entering
from gputui.transfer.endpoints.protocol import wire
from gputui.transfer.endpoints.protocol.helper_launch import HelperLaunch
from gputui.transfer.endpoints.protocol.session import SftpSession
from gputui.transfer.types.data_io import DataIO
from gputui.transfer.types.failure import TransferError
from gputui.transfer.worker import paramiko_internals
from gputui.transfer.worker.messages import ServerConfig

# This is never the limit, because CopyPipeline decides how much is in flight.
_CHANNEL_WINDOW_BYTES = 256 << 20


class WorkerChannel:
    """An SftpSession over a paramiko channel. paramiko's thread receives, and one of ours sends."""

    def __init__(
        self,
        server: ServerConfig,
        transport: paramiko.Transport,
        stall_s: float,
        lock: threading.Lock,
        on_error: Callable[[BaseException], None],
    ) -> None:
        """`lock` is held whenever the session, or anything that it calls, is at work."""
        self._stall_s = stall_s
        self._lock = lock
        self._on_error = on_error
        # Sending must not wait for the lock, which is held while the next piece is compressed.
        self._unsent: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._consumed_bytes = 0
        self._silent_s = 0.0
        self.is_ready = self._is_closed = False
        launch = (HelperLaunch.of_sftp_server if server.sftp else HelperLaunch.new)(server.startup)
        self._session = (launch.session if launch else SftpSession)(self._wake, self._on_version)
        self.io: DataIO
        if server.sftp:
            from gputui.transfer.endpoints.sftp.data_io import SftpIO

            self.io = SftpIO(self._session, server.host, server.sftp)
        else:
            self.io = helper = HelperIO(self._session, server.host)
            request = entering(server.home, server.umask)
            self._session.request(wire.EXTENDED, request, helper.note_entered)
        channel = transport.open_session(
            _CHANNEL_WINDOW_BYTES, paramiko_internals.CHANNEL_PACKET_BYTES, stall_s
        )
        assert channel is not None
        self._channel = channel
        paramiko_internals.tap(channel, self._on_data)
        if launch:
            channel.exec_command(launch.command)
        else:
            channel.invoke_subsystem("sftp")
        self._wake()
        threading.Thread(target=self._send, daemon=True).start()

    def check(self, tick_s: float) -> None:
        """Raises ConnectionError if the channel has closed or stalled. Call it every `tick_s`."""
        # Count ticks and not clock time, since time that we spend suspended is not the server's
        # silence.
        self._silent_s = self._silent_s + tick_s if self._session.expects_reply else 0.0
        if self._channel.closed or self._channel.eof_received or self._silent_s > self._stall_s:
            raise ConnectionError("the connection was lost")

    def close(self) -> None:
        """Stops sending, and ignores what still arrives. Call it with the lock held."""
        self._is_closed = True
        self._wake()

    def _wake(self) -> None:
        self._unsent.put(self._session.take_output())

    def _on_version(self, reply: wire.Reply) -> None:
        self.is_ready = True

    def _on_data(self, data: bytes | memoryview) -> None:
        with self._lock:
            if self._is_closed:
                return
            self._silent_s = 0.0
            self._consumed_bytes += len(data)
            try:
                self._session.feed(data)
            except (TransferError, OSError) as error:
                self.close()
                self._on_error(error)

    def _send(self) -> None:
        granted_bytes = 0
        try:
            while True:
                parts = [self._unsent.get()]
                parts += [self._unsent.get() for _ in range(self._unsent.qsize())]
                if self._is_closed:
                    return
                output = memoryview(b"".join(parts))
                while output:
                    output = output[paramiko_internals.send(self._channel, output) :]
                    self._silent_s = 0.0  # a server that takes our data is not stalled
                consumed_bytes = self._consumed_bytes
                paramiko_internals.grant_window(self._channel, consumed_bytes - granted_bytes)
                granted_bytes = consumed_bytes
        except Exception as error:
            self._on_error(error)
