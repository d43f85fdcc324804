"""Plans for a private MPS daemon: no root, and other users' jobs never reach it."""

import shlex

from gputui.actions.plan import Intent, Plan, Step
from gputui.model.mps import MpsDaemon
from gputui.model.problem import Cause, Problem
from gputui.model.sample import Sample
from gputui.probe.mps import CONTROL, PIPE_VARIABLE, SERVER
from gputui.ssh.shell import Command

# The daemon finds its server on its own PATH. Debian keeps it here, off a user's PATH; the start
# would look fine, and then every job would fail.
_SERVER_PATH = "/usr/sbin"
_TIMED_OUT = 124


def private_folder(uid: int) -> str:
    # Not home, which hosts may share; not /run/user, which goes at logout. Always the same,
    # so that the export line can live in a job script.
    return f"/tmp/gputui-mps-{uid}"


def _export_line(pipe_dir: str) -> str:
    return f"export {PIPE_VARIABLE}={shlex.quote(pipe_dir)}"


def my_daemon(sample: Sample) -> MpsDaemon | None:
    """My private daemon: the one that gputui started, or else one started by hand."""
    uid = sample.machine.uid
    mine = [d for d in sample.mps or () if d.uid == uid and d.shared is False and d.pid]
    ours = [d for d in mine if uid is not None and d.pipe_dir == f"{private_folder(uid)}/pipe"]
    return next(iter(ours or mine), None)


def plan_start(host: str, sample: Sample) -> Plan:
    if sample.machine.uid is None or sample.mps is None:
        raise Problem(Cause.MPS_UNKNOWN)
    folder = private_folder(sample.machine.uid)
    pipe_dir, log_dir = f"{folder}/pipe", f"{folder}/log"

    def still_off(now: Sample) -> Problem | None:
        return Problem(Cause.STATE_CHANGED) if my_daemon(now) else None

    def is_up(now: Sample) -> Problem | None:
        return None if my_daemon(now) else Problem(Cause.MPS_DID_NOT_START, log_dir=log_dir)

    find_server = Command(("command", "-v", SERVER), extra_path=_SERVER_PATH)
    # A CUDA_VISIBLE_DEVICES in the user's .bashrc would confine every job to those cards.
    start = Command(
        ("env", "-u", "CUDA_VISIBLE_DEVICES", CONTROL, "-d"),
        env=((PIPE_VARIABLE, pipe_dir), ("CUDA_MPS_LOG_DIRECTORY", log_dir)),
        extra_path=_SERVER_PATH,
    )
    steps = (
        Step(find_server, failure=Cause.MPS_NOT_INSTALLED),
        Step(Command(("mkdir", "-p", "-m", "700", folder))),
        # Anyone can make that name in /tmp first.
        Step(
            Command(("test", "!", "-L", folder, "-a", "-O", folder)),
            failure=Cause.MPS_FOLDER_UNSAFE,
        ),
        Step(Command(("chmod", "700", folder))),
        Step(Command(("mkdir", "-p", pipe_dir, log_dir))),
        Step(start),
    )
    return Plan(Intent.START_MPS, host, steps, still_off, is_up, _export_line(pipe_dir))


def plan_stop(host: str, daemon: MpsDaemon) -> Plan:
    """Raises a Problem rather than disturb a job."""
    assert daemon.pipe_dir
    # Once begun, `quit` turns new jobs away and cannot be taken back, so it must find none.
    command = Command(
        ("timeout", "10", CONTROL), env=((PIPE_VARIABLE, daemon.pipe_dir),), stdin_line="quit"
    )

    def find(now: Sample) -> MpsDaemon | None:
        same = (
            d for d in now.mps or () if (d.pid, d.start_ticks) == (daemon.pid, daemon.start_ticks)
        )
        return next(same, None)

    def in_use(seen: MpsDaemon) -> Problem | None:
        if seen.known_jobs:
            return Problem(Cause.MPS_IN_USE, pids=", ".join(map(str, seen.known_jobs)))
        if any(server.clients is None for server in seen.servers):
            return Problem(Cause.MPS_CLIENTS_UNKNOWN, command=command.shell_line())
        return None

    def still_idle(now: Sample) -> Problem | None:
        return in_use(seen) if (seen := find(now)) else Problem(Cause.STATE_CHANGED)

    def is_gone(now: Sample) -> Problem | None:
        gone = now.mps is not None and not find(now)
        return None if gone else Problem(Cause.MPS_DID_NOT_STOP, pid=daemon.pid)

    if problem := in_use(daemon):
        raise problem
    # A successful quit exits with 0 or 1 as it pleases; only the fresh look decides.
    step = Step(command, ok_statuses=(0, 1, _TIMED_OUT), retry_on="Cannot send command")
    return Plan(Intent.STOP_MPS, host, (step,), still_idle, is_gone)


def plan_toggle(host: str, sample: Sample) -> Plan:
    return plan_stop(host, daemon) if (daemon := my_daemon(sample)) else plan_start(host, sample)


def my_export_line(sample: Sample) -> str | None:
    daemon = my_daemon(sample)
    return _export_line(daemon.pipe_dir) if daemon and daemon.pipe_dir else None
