"""Follows one ssh from its start until it has logged in or failed."""

import asyncio
import contextlib
import logging

from gputui.model.errors import ErrorCode, GputuiError
from gputui.ssh.auth import timeouts
from gputui.ssh.auth.retries import LoginRetries
from gputui.ssh.command import Secret
from gputui.ssh.config.resolver import HostConfig
from gputui.ssh.system import askpass, diagnosis
from gputui.ssh.system.process import SshProcess
from gputui.ssh.system.questions import Questions
from gputui.ssh.system.transcript import Transcript

_log = logging.getLogger(__name__)


class Attempt:
    """It has the time-outs of our own login, which pause while the user is asked."""

    _process: SshProcess

    def __init__(
        self,
        config: HostConfig,
        transcript: Transcript,
        questions: Questions,
        retries: LoginRetries,
    ) -> None:
        self._config = config
        self._transcript = transcript
        self._questions = questions
        self._retries = retries
        self._deadline = asyncio.timeout(None)
        self._is_asking = self._has_asked = False
        self._stopped_by: GputuiError | None = None

    async def run(self, command: list[str], variables: dict[str, str]) -> SshProcess:
        transcript = self._transcript
        with contextlib.ExitStack() as on_failure:
            try:
                async with self._deadline, askpass.serving(self._ask) as for_askpass:
                    variables = variables | for_askpass
                    self._process = await SshProcess.start(command, transcript, variables)
                    on_failure.callback(self._process.close)
                    await self._process.wait_until(self._is_decided)
            except TimeoutError:
                raise self._timed_out() from None
            if transcript.is_logged_in and not transcript.says_host_key_changed:
                on_failure.pop_all()
                return self._process
        _log.info("%s: ssh said: %s", self._config.alias, transcript.said())
        raise self._failure()

    def _is_decided(self) -> bool:
        """Takes note of what ssh has printed since the last call."""
        self._questions.server_text.show_soon("\n".join(self._transcript.news()))
        self._extend_deadline()
        # The ssh for a jump host may be set to go on after its warning of a changed key.
        return self._transcript.is_logged_in or self._transcript.says_host_key_changed

    async def _ask(self, prompt: str, hint: str) -> Secret | None:
        self._is_asking = self._has_asked = True
        self._extend_deadline()
        try:
            return await self._questions.answer(prompt, hint)
        except GputuiError as error:
            self._stopped_by = error
            self._process.close()
            return None
        finally:
            self._is_asking = False
            self._extend_deadline()

    def _extend_deadline(self) -> None:
        config, transcript = self._config, self._transcript
        # ssh applies ConnectTimeout by itself.
        if transcript.fingerprint or self._has_asked or config.connect_timeout_s:
            seconds = max(timeouts.STEP_S, config.connect_timeout_s)
        elif config.via or config.proxy_command or transcript.has_connected:
            seconds = max(map(timeouts.handshake_s, config.chain))
        else:
            seconds = timeouts.TCP_CONNECT_S * config.connection_attempts
        with contextlib.suppress(RuntimeError):  # it has expired, or the attempt has ended
            now = asyncio.get_running_loop().time()
            self._deadline.reschedule(None if self._is_asking else now + seconds)

    def _timed_out(self) -> GputuiError:
        config = self._config
        if self._questions.has_sent:
            self._questions.forget()
            return GputuiError(ErrorCode.ANSWER_REFUSED, user=config.user, hung_up=True)
        error = GputuiError(ErrorCode.CONNECT_TIMEOUT, address=f"{config.hostname}:{config.port}")
        if self._transcript.server_methods:
            error.retry_after_s = self._retries.wait_after_hangup(config.account)
        return error

    def _failure(self) -> GputuiError:
        questions, challenges = self._questions, self._questions.challenges
        questions.forget()
        if self._stopped_by:
            return self._stopped_by
        can_ask = challenges.can_ask or challenges.is_by_key_alone
        error = diagnosis.of_login(
            self._transcript, self._config, has_sent=questions.has_sent, can_ask=can_ask
        )
        if in_prompts := str(questions.server_text):
            error.details.setdefault("server_text", in_prompts)
        is_by_key = error.code is ErrorCode.LOGIN_REFUSED
        return self._retries.key_refused(self._config.account, error) if is_by_key else error
