"""One folder of a source tree, as the walk passes it on."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from gputui.transfer.scan.folders import TargetFolder
from gputui.transfer.scan.trees import Tree
from gputui.transfer.types.entry import Entry

if TYPE_CHECKING:
    from gputui.transfer.gitignore.rules import IgnoreRules


@dataclass(slots=True)
class FolderVisit:
    """A source folder to list, and where its entries go."""

    source: str
    target: TargetFolder
    tree: Tree
    # Real paths from the top folder down to this one: a link back to any of them is a loop.
    trail: tuple[str, ...]
    below_root: str = ""  # for the filters
    included: bool = False  # --include has matched this folder, or one above it
    safe_depth: int = 0  # see `LinkLocation.safe_depth`
    is_top: bool = True  # the top of its tree, or reached through a link on either side
    is_empty: bool = True  # until the listing of the source shows an entry
    present: dict[str, Entry] = field(default_factory=dict)
    git: "IgnoreRules | None" = None  # with --gitignore
