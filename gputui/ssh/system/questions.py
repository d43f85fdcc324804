"""Turns the prompts of ssh into the questions that our own login asks, and shares its cache."""

import re
from functools import partial

from gputui.i18n.text import N_, Message
from gputui.model.errors import ErrorCode, GputuiError
from gputui.ssh.auth.challenges import (
    MAX_QUESTIONS,
    AuthChallenges,
    asks_for_the_password,
    message_before_password,
)
from gputui.ssh.auth.prompter import LoginQuestion, NewHostKey, Prompt, Prompter
from gputui.ssh.command import Secret
from gputui.ssh.config.resolver import HostConfig
from gputui.ssh.server_text import ServerText
from gputui.ssh.system.transcript import Transcript

_NEW_HOST_KEY = re.compile(
    r"The authenticity of host '([^ ']+).*?\n(\S+) key fingerprint is:? (SHA256:[\w+/]+)", re.S
)
_PASSPHRASE = re.compile(r"Enter passphrase for key '(.*)': ")
_PASSWORD = re.compile(r"(.+@\S+)'s password: ")
# Since OpenSSH 8.5 a server's own prompt starts with the account, and so cannot pass for ssh's.
_FROM_SERVER = re.compile(r"\((.+?@\S+)\) (.*)", re.S)
MARKS_PROMPTS_SINCE = 8, 5


class Questions:
    """Answers the prompts of one ssh, and of those that it starts for jump hosts."""

    def __init__(
        self,
        name: str,
        config: HostConfig,
        prompter: Prompter,
        transcript: Transcript,
        *,
        marks_prompts: bool,
    ) -> None:
        self.challenges = AuthChallenges(name, config, prompter)  # those of the host itself
        self.is_repeatable = True  # every answer can be given again without the user
        self.server_text = ServerText(self._show)
        self._name = name
        self._config = config
        self._prompter = prompter
        self._transcript = transcript
        self._marks_prompts = marks_prompts
        self._can_ask = prompter.can_ask and not config.batch
        self._jumps = {
            jump: AuthChallenges(jump.alias, jump, prompter) for jump in config.chain[:-1]
        }
        self._passphrases: dict[str, Secret] = {}  # the last one given, by the key's path
        self._asked: list[str] = []  # the prompts that belong to no account

    @property
    def has_sent(self) -> bool:
        """Whether a server that has not let us in has been given a password or a code."""
        jumps = () if self._transcript.is_past_jump_hosts else self._jumps.values()
        return any(each.has_sent for each in (*jumps, self.challenges))

    @property
    def may_give_password(self) -> bool:
        return self.challenges.can_ask or self._config.account in self._passwords

    async def answer(self, prompt: str, hint: str) -> Secret:
        """Raises a GputuiError if ssh must be ended: it would send an empty password otherwise."""
        if hint == "none":  # such as "Confirm user presence", which waits for a touch
            self._show(prompt)
            return Secret("")
        if found := _NEW_HOST_KEY.match(prompt):
            self.server_text.take_unshown()
            return await self._trust(*found.groups())
        if found := _PASSPHRASE.fullmatch(prompt):
            self.server_text.take_unshown()
            return await self._passphrase(found[1])
        account, prompts = None, (Prompt(prompt, hint == "confirm" or "(yes/no" in prompt),)
        if self._marks_prompts and (found := _FROM_SERVER.fullmatch(prompt)):
            account, prompts = found[1], (Prompt(found[2]),)
        elif found := _PASSWORD.fullmatch(prompt):
            account, prompts = found[1], (Prompt("Password"),)
        elif self._marks_prompts:  # ssh's own question, such as that for a PIN
            return await self._ask_plainly(prompts[0])
        if not (owner := self._owner(account)):
            return await self._ask_plainly(prompts[0])
        return await self._challenge(*owner, prompts)

    def remember(self) -> None:
        """Keeps the passwords and passphrases of a login that has succeeded."""
        for challenges in self._all_challenges:
            challenges.cache_password()
        for path, passphrase in self._passphrases.items():
            self._passwords["passphrase", path] = passphrase

    def forget(self) -> None:
        """Drops the passwords that were sent for a login that has failed, unless they worked."""
        for challenges in self._all_challenges:
            if challenges is not self.challenges and self._transcript.is_past_jump_hosts:
                challenges.cache_password()
            elif challenges.has_sent:
                challenges.forget_password()

    def close(self) -> None:
        self.server_text.stop_showing()
        for challenges in self._all_challenges:
            challenges.close()

    @property
    def _all_challenges(self) -> list[AuthChallenges]:
        return [*self._jumps.values(), self.challenges]

    @property
    def _passwords(self) -> dict[object, Secret]:
        return self._prompter.credentials.passwords

    def _show(self, text: str) -> None:
        self.is_repeatable = False
        self._prompter.tell(self._name, Message(N_("The login is waiting: {text}"), text=text))

    def _owner(self, account: str | None) -> tuple[HostConfig, AuthChallenges] | None:
        """The host that asks, if that is certain. Only then may it get a cached password."""
        config, has_reached_host = self._config, self._transcript.fingerprint
        if not (config.via or config.proxy_command):
            return config, self.challenges
        hosts = {config: self.challenges} if has_reached_host else self._jumps
        named = [pair for pair in hosts.items() if _account_in_prompts(pair[0]) == account]
        return named[0] if len(named) == 1 else None

    async def _challenge(
        self, config: HostConfig, challenges: AuthChallenges, prompts: tuple[Prompt, ...]
    ) -> Secret:
        is_password = asks_for_the_password(prompts)
        self.is_repeatable &= is_password
        if is_password:  # sshd puts PAM's messages in front of the prompt
            self.server_text.add(prompts[0].text.strip().rpartition("\n")[0])
        is_cached = is_password and not challenges.has_sent and config.account in self._passwords
        if challenges.can_ask or is_cached:
            self.server_text.show_soon(message_before_password(prompts))
            instructions = self.server_text.take_unshown()
            if answers := await challenges.answer(prompts, instructions):
                return answers[0]
        if challenges.was_declined:
            code = ErrorCode.LOGIN_CANCELLED
        else:
            code = ErrorCode.ANSWER_REFUSED if challenges.has_sent else ErrorCode.NOBODY_TO_ASK
        where = {} if config is self._config else {"jump_host": config.alias}
        raise GputuiError(code, user=config.user, **where)

    async def _ask_plainly(self, prompt: Prompt) -> Secret:
        user, self.is_repeatable = self._config.user, False
        if not self._can_ask:
            raise GputuiError(ErrorCode.NOBODY_TO_ASK, user=user)
        if len(self._asked) >= MAX_QUESTIONS:
            raise GputuiError(ErrorCode.ANSWER_REFUSED, user=user)
        self._asked.append(prompt.text)
        instructions = self.server_text.take_unshown()
        question = LoginQuestion(self._name, user, prompts=(prompt,), instructions=instructions)
        if not (answers := await self._prompter.answer(question)) or not answers[0].text:
            raise GputuiError(ErrorCode.LOGIN_CANCELLED, user=user)
        return answers[0]

    async def _trust(self, address: str, algorithm: str, fingerprint: str) -> Secret:
        host = self._name if fingerprint == self._transcript.fingerprint else address
        question = NewHostKey(host, address, algorithm, fingerprint)
        if self._config.batch or not await self._prompter.trust_host_key(question):
            raise GputuiError(ErrorCode.HOST_KEY_UNKNOWN, fingerprint=fingerprint)
        return Secret("yes")

    async def _passphrase(self, path: str) -> Secret:
        """An empty one makes ssh go on to the next key."""
        key, is_retry = ("passphrase", path), path in self._passphrases
        # With an older ssh a server could send this very prompt, so only the user may answer it.
        self.is_repeatable &= self._marks_prompts
        if is_retry:
            self._passwords.pop(key, None)
        if not (known := self._marks_prompts and self._passwords.get(key)) and self._can_ask:
            question = LoginQuestion(self._name, self._config.user, path, is_retry=is_retry)
            shared = self._prompter.credentials.password_questions
            answers = await shared.result(key, partial(self._prompter.answer, question))
            known = answers[0] if answers else None
        if known and known.text:
            self._passphrases[path] = known
            return known
        self._passphrases.pop(path, None)
        return Secret("")


def _account_in_prompts(config: HostConfig) -> str:
    return f"{config.user}@{config.host_key_alias or config.hostname}"
