"""How an ssh is run on Windows. test_under_wine.py runs this, with Python in the place of ssh."""

import asyncio
import contextlib
import gc
import socket
import sys

from gputui.ssh.command import Secret
from gputui.ssh.system import askpass, askpass_client
from gputui.ssh.system.process import SshProcess

# It holds a connection open for as long as it lives.
LINGERS = "import socket, time; s = socket.create_connection(('127.0.0.1', {})); time.sleep(60)"
ECHO = "import sys; sys.stdout.buffer.write(sys.stdin.buffer.read()); sys.exit('no more')"
PARENT = """
import asyncio, sys
from gputui.ssh.system.process import SshProcess
async def main():
    await SshProcess.start([sys.executable, "-c", sys.argv[1]])
    await asyncio.sleep(60)
asyncio.run(main())
"""


def test_bytes_pass_both_ways_and_the_end_leaves_no_traceback(monkeypatch):
    async def use():
        process = await SshProcess.start([sys.executable, "-c", ECHO])
        process.write(data := bytes(range(256)) * 4096)
        process.write_eof()
        await process.wait_until(lambda: process.has_ended)
        assert (process.unread == data, process.transcript.said()) == (True, ["no more"])
        (await SshProcess.start([sys.executable, "-c", ECHO])).close()

    monkeypatch.setattr(sys, "unraisablehook", (complaints := []).append)
    asyncio.run(use())
    gc.collect()
    assert [each.exc_value for each in complaints] == []


async def test_a_question_and_its_answer_stay_whole():
    async def ask(prompt, hint):
        return Secret(f"<{prompt}>".replace("\n", "|"))

    async with askpass.serving(ask) as variables:
        command = [sys.executable, askpass_client.__file__, '密码\n" & echo %PATH%']
        process = await SshProcess.start(command, variables=variables)
        await process.wait_until(lambda: process.has_ended)
    assert process.unread.decode() == '<密码|" & echo %PATH%>\n'


async def test_it_ends_when_gputui_is_killed():
    with socket.create_server(("127.0.0.1", 0)) as server:
        lingers = LINGERS.format(server.getsockname()[1])
        parent = await asyncio.create_subprocess_exec(sys.executable, "-c", PARENT, lingers)
        server.settimeout(60)
        with server.accept()[0] as held:
            parent.kill()
            await parent.wait()
            held.settimeout(20)
            with contextlib.suppress(ConnectionResetError):  # a time-out fails the test
                assert held.recv(1) == b""
