"""Finds the settings and the language before the command line is parsed, whose help needs both."""

import os
import re
from collections.abc import Collection, Sequence
from pathlib import Path
from types import ModuleType

from gputui.cli.options import CommonOptions, UsageError
from gputui.i18n.text import LANGUAGES, _, use_language
from gputui.storage.settings.errors import SettingsFileError
from gputui.storage.settings.file import SettingsFile, usual_path


def load(
    arguments: Sequence[str], with_a_value: Collection[str]
) -> tuple[SettingsFile, SettingsFileError | None]:
    """An error in the file is returned, not raised: --help and many commands can do without it."""
    given = scan_flags(arguments, with_a_value)
    demo = "--demo" in given
    if path := given.get("--config"):
        file = SettingsFile(Path(os.path.expanduser(path)), writes=not demo)
    else:
        file = SettingsFile(None if demo else usual_path())
    error = None
    try:
        file.load()
    except SettingsFileError as raised:
        error = raised
    language = given.get("--lang")
    use_language(language if language in LANGUAGES else file.current.language)
    return file, error


def check(
    command: ModuleType, options: CommonOptions, error: SettingsFileError | None
) -> list[SettingsFileError]:
    """Raises an error in the settings that must stop this command, and returns the warnings."""
    file, is_app = options.settings_file, command.__name__.endswith(".app")
    if options.config is not None:
        will_be_made = is_app and file.writes
        if not (options.config and file.path and (will_be_made or os.path.exists(file.path))):
            sentence = _("The settings file '{path}' does not exist. Check --config.")
            raise UsageError(sentence.format(path=options.config))
    needed = getattr(command, "NEEDS_SETTINGS", False) or options.config is not None
    needed = needed or _uses_saved_hosts(options)
    # Without its settings, the name of a host could lead to another machine.
    uses_hosts = any(hasattr(options, each) for each in ("hosts", "host", "request"))
    if error and (needed or (uses_hosts and file.may_name_hosts)):
        raise error
    if error:
        return [error]
    return file.warnings() if needed and not is_app else []  # the app shows its own


def _uses_saved_hosts(options: CommonOptions) -> bool:
    lists = [*options.read_only_hosts, getattr(options, "host", "")]
    if hosts := getattr(options, "hosts", None):
        lists += hosts
    return hosts == [] or any(re.search(r"(?<![\w.-])@", text) for text in lists)  # a @group


def scan_flags(arguments: Sequence[str], with_a_value: Collection[str]) -> dict[str, str]:
    """Each flag with its value, read roughly, before any parser exists."""
    given = {}
    rest = iter(arguments)
    for argument in rest:
        if argument == "--":
            break
        flag, equals, value = argument.partition("=")
        given[flag] = next(rest, "") if flag in with_a_value and not equals else value
    return given
