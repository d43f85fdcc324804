"""Finds what a launch's command has left in the background, also once the launch has ended.

Such a process is in the launch's session, whose number Linux does not reuse while it has members.
Or else it has CLAIM_VARIABLE, as after `setsid`.
"""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from gputui.actions.launch import run_folder
from gputui.model.gpu import Process
from gputui.model.launch import Background
from gputui.model.sample import Sample
from gputui.probe import launches
from gputui.probe.procfs import TICKS_PER_S
from gputui.ssh.command import Command
from gputui.ssh.link import Link

LINGER_VARIABLE = "GPUTUI_LINGER_S"
# For a run folder's `info`. The second has the present time, as the start time of a process.
BOOT_LINE = "boot=$(cat /proc/sys/kernel/random/boot_id 2>/dev/null)"
SEEN_LINE = 'seen=$(cut -d" " -f22 /proc/self/stat)'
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
[ "$folder" ] && seen=$(sed -n s/^seen=//p "$folder/info" | tail -n 1) || exit 0
[ ! -d /proc/$1 ] || [ "$(sed "s/.*) //" /proc/$1/stat | cut -d" " -f20)" -le "$seen" ] || exit 0
marked=$(left_by none "$folder")
printf "%s\\0" "" "$folder" $(id -u) "$(id -un)" "$seen" "$marked"
for pid in $({{ echo "$marked"; left_by $1 none; }} | sort -un | head -n {_MAX_PROCESSES}); do
  [ -O /proc/$pid ] && ! grep -qsE "^(tmux|screen|SCREEN|nvidia-cuda-mps)" /proc/$pid/comm &&
    ! timeout 2 grep -qszE "^(TMUX|STY)=" /proc/$pid/environ &&
    printf "%s/%s/%s\\0" $(readlink /proc/$pid/fd/1 | grep -cx /dev/null) \\
      "$(readlink /proc/$pid/exe | sed "s|.*/||")" "$(cat /proc/$pid/stat 2>/dev/null)"
done"""
_LISTED = re.compile(
    r"(?P<silent>[01])/(?P<program>[^/]*)/(?P<pid>\d{1,9}) \((?P<name>.*)\) \S+ (?P<parent>\d{1,9})"
    r" \d+ (?P<session>\d{1,9}) (?P<tty>\S+)(?: \S+){14} (?P<ticks>\d{1,18}) .*",
    re.DOTALL,
)
_SHELL = re.compile(r"(?:(?:ba|da|z|k|c|tc|fi|a)?sh|xargs|busybox)\b")


class _Listed(NamedTuple):
    start_ticks: int
    pid: int
    parent: int
    session: int
    name: str
    is_a_shell: bool
    has_a_terminal: bool
    is_silent: bool  # its stdout is /dev/null


async def find(link: Link, pid: int, sample: Sample) -> Background | None:
    """None if no launch of the user's has had this pid, or if it has left nothing."""
    jobs = {job.pid for job in sample.jobs if job.pid}
    is_a_launch = any(each.process.pid == pid for each in sample.launches or ())
    # In a container, the driver may list a job under a pid that is free here.
    if link.is_simulated or (pid in jobs and not is_a_launch):
        return None
    return read(pid, (await link.run(Command(("sh", "-c", _FIND, "sh", str(pid))))).output, jobs)


def read(pid: int, output: str, jobs: Collection[int]) -> Background | None:
    """`jobs` are the pids that are on a GPU."""
    if len(fields := output.split("\0")[1:-1]) < 6 or not all(
        fields[n].isdecimal() for n in (1, 3)
    ):
        return None
    folder, uid, user, seen_ticks, marked, *lines = fields
    listed = sorted(_listed(match) for match in map(_LISTED.fullmatch, lines) if match)
    sessions = _detached_sessions(listed, jobs) - {pid}
    # Once the session has emptied, its number may be that of a later login or daemon.
    members = (each for each in listed if each.session == pid)
    if any(m.start_ticks <= int(seen_ticks) or str(m.pid) in marked.split() for m in members):
        sessions.add(pid)
    by_pid = {each.pid: each for each in listed}
    processes, to_signal, helpers, spared = [], [], set[int](), set[int]()
    for each in (each for each in listed if each.pid != pid):
        if each.session not in sessions or each.parent in spared:
            spared.add(each.pid)
            continue
        process = Process(
            each.pid, user=user, uid=int(uid), command=each.name, start_ticks=each.start_ticks
        )
        processes.append(process)
        if each.parent in helpers or (
            (parent := by_pid.get(each.parent)) and not parent.is_a_shell
        ):
            helpers.add(each.pid)
        else:
            to_signal.append(process)
    return Background(pid, folder, tuple(processes), tuple(to_signal)) if processes else None


def _listed(match: re.Match[str]) -> _Listed:
    ticks, pid, parent, session = map(int, match.group("ticks", "pid", "parent", "session"))
    return _Listed(
        ticks,
        pid,
        parent,
        session,
        match["name"],
        is_a_shell=bool(_SHELL.match(match["program"])),
        has_a_terminal=match["tty"] != "0",
        is_silent=match["silent"] == "1",
    )


def _detached_sessions(listed: Sequence[_Listed], jobs: Collection[int]) -> set[int]:
    """Those that `setsid` has made for the launch's own work.

    Others have merely inherited the variable: a terminal, as in Jupyter, what a closed terminal
    has left, and a daemon, such as an agent or a mount, which discards its output.
    """
    with_jobs = {each.session for each in listed if each.pid in jobs}
    return {
        leader.pid
        for leader in listed
        if leader.pid == leader.session and not leader.has_a_terminal
        if leader.is_a_shell or not leader.is_silent or leader.pid in with_jobs
    }
