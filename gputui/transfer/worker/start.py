"""The first code that a worker process runs."""

import gc
import sys


def run() -> None:
    """Imports the worker as cheaply as possible, and runs it."""
    # paramiko imports invoke if it can, for a feature that we do not use; that is a third of
    # its import time.
    sys.modules["invoke"] = None  # type: ignore[assignment]
    gc.disable()
    from gputui.transfer.worker.main import Worker

    gc.freeze()
    gc.enable()
    Worker().run()
