"""Lists the processes that have NVIDIA's device files open, which the driver does not tell."""

import contextlib
import re
from dataclasses import replace

from gputui.actions.plan import Inquire, PlanContext
from gputui.model.errors import GputuiError
from gputui.model.gpu import Gpu, Process
from gputui.probe.command_line import command_line
from gputui.ssh.command import Command

_MAX_NAMED = 12

# Prints a pid, a user and a command on each line. The arguments are a pattern for the files, and
# the names of processes to leave out. gputui's own are shown by name, as their command says little.
_LIST = """\
for pid in $(find /proc/[0-9]*/fd -lname "$0" 2>/dev/null | cut -d/ -f3 | sort -un); do
  user=$(stat -c %U /proc/$pid) && name=$(cat /proc/$pid/comm) || continue
  case " $* " in *" $name "*) continue;; esac
  case $name in gputui-*) file=comm;; *) file=cmdline;; esac
  printf '%s\\n' "$pid $user $(head -c 200 /proc/$pid/$file | tr "\\0\\t\\n" "\\t  ")"; found=1
done 2>/dev/null"""
_FAIL_IF_FOUND = '[ -z "$found" ] || { echo "These processes use the driver."; exit 1; }'


def of_gpu(context: PlanContext, gpu: Gpu) -> Command:
    """The command that lists who has this GPU open."""
    device = f"/dev/nvidia{'[0-9]*' if gpu.minor is None else gpu.minor}"
    return Command(("sh", "-c", f"{_LIST}; true", device), timeout_s=60, sudo=context.needs_sudo)


def none_but(context: PlanContext, names: tuple[str, ...]) -> Command:
    """The command that fails if any process without one of these names has the driver open."""
    argv = ("sh", "-c", f"{_LIST}\n{_FAIL_IF_FOUND}", "/dev/nvidia*", *names)
    return Command(argv, timeout_s=60, sudo=context.needs_sudo)


def parse(output: str) -> list[Process]:
    """The first processes in the output of either command."""
    rows = re.findall(r"^([0-9]{1,9}) (\S+) (.*)$", output, re.M)[:_MAX_NAMED]
    return [
        Process(int(pid), user=user, command=command_line(line.split("\t")).strip() or None)
        for pid, user, line in rows
    ]


async def find(command: Command, inquire: Inquire) -> tuple[list[Process], bool]:
    """The holders, and whether every user's were seen. Some sudo rules allow only nvidia-smi."""
    with contextlib.suppress(GputuiError):
        if not (result := await inquire(command)).exit_status:
            return parse(result.output), True
    with contextlib.suppress(GputuiError):
        return parse((await inquire(replace(command, sudo=False))).output), False
    return [], False
