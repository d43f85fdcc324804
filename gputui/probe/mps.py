"""Finds MPS daemons and their servers in /proc, without talking to them."""

import posixpath
import re
from typing import Dict, List, NamedTuple, Optional

from .procfs import Files, Json, arguments_of, stat_of, uid_of

# /proc cuts a name to 15 characters, which leaves the daemon and its server with the same one.
PROCESS_NAME = "nvidia-cuda-mps"
CONTROL = "nvidia-cuda-mps-control"
SERVER = "nvidia-cuda-mps-server"
PIPE_VARIABLE = "CUDA_MPS_PIPE_DIRECTORY"
DEFAULT_PIPE_DIRS = ("/tmp/nvidia-mps", "/run/nvidia-mps")
_SOCKET_ROW = re.compile(r"^\S+ \S+ \S+ (\S+) 0005 \S+ +(\d+) (/.*)/control(_privileged)?$", re.M)
_LISTENING = "00010000"


class Socket(NamedTuple):
    pipe_dir: str
    inode: int
    is_listener: bool
    privileged: bool


def sockets(files: Files) -> List[Socket]:
    table = files.read("/proc/net/unix", 1 << 24) or ""
    rows = "\n".join(row for row in table.split("\n") if "/control" in row)
    return [
        Socket(posixpath.normpath(folder), int(inode), flags == _LISTENING, bool(privileged))
        for flags, inode, folder, privileged in _SOCKET_ROW.findall(rows)
    ]


def find_daemons(files: Files, pids: List[int]) -> List[Json]:
    daemons: Dict[int, Json] = {}
    servers = []
    for pid in pids:
        stat, arguments = stat_of(files, pid), arguments_of(files, pid)
        if stat is None:
            continue
        found = {"pid": pid, "uid": uid_of(files, pid), "parent": stat.parent}
        program = posixpath.basename(arguments[0])
        # Without -d or -f it is only someone's query.
        if program == CONTROL and {"-d", "-f"} & set(arguments):
            daemons[pid] = dict(found, start_ticks=stat.start_ticks, servers=[], waiting=None)
        elif program == SERVER:
            servers.append(dict(found, clients=None))
    for server in servers:
        if server["parent"] in daemons:
            daemons[server["parent"]]["servers"].append(server)
    # Between fork and exec a server still looks like its daemon.
    visible = [daemon for daemon in daemons.values() if daemon["parent"] not in daemons]
    return _with_pipe_dirs(files, visible)


def _with_pipe_dirs(files: Files, daemons: List[Json]) -> List[Json]:
    unclaimed = [row.pipe_dir for row in sockets(files) if row.is_listener and row.privileged]
    for daemon in daemons:
        daemon["pipe_dir"] = _dir_in_environment(files, daemon["pid"], unclaimed)
        if daemon["pipe_dir"] in unclaimed:
            unclaimed.remove(daemon["pipe_dir"])
    # Another user's environment is closed to us, but the owner of a folder is not.
    unplaced = [daemon for daemon in daemons if daemon["pipe_dir"] is None]
    for daemon in unplaced:
        owned = [folder for folder in unclaimed if _owner(files, folder) == daemon["uid"]]
        only_pair = len(unplaced) == len(unclaimed) == 1
        alone = [other["uid"] for other in unplaced].count(daemon["uid"]) == 1
        if only_pair or (alone and len(owned) == 1):
            daemon["pipe_dir"] = (owned or unclaimed)[0]
            unclaimed.remove(daemon["pipe_dir"])
    if any(daemon["pipe_dir"] is None for daemon in daemons):
        return daemons
    # What is left belongs to daemons that `hidepid` keeps from us.
    return daemons + [
        {"pid": None, "uid": _owner(files, folder), "pipe_dir": folder, "servers": []}
        for folder in unclaimed
    ]


def _dir_in_environment(files: Files, pid: int, listening: List[str]) -> Optional[str]:
    environment = files.read(f"/proc/{pid}/environ")
    if not environment:
        return None
    for entry in environment.split("\0"):
        name, _, value = entry.partition("=")
        if name == PIPE_VARIABLE:
            return posixpath.normpath(value) if value.startswith("/") else None
    return next(
        (folder for folder in DEFAULT_PIPE_DIRS if folder in listening), DEFAULT_PIPE_DIRS[0]
    )


def _owner(files: Files, pipe_dir: str) -> Optional[int]:
    """Of the socket, or of the nearest folder above it that we may look at."""
    path = pipe_dir + "/control"
    while files.owner(path) is None and path != posixpath.dirname(path):
        path = posixpath.dirname(path)
    return files.owner(path)


def client_query(server_pid: int) -> str:
    # A busy daemon may answer nothing and exit 0; the second answer proves that it heard us.
    return f"get_client_list {server_pid}\nget_default_active_thread_percentage"


def parse_clients(output: str) -> Optional[List[int]]:
    if not re.fullmatch(r"(?:[0-9]{1,9}\s+)*[0-9]+\.[0-9]+", output.strip()):
        return None
    return [int(pid) for pid in output.split()[:-1]]
