"""A transfer's progress on the last line of the terminal, with other text above it."""

import asyncio
import contextlib
import os
import shutil
import sys
from collections.abc import Callable, Iterator

from gputui.cli import terminal
from gputui.i18n import units
from gputui.i18n.text import Message
from gputui.model.errors import GputuiError
from gputui.present import transfers
from gputui.ssh.auth.prompter import LoginQuestion, NewHostKey
from gputui.ssh.command import Secret
from gputui.transfer.types.progress import Progress

_CELLS = 20
_REDRAW_S = 0.2


class ProgressBar:
    def __init__(self) -> None:
        self._drawn_cells = 0
        self._hiders = 0

    @contextlib.contextmanager
    def showing(self, progress: Callable[[], Progress]) -> Iterator[None]:
        drawing = asyncio.create_task(self._keep_drawing(progress))
        try:
            yield
        finally:
            drawing.cancel()
            self._erase()

    @contextlib.contextmanager
    def hidden(self) -> Iterator[None]:
        self._erase()
        self._hiders += 1
        try:
            yield
        finally:
            self._hiders -= 1

    def say(self, line: str) -> None:
        self._erase()
        terminal.say(line)

    async def _keep_drawing(self, progress: Callable[[], Progress]) -> None:
        while True:
            await asyncio.sleep(_REDRAW_S)
            if not self._hiders and _is_in_the_foreground():
                width = _width()
                _write("\r" + bar_line(progress(), width))
                self._drawn_cells = width

    def _erase(self) -> None:
        if self._drawn_cells:  # with spaces, since an old Windows console knows no escapes
            _write("\r" + " " * min(self._drawn_cells, _width()) + "\r")
            self._drawn_cells = 0


class BarPrompter(terminal.TerminalPrompter):
    """Keeps the bar from drawing over a question."""

    def __init__(self, bar: ProgressBar) -> None:
        super().__init__()
        self._bar = bar

    async def trust_host_key(self, question: NewHostKey) -> bool:
        with self._bar.hidden():
            return await super().trust_host_key(question)

    def suggest_installing_key(self, host: str) -> None:
        with self._bar.hidden():
            super().suggest_installing_key(host)

    def tell(self, host: str, news: Message | GputuiError) -> None:
        with self._bar.hidden():
            super().tell(host, news)

    async def answer(self, question: LoginQuestion) -> list[Secret] | None:
        with self._bar.hidden():
            return await super().answer(question)


def bar_line(progress: Progress, width: int) -> str:
    """The progress line, padded to the width so that it covers the line before."""
    from rich.cells import cell_len, set_cell_size  # late: a short copy draws no bar

    bar = ("#" * int(progress.fraction * _CELLS)).ljust(_CELLS, "-")
    line = f"[{bar}] {units.percent(progress.fraction):>4}"
    for part in transfers.progress_parts(progress):
        if cell_len(line + part) + 2 > width:
            break
        line += f"  {part}"
    return set_cell_size(line, width)


def _width() -> int:
    """The usable width. It leaves out the last column, where some terminals wrap."""
    try:
        columns = os.get_terminal_size(sys.stderr.fileno()).columns  # stdout may be a file
    except OSError:
        columns = 0
    return (columns or shutil.get_terminal_size().columns) - 1


def _is_in_the_foreground() -> bool:
    if sys.platform == "win32":
        return True
    try:
        return os.tcgetpgrp(sys.stderr.fileno()) == os.getpgrp()
    except OSError:  # not our controlling terminal, so no shell shares it with us
        return True


def _write(text: str) -> None:
    with contextlib.suppress(OSError):  # a terminal that has hung up must not stop the tidying
        print(text, end="", file=sys.stderr, flush=True)
