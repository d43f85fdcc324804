"""The private names of paramiko that the fast path leans on, against real sshd."""

import queue
import random

import paramiko
import pytest

from transfer.worker import paramiko_internals
from transfer.worker.paramiko_internals import FastPacketizer


@pytest.mark.parametrize("cipher", ["aes128-gcm@openssh.com", "aes128-ctr"])
def test_a_tapped_channel_crosses_our_own_rekeys_and_its_window(lab, monkeypatch, cipher):
    monkeypatch.setattr(FastPacketizer, "REKEY_BYTES", 1 << 20)
    server = lab.add(sshd=[f"Ciphers {cipher}"])
    (server.home / "a").write_bytes(data := random.Random(1).randbytes(12 << 20))
    chunks, received = queue.SimpleQueue(), bytearray()
    address = ("127.0.0.1", server.listener.port)
    with paramiko.Transport(address, packetizer_class=FastPacketizer) as transport:
        transport.connect(username=server.user, pkey=paramiko.PKey.from_path(lab.key))
        channel = transport.open_session(window_size=1 << 20)
        paramiko_internals.tap(channel, lambda chunk: chunks.put(bytes(chunk)))
        channel.exec_command("cat ~/a")
        while len(received) < len(data):
            received += (chunk := chunks.get(timeout=20))
            paramiko_internals.grant_window(channel, len(chunk))
    assert received == data
    assert server.log().count("SSH2_MSG_NEWKEYS received") > 3
