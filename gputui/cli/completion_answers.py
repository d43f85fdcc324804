"""Answers the shell when the user presses Tab, from the parsers that will read the line."""

import contextlib
import os
from argparse import Action, ArgumentParser, Namespace
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from argcomplete.finders import CompletionFinder
from argcomplete.lexers import split_line

from gputui.actions.catalog import NAMED_REMEDIES
from gputui.cli import commands, preferences
from gputui.cli.commands.cp import arguments
from gputui.cli.options import Parser, command_position, new_parser
from gputui.doctor.catalog import RULES
from gputui.model.errors import GputuiError
from gputui.ssh.config import resolver
from gputui.ssh.config.target import SshOptions
from gputui.storage.settings.values import Settings, is_host

_FILES = ("FILE", "SSH_CONFIG", "KEY")


def answer(program: str) -> None:
    """Ends the process."""
    line, point = os.environ.get("COMP_LINE", ""), os.environ.get("COMP_POINT", "")
    words = split_line(line, int(point) if point.isdecimal() else None)[3][1:]
    settings_file, _error = preferences.load(words, arguments.WITH_A_VALUE)
    at = command_position(words)
    command = words[at] if at < len(words) else None
    if program == "gscp":
        parser = _cp_parser(program)
    elif command in commands.COMMANDS:
        if "--" in words and getattr(commands.load(command), "TAKES_A_COMMAND", False):
            raise SystemExit(0)  # the rest is for the server
        parser = new_parser(program, "")
        only = _cp_parser("gputui cp") if command == "cp" else commands.load(command).make_parser()
        parser.add_subparsers().add_parser(command, parents=[only], add_help=False)
    else:
        parser = commands.load("app").make_parser()
    values: Any = _Values(settings_file.current, words, is_first=command is None)
    finder = _Finder()
    finder.last_word = "".join(words[-1:])
    finder(parser, always_complete_options=False, default_completer=values)


class _Finder(CompletionFinder):
    last_word = ""

    def collect_completions(
        self, active_parsers: list[ArgumentParser], parsed_args: Namespace, cword_prefix: str
    ) -> list[str]:
        """Our lists of hosts and paths go on after an option, where argparse's would end."""
        found = super().collect_completions(active_parsers, parsed_args, cword_prefix)
        active = getattr(active_parsers[-1], "active_actions", ())
        takes_a_value = (flag for one in active if one.nargs != 0 for flag in one.option_strings)
        if found or self.last_word in takes_a_value:
            return found
        lists = (one for one in self.visited_positionals if getattr(one, "nargs", None) == "*")
        values: Any = self.default_completer
        more = (value for action in lists for value in values(cword_prefix, action))
        return [value for value in more if value.startswith(cword_prefix)]

    def quote_completions(
        self, completions: list[str], cword_prequote: str, last_wordbreak_pos: int | None
    ) -> list[str]:
        # bash breaks a word at @, but replaces the @ too.
        at = last_wordbreak_pos
        if at is not None and completions and completions[0][at : at + 1] == "@":
            at -= 1
        return super().quote_completions(completions, cword_prequote, at)


def _cp_parser(program: str) -> Parser:
    parser = arguments.make_parser(program)
    parser.add_argument("paths", metavar="PATH", nargs="*")  # `cp` picks them out by itself
    return parser


class _Values:
    """By the name that an argument has in --help, so that a new flag needs nothing here."""

    def __init__(self, settings: Settings, words: Sequence[str], is_first: bool) -> None:
        self._settings = settings
        self._given = preferences.scan_flags(words, arguments.WITH_A_VALUE)
        self._is_first = is_first

    def __call__(self, prefix: str, action: Action, **_rest: object) -> Iterable[str]:
        groups = [f"@{name}" for name in self._settings.groups]
        match action.metavar:
            case "HOST" if action.dest == "hosts":
                return [*(commands.COMMANDS if self._is_first else ()), *self._hosts(), *groups]
            case "HOST":
                return _after_a_comma(prefix, [*self._hosts(), *groups])
            case "JUMP":
                return _after_a_comma(prefix, self._aliases())
            case "PATH":
                plain = [name for name in self._hosts() if name != "local" and ":" not in name]
                return [*_paths(prefix), *(f"{name}:" for name in plain)]
            case "FINDING":
                return list(RULES)
            case "FINDING|REMEDY":
                return [*RULES, *NAMED_REMEDIES]
        return _paths(prefix) if action.metavar in _FILES else ()

    def _aliases(self) -> list[str]:
        with contextlib.suppress(GputuiError):
            return list(filter(is_host, resolver.list_aliases(SshOptions(self._given.get("-F")))))
        return []

    def _hosts(self) -> list[str]:
        if "--demo" in self._given:
            from gputui.demo.scenario import LAB

            return [server.name for server in LAB]
        grouped = (host for group in self._settings.groups.values() for host in group)
        taken = ("local", *commands.COMMANDS)
        names = (*self._settings.named_hosts, *self._aliases())
        aliases = (f"ssh://{name}" if name in taken else name for name in names)
        return list(dict.fromkeys([*self._settings.hosts, *grouped, *aliases, "local"]))


def _after_a_comma(prefix: str, names: Iterable[str]) -> list[str]:
    return [prefix[: prefix.rfind(",") + 1] + name for name in names]


def _paths(prefix: str) -> Iterator[str]:
    """argcomplete's own completer runs bash, which Windows lacks."""
    start = os.path.basename(prefix)
    folder = prefix.removesuffix(start)
    with contextlib.suppress(OSError), os.scandir(os.path.expanduser(folder or ".")) as entries:
        for entry in entries:
            is_shown = start or not entry.name.startswith(".")
            if is_shown and entry.name.startswith(start) and entry.name.isprintable():
                yield folder + entry.name + ("/" if entry.is_dir() else "")
