import asyncio
import socket
import sys
from types import SimpleNamespace

import pytest

from gputui.ssh.channel_pool import ChannelPool
from gputui.ssh.transfer_route import LoginBudget, SshRoute

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has TCP_QUICKACK")


async def open_a_stream(sock, on_request):
    async def create_session(*arguments, **options):
        on_request()
        await asyncio.sleep(0)

    connection = SimpleNamespace(
        create_session=create_session, get_extra_info={"socket": sock}.get, is_closed=lambda: False
    )
    login = SimpleNamespace(connection=connection, patience_s=0, note_serving=lambda: None)
    route = SshRoute(login, LoginBudget(), ChannelPool(None, None))
    await route.open_stream(None, print, print)


async def test_acks_are_not_delayed_while_a_channel_opens():
    option = socket.IPPROTO_TCP, socket.TCP_QUICKACK
    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        socket.create_connection(listener.getsockname()) as sock,
    ):
        await open_a_stream(sock, lambda: sock.setsockopt(*option, 0))  # as sending a request does
        assert sock.getsockopt(*option)


async def test_the_socket_of_a_proxy_command_causes_no_error():
    errors = []
    asyncio.get_running_loop().set_exception_handler(lambda loop, error: errors.append(error))
    with socket.socket(socket.AF_UNIX) as sock:
        await open_a_stream(sock, lambda: None)
    assert errors == []
