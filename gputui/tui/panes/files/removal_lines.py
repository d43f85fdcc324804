"""Says what a deletion or a mirror would take, and what it has kept."""

from collections.abc import Sequence

from gputui.i18n import units
from gputui.i18n.text import _, ngettext, printable
from gputui.present import transfers
from gputui.transfer.types.failure import Failure
from gputui.transfer.types.removal import RemovalItem, RemovalPlan
from gputui.transfer.types.request import Location
from gputui.tui.base import transfer_lines
from gputui.tui.base.theme import colours
from gputui.tui.dialogs.modal import DialogLine, Paragraph

_LINES_SHOWN = 100


def question(plan: RemovalPlan, folder: Location, *, is_real_in_the_demo: bool) -> list[Paragraph]:
    """What goes from a folder, the largest first, and what stays."""
    warning = _("This deletes {amount} from {folder}. It cannot be undone.")
    place = transfer_lines.location_name(folder)
    warning = warning.format(amount=transfers.amount(plan), folder=place)
    warning = "\n".join([warning, *transfers.emptied(plan)])
    if is_real_in_the_demo:
        warning += "\n" + _("These are real files of this machine, and no part of the demo.")
    lines = [_line(plan, folder, item) for item in plan.items[:_LINES_SHOWN]]
    if (more := plan.item_count - len(lines)) > 0:
        lines.append(DialogLine(_("and {count:,} more").format(count=more)))
    return [Paragraph(warning, lines), *kept(plan.failures)]


def kept(failures: Sequence[Failure]) -> list[Paragraph]:
    sentences = [transfer_lines.describe(failure) for failure in failures[:_LINES_SHOWN]]
    sentences += ["…"] * (len(failures) > _LINES_SHOWN)
    lines = [DialogLine(sentence, "! ", colours().yellow) for sentence in sentences]
    return [Paragraph("", lines)] if lines else []


def _line(plan: RemovalPlan, folder: Location, item: RemovalItem) -> DialogLine:
    # Behind a link the real path differs from the one shown, and is then given whole.
    path = item.path.removeprefix("\\\\?\\").removeprefix(plan.paths.join(folder.path, ""))
    text = printable(path) + plan.paths.sep * item.is_folder
    if item.is_folder:
        files = ngettext("{count:,} file", "{count:,} files", item.files).format(count=item.files)
        text += f"  ({files})"
    return DialogLine(text, f"{units.size(item.bytes):>7}  ", colours().red)
