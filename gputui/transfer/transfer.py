"""The entry point of the copy engine: runs a request, or discards an unfinished one."""

import asyncio
import time
from dataclasses import replace
from pathlib import Path

from gputui.transfer.context import CopyContext
from gputui.transfer.endpoints.endpoint import Endpoint
from gputui.transfer.endpoints.local import LocalEndpoint
from gputui.transfer.endpoints.remote import RemoteEndpoint
from gputui.transfer.host_copy import HostCopy
from gputui.transfer.journal import store
from gputui.transfer.resume import keeper, sweep
from gputui.transfer.scan.folders import TargetFolders
from gputui.transfer.scan.local_target import check_local_target
from gputui.transfer.scan.placement import Placement
from gputui.transfer.types.failure import TransferError
from gputui.transfer.types.notice import NoticeHandler
from gputui.transfer.types.progress import Progress, Summary
from gputui.transfer.types.removal import Audit, ConfirmRemoval, RemovalResult
from gputui.transfer.types.request import Request
from gputui.transfer.types.route import Connect
from gputui.transfer.types.stats import TransferStats


class Transfer:
    """One run of a request, which copies from each source host in turn.

    Cancel `run` to pause. A new Transfer of the same request goes on from there.
    """

    def __init__(
        self,
        request: Request,
        connect: Connect,
        journals: Path | None,
        notify: NoticeHandler,
        in_app: bool = False,
        confirm: ConfirmRemoval | None = None,
        audit: Audit = lambda **fields: None,
    ) -> None:
        """`in_app` keeps disk work and bulk data off the event loop, at some cost in speed.

        A mirror deletes only what `confirm` allows, and tells `audit` of it on a server.
        """
        self._confirm = confirm
        self._audit = audit
        self._deleted: RemovalResult | None = None
        self._request = request.anchored()
        self._connect = connect
        self._keeper = keeper.JournalKeeper(journals, self._request, notify)
        self._notify = notify
        self._in_app = in_app
        self._stats = TransferStats(notify)
        self._copy: HostCopy | None = None
        self._connections = 0
        self._complete = False  # every source was listed to its end
        self.resumable = False

    def progress(self) -> Progress:
        return self._copy.progress() if self._copy else Progress()

    async def run(self) -> Summary:
        began, stats = time.monotonic(), self._stats
        with stats.recording_failure():
            check_local_target(self._request)
            try:
                await self._run()
            finally:
                self.resumable = self._keeper.close(self._complete, bool(stats.failures))
        return Summary(
            files=stats.done_files - stats.skipped_files,
            bytes=stats.moved_bytes,
            seconds=time.monotonic() - began,
            connections=self._connections,
            failures=(*stats.failures, *([stats.fatal] if stats.fatal else [])),
            skipped_files=stats.skipped_files,
            reused_bytes=stats.reused_bytes,
            resumable=self.resumable,
            deleted=self._deleted,
        )

    async def _run(self) -> None:
        request, stats = self._request, self._stats
        target, placement = self._endpoint(request.target.host), Placement(self._keeper)
        listed_all, sources = True, list[Endpoint]()
        try:
            for host in dict.fromkeys(source.host for source in request.sources):
                sources.append(src := self._endpoint(host))
                ctx = CopyContext(request, src, target, stats, self._notify, self._in_app)
                self._copy = HostCopy(ctx, self._keeper, placement)
                try:
                    await self._copy.run([s.path for s in request.sources if s.host == host])
                finally:
                    if not request.delete:  # a mirror comes back to its sources
                        src.close()
                    self._connections = max(self._connections, self._copy.pool.peak_streams)
                if stats.fatal and stats.fatal.host == target.host:
                    return
                if stats.fatal:  # one failed source host does not stop the others
                    stats.failures[stats.fatal] = None
                    stats.fatal, listed_all = None, False
            if placement.folders and self._keeper.journal:
                ctx.journal = self._keeper.journal
                await self._finish_files(ctx, placement.folders, listed_all)
                await self._mirror(ctx, placement)
                if listed_all and not request.dry_run:
                    await placement.folders.finish(ctx)
            self._complete = listed_all
        finally:
            for endpoint in (*sources, target):
                endpoint.close()

    async def _mirror(self, ctx: CopyContext, placement: Placement) -> None:
        if not (placement.extras and placement.folders):
            return
        from gputui.transfer.mirror.mirror import Mirror  # late: few copies need it

        mirror = Mirror(ctx, placement.extras)
        unblocked = await mirror.run(self._confirm, self._audit)
        self._deleted = mirror.result
        for source, entries in unblocked.items():
            self._copy = HostCopy(replace(ctx, source=source), self._keeper, placement)
            await self._copy.run_unblocked(entries)
            if self._stats.fatal:
                break
        if self._stats.fatal:
            raise TransferError.of(self._stats.fatal)
        if unblocked:
            await self._finish_files(ctx, placement.folders, listed_all=True)

    async def _finish_files(
        self, ctx: CopyContext, folders: TargetFolders, listed_all: bool
    ) -> None:
        stats = self._stats
        if self._request.dry_run:
            return
        await folders.links.make(ctx)
        await sweep.finish_batches(ctx.target, ctx.journal, stats.replaced, self._notify)
        # Every source was listed, so a partial file that remains has lost its source.
        if listed_all:
            notify = None if stats.failures else self._notify
            await sweep.sweep_large(ctx.target, ctx.journal, notify)

    def _endpoint(self, host: str | None) -> Endpoint:
        if host is None:
            return LocalEndpoint(in_threads=self._in_app)
        ignore_login_limit = self._request.connections is not None
        return RemoteEndpoint(host, self._connect, self._notify, ignore_login_limit)


async def discard(
    request: Request,
    connect: Connect,
    journals: Path | None,
    notify: NoticeHandler = lambda notice: None,
) -> None:
    """Gives up an unfinished transfer. Files that have arrived whole stay."""
    request, host = request.anchored(), request.target.host
    for path in await asyncio.to_thread(store.paths_of, journals, request) if journals else ():
        journal, is_swept = await keeper.take(path, request, notify), False
        dst = (
            LocalEndpoint(in_threads=True)
            if host is None
            else RemoteEndpoint(host, connect, notify)
        )
        try:
            await sweep.sweep_large(dst, journal, notify)
            await sweep.finish_batches(dst, journal, (), notify)
            is_swept = True
        finally:
            dst.close()
            store.release(path, journal, keep=not is_swept)
