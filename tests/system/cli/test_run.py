"""`gputui run`, through a real sshd and real shells."""

import asyncio
import contextlib
import json
import os
import subprocess
from functools import partial
from pathlib import Path
from unittest import mock

import pytest

from gputui.actions import kill_run, requests
from gputui.actions.launch import planner, run_folder, script, under_mps
from gputui.actions.launch.request import LaunchRequest
from gputui.actions.mps import start
from gputui.doctor.block_reason import BlockReason
from gputui.doctor.free import availability
from gputui.model.errors import ErrorCode, GputuiError
from gputui.present import errors, plans
from tests.rig import mps, parts
from tests.rig.gpus import GIB, bus_id, fake_gpu
from tests.rig.lab import GPUTUI, ROOT, gputui, only_complaint, until, wait_for

HARD_WORDS = (
    "a b",
    "it's",
    '"q"',
    "!x!!",
    "$HOME",
    "*",
    "a\\b\\",
    "x\ny",
    "训练",
    "",
    "`id`;#",
    "-pw",
)
HARD_FOLDER = "a b/it's $x! *\\训练"
SHOW = """#!/bin/sh
printf '%s\\0' "$$" "$PWD" "$CUDA_VISIBLE_DEVICES" "$PYTHONUNBUFFERED" "$FROM_RC" "$OWN" "$@"
"""
# Each is behind the usual guard, prints, leaves the folder, reads stdin and takes another GPU.
STARTUP_FILES = {
    "bash": (
        ".bashrc",
        "case $- in *i*) ;; *) return;; esac\necho hello; cd /tmp; read answer\n"
        "export CUDA_VISIBLE_DEVICES=7 FROM_RC=yes\nconda() { export OWN=$2; }\n",
    ),
    "tcsh": (
        ".tcshrc",
        "if (! $?prompt) exit\necho hello; cd /tmp; set answer = $<\n"
        "setenv CUDA_VISIBLE_DEVICES 7; setenv FROM_RC yes\nalias conda 'setenv OWN \\!:2'\n",
    ),
    "fish": (
        ".config/fish/config.fish",
        "if status is-interactive\necho hello; cd /tmp; read answer\n"
        "set -gx CUDA_VISIBLE_DEVICES 7; set -gx FROM_RC yes\n"
        "function conda; set -gx OWN $argv[2]; end\nend\n",
    ),
}


@pytest.fixture(autouse=True)
def isolated():
    parts.isolation()


def put(server, name, text, mode=0o755):
    (path := server.home / name).parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(mode)
    server.run("chown -R me /home/me", "root")


def read(server, path):
    return (server.folder / path.lstrip("/")).read_text()


async def plan_of(session, *command, **options):
    request = requests.launch(LaunchRequest(command, **options))
    # Only `train` goes on running. The watch of any other command ends with it.
    with mock.patch.object(script, "WATCH_S", 0 if "train" in command[0] else 20):
        return (await request.propose(session.executor, "lab9"))[0].plan


async def launch(session, *command, **options):
    plan = await plan_of(session, *command, **options)
    return planner.started(plan, (await session.executor.run(plan, None)).output)


async def exit_status(session, started):
    folder = os.path.dirname(started.log)
    with contextlib.closing(session.inspect(session.fleet.hosts["lab9"])) as inspector:
        async with asyncio.timeout(30):
            while (status := (await inspector.launch_end(folder)).exit_status) is None:
                pass
    return status


async def eventually(condition):
    """As `until`, with long pauses, for a condition that runs a command on the server."""
    async with asyncio.timeout(30):
        while not (value := condition()):
            await asyncio.sleep(0.4)
    return value


async def refusal(session, *command, **options):
    with pytest.raises(GputuiError) as raised:
        await launch(session, *command, **options)
    return raised.value


@pytest.mark.parametrize("shell", STARTUP_FILES)
async def test_a_command_arrives_as_given_whatever_the_startup_files_do(lab, shell):
    server = lab.add(shell=None if shell == "bash" else shell)
    server.set_gpus([fake_gpu(), fake_gpu()])
    put(server, *STARTUP_FILES[shell])
    put(server, f"{HARD_FOLDER}/lr=1/show", SHOW)
    session, own = lab.session(), " ".join(HARD_WORDS)

    async def shown(*command):
        started = await launch(session, *command, folder=f"~/{HARD_FOLDER}", gpus=("1",))
        assert await exit_status(session, started) == 0, read(server, started.log)
        pid, folder, *variables = read(server, started.log).split("\0")[:-1]
        assert (folder, variables[:3]) == (f"/home/me/{HARD_FOLDER}", ["1", "1", "yes"])
        return int(pid) == started.pid, *variables[3:]

    async with session.fleet:
        assert await shown(f"OWN={own}", "./lr=1/show", *HARD_WORDS) == (True, own, *HARD_WORDS)
        assert await shown("OWN='a b' ./lr=1/show $FROM_RC lr*") == (True, "a b", "yes", "lr=1")
        assert (await shown("conda activate nlp && ./lr=1/show 'a b'"))[1:] == ("nlp", "a b")
        assert (await refusal(session, "true && sh -c 'exit 3'")).details["status"] == 3


# `conda` is no file. It puts ~/env/bin on the PATH, and `conda run` runs a command.
CONDAS = {
    "bash": 'conda() { PATH=~/env/bin:$PATH; ~/conda.sh "$@"; }',
    "tcsh": "alias conda 'setenv PATH ~/env/bin:$PATH && ~/conda.sh'",
    "fish": "function conda; set -gx PATH ~/env/bin $PATH; ~/conda.sh $argv; end",
}


@pytest.mark.parametrize("shell", CONDAS)
async def test_a_line_that_lacks_a_program_gets_one_line_that_names_it(lab, shell):
    server, session = lab.add(shell=None if shell == "bash" else shell), lab.session()
    put(server, STARTUP_FILES[shell][0], CONDAS[shell] + "\n")
    put(server, "conda.sh", '#!/bin/sh\n[ $1 = activate ] || { shift; exec "$@"; }\n')
    put(server, "env/bin/show", SHOW)
    put(server, "sub/notes.txt", "", 0o644)
    cases = {
        "conda activate x && shwo a": "does not find the program shwo from /home/me.",
        "cd sub && ./missing.sh": "the program ./missing.sh from /home/me/sub.",
        "cd sub; ./notes.txt": "./notes.txt is not executable",
        "cd gone && true": "the folder gone does not exist",
        "A=1 nope | cat": "does not find the program nope",
        "env nope >log &": "does not find the program nope",
    }
    async with session.fleet:
        for line, words in cases.items():
            assert words in errors.describe(await refusal(session, line))
        assert await plan_of(session, "cd results && true", after_pid=server.start("train"))
        assert not (server.home / ".local/state").exists()

        error = await refusal(session, "touch made && nope")
        assert "because the program nope was not found" in errors.describe(error)
        assert not any(line.startswith("|") for line in plans.state_after_failure(error))
        assert (await launch(session, "conda activate x && cd sub && show")).has_ended

        started = await launch(session, "OWN=it's!", "conda", "run", "env/bin/show", *HARD_WORDS)
        assert read(server, started.log).split("\0")[5:-1] == ["it's!", *HARD_WORDS]


@pytest.mark.parametrize("start", ["env -i", "setsid"])
async def test_jobs_that_a_script_leaves_in_the_background_keep_its_claim(lab, start, monkeypatch):
    server, session = lab.add(), lab.session()
    put(server, "sweep", f"#!/bin/sh\n{start} $(command -v train) &\necho $! >/tmp/left\n")

    async def standing():
        sample = await session.fleet.fresh_sample("lab9")
        return availability.classify(sample.gpus[0], sample)

    async with session.fleet:
        assert await exit_status(session, await launch(session, "./sweep")) == 0
        assert await standing() is BlockReason.CLAIMED
        assert "too few GPUs are free" in errors.describe(await refusal(session, "true"))
        assert await plan_of(session, "true", gpus=("0",))
        server.set_figures([fake_gpu(used=GIB, compute=[(int(server.run("cat /tmp/left")), GIB)])])
        assert await standing() == "shared"
        server.set_figures([fake_gpu()])
        server.run("kill $(cat /tmp/left)")
        await eventually(lambda: "gputui-claim" not in server.process_names())

        monkeypatch.setattr(script, "LINGER_S", -1)  # any process is too old for that
        assert await exit_status(session, await launch(session, "./sweep")) == 0
        assert (await standing(), "train" in server.process_names()) == ("empty", True)


@pytest.mark.parametrize("start", ["env -i", pytest.param("setsid", marks=pytest.mark.thorough)])
async def test_after_and_kill_cover_the_jobs_that_a_script_has_left_behind(lab, start, monkeypatch):
    server, session = lab.add(), lab.session()
    server.set_gpus([fake_gpu(), fake_gpu()])
    jobs = "$t & echo $! >/tmp/first; wait; $t & echo $! >/tmp/second; wait"
    put(server, "sweep", f"#!/bin/sh\n{start} /bin/sh -c \"t=$(command -v train); \"'{jobs}' &\n")

    async def comes_to_its_gpu(name):
        pid = int(await eventually(lambda: server.run(f"cat /tmp/{name} 2>/dev/null; true")))
        server.set_figures([fake_gpu(), fake_gpu(used=GIB, compute=[(pid, GIB)])])
        await until(lambda: f"its background job, pid {pid}" in read(server, later.log))
        assert "starting" not in read(server, later.log)
        return pid

    async with session.fleet:
        sweep = await launch(session, "./sweep", gpus=("1",))
        later = await launch(session, "echo", "its turn", after_pid=sweep.pid)
        assert (sweep.has_ended, later.devices, later.after_pid) == (True, "1", sweep.pid)
        server.run(f"kill {await comes_to_its_gpu('first')}")
        second = await comes_to_its_gpu("second")
        plan = await requests.plan_ending(session.executor, "lab9", sweep.pid)
        assert [process.pid == second for process in plan.ends] == [False, True]
        await session.executor.run(plan, None)
        assert "train" not in server.process_names()
        server.set_figures([fake_gpu(), fake_gpu()])
        assert await exit_status(session, later) == 0
        error = await refusal(session, "true", after_pid=sweep.pid)
        assert f"has the pid {sweep.pid}" in errors.describe(error)

        sweep = await launch(session, "./sweep", gpus=("1",))
        monkeypatch.setattr(script, "LINGER_S", -1)  # as a forgotten TensorBoard, it has no GPU
        assert await exit_status(session, await launch(session, "true", after_pid=sweep.pid)) == 0


async def test_kill_ends_what_a_living_launch_has_detached_but_no_daemon_or_pane(lab):
    server, session = lab.add(), lab.session()
    lines = "(setsid train &)\n(TMUX=x setsid sleep 600 &)\n"
    lines += "(setsid tail -f /dev/null >/dev/null &)\nexec train"
    put(server, "train-all", f"#!/bin/sh\n{lines}\n")
    async with session.fleet:
        started = await launch(session, "./train-all")
        await eventually(
            lambda: server.run("cat /proc/[0-9]*/comm 2>&1; true").count("train\n") == 2
        )
        await eventually(lambda: {"sleep", "tail"} <= {*server.process_names()})
        plan = await requests.plan_ending(session.executor, "lab9", started.pid)
        await session.executor.run(plan, None)
    assert {"train", "sleep", "tail"} & {*server.process_names()} == {"sleep", "tail"}


async def test_kill_spares_a_later_login_that_has_had_the_launchs_pid(lab):
    server, session = lab.add(), lab.session()
    async with session.fleet:
        ended = await launch(session, "true")
        login = server.run(
            "sleep 0.1; setsid -w sh -c 'echo $$; sleep 600 >/tmp/out 2>&1 &'"
        ).strip()
        info = os.path.dirname(ended.log) + "/info"
        server.run(f"sed -i s/^pid=.*/pid={login}/ {info}")  # as if the pids had wrapped
        with pytest.raises(GputuiError) as raised:
            await requests.plan_ending(session.executor, "lab9", int(login))
    assert raised.value.code is ErrorCode.NO_SUCH_JOB


async def test_after_does_not_wait_for_an_mps_server_that_a_script_has_left(lab, monkeypatch):
    server, session = lab.add(), lab.session()
    server.run("cp /bin/sleep /tmp/nvidia-cuda-mps-server")
    put(
        server,
        "train-all",
        "#!/bin/sh\n/tmp/nvidia-cuda-mps-server 600 &\necho $! >/tmp/left\ntrain",
    )
    monkeypatch.setattr(script, "LINGER_S", -1)
    async with session.fleet:
        first = await launch(session, "./train-all")
        later = await launch(session, "true", after_pid=first.pid)
        await eventually(lambda: "train" in server.process_names())
        server.set_figures([fake_gpu(used=GIB, compute=[(int(server.run("cat /tmp/left")), GIB)])])
        server.run(f"kill {first.pid}")
        assert await exit_status(session, later) == 0


@pytest.mark.parametrize("shell", [*STARTUP_FILES, "sh"])
async def test_a_pipe_does_not_hide_a_failure_and_changes_nothing_that_runs(lab, shell):
    server = lab.add(shell=shell if shell in ("tcsh", "fish") else None)
    if shell == "sh":
        server.run("sed -i 's|:/bin/bash$|:/bin/dash|' /etc/passwd", "root")
    async with (session := lab.session()).fleet:
        error = await refusal(session, "touch made && nope | tee log")
        assert "because the program nope was not found" in errors.describe(error)
        if shell != "sh":
            error = await refusal(session, "sh -c 'echo x; exit 3' | grep x | tee log")
            assert error.details["status"] == 3
        if shell != "tcsh":  # there a pipeline fails with any of its commands
            line = "false | tee log && touch went-on && yes | head -n 1 # a remark"
            assert (await launch(session, line)).has_ended
            assert (server.home / "went-on").exists()
            line = "echo 'x: not found' | grep y | xargs echo 'y: not found'"
            assert (await launch(session, line)).has_ended


async def test_a_startup_file_may_run_another_shell_or_fail(lab):
    server = lab.add(shell="fish")
    fish = server.run("sed -n 's/^me:.*://p' /etc/passwd").strip()
    server.run("sed -i 's|:[^:]*fish$|:/bin/bash|' /etc/passwd", "root")
    put(server, *STARTUP_FILES["fish"])
    put(server, "show", SHOW)
    guard, session = "case $- in *i*) ;; *) return;; esac", lab.session()
    async with session.fleet:
        put(server, ".bashrc", f"{guard}\nexport OWN=bash; exec {fish}\n")
        for command in (("./show", "x"), ("true; and ./show x",)):
            started = await launch(session, *command, gpus=("0",))
            assert await exit_status(session, started) == 0
            assert read(server, started.log).split("\0")[2:-1] == ["0", "1", "yes", "bash", "x"]
        put(server, ".bashrc", f"{guard}\n{fish}\n")
        assert await exit_status(session, started := await launch(session, "./show", "once")) == 0
        assert read(server, started.log).count("once") == 1
        put(server, ".bashrc", f"{guard}\nexec false\n")  # as `exec tmux` does with no terminal
        plan = await plan_of(session, "./show", gpus=("0",))
        assert "such as conda, may be missing" in plans.consequences(plan)
        assert planner.started(plan, (await session.executor.run(plan, None)).output).has_ended


def test_racing_runs_get_a_gpu_each_and_outlive_their_clients(lab):
    lab.add("full").set_gpus([fake_gpu(used=44 * GIB)])
    (server := lab.add()).set_gpus([fake_gpu(), fake_gpu()])
    put(server, ".profile", "umask 27\n")
    words = ("run", "full", "lab9", "-F", lab.config, "--json", "--yes", "--")
    command = ("HF_TOKEN=it's a secret", "train", "--password", "it's another")
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    clients = [subprocess.Popen([*GPUTUI, *words, *command], cwd=ROOT, **output) for _ in range(3)]
    answers = sorted((client.communicate(), client.returncode) for client in clients)
    ((_, refused), status), *winners = answers
    assert status == 1
    assert "lab9: GPU 0,1: claimed by a starting or waiting job" in refused.splitlines()[-1]
    started = [json.loads(stdout) for (stdout, _), _ in winners]
    for (_, said), _ in winners:
        assert said.startswith("This starts your command on lab9. It concerns only you.\nThe job")
        assert "setsid" not in said
    assert sorted((job["host"], job["devices"]) for job in started) == [
        ("lab9", "0"),
        ("lab9", "1"),
    ]
    listed = lab.gputui("jobs", "lab9").stdout
    assert ("train --password" in listed, "another" in listed) == (True, False)
    server.listener.stop()

    pid, log = started[0]["pid"], started[0]["log"]
    assert server.run(f"cat /proc/{pid}/cmdline") == "train\0--password\0it's another\0"
    variables = server.run(f"cat /proc/{pid}/environ").split("\0")
    assert "HF_TOKEN=it's a secret" in variables
    assert "LC_ALL=C" not in variables
    assert "Umask:\t0027" in server.run(f"cat /proc/{pid}/status")
    assert "a secret" not in server.run("cat /proc/[0-9]*/cmdline 2>&1; true", "other")
    audit = Path(os.environ["GPUTUI_STATE_DIR"], "audit.jsonl").read_text()
    assert ("train --password" in audit, "secret" in audit, "another" in audit) == (
        True,
        False,
        False,
    )

    server.run(f"kill -HUP {pid}; sleep 0.2; kill -INT {pid}")  # it ignores only the first
    folder = server.folder / os.path.dirname(log).lstrip("/")
    wait_for(lambda: (folder / "status").exists() and (folder / "status").read_text())
    assert (folder / "status").read_text() == "130\n"
    modes = {path.name: path.stat().st_mode & 0o777 for path in (folder, *folder.iterdir())}
    assert modes == {folder.name: 0o700, "info": 0o600, "log": 0o600, "status": 0o600}


async def test_what_cannot_work_is_refused_in_one_line_and_leaves_nothing(lab):
    server = lab.add(mps=True)
    put(server, "notes.txt", "", 0o644)
    awaited, session = server.start("train"), lab.session()
    server.start("train", before="sleep 0 & echo $! >/tmp/zombie")
    zombie = int(server.run("cat /tmp/zombie"))
    cases = [
        ("the folder ~/gone does not exist", "train", {"folder": "~/gone", "after_pid": awaited}),
        ("the folder notes.txt does not exist", "train", {"folder": "notes.txt"}),
        ("does not find the program trian", "trian", {"after_pid": awaited}),
        ("does not find the program cd", "cd /tmp", {}),
        ("./notes.txt is not executable", "./notes.txt", {}),
        ("has the pid 99999", "train", {"after_pid": 99999}),
        (f"has the pid {zombie}", "train", {"after_pid": zombie}),
    ]
    async with session.fleet:
        for words, command, options in cases:
            assert words in errors.describe(await refusal(session, command, mps=True, **options))
    put(server, ".profile", "mkdir ~/.local\n")
    async with (guarded := lab.session(everywhere=True)).fleet:
        assert "read-only" in errors.describe(await refusal(guarded, "train", mps=True))
    assert not mps.is_running(server)
    assert not (server.home / ".local").exists()


def test_a_gpu_that_my_own_job_uses_is_not_free(lab):
    server = lab.add()
    server.set_gpus([fake_gpu(used=GIB, compute=[(server.start("train"), GIB)])])
    result = gputui("run", "lab9", "-F", lab.config, "--json", "--yes", "--", "train")
    assert "GPU 0: usable if shared. To share a GPU, give --gpus" in only_complaint(result)
    assert (result.stdout, (server.home / ".local").exists()) == ("", False)


async def test_the_plan_finds_a_folder_under_the_local_home_and_warns_of_logind(lab):
    server, session = lab.add(), lab.session()
    put(server, "code/notes.txt", "")
    server.run("mkdir -p /etc/systemd; mount -t tmpfs none /etc/systemd", "root")

    async def explanation(setting):
        server.run(f"printf '[Login]\\n{setting}\\n' >/etc/systemd/logind.conf", "root")
        plan = await plan_of(session, "train", folder=str(Path.home() / "code"))
        return plans.consequences(plan)

    async with session.fleet:
        assert (await explanation("#KillUserProcesses=yes")).endswith(" in /home/me/code.")
        assert "when you log out" in await explanation("KillUserProcesses=yes")


async def test_a_start_that_fails_at_once_shows_why_and_stops_the_daemon_it_started(lab):
    server, session = lab.add(mps=True), lab.session()
    async with session.fleet:
        crash = "print('1%\\r2%'); import no_such_module"
        error = await refusal(session, "python3", "-c", crash, mps=True)
        assert "ended at once, with exit status 1" in errors.describe(error)
        lines = plans.state_after_failure(error)
        assert lines[0] == "| 2%"
        assert "| ModuleNotFoundError: No module named 'no_such_module'" in lines
        await eventually(lambda: not mps.is_running(server))
        assert (await refusal(session, "sh", "-c", "kill -KILL $$")).details["status"] == 137
        assert (await launch(session, "true")).has_ended


async def test_after_waits_with_no_client_for_the_job_and_then_for_whoever_took_its_gpu(lab):
    server, session = lab.add(), lab.session()
    put(server, "show", SHOW + "exec train\n")
    # Its parent never reaps it, so it ends as a zombie.
    server.start("sleep 600", before="train & echo $! >/tmp/first")
    first, neighbour = int(server.run("cat /tmp/first")), server.start("train", "other")
    server.set_gpus([fake_gpu(), fake_gpu(used=44 * GIB, compute=[(first, GIB), (neighbour, GIB)])])
    async with session.fleet:
        cancelled = await launch(session, "SEED=1", "./show", after_pid=first)
        started = await launch(session, "./show", "x y", after_pid=cancelled.pid)
        sample = await session.fleet.fresh_sample("lab9")
        listed = [(each.process.command, each.after_pid, each.devices) for each in sample.launches]
        assert listed == [
            ("SEED=1 ./show", first, ("GPU-00000001",)),
            ("./show 'x y'", cancelled.pid, ("GPU-00000001",)),
        ]
        context = session.executor.context("lab9", sample)
        await session.executor.run(kill_run.plan_for_pid(context, cancelled.pid), None)
        assert await exit_status(session, cancelled) == 143
        assert "the command was not started" in read(server, cancelled.log)
    server.listener.stop()
    server.run("sleep 1.5")
    assert "starting" not in read(server, started.log)

    taker = server.start("train", "other")
    server.set_figures([fake_gpu(), fake_gpu(compute=[(neighbour, GIB), (taker, GIB)])])
    server.run(f"kill {first}")
    await until(
        lambda: f"another user has taken the GPU (pid {taker})" in read(server, started.log)
    )
    assert "starting" not in read(server, started.log)
    server.set_figures([fake_gpu(), fake_gpu(compute=[(neighbour, GIB)])])
    await until(lambda: "x y" in read(server, started.log))
    shown = read(server, started.log).rpartition("starting\n")[2].split("\0")
    assert shown[:3] == [str(started.pid), "/home/me", "1"]


async def test_a_daemon_stops_while_a_job_waits_and_then_stays_for_it(lab, monkeypatch):
    monkeypatch.setattr(under_mps, "IDLE_STOP_S", 3)
    server, session = lab.add(mps=True), lab.session()
    server.set_gpus([fake_gpu(), fake_gpu()])
    prepares = server.start("train")
    async with session.fleet:
        first = await launch(session, "train", gpus=("1",), mps=True)
        second = await launch(session, "train", gpus=("1",), mps=True, after_pid=prepares)
        sample = await session.fleet.fresh_sample("lab9")
        assert [stop.after_s for stop in sample.my_daemon.idle_stops] == [3]
        assert [run.process.pid for run in sample.runs] == [first.pid]
    server.run(f"kill {first.pid}")
    await eventually(lambda: not mps.is_running(server))
    server.run(f"kill {prepares}")
    await eventually(lambda: server.run(f"cat /proc/{second.pid}/comm") == "train\n")
    variables = server.run(f"cat /proc/{second.pid}/environ").split("\0")
    assert {"CUDA_VISIBLE_DEVICES=1", f"CUDA_MPS_PIPE_DIRECTORY={mps.PRIVATE}/pipe"} <= {*variables}
    server.run("sleep 6")  # longer than the idle time, and the job has not reached the daemon
    assert mps.is_running(server)
    server.run(f"kill {second.pid}")
    await eventually(lambda: not mps.is_running(server))


async def test_a_job_that_wakes_to_a_daemon_with_a_list_of_gpus_gets_its_uuid(lab):
    server, session = lab.add(mps=True), lab.session()
    server.set_gpus([fake_gpu(), fake_gpu()])
    prepares = server.start("train")
    async with session.fleet:
        show = "printenv", "CUDA_VISIBLE_DEVICES"
        started = await launch(session, *show, gpus=("1",), mps=True, after_pid=prepares)
        assert started.devices == "1"
        only_one = requests.from_planner(
            partial(start.plan, options=start.StartOptions(gpus=("1",)))
        )
        await session.executor.run((await only_one.propose(session.executor, "lab9"))[0].plan, None)
        server.run(f"kill {prepares}")
        assert await exit_status(session, started) == 0
    assert read(server, started.log).endswith(" starting\nGPU-00000001\n")


async def test_a_launch_is_seen_while_the_disk_of_its_folder_hangs(lab):
    server, session = lab.add(python=parts.python36()), lab.session()
    async with session.fleet:
        started = await launch(session, "train", after_pid=server.start("train"))
        unmount = server.hang("/home/me/.local")
        again = lab.fleet()
        async with again:
            (listed,) = (await again.fresh_sample("lab9")).launches
        assert (listed.process.pid, run_folder.log_path(listed.folder)) == (
            started.pid,
            started.log,
        )
        unmount()


async def test_it_needs_no_python_and_other_users_see_the_claim(lab):
    server, session = lab.add(python=False), lab.session()
    server.replay_smi(
        f'<nvidia_smi_log><gpu id="{bus_id(0)}"><uuid>GPU-a</uuid><processes/><fb_memory_usage>'
        "<total>900 MiB</total><used>0 MiB</used></fb_memory_usage>"
        "<utilization><gpu_util>0 %</gpu_util></utilization></gpu></nvidia_smi_log>"
    )
    server.install("nvidia-smi", 'case "$*" in *compute*) echo [N/A];; *) cat /run/rig/smi;; esac')
    prepares = server.start("train")
    async with session.fleet:
        started = await launch(session, "printf", "two\nlines", after_pid=prepares)
        (mine,) = (sample := await session.fleet.fresh_sample("lab9")).launches
        assert (mine.process.pid, mine.process.command) == (started.pid, "printf 'two\nlines'")
        assert availability.classify(sample.gpus[0], sample) is BlockReason.CLAIMED
        theirs = json.loads(lab.gputui("status", "other@lab9", "--json").stdout)
        assert theirs["hosts"][0]["gpus"][0]["obstacle"] == "claimed"
        server.run(f"kill {prepares}")
        assert await exit_status(session, started) == 0
        assert read(server, started.log).endswith("two\nlines")
        sample = await session.fleet.fresh_sample("lab9")
        assert availability.is_free(sample.gpus[0], sample)


@pytest.mark.parametrize("shell", STARTUP_FILES)
async def test_a_shell_line_is_one_run_that_kill_ends_whole(lab, shell):
    server, session = lab.add(shell=None if shell == "bash" else shell), lab.session()
    line = "cd /tmp && train; touch /tmp/went-on"
    async with session.fleet:
        started = await launch(session, line)
        job = await eventually(
            lambda: server.run("grep -lsx train /proc/[0-9]*/comm | cut -d/ -f3")
        )
        server.set_figures([fake_gpu(used=GIB, compute=[(int(job), GIB)])])
        (run,) = (sample := await session.fleet.fresh_sample("lab9")).runs
        assert (run.process.pid, run.process.command) == (started.pid, line)
        assert [member.pid for member in run.members] == [int(job)]
        assert availability.classify(sample.gpus[0], sample) == "shared"
        plan = kill_run.plan_for_pid(session.executor.context("lab9", sample), started.pid)
        await session.executor.run(plan, None)
        assert await exit_status(session, started) == 143
    assert "train" not in server.process_names()
    assert "went-on" not in server.run("ls /tmp")
