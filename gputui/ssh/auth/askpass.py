"""Asks through the user's SSH_ASKPASS program, in the cases and in the words that ssh would."""

import contextlib
import os
import shutil
import subprocess

from gputui.i18n.text import printable
from gputui.ssh.auth.prompter import LoginQuestion, NewHostKey, Prompt
from gputui.ssh.child import Child
from gputui.ssh.command import Secret


def program() -> str | None:
    """The askpass program, if there is one and ssh would be allowed to use it."""
    required = os.environ.get("SSH_ASKPASS_REQUIRE", "").lower()
    has_display = os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
    if required == "force" or (has_display and required != "never"):
        return shutil.which(os.environ.get("SSH_ASKPASS", "ssh-askpass"))
    return None


def is_preferred() -> bool:
    """Whether it is to be used even where there is a terminal."""
    required = os.environ.get("SSH_ASKPASS_REQUIRE", "").lower()
    return required in ("force", "prefer") and program() is not None


def prompts_of(question: LoginQuestion) -> list[Prompt]:
    """The prompts as ssh words them. They are not translated, because programs look for them."""
    account = printable(f"{question.user}@{question.host}")
    if question.key_path:
        return [Prompt(f"Enter passphrase for key '{printable(question.key_path)}': ")]
    asked = [
        Prompt(f"({account}) " + "\n".join(map(printable, text.splitlines())), echo)
        for text, echo in question.prompts
    ]
    return asked or [Prompt(f"{account}'s password: ")]


def host_key_prompt(question: NewHostKey) -> str:
    return (
        f"The authenticity of host '{printable(question.address)}' can't be established.\n"
        f"{printable(question.algorithm)} key fingerprint is {question.fingerprint}.\n"
        "Are you sure you want to continue connecting (yes/no)? "
    )


async def answer(question: LoginQuestion) -> list[Secret] | None:
    answers = []
    for text, _ in prompts_of(question):
        if (typed := await _ask(text)) is None:
            return None
        answers.append(Secret(typed))
    return answers


async def trust_host_key(question: NewHostKey) -> bool:
    typed = await _ask(host_key_prompt(question)) or ""
    return typed.lower() == "yes" or typed == question.fingerprint


async def _ask(prompt: str) -> str | None:
    """The first line that the program prints, or None if it fails, as it does on Cancel."""
    try:
        child = Child([program() or "", prompt], stdin=subprocess.DEVNULL, stdout=subprocess.PIPE)
    except OSError:
        return None
    with contextlib.closing(await child.connect()):
        output, status = await child.stdout.read(), await child.wait()
    return None if status else os.fsdecode(b"".join(output.splitlines()[:1]))
