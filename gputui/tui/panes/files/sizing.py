"""The sizing of the folders that one side shows, and the lines that sum it up."""

import asyncio
from collections.abc import Callable

from rich.cells import cell_len
from rich.text import Text

from gputui.i18n import units
from gputui.i18n.text import _, ngettext, printable
from gputui.model.errors import GputuiError
from gputui.session.file_manager import FileManager
from gputui.session.queued_transfer import paths_of
from gputui.transfer.manage.sizes import FolderSizes
from gputui.transfer.types.failure import TransferError
from gputui.transfer.types.request import Location
from gputui.tui.base import keys, transfer_lines
from gputui.tui.base.table import shortened
from gputui.tui.base.theme import colours, dim

_OWNERS_SHOWN = 6


class Sizing:
    """Sizes the folder where the user asked for it, and each that they open below that one."""

    def __init__(self, manager: FileManager, on_end: Callable[[], None]) -> None:
        self.sizes: FolderSizes | None = None  # of the folder that is shown
        self._manager = manager
        self._on_end = on_end
        self._root: Location | None = None
        self._folder: Location | None = None
        self._known: dict[Location, FolderSizes] = {}
        self._task: asyncio.Task[None] | None = None
        self._error = ""

    @property
    def is_running(self) -> bool:
        return self._task is not None

    def start(self, folder: Location) -> None:
        self.end()
        self._root = folder
        self.follow(folder)

    def follow(self, folder: Location | None) -> None:
        """Called with the folder that the side now shows."""
        if not (self._root and folder and _is_within(folder, self._root)):
            self.end()
        elif folder != self._folder:
            self.stop()
            self._folder, self._error = folder, ""
            self._known = {at: s for at, s in self._known.items() if _is_within(folder, at)}
            self.sizes = self._known.get(folder) or FolderSizes()
            if not self.sizes.is_over:
                self._task = asyncio.create_task(self._measure(folder, self.sizes))

    def forget(self) -> None:
        """Called when files have changed. The next `follow` counts again."""
        self._known, self._folder = {}, None

    def stop(self) -> None:
        """Keeps what has been counted."""
        if self._task:
            self._task.cancel()
            self._task = None

    def end(self) -> None:
        self.stop()
        self.forget()
        self.sizes = self._root = None

    async def _measure(self, folder: Location, sizes: FolderSizes) -> None:
        try:
            await self._manager.measure(folder, sizes)
            self._known[folder] = sizes
        except TransferError as error:
            self._error = transfer_lines.describe(error.failure)
        except GputuiError as error:
            self._error = transfer_lines.describe(error)
        self._task = None
        self._on_end()

    def summary(self, width: int) -> Text:
        if not (sizes := self.sizes):
            return Text()
        is_whole = sizes.is_over and not sizes.unreadable.count
        if self.is_running:
            state = _("Counting: {size} so far. {key} stops.")
        elif sizes.is_over:
            state = _("{size} in all") if is_whole else _("At least {size} in all")
        else:
            state = _("Stopped at {size}. There is more.")
        words = state.format(size=units.size(sizes.by_owner.total()), key=keys.shown("sizes"))
        lines = [Text(words, f"bold {colours().green if is_whole else colours().yellow}")]
        if owners := [each for each in sizes.by_owner.most_common() if each[0]]:
            parts = [f"{printable(o)} {units.size(n)}" for o, n in owners[:_OWNERS_SHOWN]]
            lines += map(Text, _packed(parts + ["…"] * (len(owners) > _OWNERS_SHOWN), width))
        if count := sizes.unreadable.count:
            words = ngettext(
                "{count:,} unreadable: {path}", "{count:,} unreadable: {path}, …", count
            )
            line = _with_path(words, count, sizes.unreadable.first, width)
            lines.append(Text(line, colours().yellow))
        if count := sizes.other_disks.count:
            words = ngettext(
                "{count:,} mount left out: {path}", "{count:,} mounts left out: {path}, …", count
            )
            lines.append(dim(_with_path(words, count, sizes.other_disks.first, width)))
        if self._error:
            lines.append(Text(self._error, colours().red))
        return Text("\n").join(lines)


def _packed(parts: list[str], width: int) -> list[str]:
    """Puts as many parts on each line as fit, and never breaks one."""
    lines = parts[:1]
    for part in parts[1:]:
        if cell_len(longer := f"{lines[-1]} · {part}") <= width:
            lines[-1] = longer
        else:
            lines.append(part)
    return lines


def _with_path(sentence: str, count: int, path: str, width: int) -> str:
    space = width - cell_len(sentence.format(count=count, path=""))
    return sentence.format(count=count, path=shortened(printable(path), max(space, 12)))


def _is_within(folder: Location, above: Location) -> bool:
    join = paths_of(folder.host).join
    return folder.host == above.host and join(folder.path, "").startswith(join(above.path, ""))
