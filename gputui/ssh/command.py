"""One command for a host."""

import shlex
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field, replace


@dataclass(frozen=True, slots=True)
class Secret:
    """A password, a passphrase or a code. No log or traceback shows it, as its repr is empty."""

    text: str = field(repr=False)

    @property
    def encodable(self) -> str:
        """The text with undecodable bytes replaced.

        An SSH library would otherwise raise an error that quotes the whole secret.
        """
        return self.text.encode(errors="replace").decode()


AskPassword = Callable[[], Awaitable[Secret]]


@dataclass(frozen=True, slots=True)
class Command:
    """A program to run, with its arguments, environment and input."""

    argv: tuple[str, ...]
    env: tuple[tuple[str, str], ...] = ()
    unset: tuple[str, ...] = ()  # environment variables to remove
    extra_path: str | None = None  # a folder to add to PATH
    stdin_lines: tuple[str, ...] = ()
    timeout_s: float = 15.0
    sudo: bool = False
    as_uid: int = 0  # the user that sudo runs it as

    def shell_line(self, sudo: Sequence[str] = ("sudo",)) -> str:
        """The line that the user is shown. `sh` gets the same line, except for sudo's options."""
        if not self.stdin_lines:
            return self.invocation(sudo)
        return f"printf '%s\\n' {shlex.join(self.stdin_lines)} | {self.invocation(sudo)}"

    @property
    def shown_line(self) -> str:
        """The line for a Plan. It differs only if it would show a secret of another process."""
        return self.shell_line()

    @property
    def logged_line(self) -> str:
        """The line for the audit log, which masks it."""
        return self.shell_line()

    @property
    def brief(self) -> str:
        """The line without the text of any script, short enough for a message."""
        argv = tuple("..." if "\n" in word else word for word in self.argv)
        return replace(self, argv=argv).shell_line()

    def invocation(self, sudo: Sequence[str]) -> str:
        """The line without its input. `sudo` is the words that start sudo, if it is needed."""
        words = [f'PATH="$PATH":{shlex.quote(self.extra_path)}'] if self.extra_path else []
        variables = [f"{name}={shlex.quote(value)}" for name, value in self.env]
        if self.sudo:
            # sudo drops the environment. It gets no `sh -c`, so that rules for one command match.
            user = [f"-u '#{self.as_uid}'"] if self.as_uid else []
            words += [*sudo, *user, *(["env", *variables] if variables else [])]
        else:
            unset = ["env", *(f"-u {name}" for name in self.unset)] if self.unset else []
            words += [*variables, *unset]
        return " ".join([*words, shlex.join(self.argv)])


@dataclass(frozen=True, slots=True)
class CommandResult:
    exit_status: int
    output: str  # stdout and stderr

    @property
    def last_line(self) -> str:
        lines = self.output.strip().splitlines()
        return lines[-1][:300] if lines else f"exit status {self.exit_status}"
