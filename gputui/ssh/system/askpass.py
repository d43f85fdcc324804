"""Receives the questions of an ssh, which it asks through the program named by SSH_ASKPASS.

An answer travels over loopback and then through a pipe, so it is in no file and no command line.
"""

import asyncio
import contextlib
import os
import secrets
import shlex
import shutil
import sys
import sysconfig
from collections.abc import AsyncIterator, Awaitable, Callable

from gputui.ssh.command import Secret
from gputui.ssh.system import askpass_client, janitor
from gputui.ssh.system.transcript import unescaped

# Takes ssh's prompt and its SSH_ASKPASS_PROMPT. None stands for no answer.
Ask = Callable[[str, str], Awaitable[Secret | None]]


@contextlib.asynccontextmanager
async def serving(ask: Ask) -> AsyncIterator[dict[str, str]]:
    """Gives the environment variables with which an ssh brings its questions to `ask`."""
    token, tasks = secrets.token_hex(16), set()

    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        async def word() -> bytes:
            return (await reader.readuntil(b"\0"))[:-1]

        unreadable = OSError, EOFError, asyncio.LimitOverrunError
        with contextlib.closing(writer), contextlib.suppress(*unreadable):
            if secrets.compare_digest(await word(), token.encode()):  # any user can connect
                hint, prompt = unescaped(await word()), unescaped(await word())
                if answer := await ask(prompt, hint):
                    writer.write(answer.text.encode(errors="surrogateescape") + b"\n")

    server = await asyncio.start_server(
        lambda *ends: tasks.add(asyncio.create_task(serve(*ends))), "127.0.0.1", 0
    )
    try:
        yield {
            "SSH_ASKPASS": _program(),
            "SSH_ASKPASS_REQUIRE": "force",
            askpass_client.VARIABLE: f"{server.sockets[0].getsockname()[1]} {token}",
        }
    finally:
        server.close()
        for task in tasks:
            task.cancel()


def _program() -> str:
    """A script, or else `gputui` itself, which acts as the client when it finds the variable.

    On Windows a script would be a batch file, and cmd.exe would run commands in a server's prompt.
    """
    if sys.platform != "win32":
        script = janitor.folder() / "askpass"
        if not script.exists():  # not yet, or the system has removed it as an old temporary file
            command = shlex.join([sys.executable, "-IS", askpass_client.__file__])
            script.write_bytes(os.fsencode(f'#!/bin/sh\nexec {command} "$@"\n'))
            script.chmod(0o700)
        if os.access(script, os.X_OK):  # /tmp may be mounted with noexec
            return str(script)
    folders = os.path.dirname(os.path.abspath(sys.argv[0])), sysconfig.get_path("scripts")
    name = "gputui.exe" if sys.platform == "win32" else "gputui"
    beside = (os.path.join(folder, name) for folder in folders)
    return next(filter(os.path.isfile, beside), None) or shutil.which(name) or name
