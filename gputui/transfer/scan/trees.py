"""The folders that a copy takes whole, and where each of them goes."""

from collections import defaultdict
from typing import NamedTuple

from gputui.transfer.context import CopyContext
from gputui.transfer.types.failure import FailureReason


class Tree(NamedTuple):
    """A source folder that is copied whole, and its target."""

    source: str  # both are real paths
    target: str


class TreeIndex:
    """Finds the tree that holds a path, and detects trees whose targets would mix."""

    def __init__(self, ctx: CopyContext) -> None:
        self._ctx = ctx
        self._by_source: dict[str, Tree] = {}
        self._redirected: set[Tree] = set()  # these are filled through a link at the target
        # By a folder of the target: the trees that go to it, and those that go below it.
        self._by_target: dict[str, list[Tree]] = defaultdict(list)
        self._below: dict[str, list[Tree]] = defaultdict(list)

    def add_root(self, tree: Tree) -> None:
        self._by_source.setdefault(tree.source, tree)
        self._index(tree)

    def locate(self, path: str, own: Tree) -> tuple[Tree, list[str]] | None:
        """Returns the tree that holds a real source path, and the names that lead to it."""
        src, above, tree = self._ctx.source, path, own
        while (below := src.relative(path, tree.source)) is None:
            while above not in self._by_source:
                if src.paths.dirname(above) == above:
                    return None
                above = src.paths.dirname(above)
            tree = self._by_source[above]
        return tree, list(filter(None, below.split(src.paths.sep)))

    async def may_redirect(self, source: str, tree: Tree) -> bool:
        """Whether a folder may be filled through the link that has its name at the target.

        It may not if its files would mix with those of another folder of this copy.
        """
        neighbours = [(tree, inner) for inner in self._below.get(tree.target, ())]
        for folder in (tree.target, *self._ctx.target.folders_above(tree.target)):
            neighbours += [(outer, tree) for outer in self._by_target.get(folder, ())]
        self._redirected.add(tree)
        self._index(tree)  # at once, since other folders are being judged meanwhile
        for outer, inner in neighbours:
            if await self._collide(outer, inner):
                self._unindex(tree)
                if {outer, inner} <= self._redirected and outer != inner:
                    raise self._ctx.source.error(FailureReason.NAME_CLASH, source)
                return False
        return True

    def _index(self, tree: Tree) -> None:
        self._by_target[tree.target].append(tree)
        for folder in self._ctx.target.folders_above(tree.target):
            self._below[folder].append(tree)

    def _unindex(self, tree: Tree) -> None:
        self._by_target[tree.target].remove(tree)
        for folder in self._ctx.target.folders_above(tree.target):
            self._below[folder].remove(tree)

    async def _collide(self, outer: Tree, inner: Tree) -> bool:
        source, target = self._ctx.source, self._ctx.target
        below = target.relative(inner.target, outer.target) or ""
        other = source.paths.join(outer.source, *below.split(target.paths.sep))
        return bool(await source.try_stat(other))
