"""The user's known_hosts files, which are only ever appended to."""

import base64
import contextlib
import functools
import hmac
import os
import re
from dataclasses import dataclass, replace
from pathlib import Path

import asyncssh
from asyncssh.packet import String

from gputui.i18n.decoding import decode
from gputui.model.errors import ErrorCode, GputuiError
from gputui.ssh.auth import revocations, signatures
from gputui.ssh.auth.revocations import RevocationList
from gputui.ssh.config.resolver import HostConfig

_UTF_16_BYTES = re.compile(rb"(?m)\0|^\0?(?:\xff\xfe|\xfe\xff)")
_STAND_IN = "ssh-ed25519 " + base64.b64encode(String("ssh-ed25519") + String(bytes(32))).decode()
_NETWORK = re.compile(r"(?i)!?[0-9a-f.:]+/\d+")


@dataclass(frozen=True, slots=True)
class KnownKeys:
    """What the known_hosts files and the revocation lists say about one host."""

    trusted: tuple[asyncssh.SSHKey, ...] = ()
    authorities: tuple[asyncssh.SSHKey, ...] = ()
    revoked: tuple[asyncssh.SSHKey, ...] = ()
    # The file that pins this very host and port: any other key is then a changed one.
    pinned_in: str | None = None
    revocation_lists: tuple[RevocationList, ...] = ()  # from RevokedHostKeys
    # The types of those on file that only ssh can check, such as ML-DSA.
    foreign_keys: tuple[str, ...] = ()
    foreign_authorities: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class _File:
    """One known_hosts file."""

    entries: asyncssh.SSHKnownHosts
    # By key type, the lines of other types than ours. asyncssh skips those, so they get a stand-in.
    foreign: dict[str, asyncssh.SSHKnownHosts]


def entry_name(config: HostConfig) -> str:
    """The name under which ssh stores this host's key."""
    if config.host_key_alias:
        return config.host_key_alias
    return config.hostname if config.port == 22 else f"[{config.hostname}]:{config.port}"


def known_keys(config: HostConfig) -> KnownKeys:
    """Reads the host's keys from every known_hosts file, and its revocation lists."""
    lists = tuple(map(revocations.read, config.revoked_host_keys))
    files = {path: _load(path) for path in (*config.user_known_hosts, *config.global_known_hosts)}
    known = _match(files, entry_name(config))
    if config.port != 22 and not config.host_key_alias:
        # Like ssh, accept what is on file for port 22. A different key is unknown, not changed.
        bare = _match(files, config.hostname)
        known = replace(
            known,
            authorities=known.authorities + bare.authorities,
            foreign_authorities=known.foreign_authorities + bare.foreign_authorities,
        )
        if not known.trusted:
            known = replace(known, trusted=bare.trusted, revoked=known.revoked + bare.revoked)
    return replace(known, revocation_lists=lists)


def _load(path: str) -> _File:
    try:
        return _parsed(Path(path).read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        return _parsed(b"")
    except OSError as error:  # going on would make a changed key pass for a new one
        raise GputuiError(ErrorCode.CONFIG_UNREADABLE, path=path, detail=error.strerror) from error


@functools.lru_cache(maxsize=4)  # each of a hundred hosts reads the same file
def _parsed(data: bytes) -> _File:
    file = _File(asyncssh.SSHKnownHosts(), {})
    # PowerShell writes UTF-16 and ssh appends ASCII, so one file may hold both. Entries are ASCII:
    # without the byte order marks and the NULs, the two kinds of line are the same.
    for line in decode(_UTF_16_BYTES.sub(b"", data)).splitlines():
        with contextlib.suppress(ValueError):  # one broken line must not void the file
            file.entries.load(line := _for_asyncssh(line))
            *hosts, kind, blob = line.split()
            if signatures.is_foreign(kind) and base64.b64decode(blob).startswith(String(kind)):
                foreign = file.foreign.setdefault(kind, asyncssh.SSHKnownHosts())
                foreign.load(" ".join([*hosts, _STAND_IN]))
    return file


def _for_asyncssh(line: str) -> str:
    """Rewrites the lines that ssh and asyncssh would read differently."""
    words, at = line.split(), int(line.lstrip().startswith("@"))
    if "/" in "".join(words[at : at + 1]):  # ssh knows no networks, such as 10.0.0.0/8
        names = (name for name in words[at].split(",") if not _NETWORK.fullmatch(name))
        words[at] = ",".join(names) or "!*"
    if words[at + 1 : at + 2] in (["rsa-sha2-256"], ["rsa-sha2-512"]):  # as some clients write it
        words[at + 1] = "ssh-rsa"
    match words:
        case ["@revoked", hosts, kind, data, *_] if "-cert-" in kind:  # it revokes its key too
            key = revocations.parse_public_key([kind, data]).convert_to_public()
            return f"@revoked {hosts} {key.export_public_key().decode()}"
    # The comment is left out, because asyncssh refuses one that is not ASCII.
    return " ".join(words[: at + 3])


def _match(files: dict[str, _File], name: str) -> KnownKeys:
    known = KnownKeys()
    for path, file in files.items():
        trusted, authorities, revoked = file.entries.match(name, "", None)[:3]
        foreign = {kind: lines.match(name, "", None) for kind, lines in file.foreign.items()}
        known = KnownKeys(
            (*known.trusted, *trusted),
            (*known.authorities, *authorities),
            (*known.revoked, *revoked),
            known.pinned_in or (path if trusted else None),
            foreign_keys=(*known.foreign_keys, *(k for k in foreign if foreign[k][0])),
            foreign_authorities=(
                *known.foreign_authorities,
                *(k for k in foreign if foreign[k][1]),
            ),
        )
    return known


def remember(config: HostConfig, key: asyncssh.SSHKey) -> None:
    """Appends a newly trusted key to the user's first known_hosts file.

    The line is written as ssh writes it, so that ssh can read it whatever else the file holds.
    """
    if config.user_known_hosts[:1] in ((), (os.devnull,)):
        return
    path = Path(config.user_known_hosts[0])
    name = _hashed(entry_name(config)) if config.hash_known_hosts else entry_name(config)
    algorithm, data = key.export_public_key().decode().split()[:2]
    line = f"{name} {algorithm} {data}\n"
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with path.open("a+b") as file:
            file.seek(0)
            is_unfinished = file.read()[-1:] not in (b"", b"\n")
            file.write(("\n" + line if is_unfinished else line).encode())
    except OSError as error:
        detail = error.strerror
        raise GputuiError(ErrorCode.KNOWN_HOSTS_UNWRITABLE, path=path, detail=detail) from error


def _hashed(name: str) -> str:
    salt = os.urandom(20)
    parts = salt, hmac.digest(salt, name.encode(), "sha1")
    return "|1|" + "|".join(base64.b64encode(part).decode() for part in parts)
