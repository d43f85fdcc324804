"""What runs over the system's ssh, and what is left of it afterwards."""

import asyncio
import os
import re
import socket
import subprocess
from pathlib import Path

import pytest

from gputui.model.errors import ErrorCode, GputuiError
from gputui.session.shell_command import ssh_arguments
from gputui.ssh.auth import timeouts
from gputui.ssh.command import Command, Secret
from gputui.ssh.config.target import SshOptions, SshTarget
from gputui.ssh.system import login
from tests.rig import direct
from tests.rig.files import Trip, tree, write
from tests.rig.lab import GPUTUI, ROOT, until, wait_for
from tests.rig.listener import family
from tests.rig.logins import CODES, User, accepted, add_with_pam, add_with_password, configure
from tests.rig.other_servers import NoShell, Proftpd
from tests.rig.screen import lab_app, running
from tests.rig.server import public_key
from tests.rig.sudoers import PASSWORD
from tests.rig.terminal import Terminal

HELLO = Command(("echo", "hi"))


@pytest.mark.usefixtures("either_way")
async def test_what_the_config_asks_of_a_shell_stays_out_of_our_sessions(lab, links, agent):
    server, ran = lab.add(), lab.folder / "ran"
    agent(lab.key)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        lines = [
            *("RemoteCommand exit 7", "RequestTTY force", "SessionType none", "StdinNull yes"),
            *("PermitLocalCommand yes", f"LocalCommand touch {ran}", "ForwardAgent yes"),
            *(f"LocalForward 127.0.0.1:{taken.getsockname()[1]} h:1", "ExitOnForwardFailure yes"),
            *("ControlMaster auto", f"ControlPath {ran}", "ControlPersist 5m", "LogLevel QUIET"),
            "ForkAfterAuthentication yes",
        ]
        configure(lab, "\n".join(lines))
        result = await links().run(Command(("sh", "-c", 'echo "[$SSH_AUTH_SOCK$SSH_TTY]"')))
    assert (result.output, ran.exists(), accepted(server)) == ("[]\n", False, 1)


@pytest.mark.usefixtures("either_way")
async def test_sudo_gets_its_password(lab, links):
    async def ask():
        return Secret(PASSWORD)

    lab.add(sudo="password")
    assert (await links().run(Command(("id", "-u"), sudo=True), ask)).output == "0\n"


@pytest.mark.usefixtures("by_ssh")
def test_a_plan_needs_one_login(lab):
    server = lab.add_managed()
    assert "off" in lab.change("persistence", "lab9", "off").stderr
    assert server.logins("OpenSSH") == accepted(server) == 1


@pytest.mark.usefixtures("either_way")
async def test_a_lost_connection_is_noticed_and_replaced(lab, links):
    server, link = lab.add(), links()
    command = asyncio.create_task(link.run(Command(("sh", "-c", ': >"$HOME/began"; sleep 9'))))
    await until((server.home / "began").exists)
    server.listener.cut()
    with pytest.raises(GputuiError) as raised:
        await command
    assert raised.value.code is ErrorCode.CONNECTION_LOST
    await until(lambda: link.login.is_closed)
    assert (await link.run(HELLO)).output == "hi\n"


@pytest.mark.usefixtures("either_way")
async def test_a_second_login_is_made_if_the_first_has_no_room(lab, links):
    server, link = lab.add(sshd=["MaxSessions 1"], python=False), links()
    (server.folder / "bin/base64").unlink()  # so bash cannot be a carrier either
    await link.open_sh()
    assert [(await link.run(HELLO)).output for _ in range(2)] == ["hi\n"] * 2
    server.listener.cut(slice(1, None))
    await until(lambda: not server.listener.pids("sshd", slice(1, None)))
    logins = 3 if login.CAN_SHARE else 4
    assert ((await link.run(HELLO)).output, server.listener.connections) == ("hi\n", logins)


@pytest.mark.usefixtures("either_way")
async def test_a_connection_that_falls_silent_is_replaced(lab, links, monkeypatch):
    server, link = lab.add(), links()
    await link.warm_up()
    server.listener.freeze()
    with monkeypatch.context() as patch, pytest.raises(GputuiError):
        patch.setattr(timeouts, "KEEPALIVE_S", 0.1)
        await link.run(HELLO)
    assert ((await link.run(HELLO)).output, server.listener.connections) == ("hi\n", 2)


@pytest.mark.usefixtures("by_ssh")
async def test_the_app_asks_for_the_code_and_lists_files_on_the_same_login(lab):
    server = add_with_pam(lab, ["code"])
    write(server.home / "model.pt")
    async with running(lab_app(lab)) as screen:
        await screen.shows("Verification code")
        await screen.press(*CODES[0], "enter")
        await screen.shows("L40")
        await screen.press("5")
        await screen.shows("model.pt")
    assert server.listener.connections == 1


@pytest.mark.usefixtures("either_way")
@pytest.mark.parametrize("kind", [NoShell, Proftpd])
async def test_an_account_without_a_shell_is_called_so(lab, links, kind):
    lab.add(kind=kind)
    with pytest.raises(GputuiError) as raised:
        await links().run(HELLO)
    assert raised.value.code is ErrorCode.NO_SHELL


@pytest.mark.usefixtures("by_ssh")
async def test_the_users_shell_needs_no_second_code(lab, links):
    server = add_with_pam(lab, ["code"])
    await (link := links(prompter=User(CODES[0]))).warm_up()
    sharing = [f"-o{setting}" for setting in link.login.shell_settings]
    words = ssh_arguments(SshTarget("lab9"), SshOptions(str(lab.config)), {"CARD": "GPU-1"})
    shell = await asyncio.to_thread(
        subprocess.run,
        ["ssh", "-tt", "-oBatchMode=yes", *sharing, *words],
        input=b"echo got $CARD; exit\n",
        capture_output=True,
    )
    assert (b"got GPU-1" in shell.stdout, server.listener.connections) == (True, 1)


@pytest.mark.usefixtures("by_ssh")
async def test_a_direct_copy_has_the_agent_only_when_it_is_lent(lab, tmp_path, agent):
    trip = Trip(lab, tmp_path, "relay", {})
    source, target = lab.servers.values()
    direct.give_ssh(source)
    direct.open_port(source, target)
    agent(lab.key)
    data = write(trip.source / "f")
    assert (await trip.copy("f", "f", direct=True)).failures
    assert (await trip.copy("f", "f", direct=True, forward_agent=True)).failures == ()
    assert (tree(trip.target), source.listener.connections) == ({"f": data}, 2)


@pytest.mark.usefixtures("by_ssh")
def test_a_key_is_installed_after_a_password_on_the_terminal(lab):
    server = add_with_password(lab, sshd=["AuthorizedKeysFile .ssh/authorized_keys"], key=True)
    with Terminal("install-key", "lab9", "--yes", *lab.flags) as terminal:
        terminal.expect("Password: ")
        terminal.type(PASSWORD + "\n")
        assert terminal.finish() == 0, terminal.output
    assert public_key(lab.key) in (server.home / ".ssh/authorized_keys").read_text()
    assert server.logins("OpenSSH") == 1


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


@pytest.mark.usefixtures("by_ssh")
def test_nothing_outlives_a_gputui_that_is_killed(lab):
    lab.add()
    command = [*GPUTUI, "notify", "lab9", *lab.flags]
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    with subprocess.Popen(command, env=environment, stdin=subprocess.DEVNULL) as gputui:
        wait_for(lambda: lab.servers["lab9"].listener.pids("python"))
        children = family(gputui.pid)[1:]
        lines = b"".join(Path(f"/proc/{pid}/cmdline").read_bytes() for pid in children).decode()
        socket_path = Path(re.search('ControlPath="(.*?)"', lines)[1])
        assert socket_path.is_socket()
        gputui.kill()
    wait_for(lambda: not (socket_path.parent.exists() or any(map(is_running, children))))


@pytest.mark.usefixtures("by_ssh")
async def test_a_refused_command_ends_before_it_can_get_input(lab, links, monkeypatch):
    monkeypatch.setattr("gputui.ssh.system.master.ECHO_WAIT_S", 60)
    lab.add(kind=Proftpd)
    await (link := links()).route()
    stream = await link.login.open("true")
    assert stream.has_ended
