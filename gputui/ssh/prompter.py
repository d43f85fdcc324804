"""The questions that a login may have for the user."""

from dataclasses import dataclass
from typing import Protocol


@dataclass(frozen=True, slots=True)
class NewHostKey:
    host: str
    address: str
    algorithm: str
    fingerprint: str


class Prompter(Protocol):
    async def trust_host_key(self, question: NewHostKey) -> bool:
        """False also when there is nobody to ask."""
