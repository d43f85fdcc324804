"""A lane is one connection as the coordinator sees it: pieces go in, outcomes come out."""

from abc import ABC, abstractmethod

from transfer import window
from transfer.fetcher import MAX_OPEN_PIECES, Fetcher
from transfer.piece import Outcome, Piece
from transfer.sftp.client import SftpClient
from transfer.work import RANGE_BYTES, Work

_MAX_HELD_PIECES = 2 * MAX_OPEN_PIECES


class Lane(ABC):
    def __init__(self, work: Work) -> None:
        self._work = work
        self._held: dict[int, int] = {}  # piece id to length
        self._held_bytes = 0
        self.carried_data = False

    @property
    def is_busy(self) -> bool:
        return bool(self._held)

    @property
    @abstractmethod
    def unfinished_bytes(self) -> int:
        """Received so far for the pieces that it holds."""

    @property
    def _window_bytes(self) -> int:
        return window.START_BYTES

    def top_up(self) -> None:
        # A spare range beyond the window hides the round trip of opening the next one.
        wanted_bytes = 2 * self._window_bytes + RANGE_BYTES
        pieces = []
        while self._held_bytes < wanted_bytes and len(self._held) < _MAX_HELD_PIECES:
            if (piece := self._work.take()) is None:
                break
            self._held[piece.id] = piece.length
            self._held_bytes += piece.length
            pieces.append(piece)
        if pieces:
            self._fetch(pieces)

    @abstractmethod
    def _fetch(self, pieces: list[Piece]) -> None: ...

    def _settle(self, outcome: Outcome) -> None:
        self._held_bytes -= self._held.pop(outcome.piece_id)
        self.carried_data = self.carried_data or not outcome.failure
        self._work.settle(outcome)

    def _give_back_all(self) -> None:
        for piece_id in self._held:
            self._work.give_back(piece_id)
        self._held.clear()
        self._held_bytes = 0


class FirstLane(Lane):
    """The connection that was already logged in. It runs in the caller's own process."""

    def __init__(self, work: Work, client: SftpClient) -> None:
        super().__init__(work)
        self._fetcher = Fetcher(
            client.session, client.read_bytes, client.round_trip_s, self._settle
        )

    @property
    def unfinished_bytes(self) -> int:
        return self._fetcher.unfinished_bytes if self.is_busy else 0

    @property
    def _window_bytes(self) -> int:
        return self._fetcher.window.size_bytes

    def _fetch(self, pieces: list[Piece]) -> None:
        self._fetcher.add(pieces)

    def retire(self) -> None:
        """Call once its SFTP client is closed."""
        self._fetcher.abandon()
        self._give_back_all()
