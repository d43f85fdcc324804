"""A server's cache may still show a folder that a link has replaced, and the files behind it."""

from collections.abc import Collection, Iterable

from gputui.transfer.endpoints.endpoint import Endpoint


async def forget(endpoint: Endpoint, tops: Collection[str], folders: Iterable[str]) -> None:
    """Has the server look anew at these folders, and at the way to them from their `tops`."""
    if endpoint.is_exact:
        return
    outermost: dict[str, None] = {}
    for folder in folders:
        chain = [folder, *endpoint.folders_above(folder)][:-1]  # the root cannot be forgotten
        if chain:
            outermost[next((each for each in reversed(chain) if each in tops), chain[-1])] = None
    for folder in outermost:
        await endpoint.forget_cache(folder)
