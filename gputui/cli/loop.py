"""Runs a command in an event loop."""

import asyncio
import contextlib
import signal
import sys
from collections.abc import Awaitable, Callable, Iterator


def run(command: Awaitable[int]) -> int:
    """Ctrl+C, SIGTERM and SIGHUP all cancel the command, and then raise KeyboardInterrupt."""
    try:
        return asyncio.run(_until_a_signal(command))
    except asyncio.CancelledError:
        raise KeyboardInterrupt from None


async def _until_a_signal(command: Awaitable[int]) -> int:
    task = asyncio.current_task()
    assert task
    if sys.platform == "win32":
        # Under Wine the loop's wake-up socket can be busy at Ctrl+C, and Python prints a traceback.
        signal.set_wakeup_fd(signal.set_wakeup_fd(-1), warn_on_full_buffer=False)
    else:
        for number in (signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) is not signal.SIG_IGN:  # nohup must keep working
                asyncio.get_running_loop().add_signal_handler(number, _cancel, task, number)
    with _handling_ctrl_c(task):
        return await command


@contextlib.contextmanager
def _handling_ctrl_c(task: asyncio.Task[object]) -> Iterator[None]:
    """The first Ctrl+C cancels the command, the second cancels all tasks, and the third raises.

    asyncio would raise the second on whatever line is running, such as one that notes what a change
    has done. The third is for a loop that is blocked.
    """

    def leave_the_loop() -> None:
        if not task.done():
            raise KeyboardInterrupt  # asyncio.run then cancels every task

    reactions: list[Callable[[], object]] = [leave_the_loop, task.cancel]

    def react(number: int, frame: object) -> None:
        if not reactions:
            raise KeyboardInterrupt
        task.get_loop().call_soon_threadsafe(reactions.pop())

    before = signal.getsignal(signal.SIGINT)
    if before is not signal.SIG_IGN:  # a script's background job ignores Ctrl+C
        signal.signal(signal.SIGINT, react)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)


def _cancel(task: asyncio.Task[object], number: int) -> None:
    task.cancel()
    if sys.platform != "win32" and number == signal.SIGHUP:
        # A closing terminal sends several, and a second one would cut the undo of a change short.
        asyncio.get_running_loop().add_signal_handler(number, lambda: None)
