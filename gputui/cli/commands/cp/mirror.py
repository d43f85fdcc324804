"""Shows what --delete would delete, and asks."""

from gputui.cli import terminal
from gputui.cli.commands.cp.arguments import Options
from gputui.cli.commands.cp.progress_bar import ProgressBar
from gputui.i18n import units
from gputui.i18n.text import _, printable
from gputui.present import transfers
from gputui.transfer.types.removal import RemovalItem, RemovalPlan, RemovalResult
from gputui.transfer.types.request import Location

MAX_LINES = 30


async def confirm(bar: ProgressBar, options: Options, plan: RemovalPlan) -> bool | None:
    """Returns None if there is nobody to ask."""
    with bar.hidden():
        if not (options.yes and options.quiet):
            terminal.say("\n".join(plan_lines(plan)))
        if options.yes:
            return True
        if options.batch or not terminal.can_ask():
            return None
        return await terminal.confirm(_("Delete {amount}?").format(amount=transfers.amount(plan)))


def plan_lines(plan: RemovalPlan) -> list[str]:
    """The total, and the largest of the files and folders that would go."""
    lines = [_("Only in the target: {amount}").format(amount=transfers.amount(plan))]
    lines += [f"  {_item_line(plan, item)}" for item in plan.items[:MAX_LINES]]
    if (rest := plan.item_count - MAX_LINES) > 0:
        lines.append("  " + _("and {count:,} more, which --dry-run lists").format(count=rest))
    return [*lines, *transfers.emptied(plan)]


def _item_line(plan: RemovalPlan, item: RemovalItem) -> str:
    path = printable(str(Location(plan.host, transfers.shown_path(item.path))))
    if not item.is_folder:
        return f"{path}  {units.size(item.bytes)}"
    amount = transfers.amount(RemovalResult(files=item.files, bytes=item.bytes))
    if not item.is_whole:
        amount = _("{amount}; the rest of it stays").format(amount=amount)
    return f"{path}{plan.paths.sep}  {amount}"
