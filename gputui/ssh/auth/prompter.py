"""The questions that a login may have for the user, and the cache of their answers."""

import asyncio
import contextvars
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from gputui.i18n.text import Message
from gputui.model.errors import GputuiError
from gputui.ssh.auth.retries import LoginRetries
from gputui.ssh.command import Secret
from gputui.ssh.login_limiter import LoginLimiter
from gputui.ssh.single_flight import SingleFlight

if TYPE_CHECKING:
    from asyncssh import SSHKey

    from gputui.ssh.auth.logged_in import Login


@dataclass(frozen=True, slots=True)
class NewHostKey:
    """The question whether to trust a host key that is not in known_hosts."""

    host: str
    address: str
    algorithm: str
    fingerprint: str


class Prompt(NamedTuple):
    """One thing that a server asks for, such as a verification code."""

    text: str  # the server's own words
    echo: bool = False


@dataclass(frozen=True, slots=True)
class LoginQuestion:
    """Asks for a key's passphrase, or else the server's prompts, or else the account's password."""

    host: str
    user: str
    key_path: str | None = None
    prompts: tuple[Prompt, ...] = ()
    instructions: str = ""
    is_retry: bool = False  # the last answer was wrong


@dataclass(slots=True, repr=False)
class CredentialCache:
    """What the logins of all hosts share. It is kept in memory only, until the program exits."""

    passwords: dict[Hashable, Secret] = field(default_factory=dict)  # by account
    password_questions: SingleFlight[Sequence[Secret] | None] = field(default_factory=SingleFlight)
    unlocked_keys: dict[bytes, "SSHKey"] = field(default_factory=dict)  # by the file's contents
    passphrase_questions: "SingleFlight[SSHKey | None]" = field(default_factory=SingleFlight)
    jump_hosts: dict[Hashable, "Login"] = field(default_factory=dict)  # by config
    jump_host_refusals: dict[Hashable, GputuiError] = field(default_factory=dict)
    jump_host_logins: "SingleFlight[Login]" = field(default_factory=SingleFlight)
    ssh_jump_hosts: dict[Hashable, Any] = field(default_factory=dict)  # SharedJumpHost, by config
    first_through_jump_host: dict[Hashable, asyncio.Event] = field(default_factory=dict)
    retries: LoginRetries = field(default_factory=LoginRetries)
    limiter: LoginLimiter = field(default_factory=LoginLimiter)
    told_of_remote_command: set[str] = field(default_factory=set)  # the hosts' names


class Prompter:
    """Asks the user what a login needs. This base class has nobody to ask, and declines.

    All hosts that use one Prompter share its credentials.
    """

    def __init__(self) -> None:
        self.credentials = CredentialCache()

    @property
    def can_ask(self) -> bool:
        return False

    async def trust_host_key(self, question: NewHostKey) -> bool:
        return False

    async def answer(self, question: LoginQuestion) -> Sequence[Secret] | None:
        """One answer for each prompt, or None if the user declines."""
        return None

    def suggest_installing_key(self, host: str) -> None:
        """Tells the user, who has just typed a password, that this host would accept a key."""

    def tell(self, host: str, news: Message | GputuiError) -> None:
        """Shows something about a login that needs no answer, and does not stop it."""


class DeferredPrompter(Prompter):
    """Holds each question until the real Prompter is ready, so that logins can begin early."""

    can_ask = True

    def __init__(self) -> None:
        super().__init__()
        self._real: asyncio.Future[Prompter] = asyncio.get_running_loop().create_future()
        self._context = contextvars.Context()

    def hand_over_to(self, real: Prompter) -> None:
        """Passes all questions to `real`, in the caller's context, where Textual finds its app."""
        self._context = contextvars.copy_context()
        self._real.set_result(real)

    async def trust_host_key(self, question: NewHostKey) -> bool:
        real = await asyncio.shield(self._real)
        return await self._context.run(asyncio.create_task, real.trust_host_key(question))

    async def answer(self, question: LoginQuestion) -> Sequence[Secret] | None:
        real = await asyncio.shield(self._real)
        return await self._context.run(asyncio.create_task, real.answer(question))

    def suggest_installing_key(self, host: str) -> None:
        self._when_ready(lambda real: real.suggest_installing_key(host))

    def tell(self, host: str, news: Message | GputuiError) -> None:
        self._when_ready(lambda real: real.tell(host, news))

    def _when_ready(self, call: Callable[[Prompter], None]) -> None:
        self._real.add_done_callback(lambda real: self._context.run(call, real.result()))
