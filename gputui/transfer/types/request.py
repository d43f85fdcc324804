"""What the user asked to copy."""

import os
from dataclasses import dataclass, replace
from enum import StrEnum
from pathlib import Path
from typing import Self

MAX_CONNECTIONS = 16


class LinkMode(StrEnum):
    """What becomes of the symbolic links inside a tree. Journals store these values."""

    # Links that point inside the tree are kept, and links to other files are followed.
    AUTO = "auto"
    FOLLOW = "follow"
    KEEP = "keep"


@dataclass(frozen=True, slots=True)
class Location:
    """A path on a host."""

    host: str | None  # None for this machine
    path: str

    def __str__(self) -> str:
        """Returns it as an operand of scp."""
        return self.path if self.host is None else f"{self.host}:{self.path}"

    def anchored(self) -> Self:
        """Returns it with a local path made absolute. A final `/` or `/.` keeps its meaning."""
        if self.host is not None:
            return self
        last = os.path.basename(self.path)
        ending = os.sep + last if last in ("", ".") else ""
        whole = str(Path(self.path).absolute())
        return replace(self, path=whole.rstrip(os.sep) + ending if ending else whole)


@dataclass(frozen=True, slots=True)
class Request:
    """What to copy, where to, and with which options. Sources and target mean what they mean to
    scp.

    A source that does not exist as it is written is taken for a glob, on this machine too.
    """

    sources: tuple[Location, ...]
    target: Location
    recursive: bool = False
    preserve: bool = False  # times and exact modes
    skip_existing: bool = False
    verify: bool = False
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    connections: int | None = None  # extra connections; None to find out how many help
    limit_bytes_per_s: int | None = None
    dry_run: bool = False
    links: LinkMode = LinkMode.AUTO
    direct: bool = False  # a source on a server sends to a target on a server itself
    forward_agent: bool = False  # such a source may log in with the user's agent
    delete: bool = False  # mirror; each run asks before it deletes
    gitignore: bool = False

    @property
    def keeps_times(self) -> bool:
        # --skip-existing compares times in later runs.
        return self.preserve or self.skip_existing

    def anchored(self) -> Self:
        """Returns it with absolute local paths, so that it means the same in any working folder."""
        sources = tuple(source.anchored() for source in self.sources)
        return replace(self, sources=sources, target=self.target.anchored())
