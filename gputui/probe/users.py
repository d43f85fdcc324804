"""Names for user ids. A child looks them up, since LDAP can hang."""

import contextlib
import time
from typing import Dict, Iterable, List, Optional, Set

from .child import Child

_PATIENCE_S = 0.9


def _look_up(uids: List[int]) -> Dict[str, str]:
    import pwd

    names = {}
    for uid in uids:
        with contextlib.suppress(KeyError):
            names[str(uid)] = pwd.getpwuid(uid).pw_name
    return names


class UserNames:
    def __init__(self) -> None:
        self._names: Dict[str, str] = {}
        self._asked: Set[int] = set()
        self._child: Optional[Child] = None

    @property
    def busy(self) -> bool:
        asked_at = self._child.asked_at if self._child else None
        return asked_at is not None and time.monotonic() - asked_at < _PATIENCE_S

    def ask(self, uids: Iterable[Optional[int]]) -> None:
        self.report()
        new = {uid for uid in uids if uid is not None} - self._asked
        if new and self._child is None:
            self._asked |= new
            self._child = Child("gputui-users", _look_up).ask(sorted(new))

    def report(self) -> Dict[str, str]:
        if self._child is not None and not self._child.busy:
            self._names.update(self._child.answer or {})
            self._child.close()
            self._child = None
        return self._names
