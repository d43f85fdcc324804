"""The log screen follows a tmux pane, a launcher's output and a log that a job has opened."""

import shlex

from gputui.tui.panes.jobs.log_screen import LogScreen
from tests.rig import runs
from tests.rig.screen import lab_app, running

# The rank's output reaches the log only through its launcher, as under mpirun.
LAUNCHER = """import subprocess
script = "exec 3>own.log; echo own line >&3; echo $$ >rank.pid; echo from rank; exec train"
for line in subprocess.Popen(["sh", "-c", script], stdout=-1, stderr=-2).stdout:
    print("relayed", line.decode(), flush=True)"""


async def test_each_output_of_a_run_is_followed(isolated_lab):
    server = isolated_lab.add(tmux=True)
    job = "echo $$ >a.pid; echo 第一 [/x]; read _; echo Traceback"
    pane = runs.new_pane(server, f"sh -c {shlex.quote(job)}; exec sh")
    (server.home / "mpirun").write_text(LAUNCHER)
    server.start("python3 mpirun >all.log 2>&1")
    in_pane, rank = runs.pid_of(server, "a"), runs.pid_of(server, "rank")
    runs.put_on_gpus(server, [in_pane, rank])
    app = lab_app(isolated_lab)
    async with running(app, (100, 24)) as screen:
        await runs.until_runs(app.fleet, lambda listed: len(listed) == 2)
        jobs = {job.pid: job for job in app.fleet.states["lab9"].sample.jobs}

        await app.push_screen(LogScreen(app.session, "lab9", jobs[in_pane]))
        await screen.shows(f"tmux pane {pane}")
        await screen.shows("[/x]")
        runs.tmux(server, "send-keys", "-t", pane, "Enter")
        await screen.shows("The job has ended.")
        await screen.shows("Traceback")
        await screen.press("escape")

        await app.push_screen(LogScreen(app.session, "lab9", jobs[rank]))
        await screen.shows("relayed from rank")
        await screen.shows("Next output (tab)")
        await screen.press("tab")
        await screen.shows("/home/me/own.log")
        await screen.shows("own line")
