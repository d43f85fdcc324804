"""Notes how each run was started while it lives, so that it can be run again after its end."""

import asyncio
import contextlib
from collections.abc import Callable, Mapping
from dataclasses import replace

from gputui.jobs.history.entries import RememberedRun
from gputui.jobs.history.memory import Memory
from gputui.jobs.history.sightings import Sighting
from gputui.jobs.inspector import Inspector, NoOutput
from gputui.jobs.invocation import reader, variables
from gputui.model.errors import GputuiError


class InvocationNotes:
    """It asks about a run once for each connection, and nothing else waits for the answer."""

    def __init__(self, memory: Memory, inspect: Callable[[], Inspector]) -> None:
        self._memory, self._inspect = memory, inspect
        self._asked: set[str] = set()
        self._task: asyncio.Task[None] | None = None

    def observe(self, listed: Mapping[str, Sighting]) -> None:
        if self._task and not self._task.done():
            return
        runs = {key: self._memory.get(RememberedRun, key) for key in listed.keys() - self._asked}
        due = {key: listed[key] for key, run in runs.items() if run and not run.invocation}
        self._asked = set(listed)
        self._task = asyncio.create_task(self._ask_about(due)) if due else None

    def close(self) -> asyncio.Task[None] | None:
        """Returns the question that it has cancelled, if any."""
        return self._task if self._task and self._task.cancel() else None

    async def _ask_about(self, due: Mapping[str, Sighting]) -> None:
        with contextlib.closing(self._inspect()) as inspector, contextlib.suppress(GputuiError):
            for key, sighting in due.items():
                with contextlib.suppress(NoOutput):
                    is_launch = sighting.launch is not None
                    found = await reader.read(inspector, sighting.process, is_launch=is_launch)
                    if run := self._memory.get(RememberedRun, key):
                        self._memory.save(replace(run, invocation=variables.for_storing(found)))
