"""The line under the two sides, which says what the key would copy, and where to."""

from rich.cells import cell_len
from rich.text import Text
from textual.widgets import Static

from gputui.i18n.text import N_, _, printable
from gputui.session.queued_transfer import Direction
from gputui.transfer.types.request import Location
from gputui.tui.base import keys, transfer_lines
from gputui.tui.base.table import shortened
from gputui.tui.base.theme import colours
from gputui.tui.panes.files.file_list import FileList

_WORDS = {
    Direction.DOWNLOAD: N_("download {what} to {folder}"),
    Direction.UPLOAD: N_("upload {what} to {folder}"),
    Direction.ACROSS: N_("copy {what} to {folder}"),
}


class CopyHint(Static):
    """A click on it does the same as the key."""

    DEFAULT_CSS = "CopyHint { height: 1; text-align: center; text-wrap: nowrap; }"
    ALLOW_SELECT = False


def line(
    files: FileList, target: Location, direction: Direction, points_right: bool, width: int
) -> Text:
    template = _(_WORDS[direction])
    space = width - cell_len(template.format(what="", folder="")) - 8
    folder = transfer_lines.location_name(target)
    if files.selected or not files.chosen:
        what = _("{count:,} selected").format(count=len(files.selected))
    else:
        name = printable(files.chosen.name)
        what = shortened(name, max(space - cell_len(folder), space // 2))
    words = template.format(what=what, folder=shortened(folder, space - cell_len(what)))
    arrow = ("→" if points_right else "←", f"bold {colours().green}")
    key = (f" {keys.shown('copy')} ", f"bold {colours().green}")
    return Text.assemble(arrow, key, words, " ", arrow)
