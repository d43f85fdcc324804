"""Reads the words of a launch's command: a program with its arguments, or a line for a shell."""

import re
import shlex
from collections.abc import Sequence
from typing import NamedTuple

from gputui.i18n.text import N_, Message
from gputui.masking import mask, mask_words
from gputui.model.errors import ErrorCode, GputuiError
from gputui.probe.mps import DEVICES_VARIABLE

MAX_BYTES = 100_000  # it travels in one environment variable, and Linux allows those 128 KiB

_ASSIGNMENT = re.compile(r"([A-Za-z_][A-Za-z0-9_]*)=(.*)", re.DOTALL)
# In a line of such words, a shell would do no more than remove the quotes.
_LITERAL = r"""(?:[^ \t\n'"\\$`;&|<>(){}*?\[\]#~]|'[^']*'|"[^"\\$`]*"|\\[^\n])"""
_LITERAL_WORD = re.compile(rf"[ \t]*+((?:{_LITERAL})(?:{_LITERAL}|(?<![=:])~|#)*+)(?![^ \t])")
_PROGRAM_AT_HOME = re.compile(r"[ \t]*+(~/[\w./+-]++)(?![^ \t])")
_QUOTED_OR_REDIRECTED = re.compile(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*+"|>&|&>""", re.DOTALL)
_SEPARATOR = re.compile(r"[;&|()`\n]")
_COMMENT = re.compile(r"(?<!\S)#.*")
_PIPE = re.compile(r"(?<!>)\|&?\s*")
_LIST_SEPARATOR = re.compile(r"[;&\n]")
_OPEN_END = re.compile(r"(?<!<)<<(?!<)|[|&\\]\Z")  # it would take what follows for its own
_LAST_AMPERSAND = re.compile(r"(?<![\\&|>])&(\s*disown)?\Z")
_DEVICES_ASSIGNMENT = re.compile(rf"(?<![^\s;&|(]){DEVICES_VARIABLE}=(?![\"']?\$)")
_SPECIAL_IN_QUOTES = {"csh": r"[!\n]", "fish": r"\\"}  # in single quotes, unlike in `sh`
# These words start a command that only a shell can run.
_OF_THE_SHELL = frozenset(
    {".", "source", "exec", "eval", "time", "command", "conda", "mamba", "micromamba", "!"}
)


class JobCommand(NamedTuple):
    """A command, in the form in which it goes to the server."""

    text: str  # quoted for `sh`, or else a line in the syntax of the user's shell
    variables: tuple[tuple[str, str], ...] = ()
    program: str | None = None  # None if only a shell can tell what it runs
    needs_shell: bool = False

    @property
    def assignments(self) -> str:
        return " ".join(f"{name}={shlex.quote(value)}" for name, value in self.variables)

    @property
    def as_typed(self) -> str:
        return f"{self.assignments} {self.text}".lstrip()

    @property
    def last_pipeline(self) -> list[str]:
        """The commands of the pipeline that ends the line, if the shell can run more after it."""
        bare = _COMMENT.sub("", _QUOTED_OR_REDIRECTED.sub("?", self.text)).rstrip("; \t\n")
        commands = _PIPE.sub("\0", bare.replace("||", ";"))
        last = _LIST_SEPARATOR.split(commands)[-1].split("\0")
        return [] if self.program or len(last) < 2 or _OPEN_END.search(bare) else last

    def for_the_shell(self, syntax: str | None) -> "JobCommand":
        """The same command, for a program that is an alias or a function of the user's shell."""
        text = self.text
        if not self.needs_shell and (special := _SPECIAL_IN_QUOTES.get(syntax or "")):
            text = re.sub(special, r"\\\g<0>", text)
        return JobCommand(text, self.variables, needs_shell=True)

    def masked(self) -> tuple[str, str]:
        """The assignments and the text, without secrets. It is for logs, and cannot be run."""
        assignments = mask_words(f"{name}={value}" for name, value in self.variables)
        return assignments, mask(self.text) if self.needs_shell else mask_words(
            shlex.split(self.text)
        )


def parse(words: Sequence[str]) -> JobCommand:
    """Raises a GputuiError if there is no command, or if it cannot be sent."""
    _check_size(" ".join(words))
    command = _from_line(words[0].strip()) if len(words) == 1 else _from_words(words)
    _check_size(command.as_typed)
    if _sets_devices(command):
        raise _bad(N_("it sets CUDA_VISIBLE_DEVICES. Choose the GPUs with --gpus instead"))
    return command


def _sets_devices(command: JobCommand) -> bool:
    """Whether it would run on other GPUs than those that it claims."""
    if command.program is None or command.program.rpartition("/")[2] == "env":
        return bool(_DEVICES_ASSIGNMENT.search(command.as_typed))
    return DEVICES_VARIABLE in dict(command.variables)


def _bad(reason: str) -> GputuiError:
    return GputuiError(ErrorCode.BAD_COMMAND, reason=Message(reason, limit=MAX_BYTES))


def _check_size(text: str) -> None:
    if "\0" in text:
        raise _bad(N_("it holds a NUL character"))
    if len(text.encode(errors="replace")) > MAX_BYTES:
        raise _bad(N_("it is longer than {limit} bytes. Put it in a script"))


def _split_variables(words: Sequence[str]) -> tuple[tuple[tuple[str, str], ...], Sequence[str]]:
    variables = []
    for word in words:
        if not (match := _ASSIGNMENT.fullmatch(word)):
            break
        variables.append((match[1], match[2]))
    return tuple(variables), words[len(variables) :]


def _from_words(words: Sequence[str]) -> JobCommand:
    variables, argv = _split_variables(words)
    if not argv or not argv[0]:
        raise _bad(N_("it names no program"))
    text = shlex.join(argv)
    if argv[0].startswith("~/"):
        text = "~/" + shlex.join([argv[0][2:], *argv[1:]])
    return JobCommand(text, variables, argv[0])


def _from_line(line: str) -> JobCommand:
    # The launch is in the background already. With the &, it would end at once, and lose its claim.
    line = _LAST_AMPERSAND.sub("", line).rstrip()
    words, ends = _literal_words(line)
    variables, argv = _split_variables(words)
    rest = line[ends[-1] :] if ends else line
    if not rest and not (argv and argv[0] in _OF_THE_SHELL):
        return _from_words(words)
    is_compound = _SEPARATOR.search(_QUOTED_OR_REDIRECTED.sub("", rest))
    if is_compound or not argv or argv[0] in _OF_THE_SHELL:
        return JobCommand(line, needs_shell=True)
    text = line[ends[len(variables) - 1] :].lstrip() if variables else line
    return JobCommand(text, variables, argv[0], needs_shell=True)


def _literal_words(line: str) -> tuple[list[str], list[int]]:
    """The words up to the first that a shell would expand or act on, and where each ends."""
    words: list[str] = []
    ends: list[int] = []
    names_program = False
    while match := _LITERAL_WORD.match(line, at := ends[-1] if ends else 0) or (
        None if names_program else _PROGRAM_AT_HOME.match(line, at)
    ):
        lexer = shlex.shlex(match[1], posix=True)
        lexer.whitespace, lexer.commenters, lexer.whitespace_split = "", "", True
        words.append("".join(lexer))
        ends.append(match.end())
        names_program = names_program or not _ASSIGNMENT.fullmatch(words[-1])
    return words, ends
