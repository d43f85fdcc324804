"""Finds out, before a login, whether a host needs the user's own ssh."""

import asyncio
import base64
import contextlib
import os
import re
import shutil
import socket
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace

from asyncssh.packet import SSHPacket

from gputui.model.errors import ErrorCode, GputuiError
from gputui.ssh.auth import agents, keys, known_hosts, signatures
from gputui.ssh.config import keywords, ssh_as_proxy
from gputui.ssh.config.resolver import HostConfig

_NO_ALGORITHM = ErrorCode.NO_COMMON_ALGORITHM, ErrorCode.ALGORITHMS_UNSUPPORTED
_TIMEOUT_S = 3.0
_KEY_FILE_MAGIC = b"openssh-key-v1\0"
_CERTIFICATE_LINE = re.compile(rb"(?m)^\s*\S+-cert-v01@openssh\.com\s")
_ENCRYPTED_PEM = re.compile(rb"Proc-Type: 4,ENCRYPTED|BEGIN ENCRYPTED PRIVATE KEY")
_MAY_BE_FOR_A_SETTING = (
    *(ErrorCode.LOGIN_REFUSED, ErrorCode.ANSWER_REFUSED, ErrorCode.NO_KEY, ErrorCode.NOBODY_TO_ASK),
    *(ErrorCode.KEY_UNREADABLE, ErrorCode.HOST_KEY_UNKNOWN, ErrorCode.HOST_KEY_CHANGED),
)


@dataclass(frozen=True, slots=True)
class SshReason:
    """Why a host needs the user's own ssh."""

    keyword: str  # of the ssh config
    host: str  # the host or the jump host that has this setting
    is_required: bool  # whether our own client must not even try


class ForSshToJudge(GputuiError):
    """The host has shown a certificate that we cannot read, or on which releases of ssh differ."""


def may_take_over(error: GputuiError) -> bool:
    """Whether ssh might get in. No user name has been sent yet, so that is no second try."""
    return error.code in _NO_ALGORITHM or isinstance(error, ForSshToJudge)


async def reason_for_ssh(config: HostConfig) -> SshReason | None:
    """Why this host, or a jump host before it, needs the user's own ssh. None if neither does."""
    reasons = await asyncio.to_thread(_reasons, config)
    return max(reasons, key=lambda reason: reason.is_required, default=None)


async def refuse_if_required(config: HostConfig) -> None:
    """Keeps our own client from a host that it would treat less strictly than ssh does."""
    for name in filter(_is_required, config.left_to_ssh):
        if await asyncio.to_thread(_is_in_effect, name, config):
            is_proxy = name == "ProxyUseFdpass"
            code = ErrorCode.PROXY_UNSUPPORTED if is_proxy else ErrorCode.SETTING_NEEDS_SSH
            raise GputuiError(code, keyword=name)


async def explain(error: GputuiError, config: HostConfig) -> None:
    """Adds to an error of our own client the setting with which ssh might have got in."""
    if error.code in _MAY_BE_FOR_A_SETTING and (reason := await reason_for_ssh(config)):
        error.details["needs_ssh"] = reason.keyword


def _reasons(config: HostConfig) -> list[SshReason]:
    names = (name for name in config.left_to_ssh if _is_in_effect(name, config))
    own = [SshReason(name, config.alias, _is_required(name)) for name in names]
    # Only under the user's ssh can the questions of that one reach us.
    if config.proxy_command and ssh_as_proxy.runs_ssh(config.proxy_command):
        own.append(SshReason("ProxyCommand", config.alias, is_required=False))
    if _is_known_to_ssh_alone(config):
        own.append(SshReason("UserKnownHostsFile", config.alias, is_required=False))
    return own + (_reasons(config.via) if config.via else [])


def _is_required(name: str) -> bool:
    return keywords.look_up(name).use is keywords.Use.REQUIRES_SSH


def _is_in_effect(name: str, config: HostConfig) -> bool:
    return name not in _CONDITIONS or _CONDITIONS[name](config)


def has_a_live_master(config: HostConfig) -> bool:
    """A master that was killed leaves its socket behind, so only a connection can tell."""
    if sys.platform == "win32" or not config.control_path:  # no ssh for Windows can share one
        return False
    with socket.socket(socket.AF_UNIX) as client, contextlib.suppress(OSError):
        client.settimeout(_TIMEOUT_S)
        client.connect(config.control_path)
        return True
    return False


def _has_a_kerberos_ticket(config: HostConfig) -> bool:
    """Debian and Red Hat turn Kerberos on for everyone, so the setting alone tells nothing."""
    if sys.platform == "win32":  # where it is off unless the user wants it
        return True
    if klist := shutil.which("klist"):
        null = subprocess.DEVNULL
        with contextlib.suppress(OSError, subprocess.TimeoutExpired):
            command = [klist, "-s"]
            return not subprocess.call(command, stdin=null, stderr=null, timeout=_TIMEOUT_S)
    cache = os.environ.get("KRB5CCNAME", f"/tmp/krb5cc_{os.getuid()}").removeprefix("FILE:")
    return ":" in cache or os.path.exists(cache)  # other types, such as KCM:, are not files


def _is_known_to_ssh_alone(config: HostConfig) -> bool:
    """Whether known_hosts vouches for the host only by keys that we cannot check."""
    with contextlib.suppress(GputuiError):  # the login reports a file that cannot be read
        known = known_hosts.known_keys(config)
        return not known.trusted and bool(known.foreign_keys or known.foreign_authorities)
    return False


def _has_a_key_for_ssh_alone(config: HostConfig) -> bool:
    """Whether the user has a key that we cannot sign with, or a certificate that we cannot read."""
    if "publickey" not in config.auth_methods:
        return False
    in_files = {key for path in config.identity_files if (key := _head(_contents(path))[1])}
    if any(signatures.is_foreign(signatures.type_of(key)) for key in in_files):
        return True
    beside = (each for path in config.identity_files for each in keys.certificates_at(path))
    for path in (*config.certificate_files, *beside):
        if _CERTIFICATE_LINE.search(_contents(path)) and not keys.read_certificate(path):
            return True
    fido = {key for key in in_files if signatures.type_of(key).startswith("sk-")}
    allowed = set(filter(signatures.is_foreign, config.algorithms.user_keys))
    held = _in_agents(config) if fido or allowed else set()
    # An agent signs with a FIDO key for us.
    return bool(fido - held or allowed.intersection(map(signatures.type_of, held)))


def _has_a_locked_key(config: HostConfig) -> bool:
    """Whether a key file needs a passphrase, because it is encrypted and no agent holds it."""

    def is_encrypted(path: str) -> bool:
        contents = _contents(path)
        return _head(contents)[0] != b"none" or bool(_ENCRYPTED_PEM.search(contents))

    files = config.identity_files if "publickey" in config.auth_methods else ()
    halves = [keys.public_half(path) for path in files if is_encrypted(path)]
    held = _in_agents(config) if halves else set()
    return any(not (half and half.public_data in held) for half in halves)


def _in_agents(config: HostConfig) -> set[bytes]:
    return asyncio.run(agents.public_keys(config.agent_path))  # this thread has no loop


def _contents(path: str) -> bytes:
    if os.path.isfile(path):  # a pipe could be read only once
        with contextlib.suppress(OSError), open(path, "rb") as file:
            return file.read(keys.MAX_KEY_BYTES)
    return b""


def _head(contents: bytes) -> tuple[bytes, bytes | None]:
    """The cipher and the public half of a key in OpenSSH's format. Neither is ever encrypted."""
    with contextlib.suppress(ValueError):
        body = contents.partition(b"OPENSSH PRIVATE KEY-----")[2].partition(b"-")[0]
        reader = SSHPacket(base64.b64decode(body).removeprefix(_KEY_FILE_MAGIC))
        cipher, _key_derivation, _its_options = (reader.get_string() for _ in range(3))
        reader.get_uint32()  # the number of keys
        signatures.type_of(public := reader.get_string())  # which fails for a damaged one
        return cipher, public
    return b"none", None


def _address_has_another_key(config: HostConfig) -> bool:
    """Whether known_hosts disagrees about the host's name and its address.

    Only then does CheckHostIP change anything. It was on for everyone until OpenSSH 8.5, and
    Windows 10 comes with an older one.
    """
    try:
        found = socket.getaddrinfo(config.hostname, None, config.address_family)
    except (OSError, UnicodeError):
        return False
    by_name = set(known_hosts.known_keys(config).trusted)
    for address in {str(entry[4][0]) for entry in found}:
        known = known_hosts.known_keys(replace(config, hostname=address, host_key_alias=None))
        if known.pinned_in and not by_name.issuperset(known.trusted):
            return True
    return False


_CONDITIONS: dict[str, Callable[[HostConfig], bool]] = {
    "ControlPath": has_a_live_master,
    "GSSAPIAuthentication": _has_a_kerberos_ticket,
    "GSSAPIKeyExchange": _has_a_kerberos_ticket,
    "IdentityFile": _has_a_key_for_ssh_alone,
    "UseKeychain": _has_a_locked_key,
    "CheckHostIP": _address_has_another_key,
}
