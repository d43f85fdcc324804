"""Files to copy, and what became of them."""

import contextlib
import os
import subprocess
import sys
import time

import pytest

from gputui.ssh.transfer_route import connector
from gputui.storage.store import Store
from gputui.transfer.transfer import Transfer
from gputui.transfer.types.request import Location, Request
from tests.rig import direct
from tests.rig.lab import ROOT, digest, wait_for
from tests.rig.trees import MIB, noise

BIG = 90_000_001  # gets extra connections without being asked
MEDIUM = 24 * MIB + 1  # gets two extra connections if they are asked for
DIRECTIONS = ("download", "upload", "relay")
EVERY_WAY = (*DIRECTIONS, *(f"{direction} by SFTP" for direction in DIRECTIONS))


def tree(folder):
    return {
        str(path.relative_to(folder)): digest(path.read_bytes()) if path.is_file() else None
        for path in folder.rglob("*")
    }


def write(path, size=10):
    return _write(path, noise(size, "file"))


def write_mixed(path, size):
    """Like `write`, but each MiB of noise is followed by a MiB of text. Small files are text."""
    parts = [noise(min(size - start, MIB), "file") for start in range(0, size, MIB)]
    for index in range(len(parts) > 1, len(parts), 2):
        parts[index] = text(len(parts[index]), parts[index][:8])
    return _write(path, b"".join(parts))


def text(size, seed=b"text"):
    """Bytes that compress quickly to about a tenth, and differ with the seed and the offset."""
    line = b"%s step %%08d loss 0.25 lr 0.001\n" % seed.hex().encode()
    return b"".join([(line % number) * 8 for number in range(size // 256 + 1)])[:size]


def _write(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    # A copy by SFTP would wait to see whether a fresh file is still being written.
    os.utime(path, (a_minute_ago := time.time() - 60, a_minute_ago))
    return digest(data)


def start_cp(lab, *arguments, tuned=(), env=None, **options):
    """Starts `gputui cp`. `tuned` lists functions of `tests.rig.tuning` to apply in it."""
    program = lab.program
    if tuned:
        lines = [
            "from gputui.cli.main import main",
            "from tests.rig import tuning",
            *(f"tuning.{change.__name__}(setattr)" for change in tuned),
            "raise SystemExit(main())",
        ]
        program = (sys.executable, "-P", "-c", "\n".join(lines))
    return subprocess.Popen(
        [*program, "cp", *lab.flags, *arguments],
        stdin=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        env=os.environ | {"PYTHONPATH": str(ROOT)} | (env or {}),
        **options,
    )


def finish(process):
    """Waits for a started copy, and gives its result as `subprocess.run` would."""
    with process:
        try:
            _, stderr = process.communicate(timeout=100)
        finally:
            process.kill()
    return subprocess.CompletedProcess(process.args, process.returncode, None, stderr)


def wait_for_workers(server, count=2):
    """Until so many have logged in and started a program."""
    listener = server.listener

    def is_at_work(number):
        session = slice(number, number + 1)
        return listener.pids("python3", session) or listener.pids("sftp-server", session)

    wait_for(lambda: sum(map(bool, map(is_at_work, range(1, listener.connections)))) >= count)


def partial_bytes(folder):
    """What the partial files hold, not counting their holes."""
    total = 0
    for path in folder.rglob("*.gputui-part"):
        with contextlib.suppress(FileNotFoundError):
            total += 512 * path.stat().st_blocks
    return total


def going(*ways, **server_options):
    """For the `trip` fixture. A way is a direction, perhaps followed by "by SFTP"."""
    # Each of its two ends is tested alone then, and so is a relay.
    marks = {"relay by SFTP": pytest.mark.thorough} if set(EVERY_WAY) <= set(ways) else {}
    trips = [pytest.param((way, server_options), id=way, marks=marks.get(way, ())) for way in ways]
    return pytest.mark.parametrize("trip", trips, indirect=True)


class Trip:
    """A source folder and a target folder, each on this machine or on a server."""

    def __init__(self, lab, folder, way, server_options):
        self.lab, self.way = lab, way
        direction, _, how = way.partition(" ")
        options = {"python": how != "by SFTP"} | server_options
        self._hosts = (
            "lab9" if direction in ("download", "relay", "direct") else None,
            "w5" if direction in ("upload", "relay", "direct") else None,
        )
        self.source, self.target = (
            lab.add(host, **options).home if host else folder / name
            for host, name in zip(self._hosts, ("from", "to"), strict=True)
        )
        self.source.mkdir(exist_ok=True)
        self.target.mkdir(exist_ok=True)
        # For a direct copy, the listener that takes the source's logins to the target.
        self.between = direct.join(*lab.servers.values()) if direction == "direct" else None
        self.journals = Store.of_this_user().journals
        self.notices, self.transfer = [], None
        self.confirm = None  # answers the question of a mirror

    @property
    def events(self):
        return [notice.kind for notice in self.notices]

    def put(self, name, size=10):
        """A file that is at the target already, and is its owner's."""
        data, owner = write(self.target / name, size), self.target.stat()
        for path in self.target.rglob("*"):
            os.chown(path, owner.st_uid, owner.st_gid)
        return data

    def request(self, source, target, **options):
        ends = zip(self._hosts, (self.source, self.target), (source, target), strict=True)
        source, target = (
            Location(host, path if host else f"{at}/{path}") for host, at, path in ends
        )
        return Request((source,), target, **{"direct": bool(self.between)} | options)

    @contextlib.asynccontextmanager
    async def connector(self):
        links = {name: self.lab.link(name) for name in self.lab.servers}
        try:
            yield connector(links.__getitem__)
        finally:
            for link in links.values():
                await link.close()

    async def copy(self, source, target, **options):
        """In this process."""
        request = self.request(source, target, **options)
        async with self.connector() as connect:
            self.transfer = Transfer(
                request, connect, self.journals, self.notices.append, confirm=self.confirm
            )
            return await self.transfer.run()

    def _arguments(self, *arguments):
        request = self.request(*arguments[-2:])
        places = (*request.sources, request.target)
        flags = [*["-R"] * request.direct, *arguments[:-2]]
        return [*flags, *(f"{p.host}:{p.path}" if p.host else p.path for p in places)]

    def start(self, *arguments, **options):
        return start_cp(self.lab, *self._arguments(*arguments), **options)

    def cp(self, *arguments, **options):
        return self.lab.gputui("cp", *self._arguments(*arguments), **options)
