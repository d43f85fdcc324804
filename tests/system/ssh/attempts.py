"""Attempts to log in: by gputui, by a worker's code without its process, and by the real ssh."""

import asyncio
import contextlib
import io
import subprocess
from unittest import mock

from gputui.cli.main import main
from gputui.model.errors import GputuiError
from gputui.present.errors import describe
from gputui.transfer.worker.login import log_in


async def login_error(lab):
    """The error message for a login to lab9, or an empty string if it succeeded."""
    link = lab.link()
    try:
        await link.route()
    except GputuiError as error:
        return describe(error)
    await link.close()
    return ""


def run_here(lab, *arguments):
    """Like `lab.gputui`, but in this process, which saves the half second that imports take."""
    stdout, stderr = io.StringIO(), io.StringIO()
    no_terminal = mock.patch("sys.stdin", io.StringIO())
    with no_terminal, contextlib.redirect_stdout(stdout), contextlib.redirect_stderr(stderr):
        status = main([*map(str, arguments), *map(str, lab.flags)])
    return subprocess.CompletedProcess(arguments, status, stdout.getvalue(), stderr.getvalue())


def ssh_gets_in(lab):
    command = ["ssh", "-F", lab.config, "-oBatchMode=yes", "-oUpdateHostKeys=no", "lab9", ":"]
    return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True).returncode == 0


async def log_in_as_worker(route):
    """Returns the closed transport, which still tells what was agreed."""
    loop = asyncio.get_running_loop()

    def ask(hop, data):
        return asyncio.run_coroutine_threadsafe(route.sign(hop, data), loop).result()

    transport = await asyncio.to_thread(log_in, route.claim_login(), ask)
    assert transport.is_authenticated()
    transport.close()
    return transport
