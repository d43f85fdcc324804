"""The ssh agents that may hold the user's keys."""

import asyncio
import contextlib
import os
import sys
from typing import Any

import asyncssh

from gputui.ssh import asyncssh_internals

_TIMEOUT_S = 5.0
_PIPES = "\\\\.\\pipe\\"


def addresses(configured: str | None) -> list[str]:
    """The sockets or pipes to try. `configured` is empty for the usual ones, and None for none."""
    if configured is None:
        return []
    if configured or sys.platform != "win32":
        return list(filter(None, [configured or os.environ.get("SSH_AUTH_SOCK")]))
    names: list[str] = []
    with contextlib.suppress(OSError):
        names = os.listdir(_PIPES)
    return windows_pipes(names, os.environ.get("USERNAME", ""), os.environ.get("SSH_AUTH_SOCK", ""))


def windows_pipes(names: list[str], user: str, from_environment: str) -> list[str]:
    """Picks the agents' pipes from the names of all pipes.

    Pageant has had a pipe since PuTTY 0.75. We cannot use Git Bash's emulated sockets.
    """
    pageants = [name for name in names if name.lower().startswith(f"pageant.{user.lower()}.")]
    chosen = [from_environment] if from_environment.replace("/", "\\").startswith(_PIPES) else []
    return [*chosen, *(_PIPES + name for name in ("openssh-ssh-agent", *pageants))]


class _Pipe:
    """An agent's pipe on Windows.

    asyncssh would read it with a blocking call, so everything would stop while the agent waits for
    the user's approval.
    """

    def __init__(self, address: str) -> None:
        self._address = address.replace("/", "\\")

    async def open_agent_connection(self) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        loop: Any = asyncio.get_running_loop()
        protocol = asyncio.StreamReaderProtocol(reader := asyncio.StreamReader())
        transport, _ = await loop.create_pipe_connection(lambda: protocol, self._address)
        return reader, asyncio.StreamWriter(transport, protocol, reader, loop)


async def keys_in(address: str, opened: list[asyncssh.SSHAgentClient]) -> list[asyncssh.SSHKeyPair]:
    """An agent's keys. Its connection is added to `opened`, for the caller to close."""
    try:
        async with asyncio.timeout(_TIMEOUT_S):
            where = _Pipe(address) if sys.platform == "win32" else address
            opened.append(agent := await asyncssh.connect_agent(where))
            return list(await agent.get_keys())
    except (OSError, ValueError):  # as in ssh, an agent that does not answer is skipped
        return []


async def keys_for(
    agent: asyncssh.SSHAgentClient, connection: asyncssh.SSHClientConnection
) -> set[bytes] | None:
    """Tells an agent which host it will sign for, as a key from `ssh-add -h` requires.

    Returns the keys that it allows there, or None if it does not answer.
    """
    try:
        async with asyncio.timeout(_TIMEOUT_S):
            await _hang_up(agent)  # one connection to an agent can be bound only once
            await asyncssh_internals.bind_agent(connection, agent)
            return {key.public_data for key in await agent.get_keys()}
    except (OSError, ValueError):
        await _hang_up(agent)  # or a late answer would pass for that to the next request
        return None


async def _hang_up(agent: asyncssh.SSHAgentClient) -> None:
    """The client connects again for its next request."""
    agent.close()
    with contextlib.suppress(OSError):
        await agent.wait_closed()


async def first_with_keys(configured: str | None) -> str | None:
    """The address of the first agent that holds a key."""
    for address in addresses(configured):
        if await _public_keys_in(address):
            return address
    return None


async def public_keys(configured: str | None) -> set[bytes]:
    """The keys that the agents hold, as SSH encodes them."""
    return {key for address in addresses(configured) for key in await _public_keys_in(address)}


async def _public_keys_in(address: str) -> list[bytes]:
    opened: list[asyncssh.SSHAgentClient] = []
    try:
        return [key.public_data for key in await keys_in(address, opened)]
    finally:
        for agent in opened:
            agent.close()
