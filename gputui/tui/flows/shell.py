"""Hands the terminal to a shell. The hosts are still watched, and transfers go on."""

import asyncio
import contextlib
import os
import shlex
import shutil
import signal
import sys
import threading
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence

from textual.app import SuspendNotSupported

from gputui.i18n.text import N_, _, printable
from gputui.model.errors import GputuiError
from gputui.present import errors
from gputui.session import shell_command
from gputui.session.file_manager import refuse_if_read_only
from gputui.session.session import Session
from gputui.session.shell_command import ShellEnvironment
from gputui.ssh.system.program import readable_by_ssh
from gputui.transfer.types.request import Location
from gputui.tui.base.keys import Key
from gputui.tui.base.selection import Selection
from gputui.tui.dialogs.confirm import DialogPrompter
from gputui.tui.dialogs.modal import Paragraph

SHELL = Key(
    "shell",
    "s",
    "app.shell",
    N_("Open a shell there, set to this GPU"),
    N_("shell"),
    live_only=True,
)
_SSH_FAILED = 255
_HANG_UP = getattr(signal, "SIGHUP", signal.SIGTERM)  # an interactive shell ignores SIGTERM
_TOO_SHORT_TO_READ_S = 2.0


class ShellFlow:
    """Opens a shell on the selected host, with the selected GPU in its environment."""

    def __init__(self, session: Session, prompter: DialogPrompter) -> None:
        self._prompter = prompter
        self._session = session
        self._is_open = False

    async def open(self, selection: Selection) -> None:
        await self._once(selection.host, lambda: self._open(selection.host, selection.gpu_index))

    async def open_in(self, folder: Location) -> None:
        """Opens a shell in a folder of a server, or of this machine."""
        if host := folder.host:
            await self._once(host, lambda: self._open(host, None, folder.path))
        else:
            await self._once(_("this machine"), lambda: self._open_here(folder.path))

    async def _once(self, host: str, run: Callable[[], Awaitable[list[Paragraph]]]) -> None:
        if self._is_open:  # a key that is pressed twice arrives twice
            return
        self._is_open = True
        try:
            why_not = await run()
        except GputuiError as error:
            why_not = [Paragraph(errors.describe(error))]
        except SuspendNotSupported:
            why_not = [Paragraph(_("A shell needs a real terminal."))]
        if why_not:
            await self._prompter.ask(printable(host), why_not)
        self._is_open = False

    async def _open_here(self, folder: str) -> list[Paragraph]:
        await refuse_if_read_only(self._session, None)
        command = shell_command.local_command({})
        await self._run_in_terminal(_("this machine"), ShellEnvironment(), *command, cwd=folder)
        return []

    async def _open(
        self, host: str, gpu_index: int | None, folder: str | None = None
    ) -> list[Paragraph]:
        """Runs the shell until it ends, or returns why it cannot be opened."""
        fleet = self._session.fleet
        await self._session.executor.refuse_if_read_only(host)
        env = shell_command.environment_for(fleet.states[host].sample, gpu_index)
        if self._session.is_simulated:
            return [Paragraph(_("Simulated hosts have no shell.")), *_export_lines(env)]
        if fleet.hosts[host].link.is_local:
            await self._run_in_terminal(host, env, *shell_command.local_command(env.variables))
            return []
        if not (ssh := shutil.which("ssh")):
            return [_how_to_get_ssh(), *_export_lines(env)]
        login = fleet.hosts[host].link.login
        sharing = [f"-o{setting}" for setting in login.shell_settings] if login else []
        target, given = self._session.ssh.for_host(host)
        with readable_by_ssh(given) as options:
            words = shell_command.ssh_arguments(target, options, env.variables, folder)
            await self._run_in_terminal(host, env, ssh, *sharing, *words)
        return []

    async def _run_in_terminal(
        self, host: str, env: ShellEnvironment, *command: str, cwd: str | None = None
    ) -> None:
        # The batch stops all drawing, which would fill the suspended app's short output queue.
        app = self._prompter.app
        with app.batch_update(), app.suspend(), _leaving_ctrl_c_to_the_shell():
            greeting = _("A shell on {host}. Type exit to go back to gputui.")
            lines = [greeting.format(host=printable(host)), env.note]
            lines += [printable(f"  {name}={value}") for name, value in env.variables.items()]
            _print(*lines)
            if not await _run(command, cwd):
                _print(_("Press Enter to go back to gputui."))
                await _enter_pressed()


def _export_lines(env: ShellEnvironment) -> list[Paragraph]:
    lines = [f"export {name}={shlex.quote(value)}" for name, value in env.variables.items()]
    return [Paragraph(_("In a shell there, this selects the GPU:"), lines)] if lines else []


def _how_to_get_ssh() -> Paragraph:
    if sys.platform == "win32":
        advice = _("A shell needs the ssh program. Run this in PowerShell as an administrator:")
        return Paragraph(advice, ["Add-WindowsCapability -Online -Name OpenSSH.Client~~~~0.0.1.0"])
    advice = _("A shell needs the ssh program. Install OpenSSH's client, for instance with:")
    return Paragraph(advice, ["sudo apt install openssh-client"])


def _print(*lines: str) -> None:
    with contextlib.suppress(OSError):  # an error here would keep the app from coming back
        print(*filter(None, lines), sep="\n", flush=True)


@contextlib.contextmanager
def _leaving_ctrl_c_to_the_shell() -> Iterator[None]:
    # A handler that does nothing is used, because ssh would inherit SIG_IGN.
    before = signal.signal(signal.SIGINT, lambda number, frame: None)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)


async def _run(command: Sequence[str], cwd: str | None) -> bool:
    """Runs a command in the terminal. Returns False if it failed, and so has left a message."""
    began_at = time.monotonic()
    try:
        process = await asyncio.create_subprocess_exec(*command, cwd=cwd)
    except OSError as error:
        _print(printable(f"{error.filename or command[0]}: {error.strerror}"))
        return False
    try:
        status = await process.wait()
    finally:
        if process.returncode is None:  # gputui itself is being ended
            process.send_signal(_HANG_UP)
    # A shell exits with the status of its last command, so an error alone means little.
    quickly = time.monotonic() - began_at < _TOO_SHORT_TO_READ_S
    return not (status == _SSH_FAILED or (status > 0 and quickly))


async def _enter_pressed() -> None:
    loop, pressed = asyncio.get_running_loop(), asyncio.Event()

    def wait() -> None:
        with contextlib.suppress(OSError):
            os.read(0, 1024)
        with contextlib.suppress(RuntimeError):  # the loop has closed meanwhile
            loop.call_soon_threadsafe(pressed.set)

    threading.Thread(target=wait, daemon=True).start()  # so that gputui can end without it
    await pressed.wait()
