"""A host that was read from a command or a session, and the checks that both need."""

import os
import re
from dataclasses import dataclass

from gputui.i18n.text import N_, Message
from gputui.ssh.config.target import NamedHost


class UnusableHost(Exception):
    """Why a host cannot be added."""

    def __init__(self, sentence: str, **values: object) -> None:
        super().__init__(sentence)
        self.message = Message(sentence, **values)


@dataclass(frozen=True, slots=True)
class ImportedHost:
    host: NamedHost
    name: str = ""  # if its source gives it one
    caveats: tuple[Message, ...] = ()  # what the user should know before it is saved


def left_out(names: list[str]) -> list[Message]:
    sentence = N_("gputui has no use for {options}, and leaves that out.")
    return [Message(sentence, options=", ".join(dict.fromkeys(names)))] if names else []


def key_file(written: str) -> str:
    """The key's path, in a form that holds in any folder. Raises UnusableHost if it is no use."""
    path = re.sub(
        r"(?i)^(\$HOME|\$\{HOME\}|\$env:USERPROFILE|%USERPROFILE%)(?=[/\\])", "~", written
    )
    if path.lower().endswith(".ppk"):
        sentence = N_(
            "gputui cannot read the PuTTY key {path}. Load it into Pageant, or export it from "
            "PuTTYgen as an OpenSSH key."
        )
        raise UnusableHost(sentence, path=written)
    if not os.path.isfile(os.path.expanduser(path)):
        sentence = N_("The key file {path} is not on this machine. Give its full path.")
        raise UnusableHost(sentence, path=written)
    return path if path.startswith("~") else os.path.abspath(path)
