"""Asks the user's ssh, with `ssh -G`, what their config says about a host."""

import contextlib
import os
import re
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from contextvars import ContextVar
from subprocess import DEVNULL, PIPE

from gputui.i18n.decoding import decode
from gputui.model.errors import ErrorCode, GputuiError
from gputui.ssh.config import parser
from gputui.ssh.config.parser import SshSettings, invalid_config
from gputui.ssh.config.target import SshOptions, SshTarget

TIMEOUT_S = 120  # a `Match exec` may wait for a sign-in in the browser
_POLL_S = 0.1
_LISTS_OF_FILES = ("userknownhostsfile", "globalknownhostsfile", "revokedhostkeys")
# ssh -G joins those with bare spaces, and a path may hold spaces of its own.
_BEFORE_A_PATH = re.compile(
    r" (?=[/~\\]|\.\.?[/\\]|[a-z]:[\\/]|%d|\$\{|__PROGRAMDATA__|nul(?: |$))", re.IGNORECASE
)
_WITH_TOKENS_REPLACED = ("userknownhostsfile", "controlpath")

_is_abandoned: ContextVar[threading.Event | None] = ContextVar("is_abandoned", default=None)


@contextlib.contextmanager
def ending_with_this_block() -> Iterator[None]:
    """Ends an ssh that a thread of this block still waits for, so that gputui can quit."""
    token = _is_abandoned.set(event := threading.Event())
    try:
        yield
    finally:
        event.set()
        _is_abandoned.reset(token)


def settings_of(ssh: str, target: SshTarget, options: SshOptions) -> SshSettings:
    command = [ssh, "-G"]
    for flag, value in (("-F", options.config_file), ("-l", target.user), ("-p", target.port)):
        if value is not None:
            command += [flag, os.path.expanduser(str(value))]
    for setting in options.settings:
        command += ["-o", setting]
    settings: SshSettings = {}
    for line in _output([*command, "--", target.host]).splitlines():
        keyword, _, value = line.partition(" ")
        if (keyword := keyword.lower()) in ("", "canonicalizehostname"):  # ssh -G has done that
            continue
        words = _paths_in(value) if keyword in _LISTS_OF_FILES else [value]
        if keyword in _WITH_TOKENS_REPLACED:
            words = [word.replace("%", "%%") for word in words]
        settings.setdefault(parser.SYNONYMS.get(keyword, keyword), []).extend(words)
    return settings


def _paths_in(text: str) -> list[str]:
    paths: list[str] = []
    for path in _BEFORE_A_PATH.split(text):
        # Only the disk can tell a relative path from the rest of one that holds a space.
        is_several = not os.path.exists(path) and any(map(os.path.isfile, path.split(" ")))
        paths += path.split(" ") if is_several else [path]
    return paths


def _output(command: list[str]) -> str:
    try:
        # Not a pipe: a program that a `Match exec` leaves running would keep it open.
        with tempfile.TemporaryFile() as stderr:
            with subprocess.Popen(command, stdin=DEVNULL, stdout=PIPE, stderr=stderr) as process:
                try:
                    decode(b"")  # the first call imports a library, which takes as long as ssh does
                    stdout = _wait_for(process)
                finally:
                    process.kill()
            stderr.seek(0)
            said = stderr.read(parser.MAX_CONFIG_BYTES)
    except OSError as error:
        raise invalid_config(error) from error
    if process.returncode:
        lines = decode(said).strip().splitlines() or ["ssh -G"]
        code = ErrorCode.BAD_OPTION if "command-line" in lines[0] else ErrorCode.CONFIG_INVALID
        raise GputuiError(code, detail=lines[0].removeprefix("command-line: line 0: "))
    return decode(stdout)


def _wait_for(process: subprocess.Popen[bytes]) -> bytes:
    deadline, is_abandoned = time.monotonic() + TIMEOUT_S, _is_abandoned.get()
    while time.monotonic() < deadline and not (is_abandoned and is_abandoned.is_set()):
        with contextlib.suppress(subprocess.TimeoutExpired):
            return process.communicate(timeout=_POLL_S)[0]
    raise invalid_config(f"ssh -G, or a Match exec that it runs, took over {TIMEOUT_S} s")
