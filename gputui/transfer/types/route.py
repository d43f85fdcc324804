"""What the engine needs from whoever logs in to the servers."""

from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple, Protocol

# Plain words with no `exec`, because it passes through a login shell such as tcsh or fish, and
# perhaps through a ForceCommand that only splits it at spaces.
START_SH = "sh -s"
# A shell or the helper gets these first, in case a startup file reads an answer from its input.
BLANK_LINES = "\n" * 4

# The key exchanges, ciphers, MACs and signatures that paramiko has. A test compares the two.
WORKER_ALGORITHMS = frozenset(
    """
    mlkem768x25519-sha256 curve25519-sha256 curve25519-sha256@libssh.org
    ecdh-sha2-nistp256 ecdh-sha2-nistp384 ecdh-sha2-nistp521 diffie-hellman-group16-sha512
    diffie-hellman-group-exchange-sha256 diffie-hellman-group14-sha256
    aes128-gcm@openssh.com aes256-gcm@openssh.com aes128-ctr aes192-ctr aes256-ctr
    aes128-cbc aes192-cbc aes256-cbc 3des-cbc
    hmac-sha2-256 hmac-sha2-512 hmac-sha2-256-etm@openssh.com hmac-sha2-512-etm@openssh.com
    hmac-sha1 hmac-sha1-96 hmac-md5 hmac-md5-96
    ssh-ed25519 ecdsa-sha2-nistp256 ecdsa-sha2-nistp384 ecdsa-sha2-nistp521
    rsa-sha2-512 rsa-sha2-256
    """.split()  # noqa: SIM905
)


class OneConnectionReason(StrEnum):
    """Why a login cannot be repeated for an extra connection."""

    NEEDS_USER = "needs-user"
    PROXY_NEEDS_USER = "proxy-needs-user"
    NO_ALGORITHM = "no-algorithm"


@dataclass(frozen=True, slots=True)
class Hop:
    """What a worker needs to log in to one server or jump host.

    It holds no secret: for those, workers ask the Route. Keys are in SSH wire format.
    """

    address: str  # as the hop before this one would dial it
    port: int
    user: str
    host_key: bytes
    public_key: bytes
    # The algorithms that the user allows, best first. A worker uses no others.
    kex: tuple[str, ...]
    ciphers: tuple[str, ...]
    macs: tuple[str, ...]
    host_key_algorithms: tuple[str, ...]
    signature_algorithms: tuple[str, ...]  # for `public_key`
    compress: bool = False
    methods: tuple[str, ...] = ("publickey",)  # or "password", "keyboard-interactive" or "none"
    proxy_command: str | None = None  # it takes the place of the address


@dataclass(frozen=True, slots=True)
class Destination:
    """What another server needs to log in to this one. It holds no secret."""

    alias: str  # as the user named it
    hostname: str
    port: int
    user: str
    host_key: bytes  # the one that we have checked, in SSH wire format
    host_key_algorithms: tuple[str, ...]
    ciphers: tuple[str, ...]  # those that the user allows, best first
    compress: bool


class Startup(NamedTuple):
    """How channels are started on one server. The first channels find out, for all later ones."""

    brings_sftp: bool = False  # the server's own SFTP does not start
    through_sh: bool = False  # a command with quotes does not reach the shell whole


USUAL_STARTUP = Startup()


class ByteChannel(Protocol):
    """The sending side of an SSH channel."""

    @property
    def unsent_bytes(self) -> int: ...

    def write(self, data: bytes) -> None: ...

    def last_words(self) -> bytes:
        """The end of what the command has written to stderr."""

    def close(self) -> None: ...


class Route(Protocol):
    """A connection to a server that is logged in, and the means to log in again."""

    streams_share_one_login: bool  # surely, so that one more stream costs the user nothing

    @property
    def is_alive(self) -> bool: ...

    @property
    def patience_s(self) -> float:
        """The silence that the connection sits out, if that is longer than usual, or else 0."""

    @property
    def why_one_connection(self) -> OneConnectionReason | None:
        """None if there can be extra connections."""

    @property
    def account(self) -> str:
        """The user and the server's host key: the same whichever alias led here."""

    @property
    def address(self) -> str:
        """The host name and port, which tell apart cloned servers that share a host key."""

    async def destination(self) -> Destination: ...

    def forwarding_agent(self) -> AbstractAsyncContextManager[bool]:
        """Lets the streams that are opened in the block use the user's agent, until it ends.

        The block gets False if no agent has a key.
        """

    async def open_stream(
        self, command: str | None, on_data: Callable[[bytes], None], on_close: Callable[[], None]
    ) -> ByteChannel:
        """Start a command, or with None SFTP, on the connection that is already logged in.

        Raises TransferError: NO_SFTP if the server refuses, or CONNECTION_LOST.
        """

    def on_a_new_connection(self, ignore_login_limit: bool) -> "Route | None":
        """A Route whose one stream gets a login of its own, which asks the user nothing.

        None if there can be none now, or if workers are to make the extra connections.
        """

    def may_log_in(self, ignore_login_limit: bool) -> bool:
        """Whether a worker may open one more connection now. Only a WorkerRoute says yes."""


class WorkerRoute(Route, Protocol):
    """A Route whose login a worker can repeat."""

    def claim_login(self) -> tuple[Hop, ...]:
        """Counts one login against the limit. Returns the jump hosts and then the server."""

    def settle_login(self) -> None:
        """Notes that a claimed login has reached the server or never will. It ages from now."""

    async def sign(self, hop: int, data: bytes) -> bytes | None:
        """Signs a worker's login request. Returns None if the key's holder refuses."""

    def password(self, hop: int) -> str | None:
        """Returns the password for a worker that has checked the host key."""

    def note_refusal(self) -> None:
        """Records that a worker's login was refused, so that no later worker repeats it."""


# Takes a host and `ignore_login_limit`, and logs in if need be. Raises TransferError with
# UNREACHABLE or LOGIN_REFUSED.
Connect = Callable[[str, bool], Awaitable[Route]]
