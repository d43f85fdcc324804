"""What the system's ssh asks and prints, in the forms that no test server can bring about."""

import asyncio
import socket
from dataclasses import replace

import pytest

from gputui.model.errors import ErrorCode, GputuiError
from gputui.present.errors import describe
from gputui.ssh.command import Secret
from gputui.ssh.config.resolver import HostConfig
from gputui.ssh.config.target import SshOptions, SshTarget
from gputui.ssh.system import askpass, askpass_client, diagnosis
from gputui.ssh.system.program import Request, Ssh
from gputui.ssh.system.questions import Questions
from gputui.ssh.system.transcript import Transcript
from tests.rig.logins import User

HOST = HostConfig("lab9", 22, "me", alias="lab9")
BEHIND_A_GATE = replace(HOST, via=HostConfig("gate", 22, "me", alias="gate"))
REACHED = (
    b"debug1: Authenticating to lab9:22 as 'me'\r\n"
    b"debug1: Server host key: ssh-ed25519 SHA256:real\r\n"
    b"debug1: SSH2_MSG_SERVICE_ACCEPT received\r\n"
)
OFFERED = b"debug1: Authentications that can continue: publickey,gssapi-with-mic\r\n"


def transcript_of(*parts):
    transcript = Transcript()
    for part in parts:
        transcript.add(part)
    return transcript


def questions_for(user, config=HOST, log=REACHED, marks_prompts=True):
    return Questions("lab9", config, user, transcript_of(log), marks_prompts=marks_prompts)


def test_a_banner_cannot_pass_for_the_host_key():
    banner = b"debug1: Server host key: ssh-ed25519 SHA256:fake\r\n"
    banner += b"REMOTE HOST IDENTIFICATION HAS CHANGED\nOffending key\n"
    transcript = transcript_of(REACHED, banner)
    assert (transcript.fingerprint, transcript.says_host_key_changed) == ("SHA256:real", False)


def test_a_log_entry_of_several_lines_is_not_taken_for_words_to_the_user():
    entry = b"debug1: Unspecified GSS failure.\nNo Kerberos credentials available\n\n\r\n"
    assert transcript_of(REACHED, entry, b"Welcome\n").said() == ["Welcome"]


def test_a_server_that_floods_stderr_costs_little_memory():
    transcript = transcript_of(REACHED, *[b"spam\n" * 100_000] * 20)
    assert (transcript.fingerprint, len(transcript.said()) < 30_000) == ("SHA256:real", True)


@pytest.mark.parametrize(
    "line",
    [
        b'Authenticated to lab9 ([10.0.0.9]:22) using "publickey".',
        b"debug1: Authentication succeeded (publickey).",
    ],
    ids=["new", "before 8.7"],
)
def test_the_method_is_read_from_old_and_new_releases(line):
    assert transcript_of(REACHED, line + b"\r\n").methods_used == ("publickey",)


@pytest.mark.parametrize(
    ("stderr", "code", "words"),
    [
        (b"ssh: Could not resolve hostname lab9: No such host\r\n", "unknown-host", "'lab9'"),
        (b"ssh: connect to host lab9 port 22: No route to host\r\n", "no-route", "No route"),
        (b"bind 10.9.9.9: Cannot assign requested address\r\n", "ssh-failed", "10.9.9.9"),
        (b"/c: line 3: Bad configuration option: revokedkey\r\n", "config-invalid", "revokedkey"),
        (
            REACHED + OFFERED + b'sign_and_send_pubkey: signing failed for ED25519-SK "k": device '
            b"not found\r\nme@lab9: Permission denied (publickey).\r\n",
            "login-refused",
            "device not found",
        ),
    ],
)
def test_a_failure_has_its_code_and_the_words_of_ssh(stderr, code, words):
    error = diagnosis.of_login(transcript_of(stderr), HOST, has_sent=False, can_ask=True)
    assert (error.code, words in describe(error)) == (code, True)


@pytest.mark.parametrize("version", [(8, 1), (9, 2), (10, 0)])
def test_an_old_ssh_gets_no_setting_that_it_lacks(version):
    command = Ssh("ssh", version, SshTarget("lab9"), SshOptions()).command(Request.to_run("true"))
    assert ("-oStdinNull=no" in command) == (version > (8, 1))
    assert ("-oChannelTimeout=none" in command) == (version > (9, 2))


async def test_a_pin_is_asked_each_time_and_allows_no_extra_connection():
    user = User("1234", "1234")
    for _ in range(2):
        questions = questions_for(user)
        assert await questions.answer("Enter PIN for 'token': ", "") == Secret("1234")
        questions.remember()
        assert not questions.is_repeatable
    assert len(user.questions) == 2


async def test_a_request_for_a_touch_is_shown():
    user, told = User(), []
    user.tell = lambda host, news: told.append(news.values["text"])
    questions = questions_for(user)
    await questions.answer("Confirm user presence for key ED25519-SK", "none")
    assert (told, questions.is_repeatable) == (["Confirm user presence for key ED25519-SK"], False)


@pytest.mark.parametrize(
    ("config", "log", "marks_prompts", "prompt"),
    [
        (HOST, REACHED, False, "Enter passphrase for key '/k': "),
        (HOST, REACHED, True, "(me@lab9) Enter passphrase for key '/k': "),
        (BEHIND_A_GATE, b"", True, "me@gate's password: "),
        (BEHIND_A_GATE, REACHED, True, "(me@gate) Password: "),
    ],
    ids=["old ssh", "marked as the server's", "jump host", "jump host that forges the log"],
)
async def test_no_server_gets_a_cached_secret_that_is_not_its_own(
    config, log, marks_prompts, prompt
):
    user = User("typed")
    for key in (config.account, ("passphrase", "/k")):
        user.credentials.passwords[key] = Secret("cached")
    questions = questions_for(user, config, log, marks_prompts)
    assert await questions.answer(prompt, "") == Secret("typed")


async def test_an_empty_pin_is_never_sent():
    with pytest.raises(GputuiError) as raised:
        await questions_for(User("")).answer("Enter PIN for 'token': ", "")
    assert raised.value.code is ErrorCode.LOGIN_CANCELLED


@pytest.mark.parametrize("has_token", [True, False])
async def test_only_a_client_with_the_token_gets_an_answer(has_token):
    async def ask(prompt, hint):
        return Secret("secret")

    async with askpass.serving(ask) as variables:
        port, token = variables[askpass_client.VARIABLE].split()
        reader, writer = await asyncio.open_connection("127.0.0.1", port, family=socket.AF_INET)
        writer.write(f"{token if has_token else 'guess'}\0\0Password: \0".encode())
        assert await reader.read() == (b"secret\n" if has_token else b"")
        writer.close()
