"""What the rest of gputui may ask of the connection to a host."""

from collections.abc import Awaitable
from typing import TYPE_CHECKING, Protocol

from gputui.model.errors import ErrorCode, GputuiError
from gputui.ssh.channel import ShellChannel
from gputui.ssh.command import AskPassword, Command, CommandResult, Secret
from gputui.transfer.types.route import Route

if TYPE_CHECKING:
    from asyncssh import SSHKeyPair

    from gputui.ssh.config.resolver import HostConfig


class Connection(Protocol):
    """A login to a host, by our own SSH client or by the system's ssh."""

    config: "HostConfig"
    password: Secret | None  # the one that it needed
    could_use_a_key: bool  # in place of the password

    def log_in_again(self, config: "HostConfig", /) -> Awaitable["Connection"]:
        """Makes another login by the same transport. It may ask the user."""

    @property
    def keys(self) -> list["SSHKeyPair"]:
        """The user's keys for this host. They may be left out unless `could_use_a_key`."""

    @property
    def is_closed(self) -> bool: ...

    @property
    def fingerprint(self) -> str | None:
        """That of the host key, as `SHA256:...`, if it is known."""

    @property
    def peer_address(self) -> str | None:
        """The IP address that it has reached, if that is known."""

    @property
    def shell_settings(self) -> tuple[str, ...]:
        """Values for -o with which the user's interactive ssh can share this login."""

    @property
    def patience_s(self) -> float:
        """The silence to sit out, where that is longer than usual, or else 0."""

    def note_serving(self) -> None:
        """Notes that the server has opened a channel."""

    async def start_sh(self) -> ShellChannel:
        """Raises asyncssh's ChannelOpenError if the server refuses, or another error of I/O."""

    def close(self) -> None: ...


class Link:
    """The connection to one host. This base class refuses all work, as a recorded host does."""

    is_local = False
    is_simulated = False  # nobody else can reach its host
    login: Connection | None = None  # the current SSH login, if there is one

    async def run(self, command: Command, ask_password: AskPassword | None = None) -> CommandResult:
        raise GputuiError(ErrorCode.READ_ONLY)

    async def open_sh(self) -> ShellChannel:
        """Starts a POSIX shell that reads its script from us."""
        raise GputuiError(ErrorCode.READ_ONLY)

    async def route(self, ignore_login_limit: bool = True) -> Route:
        """Gives the copy engine its way to this host."""
        raise GputuiError(ErrorCode.READ_ONLY)

    async def warm_up(self) -> None:
        """Does now any login that the next command would need."""

    def forget_refusals(self) -> None:
        """Allows a refused login to be tried again."""

    async def close(self) -> None:
        """Closes whatever is open."""
