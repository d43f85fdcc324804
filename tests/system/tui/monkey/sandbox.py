"""Keeps the monkey away from this machine's files and programs, and from the network."""

import asyncio
import socket
import tempfile
from pathlib import Path

from gputui.demo import files, server
from gputui.session.transfer_queue import TransferQueue
from gputui.transfer import browse
from gputui.transfer.endpoints.local import LocalEndpoint
from gputui.transfer.manage import naming
from gputui.transfer.types.failure import FailureReason, TransferError

_SHRINK = 50


class Sandbox:
    """Folders outside the temporary home cannot be listed, so nothing is copied from or to them.

    Whatever else would leave the sandbox is stopped, and noted in `escapes`.
    """

    def __init__(self, home, scratch, monkeypatch):
        self.home = home
        self.escapes = []
        for name in ("notes.txt", "[b]odd\x1b名", "data/a.bin", "data/deep/b.bin"):
            (home / name).parent.mkdir(parents=True, exist_ok=True)
            (home / name).write_bytes(b"x" * 20_000)
        monkeypatch.chdir(home)
        monkeypatch.setattr(tempfile, "tempdir", str(scratch))
        self._confine_files(monkeypatch)
        self._confine_changes(monkeypatch)
        self._confine_connections(monkeypatch)
        for name in ("create_subprocess_exec", "create_subprocess_shell"):
            monkeypatch.setattr(asyncio, name, lambda *command, **options: self._stop(command))
        _shrink_demo_files(monkeypatch)

    def _stop(self, what):
        self.escapes.append(what)
        raise PermissionError(what)

    def _holds(self, path):
        return Path(path).resolve().is_relative_to(self.home.resolve())

    def _confine_files(self, monkeypatch):
        holds, add = self._holds, TransferQueue.add

        class ConfinedEndpoint(LocalEndpoint):
            async def list_folder(self, path):
                if not holds(path):
                    raise TransferError(FailureReason.UNREADABLE, path)
                return await super().list_folder(path)

        def add_inside(queue, request):
            for place in (*request.sources, request.target):
                if place.host is None and not self._holds(place.path):
                    self._stop(place)
            return add(queue, request)

        monkeypatch.setattr(browse, "LocalEndpoint", ConfinedEndpoint)
        monkeypatch.setattr(TransferQueue, "add", add_inside)

    def _confine_changes(self, monkeypatch):
        """A second barrier, at each function that makes, renames or deletes a local entry."""

        def confine(owner, name, folders_of):
            change = getattr(owner, name)

            async def confined(endpoint, *arguments):
                for folder in folders_of(*arguments) if endpoint.host is None else ():
                    if not self._holds(folder):
                        self._stop((name, folder))
                return await change(endpoint, *arguments)

            monkeypatch.setattr(owner, name, confined)

        confine(LocalEndpoint, "remove_entries", lambda folder, *rest: [folder])
        confine(naming, "make_folder", lambda path: [Path(path).parent])
        confine(naming, "rename", lambda *paths: [Path(path).parent for path in paths])

    def _confine_connections(self, monkeypatch):
        connect = socket.socket.connect

        def connect_to_loopback(sock, address):
            return connect(sock, address) if address[0] == "127.0.0.1" else self._stop(address)

        monkeypatch.setattr(socket.socket, "connect", connect_to_loopback)


def _shrink_demo_files(monkeypatch):
    """Transfers take as long as in the demo, with far fewer bytes."""

    def shrunk(sizes):
        return {path: size // _SHRINK for path, size in sizes.items()}

    of_jobs = files.of_jobs
    monkeypatch.setattr(files, "SIZES", shrunk(files.SIZES))
    monkeypatch.setattr(files, "of_jobs", lambda host: shrunk(of_jobs(host)))
    monkeypatch.setattr(server, "_BYTES_PER_S", 20_000_000 // _SHRINK)
