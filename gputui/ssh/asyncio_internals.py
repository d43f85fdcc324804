"""Every use of asyncio's private names."""

from typing import Any


def close_pipes(process: Any) -> None:
    """Closes the pipes of an asyncio Process, whose `wait` lasts while any child holds them."""
    pipes = list(map(process._transport.get_pipe_transport, range(3)))
    if pipes[0] and pipes[0].get_write_buffer_size():
        pipes[0].abort()
    for pipe in filter(None, pipes):
        pipe.close()
