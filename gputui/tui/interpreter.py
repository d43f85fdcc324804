"""Settings of the whole Python process, for one that runs the app."""

import contextlib
import gc
import sys
from collections.abc import Iterator


def favour_the_keyboard() -> None:
    # Drawing makes thousands of short-lived objects, which would keep the collector busy.
    # Much more than this, and a single collection is long enough to be felt.
    gc.set_threshold(10_000, 10, 10)
    # A key passes through two more threads, and each waits this long for its turn.
    sys.setswitchinterval(0.001)


@contextlib.contextmanager
def lasting_objects() -> Iterator[None]:
    """What is made inside, as by imports, is never walked by the collector."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
