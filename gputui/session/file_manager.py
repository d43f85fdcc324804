"""Reads and changes files for the Files pane. It enforces --read-only, and writes the audit log."""

import contextlib
import secrets
from collections.abc import AsyncIterator, Collection, Iterator

from gputui.model.errors import GputuiError
from gputui.session.session import Session
from gputui.ssh.local import LocalLink
from gputui.transfer.endpoints.endpoint import Endpoint
from gputui.transfer.endpoints.local import LocalEndpoint
from gputui.transfer.endpoints.remote import RemoteEndpoint
from gputui.transfer.manage import naming, preview, sizes
from gputui.transfer.removal import counting, deleting, homes
from gputui.transfer.types.failure import TransferError
from gputui.transfer.types.removal import RemovalPlan, RemovalResult
from gputui.transfer.types.request import Location

_THIS_MACHINE = "local"


class Deletion:
    """Entries of one folder, which are counted first and then deleted as they were counted."""

    def __init__(self, session: Session, endpoint: Endpoint) -> None:
        self.plan = RemovalPlan(endpoint.host, endpoint.paths)
        self.result = RemovalResult()
        self._session = session
        self._endpoint = endpoint

    async def count(self, folder: str, names: Collection[str]) -> None:
        endpoint = self._endpoint
        await refuse_if_read_only(self._session, endpoint.host)
        await homes.refuse_homes(endpoint, folder, names)
        await endpoint.use_helper(folder, writes=True)
        paths = [endpoint.paths.join(folder, name) for name in sorted(names)]
        await counting.count(endpoint, paths, self.plan)

    async def delete(self) -> None:
        await refuse_if_read_only(self._session, self._endpoint.host)
        audit = self._session.executor.audit.append
        await deleting.delete(
            self._endpoint, self.plan, audit, result=self.result, audits_this_machine=True
        )


class FileManager:
    """Each job has channels of its own, so that one that hangs on a disk holds up no other.

    A job that fails raises a TransferError or a GputuiError.
    """

    def __init__(self, session: Session) -> None:
        self._session = session

    def can_change(self, host: str | None) -> bool:
        return self._session.can_change(host or _THIS_MACHINE)

    async def preview(self, file: Location) -> preview.Preview:
        async with self._opened(file.host) as endpoint:
            return await preview.read(endpoint, await endpoint.resolve(file.path))

    async def measure(self, folder: Location, found: sizes.FolderSizes) -> None:
        async with self._opened(folder.host) as endpoint:
            await sizes.measure(endpoint, await endpoint.resolve(folder.path), found)

    async def mount_of(self, folder: Location) -> str:
        async with self._opened(folder.host) as endpoint:
            return await sizes.mount_of(endpoint, folder.path)

    async def make_folder(self, folder: Location, name: str) -> None:
        await refuse_if_read_only(self._session, folder.host)
        async with self._opened(folder.host) as endpoint:
            path = await naming.free_path(endpoint, await endpoint.resolve(folder.path), name)
            with self._audited(endpoint, "make-folder", path):
                await naming.make_folder(endpoint, path)

    async def rename(self, folder: Location, old_name: str, name: str) -> None:
        await refuse_if_read_only(self._session, folder.host)
        async with self._opened(folder.host) as endpoint:
            inside = await endpoint.resolve(folder.path)
            await homes.refuse_homes(endpoint, inside, [old_name])
            old = endpoint.paths.join(inside, old_name)
            new = await naming.free_path(endpoint, inside, name, old_name)
            with self._audited(endpoint, "rename", old, new):
                await naming.rename(endpoint, old, new)

    @contextlib.asynccontextmanager
    async def deletion(self, host: str | None) -> AsyncIterator[Deletion]:
        async with self._opened(host) as endpoint:
            yield Deletion(self._session, endpoint)

    @contextlib.asynccontextmanager
    async def _opened(self, host: str | None) -> AsyncIterator[Endpoint]:
        endpoint: Endpoint = LocalEndpoint(in_threads=True)
        if host is not None:
            endpoint = RemoteEndpoint(host, self._session.transfers.connect, lambda notice: None)
            endpoint.auto_reconnect = False
        with contextlib.closing(endpoint):
            yield endpoint

    @contextlib.contextmanager
    def _audited(self, endpoint: Endpoint, action: str, *paths: str) -> Iterator[None]:
        log, user = self._session.executor.audit.append, endpoint.account.rpartition("@")[0]
        host = endpoint.host or _THIS_MACHINE
        common = {"run": secrets.token_hex(4), "host": host, "user": user, "action": action}
        log(**common, event="started", commands=[], ends=[], paths=list(paths))
        event = "interrupted"
        try:
            yield
            event = "done"
        except TransferError:
            event = "failed"
            raise
        finally:
            with contextlib.suppress(GputuiError):  # the change is made, even if this is not logged
                log(**common, event=event, error_code=None, ran=[])


async def refuse_if_read_only(session: Session, host: str | None) -> None:
    """Raises if that machine is read-only under any name. None is this machine."""
    if host is not None:
        await session.executor.refuse_if_read_only(host)
    elif session.is_simulated:  # the demo's names must not be looked up on the network
        session.executor.guard.refuse_if_known(_THIS_MACHINE)
    else:
        await session.executor.guard.refuse(_THIS_MACHINE, LocalLink())
