"""The unit of work that a connection is given."""

from typing import NamedTuple

from transfer.failure import Failure


class Piece(NamedTuple):
    """A whole small file, or one range of a large one."""

    id: int
    source: str
    target: str
    partial: str
    offset: int
    length: int
    # As first seen: a source that no longer matches has changed under us.
    size: int
    mtime: int | None
    mode: int
    # Whoever fetches a whole file also creates and publishes it.
    whole: bool
    # The source grew during the first try. This one takes it whole, at its size when opened.
    second_try: bool


class Outcome(NamedTuple):
    piece_id: int
    received_bytes: int
    failure: Failure | None
