"""Starts an ssh that logs in, and answers its questions."""

import contextlib
import math
import os
from dataclasses import dataclass

from gputui.ssh.auth import login, timeouts
from gputui.ssh.auth.prompter import Prompter
from gputui.ssh.command import Secret
from gputui.ssh.config.resolver import HostConfig
from gputui.ssh.system.attempt import Attempt
from gputui.ssh.system.process import SshProcess
from gputui.ssh.system.program import Request, Ssh
from gputui.ssh.system.questions import MARKS_PROMPTS_SINCE, Questions
from gputui.ssh.system.transcript import Transcript

_FORCES_ASKPASS_SINCE = 8, 4


@dataclass(frozen=True, slots=True)
class Dialed:
    """An ssh that has logged in, and what its login has shown."""

    process: SshProcess
    password: Secret | None
    is_repeatable: bool  # without the user: it needed no code, PIN, touch or approval


@dataclass(frozen=True, slots=True)
class Dialer:
    """All that is needed to log in to one host."""

    name: str  # as the user typed it
    config: HostConfig
    prompter: Prompter
    ssh: Ssh
    settings: tuple[str, ...] = ()  # more values for -o

    async def dial(self, request: Request, *settings: str) -> Dialed:
        """Makes one login. `settings` are more values for -o."""
        config, credentials = self.config, self.prompter.credentials
        credentials.retries.check(config.account)
        has_proxy = config.via or config.proxy_command
        transcript = Transcript(f"{config.hostname}:{config.port} " if has_proxy else "")
        marks_prompts = self.ssh.version >= MARKS_PROMPTS_SINCE
        questions = Questions(
            self.name, config, self.prompter, transcript, marks_prompts=marks_prompts
        )
        settings = (*settings, *self.settings, *_login_settings(config, questions))
        command = self.ssh.command(request, settings)
        # An older ssh uses askpass only if there is a display.
        needs_display = self.ssh.version < _FORCES_ASKPASS_SINCE and "DISPLAY" not in os.environ
        with contextlib.closing(questions):
            async with credentials.limiter.slot(login.gateway(config)):
                attempt = Attempt(config, transcript, questions, credentials.retries)
                process = await attempt.run(command, {"DISPLAY": ":0"} if needs_display else {})
        questions.remember()
        password, methods = questions.challenges.password, transcript.methods_used
        is_proxy_waiting = config.proxy_command and transcript.said_by_proxy()
        # A server that only tells, and asks nothing, may be waiting for a tap on a phone.
        is_server_waiting = "keyboard-interactive" in methods and not password
        may_need_user = transcript.used_a_token or is_proxy_waiting or is_server_waiting
        is_repeatable = questions.is_repeatable and not may_need_user
        credentials.retries.succeeded(config.account, methods if is_repeatable else ())
        return Dialed(process, password, is_repeatable)


def _login_settings(config: HostConfig, questions: Questions) -> list[str]:
    interval_s, count_max = timeouts.keepalive(config, is_patient=True)
    settings = [f"ServerAliveInterval={math.ceil(interval_s)}", f"ServerAliveCountMax={count_max}"]
    if ciphers := config.algorithms.fastest_ciphers_first:
        settings.append(f"Ciphers={','.join(ciphers)}")
    if config.new_host_key == "accept":  # with `no`, ssh would also accept a changed key
        settings.append("StrictHostKeyChecking=accept-new")
    if not questions.may_give_password:  # a question left open counts as a failed login
        settings += ["PasswordAuthentication=no", "KbdInteractiveAuthentication=no"]
    return settings
