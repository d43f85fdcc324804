"""Finds what takes the space in a folder, by entry and by owner."""

import asyncio
import concurrent.futures
import contextlib
import threading
from collections import Counter, defaultdict
from collections.abc import AsyncGenerator, Callable
from dataclasses import dataclass, field

from gputui.transfer.endpoints.endpoint import Endpoint
from gputui.transfer.endpoints.helper.messages import failure_of
from gputui.transfer.endpoints.remote import RemoteEndpoint
from gputui.transfer.fileops import files
from gputui.transfer.fileops.sizing import OTHER_DISK, SizeWalk, local_mounted_paths
from gputui.transfer.manage.sftp_sizing import SftpSizeWalk, mounted_paths
from gputui.transfer.types.entry import SizeReport
from gputui.transfer.types.failure import FailureReason, Result, TransferError

_STEP_S = 0.25


@dataclass(slots=True)
class LeftOut:
    """Folders that were not entered."""

    count: int = 0
    first: str = ""


@dataclass(slots=True)
class FolderSizes:
    """What has been counted so far. Its keys are the names of the folder's own entries."""

    bytes: Counter[str] = field(default_factory=Counter)
    main_owners: dict[str, str] = field(default_factory=dict)  # who has most of each entry
    by_owner: Counter[str] = field(default_factory=Counter)
    unreadable: LeftOut = field(default_factory=LeftOut)
    other_disks: LeftOut = field(default_factory=LeftOut)
    skipped: set[str] = field(default_factory=set)  # entries that hold a mount, or are one
    is_over: bool = False  # the walk has reached its end
    _shares: defaultdict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    _finished: set[str] = field(default_factory=set)
    _partly_read: set[str] = field(default_factory=set)

    def is_exact(self, name: str) -> bool:
        """Whether all of that entry is counted. Otherwise its size is only a lower limit."""
        return name in self._finished and name not in self._partly_read

    def add(self, report: SizeReport) -> None:
        sizes, left_out, finished, self.is_over = report
        for name, owner, count in sizes:
            self.bytes[name] += count
            self.by_owner[owner] += count
            (shares := self._shares[name])[owner] += count
            self.main_owners[name] = max(shares, key=shares.__getitem__)
        for name, path, why in left_out:
            tally = self.other_disks if why == OTHER_DISK else self.unreadable
            tally.count, tally.first = tally.count + 1, tally.first or path
            (self.skipped if why == OTHER_DISK else self._partly_read).add(name)
        self._finished.update(finished)
        for name in finished:
            self._shares.pop(name, None)


async def measure(endpoint: Endpoint, folder: str, sizes: FolderSizes) -> None:
    """Fills `sizes` as it goes. If it is cancelled or fails, they hold what was counted."""
    real = await endpoint.real_path(folder)
    remote = endpoint if isinstance(endpoint, RemoteEndpoint) else None
    reports = _on_a_server(remote, real) if remote else _here(real)
    async with contextlib.aclosing(reports):
        async for report in reports:
            sizes.add(report)


async def mount_of(endpoint: Endpoint, folder: str) -> str:
    """Returns where the disk that holds a folder is mounted, or the folder if that is unknown."""
    real = await endpoint.real_path(folder)
    if isinstance(endpoint, RemoteEndpoint):
        mounted = await mounted_paths((await endpoint.connected()).sftp)
    else:
        mounted = local_mounted_paths()
    above = (path for path in mounted if endpoint.relative(real, path) is not None)
    return max(above, key=len, default=folder)


async def _on_a_server(endpoint: RemoteEndpoint, folder: str) -> AsyncGenerator[SizeReport]:
    await endpoint.use_helper(folder, writes=False)
    session = await endpoint.connected()
    try:
        if session.helper:
            while not (report := await session.helper.size_folder(folder, _STEP_S))[3]:
                yield report
            yield report
        else:
            reports = SftpSizeWalk(session.sftp, folder).reports(_STEP_S)
            async with contextlib.aclosing(reports):
                async for report in reports:
                    yield report
    except TransferError as error:
        raise endpoint.error(FailureReason.STUCK, folder) if session.is_stuck else error from None


async def _here(folder: str) -> AsyncGenerator[SizeReport]:
    try:
        walk, is_over = await _on_its_own_thread(lambda: SizeWalk(folder)), False
        while not is_over:
            report = await _on_its_own_thread(lambda: walk.step(_STEP_S))
            is_over = report[3]
            yield report
    except OSError as error:
        raise TransferError.of(failure_of(files.reading_fault(error, folder))) from error


async def _on_its_own_thread(job: Callable[[], Result]) -> Result:
    """A thread of asyncio's pool that hangs on a disk would keep the app from ending."""
    future = concurrent.futures.Future[Result]()

    def run() -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(job())
            except Exception as error:
                future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(future)
