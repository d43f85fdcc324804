"""Finds the programs of a shell line that can be looked for before it starts, and how to ask.

A program can be looked for only while nothing has run that could create it. So the check goes up
to the line's first real command. On its way it runs the *setup commands*, such as `cd` and
`conda activate`, which change only the shell itself.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from gputui.model.errors import ErrorCode, GputuiError

_MAX_STEPS = 32
_SAY_MARK = "echo gputui-passed && /bin/pwd"
_MARK = re.compile(r"gputui-passed\n(/.*)")
_LOOKUPS = {"posix": "command -v", "csh": "which", "fish": "type -q"}
_TESTS = {ErrorCode.NO_SUCH_PROGRAM: "-f", ErrorCode.PROGRAM_NOT_EXECUTABLE: "-x"}

_HIDDEN = re.compile(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*+"|\$\{[^{}]*+\}|[<>]&|&>|>\|""", re.DOTALL)
# Past one of these, only a shell can tell where a command begins.
_NESTED = re.compile(r"""[(`'"]|(?<!\$)\{|<<|(?<!\S)#""")
_SUBSTITUTION = re.compile(r"\$\(|`")
_FALLBACK = re.compile(r"\|\||[;\n][ \t]*+or\s")
_FUNCTION = re.compile(r"\(\s*\)")
_COMMAND = re.compile(r"\s*+([^;&|\n]*)(&&|\|&?|[;&\n]|\Z)")
_ASSIGNMENTS = re.compile(r"(?:[A-Za-z_]\w*=\S*(?:\s+|\Z))*")
_PROGRAM = re.compile(r"\s*([\w.~/][\w./+-]*)(?:\s+|\Z)")
_WRAPPERS = ("time", "nohup", "exec", "nice", "setsid", "env")
_HARMLESS = ("echo", "date", "true", "mkdir", "ulimit", "umask")  # these are passed over
# Other variables may have been set by a command that the check leaves out.
_VARIABLES = "HOME|PATH|PWD|USER|CONDA_PREFIX"
_OTHER_VARIABLE = re.compile(rf"\$(?!\{{?({_VARIABLES})\b)")
_HIDDEN_NAME = re.compile(r"(export\b.*|setenv)\s[?$]")  # it may be PATH
# Only the scripts that conda and venv install. One of the user's own may do more than set up.
_SETUP = re.compile(
    r"cd(\s|\Z)|(conda|mamba|micromamba)\s+(de)?activate\b|module\s+(load|unload|purge)\b"
    r"|(source|\.)\s+(activate|(\S*/)?bin/activate(\.csh|\.fish)?"
    r"|\S*/(profile|conf)\.d/(conda|mamba)\.(sh|csh|fish))[\"']?(\s|\Z)"
)


class Step(NamedTuple):
    """A program to look for, or a setup command to run."""

    text: str
    error: ErrorCode | None = None  # what its failure means. None leaves that to the line itself


def is_setup(command: str) -> bool:
    return bool(_SETUP.match(command))


def steps_of(line: str) -> list[Step]:
    """A line has none if it defines a function, or has an `||` for when a program is missing."""
    line = _HIDDEN.sub(lambda match: match[0].removeprefix("\\\n"), line)
    bare = _HIDDEN.sub(lambda match: "?" * len(match[0]), line)
    if _FALLBACK.search(bare) or _FUNCTION.search(bare):
        return []
    nested = _NESTED.search(bare), _SUBSTITUTION.search(line)
    end = min((match.start() for match in nested if match), default=len(line))
    # What is cut off there counts as a word that only a shell can read.
    rest = "$?" * (end < len(line))
    return list(islice(_steps(line[:end] + rest, bare[:end] + rest), _MAX_STEPS))


def _steps(line: str, bare: str) -> Iterator[Step]:
    """`bare` is the line with a ? for each character that is quoted."""
    is_piped = has_made_folders = False
    for match in _COMMAND.finditer(bare):
        command, separator = line[match.start(1) :][: len(match[1].rstrip())], match[2]
        programs = list(_programs(match[1]))
        first = "".join(programs[:1])
        for program in programs:
            yield Step(program, ErrorCode.NO_SUCH_PROGRAM)
            if "/" in program:
                yield Step(program, ErrorCode.PROGRAM_NOT_EXECUTABLE)
        if separator.startswith("|") and first not in ("", "case"):
            is_piped = True  # all of a pipeline starts at once
        elif is_piped or separator not in ("&&", ";", "\n") or re.search("[<>]", match[1]):
            return
        elif first in _HARMLESS:
            has_made_folders |= first == "mkdir"
        elif first in ("export", "setenv") or _ASSIGNMENTS.fullmatch(match[1]):
            if _HIDDEN_NAME.match(match[1]):
                return
            # Any other variable is left out: it finds no program, and may hold a secret.
            if re.search(rf"(PATH|\b(?<!\$)({_VARIABLES}))[+= ]", match[1]):
                if match[1].count("=") > 1 or _OTHER_VARIABLE.search(command):
                    return
                yield Step(command)
        elif is_setup(command) and not (has_made_folders or _OTHER_VARIABLE.search(command)):
            is_needed = first == "cd" and separator == "&&"
            yield Step(command, ErrorCode.NO_SUCH_FOLDER if is_needed else None)
        else:
            return


def _programs(command: str) -> Iterator[str]:
    """The program of a command, and the one that it runs if it is such as `nohup`."""
    while assignments := _ASSIGNMENTS.match(command):
        match = _PROGRAM.match(command, assignments.end())
        if not match or "PATH=" in assignments[0]:
            return
        yield match[1]
        if match[1] not in _WRAPPERS:
            return
        command = command[match.end() :]


def script(steps: Sequence[Step], syntax: str) -> str:
    """A line that marks its start and each step that it passes, and ends at one that fails."""

    def command(step: Step) -> str:
        if step.error not in _TESTS:
            return step.text
        if "/" not in step.text:
            return f"{_LOOKUPS[syntax]} {step.text}"
        return f"""/bin/sh -c 'test {_TESTS[step.error]} "$0"' {step.text}"""  # tcsh has no `test`

    return " && ".join([_SAY_MARK, *(f"{command(step)} && {_SAY_MARK}" for step in steps)])


def failure(steps: Sequence[Step], output: str) -> GputuiError | None:
    """What `script` has found missing, if anything."""
    folders = _MARK.findall(output)
    text, error = steps[len(folders) - 1] if 0 < len(folders) <= len(steps) else Step("")
    if error is ErrorCode.NO_SUCH_FOLDER:
        return GputuiError(error, folder=text.removeprefix("cd").strip()[:200])
    return GputuiError(error, program=text[:200], folder=folders[-1]) if error else None
