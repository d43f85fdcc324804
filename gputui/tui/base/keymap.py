"""Applies the key bindings of the user's settings. They win over every default key."""

import difflib
import re
from collections.abc import Collection, Mapping, Sequence

from textual.binding import Binding

from gputui.i18n.text import N_, Message
from gputui.storage.settings.errors import SettingError
from gputui.tui.base.keys import (
    ANYWHERE,
    AWAY_SCREEN,
    DETAIL_SCREEN,
    LOG_SCREEN,
    NAMED,
    REPLAY,
    Key,
    KeyGroups,
    display,
)

_SPELLINGS = {",": "comma", " ": "space", "esc": "escape", "return": "enter", "del": "delete"}
_FIXED = (
    *("up", "down", "j", "k", "pageup", "pagedown", "home", "end", "tab", "shift+tab"),
    *("ctrl+c", "ctrl+q"),
    *("ctrl+h", "ctrl+i", "ctrl+m"),  # a terminal sends these as backspace, tab and enter
)


def apply(
    declared: KeyGroups, chosen: Mapping[str, Sequence[str]], *, is_replay: bool = False
) -> KeyGroups:
    """The declared commands, with the keys that the user has chosen for some of them.

    A default key that collides with a chosen one is dropped, so that a new default key breaks
    nobody's settings. Raises a SettingError for an unknown name or key, and for two chosen keys
    that collide.
    """
    every = [(title, key) for title, group in declared.items() for key in group]
    names = {key.name for _title, key in every} - {""}
    own = {_known(name, names): [_key(name, k) for k in keys] for name, keys in chosen.items()}
    rebound = [(title, key) for title, key in every if key.name in own and not key.is_guest]
    applied: dict[str, list[Key]] = {title: [] for title in declared}
    for title, key in every:
        rivals = [(at, other.name) for at, other in rebound if _overlap(title, key, at, other)]
        taken = {k for at, rival in rivals if is_replay or at != REPLAY for k in own[rival]}
        keys = [default for default in key.keys.split(",") if default not in taken]
        if key.name in own and key.is_guest:
            others = (k for at, k in every if k.name != key.name and _overlap(title, key, at, k))
            used = {k for other in others for k in own.get(other.name, other.keys.split(","))}
            keys = [k for k in own[key.name] if k not in used] or (own[key.name] and keys)
        elif key.name in own:
            keys = own[key.name]
            for _at, rival in rivals:
                _refuse_shared_key(key.name, rival, own)
        applied[title].append(key._replace(keys=",".join(keys)))
    return applied


def _refuse_shared_key(name: str, other: str, own: Mapping[str, Sequence[str]]) -> None:
    """Of two commands that were given the same key, it blames the later one in the settings."""
    names = list(own)
    if names.index(name) > names.index(other) and (shared := set(own[name]) & set(own[other])):
        sentence = N_("'{key}' is also the key for {other}. Give one of them a different key.")
        raise SettingError(("keys", name), Message(sentence, key=display(min(shared)), other=other))


def _known(name: str, names: Collection[str]) -> str:
    if name not in names:
        (nearest,) = difflib.get_close_matches(name[:40], names, 1, cutoff=0)
        sentence = N_("There is no command '{name}'. Did you mean '{nearest}'?")
        raise SettingError(("keys", name), Message(sentence, name=name[:40], nearest=nearest))
    return name


def _key(name: str, written: str) -> str:
    """Textual's name for a key in the settings. Textual itself would ignore a bad one."""
    key = written if len(written) == 1 else written.lower()
    key = _SPELLINGS.get(key, key)
    if key in _FIXED:
        sentence = N_("'{key}' is reserved: it moves the cursor or quits.")
    elif key in (*NAMED, "comma") or re.fullmatch("[!-~]|alt[+][a-z0-9]", key):
        return next(iter(Binding.make_bindings([Binding(key, "")]))).key
    else:
        sentence = N_("'{key}' is not a key. Examples: s, S, /, f2, space or ctrl+s.")
    raise SettingError(("keys", name), Message(sentence, key=written[:40]))


def _overlap(group: str, key: Key, other_group: str, other: Key) -> bool:
    """Whether two commands can apply at the same time, so that they cannot share a key."""
    groups = {group, other_group}
    if REPLAY in groups:
        return key.works_in_replay and other.works_in_replay
    hides_the_apps_keys = not groups.isdisjoint((DETAIL_SCREEN, AWAY_SCREEN, LOG_SCREEN))
    return len(groups) == 1 or (ANYWHERE in groups and not hides_the_apps_keys)
