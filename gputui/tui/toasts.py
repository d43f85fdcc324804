"""Shows the Session's notifications as toasts, and rings the bell."""

from typing import Any

from textual.app import App
from textual.notifications import SeverityLevel

from gputui.i18n.text import _
from gputui.notify.event import Event
from gputui.present import events, jobs
from gputui.tui.base import keys

_TOAST_S = 15
_TOAST_LINES = 3


class Toasts:
    """The app's NotificationUi."""

    def __init__(self, app: App[Any]) -> None:
        self._app = app

    def show_event(self, event: Event, *, ring_bell: bool) -> None:
        if ring_bell:
            self._app.bell()
        if not event.transfer:  # the Files pane reports a transfer itself
            self._app.call_later(self._toast, event)  # we may be outside Textual's context

    def show_error(self, text: str) -> None:
        self._app.notify(text, severity="error", timeout=_TOAST_S)

    def _toast(self, event: Event) -> None:
        lines, title = events.brief(event, _TOAST_LINES), events.title(event)
        if event.jobs:
            lines.append(_("See Jobs ({key}) for more.").format(key=keys.shown("jobs")))
        is_down = any(outage.error for outage in event.outages)
        is_bad = is_down or event.findings or any(map(jobs.causes, event.jobs))
        severity: SeverityLevel = "error" if is_bad else "information"
        self._app.notify("\n".join(lines), title=title, severity=severity, timeout=_TOAST_S)
