"""Every use of asyncio's private names."""

from typing import Any


def kill_and_close_pipes(process: Any) -> None:
    """Ends an asyncio Process, and closes its pipes at once.

    asyncio closes them only when every child of the process has let go of them. On Windows, a
    pipe that outlives the event loop prints "I/O operation on closed pipe" as Python exits.
    """
    process._transport.close()
