"""Talking to the user outside the app. Only data goes to stdout."""

import asyncio
import contextlib
import os
import sys
import threading

from gputui.ssh.prompter import NewHostKey
from gputui.text import _
from gputui.wording import prompts


def say(line: str = "") -> None:
    print(line, file=sys.stderr, flush=True)


def complain(line: str) -> None:
    say(f"gputui: {line}")


def can_ask() -> bool:
    return sys.stdin is not None and sys.stdin.isatty() and sys.stderr.isatty()


async def confirm(question: str) -> bool:
    print(_("{question} [y/N] ").format(question=question), end="", file=sys.stderr, flush=True)
    loop = asyncio.get_running_loop()
    answers: asyncio.Queue[bytes] = asyncio.Queue()

    def read() -> None:
        answer = b""
        with contextlib.suppress(OSError):
            answer = os.read(sys.stdin.fileno(), 1024)
        loop.call_soon_threadsafe(answers.put_nowait, answer)

    # A daemon thread, so that Ctrl+C need not wait for Enter.
    threading.Thread(target=read, daemon=True).start()
    return (await answers.get()).strip().lower() in (b"y", b"yes")


class TerminalPrompter:
    def __init__(self) -> None:
        self._one_at_a_time = asyncio.Lock()

    async def trust_host_key(self, question: NewHostKey) -> bool:
        if not can_ask():
            return False
        title, fingerprint, advice = prompts.host_key_question(question)
        async with self._one_at_a_time:
            say(f"{advice}\n  {fingerprint}")
            return await confirm(title)
