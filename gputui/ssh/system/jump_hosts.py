"""Keeps a jump host from being asked, or refusing, once for each host behind it."""

import asyncio
import contextlib
import os
import re
import shlex
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator

from gputui.model.errors import ErrorCode, GputuiError
from gputui.ssh.auth import timeouts
from gputui.ssh.auth.prompter import CredentialCache
from gputui.ssh.config.resolver import HostConfig
from gputui.ssh.single_flight import SingleFlight
from gputui.ssh.system.master import MasterLogin

_PROVEN_S = 60.0  # how long the end of one login lets others go ahead together


class SharedJumpHost:
    """Our master at a jump host. It ends when the last host behind it has left."""

    def __init__(self) -> None:
        self._login: MasterLogin | None = None
        self._logging_in: SingleFlight[MasterLogin] = SingleFlight()
        self._users = 0

    async def join(
        self, log_in: Callable[[], Awaitable[MasterLogin]], until: contextlib.ExitStack
    ) -> MasterLogin:
        """The login, which stays open at least until that stack is closed."""

        async def renew() -> MasterLogin:
            if self._login:
                self._login.close()
            self._login = await log_in()
            return self._login

        self._users += 1
        until.callback(self._leave)
        if self._login and not self._login.is_closed:
            return self._login
        return await self._logging_in.result(None, renew)

    def _leave(self) -> None:
        self._users -= 1
        # One that needed a code is kept, or a host that is down would ask for a code at every try.
        if not self._users and self._login and self._login.is_repeatable:
            self._login.close()


def proxy_setting(ssh: str, socket: str) -> str:
    """The value for -o with which ssh reaches its host through the master at `socket`."""
    # With a ProxyCommand that fails, this ssh cannot log in anywhere if the master has gone.
    words = ssh, "-F", os.devnull, "-oProxyCommand=false", "-S", socket.replace("%", "%%")
    return f"ProxyCommand={shlex.join(words).replace('%', '%%')} -W '[%h]:%p' jump-host"


@contextlib.contextmanager
def noticing_silence(jump: MasterLogin) -> Iterator[None]:
    """If a login through the jump host takes long, this checks that the jump host still answers.

    ssh itself sits out a long silence. That is right only if the config asks for it, or if a new
    login would need the user.
    """

    async def check() -> None:
        await asyncio.sleep(timeouts.KEEPALIVE_S)
        if not jump.patience_s:
            with contextlib.suppress(GputuiError):
                await jump.ping()

    checking = asyncio.create_task(check())
    with contextlib.ExitStack() as afterwards:
        afterwards.callback(checking.cancel)
        try:
            yield
        except GputuiError as error:
            if error.code is ErrorCode.CONNECT_TIMEOUT:  # the check may need more time
                jump.at_the_end.enter_context(afterwards.pop_all())
            raise
    jump.note_serving()


@contextlib.contextmanager
def naming_the_cause(jump: MasterLogin) -> Iterator[None]:
    """Only the master hears why the jump host could not reach a host. This puts it in the error."""
    before = len(jump.said())
    try:
        yield
    except GputuiError as error:
        causes = set(re.findall(r"open failed: (.*)", "\n".join(jump.said()[before:])))
        # The master does not say which host it means, so a cause is certain only if all agree.
        if error.code is ErrorCode.SSH_FAILED and len(causes) == 1:
            error.details["detail"] = f"{jump.config.alias}: {causes.pop()}"
        raise


@contextlib.contextmanager
def keeping_refusals(config: HostConfig, credentials: CredentialCache) -> Iterator[None]:
    """Keeps a login from a jump host that has refused another, until the user asks for it."""
    refusals, jumps = credentials.jump_host_refusals, config.chain[:-1]
    for jump in jumps:
        if jump in refusals:
            raise refusals[jump]
    try:
        yield
    except GputuiError as error:
        for jump in jumps:
            if error.is_final and jump.alias == error.details.get("jump_host"):
                refusals[jump] = error
        raise


@contextlib.asynccontextmanager
async def after_the_first(jump: HostConfig, credentials: CredentialCache) -> AsyncIterator[None]:
    """Where ssh cannot share a login, one host tries the jump host before all the others do."""
    firsts = credentials.first_through_jump_host
    if first := firsts.get(jump):
        await first.wait()
        yield
        return
    first = firsts[jump] = asyncio.Event()
    proven_s = 0.0
    try:
        yield
        proven_s = _PROVEN_S
    finally:
        first.set()
        asyncio.get_running_loop().call_later(proven_s, firsts.pop, jump)
