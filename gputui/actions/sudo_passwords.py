"""The sudo passwords for Plans that the user has confirmed together."""

from collections.abc import Awaitable, Callable

from gputui.model.errors import ErrorCode, GputuiError
from gputui.ssh.command import Secret

# After one of these nothing more is asked or tried, because failed attempts can lock the account.
FAILURES = (ErrorCode.SUDO_WRONG_PASSWORD, ErrorCode.SUDO_CANCELLED, ErrorCode.SUDO_SILENT)


class SudoPasswords:
    """Asks once for each host. A host runs one Plan at a time, so its questions never overlap."""

    def __init__(self, ask: Callable[[str], Awaitable[Secret | None]]) -> None:
        self._ask = ask
        self._given: dict[str, Secret] = {}
        self._failures: dict[str, ErrorCode] = {}

    async def of(self, host: str) -> Secret:
        if host in self._failures:
            raise GputuiError(self._failures[host])
        if host not in self._given:
            if not ((password := await self._ask(host)) and password.text):
                raise GputuiError(ErrorCode.SUDO_CANCELLED)
            self._given[host] = password
        return self._given[host]

    def note_failure(self, host: str, error: GputuiError) -> None:
        if error.code in FAILURES:
            self._failures[host] = error.code
