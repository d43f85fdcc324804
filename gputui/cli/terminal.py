"""Talking to the user outside the app. Only data goes to stdout."""

import asyncio
import contextlib
import getpass
import logging
import os
import signal
import sys
import threading
import unicodedata
from collections.abc import Callable, Iterator

from gputui.cli.streams import say as say
from gputui.i18n.text import Message, _, printable
from gputui.model.errors import GputuiError
from gputui.present import errors
from gputui.ssh.auth import askpass
from gputui.ssh.auth.prompter import LoginQuestion, NewHostKey, Prompter
from gputui.ssh.command import Secret

# The process's own terminal, to read and to write, whatever its standard streams are.
OWN_TERMINAL = ("CONIN$", "CONOUT$") if sys.platform == "win32" else ("/dev/tty", "/dev/tty")


def complain(line: str, program: str = "gputui") -> None:
    """Prints an error on stderr, after the program's name."""
    logging.getLogger(__name__).info("%s", line)
    say(f"{program}: {line}")


def complain_of(host: str, error: GputuiError) -> None:
    """Prints a host's error."""
    complain(f"{printable(host)}: {errors.describe(error)}")


def can_ask() -> bool:
    """Whether there is a terminal on which to ask the user."""
    return sys.stdin is not None and sys.stdin.isatty() and sys.stderr.isatty()


def _has_own_terminal() -> bool:
    try:
        os.close(os.open(OWN_TERMINAL[0], os.O_RDWR))
    except OSError:
        return False
    return True


def _must_use_own_terminal() -> bool:
    """Whether the standard streams lead elsewhere, as in a pipe or under sshpass."""
    if can_ask():
        try:
            if sys.platform != "win32":
                os.tcgetpgrp(sys.stdin.fileno())  # it fails for any terminal but our own
            return False
        except OSError:
            pass
    return _has_own_terminal()


async def _in_background(read: Callable[[], str]) -> str:
    loop = asyncio.get_running_loop()
    answers: asyncio.Queue[str] = asyncio.Queue()

    def work() -> None:
        answer = ""
        try:
            with contextlib.suppress(OSError, EOFError):
                answer = read()
        except KeyboardInterrupt:  # Windows hands Ctrl+C to getpass as a key
            signal.raise_signal(signal.SIGINT)
            return
        loop.call_soon_threadsafe(answers.put_nowait, answer)

    # A daemon thread, so that Ctrl+C need not wait for Enter.
    threading.Thread(target=work, daemon=True).start()
    return await answers.get()


async def _read_line(descriptor: int) -> str:
    def read() -> str:
        # From a Windows console this gives UTF-8, and os.read would give its code page.
        with open(descriptor, "rb", buffering=0, closefd=False) as keyboard:
            typed = keyboard.read(1024) or b""
        return typed.decode(sys.getfilesystemencoding(), "surrogateescape")

    return (await _in_background(read)).rstrip("\r\n")


async def ask(prompt: str) -> str:
    print(prompt, end="", file=sys.stderr, flush=True)
    return await _read_line(sys.stdin.fileno())


async def confirm(question: str) -> bool:
    answer = await ask(_("{question} [y/N] ").format(question=question))
    return _is_yes(answer)


def _is_yes(answer: str) -> bool:
    """An input method for Chinese may type full-width letters."""
    return unicodedata.normalize("NFKC", answer).strip().lower() in ("y", "yes")


async def ask_secretly(prompt: str) -> Secret:
    """Asks without showing what is typed."""
    if sys.platform == "win32":
        return Secret(await _in_background(lambda: getpass.getpass(prompt)))
    try:
        with _without_echo(sys.stdin.fileno()):
            return Secret(await ask(prompt))
    finally:
        say()


@contextlib.contextmanager
def _without_echo(descriptor: int) -> Iterator[None]:
    """Not getpass, which in a thread would leave the echo off after Ctrl+C."""
    assert sys.platform != "win32"
    import termios

    before, silent = termios.tcgetattr(descriptor), termios.tcgetattr(descriptor)
    silent[3] &= ~termios.ECHO
    termios.tcsetattr(descriptor, termios.TCSAFLUSH, silent)
    try:
        yield
    finally:
        termios.tcsetattr(descriptor, termios.TCSANOW, before)


async def _ask_on_own_terminal(prompt: str, echo: bool) -> str:
    if sys.platform == "win32" and not echo:
        return (await ask_secretly(prompt)).text  # getpass always uses the console
    with (
        open(OWN_TERMINAL[0], "rb", buffering=0) as keyboard,
        open(OWN_TERMINAL[1], "w", errors="backslashreplace") as screen,
        contextlib.nullcontext() if echo else _without_echo(keyboard.fileno()),
    ):
        print(prompt, end="", file=screen, flush=True)
        typed = await _read_line(keyboard.fileno())
        print(end="" if echo else "\n", file=screen)
    return typed


class TerminalPrompter(Prompter):
    """Asks the questions of a login one at a time, wherever ssh would ask them.

    Away from the standard streams it also uses ssh's words, for which sshpass waits.
    """

    def __init__(self, *, suggest_key: bool = True) -> None:
        super().__init__()
        self._suggest_key = suggest_key
        self._one_at_a_time = asyncio.Lock()

    @property
    def can_ask(self) -> bool:
        return can_ask() or _has_own_terminal() or askpass.program() is not None

    @property
    def is_asking(self) -> bool:
        return self._one_at_a_time.locked()

    def suggest_installing_key(self, host: str) -> None:
        # Not in the middle of another host's question.
        if self._suggest_key and not self.is_asking:
            sentence = _("To log in without the password, run: gputui install-key {host}")
            say(sentence.format(host=printable(host)))

    def tell(self, host: str, news: Message | GputuiError) -> None:
        from gputui.present import prompts  # late: it loads the whole model, and `cp` needs none

        say(prompts.login_news(host, news))

    async def answer(self, question: LoginQuestion) -> list[Secret] | None:
        from gputui.present import prompts

        title, lines, fields = prompts.login_question(question)
        async with self._one_at_a_time:
            if _uses_askpass() or _must_use_own_terminal():
                for line in question.instructions.splitlines():
                    say(printable(line))
            if _uses_askpass():
                return await askpass.answer(question)
            if _must_use_own_terminal():
                asked = askpass.prompts_of(question)
                return [Secret(await _ask_on_own_terminal(*prompt)) for prompt in asked]
            say("\n".join([title, *(f"  {line}" for line in lines)]))
            return [
                Secret(await ask(f"  {text}: ")) if echo else await ask_secretly(f"  {text}: ")
                for text, echo in fields
            ]

    async def trust_host_key(self, question: NewHostKey) -> bool:
        if not self.can_ask:
            return False
        from gputui.present import prompts

        title, fingerprint, advice = prompts.host_key_question(question)
        async with self._one_at_a_time:
            if _uses_askpass():
                return await askpass.trust_host_key(question)
            if _must_use_own_terminal():
                typed = await _ask_on_own_terminal(askpass.host_key_prompt(question), echo=True)
                return _is_yes(typed)
            say(f"{advice}\n  {fingerprint}")
            return await confirm(title)


def _uses_askpass() -> bool:
    return askpass.is_preferred() or not (can_ask() or _has_own_terminal())
