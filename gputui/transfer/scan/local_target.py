"""The check of a target on this machine. It needs no login and little of the engine."""

import os

from gputui.transfer.types.failure import FailureReason, TransferError
from gputui.transfer.types.request import Request


def check_local_target(request: Request) -> None:
    """Refuses a hopeless target before any login."""
    path = request.target.path
    if request.target.host is not None or os.path.isdir(path):
        return
    folder = path if len(request.sources) > 1 else os.path.dirname(os.path.normpath(path))
    if not os.path.isdir(folder):
        if os.path.lexists(folder):
            raise TransferError(FailureReason.TARGET_IN_THE_WAY, folder)
        raise TransferError(FailureReason.TARGET_MISSING, folder)
