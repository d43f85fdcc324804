"""Decides whether each listed file is copied, compared, skipped or refused."""

import stat
from functools import partial

from gputui.transfer.busy.waiting import is_suspect
from gputui.transfer.context import CopyContext
from gputui.transfer.fileops.files import EXACT_MODE, HARD_LINKED, OVER_LINK, REPLACES
from gputui.transfer.refresh.equal_files import Candidate
from gputui.transfer.scan.disk_space import DiskSpaceCheck
from gputui.transfer.scheduler.work_queue import WorkQueue
from gputui.transfer.types.entry import Entry, OpenFiles
from gputui.transfer.types.failure import FailureReason
from gputui.transfer.types.names import NameRules
from gputui.transfer.types.notice import Difference, Notice, NoticeKind
from gputui.transfer.types.work_item import File

_FAT_TIME_STEP_S = 2


class FilePolicy:
    """Checks each listed file against its target and the journal, and queues it."""

    def __init__(
        self, ctx: CopyContext, work: WorkQueue, open_files: OpenFiles, rules: NameRules
    ) -> None:
        self._ctx = ctx
        self._work = work
        self._open_files = open_files
        self._rules = rules
        self._target_open_files: OpenFiles | None = None
        self._space = DiskSpaceCheck(ctx)
        request = ctx.request
        self._keeps_times = request.keeps_times
        self._flags = EXACT_MODE if request.preserve else 0
        # As scp does, a download leaves its owner the right to write.
        is_download = ctx.source.host is not None and ctx.target.host is None
        self._added_mode = stat.S_IWUSR if is_download and not request.preserve else 0
        self._is_fresh = not (request.dry_run or ctx.journal.is_resumed)

    async def add_simple(self, page: list[Entry], source: str, target: str) -> list[Entry]:
        """Queues the new files that need no further request, and returns the other entries.

        `source` and `target` end in a separator. This loop limits the speed for a large dataset.
        """
        if not self._is_fresh:
            return page
        open_files, simple, others = self._open_files, list[Entry](), list[Entry]()
        for entry in page:
            is_simple = entry.link is None and stat.S_ISREG(entry.mode)
            is_simple = is_simple and not is_suspect(open_files, entry.name, entry, replaces=False)
            (simple if is_simple else others).append(entry)
        self._space.claim(sum([entry.size for entry in simple]), 0)
        if simple and self._space.is_in_doubt:
            await self._space.check(self._ctx.target.parent_of(target + simple[0].name))
        self._work.add_all([self._file(source + e.name, e, target + e.name) for e in simple])
        return others

    async def add(self, source: str, entry: Entry, target: str, old: Entry | None) -> None:
        """Queues one file. A link at the source is followed, and one at the target is replaced."""
        ctx = self._ctx
        if entry.is_broken_link:
            await ctx.source.stat_followed(source)  # this raises the reason
            entry = await ctx.source.stat(source)
        if not entry.is_file:
            raise ctx.source.error(FailureReason.SPECIAL_FILE, source)
        if old and not (old.is_file or old.is_link):
            raise ctx.target.error(FailureReason.TARGET_IN_THE_WAY, target)
        file = self._file(source, entry, target)
        if entry.is_link and entry.size > self._work.small_bytes:
            # It is opened many times, and must be the same file even if the link is repointed.
            file = file._replace(source=await ctx.source.real_path(source))
        if old and old.is_link:
            file = file._replace(flags=file.flags | OVER_LINK)
        elif old:
            flags = file.flags | REPLACES | (HARD_LINKED if old.hard_links > 1 else 0)
            file = file._replace(flags=flags, old_size=old.size)
            if old.size == file.size and self._needs_a_hash(file, old):
                copy = partial(self._queue, file, entry, source, has_old=True)
                return self._work.equal_files.add(Candidate(file, old, copy))
            if old.size == file.size and await self._skip_or_compare(file, entry, old):
                return None
            await self._refuse_if_in_use(file)
        return await self._queue(file, entry, source, has_old=bool(old))

    async def _queue(self, file: File, entry: Entry, source: str, has_old: bool) -> None:
        """Queues a file that must be copied. `source` is its path as it was listed."""
        ctx, target = self._ctx, file.target
        # A partial file holds its space already, and one that is out of date will free it.
        new_bytes = max(entry.size - self._work.leftovers.held_bytes(target), 0)
        self._space.claim(new_bytes, file.old_size)
        if self._space.is_in_doubt:
            await self._space.check(ctx.target.parent_of(target))
        if ctx.request.dry_run:
            why = Difference.of(has_old, file.old_size == file.size and not ctx.is_exact)
            ctx.notify(Notice(NoticeKind.WOULD_COPY, source, target, ctx.source.host, why))
            return self._work.count_dry_run(file.size)
        name = ctx.source.paths.basename(source)
        return self._work.add(file, is_suspect(self._open_files, name, entry, replaces=has_old))

    def _file(self, source: str, entry: Entry, target: str) -> File:
        mode = entry.mode & 0o777 | self._added_mode
        mtime = entry.mtime if self._keeps_times else None
        size, fingerprint, inode, old_size = entry.size, entry.fingerprint, entry.inode, 0
        fields = source, size, fingerprint, target, mode, mtime, self._flags, inode, old_size
        return tuple.__new__(File, fields)  # twice as fast as File(...)

    def _needs_a_hash(self, file: File, old: Entry) -> bool:
        """Whether a refresh compares this file with its target, which has the same size.

        Without the helper, a hash would mean reading the file over the link, so it is copied.
        """
        ctx, request = self._ctx, self._ctx.request
        if not (request.skip_existing and ctx.is_exact) or file.target in ctx.journal.partial_files:
            return False
        if request.preserve and old.hard_links > 1 and not self._has_its_attributes(file, old):
            return False  # only a new file can get them without changing the other names
        return request.verify or (file.mtime != old.mtime and not self._is_known(file, old))

    def _is_known(self, file: File, old: Entry) -> bool:
        return bool(self._ctx.journal.is_as_left(file, old)) and self._has_its_attributes(file, old)

    async def _skip_or_compare(self, file: File, entry: Entry, old: Entry) -> bool:
        """Skips a file whose target has its size, or queues a comparison.

        False if it must be copied.
        """
        ctx, request = self._ctx, self._ctx.request
        as_left, record = (
            ctx.journal.is_as_left(file, old),
            ctx.journal.partial_files.get(file.target),
        )
        if as_left is None and not record:
            if not (request.skip_existing and entry.mtime is not None and entry.mtime == old.mtime):
                return False
            is_settled = True  # the user has said that size and time are enough
        elif (record and not record.whole) or not self._has_its_attributes(file, old):
            return False
        else:
            # SFTP's whole seconds can hide a change.
            is_settled = bool(as_left) and (ctx.is_exact or request.dry_run)
        if is_settled and (request.dry_run or not request.verify):
            ctx.journal.note_present(file, old.version_id)
            self._work.skip(file)
        elif request.dry_run:
            return False
        else:
            await self._refuse_if_in_use(file)
            self._work.add_unless_same(file, may_sample=bool(as_left) and not request.verify)
        return True

    def _has_its_attributes(self, file: File, old: Entry) -> bool:
        slack_s = _FAT_TIME_STEP_S if self._rules.windows else 0
        if file.mtime is not None and abs(file.mtime - (old.mtime or 0)) > slack_s:
            return False
        return self._rules.windows or not file.flags & EXACT_MODE or old.mode & 0o777 == file.mode

    async def _refuse_if_in_use(self, file: File) -> None:
        """Over SFTP, refuses a target that is being written.

        Other endpoints check as they replace it.
        """
        dst = self._ctx.target
        if dst.is_exact:
            return
        self._target_open_files = self._target_open_files or await dst.open_files()
        if dst.paths.basename(file.target) in self._target_open_files.names:
            await dst.check_replaceable(file.target)
