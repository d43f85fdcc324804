"""Leads asyncssh through the authentication methods, and records which of them it used."""

import asyncio
import contextlib
import re
from collections.abc import AsyncIterator, Sequence

import asyncssh

from gputui.i18n.decoding import decode
from gputui.i18n.text import N_, Message
from gputui.ssh import asyncssh_internals
from gputui.ssh.auth import signatures, timeouts
from gputui.ssh.auth.challenges import (
    AuthChallenges,
    asks_for_the_password,
    message_before_password,
)
from gputui.ssh.auth.host_keys import HostKeyCheck
from gputui.ssh.auth.keys import Keyring
from gputui.ssh.auth.known_hosts import KnownKeys
from gputui.ssh.auth.prompter import Prompt
from gputui.ssh.config.resolver import HostConfig
from gputui.ssh.server_text import ServerText

_MAX_PROMPTS = 8
_MAX_TEXT_CHARS = 2000
_BEFORE_SHA2_CERTIFICATES = re.compile(r"OpenSSH_([56]\.|7\.[0-7])")
PASSWORD_METHODS = ("keyboard-interactive", "password")


class AuthClient(HostKeyCheck):
    """asyncssh's callbacks for one connection: after the host key check, they offer credentials."""

    def __init__(
        self, config: HostConfig, known: KnownKeys, keyring: Keyring, challenges: AuthChallenges
    ) -> None:
        super().__init__(known, config)
        self.deadline = asyncio.timeout(None)  # each step sets it anew
        self.server_text = ServerText(self._show)
        self.has_exchanged_keys = self.has_listed_methods = False
        self.key: asyncssh.SSHKeyPair | None = None  # the last one offered
        self.methods_used: list[str] = []  # what another login would have to do, in order
        self.used_one_time_code = False
        self.has_begun = False  # whether a key or an answer has been offered
        self.server_methods: list[str] = []  # those that the server last said it allows
        self._user = config.user
        self._factors = 1  # how many methods the server has wanted
        self._offers = self._keys_to_offer(keyring)
        self._challenges = challenges
        self._connection: asyncssh.SSHClientConnection | None = None
        self._is_round_silent = False  # whether a keyboard-interactive round has asked nothing
        self._handshake_s = timeouts.handshake_s(config)
        challenges.on_waiting = self._extend_deadline

    @property
    def is_repeatable(self) -> bool:
        """Whether this login can be repeated without asking the user.

        A round that passed with no question was most likely approved on a phone, and a login with
        no method at all that kept us waiting, in a browser.
        """
        needs_a_touch = bool(self.key and self.key.algorithm.startswith(b"sk-"))
        if self.used_one_time_code or self._is_round_silent or needs_a_touch:
            return False
        if self._factors > max(len(self.methods_used), 1):  # a worker has only one key
            return False
        return bool(self.methods_used or not self.server_text.has_shown)

    @property
    def could_use_a_key(self) -> bool:
        """Whether the login took only a password, on a server that also accepts keys."""
        took_a_password = len(self.methods_used) == 1 and self.methods_used[0] in PASSWORD_METHODS
        return took_a_password and self.is_repeatable and "publickey" in self.server_methods

    def connection_made(self, conn: asyncssh.SSHClientConnection) -> None:
        self._connection = conn
        asyncssh_internals.set_user(conn, self._user)
        asyncssh_internals.report_partial_success(conn, self._on_partial_success)
        asyncssh_internals.report_auth_methods(conn, self._on_server_methods)
        asyncssh_internals.screen_host_certificates(conn, self.screen_certificate)
        asyncssh_internals.report_text(conn, lambda data: self.server_text.add(decode(data)))
        self.allow(self._handshake_s)

    def begin_auth(self, username: str) -> None:
        self.has_exchanged_keys = True
        self._extend_deadline()

    def auth_banner_received(self, msg: str, lang: str) -> None:
        self.server_text.add(decode(msg.encode(errors="surrogateescape")))

    def _show(self, text: str) -> None:
        news = Message(N_("The login is waiting: {text}"), text=text)
        self._challenges.prompter.tell(self._challenges.name, news)

    def _on_partial_success(self) -> None:
        self._factors += 1

    def _on_server_methods(self, allowed: list[str]) -> None:
        if not self.has_listed_methods:
            self.server_text.end_greeting()
        if self.server_methods and allowed != self.server_methods:
            self._challenges.next_factor()
        self.server_methods, self.has_listed_methods = allowed, True

    async def public_key_auth_requested(self) -> asyncssh.SSHKeyPair | None:
        """Offers the next key. They go one at a time, so that we learn which one worked."""
        self._extend_deadline()
        self.key = await anext(self._offers, None)
        self._record_method(["publickey"], "publickey" if self.key else None)
        return self.key

    async def _keys_to_offer(self, keyring: Keyring) -> AsyncIterator[asyncssh.SSHKeyPair]:
        assert self._connection
        second_choices = []
        async for key in keyring.offers(self._algorithms, self._connection):
            first, *others = self._algorithms_for(key)
            yield signatures.with_algorithm(key, first)
            second_choices += [signatures.with_algorithm(key, name) for name in others]
        # An sshd may announce RSA signatures that it is set to refuse. But each offer counts
        # against MaxAuthTries, so these must not use up the tries that a password needs.
        if not (self._challenges.can_ask and set(self.server_methods) & set(PASSWORD_METHODS)):
            for key in second_choices:
                yield key

    def _algorithms_for(self, key: asyncssh.SSHKeyPair) -> list[str]:
        """The signature algorithms to try with a key, with those that the server announced first.

        A server that announces none is older than SHA-2 signatures.
        """
        assert self._connection
        announced = asyncssh_internals.announced_signatures(self._connection)
        version = self._connection.get_extra_info("server_version")
        if not announced or (key.has_cert and _BEFORE_SHA2_CERTIFICATES.search(version)):
            announced = ["ssh-rsa"]
        names = signatures.allowed_for(key.public_data, self._algorithms.user_keys)
        return sorted(names, key=lambda name: signatures.plain(name) not in announced)

    def kbdint_auth_requested(self) -> str | None:
        self._extend_deadline()
        # A server that asked nothing last time has nothing to ask.
        if self._is_round_silent or not self._challenges.may_start_round():
            return None
        self._is_round_silent = self.has_begun = True
        asyncssh_internals.decode_challenges(self._connection, decode)
        return ""

    async def kbdint_challenge_received(
        self, name: str, instructions: str, lang: str, prompts: Sequence[tuple[str, bool]]
    ) -> list[str] | None:
        self._extend_deadline()
        if not prompts:
            self.server_text.add(f"{name}\n{instructions}")
            return []
        if len(prompts) > _MAX_PROMPTS:
            return None
        asked = tuple(Prompt(text[:_MAX_TEXT_CHARS], echo) for text, echo in prompts)
        self._is_round_silent = False
        self.server_text.add(message_before_password(asked))
        before = self.server_text.take_unshown()
        shown = "\n".join(filter(None, (before, name, instructions)))[-_MAX_TEXT_CHARS:]
        if not (answers := await self._challenges.answer(asked, shown)):
            return None
        if asks_for_the_password(asked):
            self._record_method(PASSWORD_METHODS, "keyboard-interactive")
        else:
            self.used_one_time_code = True
        return [answer.encodable for answer in answers]

    async def password_auth_requested(self) -> str | None:
        self._extend_deadline()
        if not self._challenges.may_start_round():
            return None
        if not (answers := await self._challenges.answer((), self.server_text.take_unshown())):
            return None
        self._is_round_silent = False
        self._record_method(PASSWORD_METHODS, "password")
        return answers[0].encodable

    def _record_method(self, instead_of: Sequence[str], method: str | None) -> None:
        self.methods_used = [each for each in self.methods_used if each not in instead_of]
        if method:
            self.methods_used.append(method)
            self.has_begun = True

    def _extend_deadline(self, *, is_waiting: bool = False) -> None:
        """Allows time for one more step, or any time at all while we wait for the user."""
        self.allow(None if is_waiting else timeouts.STEP_S)

    def allow(self, seconds: float | None) -> None:
        """Moves the deadline to so long from now, or with None lifts it."""
        with contextlib.suppress(RuntimeError):  # it has expired, or the attempt has ended
            now = asyncio.get_running_loop().time()
            self.deadline.reschedule(None if seconds is None else now + seconds)
