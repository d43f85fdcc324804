"""The command that starts a launch on the server. It needs only `sh` and the usual tools.

    starter      makes the run folder, watches the first seconds, reports, and ends
    supervisor   detached. It is the claim that probes find, and it writes the exit status. It
                 lingers while jobs that the command has put in the background may be starting
    job          the launch's pid. It waits if it must, and becomes the login shell and the command

No process is put in the background with `&`, which would make it ignore SIGINT. The scripts have
no single quotes, so that a Plan shows them as they are.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from gputui.actions.launch import background, login_shell, run_folder, survey
from gputui.actions.launch.job_command import JobCommand
from gputui.actions.launch.request import KeptEnvironment
from gputui.actions.launch.survey import Site
from gputui.model.errors import ErrorCode, GputuiError
from gputui.model.gpu import Process
from gputui.probe import launches
from gputui.probe.mps import DEVICES_VARIABLE, PIPE_VARIABLE
from gputui.ssh.command import Command

WATCH_S = 3.0  # a command that fails within this time counts as a failed start
LINGER_S = 600  # the age up to which a process that the command has left behind holds the claim
_JOB_VARIABLE = "GPUTUI_JOB"
_LOG_FOLLOWS = "log:"
_LAST_LINES = 10
_NOT_FOUND_STATUS = 127
# What bash, dash, zsh, Ubuntu's handler, env and nohup say.
_NOT_FOUND = re.compile(
    r"(?:^|: )(\S+?)(?:: (?:command )?not found|[:\uff1a] ?未找到命令)$"
    r"|: (?:command not found|no such file or directory): (\S+)$"
    r"|(?:^Command|^\S*env:|run command) ['\u2018](\S+)['\u2019](?: not found|: No such file)"
    r"|: (\S*/\S+): No such file or directory$"
)
_NOT_FOUND_BY_CSH = re.compile(r"^(\S+): Command not found\.$")  # its exit status is 1

# Arguments: the supervisor's script, what to wait for in `info`, the tenths of a second to watch,
# and the supervisor's arguments. The second setsid leads a process group, and therefore forks.
_STARTER = f"""\
script=$1 awaited=$2 tenths=$3 run=${launches.RUN_VARIABLE}; shift 3
(umask 77; mkdir -p "$run" && echo version={run_folder.VERSION} >"$run/info" && : >"$run/log") &&
  setsid setsid sh -c "$script" $0 "$run" "$@" </dev/null >>"$run/log" 2>&1 ||
  {{ tail -n 1 "$run/log" 2>/dev/null; rm -rf "$run"; exit 1; }}
pause() {{ [ ! -s "$run/status" ] && [ $((left -= 1)) -ge 0 ] && sleep 0.1; }}
left={survey.SHELL_WAIT_S * 10}; until grep -q ^$awaited= "$run/info"; do pause || break; done
left=$tenths; while pause; do :; done
cat "$run/info"; [ -s "$run/status" ] || exec grep -q ^pid= "$run/info"
read -r status <"$run/status"; echo status=$status; [ $status != 0 ] || exit 0
echo {_LOG_FOLLOWS}; tail -c 4000 "$run/log"; exit 1"""
# Arguments: the run folder, the claimed UUIDs and the processes to wait for.
_SUPERVISOR = f"""\
printf $0 >/proc/self/comm; trap "" HUP; trap : INT TERM
setsid sh -c "eval \\"\\${_JOB_VARIABLE}\\"" {launches.WAITING_NAME} "$@"; status=$?
printf {launches.LINGERING_NAME} >/proc/self/comm; trap - INT TERM; umask 77
grep -q ^started= "$1/info" ||
  {{ echo "gputui: the command was not started"; [ $status != 0 ] || status=126; }}
{background.LEFT_BY}
{background.IS_YOUNG}
find_left() {{ for left in $(left_by "$(sed -n s/^pid=//p "$1/info")" "$1")
  do is_young $left && return; done; left=; printf sh >/proc/self/comm; }}
echo "{background.SEEN_LINE}" >>"$1/info"
find_left "$1"; echo $status >"$1/status"; exec >/dev/null 2>&1
while [ "$left" ]; do while is_young $left; do sleep 1; done; find_left "$1"; done"""
_JOB = f"""\
unset {_JOB_VARIABLE}
printf "%s\\n" "{background.BOOT_LINE}" "{background.SEEN_LINE}" pid=$$ >>"$1/info"
{{before}}cd; exec >/dev/null 2>&1; {{login}}"""


@dataclass(frozen=True, slots=True)
class LaunchSpec:
    """All that one launch is made of."""

    command: JobCommand
    site: Site
    run_folder: str
    devices: tuple[str, ...]  # the UUIDs that it claims
    variables: Mapping[str, str]  # those that select the GPUs and MPS
    awaited: tuple[Process, ...] = ()  # it starts once all of these have ended
    kept: KeptEnvironment | None = None

    @property
    def pipe_dir(self) -> str | None:
        return self.variables.get(PIPE_VARIABLE)


@dataclass(frozen=True, slots=True, kw_only=True)
class LaunchCommand(Command):
    """A simulated host reads `spec` in place of the scripts, and answers with `report`."""

    spec: LaunchSpec

    @property
    def brief(self) -> str:
        return " ".join(self.spec.command.masked()).lstrip()[:200]

    @property
    def shown_line(self) -> str:
        return self._line_with({})

    @property
    def logged_line(self) -> str:
        """The command is masked first, because the quotes of this line could hide a secret."""
        names = launches.ASSIGNMENTS_VARIABLE, launches.COMMAND_VARIABLE
        return self._line_with(dict(zip(names, self.spec.command.masked(), strict=True)))

    def _line_with(self, masked: dict[str, str]) -> str:
        masked = {**masked, launches.KEPT_VARIABLE: "***"}
        env = tuple((name, masked.get(name, value)) for name, value in self.env)
        return replace(self, env=env).shell_line()


class Started(NamedTuple):
    """What the user is told of a launch that has worked."""

    pid: int
    devices: str  # its CUDA_VISIBLE_DEVICES
    log: str
    after_pid: int | None
    has_ended: bool  # already, and with the status 0


def command_for(
    spec: LaunchSpec, before_start: str = "", helpers: Mapping[str, str] = {}
) -> LaunchCommand:
    """`before_start` is shell text for the job's process, and `helpers` the variables it uses."""
    site, carriers = spec.site, login_shell.CARRIERS
    wanted = {**spec.variables, "PYTHONUNBUFFERED": "1"}
    entry = login_shell.entry(
        site.shell, spec.command, wanted, extends_path=bool(site.extra_path), keeps=bool(spec.kept)
    )
    if spec.command.variables and not spec.command.program:
        before_start += login_shell.CARRY_VARIABLES
    variables = {
        launches.ASSIGNMENTS_VARIABLE: spec.command.assignments,
        launches.KEPT_VARIABLE: spec.kept.shell_text if spec.kept else "",
        launches.COMMAND_VARIABLE: spec.command.text,
        launches.DIR_VARIABLE: site.folder,
        launches.RUN_VARIABLE: spec.run_folder,
        **{carriers[name]: value for name, value in wanted.items() if name in carriers},
        login_shell.PATH_VARIABLE: site.extra_path,
        login_shell.ENTRY_VARIABLE: entry,
        background.LINGER_VARIABLE: str(LINGER_S),
        login_shell.END_VARIABLE: login_shell.line_end(site.shell, spec.command, bool(spec.kept)),
        **helpers,
        _JOB_VARIABLE: _JOB.format(before=before_start, login=site.shell.start_text()),
    }
    watch = ("pid", "0") if spec.awaited else ("started", str(round(WATCH_S * 10)))
    claim = ",".join(spec.devices), " ".join(each.stored_identity for each in spec.awaited)
    return LaunchCommand(
        ("sh", "-c", _STARTER, launches.SUPERVISOR_NAME, _SUPERVISOR, *watch, *claim),
        (*site.locale_variables, *((name, value) for name, value in variables.items() if value)),
        site.unset,
        extra_path=survey.SYSTEM_PATH,
        timeout_s=2 * survey.SHELL_WAIT_S,
        spec=spec,
    )


def report(pid: int) -> str:
    """What the starter prints for a launch that runs or waits."""
    return f"pid={pid}\n"


def _fact(output: str, name: str) -> int | None:
    facts = output.partition(f"\n{_LOG_FOLLOWS}\n")[0]
    match = re.search(rf"^{name}=([0-9]{{1,9}})$", facts, re.MULTILINE)
    return int(match[1]) if match else None


def read_success(spec: LaunchSpec, output: str) -> Started:
    if (pid := _fact(output, "pid")) is None:
        raise GputuiError(ErrorCode.BAD_DATA, detail="no pid")
    return Started(
        pid,
        spec.variables[DEVICES_VARIABLE],
        run_folder.log_path(spec.run_folder),
        spec.awaited[0].pid if spec.awaited else None,
        has_ended=_fact(output, "status") is not None,
    )


def read_failure(spec: LaunchSpec, output: str) -> GputuiError | None:
    """The error for a command that has ended at once. None if it was never started."""
    if (status := _fact(output, "status")) is None:
        return None
    # A progress bar redraws its line after each \r.
    lines = output.partition(f"\n{_LOG_FOLLOWS}\n")[2].split("\n")
    shown = (line.rstrip().rpartition("\r")[2] for line in lines)
    last_lines, log = (
        tuple(filter(None, shown))[-_LAST_LINES:],
        run_folder.log_path(spec.run_folder),
    )
    pattern = _NOT_FOUND if status == _NOT_FOUND_STATUS else _NOT_FOUND_BY_CSH
    if said := next(filter(None, map(pattern.search, reversed(last_lines))), None):
        program = "".join(said.groups(""))[:200]
        return GputuiError(ErrorCode.LAUNCH_LACKED_PROGRAM, program=program, log=log)
    return GputuiError(ErrorCode.LAUNCH_FAILED, status=status, log=log, last_lines=last_lines)
