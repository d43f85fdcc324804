"""Reads and saves the settings file.

Every command imports this module, so slow imports are made only where they are needed.
"""

import os
import re
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gputui.i18n.decoding import decode
from gputui.i18n.text import N_, Message
from gputui.private_files import make_private
from gputui.storage.atomic import write_atomically
from gputui.storage.settings import values
from gputui.storage.settings.errors import SettingError, SettingsFileError
from gputui.storage.settings.values import Settings

if TYPE_CHECKING:
    from gputui.storage.settings.edit import HostsEdit

MAX_KIB = 128
_MAX_WARNINGS = 3
_LINE_END = re.compile("\r\n?|\n")


def usual_path() -> Path:
    """The file in GPUTUI_CONFIG, or else the one in the system's usual folder for settings."""
    if chosen := os.environ.get("GPUTUI_CONFIG"):
        return Path(os.path.expanduser(chosen))
    import platformdirs

    return platformdirs.user_config_path("gputui", appauthor=False, roaming=True) / "settings.toml"


class SettingsFile:
    """One settings file. With no path, or without `writes`, a change lasts until gputui exits."""

    def __init__(self, path: Path | None = None, writes: bool = True) -> None:
        self.path = path
        self.writes = writes and path is not None
        self.current = Settings()  # as last loaded or saved
        self.may_name_hosts = False  # known even if the file has an error
        self._text = ""
        self._unwritten: str | None = None

    def load(self) -> Settings:
        """Reads the file, or raises SettingsFileError. A missing file means the defaults.

        A file that may hold a chat's address is made private, even if it has an error.
        """
        text = _LINE_END.sub("\n", self._read())
        if self.writes and self.path and re.search("webhook|command|https://", text):
            make_private(self.path)
        self.may_name_hosts = values.NAMED_HOSTS in text
        self.current, self._text = self._parse(text), text
        return self.current

    def warnings(self) -> list[SettingsFileError]:
        """The first few unknown keys in the file as it was last loaded."""
        unknown = values.unknown_keys(self._document(self._text))
        return [self.with_line(error) for error in islice(unknown, _MAX_WARNINGS)]

    def with_line(self, error: SettingError, text: str | None = None) -> SettingsFileError:
        """Adds the file and the line to an error."""
        from gputui.storage.settings.locating import line_of

        line = line_of(text or self._text, error.keys, error.item)
        return SettingsFileError(self.path, error.message, line)

    def save(self, edit: "HostsEdit") -> None:
        """Applies the edit to the file as it is now, and saves it as UTF-8.

        Every line ends as the first one did. After any error the file is unchanged.
        """
        from gputui.storage.settings import rewriting

        stored = self._read()
        line_end = first[0] if (first := _LINE_END.search(stored)) else os.linesep
        text = _LINE_END.sub("\n", stored) or rewriting.new_text()
        before = self._parse(text)
        if (wanted := edit.applied_to(before)) != before:
            try:
                text = rewriting.rewritten(text, before, wanted)
                if _saved_hosts(self._parse(text)) != _saved_hosts(wanted):
                    raise ValueError(text)
            except (ValueError, SettingsFileError) as error:
                raise self._error(N_("This change cannot be made here. Edit the file.")) from error
            self._write(text.replace("\n", line_end))
        self.current, self._text = self._parse(text), text

    def _error(self, sentence: str, **details: object) -> SettingsFileError:
        return SettingsFileError(self.path, Message(sentence, **details))

    def _within_limit(self, data: bytes) -> bytes:
        if len(data) > MAX_KIB << 10:
            raise self._error(N_("The settings may not be larger than {most} KiB."), most=MAX_KIB)
        return data

    def _read(self) -> str:
        if self._unwritten is not None or self.path is None:
            return self._unwritten or ""
        try:
            with self.path.open("rb") as file:
                return decode(self._within_limit(file.read((MAX_KIB << 10) + 1)))
        except (FileNotFoundError, NotADirectoryError):
            return ""
        except OSError as error:
            raise self._error(N_("Cannot read it: {detail}."), detail=error.strerror) from error

    def _document(self, text: str) -> dict[str, Any]:
        if not text:
            return {}
        if "\0" in text:  # UTF-16 that could not be decoded
            raise self._error(N_("Its encoding is damaged. Save it as UTF-8."))
        import tomllib

        try:
            return tomllib.loads(text)
        except tomllib.TOMLDecodeError as error:
            from gputui.storage.settings.locating import explain_syntax_error

            raise SettingsFileError(self.path, *explain_syntax_error(text, error)) from None
        except (RecursionError, ValueError) as error:  # too many brackets, or too many digits
            detail = str(error)[:60]
            raise self._error(N_("This is not TOML ({detail})."), detail=detail) from None

    def _parse(self, text: str) -> Settings:
        try:
            return values.from_document(self._document(text))
        except SettingError as error:
            raise self.with_line(error, text) from None

    def _write(self, text: str) -> None:
        data = self._within_limit(text.encode("utf-8", "surrogateescape"))
        if not (self.writes and self.path):
            self._unwritten = text
            return
        try:
            write_atomically(self.path, data)
        except OSError as error:
            raise self._error(N_("Cannot write it: {detail}."), detail=error.strerror) from error


def _saved_hosts(settings: Settings) -> object:
    groups = {name: hosts for name, hosts in settings.groups.items() if hosts}
    return settings.hosts, groups, settings.named_hosts
