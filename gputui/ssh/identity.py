"""Ways to tell whether two host names lead to the same machine."""

import asyncio
import contextlib
import re
import socket
from pathlib import Path

import asyncssh

from gputui.model.errors import GputuiError
from gputui.ssh.auth import known_hosts
from gputui.ssh.auth.logged_in import Login
from gputui.ssh.command import Command
from gputui.ssh.config.resolver import HostConfig
from gputui.ssh.link import Connection, Link

_READ_BOOT_ID = Command(("cat", "/proc/sys/kernel/random/boot_id"))


async def boot_id(link: Link) -> str | None:
    """The random id of the host's running kernel, or None if it cannot be read.

    Cloned machines often share their host keys and /etc/machine-id, but never this.
    """
    with contextlib.suppress(GputuiError):
        text = (await link.run(_READ_BOOT_ID)).output.strip()
        return text if re.fullmatch(r"[0-9a-f-]{36}", text) else None
    return None


def _route(config: HostConfig) -> tuple[object, ...]:
    via = config.via and (config.via.hostname.lower(), _route(config.via))
    return config.port, config.proxy_command, via


async def has_address_of(login: Connection, config: HostConfig) -> bool:
    """Whether a connection by this config would go where the login went."""
    if _route(login.config) != _route(config):
        return False
    if login.config.hostname.lower() == config.hostname.lower():
        return True
    if config.via or config.proxy_command:  # the name means what it means to the jump host
        return False
    reached = (
        [login.peer_address] if login.peer_address else await _addresses(login.config.hostname)
    )
    return not set(reached).isdisjoint(await _addresses(config.hostname))


async def _addresses(name: str) -> list[object]:
    with contextlib.suppress(OSError, UnicodeError):
        found = await asyncio.get_running_loop().getaddrinfo(name, None, type=socket.SOCK_STREAM)
        return [address[0] for *_, address in found]
    return []


async def leads_nowhere(config: HostConfig) -> bool:
    """Whether the config names a host that has no address."""
    return not (config.via or config.proxy_command or await _addresses(config.hostname))


async def has_host_key_of(login: Connection | None, config: HostConfig) -> bool | None:
    """Whether the login's server has a key that known_hosts has for this config.

    None if known_hosts has none of the same type, since a server has one key of each type.
    Without a login, the server is this machine.
    """
    known = (await asyncio.to_thread(known_hosts.known_keys, config)).trusted
    shown = await asyncio.to_thread(_keys_of, login) if login else _own_host_keys()
    if not (shown or login):  # no sshd runs here, so no name for ssh leads here
        return False
    if login and login.fingerprint in [key.get_fingerprint() for key in known]:
        return True
    pairs = [(a, b) for a in shown for b in known if a and a.algorithm == b.algorithm]
    return any(a == b for a, b in pairs) if pairs else None


def _keys_of(login: Connection) -> list[asyncssh.SSHKey | None]:
    """The server's key. The system's ssh tells at most its fingerprint, so it is looked up."""
    if isinstance(login, Login):
        return [login.connection.get_server_host_key()]
    known = known_hosts.known_keys(login.config).trusted
    return [key for key in known if login.fingerprint in (None, key.get_fingerprint())]


def _own_host_keys() -> list[asyncssh.SSHKey | None]:
    keys: list[asyncssh.SSHKey | None] = []
    for path in Path("/etc/ssh").glob("ssh_host_*_key.pub"):
        with contextlib.suppress(OSError, ValueError):
            keys.append(asyncssh.read_public_key(path))
    return keys
