"""Shares the listing of a refresh between two helpers, since each can use only one core."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable

from gputui.transfer.endpoints.helper.client import HelperClient
from gputui.transfer.types.entry import BriefPage
from gputui.transfer.types.failure import TransferError

# With so many folders waiting, the tree is large enough to repay the start of a second helper.
WORTH_FOLDERS = 32


class Listers:
    """Gives each folder to the helper that has fewer to list."""

    def __init__(
        self, first: HelperClient, open_second: Callable[[], Awaitable[HelperClient]]
    ) -> None:
        self._first = first
        self._open_second = open_second
        self._folders = {first: 0}
        self._opening: asyncio.Task[None] | None = None

    async def scan_briefly(self, folder: str) -> AsyncIterator[BriefPage]:
        if not self._opening and self._folders[self._first] >= WORTH_FOLDERS:
            self._opening = asyncio.create_task(self._add_second())
        working = (each for each in self._folders if not each.channel.failure)
        helper = min(working, key=self._folders.__getitem__, default=self._first)
        self._folders[helper] += 1
        try:
            async for page in helper.scan_briefly(folder):
                yield page
        finally:
            self._folders[helper] -= 1

    def close(self) -> None:
        if self._opening:
            self._opening.cancel()
        for helper in self._folders:
            helper.channel.close()

    async def _add_second(self) -> None:
        with contextlib.suppress(TransferError):  # a refused channel only costs speed
            self._folders[await self._open_second()] = 0
