"""Plans that end a whole run, or cancel a launch that still waits."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from gputui.actions import kill
from gputui.actions.plan import Action, Inquire, Plan, PlanContext, Step, Whom
from gputui.doctor.finding import boot_id
from gputui.i18n.text import N_, Message
from gputui.model.errors import ErrorCode, GputuiError
from gputui.model.gpu import Process
from gputui.model.launch import Background, Launch
from gputui.model.sample import Sample
from gputui.probe.mps import CONTROL, PIPE_VARIABLE
from gputui.ssh.command import Command

END_RUN = Action(
    "end-run",
    question=N_("End a whole run on {host}?"),
    summary=N_("This ends a run on {host}, with all its jobs."),
    whom=Whom.ONLY_ME,
    effect=N_("Its unsaved work will be lost."),
    verb=N_("End run"),
    success=N_("The run on {host} has ended."),
    takes_lock=False,
)
CANCEL_LAUNCH = Action(
    "cancel-launch",
    question=N_("Cancel a waiting command on {host}?"),
    summary=N_("This cancels a command that waits on {host}."),
    whom=Whom.ONLY_ME,
    effect=N_("It will not start, and its GPUs are no longer claimed."),
    verb=N_("Do not start it"),
    success=N_("The waiting command on {host} is cancelled."),
    takes_lock=False,
)

_GONE, _LIVES_ON = 3, kill.LIVES_ON  # exit statuses of the script
# Its arguments: the signal; "-" to signal the first process's whole group; "wait" if that process
# is a launcher; and each process as PID@START_TIME. The jobs of a launcher get the signal only
# after it has ended. Until then it would restart them, or is passing the signal on, and a second
# one can cut a checkpoint short.
_START = """\
signal=$1 group=$2 waits=$3 first=${4%@*} sent=; shift 3
same() {
  s=$(cat /proc/${1%@*}/stat 2>/dev/null) && set -- ${1#*@} ${s##*) } &&
  state=$2 pgid=$4 && [ "${21}" = $1 ]
}
send() { kill -s $signal -- $1; kill -s CONT -- $1 2>/dev/null; sent=1; }
await() {
  for pause in 0.1 0.2 0.7 1 1 2 0; do
    left=; for p; do same $p && [ $state != Z ] && left="$left ${p%@*}"; done
    [ "$left" ] || return 0; sleep $pause
  done; return 1
}
"""
# A job fails once it is detached. Its launcher is stopped until the signal, or it would restart
# that job, or signal the others while they are still attached.
_DETACH = f"""\
trap "" HUP PIPE; held=; [ "$waits" ] && same $1 && kill -s STOP $first && held=$first
detach() {{
  same $1 || return; sent=1
  answer=$(echo terminate_client $2 ${{1%@*}} | {PIPE_VARIABLE}=$3 timeout 30 {CONTROL} 2>&1)
  [ "$(echo "$answer" | tail -n 1)" != 0 ] || return
  [ ! "$held" ] || kill -s CONT $held; echo $answer; exit {kill.NOT_DETACHED}
}}
"""
_SIGNAL = f"""\
if same $1; then [ $pgid = $first ] || group=; send $group$first; else group=; fi
if [ ! "$waits" ] || await $1; then
  for p; do [ $p != $1 ] && same $p && [ $group$pgid != -$first ] && send ${{p%@*}}; done
fi
[ "$sent" ] || exit {_GONE}
await "$@" || {{ echo "left:$left"; exit {_LIVES_ON}; }}"""


def launch_of(leader: Process, sample: Sample) -> Launch | None:
    launches = sample.launches or ()
    return next((each for each in launches if each.process.identity == leader.identity), None)


def _leaders(sample: Sample) -> list[Process]:
    of_runs = [run.process for run in sample.runs or ()]
    return of_runs + [launch.process for launch in sample.launches or ()]


def is_job(process: Process, sample: Sample) -> bool:
    return any(job.pid == process.pid for job in kill.known_processes(sample))


def processes_of(leader: Process, sample: Sample) -> list[Process]:
    """The process that leads a run, and then its jobs, each as fully as the sample knows it."""
    run = next((run for run in sample.runs or () if run.identity == leader.identity), None)
    known = {job.identity: job for job in kill.known_processes(sample)}
    owned = (replace(job, user=leader.user, uid=leader.uid) for job in (run.members if run else ()))
    return list({p.identity: known.get(p.identity, p) for p in (leader, *owned)}.values())


def plan(context: PlanContext, leader: Process, signal: str = "TERM") -> Plan:
    """Ends the run or the launch that this process leads."""
    now = next((p for p in _leaders(context.sample) if p.identity == leader.identity), None)
    if now is None:
        raise GputuiError(ErrorCode.JOB_ENDED)
    return _plan(context, processes_of(now, context.sample), signal)


def plan_for_pid(
    context: PlanContext, pid: int, signal: str = "TERM", left: Background | None = None
) -> Plan:
    """Ends the run or the launch that this pid leads, or else that job alone.

    `left` is what a launch with this pid has put in the background. That launch may have ended.
    """
    sample = context.sample
    leader = next((process for process in _leaders(sample) if process.pid == pid), None)
    own = processes_of(leader, sample) if leader else []
    if left and (others := _in_background(left, own, sample)):
        return _plan(context, [*own, *others], signal, pid)
    if leader and (len(own) > 1 or not is_job(leader, sample)):
        return plan(context, leader, signal)
    return kill.plan(context, kill.find(sample, pid), signal)


def _in_background(left: Background, own: Sequence[Process], sample: Sample) -> list[Process]:
    """Each job is named, even if a signal would reach it anyway, because it may need detaching."""
    jobs = {job.identity: job for job in kill.known_processes(sample)}
    named = {process.identity for process in own}
    wanted = (p for p in left.processes if p in left.to_signal or p.identity in jobs)
    return [jobs.get(p.identity, p) for p in wanted if p.identity not in named]


def _plan(
    context: PlanContext, processes: Sequence[Process], signal: str, launch_pid: int | None = None
) -> Plan:
    sample, leader = context.sample, processes[0]
    for process in processes:
        if process.start_ticks is None or process.uid is None:
            raise GputuiError(ErrorCode.JOB_NOT_VISIBLE, pid=process.pid)
    launch = launch_of(leader, sample)
    is_waiting = bool(launch and launch.after_pid is not None)
    detaching = _detach_lines(sample, processes)
    shown = {process.identity for process in processes}
    stayed: list[Process] = []  # as the script reports. A sample omits a rank that left its GPU

    def is_unchanged(now: Sample) -> None:
        if len({boot_id(sample), boot_id(now)} - {""}) > 1:
            raise GputuiError(ErrorCode.JOB_ENDED)
        has_grown = any(p.identity not in shown for p in processes_of(leader, now))
        has_started = is_waiting and (each := launch_of(leader, now)) and each.after_pid is None
        later = _detach_lines(now, processes)
        if has_grown or has_started or any(line not in detaching for line in later):
            raise GputuiError(ErrorCode.STATE_CHANGED)

    async def note_what_stayed(output: str, inquire: Inquire) -> GputuiError | None:
        pids = "".join(re.findall("(?m)^left:(.*)", output)).split()
        stayed[:] = [process for process in processes if str(process.pid) in pids]
        return _lives_on(stayed) if stayed else None

    def is_gone(now: Sample) -> None:
        listed = _leaders(now) + ([] if now.driver.error else kill.known_processes(now))
        alive = {p.identity for p in listed if not p.has_ended}
        stayed[:] = [process for process in processes if process.identity in alive]
        if stayed:
            raise _lives_on(stayed)

    theirs = leader.uid != sample.machine.uid
    # A launch leads a process group of its own, which also holds what its script has started.
    is_launcher = len(processes) > 1 and not is_job(leader, sample)
    arguments = (
        signal,
        "-" if launch else "",
        "wait" * is_launcher,
        *(p.stored_identity for p in processes),
    )
    script = "".join([_START, _DETACH * bool(detaching), *detaching, _SIGNAL])
    # Only root may detach a job from another user's server, and a multi-user server is root's.
    owners = {leader.uid, *(server.uid for _, server in kill.mps_clients(sample, processes))}
    command = Command(
        ("sh", "-c", script, "gputui-end-run", *arguments),
        timeout_s=45 + 30 * len(detaching),
        sudo=context.needs_sudo and owners != {sample.machine.uid},
    )
    failures = (_GONE, ErrorCode.JOB_ENDED), (kill.NOT_DETACHED, ErrorCode.MPS_NOT_DETACHED)
    step = Step(command, changes=False, failure_by_status=failures, explain=note_what_stayed)
    values = {"job": leader, "user": leader.user, "host": context.host, "signal": signal}
    notes = {
        N_("It is sent SIG{signal}."): not (is_launcher or is_waiting),
        N_(
            "Its launcher is sent SIG{signal} first, and then the jobs that it leaves."
        ): is_launcher,
        N_("The signal also reaches what the command has started."): launch and not is_waiting,
        N_("It is detached from MPS first, to protect the MPS server's other jobs."): detaching,
    }
    request = N_("Could you end your job {job:job} on {host}? It is blocking my work.")
    return Plan(
        CANCEL_LAUNCH if is_waiting else END_RUN,
        context.host,
        (step,),
        is_unchanged,
        is_gone,
        notes=tuple(Message(note, **values) for note, applies in notes.items() if applies),
        whom=Message(Whom.OWNER, **values) if theirs else None,
        ends=tuple(processes),
        launch_pid=launch_pid,
        other_owner=(leader.user or str(leader.uid)) if theirs else None,
        for_owner=Message(request, **values) if theirs else None,
        fallback=None if signal == "KILL" else partial(_kill_what_stayed, stayed, launch_pid),
    )


def _detach_lines(sample: Sample, processes: Sequence[Process]) -> list[str]:
    return [
        f"detach {job.stored_identity} {server.pid} {shlex.quote(server.pipe_dir)}\n"
        for job, server in kill.mps_clients(sample, processes)
    ]


def _lives_on(stayed: Sequence[Process]) -> GputuiError:
    return GputuiError(ErrorCode.RUN_LIVES_ON, pids=", ".join(str(p.pid) for p in stayed))


def _kill_what_stayed(
    stayed: Sequence[Process], launch_pid: int | None, context: PlanContext
) -> Plan:
    """A launcher that has stayed may have started new jobs, which are ended too."""
    if not stayed:  # the Plan failed before its signal
        raise GputuiError(ErrorCode.STATE_CHANGED)
    found = [*processes_of(stayed[0], context.sample), *stayed]
    return _plan(context, list({p.identity: p for p in found}.values()), "KILL", launch_pid)
