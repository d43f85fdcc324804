"""What is known of one file or folder, wherever it is."""

import stat
from typing import NamedTuple


class Entry(NamedTuple):
    """For a link, all but the name is of what it points to, unless the link is broken."""

    name: str
    mode: int = 0
    size: int = 0
    mtime: int | None = None
    # Changes whenever the contents do. Comparable only with another from the same kind of look.
    stamp: int = 0
    is_link: bool = False

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.mode)

    @property
    def is_file(self) -> bool:
        return stat.S_ISREG(self.mode)

    @property
    def is_broken_link(self) -> bool:
        return stat.S_ISLNK(self.mode)
