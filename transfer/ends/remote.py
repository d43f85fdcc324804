"""A server as one end of a transfer. A lost connection is reopened, and the request repeated."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from typing import TypeVar

from transfer.ends.contact import Contact, abandon
from transfer.ends.end import End
from transfer.entry import Entry
from transfer.failure import Failure, Reason, TransferError
from transfer.helper.client import HelperClient
from transfer.mover import Span
from transfer.notice import Event, Notice, Tell
from transfer.route import Connect
from transfer.sftp import wire

Result = TypeVar("Result")

PATIENCE_S = 60.0
_BACK_OFF_S = (0.2, 1, 2, 4, 8, 15)
# A request that is followed by a lost connection this often is the likely cause.
_TRIES = 5
_PASSING = (Reason.CONNECTION_LOST, Reason.UNREACHABLE, Reason.NO_SFTP, Reason.SFTP_SILENT)


class RemoteEnd(End):
    host: str

    def __init__(self, host: str, connect: Connect, tell: Tell, insist: bool = True) -> None:
        self.host = host
        self.insist = insist
        self.is_reconnecting = False
        self.on_failure: Callable[[], None] = lambda: None
        self._connect = connect
        self._tell = tell
        self._contact: Contact | None = None
        self._connecting = asyncio.Lock()
        self._given_up: Failure | None = None
        self._early_helper: asyncio.Task[HelperClient] | None = None
        self._uses_helper: bool | None = None

    @property
    def contact(self) -> Contact | None:
        """If it is in good order."""
        return self._contact if self._contact and not self._contact.failure else None

    async def open(self, expect_helper: bool = False) -> None:
        """With `expect_helper` it starts beside SFTP, and `use_helper` need not wait for it."""
        if self._contact:
            return
        route = await self._connect(self.host, True)
        opening = asyncio.create_task(Contact.open(route, self.host, lambda: self.on_failure()))
        if expect_helper:  # second, because a server may allow only one channel
            self._early_helper = asyncio.create_task(HelperClient.open(route, self.host))
        self._contact = await opening

    async def use_helper(self, landmark: str) -> bool:
        """For the rest of the transfer or not at all: its stamps are not SFTP's."""

        async def start(contact: Contact) -> str | None:
            opening, self._early_helper = self._early_helper, None
            try:
                helper = await (opening or HelperClient.open(contact.route, self.host))
            except TransferError as error:
                if error.failure.reason is Reason.CONNECTION_LOST:
                    raise
                return error.failure.detail or "python3"
            return None if await contact.adopt(helper, landmark) else "chroot"

        if self._uses_helper is None:
            if obstacle := await self._call(start):
                self._tell(Notice(Event.SFTP_ONLY, detail=obstacle, host=self.host))
            self._uses_helper = not obstacle
        return self._uses_helper

    def close(self) -> None:
        self.patient = False
        if self._early_helper:
            abandon(self._early_helper)
        if self._contact:
            self._contact.close()

    async def connected(self) -> Contact:
        if contact := self.contact:
            return contact
        async with self._connecting:
            await self.open()
            assert self._contact
            if (failure := self._contact.failure) and not self._given_up:
                self._contact.close()
                if failure.reason is not Reason.CONNECTION_LOST or not self.patient:
                    raise TransferError.of(failure)
                self._given_up = await self._reconnect()
            if self._given_up:
                raise TransferError.of(self._given_up)
            return self._contact

    async def _reconnect(self) -> Failure | None:
        self._tell(Notice(Event.RECONNECTING, host=self.host))
        self.is_reconnecting, began, pauses = True, time.monotonic(), iter(_BACK_OFF_S)
        try:
            while time.monotonic() - began < PATIENCE_S:
                try:
                    self._contact = await self._contact_again()
                    return None
                except TransferError as error:
                    if error.failure.reason not in _PASSING:
                        return error.failure
                await asyncio.sleep(next(pauses, _BACK_OFF_S[-1]))
            return Failure(Reason.CONNECTION_LOST, host=self.host)
        finally:
            self.is_reconnecting = False
            self.on_failure()

    async def _contact_again(self) -> Contact:
        route = await self._connect(self.host, self.insist)
        contact = await Contact.open(route, self.host, lambda: self.on_failure())
        try:
            if self._uses_helper:
                # On a route of its own, which may log in again: by now we cannot do without it.
                route = await self._connect(self.host, self.insist)
                helper = await HelperClient.open(route, self.host)
                if not await contact.adopt(helper, contact.sftp.home):
                    raise self.error(Reason.CONNECTION_LOST, "")
        except BaseException:
            contact.close()
            raise
        return contact

    async def _call(
        self,
        request: Callable[[Contact], Awaitable[Result]],
        again: Callable[[Contact], Awaitable[Result]] | None = None,
    ) -> Result:
        """`again` takes over after a lost connection, where the first try may have worked."""
        for attempt in range(_TRIES):
            contact = await self.connected()
            try:
                return await request(contact)
            except TransferError as error:
                self._raise_unless_passing(error, contact, attempt)
                contact.close()
            request = again or request
        raise self.error(Reason.CONNECTION_LOST, "")

    def _raise_unless_passing(self, error: TransferError, contact: Contact, attempt: int) -> None:
        if error.failure.reason is not Reason.CONNECTION_LOST:
            raise error
        if contact.is_stuck and (attempt or not self.patient):
            raise self.error(Reason.STUCK, "")

    async def resolve(self, path: str) -> str:
        return await self._call(lambda contact: contact.sftp.without_tilde(path))

    async def look(self, path: str) -> Entry:
        return await self._call(lambda contact: (contact.helper or contact.sftp).look(path))

    async def stat(self, path: str) -> Entry:
        return await self._call(lambda contact: contact.sftp.stat(path))

    async def real_path(self, path: str) -> str:
        return await self._call(lambda contact: contact.sftp.real_path(path))

    async def _scan(self, folder: str) -> AsyncIterator[list[Entry]]:
        seen: set[str] = set()
        for attempt in range(_TRIES):
            contact = await self.connected()
            try:
                async for page in (contact.helper or contact.sftp).scan(folder):
                    news = [entry for entry in page if entry.name not in seen] if attempt else page
                    seen.update([entry.name for entry in news])
                    yield news
                return
            except TransferError as error:
                self._raise_unless_passing(error, contact, attempt)
        raise self.error(Reason.CONNECTION_LOST, "")

    async def make_folder(self, path: str, mode: int) -> None:
        await self._call(lambda c: c.sftp.change(wire.MKDIR, path, wire.attributes(mode)))

    async def create(self, partial: str, mode: int) -> None:
        async def create(contact: Contact) -> None:
            await contact.sftp.run(contact.sftp.mover.writing.create(partial, mode))

        async def again(contact: Contact) -> None:
            if not await self.find(partial):
                await create(contact)

        await self._call(create, again)

    async def check_writable(self, path: str) -> None:
        await self._call(lambda c: c.sftp.run(c.sftp.mover.writing.check_writable(path)))

    async def sync(self, partial: str) -> None:
        await self._call(lambda c: c.sftp.run(c.sftp.mover.writing.sync(partial)))

    async def set_attributes(self, path: str, mode: int | None, mtime: int | None) -> None:
        await self._call(lambda c: c.sftp.change(wire.SETSTAT, path, wire.attributes(mode, mtime)))

    async def publish(self, partial: str, path: str) -> None:
        async def rename(contact: Contact) -> None:
            await contact.sftp.run(contact.sftp.mover.writing.publish(partial, path))

        async def again(contact: Contact) -> None:
            if await self.find(partial):
                await rename(contact)

        await self._call(rename, again)

    async def _remove(self, path: str) -> None:
        await self._call(lambda contact: contact.sftp.change(wire.REMOVE, path))

    async def free_bytes(self, folder: str) -> int | None:
        return await self._call(lambda c: c.sftp.run(c.sftp.mover.writing.free_bytes(folder)))

    async def digests(self, spans: Sequence[Span]) -> list[str | None]:
        return await self._call(lambda contact: (contact.helper or contact.sftp).digests(spans))
