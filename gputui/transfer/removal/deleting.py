"""Deletes what a plan has counted, and nothing that has appeared or changed since."""

import asyncio
import contextlib
import itertools
import os
import time

from gputui.transfer.endpoints.endpoint import Endpoint
from gputui.transfer.removal import caches
from gputui.transfer.types.concurrency import gather_in_groups
from gputui.transfer.types.entry import Entry
from gputui.transfer.types.failure import Failure, FailureReason, Failures, TransferError
from gputui.transfer.types.removal import (
    MAX_NAMED,
    Audit,
    RemovalPlan,
    RemovalResult,
    is_real_folder,
    size_of,
)

_FOLDERS_AT_ONCE = 16
_OPEN_FILES_KEPT_S = 5.0
_STOP_WAIT_S = 5.0


async def delete(
    endpoint: Endpoint,
    plan: RemovalPlan,
    audit: Audit,
    action: str = "delete",
    unlock: bool = False,
    result: RemovalResult | None = None,
    audits_this_machine: bool = False,
) -> RemovalResult:
    """Carries out a plan on the endpoint that counted it. On a server, `audit` gets two lines.

    With `unlock`, a read-only folder of the user's own is no obstacle. Give an empty `result` to
    watch it grow. A lost connection that does not come back is among the result's failures.
    """
    result = RemovalResult() if result is None else result
    user = endpoint.account.rpartition("@")[0]
    host = plan.host or ("local" if audits_this_machine else None)
    common = {"run": os.urandom(4).hex(), "host": host, "user": user, "action": action}
    if host is not None:
        paths, counts = [item.path for item in plan.items], _counts(plan)
        audit(**common, event="started", commands=[], ends=[], paths=paths, **counts)
    event = "interrupted"
    try:
        try:
            await _Deletion(endpoint, plan, unlock, result).run()
        except TransferError as error:
            result.failures.append(error.failure)
        event = "failed" if result.failures else "done"
    finally:
        if host is not None:
            with contextlib.suppress(Exception):  # the files have gone, even if that is not logged
                audit(**common, event=event, error_code=None, ran=[], **_counts(result))
    return result


def _counts(of: RemovalPlan | RemovalResult) -> dict[str, int]:
    return {"files": of.files, "folders": of.folders, "bytes": of.bytes}


class _Deletion:
    def __init__(
        self, endpoint: Endpoint, plan: RemovalPlan, unlock: bool, result: RemovalResult
    ) -> None:
        self._endpoint = endpoint
        self._plan = plan
        self._unlock = unlock
        self._result = result
        self._staying: set[str] = set()  # folders in which something was kept
        self._open_names = frozenset[str]()
        self._open_names_until = 0.0
        self._fatal: TransferError | None = None
        self._is_stopped = False

    async def run(self) -> None:
        """If cancelled, it waits for the requests under way, so that the result counts them."""
        running = asyncio.create_task(self._empty_all())
        try:
            await asyncio.shield(running)
        except asyncio.CancelledError:
            self._is_stopped = True
            with contextlib.suppress(TimeoutError, TransferError):
                await asyncio.wait_for(running, _STOP_WAIT_S)
            raise

    async def _empty_all(self) -> None:
        def depth(folder: str) -> int:
            return folder.rstrip(sep).count(sep)

        sep: str = self._endpoint.paths.sep
        await caches.forget(self._endpoint, self._plan.tops, self._plan.parents)
        await self._renew_open_names()
        deepest_first = sorted(self._plan.parents, key=depth, reverse=True)
        for _, level in itertools.groupby(deepest_first, depth):
            await gather_in_groups(_FOLDERS_AT_ONCE, map(self._empty, level))
        if self._fatal:
            raise self._fatal

    async def _renew_open_names(self) -> None:
        if time.monotonic() >= self._open_names_until:
            self._open_names_until = time.monotonic() + _OPEN_FILES_KEPT_S
            self._open_names = (await self._endpoint.open_files()).names

    async def _empty(self, folder: str) -> None:
        try:
            for group in self._plan.groups_in(folder):
                if self._fatal or self._is_stopped:
                    return
                await self._delete_group(folder, group)
        except TransferError as error:
            if error.failure.ends_the_transfer:
                self._fatal = self._fatal or error
            else:
                self._keep(folder, error.failure)

    async def _delete_group(self, folder: str, group: list[Entry]) -> None:
        result, prefix = self._result, self._endpoint.paths.join(folder, "")
        busy = await self._being_written(prefix, group)
        due = [e for i, e in enumerate(group) if i not in busy]
        if len(due := [e for e in due if prefix + e.name not in self._staying]) < len(group):
            self._staying.add(folder)
        failures = await self._endpoint.remove_entries(folder, due, self._unlock) if due else {}
        for failure in (*busy.values(), *failures.values()):
            self._keep(folder, failure)
        for index, entry in enumerate(due):
            if index not in failures:
                result.folders += is_real_folder(entry)
                result.files += not is_real_folder(entry)
                result.bytes += size_of(entry)

    async def _being_written(self, prefix: str, group: list[Entry]) -> Failures:
        """A program would go on writing to a deleted file, and all of that would be lost."""
        await self._renew_open_names()
        paths = {
            index: prefix + entry.name
            for index, entry in enumerate(group)
            if entry.name in self._open_names and entry.is_file and not entry.is_link
        }
        found = await self._endpoint.activities(list(paths.values())) if paths else []
        return {
            index: self._endpoint.failure(FailureReason.KEPT_IN_USE, path)
            for (index, path), activity in zip(paths.items(), found, strict=True)
            if activity and activity.has_writer
        }

    def _keep(self, folder: str, failure: Failure) -> None:
        self._staying.add(folder)
        if len(self._result.failures) < MAX_NAMED:
            self._result.failures.append(failure)
