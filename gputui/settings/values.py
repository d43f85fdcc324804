"""What can be set, and which values are allowed."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from gputui.model.problem import Problem
from gputui.settings.errors import KeyPath, Mistake
from gputui.ssh.target import parse_target
from gputui.text import LANGUAGES, N_, Message

VERSION = 1
THEMES = ("dark", "light")
SHORTEST_INTERVAL_S, LONGEST_INTERVAL_S = 1, 10

_GROUP_NAME = re.compile(r"\w[\w.-]{0,39}")
_SHOWN = 60


@dataclass(frozen=True, slots=True)
class Settings:
    hosts: tuple[str, ...] = ()
    groups: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    interval: float = SHORTEST_INTERVAL_S  # in seconds
    language: str | None = None  # None: by the locale
    theme: str = THEMES[0]
    keys: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    download_folder: str | None = None

    def groups_of(self, host: str) -> tuple[str, ...]:
        return tuple(name for name, members in self.groups.items() if host in members)


def from_document(document: Mapping[str, Any]) -> Settings:
    """Raises the first Mistake."""
    _check_version(document.get("version", VERSION))
    known = {key: value for key, value in document.items() if key in _READERS}
    return Settings(**{key: _READERS[key]((key,), value) for key, value in known.items()})


def unknown_keys(document: Mapping[str, Any]) -> Iterator[Mistake]:
    """Not fatal: a later release may have written them."""
    sentence = N_("'{key}' is not a setting, and is ignored. There are: {known}.")
    for key in document:
        if key not in (*_READERS, "version"):
            yield Mistake((key,), Message(sentence, key=key[:_SHOWN], known=", ".join(_READERS)))


def check_group_name(name: str) -> None:
    if not _GROUP_NAME.fullmatch(name):
        sentence = N_("'{name}' cannot name a group. Use up to 40 letters, digits, - and _.")
        raise Mistake(("groups", name), Message(sentence, name=name[:_SHOWN]))


def is_host(name: str) -> bool:
    try:
        parse_target(name)
    except Problem:
        return False
    return True


def _write_as(keys: KeyPath, example: str) -> Mistake:
    sentence = N_("'{key}' has the wrong kind of value. Write it as in: {example}")
    return Mistake(keys, Message(sentence, key=keys[-1][:_SHOWN], example=example))


def _check_version(version: object) -> None:
    if type(version) is not int or version < 1:
        raise _write_as(("version",), f"version = {VERSION}")
    if version > VERSION:
        sentence = N_(
            "Format version {found} needs a later gputui; this one knows version {known}. "
            "Upgrade it, or name another file with --config."
        )
        raise Mistake(("version",), Message(sentence, found=version, known=VERSION))


def _hosts(keys: KeyPath, value: object) -> tuple[str, ...]:
    if not (isinstance(value, list) and all(isinstance(name, str) for name in value)):
        raise _write_as(keys, f'{keys[-1][:_SHOWN]} = ["lab9", "me@10.0.0.5:2222"]')
    for name in value:
        if not is_host(name):
            sentence = N_("'{host}' is not a host. Write an ssh alias or [user@]host[:port].")
            raise Mistake(keys, Message(sentence, host=name[:_SHOWN]), item=name)
    return tuple(dict.fromkeys(value))


def _section(keys: KeyPath, value: object) -> dict[str, object]:
    if not isinstance(value, dict):
        raise _write_as(keys, f"[{keys[0]}]")
    for key, inner in value.items():
        # A line added at the end of the file is in the last section. "hosts" is a command too.
        if key in _READERS and key != "hosts" and not isinstance(inner, list):
            sentence = N_("'{key}' is under [{section}]. Move it above the first [section].")
            raise Mistake((*keys, key), Message(sentence, key=key, section=keys[0]))
    return value


def _groups(keys: KeyPath, value: object) -> dict[str, tuple[str, ...]]:
    groups = _section(keys, value)
    for name in groups:
        check_group_name(name)
    return {name: _hosts((*keys, name), members) for name, members in groups.items()}


def _keys(keys: KeyPath, value: object) -> dict[str, tuple[str, ...]]:
    """The app checks their meaning, for only it knows its commands."""
    chosen: dict[str, tuple[str, ...]] = {}
    for name, given in _section(keys, value).items():
        several = given if isinstance(given, list) else [given]
        if not (several and all(isinstance(key, str) for key in several)):
            raise _write_as((*keys, name), f'{name[:_SHOWN]} = "f2"')
        chosen[name] = tuple(map(str, several))
    return chosen


def _interval(keys: KeyPath, value: object) -> float:
    match = re.fullmatch(r"([0-9]{1,9}(?:\.[0-9]{1,9})?) ?s?", str(value))
    if not (match and SHORTEST_INTERVAL_S <= float(match[1]) <= LONGEST_INTERVAL_S):
        sentence = N_("'interval' must be from {least} to {most} seconds.")
        raise Mistake(keys, Message(sentence, least=SHORTEST_INTERVAL_S, most=LONGEST_INTERVAL_S))
    return float(match[1])


def _one_of(keys: KeyPath, value: object, allowed: tuple[str, ...]) -> str:
    if (word := str(value).lower()) not in allowed:
        sentence = N_("'{key}' must be one of: {allowed}.")
        raise Mistake(keys, Message(sentence, key=keys[0], allowed=", ".join(allowed)))
    return word


def _language(keys: KeyPath, value: object) -> str | None:
    code = _one_of(keys, re.split("[-_]", str(value))[0], ("auto", *LANGUAGES))  # zh_CN is zh
    return None if code == "auto" else code


def _folder(keys: KeyPath, value: object) -> str | None:
    if not isinstance(value, str):
        raise _write_as(keys, "download_folder = '~/Downloads'")
    if re.search("[\x00-\x1f]", value):  # "D:\temp" is good TOML, with a tab in it
        raise Mistake(keys, backslash_advice())
    return value or None


def backslash_advice() -> Message:
    sentence = N_("Put a path that has backslashes in single quotes, as in {example}.")
    return Message(sentence, example=r"'D:\data'")


_READERS: dict[str, Callable[[KeyPath, object], Any]] = {
    "hosts": _hosts,
    "groups": _groups,
    "interval": _interval,
    "language": _language,
    "theme": lambda keys, value: _one_of(keys, value, THEMES),
    "keys": _keys,
    "download_folder": _folder,
}
