"""The app's transfers. They run one after another, so that each has the whole bandwidth."""

import asyncio
import tempfile
from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from gputui.actions.executor import PlanExecutor
from gputui.model.errors import ErrorCode, GputuiError
from gputui.session.queued_transfer import RATE_EVERY_S, QueuedTransfer, TransferState, hosts_of
from gputui.ssh.transfer_route import connector
from gputui.transfer.journal.store import unfinished
from gputui.transfer.transfer import Transfer, discard
from gputui.transfer.types.failure import TransferError
from gputui.transfer.types.progress import Progress
from gputui.transfer.types.removal import RemovalPlan
from gputui.transfer.types.request import Request

_MAX_ENDED = 100
_CLOSE_WAIT_S = 10


def _relayed(request: Request) -> Request:
    return replace(request, direct=False, forward_agent=False)


class TransferQueue:
    def __init__(self, executor: PlanExecutor, journals: Path | None) -> None:
        """With no folder for `journals`, a transfer can be resumed only until the app ends."""
        self.items: list[QueuedTransfer] = []
        self.revision = 0  # grows with every change, for those who poll
        self.is_persistent = journals is not None
        self.connect = connector(lambda host: executor.fleet.hosts[host].link)
        self._executor = executor
        self._journals = journals
        self._scratch: tempfile.TemporaryDirectory[str] | None = None
        self.on_stopped: Callable[[QueuedTransfer], None] = lambda transfer: None
        # Asked when a mirror has copied its files and has something to delete.
        self.confirm_mirror: Callable[[QueuedTransfer, RemovalPlan], Awaitable[bool]] | None = None
        self._tasks: dict[QueuedTransfer, asyncio.Task[None]] = {}
        self._once_stopped: dict[QueuedTransfer, Callable[[QueuedTransfer], None]] = {}
        self._one_at_a_time = asyncio.Lock()

    @property
    def servers(self) -> list[str]:
        """The watched hosts, except `local`, which is this machine."""
        hosts = self._executor.fleet.hosts
        return [name for name, host in hosts.items() if not host.link.is_local]

    @property
    def pending(self) -> list[QueuedTransfer]:
        """The transfers that are not over."""
        return [transfer for transfer in self.items if not transfer.is_over]

    @property
    def running(self) -> QueuedTransfer | None:
        return next(
            (transfer for transfer in self.items if transfer.state is TransferState.RUNNING), None
        )

    def may_write_to(self, host: str | None) -> bool:
        return host is None or not self._executor.guard.is_known_to_cover(host)

    def find_pending(self, request: Request) -> QueuedTransfer | None:
        """Finds the same copy, whichever way its data goes."""
        wanted = _relayed(request)
        return next((each for each in self.pending if _relayed(each.request) == wanted), None)

    async def load_unfinished(self) -> int:
        """Adds what earlier processes left unfinished on the watched hosts. Returns how many."""
        if not (self.is_persistent and self._journals):
            return 0
        found, count = await asyncio.to_thread(unfinished, self._journals), 0
        for each in found:
            if hosts_of(each.request) <= set(self.servers) and not self.find_pending(each.request):
                self.items.append(transfer := QueuedTransfer(each.request))
                transfer.progress = Progress(each.done_bytes, each.total_bytes, listing=False)
                transfer.has_leftovers, transfer.stopped_at = True, each.stopped_at
                self._set_state(transfer, TransferState.UNFINISHED)
                count += 1
        return count

    def add(self, request: Request) -> QueuedTransfer:
        self._refuse_if_read_only(request)
        for old in [transfer for transfer in self.items if transfer.is_over][:-_MAX_ENDED]:
            self.clear(old)
        self.items.append(transfer := QueuedTransfer(request))
        self._start(transfer, TransferState.WAITING, self._run(transfer))
        return transfer

    def pause(self, transfer: QueuedTransfer) -> None:
        # One that is stopping is left alone: a second cancel would cut its clean-up short.
        if transfer.is_under_way and (task := self._tasks.get(transfer)):
            self._set_state(transfer, TransferState.STOPPING)
            task.cancel()

    def resume(self, transfer: QueuedTransfer) -> None:
        self._refuse_if_read_only(transfer.request)
        if transfer.state is TransferState.STOPPING:
            self._once_stopped.setdefault(transfer, self.resume)
        elif transfer.can_resume:
            self._start(transfer, TransferState.WAITING, self._run(transfer))

    def reroute(self, transfer: QueuedTransfer, direct: bool, forward_agent: bool) -> None:
        """Continues a copy between servers directly, or through this machine."""
        request = replace(transfer.request, direct=direct, forward_agent=forward_agent)
        if request != transfer.request:
            transfer.request = request
            self.pause(transfer)
        self.resume(transfer)

    def cancel(self, transfer: QueuedTransfer) -> None:
        """Stops it for good, and removes its partial files."""
        self._refuse_if_read_only(transfer.request)
        self.pause(transfer)
        if transfer.state is TransferState.STOPPING:
            self._once_stopped[transfer] = self.cancel
        elif transfer.can_resume:
            self._start(transfer, TransferState.DISCARDING, self._discard(transfer))

    def clear(self, transfer: QueuedTransfer) -> None:
        """Removes a transfer from the list, if it is over."""
        if transfer.is_over:
            self.items.remove(transfer)
            self.revision += 1

    def clear_of_removed_hosts(self) -> None:
        """Clears the ended transfers of hosts that were removed. They cannot be retried."""
        for transfer in list(self.items):
            if hosts_of(transfer.request) - set(self.servers):
                self.clear(transfer)

    async def close(self) -> None:
        """Pauses every transfer and waits for it. Those that cannot be resumed are cancelled."""
        self.on_stopped = lambda transfer: None
        self._once_stopped = {o: f for o, f in self._once_stopped.items() if f == self.cancel}
        for transfer in self.items:
            self.pause(transfer)
            if not self.is_persistent:  # nothing would ever come back for its partial files
                self.cancel(transfer)
        while self._tasks:
            ended, late = await asyncio.wait(self._tasks.values(), timeout=_CLOSE_WAIT_S)
            await asyncio.sleep(0)  # one that has stopped may start its discard
            for task in () if ended else late:
                task.cancel()
        if self._scratch:
            self._scratch.cleanup()

    def _refuse_if_read_only(self, request: Request) -> None:
        if request.target.host is not None:
            self._executor.guard.refuse_if_known(request.target.host)

    async def _refuse_if_alias(self, request: Request) -> None:
        if request.target.host is not None:
            await self._executor.refuse_if_read_only(request.target.host)

    def _journal_folder(self) -> Path:
        if self._journals is None:
            self._scratch = tempfile.TemporaryDirectory(prefix="gputui-")
            self._journals = Path(self._scratch.name, "transfers")
        return self._journals

    def _set_state(self, transfer: QueuedTransfer, state: TransferState) -> None:
        transfer.state = state
        self.revision += 1

    def _start(
        self, transfer: QueuedTransfer, state: TransferState, work: Coroutine[Any, Any, None]
    ) -> None:
        transfer.failures, transfer.summary = [], None
        self._set_state(transfer, state)
        self._tasks[transfer] = asyncio.create_task(work)
        self._tasks[transfer].add_done_callback(partial(self._task_done, transfer))

    async def _run(self, transfer: QueuedTransfer) -> None:
        async with self._one_at_a_time:
            await self._refuse_if_alias(transfer.request)
            journals = self._journal_folder()
            # This is done in a thread, because it visits every source, and there may be very many.
            engine = await asyncio.to_thread(
                Transfer,
                transfer.request,
                self.connect,
                journals,
                transfer.add_notice,
                in_app=True,
                confirm=self.confirm_mirror and partial(self.confirm_mirror, transfer),
                audit=self._executor.audit.append,
            )
            had_leftovers, transfer.has_leftovers = transfer.has_leftovers, True
            self._set_state(transfer, TransferState.RUNNING)
            following = asyncio.create_task(self._follow(transfer, engine))
            try:
                transfer.summary = summary = await engine.run()
            finally:
                following.cancel()
                self._set_progress(transfer, engine.progress())
                # A run that never got going says nothing of what an earlier one left.
                succeeded = transfer.summary and not transfer.summary.failures
                transfer.has_leftovers = engine.resumable or (had_leftovers and not succeeded)
            transfer.failures += summary.failures

    async def _follow(self, transfer: QueuedTransfer, engine: Transfer) -> None:
        while True:
            await asyncio.sleep(RATE_EVERY_S)
            self._set_progress(transfer, engine.progress())
            transfer.rates.append(transfer.progress.bytes_per_s)

    def _set_progress(self, transfer: QueuedTransfer, progress: Progress) -> None:
        before = transfer.progress
        if not progress.total_bytes:  # a resumed run has yet to find what is done
            progress = replace(
                progress, done_bytes=before.done_bytes, total_bytes=before.total_bytes
            )
        transfer.progress = progress
        self.revision += 1

    async def _discard(self, transfer: QueuedTransfer) -> None:
        if transfer.has_leftovers:
            await self._refuse_if_alias(transfer.request)
            journals = self._journal_folder()
            await discard(transfer.request, self.connect, journals, transfer.add_notice)
            transfer.has_leftovers = False

    def _task_done(self, transfer: QueuedTransfer, task: asyncio.Task[None]) -> None:
        del self._tasks[transfer]
        error = None if task.cancelled() else task.exception()
        if isinstance(error, TransferError):
            transfer.failures.append(error.failure)
        elif isinstance(error, GputuiError):
            transfer.failures.append(error)
        elif error:  # a fault of ours costs this transfer, not the app
            transfer.failures.append(GputuiError(ErrorCode.INTERNAL, detail=repr(error)))
        transfer.progress = replace(
            transfer.progress, bytes_per_s=None, connection_rates=(), reconnecting=False
        )
        if task.cancelled():
            self._set_state(transfer, TransferState.PAUSED)
        elif transfer.failures:
            self._set_state(transfer, TransferState.FAILED)
        elif transfer.state is TransferState.DISCARDING:
            self._set_state(transfer, TransferState.CANCELLED)
        else:
            self._set_state(transfer, TransferState.DONE)
        if next_step := self._once_stopped.pop(transfer, None):
            next_step(transfer)
        if transfer not in self._tasks:
            self.on_stopped(transfer)
