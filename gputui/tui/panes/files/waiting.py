"""A dialog that shows the progress of a job, and lets the user stop it."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any, ClassVar, NamedTuple

from rich.text import Text
from textual.app import App, ComposeResult
from textual.widgets import Static

from gputui.i18n.text import _
from gputui.tui.dialogs.modal import Modal

_POLL_S = 0.1


class WaitDialog(Modal[bool]):
    """Shows how far a job is, and closes itself when the job ends."""

    DEFAULT_CSS = "WaitDialog #frame { width: 72; }"
    BINDINGS: ClassVar = [("left,right", "app.focus_next")]
    AUTO_FOCUS = "#cancel"
    confirm_keys = "tab, enter"

    def __init__(
        self, title: str, job: asyncio.Task[Any], status: Callable[[], str], verb: str = ""
    ) -> None:
        super().__init__(title, [], verb)
        self._job = job
        self._status = status
        self._line = Static(Text(status()))

    @property
    def close_label(self) -> str:
        return _("Cancel")

    def compose_body(self) -> ComposeResult:
        yield self._line

    def on_mount(self) -> None:
        # It polls, because a login's question may cover it just when the job ends.
        self.set_interval(_POLL_S, self._poll)

    def _poll(self) -> None:
        if self._job.done():
            self.action_answer(True)
        else:
            self._line.update(Text(self._status()))

    def action_submit(self) -> None:
        self.action_answer(False)


class Waited(NamedTuple):
    is_done: bool = False
    is_skipped: bool = False  # the user chose the `verb`; neither is set if they cancelled


async def wait_for(
    app: App[Any],
    title: str,
    job: Coroutine[Any, Any, object],
    status: Callable[[], str],
    verb: str = "",
) -> Waited:
    """Runs a job under a WaitDialog, and raises what it raises. Closing the dialog stops it."""
    task, answers = asyncio.create_task(job), asyncio.Queue[bool | None]()
    try:
        # This does not take its turn among the questions, since the job may have to ask one.
        app.push_screen(WaitDialog(title, task, status, verb), answers.put_nowait)
        answer = await answers.get()
    finally:
        task.cancel()
        await asyncio.wait([task])
        error = None if task.cancelled() else task.exception()
    if error:
        raise error
    return Waited(is_done=bool(answer), is_skipped=answer is False)
