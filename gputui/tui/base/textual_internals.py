"""Every use of Textual's private names."""

import codecs
import logging
from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

from rich.traceback import Traceback
from textual._xterm_parser import XTermParser
from textual.app import App
from textual.binding import Binding, BindingsMap
from textual.dom import DOMNode
from textual.events import Event, Key, MouseEvent
from textual.geometry import Size
from textual.keys import _character_to_key
from textual.message import Message
from textual.notifications import Notification, Notifications
from textual.screen import ModalScreen, Screen
from textual.strip import Strip
from textual.widgets._toast import ToastRack

Result = TypeVar("Result")

_MAX_HELD_TOASTS = 5


class SteadyScreen(Screen[Result]):
    """A screen that is always laid out for the window's present size.

    Textual uses the size in each Resize message, and a new layout sends another such message. So
    two that wait with different sizes would follow each other for ever, and freeze the app.
    """

    def _screen_resized(self, size: Size) -> None:
        super()._screen_resized(self.app.size)


class CrashSafeApp(App[None]):
    """An App that never uses a half-built screen, and whose crash report shows no variables."""

    _keyed_screen: Screen[Any] | None = None  # the one that got the latest key
    _keyed_since = 0.0
    _held_toasts: Sequence[tuple[Notification, float]] = ()  # each with its seconds left

    def get_default_screen(self) -> Screen[None]:
        return SteadyScreen(id="_default")

    async def is_ready_for(self, event: Event) -> bool:
        """Makes the screen fit to take this input. Returns False if the input must be dropped."""
        await self._screens_mounted()
        if self.return_code is not None:
            return False
        if isinstance(event, MouseEvent) and not event.is_forwarded:
            # Until the next layout, a removed widget such as a toast is still under the pointer.
            under = self.screen.get_widgets_at(event.x, event.y)
            if not all(widget.is_attached for widget, _region in under):
                self.screen._refresh_layout()
        return not isinstance(event, Key) or self._is_for_the_top_screen(event)

    def _is_for_the_top_screen(self, key: Key) -> bool:
        """A key that no widget takes comes back to the app, which looks it up in the top screen.

        A later key may have opened that screen, and a stray `y` must not answer its question.
        """
        if not key.is_forwarded and self.screen is not self._keyed_screen:
            self._keyed_screen, self._keyed_since = self.screen, key.time
        return not key.is_forwarded or (
            self.screen is self._keyed_screen and key.time >= self._keyed_since
        )

    def _refresh_notifications(self) -> None:
        """Holds toasts back while a dialog is open, and stops their clocks.

        Textual calls this for each new toast, and whenever another screen comes to the top.
        """
        screens, shown = self.screen_stack, self._notifications
        if screens and getattr(screens[-1], "is_dialog", False):
            waiting = [*self._held_toasts, *((each, each.time_left) for each in shown)]
            self._held_toasts = waiting[-_MAX_HELD_TOASTS:]
            shown.clear()
        else:
            for toast, left_s in self._held_toasts:
                shown.add(Notification(toast.message, toast.title, toast.severity, left_s))
            self._held_toasts = ()
        latest = {(toast.title, toast.message): toast for toast in shown}
        for repeated in [toast for toast in shown if toast not in latest.values()]:
            del shown[repeated]
        for screen in screens:  # those under a dialog show through
            for rack in screen.query_children(ToastRack):
                self.call_later(rack.show, shown if screen is screens[-1] else Notifications())

    def exit(self, *arguments: Any, **options: Any) -> None:
        super().exit(*arguments, **options)
        self._exit = False  # with this flag set, a widget that is being built raises MountError

    async def _shutdown(self) -> None:
        await self._screens_mounted()
        await super()._shutdown()

    async def _screens_mounted(self) -> None:
        # A screen that is pushed while the app ends gets no task, and is never built.
        while opening := [s for s in self.screen_stack if s._task and not s.is_mounted]:
            await opening[0]._mounted_event.wait()

    def _fatal_error(self) -> None:
        logging.getLogger(__name__).info("the app crashed", exc_info=True)
        # Textual's own report prints every local variable, and keys and secrets are among them.
        self.panic(Traceback(show_locals=False))


class FilteringScreen(ModalScreen[Result], SteadyScreen[Result]):
    """A screen that may refuse a message when its turn comes. Textual asks only as it is posted."""

    is_dialog = False  # no toast is shown while it is on top

    def accepts(self, message: Message) -> bool:
        raise NotImplementedError

    async def _dispatch_message(self, message: Message) -> None:
        if self.accepts(message):
            await super()._dispatch_message(message)


class InputParser(XTermParser):
    """Turns the bytes from a terminal into keys, clicks, pastes and resizes."""

    def __init__(self) -> None:
        super().__init__()
        # A terminal that is set to GBK or Latin-1 sends bytes that are not UTF-8.
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")

    def feed_bytes(self, data: bytes) -> Iterable[Message]:
        text = self._decoder.decode(data)
        return self.feed(text) if text else ()  # to Textual, no text means the end of the input

    def parse_mouse_code(self, code: str) -> Message | None:
        # A terminal reports 0 pixels if it does not know its size, and Textual divides by that.
        if not (self.terminal_size and self.terminal_pixel_size):  # an empty Size is false
            self.mouse_pixels = False
        return super().parse_mouse_code(code)


def retype(event: Key, character: str) -> None:
    """Makes the event that of the key with this character."""
    event.key, event.character = _character_to_key(character), character


def add_bindings(node: DOMNode, bindings: Iterable[Binding]) -> None:
    """Binds keys on one widget. Textual's public way, BINDINGS, is fixed when a class is made."""
    node._bindings.key_to_bindings.update(BindingsMap(bindings).key_to_bindings)


def screen_lines(app: App[None]) -> list[Strip]:
    """What the terminal shows now, for screenshots and tests."""
    with app._context():
        return app.screen._compositor.render_strips()
