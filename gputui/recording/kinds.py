"""The kinds of value in a recording: how a change to each is written, and how each is read.

A change is a JSON Merge Patch (RFC 7386). What is read may be anything, and what does not fit
is unknown.
"""

from collections.abc import Callable, Collection, Mapping
from itertools import zip_longest
from operator import attrgetter
from typing import Any, NamedTuple

from gputui.monitor.fields import MAX_ITEMS, MAX_TEXT_CHARACTERS

Json = dict[str, Any]


class Kind:
    def change(self, old: Any, new: Any) -> Any:
        """The patch between two values that differ. Only the old one may be None."""
        return new

    def read(self, value: object) -> Any:
        raise NotImplementedError


class Number(Kind):
    def __init__(self, below: float = 2**63, digits: int = 3) -> None:
        self._below = below
        self._digits = digits  # after the point

    def change(self, old: Any, new: Any) -> Any:
        return round(new, self._digits or None)

    def read(self, value: Any) -> float | None:
        if type(value) not in (int, float) or not 0 <= value < self._below:
            return None
        return float(value) if self._digits else int(value)


class Flag(Kind):
    def read(self, value: object) -> bool | None:
        return value if isinstance(value, bool) else None


class Text(Kind):
    def read(self, value: object) -> str | None:
        return value[:MAX_TEXT_CHARACTERS] if isinstance(value, str) else None


class Words(Kind):
    def __init__(self, allowed: Collection[str] | None = None) -> None:
        self._allowed = allowed

    def read(self, value: object) -> tuple[str, ...] | None:
        if not isinstance(value, list):
            return None
        words = filter(None, map(Text().read, value[:MAX_ITEMS]))
        return tuple(word for word in words if self._allowed is None or word in self._allowed)


class Field(NamedTuple):
    kind: Kind
    otherwise: object = None  # for an attribute that cannot be None
    attribute: str | None = None  # where it is not the name in the file


class Record(Kind):
    """Its keywords are the names in the file. If an attribute is renamed, give a Field its name."""

    def __init__(self, make: Callable[..., object], /, **fields: Kind | Field) -> None:
        self.make = make
        self.fields = {name: _in_full(name, field) for name, field in fields.items()}
        self._values = attrgetter(*(str(field.attribute) for field in self.fields.values()))

    def change(self, old: Any, new: Any) -> Json:
        olds = () if old is None else self._values(old)
        return {
            name: None if after is None else self.fields[name].kind.change(before, after)
            for name, before, after in zip_longest(self.fields, olds, self._values(new))
            if before is not after and before != after
        }

    def read(self, value: object) -> Any:
        if not isinstance(value, dict):
            return None
        values = {}
        for name, (kind, otherwise, attribute) in self.fields.items():
            found = kind.read(value[name]) if name in value else None
            values[str(attribute)] = otherwise if found is None else found
        return self.make(**values)


def _in_full(name: str, field: Kind | Field) -> Field:
    field = field if isinstance(field, Field) else Field(field)
    return field._replace(attribute=field.attribute or name)


class Many(Kind):
    """A list is kept as an object with the keys "0", "1" and on, so that a patch can reach in."""

    def __init__(self, item: Kind, most: int = MAX_ITEMS) -> None:
        self.item = item
        self._most = most

    def change(self, old: Any, new: Any) -> Json:
        return {
            str(at): None if after is None else self.item.change(before, after)
            for at, (before, after) in enumerate(zip_longest(old or (), new))
            if before is not after and before != after
        }

    def read(self, value: object) -> tuple[Any, ...] | None:
        if not isinstance(value, dict) or len(value) > self._most:
            return None
        items = tuple(self.item.read(value.get(str(at))) for at in range(len(value)))
        # With one item left out, a card in use could pass for free.
        return None if any(item is None for item in items) else items


def merge(document: Json, patch: Mapping[str, Any]) -> None:
    for name, value in patch.items():
        if value is None:
            document.pop(name, None)
        elif type(value) is not dict:
            document[name] = value
        else:
            if type(document.get(name)) is not dict:
                document[name] = {}
            merge(document[name], value)
