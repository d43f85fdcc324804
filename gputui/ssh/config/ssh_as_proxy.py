"""`ProxyCommand ssh -W %h:%p gate` is the older way to write ProxyJump, and is taken as one.

Run as a program, it could not ask for a password, and transfers would get no extra connections.
"""

import getopt
import re
from dataclasses import replace

from gputui.model.errors import GputuiError
from gputui.ssh.config import parser
from gputui.ssh.config.target import SshOptions, SshTarget, parse_port, parse_target

_SSH_PROGRAM = re.compile(r"""(?i)\s*("[^"]*[/\\]ssh(\.exe)?"|(\S*[/\\])?ssh(\.exe)?) """)


def jump_in(command: str, hostname: str, port: int) -> tuple[SshTarget, SshOptions] | None:
    """The jump host and its options, if the command is a plain `ssh -W` to this host and port.

    None if the command does anything more, or needs a shell.
    """
    if re.search(r"[$`|;&<>(){}*]", command):
        return None
    try:
        line = parser.parse_line(f"Words {command}", "ProxyCommand")
        program, *arguments = line.words if line else [""]
        flags, (jump,) = getopt.gnu_getopt(arguments, "aqxATW:F:i:l:o:p:")
        given = dict(reversed(flags))
        target = parse_target(jump)
        jump_port = parse_port(given["-p"]) if "-p" in given else target.port
    except (GputuiError, getopt.GetoptError, ValueError):
        return None
    is_ssh = re.split(r"[/\\]", program)[-1].lower() in ("ssh", "ssh.exe")
    if not is_ssh or given.get("-W") not in (f"{hostname}:{port}", f"[{hostname}]:{port}"):
        return None
    keys, settings = (tuple(value for flag, value in flags if flag == f) for f in ("-i", "-o"))
    target = replace(target, user=given.get("-l", target.user), port=jump_port)
    return target, SshOptions(given.get("-F"), keys, settings)


def runs_ssh(command: str) -> bool:
    return bool(_SSH_PROGRAM.match(command))


def in_batch_mode(command: str) -> str:
    """The command with BatchMode and without -q, if it runs ssh.

    With no terminal, ssh would send empty passwords, and with -q it would not say that they failed.
    """
    if not (ssh := _SSH_PROGRAM.match(command)):
        return command
    rest = re.sub(r"(?<!\S)-q ", "", command[ssh.end() :], count=1)
    return f"{ssh[0]}-oBatchMode=yes {rest}"
