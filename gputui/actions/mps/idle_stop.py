"""The idle stop: a small watcher on the server that quits an MPS daemon once nobody uses it."""

from collections.abc import Sequence
from dataclasses import replace

from gputui.actions import kill
from gputui.actions.mps import daemons
from gputui.actions.plan import Action, NothingToDo, Plan, PlanContext, Step
from gputui.doctor.finding import Finding
from gputui.doctor.rules.mps_daemons import way_out
from gputui.i18n.text import N_, Message
from gputui.model.errors import ErrorCode, GputuiError
from gputui.model.gpu import Gpu
from gputui.model.mps import MpsDaemon
from gputui.model.sample import Sample
from gputui.probe import launches
from gputui.probe.mps import CONTROL, IDLE_STOP_NAME, PIPE_VARIABLE
from gputui.probe.mps_survey import SENTINEL
from gputui.ssh.command import Command

DEFAULT_FOR_SHARED_S = 1800
# Long enough for one user's server to give way to the next one's.
WHEN_IDLE_S = 5

_MAY_BE_HIDDEN = N_(
    "An earlier idle stop would not be visible on this host. If there is one, it also applies."
)

# It may run as root, so it uses only the system's own folders, and no text from the host.
# Arguments: the pipe folder, the seconds, and the GPUs to put back in the default mode.
# - The daemon is known by its listening socket, so a later one in the same folder is not touched.
# - A job that waits shows only as a connection in /proc/net/unix, whose count of references drops
#   to 2 when the job is gone. The servers' own connections are subtracted.
# - A launch that is meant for the daemon counts too, unless it waits: it may load for minutes.
# - It restores the modes under the host's lock, unless a new daemon counts on them by then. `quit`
#   runs without the lock, because it can wait for days for a job that has just slipped in.
# - It has no single quotes, so that the Plan shows it as it is.
_SCRIPT = f"""\
export PATH=/usr/sbin:/usr/bin:/sbin:/bin LC_ALL=C {PIPE_VARIABLE}="$1"
folder=$1 limit=$2; shift 2; cd /
sockets() {{
  grep -F " $folder/" /proc/net/unix | while read -r _ refs _ flags _ _ inode path; do
    case $refs-$flags-${{path#"$folder"}} in $1-/control | $1-//control) echo $inode;; esac
  done
}}
ask() {{
  answer=$(printf "%s\\n" "$1" {SENTINEL} | timeout 5 {CONTROL}) &&
    echo "$answer" | tail -n 1 | grep -qx "[0-9]*\\.[0-9]*" && echo "$answer" | sed \\$d
}}
idle() {{
  servers=$(ask get_server_list) || return; waiting=$(sockets "*[!2]-00000000" | wc -l)
  for server in $servers; do
    clients=$(ask "get_client_list $server") && [ -z "$clients" ] || return
    own=$(ls -l /proc/$server/fd | sed -n "s/.*socket:.\\([0-9]*\\).*/ 0005 03 *\\1\\\\\\\\b/p")
    [ -z "$own" ] || waiting=$((waiting - $(grep -c "$own" /proc/net/unix)))
  done
  [ $waiting -le 0 ] || return
  for name in $(grep -lx -e {launches.SUPERVISOR_NAME} -e {launches.LINGERING_NAME} \\
    /proc/[0-9]*/comm); do
    grep -qxzF "{launches.PIPES_VARIABLE}=$folder" ${{name%comm}}environ || continue
    job=$(cat ${{name%comm}}task/*/children)
    grep -qx {launches.WAITING_NAME} "/proc/${{job%% *}}/comm" || return
  done
}}
daemon=$(sockets "*-00010000"); [ -n "$daemon" ] || {{ echo no daemon in $folder; exit 1; }}
command -v {CONTROL} || {{ echo no {CONTROL} in $PATH; exit 1; }}
pause=$((limit < 10 ? 1 : limit > 300 ? 30 : limit / 10)); quiet=0
(
  trap "" HUP; printf {IDLE_STOP_NAME} >/proc/self/comm
  while sleep $pause; [ "$(sockets "*-00010000")" = "$daemon" ]; do
    if idle; then quiet=$((quiet + pause)); else quiet=0; fi
    [ $quiet -gt $limit ] || continue
    echo quit | {CONTROL}; sleep 1
    [ -z "$(sockets "*-00010000")" ] || continue
    [ $# -gt 0 ] || break
    {{ flock 9; [ -n "$(sockets "*-00010000")" ] ||
      for gpu; do nvidia-smi -i "$gpu" -c DEFAULT; done; }} 9</run
    break
  done
) </dev/null >/dev/null 2>&1 &"""


def start_step(
    context: PlanContext, daemon: MpsDaemon, after_s: int, exclusive: Sequence[Gpu]
) -> Step:
    """The Step that starts the watcher. Only as root can it restore the `exclusive` GPUs."""
    uuids = [gpu.uuid or "" for gpu in exclusive] if daemon.uid == 0 else []
    arguments = (IDLE_STOP_NAME, daemons.folder_of(daemon), str(after_s), *uuids)
    command = Command(("/usr/bin/env", "-i", "/bin/sh", "-c", _SCRIPT, *arguments))
    return Step(daemons.as_owner(context, daemon, command), failure=ErrorCode.IDLE_STOP_FAILED)


def notes(daemon: MpsDaemon, after_s: int, exclusive: Sequence[Gpu]) -> list[Message]:
    """What a Plan that starts the watcher tells the user about it."""
    sentence = N_(
        "A watcher on the server stops the daemon after {time:duration} without a job, "
        "even when gputui is closed. It never ends a job."
    )
    stays = N_("Without root, the watcher leaves the GPUs in exclusive mode.")
    sentences = [sentence, stays] if exclusive and daemon.uid != 0 else [sentence]
    return [Message(text, time=after_s) for text in sentences]


def _watchers(daemon: MpsDaemon) -> list[object]:
    return [stop.process.identity for stop in daemon.idle_stops]


def _is_set_to(daemon: MpsDaemon, after_s: int | None) -> bool:
    return [stop.after_s for stop in daemon.idle_stops] == ([after_s] if after_s else [])


def check(daemon: MpsDaemon, after_s: int | None) -> None:
    """Raises unless the daemon has exactly this idle stop."""
    # Where the daemon's own process is hidden from us, so is its watcher.
    if daemon.pid and not _is_set_to(daemon, after_s):
        raise GputuiError(ErrorCode.IDLE_STOP_UNCHANGED)


def plan(context: PlanContext, daemon: MpsDaemon, after_s: int | None) -> Plan:
    """The Plan that replaces the idle stop of a daemon, or cancels it if `after_s` is None."""
    if after_s and daemon.control_status == "pipes-lost":
        raise GputuiError(ErrorCode.MPS_PIPES_LOST)
    if not after_s and daemon.pid is None:
        raise GputuiError(ErrorCode.IDLE_STOP_UNSEEN)
    if _is_set_to(daemon, after_s):
        raise NothingToDo(Message(N_("The idle stop is already set that way.")))

    def still_runs(now: Sample) -> None:
        # One that someone has set since would be left running beside the new one.
        if _watchers(daemons.as_now(daemon, now)) != _watchers(daemon):
            raise GputuiError(ErrorCode.STATE_CHANGED)

    def is_set(now: Sample) -> None:
        if seen := daemons.find(daemon, now):  # a short one may have done its work by now
            check(seen, after_s)

    end_old = tuple(kill.end_step(context, stop.process) for stop in daemon.idle_stops)
    exclusive = daemons.made_exclusive(context, daemon)
    whom = daemons.whom(context, daemon, exclusive)
    if after_s is None:
        return Plan(CANCEL_IDLE_STOP, context.host, end_old, still_runs, is_set, whom=whom)
    steps = (start_step(context, daemon, after_s, exclusive), *end_old)
    hidden = [Message(_MAY_BE_HIDDEN)] if daemon.pid is None else []
    all_notes = (*notes(daemon, after_s, exclusive), *hidden)
    return Plan(SET_IDLE_STOP, context.host, steps, still_runs, is_set, all_notes, whom=whom)


def _for_finding(context: PlanContext, finding: Finding) -> Plan:
    """The Plan against blocking. It only prevents the next time, so it says what helps now."""
    daemon = daemons.of_finding(finding, context.sample)
    planned = plan(context, daemon, WHEN_IDLE_S)
    action = replace(planned.action, effect=N_("This does not free a job that is waiting."))
    return replace(planned, action=action, notes=(way_out(context.sample, daemon), *planned.notes))


SET_IDLE_STOP = Action(
    "set-idle-stop",
    question=N_("Stop MPS on {host} when it is idle?"),
    summary=N_("This makes an MPS daemon on {host} stop once it has no jobs."),
    effect=N_("Its jobs keep running."),
    verb=N_("Stop when idle"),
    success=N_("MPS on {host} will stop when it is idle."),
    for_finding=_for_finding,
    remedy_id="stop-mps-when-idle",
)
CANCEL_IDLE_STOP = Action(
    "cancel-idle-stop",
    question=N_("Cancel the idle stop on {host}?"),
    summary=N_("This keeps an MPS daemon on {host} from stopping by itself."),
    effect=N_("MPS then stays on until someone stops it."),
    verb=N_("Leave MPS on"),
    success=N_("The idle stop on {host} is cancelled."),
)
