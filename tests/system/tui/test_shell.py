"""The shell that `s` opens."""

import json
import signal
import subprocess

import pytest

from gputui.actions.read_only import ReadOnly
from gputui.session.shell_command import ssh_arguments
from gputui.ssh.config.target import SshOptions, parse_target
from tests.rig.gpus import fake_gpu
from tests.rig.screen import demo_app, lab_app, running
from tests.rig.terminal import Terminal

DOWN = "\x1b[B"
WITH_TERMINALS = (
    "mkdir -p /dev/pts && mount -n -t devpts -o newinstance,ptmxmode=666 none /dev/pts"
    " && ln -sf pts/ptmx /dev/ptmx"
)
ODD_FOLDER = '/tmp/it\'s a \\\\ $HOME `id` !! "mps" *'


def test_the_shell_has_the_gpu_and_my_daemon_and_the_app_comes_back(isolated_lab):
    lab = isolated_lab
    server = lab.add(mps=True, shell="tcsh")
    server.run(WITH_TERMINALS, "root")
    server.set_gpus([fake_gpu(), fake_gpu(utilization=23)])
    lab.change("mps", "lab9", "start")
    (host,) = json.loads(lab.gputui("status", "lab9", "--json").stdout)["hosts"]
    with Terminal("lab9", "-F", lab.config) as terminal:
        terminal.expect("23%")
        terminal.expect("MPS on")
        terminal.type(f"{DOWN}{DOWN}s")
        terminal.expect("A shell on lab9")
        terminal.type('echo "<${CUDA_VISIBLE_DEVICES}|${CUDA_MPS_PIPE_DIRECTORY}>"\r')
        terminal.expect(f"<{host['gpus'][1]['uuid']}|{host['mps'][0]['pipe_dir']}>")
        server.set_gpus([fake_gpu(), fake_gpu(utilization=61)])
        terminal.type("exit\r")
        terminal.expect("61%")
        terminal.type("q")
        assert terminal.finish() == 0


def test_the_files_pane_opens_a_shell_in_its_folder(isolated_lab):
    server = isolated_lab.add(shell="tcsh")
    server.run(WITH_TERMINALS, "root")
    (folder := server.home / "0 it's $HOME !!").mkdir()
    (folder / "inside").write_text("found here")
    with Terminal("lab9", "-F", isolated_lab.config) as terminal:
        terminal.expect("Files")
        terminal.type("5")
        terminal.expect("0 it's")
        terminal.type("\r")
        terminal.expect("inside")
        terminal.type("s")
        terminal.expect("A shell on lab9")
        terminal.type("cat inside\r")
        terminal.expect("found here")


@pytest.mark.parametrize("shell", [None, "tcsh", "fish"])
def test_any_login_shell_gets_a_folder_s_name_as_it_is(lab, shell):
    server = lab.add(shell=shell, key=False)
    target = parse_target(f"{server.user}@127.0.0.1:{server.listener.port}")
    options = SshOptions(str(lab.config), (str(lab.key),), ("BatchMode=yes",))
    command = ["ssh", *ssh_arguments(target, options, {"FOLDER": ODD_FOLDER})]
    result = subprocess.run(command, input="env\n", capture_output=True, text=True, timeout=60)
    assert f"FOLDER={ODD_FOLDER}" in result.stdout.splitlines(), result.stderr


def test_the_shell_takes_the_same_way_and_a_failure_stays_to_be_read(lab):
    lab.add("lab9")
    gate = lab.add("gate", known=False)
    lab.config.write_text(lab.config.read_text() + "StrictHostKeyChecking yes\n", "utf-16")
    with Terminal("lab9", "-J", "gate", "-F", lab.config) as terminal:
        terminal.expect("1 down")
        terminal.type("s")
        terminal.expect("Host key verification failed")
        terminal.expect("Press Enter")
        terminal.process.send_signal(signal.SIGINT)  # Ctrl+C belongs to the shell
        terminal.type("\r")
        terminal.expect("\x1b[?1049h", times=2)
        terminal.type("q")
        assert terminal.finish() == 0
    assert gate.listener.connections == 2


async def test_with_no_ssh_program_it_says_what_to_do(lab, tmp_path, monkeypatch):
    lab.add().set_gpus([fake_gpu(utilization=23)])
    async with running(lab_app(lab)) as screen:
        await screen.shows("23%")
        with monkeypatch.context() as patch:
            patch.setenv("PATH", str(tmp_path))
            await screen.press("down", "s")
            await screen.shows("A shell needs the ssh program")
        await screen.shows("export CUDA_VISIBLE_DEVICES=GPU-")


async def test_a_read_only_host_has_no_shell_and_nor_has_the_demo():
    async with running(demo_app(read_only=ReadOnly(hosts=["lab9"]))) as screen:
        await screen.press("s")
        await screen.shows("--read-only")
        await screen.press("escape", "end", "s")
        await screen.shows("Simulated hosts have no shell")
