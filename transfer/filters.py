"""--include and --exclude."""

from collections.abc import Sequence

from transfer.globs import matcher


class Patterns:
    """One with no `/` is for a name at any depth; one with a `/` is for the path below the source.

    A final `/` means folders only.
    """

    def __init__(self, patterns: Sequence[str]) -> None:
        self._tests = [
            (matcher(text.removeprefix("./").strip("/")), "/" in text.rstrip("/"), text[-1:] == "/")
            for text in patterns
        ]

    def __bool__(self) -> bool:
        return bool(self._tests)

    def match(self, path: str, is_folder: bool) -> bool:
        name = path.rpartition("/")[2]
        return any(
            fits(path if whole else name) and (is_folder or not folders_only)
            for fits, whole, folders_only in self._tests
        )
