"""What to run for a shell on a host, with a GPU and the user's MPS daemon in its environment."""

import os
import re
import sys
from collections.abc import Mapping
from typing import NamedTuple

from gputui.doctor.free import mps_access, mps_route
from gputui.doctor.free.device import Device
from gputui.i18n.text import _
from gputui.model.mps import NO_DAEMON_DIR
from gputui.model.sample import Sample
from gputui.probe.mps import DEVICES_VARIABLE, PIPE_VARIABLE
from gputui.session import shell_startup
from gputui.ssh.config.target import SshOptions, SshTarget, as_arguments


class ShellEnvironment(NamedTuple):
    variables: Mapping[str, str] = {}
    note: str = ""  # why one that the user expects is missing


def environment_for(sample: Sample | None, gpu_index: int | None) -> ShellEnvironment:
    """The variables that select this GPU, and the user's MPS daemon if it serves the GPU."""
    gpus = sample.gpus or () if sample else ()
    if not (sample and (gpu := next((gpu for gpu in gpus if gpu.index == gpu_index), None))):
        return ShellEnvironment()
    # The UUID is used, because nvidia-smi, CUDA and MPS each number the GPUs differently.
    if gpu.is_lost or not Device(gpu).uuid:
        note = _("No GPU is selected: this one is lost, or its UUID is unknown.")
        return ShellEnvironment(note=note)
    devices = {DEVICES_VARIABLE: str(gpu.uuid)}
    if pipe_dir := mps_route.my_pipe_dir(gpu, sample):
        return ShellEnvironment({**devices, PIPE_VARIABLE: pipe_dir})
    # The clients of a daemon see no GPU but its own, so a job must go around one that lacks it.
    routes = mps_route.routes_to(Device(gpu), sample)
    has_daemon = sample.my_daemon or mps_access.default_daemon(sample)
    if has_daemon and mps_route.MpsRoute.SHARED_DAEMON not in routes:
        devices[PIPE_VARIABLE] = NO_DAEMON_DIR
    note = _("Your MPS daemon is not selected: it cannot serve this GPU.")
    return ShellEnvironment(devices, note if sample.my_daemon else "")


def quoted(word: str) -> str:
    """Quotes a word for sh, tcsh and fish alike. In quotes, tcsh reads ! and fish a backslash."""
    return "'" + re.sub(r"['!\\]", r"'\\\g<0>'", word) + "'"


def ssh_arguments(
    target: SshTarget, options: SshOptions, variables: Mapping[str, str], folder: str | None = None
) -> list[str]:
    """The arguments of the ssh program for a login shell with these variables, or in a folder."""
    # The environment goes in a command, because sshd accepts hardly any variable from a client.
    arguments = ["-t", "-o", "RemoteCommand=none"] if variables or folder else []
    words = _in_folder(folder) if folder else shell_startup.command(variables, "-l")
    command = [" ".join(["exec", *map(quoted, words)])] if variables or folder else []
    return [*arguments, *as_arguments(target, options), *command]


def _in_folder(folder: str) -> list[str]:
    # The path travels in octal, because tcsh takes no line break, and a name may be any bytes.
    raw = folder.encode("utf-8", "surrogateescape")
    spelled = re.sub(rb"[^\w/.-]", lambda byte: b"\\0%03o" % ord(byte[0]), raw).decode()
    script = 'cd -- "$(printf %b/ "$1")" && exec "${SHELL:-/bin/sh}" -l'
    return ["sh", "-c", script, "gputui-shell", spelled]


def local_command(variables: Mapping[str, str]) -> list[str]:
    """The command that opens a shell on this machine with these variables."""
    if variables:
        return shell_startup.command(variables)
    if sys.platform == "win32":
        return [os.environ.get("COMSPEC") or "cmd.exe"]
    return [os.environ.get("SHELL") or "/bin/sh"]
