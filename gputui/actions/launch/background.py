"""Finds what a launch's command has left in the background, also once the launch has ended.

Such a process is in the launch's session, whose number Linux does not reuse while it has members.
Or else it has CLAIM_VARIABLE, as after `setsid`.
"""

import re

from gputui.actions.launch import run_folder
from gputui.model.gpu import Process
from gputui.model.launch import Background
from gputui.probe import launches
from gputui.probe.procfs import TICKS_PER_S
from gputui.ssh.command import Command
from gputui.ssh.link import Link

LINGER_VARIABLE = "GPUTUI_LINGER_S"
BOOT_LINE = "boot=$(cat /proc/sys/kernel/random/boot_id 2>/dev/null)"  # in a run folder's `info`
_MAX_PROCESSES = 256

# `left_by PID FOLDER` prints their pids. `is_young PID`: it may yet come to a GPU.
LEFT_BY = f"""\
left_by() {{ {{ grep -lsE "[)] [^Z] [0-9]+ [0-9]+ $1 " /proc/[0-9]*/stat
  timeout 2 grep -lsxzF "{launches.CLAIM_VARIABLE}=$2" /proc/[0-9]*/environ; }} | cut -d/ -f3; }}"""
IS_YOUNG = f"""\
uptime_s() {{ cut -d. -f1 /proc/uptime; }}
is_young() {{ stat=$(cat /proc/$1/stat 2>/dev/null) && set -- ${{stat##*) }} && [ $1 != Z ] &&
  [ $(($(uptime_s) - ${{20}} / {TICKS_PER_S})) -lt ${LINGER_VARIABLE} ]; }}"""

# Its argument is the launch's pid, which may be another process's by now. It only reads.
# A tmux, screen or MPS server that the command has started may serve other jobs too.
_FIND = f"""\
{LEFT_BY}
cd && cd {run_folder.PARENT} 2>/dev/null || exit 0
for info in $(grep -lsx pid=$1 */info); do
  grep -qx "{BOOT_LINE}" $info && folder=$PWD/${{info%/info}}
done
[ "$folder" ] && {{ [ ! -s "$folder/status" ] || [ ! -d /proc/$1 ]; }} || exit 0
printf "%s\\0" "" "$folder" $(id -u) "$(id -un)"
for pid in $(left_by $1 "$folder" | sort -un | head -n {_MAX_PROCESSES}); do
  [ -O /proc/$pid ] && ! grep -qsE "^(tmux|screen|SCREEN|nvidia-cuda-mps)" /proc/$pid/comm &&
    ! timeout 2 grep -qszE "^(TMUX|STY)=" /proc/$pid/environ &&
    printf "%s\\0" "$(readlink /proc/$pid/exe | sed "s|.*/||")/$(cat /proc/$pid/stat 2>/dev/null)"
done"""
_LISTED = re.compile(
    r"(?P<program>[^/]*)/(?P<pid>\d{1,9}) \((?P<name>.*)\) \S+ (?P<parent>\d{1,9})"
    r" (?P<group>\d{1,9})(?: \S+){16} (?P<ticks>\d{1,18}) .*",
    re.DOTALL,
)
_SHELL = re.compile(r"(?:(?:ba|da|z|k|c|tc|fi|a)?sh|xargs|busybox)\b")


async def find(link: Link, pid: int) -> Background | None:
    """None if no launch of the user's has had this pid, or if it has left nothing."""
    if link.is_simulated:
        return None
    return read(pid, (await link.run(Command(("sh", "-c", _FIND, "sh", str(pid))))).output)


def read(pid: int, output: str) -> Background | None:
    if len(fields := output.split("\0")[1:-1]) < 4 or not fields[1].isdecimal():
        return None
    folder, uid, user, *lines = fields
    listed = {int(match["pid"]): match for match in map(_LISTED.fullmatch, lines) if match}
    processes, to_signal, helpers = [], [], set[int]()
    for number, each in sorted(listed.items(), key=lambda item: (int(item[1]["ticks"]), item[0])):
        if number == pid:
            continue
        ticks, parent = int(each["ticks"]), int(each["parent"])
        process = Process(number, user=user, uid=int(uid), command=each["name"], start_ticks=ticks)
        processes.append(process)
        if parent in helpers or (parent in listed and not _SHELL.match(listed[parent]["program"])):
            helpers.add(number)
        elif pid not in listed or int(each["group"]) != pid:
            to_signal.append(process)
    return Background(pid, folder, tuple(processes), tuple(to_signal)) if processes else None
