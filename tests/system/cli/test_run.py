"""`gputui run`, through a real sshd and real shells."""

import asyncio
import os

import pytest

from gputui.actions import requests
from gputui.actions.launch import planner, run_folder, script
from gputui.actions.launch.request import LaunchRequest
from gputui.model.errors import GputuiError
from gputui.present import plans
from tests.rig import parts
from tests.rig.gpus import fake_gpu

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
def short_watch(monkeypatch):
    parts.isolation()
    monkeypatch.setattr(script, "WATCH_S", 0.2)


def put(server, name, text, mode=0o755):
    (path := server.home / name).parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(mode)
    server.run("chown -R me /home/me", "root")


def read(server, path):
    return (server.folder / path.lstrip("/")).read_text()


async def plan_of(session, *command, **options):
    request = requests.launch(LaunchRequest(command, **options))
    return (await request.propose(session.executor, "lab9"))[0].plan


async def launch(session, *command, **options):
    plan = await plan_of(session, *command, **options)
    return planner.started(plan, (await session.executor.run(plan, None)).output)


async def exit_status(session, started):
    link, folder = session.fleet.hosts["lab9"].link, os.path.dirname(started.log)
    async with asyncio.timeout(30):
        while (status := await run_folder.read_exit_status(link, folder)) is None:
            pass
    return status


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
            assert read(server, started.log).split("\0")[2:-1] == ["0", "1", "", "bash", "x"]
        put(server, ".bashrc", f"{guard}\nexec false\n")  # as `exec tmux` does with no terminal
        plan = await plan_of(session, "./show", gpus=("0",))
        assert "such as conda, may be missing" in plans.explanation(plan)[0]
        assert planner.started(plan, (await session.executor.run(plan, None)).output).has_ended
