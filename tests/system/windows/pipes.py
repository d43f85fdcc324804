"""Windows' pipes, of agents and of programs. test_under_wine.py runs this under Wine."""

import asyncio
import contextlib
import gc
import os
import socket
import sys
import uuid

import asyncssh
import pytest
from asyncssh.packet import Byte, SSHPacket, String, UInt32

from gputui.ssh import asyncssh_internals
from gputui.ssh.auth import agents
from gputui.ssh.auth.login import log_in
from gputui.ssh.auth.prompter import Prompter
from gputui.ssh.config.resolver import resolve
from gputui.ssh.config.target import SshOptions, SshTarget
from gputui.ssh.proxy import Proxy
from gputui.transfer.worker.proxy import start_proxy

FAILURE, LIST_KEYS, KEYS, SIGN, SIGNATURE = 5, 11, 12, 13, 14


class Agent:
    """It runs on the client's own event loop, so a blocking read would never be answered."""

    def __init__(self):
        self.key = asyncssh.generate_private_key("ssh-ed25519")
        self.address = rf"\\.\pipe\agent-{uuid.uuid4()}"
        self.asked, self.approved, self.left = asyncio.Event(), asyncio.Event(), asyncio.Event()

    async def serve(self, reader, writer):
        while size := await reader.read(4):
            request = SSHPacket(await reader.readexactly(int.from_bytes(size)))
            writer.write(String(await self._answer(request.get_byte(), request)))
        writer.close()
        self.left.set()

    async def _answer(self, kind, request):
        if kind == LIST_KEYS:
            return Byte(KEYS) + UInt32(1) + String(self.key.public_data) + String("")
        if kind != SIGN:
            return Byte(FAILURE)
        _key, data = request.get_string(), request.get_string()
        self.asked.set()
        await self.approved.wait()
        return Byte(SIGNATURE) + String(self.key.sign(data, b"ssh-ed25519"))


@pytest.fixture
async def agent():
    agent = Agent()
    (server,) = await asyncio.get_running_loop().start_serving_pipe(
        lambda: asyncio.StreamReaderProtocol(asyncio.StreamReader(), agent.serve), agent.address
    )
    yield agent
    server.close()


async def test_an_agent_that_waits_for_approval_does_not_stop_the_event_loop(agent):
    (held,) = await agents.keys_in(agent.address, opened := [])
    signing = asyncio.create_task(held.sign_async(b"data"))
    await agent.asked.wait()
    assert not signing.done()
    agent.approved.set()
    assert agent.key.convert_to_public().verify(b"data", await signing)
    assert await agents.keys_in(agent.address + "-absent", opened) == []
    opened[0].close()
    await agent.left.wait()


async def test_an_agent_is_forwarded_to_sshd(agent):
    config = await resolve(SshTarget("w5"), SshOptions(os.environ["LAB_CONFIG"]))
    with contextlib.closing(await log_in("w5", config, Prompter())) as login:
        with asyncssh_internals.forwarding_agent(login.connection, agent.address):
            result = await login.connection.run("/usr/bin/ssh-add -L; /usr/bin/ssh-add -L")
        key = agent.key.export_public_key().decode()
        assert (result.stdout.split(), result.stderr) == (key.split() * 2, "")
        await agent.left.wait()


def test_a_proxy_command_that_is_slow_to_end_leaves_no_traceback(monkeypatch):
    async def use_and_close():
        code = "import sys, time; print(flush=True); sys.stdin.read(); time.sleep(1)"
        proxy = await Proxy.start(f'"{sys.executable}" -c "{code}"', print)
        with proxy.socket:
            proxy.socket.setblocking(False)
            assert await asyncio.get_running_loop().sock_recv(proxy.socket, 1)
            proxy.close()

    monkeypatch.setattr(sys, "unraisablehook", (complaints := []).append)
    asyncio.run(use_and_close())
    gc.collect()
    assert [each.exc_value for each in complaints] == []


@pytest.mark.parametrize("in_a_worker", [False, True])
async def test_a_proxy_command_that_ignores_the_end_of_its_input_is_ended(in_a_worker):
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = server.getsockname()
        code = f"import socket, time; s = socket.create_connection({address}); time.sleep(60)"
        command = f'"{sys.executable}" -c "{code}"'
        proxy = start_proxy(command) if in_a_worker else await Proxy.start(command, print)
        server.settimeout(60)
        with server.accept()[0] as held:
            proxy.close()
            held.settimeout(20)
            with contextlib.suppress(ConnectionResetError):  # a time-out fails the test
                assert held.recv(1) == b""
