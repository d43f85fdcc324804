"""Has the source log in to the target, and proves that it has reached the right machine."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator

from gputui.transfer.direct import ssh_command
from gputui.transfer.direct.sender import SERVERS_USE_ZSTD, SenderClient
from gputui.transfer.direct.ssh_command import Address
from gputui.transfer.endpoints.protocol.helper_launch import HelperLaunch
from gputui.transfer.endpoints.remote import RemoteEndpoint
from gputui.transfer.types.entry import Place
from gputui.transfer.types.failure import FailureReason, TransferError, unless_fatal
from gputui.transfer.types.route import Startup

# After these no key has been refused, so another address may be tried.
_WRONG_ADDRESS = (FailureReason.DIRECT_UNREACHABLE, FailureReason.DIRECT_OTHER_HOST)
_COMMAND_FAILED = (FailureReason.SFTP_SILENT, FailureReason.DIRECT_FAILED)


class SourceLogin:
    """Opens senders that are connected to the target. It makes one login at a time."""

    def __init__(self, source: RemoteEndpoint, target: RemoteEndpoint, wants_agent: bool) -> None:
        # The login begins while the helpers start, and waits for this only to check where it led.
        self.has_helpers = asyncio.Event()
        # False after a login that was or may have been refused. Servers ban those who repeat one.
        self.may_try_again = True
        self._source = source
        self._target = target
        self._wants_agent = wants_agent
        self._uses_agent = False
        self._proven: Address | None = None
        self._one_at_a_time = asyncio.Lock()

    async def open(self) -> SenderClient:
        """Returns a sender that is ready for work. Raises TransferError."""
        async with self._one_at_a_time, contextlib.AsyncExitStack() as stack:
            self.may_try_again = True
            if self._wants_agent:
                route = (await self._source.connected()).route
                self._uses_agent = await stack.enter_async_context(route.forwarding_agent())
            assumed = await self._startups()
            try:
                return await self._search()
            except TransferError as error:
                if error.failure.reason not in _COMMAND_FAILED:
                    raise
                await self.has_helpers.wait()
                if await self._startups() == assumed:
                    raise
            return await self._search()  # in the way that the helpers have found meanwhile

    async def _startups(self) -> list[Startup]:
        return [(await each.connected()).startup for each in (self._source, self._target)]

    async def _search(self) -> SenderClient:
        """Tries each address in turn. If none leads to the target, the first error is raised."""
        errors: list[TransferError] = []
        sender = await self._new_sender()
        try:
            async with contextlib.aclosing(self._addresses(sender)) as addresses:
                async for address in addresses:
                    if errors:
                        sender.channel.close()
                        sender = await self._new_sender()
                    try:
                        await self._connect(sender, address)
                    except TransferError as error:
                        if error.failure.reason not in _WRONG_ADDRESS:
                            raise
                        errors.append(error)
                    else:
                        self._proven = address
                        return sender
            raise errors[0]
        except BaseException:
            sender.channel.close()
            if sender.channel.has_stalled:
                raise self._error(FailureReason.DIRECT_FAILED, "ssh: timed out") from None
            raise

    async def _new_sender(self) -> SenderClient:
        session = await self._source.connected()
        sender = await SenderClient.open(session.route, self._source.host, session.startup)
        sender.target_host = self._target.host
        return sender

    async def _addresses(self, sender: SenderClient) -> AsyncGenerator[Address | None, None]:
        """Gives the ways to the target, the likeliest first. None means that no login is needed."""
        if self._proven:
            yield self._proven
            return
        target = await (await self._target.connected()).route.destination()
        knows_alias, is_at_target = await asyncio.gather(
            sender.knows(target.alias), self._is_at_target(sender)
        )
        if is_at_target:
            yield None
            return
        if knows_alias:
            yield Address(target.alias)
        yield Address(
            target.alias if knows_alias else target.hostname, target.hostname, target.port
        )
        # We may know the target only by a forwarded port, or by a name that several machines share.
        own = ssh_command.address_in((await self._target_place()).ssh_connection)
        if own and own != (target.hostname, target.port):
            yield Address(target.alias if knows_alias else own[0], *own)

    async def _target_place(self) -> Place:
        await self.has_helpers.wait()
        helper = (await self._target.connected()).helper
        assert helper
        try:
            return await helper.place()
        except TransferError as error:
            if error.failure.ends_the_transfer:
                raise
            raise self._error(
                FailureReason.DIRECT_FAILED, f"/proc: {error.failure.detail}"
            ) from None

    async def _is_at_target(self, sender: SenderClient) -> bool:
        if self._source.account != self._target.account:
            return False
        place = await self._target_place()
        here = await unless_fatal(sender.place(place.pid))
        return bool(here and here.identity == place.identity)

    async def _connect(self, sender: SenderClient, address: Address | None) -> None:
        session = await self._target.connected()
        target, launch = await session.route.destination(), HelperLaunch.new(session.startup)
        command = ["/bin/sh", "-c", launch.command]
        if address:
            command = ssh_command.command(target, address, launch.command, self._uses_agent)
        self.may_try_again = address == self._proven
        ended, place = await asyncio.gather(
            sender.connect(command, ssh_command.variables(target), launch), self._target_place()
        )
        if ended:
            raise await self._diagnose(sender, address, *ended)
        self.may_try_again = True
        source, session = await self._source.connected(), await self._target.connected()
        # Another machine may lack the folder, and its helper then ends. So its error comes last.
        is_there, *errors = await asyncio.gather(
            sender.is_connected_to(place),
            sender.enter(source.sftp.home, None, SERVERS_USE_ZSTD),
            sender.enter_target(session.sftp.home, session.umask),
            return_exceptions=True,
        )
        if is_there is False:
            if await self._target_place() != place:  # the process that proves it has ended
                raise TransferError(FailureReason.CONNECTION_LOST, host=self._target.host)
            raise self._error(FailureReason.DIRECT_OTHER_HOST, str(address))
        for error in (is_there, *errors):
            if isinstance(error, BaseException):
                raise error

    async def _diagnose(
        self, sender: SenderClient, address: Address | None, status: int | None, stderr: str
    ) -> TransferError:
        reason, detail = ssh_command.explain(status, stderr)
        self.may_try_again = reason in _WRONG_ADDRESS
        if reason is FailureReason.DIRECT_OTHER_HOST:
            detail = str(address)
        elif reason is FailureReason.DIRECT_REFUSED and address:
            if self._uses_agent:
                reason = FailureReason.DIRECT_AGENT_REFUSED
            elif self._wants_agent:
                reason = FailureReason.DIRECT_NO_AGENT
            elif not (detail := await sender.public_key(address.arguments)):
                reason = FailureReason.DIRECT_NO_KEY
        return self._error(reason, detail)

    def _error(self, reason: FailureReason, detail: str) -> TransferError:
        return TransferError(reason, self._target.host, detail, self._source.host)
