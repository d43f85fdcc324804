"""Keeps asyncio's subprocesses from outliving their event loop.

One that does prints a traceback as Python exits: "Event loop is closed", or on Windows "I/O
operation on closed pipe".
"""

import asyncio
import contextlib

from gputui.ssh.asyncio_internals import close_pipes

_watchers: set[asyncio.Task[None]] = set()


def end_with_the_loop(process: asyncio.subprocess.Process) -> asyncio.Task[None]:
    """Returns a task that lasts as long as the process, and ends it if the loop ends first.

    `asyncio.run` cancels every task, and waits for them, before it closes its loop.
    """

    async def watch() -> None:
        try:
            await process.wait()
        except asyncio.CancelledError:
            close_pipes(process)
            with contextlib.suppress(ProcessLookupError):
                process.kill()
            await process.wait()
            raise

    _watchers.add(watcher := asyncio.create_task(watch()))
    watcher.add_done_callback(_watchers.discard)
    return watcher
