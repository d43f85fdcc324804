"""Guesses what the user meant by a command, a flag or a name that does not exist."""

import difflib
from collections.abc import Collection, Iterable, Sequence
from typing import TYPE_CHECKING

from gputui.i18n.text import _

if TYPE_CHECKING:
    from gputui.ssh.config.target import SshOptions

# What other programs call the same thing.
_SYNONYMS = {
    **dict.fromkeys(("ls", "list", "info", "show", "smi"), "status"),
    **dict.fromkeys(("scp", "copy", "upload", "download"), "cp"),
    "ps": "jobs",
    "check": "doctor",
    "demo": "--demo",
    **dict.fromkeys(("help", "/?"), "--help"),
    "version": "--version",
}


def closest(word: str, names: Iterable[str]) -> str | None:
    """The name of which the word is most likely a typo, if there is one."""
    word, names = word[:60].lower(), list(names)
    swapped = [name for name in names if sorted(name) == sorted(word)]
    return next(iter(swapped or difflib.get_close_matches(word, names, cutoff=0.72)), None)


def hint(meant: str | None) -> str:
    """The words to add to an error, if there is a guess."""
    return _(" (did you mean `{meant}`?)").format(meant=meant) if meant else ""


def command_among(hosts: list[str], commands: Collection[str]) -> tuple[str, str] | None:
    """The word that looks like a command although it stands as a host, and that command."""
    if hosts[:1] == ["ssh"]:
        return "ssh", ""
    for at, word in enumerate(hosts):
        command = word if word in commands else None
        if at == 0 and (word == "/?" or word.replace("-", "").replace("_", "").isalpha()):
            command = _SYNONYMS.get(word.lower()) or closest(word, commands)
        if command:
            return word, command
    return None


def corrected_line(arguments: Sequence[str], word: str, command: str) -> str:
    """The line with the command in the word's place. It keeps every flag, such as --dry-run."""
    others = [f'"{each}"' if " " in each else each for each in arguments]
    others.remove(word)
    if not command:  # ssh's own flags differ from ours
        return "gputui " + (others[0] if len(others) == 1 else "user@host:port")
    return " ".join(["gputui", *([*others, command] if command[0] == "-" else [command, *others])])


async def is_a_host(name: str, ssh: "SshOptions") -> bool:
    """Whether the settings, the ssh config or the name service know it. Nothing is connected to."""
    from gputui.ssh import identity
    from gputui.ssh.config import resolver

    if name in ssh.named_hosts or name in resolver.list_aliases(ssh):
        return True
    config = await resolver.resolve(*ssh.for_host(name))
    return config.hostname != name.lower() or not await identity.leads_nowhere(config)
