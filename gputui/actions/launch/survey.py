"""Looks at the account, the folder and the program on the server, so that a launch that cannot
work is refused before anything is started."""

import posixpath
import re
from functools import partial
from pathlib import Path
from typing import NamedTuple

from gputui.actions.launch import line_check, login_shell, run_folder
from gputui.actions.launch.job_command import JobCommand
from gputui.actions.launch.login_shell import LoginShell
from gputui.actions.launch.request import KeptEnvironment
from gputui.model.errors import ErrorCode, GputuiError
from gputui.model.gpu import Process
from gputui.model.launch import Background
from gputui.probe import launches
from gputui.ssh.command import Command, CommandResult
from gputui.ssh.link import Link

SHELL_WAIT_S = 40
SYSTEM_PATH = "/usr/bin:/bin"
_MAX_FOLDER_BYTES = 4096
_TIMED_OUT = (124, 137)  # the exit statuses of timeout(1)

# Arguments: a user's name or none, the folder, another to try, and a pid. It only reads.
# Our own shell has replaced LC_ALL, so the login's value is taken from /proc.
_ACCOUNT = f"""\
eval "base=~$1"; cd; reads=no
for file in .bash_profile .bash_login .profile; do
  [ -r $file ] || continue
  grep -q -e "^[^#]*\\.bashrc" -e "^[^#]*/\\.profile" $file && reads=yes; break
done
[ -r .bashrc ] || reads=yes
enters() {{ (cd "$base" && case $1 in /*) cd "$1";; *) cd "./$1";; esac) 2>/dev/null; }}
found=none; enters "$2" && found=first || {{ [ -n "$3" ] && enters "$3" && found=second; }}
printf "%s\\0" "" "$HOME" "$base" $found "${{SHELL:-/bin/sh}}" $reads "$PATH" \\
  "$(tr "\\0" "\\n" </proc/$PPID/environ | sed -n "s/^LC_ALL=//p")" \\
  "$(ls {run_folder.PARENT} 2>/dev/null | grep -c .)" "$(cat /proc/$4/stat 2>/dev/null)" \\
  "$(grep -hs "^KillUserProcesses" /etc/systemd/logind.conf /etc/systemd/logind.conf.d/*.conf)"
"""
_ACCOUNT_FIELDS = 10
# The login shell runs this. `command -v` would accept a builtin, or a file that cannot be run.
_MARK = "gputui-check"
_PROGRAM = f"""\
read -r shell </proc/$PPID/comm; program=$(PATH={SYSTEM_PATH} readlink /proc/$PPID/exe)
own=$PATH PATH=$PATH:${login_shell.PATH_VARIABLE} found=no
eval "export _ ${launches.ASSIGNMENTS_VARIABLE}"; cd "${launches.DIR_VARIABLE}"
try() {{ [ -f "$1" ] && found=file && [ -x "$1" ] && found=yes; }}
case $GPUTUI_PROGRAM in
  */*) try "$GPUTUI_PROGRAM";;
  *) set -f; IFS=:; for folder in $PATH; do try "${{folder:-.}}/$GPUTUI_PROGRAM" && break; done;;
esac
printf "%s\\0" "" {_MARK} "$shell" "$program" "$own" $found "$GPUTUI_ECHO\""""


class _Question(NamedTuple):
    command: JobCommand
    program: str
    echo: str  # comes back in the answer, unless the shell garbles it


class _Answer(NamedTuple):
    shell: str
    shell_path: str
    path: str
    found: str  # "yes", "no", or "file" if it is not executable
    echo: str


class Site(NamedTuple):
    """What a launch needs to know of the user's account on a host."""

    home: str
    folder: str  # the job's, as an absolute path
    shell: LoginShell = LoginShell()
    # The folders in which `ssh HOST COMMAND` finds programs, and a login shell does not.
    extra_path: str = ""
    locale: str = ""  # LC_ALL
    run_folders: int = 0
    awaited: Process | None = None  # the living process that has the pid to wait for
    logout_ends_jobs: bool = False
    profile_reads_bashrc: bool = True
    program_is_alias: bool = False  # or a function, or anything else that only the shell can run
    background: Background | None = None  # of the launch that has, or had, the pid to wait for

    @property
    def locale_variables(self) -> tuple[tuple[str, str], ...]:
        return (("LC_ALL", self.locale),) if self.locale else ()

    @property
    def unset(self) -> tuple[str, ...]:
        return () if self.locale else ("LC_ALL",)


def assumed_site(user: str | None, folder: str) -> Site:
    """The Site of a simulated host, which has nothing to look at."""
    home = f"/home/{user}"
    return Site(home, _joined(home, _split_tilde(folder)[1]))


async def look_at_account(link: Link, folder: str, pid: int | None) -> Site:
    """Raises if the folder cannot be entered."""
    if "\0" in folder or len(folder.encode(errors="replace")) > _MAX_FOLDER_BYTES:
        raise GputuiError(ErrorCode.NO_SUCH_FOLDER, folder=folder[:100])
    user, path = _split_tilde(folder)
    other = _below_own_home(path)
    result = await link.run(Command(("sh", "-c", _ACCOUNT, "sh", user, path, other, str(pid))))
    fields = result.output.split("\0")[1:-1]
    if len(fields) != _ACCOUNT_FIELDS:
        raise GputuiError(ErrorCode.LAUNCH_NOT_STARTED, detail=result.last_line)
    home, base, found, shell, reads, search_path, locale, count, stat, logind = fields
    if found == "none":
        raise GputuiError(ErrorCode.NO_SUCH_FOLDER, folder=folder)
    return Site(
        home,
        _joined(base, path if found == "first" else other),
        LoginShell(shell),
        search_path,
        locale,
        int(count) if count.isdecimal() else 0,
        _living(pid, stat),
        bool(re.search(r"=\s*(yes|true|on|1)\s*\Z", logind)),
        reads == "yes",
    )


async def try_login_shell(
    link: Link, site: Site, command: JobCommand, kept: KeptEnvironment | None, *, waits: bool
) -> Site:
    """Finds a way through the login shell. Raises if there is none, or the program is missing."""
    program = command.program or ""
    program = site.home + program[1:] if program.startswith("~/") else program
    sent = site.home + site.folder + command.as_typed + (kept.shell_text if kept else "")
    if kept and "PATH" in kept.values:
        command = command._replace(variables=(("PATH", kept.values["PATH"]), *command.variables))
    foreign = "".join(dict.fromkeys(re.findall(r"[^\0-\x7f]", sent)))[:100]
    way, answer = await _find_way(link, site, _Question(command, program, foreign))
    if answer.echo != foreign.encode(errors="surrogateescape").decode(errors="replace"):
        # Without a locale, fish takes each byte of its environment for a character.
        site = site._replace(locale="C.UTF-8")
        way, answer = await _find_way(link, site, _Question(command, program, foreign))
    missing = (each for each in site.extra_path.split(":") if each not in answer.path.split(":"))
    site = site._replace(
        shell=way._replace(answering=answer.shell), extra_path=":".join(filter(None, missing))
    )
    # Only a POSIX shell can restore a kept environment, so `sh` stands in for any other.
    can_ask = site.shell.syntax == "posix" or (site.shell.syntax and not kept)
    steps = line_check.steps_of(command.text) if can_ask else []
    if waits:  # the job that it waits for may yet make a folder
        steps = [
            s._replace(error=None) if s.error is ErrorCode.NO_SUCH_FOLDER else s for s in steps
        ]
    is_missing = bool(program) and answer.found != "yes"
    # A setup command alone is what the user's own shell leaves of an unquoted `cd x && …`.
    may_be_alias = steps and "/" not in program and not line_check.is_setup(command.text)
    if is_missing and (answer.found == "file" or not may_be_alias):
        is_there = answer.found == "file"
        code = ErrorCode.PROGRAM_NOT_EXECUTABLE if is_there else ErrorCode.NO_SUCH_PROGRAM
        raise GputuiError(code, program=program[:200], folder=site.folder)
    if is_missing or any(step.text != command.program for step in steps):
        path = ":".join(filter(None, (answer.path, site.extra_path)))
        await _check_line(link, site, steps, dict(command.variables).get("PATH", path))
    return site._replace(program_is_alias=is_missing)


async def _check_line(link: Link, site: Site, steps: list[line_check.Step], path: str) -> None:
    """Raises if a program or a folder that the line needs is missing."""
    variables = {
        login_shell.ENTRY_VARIABLE: site.shell.line_check_entry,
        login_shell.CHECK_VARIABLE: line_check.script(steps, str(site.shell.syntax)),
        login_shell.PATH_VARIABLE: path,
    }
    result = await _run_shell(link, site, site.shell, variables)
    if result.exit_status not in _TIMED_OUT and (error := line_check.failure(steps, result.output)):
        raise error


async def _find_way(link: Link, site: Site, question: _Question) -> tuple[LoginShell, _Answer]:
    ways_to_start = partial(
        login_shell.ways_to_start, profile_reads_bashrc=site.profile_reads_bashrc
    )
    for way in ways_to_start(site.shell.path):
        if isinstance(answer := await _ask(link, site, way, question), _Answer):
            break
    else:
        raise GputuiError(ErrorCode.LAUNCH_NOT_STARTED, detail=f"{site.shell.path}: {answer}")
    if answer.shell != way.answering[:15] and answer.shell_path:  # /proc cuts the name
        inner = next(ways_to_start(answer.shell_path))._replace(outer=way)
        if isinstance(fuller := await _ask(link, site, inner, question), _Answer):
            return inner, fuller
    return way, answer


async def _ask(link: Link, site: Site, way: LoginShell, question: _Question) -> _Answer | str:
    """The answer from the shell, or its last line if it ends without one."""
    variables = {
        login_shell.ENTRY_VARIABLE: way.check_entry,
        login_shell.CHECK_VARIABLE: _PROGRAM,
        login_shell.PATH_VARIABLE: site.extra_path,
        launches.ASSIGNMENTS_VARIABLE: _only_path(question.command).assignments,
        "GPUTUI_PROGRAM": question.program,
        "GPUTUI_ECHO": question.echo,
    }
    result = await _run_shell(link, site, way, variables)
    fields = result.output.partition(f"\0{_MARK}\0")[2].split("\0")
    if len(fields) > len(_Answer._fields):
        return _Answer(*fields[: len(_Answer._fields)])
    if result.exit_status in _TIMED_OUT:
        raise GputuiError(ErrorCode.LOGIN_SHELL_SILENT, shell=way.path, seconds=SHELL_WAIT_S)
    return result.last_line


async def _run_shell(
    link: Link, site: Site, way: LoginShell, variables: dict[str, str]
) -> CommandResult:
    script = "cd; " + way.start_text(f"exec timeout -s KILL {SHELL_WAIT_S}")
    env = (*site.locale_variables, (launches.DIR_VARIABLE, site.folder), *variables.items())
    return await link.run(
        Command(("sh", "-c", script), env, site.unset, SYSTEM_PATH, timeout_s=SHELL_WAIT_S + 10)
    )


def _only_path(command: JobCommand) -> JobCommand:
    """Without the other variables, which may be secrets and would go to the debug log."""
    return command._replace(variables=tuple(v for v in command.variables if v[0] == "PATH"))


def _split_tilde(folder: str) -> tuple[str, str]:
    """The user whose home the folder is in, if that is named, and the rest of the path."""
    match = re.fullmatch(r"~([A-Za-z_][\w.-]*)?(?:/+(.*))?", folder, re.ASCII | re.DOTALL)
    return (match[1] or "", match[2] or "") if match else ("", folder)


def _below_own_home(path: str) -> str:
    """The user's own shell turns ~/code into a path of this machine. This turns it back."""
    home = Path.home().as_posix().rstrip("/")
    if home and f"{path}/".startswith(f"{home}/"):
        return path[len(home) :].lstrip("/") or "."
    return ""


def _joined(base: str, path: str) -> str:
    parts = posixpath.join(base, path).split("/")
    return "/" + "/".join(part for part in parts if part not in ("", "."))


def _living(pid: int | None, stat: str) -> Process | None:
    """The process that this line of /proc/PID/stat describes, unless it has ended."""
    name, _, rest = stat.partition("(")[2].rpartition(") ")
    fields = rest.split()
    if len(fields) < 20 or not fields[19].isdecimal() or (fields[0], fields[17]) == ("Z", "1"):
        return None
    return Process(pid, command=name, start_ticks=int(fields[19]))
