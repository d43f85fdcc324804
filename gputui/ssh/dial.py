"""Opens the TCP connection to a host, as ssh does."""

import asyncio
import contextlib
import socket
from typing import Any

from gputui.ssh.config.resolver import HostConfig

_PAUSE_S = 1.0


async def dial(config: HostConfig, timeout_s: float) -> socket.socket:
    """Tries each of the host's addresses for `timeout_s`, and all of them ConnectionAttempts times.

    Raises the OSError of the last try.
    """
    addresses = await asyncio.get_running_loop().getaddrinfo(
        config.hostname,
        config.port,
        family=config.address_family,
        type=socket.SOCK_STREAM,
        proto=socket.IPPROTO_TCP,
    )
    failure = OSError()
    for attempt in range(config.connection_attempts):
        await asyncio.sleep(_PAUSE_S if attempt else 0)
        for family, _, _, _, address in addresses:
            try:
                async with asyncio.timeout(timeout_s):
                    return await _connect(family, address)
            except OSError as error:
                failure = error
    raise failure


async def _connect(family: int, address: Any) -> socket.socket:
    with contextlib.ExitStack() as on_failure:
        # asyncio turns Nagle's algorithm off only if the protocol is named.
        tcp = socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP)
        on_failure.callback(tcp.close)
        tcp.setblocking(False)
        await asyncio.get_running_loop().sock_connect(tcp, address)
        on_failure.pop_all()
    return tcp
