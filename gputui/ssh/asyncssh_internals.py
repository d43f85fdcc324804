"""Every use of asyncssh's private names. They only save time, so nothing breaks if they go."""

import ctypes.util
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def lean_import() -> Iterator[None]:
    """Meanwhile asyncssh leaves out two steps that are a third of its import time."""
    find_library = ctypes.util.find_library

    def without_a_compiler(name: str) -> str | None:
        # To make sure that liboqs is absent, Python would run gcc and ld, twice each.
        if sys.platform == "linux" and name.endswith("oqs"):
            try:
                ctypes.CDLL("liboqs.so")
            except OSError:
                return None
        return find_library(name)

    # X.509 certificates, which OpenSSH does not have either.
    sys.modules.setdefault("asyncssh.crypto.x509", None)  # type: ignore[arg-type]
    ctypes.util.find_library = without_a_compiler
    try:
        yield
    finally:
        ctypes.util.find_library = find_library
