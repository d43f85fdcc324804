"""Finds the launches of all users in /proc. It never opens their folders, whose disk may hang."""

import re
from typing import Dict, List, Optional, Tuple

from .files import Files, Json
from .procfs import MAX_COMMAND_BYTES, arguments_of, stat_of, uid_of

# Other versions of gputui look for these names, so they must not change.
SUPERVISOR_NAME = "gputui-run"  # the parent of a launch, for as long as that lives
WAITING_NAME = "gputui-after"  # the launch itself, while it waits
LINGERING_NAME = "gputui-claim"  # the supervisor, while what its launch has left behind is young
CLAIM_VARIABLE = "GPUTUI_CLAIM"  # in what the command starts, but not in what startup files do
# In the environment of the supervisor, and of the launch and all that it starts.
RUN_VARIABLE = "GPUTUI_RUN"
DIR_VARIABLE = "GPUTUI_DIR"
DEVICES_CARRIER = "GPUTUI_DEVICES"
COMMAND_VARIABLE = "GPUTUI_COMMAND"
ASSIGNMENTS_VARIABLE = "GPUTUI_VARIABLES"
PIPES_VARIABLE = "GPUTUI_PIPES"  # the folder of its MPS daemon
# In the supervisor's alone: shell text that restores the environment of a job that is run again.
KEPT_VARIABLE = "GPUTUI_KEPT"

MAX_LAUNCHES = 256
_MAX_LISTED = 256
_ALL_COMMANDS_BYTES = 100_000
_IDENTITY = re.compile(r"\b[0-9]{1,9}@[0-9]{1,18}\b")


def _devices(arguments: List[str]) -> List[str]:
    return [name[:96] for name in arguments[5].split(",")[:_MAX_LISTED]]


def _describe(files: Files, supervisor: int, command_bytes: int) -> Optional[Json]:
    """What stays the same throughout a launch.

    It is read from the supervisor: to read a job's command line can block while its disk hangs.
    """
    # sh -c SCRIPT NAME FOLDER DEVICES AWAITED
    arguments = arguments_of(files, supervisor)
    children = (files.read(f"/proc/{supervisor}/task/{supervisor}/children") or "").split()
    stat, own = stat_of(files, int(children[0])) if children else None, stat_of(files, supervisor)
    if not (stat and own and own.name == SUPERVISOR_NAME and len(arguments) > 5):
        return None
    names = ASSIGNMENTS_VARIABLE, COMMAND_VARIABLE, DIR_VARIABLE
    assignments, command, folder = map(files.variables(supervisor, names).get, names)
    awaited = _IDENTITY.findall("".join(arguments[6:7]))[:_MAX_LISTED]
    return {
        "pid": int(children[0]),
        "start_ticks": stat.start_ticks,
        "uid": uid_of(files, supervisor),
        "command": command and " ".join(filter(None, (assignments, command)))[:command_bytes],
        "cwd": folder,
        "folder": arguments[4][:4096],
        "devices": _devices(arguments),
        "awaited": awaited,
        "after_pid": int(awaited[0].partition("@")[0]) if awaited else None,
    }


def find(files: Files, supervisors: List[int], known: Dict[int, Json]) -> List[Json]:
    """The launches of these supervisors. `known` saves most of the reading at the next call."""
    supervisors = supervisors[:MAX_LAUNCHES]
    command_bytes = min(_ALL_COMMANDS_BYTES // max(len(supervisors), 1), MAX_COMMAND_BYTES)
    before, found = dict(known), []
    known.clear()
    for supervisor in supervisors:
        launch = before.get(supervisor) or _describe(files, supervisor, command_bytes)
        stat = stat_of(files, launch["pid"]) if launch else None
        if launch and stat and stat.state != "Z" and stat.start_ticks == launch["start_ticks"]:
            known[supervisor] = launch
            is_waiting = stat.name == WAITING_NAME
            found.append(launch if is_waiting else dict(launch, awaited=[], after_pid=None))
    return found


def find_lingering(files: Files, supervisors: List[int]) -> List[Json]:
    """The claims of those of these supervisors that have outlived their launches."""
    found = []
    for pid in supervisors[:MAX_LAUNCHES]:
        stat, arguments, uid = stat_of(files, pid), arguments_of(files, pid), uid_of(files, pid)
        if stat and stat.name == LINGERING_NAME and len(arguments) > 5:
            process = {"pid": pid, "start_ticks": stat.start_ticks, "uid": uid}
            found.append(dict(process, devices=_devices(arguments), folder=arguments[4][:4096]))
    return found


def under_way(found: List[Json], uid: Optional[int]) -> List[Tuple[int, int]]:
    """The pid and start time of each of this user's launches that does not wait. Each is a run."""
    mine = (launch for launch in found if launch["uid"] == uid and not launch["awaited"])
    return [(launch["pid"], launch["start_ticks"]) for launch in mine]
