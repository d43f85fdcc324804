"""The keys that we may log in with: the agent's, and those in files."""

import asyncio
import contextlib
import os
import sys
from dataclasses import dataclass, field

import asyncssh

from gputui.model.problem import Cause, Problem
from gputui.ssh.config import HostConfig

_AGENT_TIMEOUT_S = 5.0


@dataclass(slots=True)
class Keyring:
    keys: list[asyncssh.SSHKeyPair] = field(default_factory=list)
    # Why a key file was passed over: the likely cause if the login is then refused.
    skipped: list[Problem] = field(default_factory=list)
    agent: asyncssh.SSHAgentClient | None = None

    def close(self) -> None:
        if self.agent:
            self.agent.close()


async def load_keyring(config: HostConfig) -> Keyring:
    keyring = Keyring()
    in_agent = await _agent_keys(config.agent_path, keyring)
    for path in config.identity_files:
        public = _public_half(path) if in_agent else None
        held = [key for key in in_agent if key.key_public_data == public]
        try:
            keyring.keys += held or await asyncio.to_thread(_read_key_file, path)
        except Problem as problem:
            keyring.skipped.append(problem)
    # Last, because each refused key counts against the server's MaxAuthTries.
    if not config.identities_only:
        keyring.keys += in_agent
    keyring.keys = list({key.public_data: key for key in keyring.keys}.values())
    return keyring


async def _agent_keys(path: str | None, keyring: Keyring) -> list[asyncssh.SSHKeyPair]:
    if path is None or not (path or os.environ.get("SSH_AUTH_SOCK") or sys.platform == "win32"):
        return []
    try:
        async with asyncio.timeout(_AGENT_TIMEOUT_S):
            keyring.agent = await asyncssh.connect_agent(path)
            return list(await keyring.agent.get_keys())
    except (OSError, ValueError):  # as for ssh, a dead agent is no agent
        return []


def _public_half(path: str) -> bytes | None:
    for candidate in (f"{path}.pub", path):
        with contextlib.suppress(OSError, ValueError):
            if os.path.isfile(candidate):
                return asyncssh.read_public_key(candidate).public_data
    return None


def _read_key_file(path: str) -> list[asyncssh.SSHKeyPair]:
    try:
        with open(path, "rb") as file:
            if file.read(20).startswith(b"PuTTY-User-Key-File-"):
                raise Problem(Cause.KEY_PUTTY, path=path)
        # Checking an RSA key takes up to a second, and this one is the user's own.
        with contextlib.suppress(ValueError):  # a stale certificate beside it must not spoil it
            return list(asyncssh.load_keypairs([path], unsafe_skip_rsa_key_validation=True))
        key = asyncssh.read_private_key(path, unsafe_skip_rsa_key_validation=True)
        return list(asyncssh.load_keypairs([key]))
    except FileNotFoundError:
        return []
    except (OSError, ValueError) as error:
        if "passphrase" in str(error).lower():
            raise Problem(Cause.KEY_ENCRYPTED, path=path) from error
        detail = error.strerror if isinstance(error, OSError) else error
        raise Problem(Cause.KEY_UNREADABLE, path=path, detail=detail) from error
