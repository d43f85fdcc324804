"""Lists folders for someone who is looking around, on one SFTP session that is kept open."""

import asyncio
import posixpath
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from transfer.route import Route
from transfer.sftp.client import Entry, SftpClient


@dataclass(frozen=True, slots=True)
class Listing:
    folder: str
    entries: list[Entry]
    file_name: str | None  # if the path named a file in that folder


class Browser:
    def __init__(self, get_route: Callable[[], Awaitable[Route]]) -> None:
        self._get_route = get_route
        self._client: SftpClient | None = None

    async def look_at(self, path: str) -> Listing:
        if self._client is None or self._client.error:
            self._client = await SftpClient.open(await self._get_route())
        client = self._client
        try:
            return await _listing(client, await client.without_tilde(path))
        except asyncio.CancelledError:
            client.close()  # it may be stuck on a dead mount, and serves one request at a time
            raise

    def close(self) -> None:
        if self._client:
            self._client.close()


async def _listing(client: SftpClient, path: str) -> Listing:
    file_name = None
    if not (await client.stat(path)).is_folder:
        path, file_name = posixpath.split(path)
    # An absolute path is kept as written, so that "up" returns through the link that led here.
    plain = path.startswith("/") and ".." not in path.split("/")
    folder = posixpath.normpath(path) if plain else await client.real_path(path or ".")
    return Listing(folder, await client.list_folder(folder), file_name)
