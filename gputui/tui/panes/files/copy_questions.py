"""The questions about how to copy: what git ignores, what exists already, and a mirror."""

import asyncio
import os
from dataclasses import replace
from functools import partial

from gputui.i18n.text import _, printable
from gputui.session.comparison import Comparison
from gputui.session.queued_transfer import QueuedTransfer, name_of
from gputui.session.session import Session
from gputui.transfer.types.notice import Difference
from gputui.transfer.types.removal import RemovalPlan
from gputui.transfer.types.request import Location, Request
from gputui.tui.base import transfer_lines
from gputui.tui.dialogs.confirm import DialogPrompter
from gputui.tui.dialogs.modal import Paragraph
from gputui.tui.dialogs.options import Option
from gputui.tui.panes.files import removal_lines
from gputui.tui.panes.files.waiting import wait_for

_NAMES_SHOWN = 8


def counts(comparison: Comparison) -> str:
    differing = comparison.differing
    words = _("{new:,} new, {changed:,} changed, {same:,} the same").format(
        new=differing[Difference.NEW], changed=differing[Difference.CHANGED], same=comparison.same
    )
    if unknown := differing[Difference.UNKNOWN]:
        words = _("{counts}, {unknown:,} perhaps changed").format(counts=words, unknown=unknown)
    return words


def _listed(names: list[str]) -> list[str]:
    lines = [printable(name) for name in names[:_NAMES_SHOWN]]
    if len(names) > _NAMES_SHOWN:
        lines.append(_("and {count:,} more").format(count=len(names) - _NAMES_SHOWN))
    return lines


def _git_projects(request: Request) -> list[str]:
    """The names of the sources that are git projects, or the `.git` of one."""
    return [
        name_of(source)
        for source in request.sources
        if name_of(source) == ".git" or os.path.lexists(os.path.join(source.path, ".git"))
    ]


class CopyQuestions:
    """Each question returns the Request that the user has chosen, or None if they cancel."""

    def __init__(self, session: Session, prompter: DialogPrompter) -> None:
        self._session = session
        self._prompter = prompter

    async def about_git(self, request: Request) -> Request | None:
        is_upload = request.sources[0].host is None and request.target.host is not None
        projects = await asyncio.to_thread(_git_projects, request) if is_upload else []
        if not projects or list(map(name_of, request.sources)) == [".git"]:
            return request
        offer = _(
            "This is a git project. As with --gitignore, .git and what git ignores can stay here."
        )
        options = Option("y", _("Leave them out")), Option("a", _("Upload all"))
        title, paragraphs = _("Leave out what git ignores?"), [Paragraph(offer, _listed(projects))]
        answer = await self._prompter.choose(title, paragraphs, options)
        return replace(request, gitignore=answer == "y") if answer else None

    async def about_existing(
        self, request: Request, names: list[str], target: Location, *, has_folders: bool
    ) -> Request | None:
        """`names` exist at the target already, or a queued transfer will create them."""
        comparison = Comparison(request, self._session.transfers.connect)
        title, status = _("Comparing with what is there…"), partial(counts, comparison)
        waited = await wait_for(self._prompter.app, title, comparison.run(), status, _("Skip"))
        if not (waited.is_done or waited.is_skipped):
            return None
        found = counts(comparison)
        if comparison.failures or not waited.is_done:
            found = _("Not all was compared. So far: {counts}").format(counts=found)
        warning = _("Files of the same name in {folder} will be replaced.")
        paragraphs = [
            Paragraph(found),
            Paragraph(warning.format(folder=transfer_lines.location_name(target)), _listed(names)),
        ]
        if self._session.is_simulated and target.host is None:
            warning = _("These are real files, and the demo's files contain only simulated data.")
            paragraphs.append(Paragraph(warning))
        options = [Option("y", _("New and changed")), Option("a", _("All"))]
        if has_folders:
            options.append(Option("m", _("Mirror")))
            mirror = _("A mirror then asks whether to delete what the source's folders lack.")
            paragraphs.append(Paragraph(mirror))
        paragraphs += removal_lines.kept(comparison.failures)
        answer = await self._prompter.choose(
            _("Replace what is already there?"), paragraphs, options
        )
        return (
            replace(request, skip_existing=answer != "a", delete=answer == "m") if answer else None
        )

    async def confirm_mirror(self, transfer: QueuedTransfer, plan: RemovalPlan) -> bool:
        target = transfer.request.target
        is_real = self._session.is_simulated and target.host is None
        paragraphs = removal_lines.question(plan, target, is_real_in_the_demo=is_real)
        title = _("Delete what the source does not have?")
        # It comes whenever the copy ends, so a `y` may have been meant for something else.
        return await self._prompter.ask(title, paragraphs, _("Delete"), letters=False)
