"""Saves decoding the parts of a message that have not changed."""

from collections.abc import Callable, Hashable
from typing import Any

from gputui.monitor.codec import Model


class DecodeCache:
    """Keeps each decoded part of a host's messages for as long as its inputs stay the same."""

    def __init__(self) -> None:
        self._entries: dict[Hashable, tuple[object, Any]] = {}

    def get(self, part: Hashable, inputs: object, decode_part: Callable[[], Model]) -> Model:
        entry = self._entries.get(part)
        decoded: Model = entry[1] if entry and entry[0] == inputs else decode_part()
        self._entries[part] = inputs, decoded
        return decoded
