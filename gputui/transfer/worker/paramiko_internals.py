"""Every use of paramiko's private names: the fast path between the socket and SftpSession.

paramiko copies each received byte about seven times and hands it to another thread. Here AES-GCM
packets are decrypted out of one large receive buffer, and channel data goes straight to a sink on
the transport thread. Many packets are sent with one call.
"""

import struct
import threading
from collections.abc import Callable, Sequence
from typing import Any

import paramiko
from paramiko.common import MSG_CHANNEL_DATA, cMSG_CHANNEL_WINDOW_ADJUST
from paramiko.packet import NeedRekeyException, Packetizer

CHANNEL_PACKET_BYTES = 256 << 10
_MAX_PACKET_BYTES = CHANNEL_PACKET_BYTES + 4096
_RECEIVE_BUFFER_BYTES = 2 * _MAX_PACKET_BYTES
_SEND_BYTES = 256 << 10
_MIN_FAST_PACKET_BYTES = 1024
_TAG_BYTES = 16
_LENGTH = struct.Struct(">I")
_DATA_HEADER = struct.Struct(">BBII")  # padding, message type, channel, length

Sink = Callable[[bytes | memoryview], None]


def _lenient_text(message: paramiko.Message) -> str:
    return message.get_string().decode(errors="replace")


# A server's prompt may be in GBK, over which paramiko would give up the login.
paramiko.Message.get_text = _lenient_text  # type: ignore[method-assign, assignment]


class FastPacketizer(Packetizer):
    """Encrypts and decrypts AES-GCM packets with few copies. Other ciphers are left to paramiko."""

    def __init__(self, connection: Any) -> None:
        super().__init__(connection)
        self._connection = connection
        self._base: Any = self  # for the mangled names, which no stub declares
        self._buffer = memoryview(bytearray(_RECEIVE_BUFFER_BYTES))
        self._sending = memoryview(bytearray(_SEND_BYTES + _SEND_BYTES // 8))
        self._start = self._end = 0
        self._gcm: Any = None
        self._nonce = 0
        self._bytes_under_key = 0
        self.tapped: tuple[int, Sink] | None = None

    def set_inbound_cipher(self, *args: Any, **kwargs: Any) -> None:
        super().set_inbound_cipher(*args, **kwargs)
        is_socket = hasattr(self._connection, "recv_into")  # a tunnel is not
        self._gcm = kwargs["block_engine"] if kwargs["aead"] and is_socket else None
        self._nonce = int.from_bytes(kwargs["iv_in"] or b"")
        self._bytes_under_key = 0

    def read_message(self) -> tuple[int, paramiko.Message]:
        if self._gcm is None:
            return super().read_message()
        while True:
            packet = self._next_packet()
            end = len(packet) - packet[0]
            if inflate := self._base._Packetizer__compress_engine_in:
                packet = b"\0" + inflate(packet[1:end])
                end = len(packet)
            if packet[1] == MSG_CHANNEL_DATA and self.tapped:
                _, _, channel_id, length = _DATA_HEADER.unpack_from(packet)
                if channel_id == self.tapped[0] and _DATA_HEADER.size + length == end:
                    self.tapped[1](memoryview(packet)[_DATA_HEADER.size : end])
                    if self._bytes_under_key >= self.REKEY_BYTES:
                        self._bytes_under_key = 0
                        self._base._trigger_rekey()
                        raise NeedRekeyException
                    continue
            message: Any = paramiko.Message(packet[2:end])
            message.seqno = (self._base._Packetizer__sequence_number_in - 1) & 0xFFFFFFFF
            return packet[1], message

    def _next_packet(self) -> bytes:
        if self._end - self._start < _LENGTH.size:
            self._receive(_LENGTH.size)
        (length,) = _LENGTH.unpack_from(self._buffer, self._start)
        if not 16 <= length <= _MAX_PACKET_BYTES:
            raise paramiko.SSHException(f"packet of {length} bytes")
        total = _LENGTH.size + length + _TAG_BYTES
        if self._end - self._start < total:
            self._receive(total)
        body, end = self._start + _LENGTH.size, self._start + total
        packet: bytes = self._gcm.decrypt(
            self._nonce.to_bytes(12), self._buffer[body:end], self._buffer[self._start : body]
        )
        self._start = end
        self._nonce += 1
        if not self._nonce & 0xFFFFFFFFFFFFFFFF:  # RFC 5647: only the last 8 bytes count up
            self._nonce -= 1 << 64
        self._bytes_under_key += total
        base = self._base
        base._Packetizer__sequence_number_in = (
            base._Packetizer__sequence_number_in + 1
        ) & 0xFFFFFFFF
        return packet

    @property
    def can_send_fast(self) -> bool:
        base = self._base
        return bool(base._Packetizer__aead_out and not base._Packetizer__compress_engine_out)

    def send_data(self, channel_id: int, data: memoryview, packet_bytes: int) -> None:
        base, position = self._base, 0
        with base._Packetizer__write_lock:
            gcm, nonce = base._Packetizer__block_engine_out, base._Packetizer__iv_out
            starts = range(0, len(data), packet_bytes)
            for start in starts:
                chunk = data[start : start + packet_bytes]
                padding = 4 + -(_DATA_HEADER.size + len(chunk) + 4) % 16
                header = _DATA_HEADER.pack(padding, MSG_CHANNEL_DATA, channel_id, len(chunk))
                # Zeros will do for padding: the cipher runs in counter mode.
                plain = b"".join((header, chunk, bytes(padding)))
                body = position + _LENGTH.size
                end = body + len(plain) + _TAG_BYTES
                self._sending[position:body] = length = _LENGTH.pack(len(plain))
                gcm.encrypt_into(nonce, plain, length, self._sending[body:end])
                nonce, position = base._inc_iv_counter(nonce), end
            base._Packetizer__iv_out = nonce
            base._Packetizer__sequence_number_out += len(starts)
            base._Packetizer__sequence_number_out &= 0xFFFFFFFF
            base._Packetizer__sent_bytes += position
            base.write_all(self._sending[:position])
            if base._Packetizer__sent_bytes >= self.REKEY_BYTES and not self.need_rekey():
                base._trigger_rekey()

    def _receive(self, wanted: int) -> None:
        left = self._end - self._start
        self._buffer[:left] = self._buffer[self._start : self._end]
        self._start, self._end = 0, left
        while self._end < wanted:
            try:
                count = self._connection.recv_into(self._buffer[self._end :])
            except TimeoutError:
                if self.closed:
                    raise EOFError from None
                if self.need_rekey() and not self._end:  # for what we have sent
                    raise NeedRekeyException from None
                continue
            if not count:
                raise EOFError
            self._end += count


class FastTransport(paramiko.Transport):
    """A transport that uses FastPacketizer, and avoids a deadlock in paramiko.

    paramiko answers a close or a keepalive from its own thread. During a rekey, that thread would
    wait for itself.
    """

    def __init__(self, connection: Any, **options: Any) -> None:
        self._held_back: list[paramiko.Message] = []
        super().__init__(connection, packetizer_class=FastPacketizer, **options)
        # paramiko has this exchange only under its older name, which a config may not allow.
        base: Any = self
        curve25519 = base._kex_info["curve25519-sha256@libssh.org"]
        base._kex_info = {**base._kex_info, "curve25519-sha256": curve25519}
        base._preferred_kex = (*base._preferred_kex, "curve25519-sha256")

    @property
    def preferred_keys(self) -> Sequence[str]:
        """The host key types that were set, and no others.

        paramiko would add their certificates.
        """
        return self.get_security_options().key_types

    def _send_user_message(self, message: paramiko.Message) -> None:
        base: Any = super()
        if threading.current_thread() is self and not self.clear_to_send.is_set():
            self._held_back.append(message)
        else:
            base._send_user_message(message)

    def _parse_newkeys(self, message: paramiko.Message) -> None:
        base: Any = super()
        base._parse_newkeys(message)
        held_back, self._held_back = self._held_back, []
        for each in held_back:
            self._send_user_message(each)


def tap(channel: paramiko.Channel, sink: Sink) -> None:
    """Deliver the channel's data to `sink`, on the transport thread.

    The sink must not send: a send can wait for something that only that thread can receive.
    Another thread has to call `grant_window` in its place.
    """
    packetizer = channel.get_transport().packetizer
    assert isinstance(packetizer, FastPacketizer)
    buffer: Any = channel.in_buffer
    buffer.feed = sink  # the way in for servers without AES-GCM
    packetizer.tapped = channel.get_id(), sink


def send(channel: paramiko.Channel, data: memoryview) -> int:
    """Sends some of the data, as soon as the server's window allows. Returns how many bytes."""
    transport: Any = channel.get_transport()
    private: Any = channel
    packet_bytes = channel.out_max_packet_size
    if not transport.packetizer.can_send_fast or packet_bytes < _MIN_FAST_PACKET_BYTES:
        count = channel.send(bytes(data[:packet_bytes]))
    else:
        with channel.lock:
            if count := private._wait_for_send_window(1):
                more = min(len(data) - 1, channel.out_window_size, _SEND_BYTES - 1)
                channel.out_window_size -= more
                count += more
        while count and transport.active:
            transport.clear_to_send.wait(0.1)  # it is unset during a rekey
            with transport.clear_to_send_lock:
                if transport.clear_to_send.is_set():
                    transport.packetizer.send_data(
                        channel.remote_chanid, data[:count], packet_bytes
                    )
                    break
    if not (count and transport.active):
        raise ConnectionError("the connection was lost")
    return count


def grant_window(channel: paramiko.Channel, consumed_bytes: int) -> None:
    """Lets the server send more on a tapped channel."""
    private: Any = channel
    if credit := private._check_add_window(consumed_bytes):
        message = paramiko.Message()
        message.add_byte(cMSG_CHANNEL_WINDOW_ADJUST)
        message.add_int(channel.remote_chanid)
        message.add_int(credit)
        private.transport._send_user_message(message)
