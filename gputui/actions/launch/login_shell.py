"""How a command gets through the user's login shell, whatever its startup files do.

The shell is told only fixed text, the *entry*. The command, the folder and the devices travel in
environment variables, so no shell's quoting can change them. The entry sets the folder and the
GPUs after the startup files have run, so those cannot change them either.
"""

import posixpath
import re
import shlex
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from gputui.actions.launch.job_command import JobCommand
from gputui.probe import launches
from gputui.probe.mps import DEVICES_VARIABLE, PIPE_VARIABLE

ENTRY_VARIABLE = "GPUTUI_ENTRY"
CHECK_VARIABLE = "GPUTUI_CHECK"
PATH_VARIABLE = "GPUTUI_PATH"
END_VARIABLE = "GPUTUI_END"
# The startup files may set these, so their values travel under other names.
CARRIERS = {DEVICES_VARIABLE: launches.DEVICES_CARRIER, PIPE_VARIABLE: launches.PIPES_VARIABLE}

_RUN, _DIR = launches.RUN_VARIABLE, launches.DIR_VARIABLE
_COMMAND, _VARIABLES = launches.COMMAND_VARIABLE, launches.ASSIGNMENTS_VARIABLE
_KEPT = launches.KEPT_VARIABLE
_CSH, _FISH = ("tcsh", "csh", "bsd-csh"), ("fish",)
_POSIX = ("bash", "zsh", "sh", "dash", "ksh", "ksh93", "mksh", "ash")
_INNER = "GPUTUI_INNER"
_OWN = "GPUTUI_OWN_"
# For `sh`. tcsh and fish cannot read the command's variables as they are quoted, but can copy them.
CARRY_VARIABLES = f'eval "set -- ${_VARIABLES}"; for each; do export "{_OWN}$each"; done\n'

# These have no character that any shell reads inside single quotes.
_CHECK_ENTRY = f"""/bin/sh -c 'eval "${CHECK_VARIABLE}"'; exit"""
_HANDOVER_ENTRY = f"""exec /bin/sh -c 'eval "${_INNER}"'"""

# A pipeline's status is that of its last command, such as `tee`, and `pipefail` would change what
# `&&` does after it. So these follow the line, and exit with the status of a command that has
# failed in its last pipeline. tcsh does that by itself, and a plain `sh` shows no more than that
# a program was missing. HARMLESS stands for the patterns of PLACE:STATUS that are no failure, with
# the places counted from the end. 141 only says that the next command needed no more.
_FOR_STATUSES = """
set -- $? {}; [ $1 = 0 ] || exit $1; failed=0
for each; do case "$#":$each in HARMLESS) ;; *) failed=$each;; esac; shift; done
[ $each != 0 ] || exit $failed"""
_LINE_ENDS = {
    "bash": _FOR_STATUSES.format("${PIPESTATUS[@]}"),
    "mksh": _FOR_STATUSES.format("${PIPESTATUS[@]}"),
    "zsh": _FOR_STATUSES.format("$pipestatus"),
    "fish": """
set -l all $status $pipestatus; test $all[1] = 0 -a $all[-1] = 0; or exit $all[1]
set -l failed 0; while set -q all[1]
switch (count $all):$all[1]; case HARMLESS; case '*'; set failed $all[1]; end; set -e all[1]
end; exit $failed""",
}
_LINE_END_FOR_SH = f"""
set -- $?; [ $1 = 0 ] || exit $1
if tail -n 1 "${_RUN}/log" | grep -q "^[^ ]*sh[^ ]*: .*: not found$"; then exit 127; fi"""
# With the status 1, these only say that they have found nothing, or a difference.
_SEARCH = re.compile(r"(?:^|[\s/])(?:[efpz]?grep|rg|diff|cmp)(?:\s|\Z)")


class LoginShell(NamedTuple):
    """One way to start the user's shell."""

    path: str = "/bin/bash"
    options: tuple[str, ...] = ("-l", "-i", "-c")
    # For a shell without -c, or one that a startup file runs in its place. Otherwise a shell that
    # a startup file runs in passing would start the command a second time.
    gets_entry_on_stdin: bool = False
    prelude: str = ""  # goes before the entry
    reads_all_files: bool = True  # as at a terminal
    # The shell that gets the entry. It is another if a startup file runs `exec zsh`.
    answering: str = "bash"
    # The login shell whose startup files run this one. There it is not interactive, for want of a
    # terminal, so it is started once more.
    outer: "LoginShell | None" = None

    def start_text(self, before: str = "exec", entry: str = f"${ENTRY_VARIABLE}") -> str:
        """The text with which `sh` starts it. Blank lines answer what a startup file asks."""
        if self.outer:
            inner = shlex.quote(self._replace(outer=None).start_text())
            handover = shlex.quote(self.outer.prelude + _HANDOVER_ENTRY)
            variables = f"export {_INNER}={inner}; handover={handover}"
            return f"{variables}\n{self.outer.start_text(before, '$handover')}"
        argument = f' "{entry}"' if "-c" in self.options else ""
        command = f"{before} {shlex.join([self.path, *self.options])}{argument}"
        line = f" {entry}\n" if self.gets_entry_on_stdin else ""
        return f'{command} <<END\n$(printf " %.0s\\n" 1 2 3 4 5 6 7 8)\n{line}END'

    @property
    def check_entry(self) -> str:
        """The entry that runs the script in CHECK_VARIABLE, as a child of the shell."""
        return self.prelude + _CHECK_ENTRY

    @property
    def syntax(self) -> str | None:
        """That of the shell that gets the entry. None if it is of no known kind."""
        kinds = {"posix": _POSIX, "csh": _CSH, "fish": _FISH}
        return next((kind for kind, names in kinds.items() if self.answering in names), None)

    @property
    def line_check_entry(self) -> str:
        """The entry that has the shell itself run CHECK_VARIABLE, in the job's folder and PATH."""
        path, check = f'"${PATH_VARIABLE}"', f"${CHECK_VARIABLE}"
        entries = {
            "posix": f'"cd" "${_DIR}" && export PATH={path} && eval "{check}"',
            "csh": f"unalias which; chdir ${_DIR}:q && setenv PATH {path} && eval {check}:q",
            "fish": f"builtin cd ${_DIR}; and set -gx PATH {path}; and eval {check}",
        }
        return f"{self.prelude}{entries[str(self.syntax)]} </dev/null; exit"


def ways_to_start(path: str, *, profile_reads_bashrc: bool) -> Iterator[LoginShell]:
    """The ways to try, the one that is most like a login at a terminal first.

    conda's block is often behind a guard that only an interactive shell passes.
    """
    name = posixpath.basename(path)
    shell = LoginShell(path, answering=name)
    if name in _CSH:  # -l must be its only option, and with -c it is never interactive
        yield shell._replace(options=("-l",), gets_entry_on_stdin=True, prelude="unset savehist; ")
    else:
        misses_bashrc = name == "bash" and not profile_reads_bashrc
        interactive = shell._replace(prelude=". ~/.bashrc; " * misses_bashrc)
        yield interactive
        yield interactive._replace(gets_entry_on_stdin=True)
        yield shell._replace(options=("-l", "-c"), reads_all_files=False)
    yield shell._replace(options=("-c",), reads_all_files=False)


def entry(
    shell: LoginShell,
    command: JobCommand,
    variables: Mapping[str, str],
    *,
    extends_path: bool,
    keeps: bool = False,
) -> str:
    """The text that makes the shell run the command, with its output in the log.

    With `keeps`, it restores an earlier job's environment, which only a POSIX shell can read.
    """
    values = {
        name: f'"${CARRIERS[name]}"' if name in CARRIERS else variables[name] for name in variables
    }
    values[launches.CLAIM_VARIABLE] = f'"${_RUN}"'
    if extends_path:
        values["PATH"] = f'"$PATH":"${PATH_VARIABLE}"'
    can_run_it = _POSIX if keeps else (*_POSIX, *_CSH, *_FISH)
    if not command.needs_shell or shell.answering not in can_run_it:
        return f"{shell.prelude}exec /bin/sh -c '{_for_posix(command, values, keeps)}'"
    if shell.answering in _POSIX:
        return shell.prelude + _for_posix(command, values, keeps)
    if not command.program:
        values |= {name: f'"${_OWN}{name}"' for name, _ in command.variables}
    compose = _for_csh if shell.answering in _CSH else _for_fish
    return shell.prelude + compose(command, values)


def line_end(shell: LoginShell, command: JobCommand, keeps: bool) -> str:
    """The text for END_VARIABLE, which the shell runs after a line that ends in a pipeline."""
    runs_it = shell.syntax == "posix" or (shell.syntax and not keeps)
    if not (commands := command.last_pipeline) or (runs_it and shell.syntax == "csh"):
        return ""
    name = shell.answering if runs_it else "sh"
    searches = (at for at, each in enumerate(reversed(commands), 1) if _SEARCH.search(each))
    harmless = ["*:0", "*:141", *(f"{place}:1" for place in searches)]
    patterns = shlex.join(harmless) if name == "fish" else "|".join(harmless)
    return "\n" + _LINE_ENDS.get(name, _LINE_END_FOR_SH).replace("HARMLESS", patterns)


def _for_posix(command: JobCommand, values: Mapping[str, str], keeps: bool) -> str:
    exports = " ".join(f"{name}={value}" for name, value in values.items())
    own = f' && eval "${_KEPT}" && unset {_KEPT}' if keeps else ""
    own += f' && eval "export ${_VARIABLES}"' if command.variables else ""
    # An interactive shell ignores SIGTERM, and its subshell does not.
    line = f"${_COMMAND}" + f"${END_VARIABLE}" * bool(command.last_pipeline)
    run = f'eval "exec {line}"' if command.program else f'(trap "" HUP; eval "{line}")'
    return (
        # The quotes keep an alias for cd out.
        f'{{ trap "" HUP; "cd" "${_DIR}" && export {exports}{own}'
        f' && echo started=yes >>"${_RUN}/info"'
        f' && {run}; }} </dev/null >>"${_RUN}/log" 2>&1; exit $?'
    )


def _for_csh(command: JobCommand, values: Mapping[str, str]) -> str:
    exports = "".join(f" && setenv {name} {value}" for name, value in values.items())
    run = (
        f"eval {_exec_words(command)} ${_COMMAND}:q"
        if command.program
        else f"(nohup; eval ${_COMMAND}:q)"
    )
    return (
        f"chdir ${_DIR}:q{exports} && echo started=yes >>${_RUN}:q/info"
        f" && {run} </dev/null >>&${_RUN}:q/log; exit $status"
    )


def _for_fish(command: JobCommand, values: Mapping[str, str]) -> str:
    exports = "".join(f" set -gx {name} {value};" for name, value in values.items())
    run = f"eval {_exec_words(command) if command.program else ''} ${_COMMAND}"
    run += f"${END_VARIABLE}" * bool(command.last_pipeline)
    return (
        # What fish itself says would miss the redirection.
        f"function fish_command_not_found; echo $argv[1]: command not found >>${_RUN}/log; end; "
        f"builtin cd ${_DIR}; or exit;{exports} echo started=yes >>${_RUN}/info;"
        f" {run} </dev/null >>${_RUN}/log 2>&1; exit $status"
    )


def _exec_words(command: JobCommand) -> str:
    """The words that make tcsh or fish become the program. Its variables are quoted for `sh`."""
    own = f' eval "export ${_VARIABLES}";' if command.variables else ""
    return f"""exec /bin/sh -c "'"'trap "" HUP;{own} exec "$@"'"'" sh"""
