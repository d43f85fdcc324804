"""What is known of files and folders, wherever they are."""

import stat
from typing import NamedTuple


class Entry(NamedTuple):
    """One name in a folder, with the status of its file.

    For a link that is not broken, all fields but `name` and `link` describe what it points to.
    """

    name: str
    mode: int = 0
    size: int = 0
    mtime: int | None = None
    # Changes whenever the contents do. One from SFTP cannot be compared with one from the helper.
    fingerprint: int = 0
    inode: int = 0  # SFTP does not tell it
    hard_links: int = 1
    link: str | None = None  # the text of a symbolic link; empty if it could not be read
    owner: tuple[int, int] | None = None  # uid and gid; only SFTP needs and reports them

    @property
    def is_link(self) -> bool:
        return self.link is not None

    @property
    def version_id(self) -> int:
        """The fingerprint mixed with the inode, which tells apart files of the same age."""
        return self.fingerprint ^ self.inode

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.mode)

    @property
    def is_file(self) -> bool:
        return stat.S_ISREG(self.mode)

    @property
    def is_broken_link(self) -> bool:
        return stat.S_ISLNK(self.mode)


class BriefPage(NamedTuple):
    """A part of a folder's listing, in which each plain file is only a key.

    A plain file is a regular file with one name, and its key is `SIZE/MTIME/NAME`.
    """

    keys: str  # joined with `//`
    bytes: int  # of the plain files
    others: list[Entry]
    is_first: bool


# One step of the sizing of a folder. fileops/sizing.py describes it.
SizeReport = tuple[list[tuple[str, str, int]], list[tuple[str, str, str]], list[str], bool]


class OpenFiles(NamedTuple):
    """The files that were open for writing at one moment, in the processes that we may inspect."""

    names: frozenset[str]  # without their folders
    time: float  # by the clock of that endpoint


class Activity(NamedTuple):
    """Whether a file is being written. `has_writer` was checked after `entry` was read."""

    entry: Entry
    has_writer: bool | None  # None if no writer is seen, but one could be hidden from us
    age_s: float  # the least time since it was last modified


class Place(NamedTuple):
    """The machine and account of a helper, as fileops/place.py describes them."""

    pid: int
    identity: object  # equal for two helpers in one place, if both were asked about `pid`
    ssh_connection: str


class PublishResult(NamedTuple):
    """The state of a file that has just been given its final name."""

    version_id: int
    has_attributes: bool  # False if its time or mode was refused
