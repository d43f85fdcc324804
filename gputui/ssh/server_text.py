"""What a server or a ProxyCommand says during a login, apart from its questions."""

import asyncio
import re
from collections.abc import Callable

from gputui.i18n.decoding import decode

SHOW_LINK_AFTER_S = 1.0
SHOW_AFTER_S = 3.0  # on a long link, a login that waits for nobody takes over a second
_MAX_CHARS = 1000
_LINE_END = re.compile("[\r\n]")
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")


def lines_of(text: str) -> list[str]:
    """The lines that hold words, without colours, frames and spare spaces."""
    lines = _LINE_END.split(_COLOUR.sub("", text))
    return [" ".join(line.split()) for line in lines if any(map(str.isalnum, line))]


def shortened(text: str) -> str:
    """The text or, if it is long, both of its ends."""
    half = _MAX_CHARS // 2
    return text if len(text) <= _MAX_CHARS else f"{text[:half]} … {text[-half:]}"


def in_one_line(data: bytes) -> str:
    """A server's message, in whichever encoding, for use inside a sentence."""
    return shortened(" ".join(lines_of(decode(data))))


class ServerText:
    """Collects the banner, PAM's messages and the like, for one connection.

    Most logins pass at once, and their banners are not shown. But a login that is still waiting a
    moment after some text may be waiting for the user to act on it, so `show` then gets it.
    """

    def __init__(self, show: Callable[[str], None]) -> None:
        self.has_shown = self._has_ended = False
        self._show = show
        self._greeting = self._since = self._unshown = ""
        self._timers: list[asyncio.TimerHandle] = []

    def __str__(self) -> str:
        """All that the server has said, in one line.

        The greeting comes last, because it is seldom the reason for a refusal, and may be long.
        """
        return shortened(f"{self._since} {self._greeting}".strip())

    def end_greeting(self) -> None:
        """Notes that whatever comes from now on answers something that we have sent."""
        self._greeting, self._since = str(self), ""

    def add(self, text: str) -> None:
        """Takes text from the server."""
        if (added := " ".join(lines_of(text))) not in str(self):  # PAM repeats itself at each try
            self._since = shortened(f"{self._since} {added}".strip())
        self.show_soon(text)

    def show_soon(self, text: str) -> None:
        """Takes text that is only to be shown, such as a ProxyCommand's."""
        if lines := lines_of(text):
            self._unshown = shortened("\n".join([self._unshown, *lines]))
            if not self._has_ended:
                delay_s = SHOW_LINK_AFTER_S if "://" in text else SHOW_AFTER_S
                self._timers.append(asyncio.get_running_loop().call_later(delay_s, self._show_now))

    def take_unshown(self) -> str:
        """The lines that the user has not seen. They are then not passed to `show`."""
        while self._timers:
            self._timers.pop().cancel()
        unshown, self._unshown = self._unshown, ""
        return unshown.strip()

    def stop_showing(self) -> None:
        """Notes that the login is no longer waiting."""
        self._has_ended = True
        self.take_unshown()

    def _show_now(self) -> None:
        self.has_shown = True
        self._show(self.take_unshown().replace("\n", " "))
