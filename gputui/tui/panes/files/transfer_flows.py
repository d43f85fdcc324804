"""The checks and questions that come before a change to the transfer queue."""

import asyncio
from collections.abc import Collection

from gputui.i18n.text import _
from gputui.session import copy_request
from gputui.session.queued_transfer import QueuedTransfer, TransferState
from gputui.session.session import Session
from gputui.transfer.browse import Browser
from gputui.transfer.types.failure import TransferError
from gputui.transfer.types.request import Location, Request
from gputui.tui.base import transfer_lines
from gputui.tui.dialogs.modal import Paragraph
from gputui.tui.panes.files.copy_questions import CopyQuestions
from gputui.tui.panes.pane import AppServices


def read_only_sentence(host: str | None) -> str:
    sentence = _("{host} is read-only: nothing is copied to it or removed from it.")
    return sentence.format(host=transfer_lines.host_name(host))


class TransferFlows:
    def __init__(self, session: Session, services: AppServices) -> None:
        self._queue = session.transfers
        self._prompter = services.prompter
        self._on_change = services.redraw
        self._questions = CopyQuestions(session, services.prompter)
        self._queue.confirm_mirror = self._questions.confirm_mirror
        self.checking: list[Location] = []  # the targets that are being listed for conflicts
        self._one_at_a_time: dict[str | None, asyncio.Lock] = {}

    async def copy(self, source: Location, names: Collection[str], target: Location) -> bool:
        """Queues a copy of those entries of one folder to another. Returns whether it is queued."""
        if source == target:
            self._prompter.app.notify(_("Both sides show the same folder."))
            return False
        if not self._may_write_to(target.host):
            return False
        # Without the lock, two quick copies of the same name would not notice each other.
        async with self._one_at_a_time.setdefault(target.host, asyncio.Lock()):
            request = await asyncio.to_thread(copy_request.build, source, names, target)
            pending = filter(None, map(self._queue.find_pending, copy_request.variants(request)))
            # One that has failed, such as a mirror that was declined, may be wanted another way.
            if same := next((t for t in pending if t.state is not TransferState.FAILED), None):
                self._prompter.app.notify(_("That transfer is in the queue already."))
            else:
                chosen = await self._ask_how(request, target)
                # An alias of a read-only host may have been found meanwhile.
                if not (chosen and self._may_write_to(target.host)):
                    return False
                same = self._queue.find_pending(chosen) or self._queue.add(chosen)
            self._queue.resume(same)
        self._on_change()
        return True

    def pause_or_resume(self, transfer: QueuedTransfer) -> None:
        if transfer.is_under_way:
            self._queue.pause(transfer)
        elif transfer.can_resume and self._may_write_to(transfer.request.target.host):
            self._queue.resume(transfer)
        self._on_change()

    async def cancel(self, transfer: QueuedTransfer) -> None:
        if transfer.is_over or not self._may_write_to(transfer.request.target.host):
            return
        effect = _("Its partial files are removed. Files that were copied completely are kept.")
        paragraph = Paragraph(effect, [transfer_lines.title(transfer)])
        title, verb = _("Discard this transfer?"), _("Discard")
        if not transfer.has_leftovers or await self._prompter.ask(title, [paragraph], verb):
            self._queue.cancel(transfer)
            self._on_change()

    async def _ask_how(self, request: Request, target: Location) -> Request | None:
        # List the target again: the side's listing may be old, or only the matches of a glob.
        browser = Browser(self._queue.connect, target.host)
        self.checking.append(target)
        self._on_change()
        try:
            listing = await browser.list_path(request.target.path)
        except TransferError as error:
            self._prompter.app.notify(transfer_lines.describe(error.failure), severity="error")
            return None
        finally:
            browser.close()
            self.checking.remove(target)
            self._on_change()
        existing = (entry.name for entry in listing.entries)
        queued = [transfer.request for transfer in self._queue.pending]
        names = await asyncio.to_thread(copy_request.conflicts, request, existing, queued)
        if not (chosen := await self._questions.about_git(request)) or not names:
            return chosen
        has_folders = not {entry.name for entry in listing.entries if entry.is_folder}.isdisjoint(
            names
        )
        return await self._questions.about_existing(chosen, names, target, has_folders=has_folders)

    def _may_write_to(self, host: str | None) -> bool:
        if not (allowed := self._queue.may_write_to(host)):
            self._prompter.app.notify(read_only_sentence(host))
        return allowed
