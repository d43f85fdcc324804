"""Plans and Steps that signal one process. Linux reuses pids, so its start time is checked too."""

from collections.abc import Sequence
from typing import NamedTuple

from gputui.actions.plan import Action, Plan, PlanContext, Step, Whom
from gputui.doctor.finding import boot_id
from gputui.i18n.text import N_, Message
from gputui.model.errors import ErrorCode, GputuiError
from gputui.model.gpu import Process
from gputui.model.sample import Sample
from gputui.probe.mps import CONTROL, PIPE_VARIABLE
from gputui.probe.stalls import STOPPED
from gputui.ssh.command import Command

SIGNAL = Action(
    "signal",
    question=N_("End a job on {host}?"),
    summary=N_("This ends one job on {host}."),
    whom=Whom.ONLY_ME,
    effect=N_("Its unsaved work will be lost."),
    verb=N_("End job"),
    success=N_("The job on {host} has ended."),
    takes_lock=False,
)

_GONE, NOT_DETACHED, LIVES_ON = 3, 4, 5  # exit statuses of the scripts

# Arguments: pid, start time, signal, and for an MPS client its server's pid.
_SAME = f"""\
same() {{ s=$(cat /proc/$1/stat 2>/dev/null) && set -- $2 ${{s##*) }} && [ "${{21}}" = $1 ]; }}
same $1 $2 || exit {_GONE}
"""
_DETACH = f"""\
answer=$(echo terminate_client $4 $1 | timeout 30 {CONTROL} 2>&1)
[ "$(echo "$answer" | tail -n 1)" = 0 ] || {{ echo $answer; exit {NOT_DETACHED}; }}
same $1 $2 || exit 0
"""
_KILL = "kill -s $3 $1 || exit\n"
_CONTINUE = "kill -s CONT $1\n"  # a stopped process takes no other signal but KILL
_WAIT = f"""\
for pause in 0.1 0.2 0.7 1 1 2 0; do
  same $1 $2 && ! grep -q "^State:.Z" /proc/$1/status || exit 0; sleep $pause
done; exit {LIVES_ON}"""


class _Server(NamedTuple):
    pipe_dir: str
    pid: int
    uid: int | None


def _command(
    context: PlanContext, process: Process, signal: str, server: _Server | None = None
) -> Command:
    is_stopped = process.stall is not None and process.stall.state == STOPPED
    script = _SAME + (_DETACH if server else "")
    script += _KILL + (_CONTINUE if is_stopped else "") + _WAIT
    arguments = [process.pid, process.start_ticks, signal, *([server.pid] if server else [])]
    # Only root may detach a job from another user's server, and a multi-user server is root's.
    owners = {process.uid, server.uid if server else process.uid}
    return Command(
        ("sh", "-c", script, "gputui-signal", *map(str, arguments)),
        env=((PIPE_VARIABLE, server.pipe_dir),) if server else (),
        timeout_s=45,
        sudo=context.needs_sudo and owners != {context.sample.machine.uid},
    )


def end_step(context: PlanContext, process: Process) -> Step:
    """The Step that ends a process of MPS itself. It is no failure if that has ended already."""
    return Step(
        _command(context, process, "TERM"),
        ok_statuses=(0, _GONE),
        failure_by_status=((LIVES_ON, ErrorCode.PROCESS_LIVES_ON),),
    )


def known_processes(sample: Sample) -> list[Process]:
    """Every process that uses a GPU or MPS."""
    on_gpus = [p for gpu in sample.gpus or () for p in (*(gpu.processes or ()), *gpu.holders)]
    return on_gpus + [job for daemon in sample.mps or () for job in daemon.known_jobs]


def find(sample: Sample, pid: int) -> Process:
    """The process with this pid, if it uses a GPU or MPS. No other may be signalled."""
    if not (found := [process for process in known_processes(sample) if process.pid == pid]):
        raise GputuiError(ErrorCode.NO_SUCH_JOB, pid=pid)
    return found[0]


def _server_of(process: Process, sample: Sample) -> _Server | None:
    """The MPS server from which the process must be detached, or None if it is no client."""
    if sample.mps is None:
        raise GputuiError(ErrorCode.MPS_UNKNOWN)
    servers = [(daemon.pipe_dir, server) for daemon in sample.mps for server in daemon.servers]
    serving = [(f, s) for f, s in servers if any(c.pid == process.pid for c in s.clients or ())]
    if not serving and process.kind == "M+C":
        serving = [(f, s) for f, s in servers if s.accepts(process.uid) and s.clients is None]
        # If its daemon is dead, nothing can detach it, and no new job could be harmed.
        if not serving and any(orphan.accepts(process.uid) for orphan in sample.mps_orphans):
            return None
    elif not serving:
        return None
    folder, server = serving[0] if len(serving) == 1 else (None, None)
    if not (folder and server):
        raise GputuiError(ErrorCode.MPS_SERVER_UNKNOWN, pid=process.pid)
    return _Server(folder, server.pid, server.uid)


def mps_clients(sample: Sample, processes: Sequence[Process]) -> list[tuple[Process, _Server]]:
    """Those of these processes that must be detached before a signal, each with its server."""
    listed = {job.identity for job in known_processes(sample)}
    return [(p, s) for p in processes if p.identity in listed and (s := _server_of(p, sample))]


def plan(context: PlanContext, process: Process, signal: str = "TERM") -> Plan:
    if process.start_ticks is None or process.uid is None:
        raise GputuiError(ErrorCode.JOB_NOT_VISIBLE, pid=process.pid)
    if process.has_ended:
        raise GputuiError(ErrorCode.JOB_ENDED)
    if process.is_mps_server:
        raise GputuiError(ErrorCode.JOB_IS_MPS_SERVER, pid=process.pid)
    server = _server_of(process, context.sample)

    def is_listed(now: Sample) -> bool:
        return any(p.identity == process.identity and not p.has_ended for p in known_processes(now))

    def is_unchanged(now: Sample) -> None:
        # Start times count from the boot, so they repeat after the next one.
        boots = {boot_id(context.sample), boot_id(now)} - {""}
        if not is_listed(now) or len(boots) > 1:
            raise GputuiError(ErrorCode.JOB_ENDED)
        if _server_of(process, now) != server or find(now, process.pid or 0).uid != process.uid:
            raise GputuiError(ErrorCode.STATE_CHANGED)

    def is_gone(now: Sample) -> None:
        if is_listed(now) and not now.driver.error:
            raise GputuiError(ErrorCode.PROCESS_LIVES_ON)

    failures = (
        (_GONE, ErrorCode.JOB_ENDED),
        (NOT_DETACHED, ErrorCode.MPS_NOT_DETACHED),
        (LIVES_ON, ErrorCode.DETACHED_LIVES_ON if server else ErrorCode.PROCESS_LIVES_ON),
    )
    command = _command(context, process, signal, server)
    values = {"job": process, "user": process.user, "host": context.host, "signal": signal}
    theirs = process.uid != context.sample.machine.uid
    notes = {
        N_("It is sent SIG{signal}."): True,
        N_("It is detached from MPS first, to protect the MPS server's other jobs."): server,
    }
    request = N_("Could you end your job {job:job} on {host}? It is blocking my work.")
    return Plan(
        SIGNAL,
        context.host,
        (Step(command, changes=False, failure_by_status=failures),),
        is_unchanged,
        is_gone,
        notes=tuple(Message(note, **values) for note, applies in notes.items() if applies),
        whom=Message(Whom.OWNER, **values) if theirs else None,
        ends=(process,),
        other_owner=(process.user or str(process.uid)) if theirs else None,
        for_owner=Message(request, **values) if theirs else None,
    )
