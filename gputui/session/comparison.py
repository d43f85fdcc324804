"""Counts what a copy onto existing files would add, replace and leave, by a dry run of it."""

import asyncio
from collections import Counter
from dataclasses import replace

from gputui.transfer.transfer import Transfer
from gputui.transfer.types.failure import Failure
from gputui.transfer.types.notice import Difference, Notice, NoticeKind
from gputui.transfer.types.request import Request
from gputui.transfer.types.route import Connect


class Comparison:
    """Its counts grow while `run` is at work."""

    def __init__(self, request: Request, connect: Connect) -> None:
        self.differing = Counter[Difference]()
        self.failures: tuple[Failure, ...] = ()
        self._request = replace(request, skip_existing=True, dry_run=True)
        self._connect = connect
        self._engine: Transfer | None = None
        self._same: int | None = None

    @property
    def same(self) -> int:
        if self._same is not None:
            return self._same
        done = self._engine.progress().done_files if self._engine else 0
        return max(done - self.differing.total(), 0)

    async def run(self) -> None:
        self._engine = await asyncio.to_thread(
            Transfer, self._request, self._connect, None, self._note, in_app=True
        )
        summary = await self._engine.run()
        self._same, self.failures = summary.skipped_files, summary.failures

    def _note(self, notice: Notice) -> None:
        if notice.kind is NoticeKind.WOULD_COPY:
            self.differing[notice.difference] += 1
