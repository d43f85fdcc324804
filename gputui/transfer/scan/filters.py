"""The filters --include and --exclude."""

from collections.abc import Sequence

from gputui.transfer.endpoints.globs import matcher
from gputui.transfer.types.entry import Entry
from gputui.transfer.types.request import Request


class Patterns:
    """The patterns of one filter.

    One with no `/` matches a name at any depth, and one with a `/` matches the path below the
    source. A final `/` means folders only.
    """

    def __init__(self, patterns: Sequence[str]) -> None:
        self._paths = [text.removeprefix("./").strip("/").split("/") for text in patterns]
        self._tests = [
            (matcher(text.removeprefix("./").strip("/")), "/" in text.rstrip("/"), text[-1:] == "/")
            for text in patterns
        ]

    def __bool__(self) -> bool:
        return bool(self._tests)

    def lead_through(self, folder: str) -> bool:
        """Whether a pattern for a whole path begins with that folder."""
        depth = folder.count("/") + 1
        return any(
            len(steps) > depth and matcher("/".join(steps[:depth]))(folder) for steps in self._paths
        )

    def match(self, path: str, is_folder: bool) -> bool:
        name = path.rpartition("/")[2]
        return any(
            fits(path if whole else name) and (is_folder or not folders_only)
            for fits, whole, folders_only in self._tests
        )


class Filters:
    """Decides which entries are copied.

    In its methods, `folder` is the path below the source, with a final `/` unless it is empty.
    """

    def __init__(self, request: Request) -> None:
        self.include = Patterns(request.include)
        self._exclude = Patterns(request.exclude)
        self._has_gitignore = request.gitignore  # which each FolderVisit applies

    def __bool__(self) -> bool:
        return bool(self.include or self._exclude or self._has_gitignore)

    def takes(self, folder: str, entry: Entry, is_folder_included: bool) -> bool:
        """Whether an entry is wanted.

        A folder is, unless excluded, since it may hold included files.
        """
        if self._exclude.match(folder + entry.name, entry.is_folder):
            return False
        return entry.is_folder or is_folder_included or self.includes(folder, entry)

    def includes(self, folder: str, entry: Entry) -> bool:
        return not self.include or self.include.match(folder + entry.name, entry.is_folder)

    def includes_whole(self, names: Sequence[str], is_folder: bool) -> bool:
        """Whether --include matches this path, or a folder above it."""
        return not self.include or any(
            self.include.match("/".join(names[:count]), is_folder or count < len(names))
            for count in range(1, len(names) + 1)
        )
