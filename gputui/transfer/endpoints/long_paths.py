"""Spells a local path so that it may be long."""

import os
import sys

_PREFIX = "\\\\?\\"


def long_path(path: str) -> str:
    """On Windows, only a path with this prefix can be longer than 260 characters."""
    if sys.platform != "win32" or path.startswith(_PREFIX):
        return path
    whole = os.path.abspath(path)
    return _PREFIX + (f"UNC{whole[1:]}" if whole.startswith("\\\\") else whole)
