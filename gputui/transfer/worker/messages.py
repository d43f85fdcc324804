"""The messages between a worker and its parent. They are pickles, since both sides are ours.

A worker has several connections, so each message travels with the number of one. For each, the
parent sends a LoginOrder, an Answer for each SignRequest or PasswordRequest, a StreamConfig, and
then lists of work items and Releases.

The worker sends SignRequest, PasswordRequest, LoggedIn or LoginRefused, and WorkerReport, and at
last a str that says what went wrong.
"""

import pickle
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple

from gputui.transfer.endpoints.protocol.wire import ServerFeatures
from gputui.transfer.types.route import Hop, Startup
from gputui.transfer.types.work_item import Outcome

if TYPE_CHECKING:
    from asyncio import StreamReader


class LoginOrder(NamedTuple):
    """Asks for a new connection. A side is its jump hosts and server, or None for this machine."""

    source: tuple[Hop, ...] | None
    target: tuple[Hop, ...] | None


class ServerConfig(NamedTuple):
    """How a worker moves data at one server."""

    host: str
    home: str
    umask: int | None  # for the helper
    sftp: ServerFeatures | None  # None to use the helper
    startup: Startup


class StreamConfig(NamedTuple):
    """Asks a connection to open its channels."""

    source: ServerConfig | None  # None for this machine
    target: ServerConfig | None
    delay_s: float  # the time that one request takes on an idle link
    stall_s: float  # how long a server may stay silent


class SignRequest(NamedTuple):
    """Asks the parent to sign a login request with the user's key."""

    side: int  # 0 for the source, 1 for the target
    hop: int
    data: bytes


class PasswordRequest(NamedTuple):
    side: int
    hop: int


class Answer(NamedTuple):
    secret: bytes | str | None  # the signature or the password, or None if there is none


class LoggedIn(NamedTuple):
    """Says that every server of a connection has accepted its login."""


class LoginRefused(NamedTuple):
    side: int


class WorkerReport(NamedTuple):
    """The items that a worker has finished, and the state of its pipeline."""

    outcomes: list[Outcome]
    unfinished_bytes: int
    window_bytes: int
    saved_bytes: int


def pack(message: object) -> bytes:
    """Returns the bytes to send for a message."""
    data = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
    return len(data).to_bytes(4) + data


def read(stream: BinaryIO) -> Any:
    """Reads one message, blocking. Raises EOFError at the end of the stream."""
    return pickle.loads(stream.read(int.from_bytes(stream.read(4))))


async def receive(stream: "StreamReader") -> Any:
    """Reads one message in the parent."""
    return pickle.loads(await stream.readexactly(int.from_bytes(await stream.readexactly(4))))
