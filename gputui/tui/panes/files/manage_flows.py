"""The questions and reports around making a folder, renaming, previewing and deleting."""

from collections.abc import Awaitable, Callable, Collection
from functools import partial

from gputui.i18n import units
from gputui.i18n.text import _, ngettext, printable
from gputui.model.errors import GputuiError
from gputui.present import transfers
from gputui.session.file_manager import Deletion, FileManager
from gputui.session.queued_transfer import paths_of
from gputui.session.session import Session
from gputui.transfer.manage.preview import Preview
from gputui.transfer.types.failure import FailureReason, TransferError
from gputui.transfer.types.request import Location
from gputui.tui.base import transfer_lines
from gputui.tui.base.theme import colours
from gputui.tui.dialogs.confirm import DialogPrompter
from gputui.tui.dialogs.forms import Form, FormField
from gputui.tui.dialogs.modal import DialogLine, Paragraph
from gputui.tui.panes.files import removal_lines
from gputui.tui.panes.files.preview import PreviewScreen
from gputui.tui.panes.files.waiting import wait_for

_ABOUT_THE_NAME = (FailureReason.IMPOSSIBLE_NAME, FailureReason.NAME_TAKEN)


class ManageFlows:
    def __init__(self, session: Session, prompter: DialogPrompter) -> None:
        self._manager = FileManager(session)
        self._session = session
        self._prompter = prompter

    async def make_folder(self, folder: Location) -> str | None:
        """Returns the name of the new folder, if one was made."""
        make = partial(self._manager.make_folder, folder)
        return await self._with_a_name(folder, _("Make a folder"), _("Make"), "", make)

    async def rename(self, folder: Location, old_name: str) -> str | None:
        """Returns the new name, if the entry was renamed."""
        title = _("Rename {name}").format(name=printable(old_name))
        rename = partial(self._manager.rename, folder, old_name)
        return await self._with_a_name(folder, title, _("Rename"), old_name, rename)

    async def _with_a_name(
        self,
        folder: Location,
        title: str,
        verb: str,
        old_name: str,
        change: Callable[[str], Awaitable[None]],
    ) -> str | None:
        """Asks for a name until the change works with it, or fails for another reason."""
        where = _("In {folder}").format(folder=transfer_lines.location_name(folder))
        name, problem = old_name, list[DialogLine]()
        while not self._is_read_only(folder.host):
            field = FormField(_("Name"), value=printable(name), is_replaced_by_typing=False)
            form = Form(title, [Paragraph(where, problem)], [field], verb, str)
            name = _unescaped(await self._prompter.fill(form) or old_name, old_name)
            if name == old_name:
                break
            try:
                await change(name)
            except (TransferError, GputuiError) as error:
                if not (
                    isinstance(error, TransferError) and error.failure.reason in _ABOUT_THE_NAME
                ):
                    self._report(error)
                    break
                problem = [DialogLine(_sentence(error), colour=colours().yellow)]
            else:
                return name
        return None

    async def preview(self, folder: Location, name: str) -> None:
        file = Location(folder.host, paths_of(folder.host).join(folder.path, name))
        title, app, found = printable(name), self._prompter.app, list[Preview]()

        async def read() -> None:
            found.append(await self._manager.preview(file))

        try:
            if not (await wait_for(app, title, read(), lambda: _("Reading…"))).is_done:
                return
        except (TransferError, GputuiError) as error:
            self._report(error)
            return
        ((text, size),) = found
        if text is None:
            sentence = _("{name} holds binary data ({size}), so there is no preview.")
            app.notify(sentence.format(name=title, size=units.size(size)))
        elif size:
            app.push_screen(PreviewScreen(title, text, size))
        else:
            app.notify(_("{name} is empty.").format(name=title))

    async def delete(self, folder: Location, names: Collection[str]) -> bool:
        """Counts, asks and deletes. Returns whether anything may have gone."""
        if self._is_read_only(folder.host):
            return False
        is_confirmed = False
        async with self._manager.deletion(folder.host) as deletion:
            try:
                if is_confirmed := await self._confirm(deletion, folder, names):
                    await self._carry_out(deletion)
            except (TransferError, GputuiError) as error:
                self._report(error)
        return is_confirmed

    async def _confirm(self, deletion: Deletion, folder: Location, names: Collection[str]) -> bool:
        plan, counting = deletion.plan, deletion.count(folder.path, names)
        title, amount = _("Counting what would be deleted…"), partial(transfers.amount, plan)
        if not (await wait_for(self._prompter.app, title, counting, amount)).is_done:
            return False
        if not plan:
            await self._prompter.ask(_("Nothing can be deleted"), removal_lines.kept(plan.failures))
            return False
        is_real_in_the_demo = self._session.is_simulated and folder.host is None
        paragraphs = removal_lines.question(plan, folder, is_real_in_the_demo=is_real_in_the_demo)
        title = ngettext("Delete {count:,} entry?", "Delete {count:,} entries?", plan.item_count)
        return await self._prompter.ask(
            title.format(count=plan.item_count), paragraphs, _("Delete")
        )

    async def _carry_out(self, deletion: Deletion) -> None:
        result, app = deletion.result, self._prompter.app
        amount = partial(transfers.amount, result)
        waited = await wait_for(app, _("Deleting…"), deletion.delete(), amount)
        if waited.is_done:
            outcome = _("Deleted: {amount}.").format(amount=amount())
        else:
            outcome = _("The deletion was stopped. At least this has gone: {amount}.")
            outcome = outcome.format(amount=amount())
        if result.failures:
            paragraphs = [Paragraph(outcome), *removal_lines.kept(result.failures)]
            await self._prompter.ask(_("Not everything was deleted"), paragraphs)
        else:
            app.notify(outcome)

    def _is_read_only(self, host: str | None) -> bool:
        if is_read_only := not self._manager.can_change(host):
            sentence = _("Nothing is made, renamed or deleted on {host}, because it is read-only.")
            self._prompter.app.notify(sentence.format(host=transfer_lines.host_name(host)))
        return is_read_only

    def _report(self, error: TransferError | GputuiError) -> None:
        self._prompter.app.notify(_sentence(error), severity="error")


def _unescaped(typed: str, old_name: str) -> str:
    """Puts back those characters of the old name that a field can show only as escapes."""
    if typed == printable(old_name):
        return old_name
    for character in set(old_name):
        typed = typed.replace(printable(character), character)
    return typed


def _sentence(error: TransferError | GputuiError) -> str:
    return transfer_lines.describe(error.failure if isinstance(error, TransferError) else error)
