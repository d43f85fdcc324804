"""What can be set, and which values are allowed."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from functools import partial
from typing import TYPE_CHECKING, Any

from gputui.i18n.text import LANGUAGES, N_, Message
from gputui.model.errors import GputuiError
from gputui.model.quantities import parse_duration
from gputui.ssh.config.target import NamedHost, parse_target
from gputui.storage.settings.errors import KeyPath, SettingError

if TYPE_CHECKING:
    from gputui.storage.settings.webhook import Webhook

VERSION = 2
NAMED_HOSTS = "named_hosts"  # the section that version 2 added
THEMES = ("dark", "light")
MIN_INTERVAL_S, MAX_INTERVAL_S = 1, 10

_GROUP_NAME = re.compile(r"\w[\w.-]{0,39}")
SHOWN_CHARS = 60  # of a name or a line that a message quotes
_MAX_WAIT_S = 3600

# By its key in the file: a setting's attribute, and the function that checks its value. The key is
# published, so it must not follow a rename of the attribute.
_Readers = Mapping[str, tuple[str, Callable[[KeyPath, object], Any]]]


class EventKind(StrEnum):
    """What the user can be notified of."""

    GPU_FREE = "card-free"
    JOB_ENDED = "job-ended"
    TRANSFER_ENDED = "transfer-ended"
    CRITICAL_FINDING = "critical-finding"
    HOST_DOWN = "host-down"
    HOST_BACK = "host-back"
    JOB_STALLED = "job-stalled"


@dataclass(frozen=True, slots=True)
class NotifySettings:
    """The [notify] section."""

    events: tuple[EventKind, ...] = tuple(EventKind)
    bell: bool = True
    free_after: float = 30  # seconds: the next run of a sweep takes a while to reach its GPU
    command: str | tuple[str, ...] | None = None  # a line for the shell, or arguments
    timeout: float = 30  # seconds
    webhook: "Webhook | None" = None


@dataclass(frozen=True, slots=True)
class Settings:
    """The checked contents of a settings file."""

    hosts: tuple[str, ...] = ()
    groups: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    named_hosts: Mapping[str, NamedHost] = field(default_factory=dict)
    interval: float = MIN_INTERVAL_S  # in seconds
    language: str | None = None  # None: by the locale
    theme: str = THEMES[0]
    keys: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    download_folder: str | None = None
    notify: NotifySettings = NotifySettings()

    def groups_of(self, host: str) -> tuple[str, ...]:
        return tuple(name for name, members in self.groups.items() if host in members)


def from_document(document: Mapping[str, Any]) -> Settings:
    """The settings in a parsed TOML document. Raises SettingError for the first wrong value."""
    _check_version(document.get("version", VERSION))
    return Settings(**_read((), document, _READERS))


def _read(keys: KeyPath, table: Mapping[str, object], readers: _Readers) -> dict[str, Any]:
    known = ((key, readers[key]) for key in table if key in readers)
    return {attribute: read((*keys, key), table[key]) for key, (attribute, read) in known}


def unknown_keys(document: Mapping[str, Any]) -> Iterator[SettingError]:
    """A warning for each key that is not a setting. A later release may have written it."""
    sentence = N_("'{key}' is not a setting, and is ignored. The settings are: {known}.")
    tables = (((), document, _READERS), (("notify",), document.get("notify", {}), _NOTIFY_READERS))
    for section, table, known in tables:
        for key in table:
            if key not in known and (*section, key) != ("version",):
                message = Message(sentence, key=key[:SHOWN_CHARS], known=", ".join(known))
                yield SettingError((*section, key), message)


def check_group_name(name: str) -> None:
    """Raises SettingError if a group cannot have this name."""
    if not _GROUP_NAME.fullmatch(name):
        sentence = N_("'{name}' is not a valid group name. Use up to 40 letters, digits, - and _.")
        raise SettingError(("groups", name), Message(sentence, name=name[:SHOWN_CHARS]))


def is_host(name: str) -> bool:
    """Whether the name has the form of an ssh alias, or of [user@]host[:port]."""
    try:
        parse_target(name)
    except GputuiError:
        return False
    return True


def _wrong_type(keys: KeyPath, example: str) -> SettingError:
    sentence = N_("'{key}' has the wrong type of value. Example: {example}")
    return SettingError(keys, Message(sentence, key=keys[-1][:SHOWN_CHARS], example=example))


def _check_version(version: object) -> None:
    if type(version) is not int or version < 1:
        raise _wrong_type(("version",), f"version = {VERSION}")
    if version > VERSION:
        sentence = N_(
            "Format version {found} needs a newer gputui; this one reads version {known}. "
            "Upgrade gputui, or name another file with --config."
        )
        raise SettingError(("version",), Message(sentence, found=version, known=VERSION))


def _hosts(keys: KeyPath, value: object) -> tuple[str, ...]:
    if not (isinstance(value, list) and all(isinstance(name, str) for name in value)):
        raise _wrong_type(keys, f'{keys[-1][:SHOWN_CHARS]} = ["lab9", "me@10.0.0.5:2222"]')
    for name in value:
        if not is_host(name):
            sentence = N_("'{host}' is not a host. Write an ssh alias or [user@]host[:port].")
            raise SettingError(keys, Message(sentence, host=name[:SHOWN_CHARS]), item=name)
    return tuple(dict.fromkeys(value))


def _section(keys: KeyPath, value: object) -> dict[str, object]:
    if not isinstance(value, dict):
        raise _wrong_type(keys, f"[{keys[0]}]")
    for key, inner in value.items():
        # A setting added at the end of the file lands in the last section by accident. But
        # "hosts" is also the name of a command, and so it is valid under [keys].
        if key in _READERS and key != "hosts" and not isinstance(inner, list):
            sentence = N_("'{key}' is under [{section}]. Move it above the first [section].")
            raise SettingError((*keys, key), Message(sentence, key=key, section=keys[0]))
    return value


def _groups(keys: KeyPath, value: object) -> dict[str, tuple[str, ...]]:
    groups = _section(keys, value)
    for name in groups:
        check_group_name(name)
    return {name: _hosts((*keys, name), members) for name, members in groups.items()}


def _named_hosts(keys: KeyPath, value: object) -> dict[str, NamedHost]:
    if not (isinstance(value, dict) and all(isinstance(each, dict) for each in value.values())):
        raise _wrong_type(keys, f"[{NAMED_HOSTS}.lab9]")
    _hosts(keys, list(value))
    if "local" in value:
        raise SettingError((*keys, "local"), Message(N_("'local' means this machine.")))
    return {name: _named_host((*keys, name), table) for name, table in value.items()}


def _named_host(keys: KeyPath, table: dict[str, object]) -> NamedHost:
    # Not only a warning: without a misspelt option, the name could lead to another machine.
    for key in table.keys() - {"address", "keys", "options"}:
        sentence = N_("A named host has only address, keys and options, not '{key}'.")
        raise SettingError((*keys, key), Message(sentence, key=key[:SHOWN_CHARS]))
    if not isinstance(address := table.get("address"), str):
        raise _wrong_type((*keys, "address"), 'address = "me@10.0.0.5:2222"')
    _hosts((*keys, "address"), [address])
    return NamedHost(
        address,
        _words((*keys, "keys"), table.get("keys", []), "keys = ['~/.ssh/cloud']"),
        _words((*keys, "options"), table.get("options", []), 'options = ["ProxyJump=gate"]'),
    )


def _words(keys: KeyPath, value: object, example: str) -> tuple[str, ...]:
    if not (isinstance(value, list) and all(isinstance(word, str) for word in value)):
        raise _wrong_type(keys, example)
    if re.search("[\x00-\x1f]", "".join(value)):
        raise SettingError(keys, backslash_advice())
    return tuple(value)


def _keys(keys: KeyPath, value: object) -> dict[str, tuple[str, ...]]:
    """Reads the key bindings. The app checks them further, because only it knows its commands."""
    chosen: dict[str, tuple[str, ...]] = {}
    for name, given in _section(keys, value).items():
        several = given if isinstance(given, list) else [given]
        if not (several and all(isinstance(key, str) for key in several)):
            raise _wrong_type((*keys, name), f'{name[:SHOWN_CHARS]} = "f2"')
        chosen[name] = tuple(map(str, several))
    return chosen


def _seconds(keys: KeyPath, value: object, least: int, most: int) -> float:
    seconds = parse_duration(str(value), unit_required=False)
    if seconds is None or not least <= seconds <= most:
        sentence = N_("'{key}' must be from {least} to {most} seconds.")
        raise SettingError(keys, Message(sentence, key=keys[-1], least=least, most=most))
    return seconds


def _one_of(keys: KeyPath, value: object, allowed: tuple[str, ...]) -> str:
    if (word := str(value).lower()) not in allowed:
        sentence = N_("'{key}' must be one of: {allowed}.")
        raise SettingError(keys, Message(sentence, key=keys[-1], allowed=", ".join(allowed)))
    return word


def _language(keys: KeyPath, value: object) -> str | None:
    code = _one_of(keys, re.split("[-_]", str(value))[0], ("auto", *LANGUAGES))  # zh_CN is zh
    return None if code == "auto" else code


def _folder(keys: KeyPath, value: object) -> str | None:
    if not isinstance(value, str):
        raise _wrong_type(keys, "download_folder = '~/Downloads'")
    if re.search("[\x00-\x1f]", value):  # "D:\temp" is good TOML, with a tab in it
        raise SettingError(keys, backslash_advice())
    return value or None


def backslash_advice() -> Message:
    """How to write a Windows path, whose backslashes TOML reads as escapes in double quotes."""
    sentence = N_("Put a path that has backslashes in single quotes, as in {example}.")
    return Message(sentence, example=r"'D:\data'")


def _events(keys: KeyPath, value: object) -> tuple[EventKind, ...]:
    if not isinstance(value, list):
        raise _wrong_type(keys, 'events = ["job-ended", "card-free"]')
    return tuple(EventKind(_one_of(keys, kind, tuple(EventKind))) for kind in value)


def _bell(keys: KeyPath, value: object) -> bool:
    if not isinstance(value, bool):
        raise _wrong_type(keys, "bell = false")
    return value


def _command(keys: KeyPath, value: object) -> str | tuple[str, ...] | None:
    words: list[Any] = value if isinstance(value, list) else [value]
    if not all(isinstance(word, str) for word in words):
        raise _wrong_type(keys, """command = ["python3", '~/notify.py']""")
    # "C:\bin\a.exe" and "D:\tools" are valid TOML with control characters in them. A script may
    # hold real tabs and line ends, so those two count only after a drive letter.
    if re.search(r"[\x00-\x08\x0b-\x1f]|\b[A-Z]:[\t\n]", " ".join(words)):
        raise SettingError(keys, backslash_advice())
    return (value.strip() if isinstance(value, str) else tuple(words)) or None


def _webhook(keys: KeyPath, value: object) -> "Webhook | None":
    from gputui.storage.settings.webhook import read_webhook  # late: every command starts here

    return read_webhook(keys, value)


def _secret(keys: KeyPath, value: object) -> str:
    if not isinstance(value, str):
        raise _wrong_type(keys, 'webhook_secret = "SEC..."')
    return value.strip()


def _notify(keys: KeyPath, value: object) -> NotifySettings:
    chosen = _read(keys, _section(keys, value), _NOTIFY_READERS)
    if secret := chosen.pop("secret", None):
        from gputui.storage.settings.webhook import with_secret

        chosen["webhook"] = with_secret((*keys, "webhook_secret"), chosen.get("webhook"), secret)
    return NotifySettings(**chosen)


_NOTIFY_READERS: _Readers = {
    "events": ("events", _events),
    "bell": ("bell", _bell),
    "free_after": ("free_after", partial(_seconds, least=1, most=_MAX_WAIT_S)),
    "webhook": ("webhook", _webhook),
    "webhook_secret": ("secret", _secret),
    "command": ("command", _command),
    "timeout": ("timeout", partial(_seconds, least=1, most=_MAX_WAIT_S)),
}
_READERS: _Readers = {
    "hosts": ("hosts", _hosts),
    "groups": ("groups", _groups),
    NAMED_HOSTS: ("named_hosts", _named_hosts),
    "interval": ("interval", partial(_seconds, least=MIN_INTERVAL_S, most=MAX_INTERVAL_S)),
    "language": ("language", _language),
    "theme": ("theme", partial(_one_of, allowed=THEMES)),
    "keys": ("keys", _keys),
    "download_folder": ("download_folder", _folder),
    "notify": ("notify", _notify),
}
