"""Starts Textual's workers."""

from collections.abc import Awaitable, Callable
from typing import ParamSpec

from textual.dom import DOMNode
from textual.worker import Worker

Arguments = ParamSpec("Arguments")


def start_worker(
    owner: DOMNode,
    work: Callable[Arguments, Awaitable[object]],
    *arguments: Arguments.args,
    **options: Arguments.kwargs,
) -> Worker[None]:
    """Calls `work` only once the worker runs. Quitting may cancel it before that."""

    async def run() -> None:
        await work(*arguments, **options)

    return owner.run_worker(run)
