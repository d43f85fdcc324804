"""Running a command as root.

sudo reads a line of its input only when it wants a password; otherwise the command would get that
line. So the password is sent only after sudo's own prompt, and never before `sudo -n` has failed.
"""

import re
import shlex
from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple

from gputui.model.errors import ErrorCode, GputuiError
from gputui.ssh.channel import new_marker
from gputui.ssh.command import AskPassword, Command, CommandResult, Secret


class SudoReply(NamedTuple):
    """The input to send if sudo's prompt appears. The input is closed after it."""

    prompt: str
    secret: Secret


RunLine = Callable[[Command, str, SudoReply | None], Awaitable[CommandResult]]

_PASSWORD_CHECK_S = 60
_SUDO = ("env", "LC_ALL=C", "sudo")  # its messages are translated otherwise
_WANTS_PASSWORD = re.compile(
    r"^sudo(-rs)?: (a password|interactive authentication) is required", re.M
)
_REFUSED = re.compile(
    r"^.*(is not in the sudoers file|is not allowed to (execute|run sudo)|may not run sudo"
    r"|must have a tty to run sudo|I'm afraid I can't do that|sudo'?: No such file"
    r"|must be owned by uid 0|no new privileges).*$",
    re.M,
)


async def run(
    command: Command, run_line: RunLine, ask_password: AskPassword | None
) -> CommandResult:
    """Runs a command with sudo: first without a password, and then with one if sudo wants it."""
    result = _unless_refused(await run_line(command, command.shell_line((*_SUDO, "-n")), None))
    if result.exit_status != 1 or not _WANTS_PASSWORD.search(result.output):
        return result
    if ask_password is None:
        raise GputuiError(ErrorCode.SUDO_NEEDS_PASSWORD)
    password, prompt = await ask_password(), new_marker()
    sudo = (*_SUDO, "-S", "-k", "-p", prompt)
    # The password is checked by itself first. After a wrong one, sudo would take each line of the
    # command's input for another attempt, and its delay would count against the command's time-out.
    check, reply = Command((*sudo, "-v"), timeout_s=_PASSWORD_CHECK_S), password.text + "\n"
    try:
        checked = await run_line(check, check.shell_line(), SudoReply(prompt, Secret(reply)))
    except GputuiError:
        raise GputuiError(ErrorCode.SUDO_SILENT) from None
    if _unless_refused(checked).exit_status:
        raise GputuiError(ErrorCode.SUDO_WRONG_PASSWORD)
    reply += "".join(line + "\n" for line in command.stdin_lines)
    result = await run_line(command, command.invocation(sudo), SudoReply(prompt, Secret(reply)))
    if result.exit_status == 1 and prompt in result.output:  # asked again: a one-time password
        raise GputuiError(ErrorCode.SUDO_WRONG_PASSWORD)
    return _unless_refused(result)


def unattended(commands: Sequence[Command], password: Secret | None) -> tuple[str, list[str]]:
    """Lines for a shell to run later by itself: a check that must pass first, and the commands.

    The commands must ignore their input, where they find the password if sudo did not want it.
    printf is built into the shell, so the password is in no process's arguments.
    """
    if password is None:
        return "true", [command.invocation((*_SUDO, "-n")) for command in commands]
    reply, sudo = f"printf '%s\\n' {shlex.quote(password.text)}", (*_SUDO, "-S", "-k")
    lines = [f"{reply} | {command.invocation(sudo)}" for command in commands]
    return f"{reply} | {shlex.join(sudo)} -v", lines  # so a wrong password is tried only once


def _unless_refused(result: CommandResult) -> CommandResult:
    if result.exit_status and (refusal := _REFUSED.search(result.output)):
        raise GputuiError(ErrorCode.SUDO_REFUSED, detail=refusal[0].strip()[:200])
    return result
