"""Which hosts must not be changed: those that the user has named, under any of their aliases."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

from gputui.model.errors import ErrorCode, GputuiError
from gputui.ssh.config.target import SshOptions, is_same_host
from gputui.ssh.link import Connection, Link


@dataclass(frozen=True, slots=True)
class ReadOnly:
    """What --read-only and --read-only-host say."""

    everywhere: bool = False
    hosts: Collection[str] = ()

    def covers(self, host: str) -> bool:
        """Whether it does so by name. Only a ReadOnlyGuard knows other aliases."""
        return self.everywhere or any(is_same_host(guarded, host) for guarded in self.hosts)


class _Reading(NamedTuple):
    at: float
    boot_id: str | None


class ReadOnlyGuard:
    """Refuses to change a read-only machine, whatever name leads to it."""

    def __init__(self, read_only: ReadOnly, ssh: SshOptions) -> None:
        self._read_only = read_only
        self._ssh = ssh
        self._boot_ids: dict[str, str] = {}  # the latest of each host
        self._first_seen_at: dict[str, float] = {}  # by boot id
        self._guarded_boots: dict[str, str] = {}  # the read-only name, by boot id
        self._readings: dict[str, _Reading] = {}  # by host; a failed one too, since it takes long
        self._links: dict[str, Link] = {}  # each remembers a refused login, and never repeats it
        self._locks: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    def note_boot_id(self, host: str, boot_id: str) -> None:
        """Takes note of the machine that a name leads to now."""
        if not boot_id:
            return
        self._readings[host] = reading = _Reading(time.monotonic(), boot_id)
        if self._boot_ids.get(host) != boot_id:
            self._boot_ids[host] = boot_id
            self._first_seen_at.setdefault(boot_id, reading.at)
            if self._read_only.covers(host):
                self._guarded_boots[boot_id] = host

    def is_known_to_cover(self, host: str) -> bool:
        """Whether the host is read-only, as far as can be told without connecting to anything."""
        return self._read_only.covers(host) or self._boot_ids.get(host) in self._guarded_boots

    def refuse_if_known(self, host: str) -> None:
        if self._read_only.covers(host):
            raise GputuiError(ErrorCode.READ_ONLY)
        if guarded := self._guarded_boots.get(self._boot_ids.get(host, "")):
            raise GputuiError(ErrorCode.READ_ONLY, same_as=guarded)

    async def refuse(self, host: str, link: Link) -> None:
        """Raises if the host is read-only, or cannot be reached to find that out."""
        self.refuse_if_known(host)
        if not self._read_only.hosts or link.is_simulated:
            return
        from gputui.ssh import identity  # late: --help and Tab need no SSH library

        if not link.is_local:
            await link.route()  # logs in, also where there is no shell
        if boot_id := await identity.boot_id(link):
            self.note_boot_id(host, boot_id)
            self.refuse_if_known(host)
        names = list(self._read_only.hosts)
        answers = await asyncio.gather(*(self._is_same(n, link.login, boot_id) for n in names))
        if any(answers):
            raise GputuiError(ErrorCode.READ_ONLY, same_as=names[answers.index(True)])
        if None in answers:
            raise GputuiError(ErrorCode.READ_ONLY, may_be=names[answers.index(None)])

    async def _is_same(
        self, guarded: str, login: Connection | None, boot_id: str | None
    ) -> bool | None:
        """Whether the login is on the guarded host's machine, or None if nothing shows that."""
        from gputui.ssh import identity
        from gputui.ssh.config import resolver

        if boot_id and (theirs := await self._boot_id_of(guarded, self._first_seen_at[boot_id])):
            return theirs == boot_id
        # One of the two cannot be asked, so what is known of its address and key has to do.
        if guarded == "local":
            return False
        config = await resolver.resolve(*self._ssh.for_host(guarded))
        if login and await identity.has_address_of(login, config):
            return True
        has_its_key = await identity.has_host_key_of(login, config)
        return (
            False if has_its_key is None and await identity.leads_nowhere(config) else has_its_key
        )

    async def _boot_id_of(self, guarded: str, since: float) -> str | None:
        """The host's boot id. One that was read before `since` may be from an earlier boot."""
        from gputui.ssh import identity

        async with self._locks[guarded]:
            if guarded not in self._readings or self._readings[guarded].at < since:
                link = self._link_to(guarded)
                try:
                    boot_id = await identity.boot_id(link)
                finally:
                    await link.close()
                self._readings[guarded] = _Reading(time.monotonic(), boot_id)
                self.note_boot_id(guarded, boot_id or "")
        return self._readings[guarded].boot_id

    def _link_to(self, guarded: str) -> Link:
        """A link that asks the user nothing, since they did not ask to log in there."""
        from gputui.ssh.auth.prompter import Prompter
        from gputui.ssh.connection import SshLink
        from gputui.ssh.local import LocalLink

        if guarded == "local":
            return LocalLink()
        if guarded not in self._links:
            self._links[guarded] = SshLink.to(guarded, *self._ssh.for_host(guarded), Prompter())
        return self._links[guarded]
