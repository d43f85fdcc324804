"""What the engine needs from whoever logged in to the server."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol


@dataclass(frozen=True, slots=True)
class WorkerLogin:
    """Enough to log in again, short of the private key: workers ask the Route to sign.

    Keys are in SSH wire format, as hex.
    """

    address: str
    port: int
    user: str
    host_key: str
    public_key: str
    signature_algorithm: str


class Stream(Protocol):
    def write(self, data: bytes) -> None: ...

    def close(self) -> None: ...


class Route(Protocol):
    async def open_sftp(
        self, on_data: Callable[[bytes], None], on_close: Callable[[], None]
    ) -> Stream:
        """Start SFTP on the connection that is already logged in, or raise TransferError."""

    def claim_login(self, insist: bool) -> WorkerLogin | None:
        """Permission for one more connection, or None for now. `insist` lifts the rate limit."""

    async def sign(self, data: bytes) -> bytes | None:
        """Sign a worker's login request; None if the key's holder will not."""
