"""Puts new hosts and groups into the file's text, and leaves the rest as the user wrote it."""

import re
from collections.abc import Sequence
from typing import Any

import tomlkit

from gputui.settings.values import VERSION, Settings
from gputui.text import _

# tomlkit drops the comment beside an item that it removes, and can put a new item inside the last
# one's comment. So such items are marked, and then dealt with in the text.
_GONE, _NEW = "gputui removes this", "gputui adds this: "
_REPAIRS = (
    (rf'(#[^\n]*?) ?"{_NEW}', r'\1\n    "'),
    (_NEW, ""),
    (rf'(?m)^[ \t]*"{_GONE}"[ \t]*,[ \t]*\n', ""),
    (rf'"{_GONE}"((?:\s|#[^\n]*\n)*),[ \t]*', r"\1"),
    (rf'(?m)^[ \t]*"{_GONE}"[ \t]*\n', ""),
    (rf'(?:,[ \t]*)?"{_GONE}"', ""),
)


def new_text() -> str:
    lines = [
        "# " + _("The settings of gputui. Edit them freely: your comments are kept."),
        f"version = {VERSION}",
        "hosts = []",
        "",
        "# interval = 1  # " + _("seconds, from 1 to 10"),
        '# language = "auto"  # auto, en, zh',
        '# theme = "dark"  # dark, light',
        "# download_folder = '~/Downloads'",
    ]
    return "\n".join(lines) + "\n"


def rewritten(text: str, before: Settings, after: Settings) -> str:
    document: Any = tomlkit.parse(text)
    document.setdefault("version", VERSION)
    if after.hosts != before.hosts:
        _set_list(document, "hosts", after.hosts)
    for name, members in after.groups.items():
        if members == before.groups.get(name):
            continue
        if "groups" not in document:
            document["groups"] = tomlkit.table()
        groups = document["groups"]
        if members or groups[name].trivia.comment or "#" in groups[name].as_string():
            _set_list(groups, name, members)
        else:
            del groups[name]
    text = document.as_string()
    for pattern, replacement in _REPAIRS:
        text = re.sub(pattern, replacement, text)
    return text


def _set_list(table: Any, key: str, wanted: Sequence[str]) -> None:
    if key not in table:
        table[key] = list(wanted)
        return
    array = table[key]
    present = list(array)
    for name in wanted:
        if name not in present:
            array.append(_NEW + name)
    for at, name in enumerate(present):
        if name not in wanted:
            array[at] = _GONE
