"""When a login that has worked may be tried again after a refusal.

A booting server refuses good keys until its home directories are mounted and /etc/nologin is gone.
But fail2ban bans an address after five failures in ten minutes, and these waits allow only three.
"""

import time
from collections.abc import Callable, Hashable

from gputui.model.errors import GputuiError

WAITS_S = (15.0, 105.0, 600.0)  # after the first, the second and any later failure in the window
_WINDOW_S = 3600.0


class KeyRefused(GputuiError):
    """The refusal of a key that this account has accepted before."""

    def __init__(self, error: GputuiError, account: Hashable, wait_s: float) -> None:
        super().__init__(error.code, **error.details)
        self.account = account
        self.retry_after_s = wait_s


class _Account:
    def __init__(self) -> None:
        self.methods: tuple[str, ...] = ()  # of its last login, if that needed no code or touch
        self.may_ask = False  # the user wants to be asked for a password if the key fails again
        self.failed_at: list[float] = []
        self.refusal: GputuiError | None = None
        self.retry_at = 0.0


class LoginRetries:
    """Remembers how each account last logged in. All names of one account share its waits."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._accounts: dict[Hashable, _Account] = {}

    def succeeded(self, account: Hashable, methods: tuple[str, ...]) -> None:
        known = self._accounts.setdefault(account, _Account())
        known.methods, known.may_ask, known.refusal = methods, False, None

    def is_by_key_alone(self, account: Hashable) -> bool:
        """Whether to log in with no question, which would wait all night for its answer."""
        known = self._accounts.get(account)
        return bool(known and known.methods == ("publickey",) and not known.may_ask)

    def check(self, account: Hashable) -> None:
        """Raises KeyRefused if it is too soon to try this account again."""
        known, now = self._accounts.get(account), self._clock()
        if known and known.refusal and now < known.retry_at:
            raise KeyRefused(known.refusal, account, known.retry_at - now)

    def key_refused(self, account: Hashable, error: GputuiError) -> GputuiError:
        """The error to raise for a refusal in which no password or code was involved."""
        known = self._accounts.get(account)
        if not (known and "publickey" in known.methods):
            return error
        wait_s = self._count_failure(known)
        known.refusal, known.retry_at, known.may_ask = error, self._clock() + wait_s, False
        return KeyRefused(error, account, wait_s)

    def wait_after_hangup(self, account: Hashable) -> float:
        """How long to wait after a login has broken off, which the server may count as failed."""
        return self._count_failure(self._accounts.setdefault(account, _Account()))

    def allow_now(self, refusal: KeyRefused) -> None:
        """Ends the wait, because the user has asked for a login."""
        known = self._accounts[refusal.account]
        known.refusal, known.may_ask = None, True

    def _count_failure(self, known: _Account) -> float:
        # A success does not reset the count, because a server may refuse every second login.
        now = self._clock()
        recent = [at for at in known.failed_at if now - at < _WINDOW_S]
        known.failed_at = [*recent, now][-len(WAITS_S) :]
        return WAITS_S[len(known.failed_at) - 1]
