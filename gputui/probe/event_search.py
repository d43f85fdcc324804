"""Finds the runs' TensorBoard event files, which PyTorch does not keep open.

Such a file is named events.out.tfevents.TIME.HOST.PID.N. The search may never return.
"""

import contextlib
import heapq
import os
import re
import time
from typing import Collection, Dict, Iterator, List, Optional, Tuple

from .disks import mount_points
from .files import O_PATH, Files, Json
from .output_limit import as_bytes, as_text
from .output_search import Disks, root_of
from .procfs import arguments_of

MAX_FOLDERS, MAX_DEPTH, MAX_ENTRIES = 400, 6, 2000  # the last is for one folder
MAX_SEARCH_S = 0.4
_MAX_NAMED = 4
_EVENT_FILE = re.compile(
    rb"events\.out\.tfevents\.([0-9]{1,12})\.(.+)\.([0-9]{1,9})\.[0-9]{1,4}(\.v2|\.?[A-Za-z_].*)?$"
)
_FOR_RESULTS = re.compile(
    rb"(?i)log|run|out|exp|result|work|tb|board|summar|save|ckpt|checkpoint|version|train"
)
_NOT_FOR_RESULTS = re.compile(
    rb"\..*|__pycache__|node_modules|site-packages|(ana|mini)conda.*|miniforge.*|venv|wandb"
    rb"|proc|sys|dev"
)
_FOLDER_OPTION = re.compile(
    r"(?is)[-+\w.]*(log|out|exp|result|work|save|root|run|tb|board|model)[-\w.]*(?:=(.+))?"
)
_VALIDATION = re.compile(rb"(?i)(^|[^a-z])(e?val|valid|validation|test)([^a-z][^/]*)?/[^/]*$")


def _mount_of(folder: str, mounts: Collection[str]) -> str:
    while folder not in mounts and len(folder) > 1:
        folder = os.path.dirname(folder)
    return folder


def folders_of(files: Files, pids: List[int], mounts: Collection[str]) -> Optional[Json]:
    """Where a run may keep its events, and by which pids and host name. It reads only /proc."""
    folder, root = files.link(f"/proc/{pids[-1]}/cwd"), root_of(files, pids[-1])
    if not folder:
        return None
    arguments, named = arguments_of(files, pids[-1])[1:], []
    for word, following in zip(arguments, [*arguments[1:], ""]):
        option = _FOLDER_OPTION.fullmatch(word[:1000])
        value = option and (option.group(2) or (word.startswith("-") and following))
        if value and not value.startswith("-"):
            named.append(os.path.normpath(os.path.join(folder, value[:1000])))
    # In a container a process has a pid of its own, which comes last.
    statuses = (files.read(f"/proc/{pid}/status") or "" for pid in pids)
    inner = [re.findall(r"\nNSpid:.*\t([0-9]+)", status) for status in statuses]
    is_contained = inner[-1] not in ([], [str(pids[-1])])
    hostname = is_contained and files.variables(pids[-1], ["HOSTNAME"]).get("HOSTNAME")
    return {
        "root": root,
        "mount": _mount_of(folder, mounts),
        "paths": [*named[:_MAX_NAMED], folder],
        "own_pids": [int(own[0]) if own else pid for pid, own in zip(pids, inner)],
        "is_contained": is_contained,
        "hostname": hostname or os.uname().nodename,
    }


def _entries(folder: bytes) -> Iterator["os.DirEntry[bytes]"]:
    with contextlib.suppress(OSError), os.scandir(folder) as entries:
        for _, entry in zip(range(MAX_ENTRIES), entries):
            yield entry


def _changed_at(entry: "os.DirEntry[bytes]", mounts: Collection[bytes]) -> Optional[float]:
    """When a folder last changed. None for anything that is not to be searched."""
    with contextlib.suppress(OSError):
        # A link or a mount may lead to a disk that hangs, so it needs a promising name.
        may_hang = entry.path in mounts or entry.is_symlink()
        if may_hang and not _FOR_RESULTS.search(entry.name):
            return None
        if entry.is_dir() and not _NOT_FOR_RESULTS.fullmatch(entry.name):
            return entry.stat().st_mtime
    return None


def event_files_in(top: bytes, mounts: Collection[bytes], until: float) -> List[bytes]:
    """The event files under a folder. Promising names go first, and then the newest folders."""
    found: List[bytes] = []
    waiting: List[Tuple[bool, float, int, bytes]] = [(False, 0.0, 0, top)]
    for _ in range(MAX_FOLDERS):
        if not waiting or time.monotonic() > until:
            break
        _, _, depth, folder = heapq.heappop(waiting)
        for entry in _entries(folder):
            if entry.name.startswith(b"events.out.tfevents."):
                found.append(entry.path)
            elif depth < MAX_DEPTH and time.monotonic() < until:
                changed_at = _changed_at(entry, mounts)
                if changed_at is not None:
                    is_unlikely = not _FOR_RESULTS.search(entry.path, len(top))
                    heapq.heappush(waiting, (is_unlikely, -changed_at, depth + 1, entry.path))
    return found


def _written_at(path: bytes, run: Json) -> Optional[float]:
    """When the run last wrote to this event file. None if it is not the run's."""
    name = _EVENT_FILE.match(path.rpartition(b"/")[2])
    if not name or int(name.group(3)) not in run["own_pids"]:
        return None
    is_new = int(name.group(1)) >= run["started_at"] - 2
    is_of_this_host = as_text(name.group(2)) == run["hostname"]
    # Pids are reused, and containers share the same few. A host may have changed its name.
    if (is_new and is_of_this_host) if run["is_contained"] else (is_new or is_of_this_host):
        with contextlib.suppress(OSError):
            written_at = os.stat(path).st_mtime
            return written_at if is_new or written_at >= run["started_at"] else None
    return None


def _location(path: bytes, root: str) -> Optional[Json]:
    files, handle = Files(), None
    try:
        handle = os.open(path, O_PATH)
        disk = Disks(files).of(os.getpid(), files.read(f"/proc/self/fdinfo/{handle}") or "")
    except OSError:
        return None
    finally:
        if handle is not None:
            os.close(handle)
    text = as_text(path)
    return {
        "kind": "tensorboard",
        "path": text[len(root) :],
        "disk": disk,
        "open": text,
        "target": None,
    }


def search(runs: List[Json]) -> Json:
    """The location of each run's newest event file, and the CPU time that the search has taken."""
    began, points = time.process_time(), set(map(as_bytes, mount_points(Files())))
    tops = {as_bytes(run["root"] + path) for run in runs for path in run["paths"]}
    until, found = time.monotonic() + MAX_SEARCH_S, {}
    for done, top in enumerate(sorted(tops, key=len, reverse=True)):
        now = time.monotonic()
        found[top] = event_files_in(top, points, now + (until - now) / (len(tops) - done))
    locations: Dict[str, Optional[Json]] = {}
    for run in runs:
        paths = {path for top in run["paths"] for path in found[as_bytes(run["root"] + top)]}
        dated = ((_written_at(path, run), path) for path in paths)
        own = [(not _VALIDATION.search(path), at, path) for at, path in dated if at]
        if own:
            locations[run["run"]] = _location(max(own)[2], run["root"])
    return {"locations": locations, "cpu_s": time.process_time() - began}
