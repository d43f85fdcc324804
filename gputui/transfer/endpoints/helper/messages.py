"""Encodes the helper's requests and parses its replies. fileops/serve.py is the other side."""

import json
from collections.abc import Callable, Sequence
from typing import Any

from gputui.transfer.endpoints.protocol import wire
from gputui.transfer.types.failure import Failure, FailureReason, Failures, Result, TransferError

_MAX_DETAIL = 4096  # it may be a path
_REASONS = (
    FailureReason.MISSING,
    FailureReason.UNREADABLE,
    FailureReason.READ_FAILED,
    FailureReason.CHANGED,
    FailureReason.SPECIAL_FILE,
    FailureReason.UNWRITABLE,
    FailureReason.DISK_FULL,
    FailureReason.ATTRIBUTES_REFUSED,
    FailureReason.IN_USE,
    FailureReason.HALF_WRITTEN,
    FailureReason.KEPT_CHANGED,
    FailureReason.NOT_DELETED,
)
_encode = json.JSONEncoder(ensure_ascii=False, check_circular=False, separators=(",", ":")).encode


def message(*args: object, data: Sequence[bytes | memoryview] = ()) -> list[bytes | memoryview]:
    """Returns the body of a request to the helper: its name, its arguments and any raw data."""
    text = _encode(args).encode("utf-8", "surrogateescape")
    return [*data, text, len(text).to_bytes(4)]


def entering(folder: str, umask: int | None, may_use_zstd: bool = True) -> list[bytes | memoryview]:
    """Returns the first request, which gives the helper the folder and the umask that SFTP has."""
    return message("enter", folder, umask, may_use_zstd)


def parse_reply(reply: wire.Reply, read: Callable[[Any, memoryview], Result]) -> Result:
    """Parses a reply with `read`, which gets the JSON and the data.

    Any error is a PROTOCOL failure.
    """
    body = reply.rest()
    end = len(body) - 4 - int.from_bytes(body[-4:])
    try:
        if end < 0 or reply.kind != wire.EXTENDED_REPLY:
            raise ValueError("no answer")
        return read(json.loads(str(body[end:-4], "utf-8", "surrogateescape")), body[:end])
    except (ValueError, TypeError, LookupError, OverflowError, RecursionError) as error:
        raise TransferError(FailureReason.PROTOCOL, detail=str(error)[:200]) from error


def failure_of(fault: Any, host: str | None = None, default_path: str = "") -> Failure:
    """Turns a fault from fileops into a Failure. Raises ValueError for one that it never sends."""
    reason, path, detail = fault
    if reason not in _REASONS:
        raise ValueError("unknown fault")
    detail = str(detail)[:_MAX_DETAIL]
    return Failure(FailureReason(reason), str(path) or default_path, detail, host)


def failures_of(faults: Any, count: int, host: str | None = None) -> Failures:
    """Turns the (index, fault) pairs for a batch of `count` files into Failures."""
    return {range(count).index(index): failure_of(fault, host) for index, fault in faults}
