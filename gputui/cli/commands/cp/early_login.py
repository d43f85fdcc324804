"""Begins the first logins of a copy, so that the servers work while the engine is imported."""

import asyncio
import contextlib
from collections.abc import AsyncIterator

from gputui.transfer.scan.local_target import check_local_target
from gputui.transfer.types.failure import TransferError
from gputui.transfer.types.request import Request
from gputui.transfer.types.route import Connect, Route


@contextlib.asynccontextmanager
async def started(request: Request, connect: Connect) -> AsyncIterator[Connect]:
    """Gives a Connect whose first call for a host has the outcome of the early login.

    So a login that fails is reported as usual, and costs the server no second attempt.
    """
    ignore_login_limit = True  # the first login is always needed
    logins = {
        host: asyncio.ensure_future(connect(host, ignore_login_limit))
        for host in _first_hosts(request)
    }

    async def take_over(host: str, ignore_login_limit: bool) -> Route:
        if host in logins:
            return await logins.pop(host)
        return await connect(host, ignore_login_limit)

    try:
        yield take_over
    finally:
        for login in logins.values():
            login.cancel()
        await asyncio.gather(*logins.values(), return_exceptions=True)


def _first_hosts(request: Request) -> list[str]:
    """The hosts that the engine would log in to at its start."""
    try:
        check_local_target(request.anchored())
    except TransferError:  # the engine reports it
        return []
    return [host for host in dict.fromkeys((request.sources[0].host, request.target.host)) if host]
