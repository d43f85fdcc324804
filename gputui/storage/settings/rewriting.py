"""Puts new hosts and groups into the file's text, and leaves the rest as the user wrote it."""

from collections.abc import Sequence
from typing import Any

import tomlkit

from gputui.i18n.text import _
from gputui.ssh.config.target import NamedHost
from gputui.storage.settings import list_text
from gputui.storage.settings.values import NAMED_HOSTS, VERSION, Settings

# A file without named hosts keeps this version, so that an older gputui still reads it.
_FIRST_VERSION = 1


def new_text() -> str:
    """The text of a new settings file, with examples in comments."""
    lines = [
        "# " + _("The settings of gputui. Edit them freely: your comments are kept."),
        f"version = {_FIRST_VERSION}",
        "hosts = []",
        "",
        "# interval = 1  # " + _("seconds, from 1 to 10"),
        '# language = "auto"  # auto, en, zh',
        '# theme = "dark"  # dark, light',
        "# download_folder = '~/Downloads'",
    ]
    return "\n".join(lines) + "\n"


def rewritten(text: str, before: Settings, after: Settings) -> str:
    """The text that means `before`, changed to have the hosts and groups of `after`."""
    document: Any = tomlkit.parse(text)
    document.setdefault("version", _FIRST_VERSION)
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
    for name in dict.fromkeys([*before.named_hosts, *after.named_hosts]):
        if (host := after.named_hosts.get(name)) != before.named_hosts.get(name):
            document["version"] = VERSION
            _set_named_host(document.setdefault(NAMED_HOSTS, tomlkit.table(True)), name, host)
    return str(document.as_string())


def _set_named_host(hosts: Any, name: str, host: NamedHost | None) -> None:
    if host is None:
        del hosts[name]
        return
    if name not in hosts:
        hosts[name] = {"address": host.address}
    hosts[name]["address"] = host.address
    for key, wanted in (("keys", host.identity_files), ("options", host.settings)):
        if wanted or key in hosts[name]:
            hosts[name][key] = list(wanted)


def _set_list(table: Any, key: str, wanted: Sequence[str]) -> None:
    if key in table:
        array = table[key]
        table[key] = tomlkit.array(list_text.edited(array.as_string(), list(array), wanted))
    else:
        table[key] = list(wanted)
