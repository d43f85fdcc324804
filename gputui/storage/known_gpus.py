"""The GPUs that each host has had, in one file for each host."""

import contextlib
import hashlib
import json
from pathlib import Path

from gputui.model.errors import GputuiError
from gputui.model.system import KnownGpu
from gputui.monitor.codec import PROBE_FORMAT, RecordList
from gputui.storage import json_files
from gputui.storage.atomic import write_atomically
from gputui.storage.records import unwritable

VERSION = 1
MAX_HOSTS = 1000
MAX_GPUS = 128  # for each host
_MAX_BYTES = 1 << 18
_GPU = PROBE_FORMAT.record(KnownGpu)

# The user's name for a host, and the host's own. One alias may lead to several machines in turn,
# and `local` is another machine wherever a shared home is mounted.
HostKey = tuple[str, str]


class KnownGpus:
    """With no folder, or one that cannot be written, it remembers until gputui exits."""

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self._unsaved: dict[HostKey, tuple[KnownGpu, ...]] = {}

    def get(self, host: HostKey) -> tuple[KnownGpu, ...]:
        if host in self._unsaved or not (path := self._path(host)):
            return self._unsaved.get(host, ())
        stored = json_files.load(path, _MAX_BYTES)
        with contextlib.suppress(GputuiError):  # the list is too long to be ours
            if stored.get("version") == VERSION:
                return RecordList(_GPU, "gpus").read(stored.get("gpus")) or ()
        return ()

    def put(self, host: HostKey, gpus: tuple[KnownGpu, ...]) -> None:
        """Raises a GputuiError if they cannot be saved."""
        self._unsaved[host] = gpus = gpus[:MAX_GPUS]
        if not (path := self._path(host)):
            return
        version = json_files.load(path, _MAX_BYTES).get("version")
        if isinstance(version, int) and version > VERSION:  # a later release still needs it
            return
        stored = {"version": VERSION, "host": host, "gpus": [_GPU.diff(None, gpu) for gpu in gpus]}
        try:
            is_new = not path.exists()
            write_atomically(path, json.dumps(stored).encode())
        except OSError as error:
            raise unwritable(path.parent, error) from error
        del self._unsaved[host]
        if is_new:
            json_files.drop_the_oldest(path.parent, MAX_HOSTS, keep=MAX_HOSTS)

    def _path(self, host: HostKey) -> Path | None:
        name = hashlib.sha256(json.dumps(host).encode()).hexdigest()[:24]
        return self._folder / f"{name}.json" if self._folder else None
