"""Answers the challenges of one login: from the cache if possible, or else by asking the user."""

import asyncio
import re
from collections import Counter
from collections.abc import Callable, Coroutine, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import asyncssh

from gputui.ssh.auth.prompter import LoginQuestion, Prompt, Prompter
from gputui.ssh.command import Secret
from gputui.ssh.config.resolver import HostConfig

Answer = TypeVar("Answer")

MAX_QUESTIONS = 12
_PASSPHRASE_TRIES = 3
_PASSWORD = re.compile("password|密码|口令", re.I)
_ONE_TIME = re.compile(
    r"one.?time|otp|oath|token|code|verif|factor|2fa|mfa|\bpin\b|\bnew\b|current|动态|验证|一次|新|当前",
    re.I,
)


def asks_for_the_password(prompts: Sequence[Prompt]) -> bool:
    """Whether the server surely asks for the account's password.

    Anything doubtful counts as a one-time code, which is never cached or sent again.
    """
    if len(prompts) != 1 or prompts[0].echo:
        return False
    text = re.sub(r"\S+@\S+", "", prompts[0].text)  # an account's name may hold any word
    return bool(_PASSWORD.search(text)) and not _ONE_TIME.search(text)


def message_before_password(prompts: Sequence[Prompt]) -> str:
    """What PAM has to tell, which sshd puts in front of its prompt for the password."""
    return prompts[0].text.strip().rpartition("\n")[0] if asks_for_the_password(prompts) else ""


class AuthChallenges:
    """The questions and answers of one login.

    It outlasts a connection, because sshd hangs up after two minutes and the user may be away.
    A question is identified by its prompts, and the password by the empty tuple.
    """

    def __init__(self, name: str, config: HostConfig, prompter: Prompter) -> None:
        self.is_by_key_alone = prompter.credentials.retries.is_by_key_alone(config.account)
        self.can_ask = prompter.can_ask and not (config.batch or self.is_by_key_alone)
        self.password: Secret | None = None  # the last one sent
        self.was_declined = False
        # It is told when we start and stop waiting for the user, so that the time-out can pause.
        self.on_waiting: Callable[..., None] = lambda is_waiting: None
        self.name, self.prompter = name, prompter
        self._credentials = prompter.credentials
        self._base_question = LoginQuestion(name, config.user)
        self._account = config.account
        self._max_tries = config.password_tries
        self._sent: set[tuple[Prompt, ...]] = set()
        self._asked: Counter[tuple[Prompt, ...]] = Counter()
        self._unsent: dict[tuple[Prompt, ...], Sequence[Secret]] = {}  # answers not yet sent
        self._open_question: asyncio.Task[Any] | None = None

    @property
    def has_sent(self) -> bool:
        return bool(self._sent)

    def may_start_round(self) -> bool:
        """Whether to start another round of questions.

        This is decided first, because the server counts an abandoned round as a failed login.
        """
        has_tries = max(self._asked.values(), default=0) < self._max_tries
        return self.can_ask and has_tries and not self.was_declined

    def next_factor(self) -> None:
        """Resets the count of tries, after the server has accepted one factor of several."""
        self._asked.clear()

    async def answer(
        self, prompts: tuple[Prompt, ...] = (), instructions: str = ""
    ) -> Sequence[Secret] | None:
        """The answers to the prompts, or with no prompts the password. None to give up.

        A question that comes a second time means that the first answer was refused.
        """
        is_password = not prompts or asks_for_the_password(prompts)
        prompts = () if is_password else prompts
        again = prompts in self._sent
        if is_password and not again and (known := self._credentials.passwords.get(self._account)):
            self._unsent[prompts] = [known]
        elif is_password:
            self._credentials.passwords.pop(self._account, None)
        if prompts not in self._unsent:
            self._asked[prompts] += 1
            if self._asked[prompts] > self._max_tries or self._asked.total() > MAX_QUESTIONS:
                return None
            question = replace(
                self._base_question, prompts=prompts, instructions=instructions, is_retry=again
            )
            await self._wait_for(self._ask(question))
        if answers := self._unsent.pop(prompts, None):
            self._sent.add(prompts)
            self.password = answers[0] if is_password else self.password
        return answers

    async def _ask(self, question: LoginQuestion) -> bool:
        ask = partial(self.prompter.answer, question)
        # A jump host may be watched too, and then wants its password twice at once.
        shared = self._credentials.password_questions
        answers = await (ask() if question.prompts else shared.result(self._account, ask))
        # An empty password is most likely an accident, and would count as a failed login.
        if answers and (question.prompts or answers[0].text):
            self._unsent[question.prompts] = answers
        else:
            self.was_declined = True
        return not self.was_declined

    async def unlock(self, path: str, contents: bytes) -> asyncssh.SSHKey | None:
        """Decrypts a key file with a passphrase from the user. None if they give no right one."""

        async def ask() -> asyncssh.SSHKey | None:
            for count in range(_PASSPHRASE_TRIES):
                question = replace(self._base_question, key_path=path, is_retry=bool(count))
                if not (answers := await self.prompter.answer(question)) or not answers[0].text:
                    break
                if key := await asyncio.to_thread(_decrypt, contents, answers[0]):
                    return self._credentials.unlocked_keys.setdefault(contents, key)
            return None

        if contents in self._credentials.unlocked_keys or not self.can_ask:
            return self._credentials.unlocked_keys.get(contents)
        return await self._wait_for(self._credentials.passphrase_questions.result(contents, ask))

    async def _wait_for(self, asking: Coroutine[Any, Any, Answer]) -> Answer:
        self._open_question = task = asyncio.create_task(asking)
        self.on_waiting(is_waiting=True)
        answer = await asyncio.shield(task)
        self._open_question = None
        self.on_waiting(is_waiting=False)
        return answer

    async def late_answer(self) -> bool | None:
        """Waits for the question that was open when the connection ended.

        Returns whether the user answered it, or None if no question was open.
        """
        task, self._open_question = self._open_question, None
        return bool(await task) if task else None

    def cache_password(self) -> None:
        if self.password:
            self._credentials.passwords[self._account] = self.password

    def forget_password(self) -> None:
        self._credentials.passwords.pop(self._account, None)

    def start_over(self) -> None:
        """Prepares for a new connection, on which the password must be sent again."""
        if self.password and () not in self._unsent:
            self._unsent[()] = [self.password]
        self._sent.clear()
        self._asked.clear()

    def close(self) -> None:
        if self._open_question:
            self._open_question.cancel()


def _decrypt(contents: bytes, passphrase: Secret) -> asyncssh.SSHKey | None:
    try:
        return asyncssh.import_private_key(
            contents,
            passphrase.text.encode(errors="surrogateescape"),
            unsafe_skip_rsa_key_validation=True,
        )
    except ValueError:
        return None
