"""The last step of a mirror: counts the extras, asks, and deletes them."""

import asyncio

from gputui.transfer.context import CopyContext
from gputui.transfer.endpoints.endpoint import Endpoint
from gputui.transfer.mirror import guards, mounts
from gputui.transfer.mirror.selection import FilterState, MirrorSelection, WrittenThrough
from gputui.transfer.removal import caches
from gputui.transfer.removal.counting import TreeCounter
from gputui.transfer.removal.deleting import delete
from gputui.transfer.scan.extras import BlockedEntry, ExtrasIndex, FolderExtras
from gputui.transfer.scan.filters import Filters
from gputui.transfer.types.entry import Entry
from gputui.transfer.types.failure import Failure, FailureReason, TransferError
from gputui.transfer.types.notice import Notice, NoticeKind
from gputui.transfer.types.removal import Audit, ConfirmRemoval, RemovalResult

_FOLDERS_AT_ONCE = 16
# After any other failure, a file's only copy at the target may be one that looks like an extra.
# These recur in every run, and each concerns one name, which the target keeps.
_HARMLESS = (
    FailureReason.SPECIAL_FILE,
    FailureReason.LINK_LEADS_OUT,
    FailureReason.LINK_LOOP,
    FailureReason.LINK_WOULD_BREAK,
    FailureReason.GROWING,
    FailureReason.IN_USE,
)


class Mirror:
    """Deletes the extras of a transfer whose files have been copied."""

    def __init__(self, ctx: CopyContext, extras: ExtrasIndex) -> None:
        self.result: RemovalResult | None = None
        self._ctx = ctx
        self._extras = extras
        self._filters = Filters(ctx.request)
        self._counter = TreeCounter(ctx.target)
        self._written_through = WrittenThrough(ctx.target, extras.rules, extras.written_through)
        self._cleared: set[tuple[str, str]] = set()  # the folders and keys of what was in the way
        self._without_source: list[str] = []  # the folders whose sources are all empty
        self._last: list[tuple[Entry, MirrorSelection]] = []
        self._mounts: dict[Endpoint, asyncio.Task[mounts.MountTable]] = {}
        self._target_rules = None
        if ctx.request.gitignore:
            from gputui.transfer.mirror.target_rules import TargetRules  # late: it loads pathspec

            self._target_rules = TargetRules(ctx, extras)

    async def run(
        self, confirm: ConfirmRemoval | None, audit: Audit
    ) -> dict[Endpoint, list[BlockedEntry]]:
        """Returns, by source, the entries that can be copied now that their names are free."""
        stats, folders, has_deleted = self._ctx.stats, self._extras.folders, False
        with stats.recording_failure():
            if any(failure.reason not in _HARMLESS for failure in stats.failures):
                raise TransferError(FailureReason.COPY_INCOMPLETE)
            await self._count(folders)
            if self._target_rules and self._has_seen_every_extra and not self._ctx.request.dry_run:
                await self._target_rules.drop_unused_patterns()
            has_deleted = await self._delete(confirm, audit)
        unblocked: dict[Endpoint, list[BlockedEntry]] = {}
        for folder in folders:
            for source, entry in folder.blocked:
                place = folder.real, self._extras.rules.name_key(entry.name)
                if has_deleted and place in self._cleared:
                    unblocked.setdefault(source, []).append(entry)
                else:
                    stats.record(entry.failure)
        return unblocked

    @property
    def _has_seen_every_extra(self) -> bool:
        request, extras = self._ctx.request, self._extras
        is_filtered = request.include or request.exclude or extras.left_out
        return not (is_filtered or extras.written_through or self._counter.plan.failures)

    async def _count(self, folders: list[FolderExtras]) -> None:
        waiting, tops = iter(folders), self._counter.plan.tops
        tops.update(self._extras.tops)
        if not self._ctx.request.dry_run:
            await caches.forget(self._ctx.target, tops, [folder.real for folder in folders])

        async def work() -> None:
            for folder in waiting:
                await self._count_folder(folder)

        tasks = [asyncio.create_task(work()) for _ in range(_FOLDERS_AT_ONCE)]
        try:
            await asyncio.gather(*tasks)
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
        for entry, selection in self._last:
            await self._counter.add(selection.folder, [entry], selection)
        self._counter.plan.sort_items()
        self._counter.plan.note_emptied(self._without_source)

    async def _count_folder(self, folder: FolderExtras) -> None:
        dst, rules = self._ctx.target, self._extras.rules
        key = rules.name_key(folder.real)
        if not self._extras.left_out.isdisjoint([key, *dst.folders_above(key)]):
            return
        real = await dst.real_path(folder.real)
        is_moved = dst.paths.normcase(real) != dst.paths.normcase(folder.real)
        if is_moved or self._written_through.covers(real):
            self._ctx.notify(Notice(NoticeKind.EXTRAS_BEHIND_LINK, real, host=dst.host))
            return
        selection = MirrorSelection(
            rules,
            self._filters,
            self._written_through,
            real,
            [FilterState(each.below_root, each.included, each.git) for _, each in folder.visits],
            self._target_rules,
            await self._target_rules.inside(real) if self._target_rules else None,
        )
        in_the_way = {rules.name_key(entry.name) for _, entry in folder.blocked}
        # The folder is listed again, because the copy may have taken hours.
        extras, blockers, unlisted = list[Entry](), list[Entry](), dict(folder.wanted)
        async for page in dst.scan(real):
            for entry in page:
                unlisted.pop(key := rules.name_key(entry.name), None)
                if (key in folder.extras or key in in_the_way) and selection.takes(entry):
                    (blockers if key in in_the_way else extras).append(entry)
        if extras:
            await guards.refuse_home(dst, real, extras)
            await guards.refuse_missing_disk(folder, self._mounts_of)
            await guards.refuse_unlisted_source(folder, extras)
            extras = await guards.without_aliases(dst, real, extras, unlisted.values())
        self._last += [(entry, selection) for entry in extras if selection.decides_last(entry)]
        await self._counter.add(
            real, [e for e in extras if not selection.decides_last(e)], selection
        )
        if all(visit.is_empty for _, visit in folder.visits):
            self._without_source.append(real)
        for name in await self._counter.add(real, blockers, selection):
            self._cleared.add((folder.real, rules.name_key(name)))

    async def _mounts_of(self, source: Endpoint) -> mounts.MountTable:
        if source not in self._mounts:
            self._mounts[source] = asyncio.create_task(mounts.read(source))
        return await self._mounts[source]

    async def _delete(self, confirm: ConfirmRemoval | None, audit: Audit) -> bool:
        """Returns whether the plan was carried out, or in a dry run would be."""
        ctx, plan = self._ctx, self._counter.plan
        for failure in plan.failures:
            ctx.stats.record(failure)
        if not plan:
            return False
        await guards.refuse_source_in_target(ctx, self._extras)
        if ctx.request.dry_run:
            for path in plan.every_path():
                ctx.notify(Notice(NoticeKind.WOULD_DELETE, path, host=plan.host))
            self.result = RemovalResult(plan.files, plan.folders, plan.bytes)
            return True
        if not (answer := await confirm(plan) if confirm else None):
            reason = FailureReason.NOBODY_TO_ASK if answer is None else FailureReason.DECLINED
            ctx.stats.record(Failure(reason))
            return False
        self.result = await delete(ctx.target, plan, audit, "mirror", unlock=True)
        for failure in self.result.failures:
            ctx.stats.record(failure)
        return not ctx.stats.fatal
