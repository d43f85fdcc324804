"""Several hosts behind one jump host, through the system's ssh."""

import asyncio
import os
import tempfile

import pytest

from gputui.model.errors import ErrorCode
from gputui.present.errors import describe
from gputui.ssh.auth import timeouts
from gputui.ssh.command import Command
from tests.rig import parts
from tests.rig.lab import UNSHARED, until
from tests.rig.logins import (
    CODES,
    User,
    add_with_pam,
    add_with_password,
    configure,
    failures,
    put_behind,
)

HELLO = Command(("echo", "hi"))


def behind(lab, gate, links, user):
    """Links to three accounts that only `gate` leads to."""
    put_behind(gate, lab.add())
    port = lab.servers["lab9"].listener.port
    lines = "HostName 127.0.0.1", f"Port {port}", "User me", f"IdentityFile {lab.key}"
    configure(lab, "\n".join(("Host a b c", "ProxyJump gate", *lines)))
    return [links(name, user) for name in "abc"]


async def greet(hosts):
    results = await asyncio.gather(*(each.run(HELLO) for each in hosts), return_exceptions=True)
    return [getattr(each, "output", each) for each in results]


@pytest.mark.usefixtures("by_ssh")
async def test_one_code_serves_all_hosts_until_the_link_drops(lab, links):
    gate, user = add_with_pam(lab, ["code"], "gate"), User(*CODES)
    hosts = behind(lab, gate, links, user)
    assert (await greet(hosts), len(user.questions)) == (["hi\n"] * 3, 1)
    await hosts[0].close()
    assert (await greet(hosts), gate.listener.connections) == (["hi\n"] * 3, 1)
    gate.listener.cut()
    await until(lambda: all(each.login.is_closed for each in hosts))
    assert (await greet(hosts), len(user.questions)) == (["hi\n"] * 3, 2)


@pytest.mark.usefixtures("by_ssh")
@pytest.mark.parametrize(
    ("setting", "keepalive_s"),
    [("", 0.1), pytest.param("ConnectTimeout 1", 0.5, marks=pytest.mark.thorough)],
)
async def test_a_silent_jump_host_is_replaced_while_others_hold_it(
    lab, links, monkeypatch, setting, keepalive_s
):
    gate = lab.add("gate")
    configure(lab, f"Host b\n{setting}")
    first, second, _ = behind(lab, gate, links, User())
    await first.warm_up()
    gate.listener.freeze()
    with monkeypatch.context() as patch:
        patch.setattr(timeouts, "KEEPALIVE_S", keepalive_s)
        (error,) = await greet([second])
        await until(lambda: first.login.is_closed)
    assert error.is_final is False
    assert (await greet([first]), gate.listener.connections) == (["hi\n"], 2)


@pytest.mark.usefixtures("by_ssh")
@pytest.mark.parametrize(("setting", "pings"), [("", 1), ("ServerAliveInterval 60", 0)])
async def test_a_jump_host_that_answers_is_kept_during_a_slow_login(
    lab, links, monkeypatch, setting, pings
):
    gate, user = lab.add("gate"), User()
    put_behind(gate, add_with_password(lab, "slow"))
    configure(lab, f"Host slow\nProxyJump gate\nHost gate\n{setting}")
    await behind(lab, gate, links, user)[0].warm_up()
    user.present.clear()
    monkeypatch.setattr(timeouts, "KEEPALIVE_S", 0.25)
    monkeypatch.setattr(timeouts, "_KEEPALIVE_COUNT", 200)
    greeting = asyncio.create_task(greet([links("slow", user)]))
    await until(lambda: user.questions)
    await asyncio.sleep(0.3)
    await until(lambda: gate.log().count("subsystem not found") >= pings)
    user.present.set()
    assert (await greeting, gate.listener.connections) == (["hi\n"], 1)
    assert gate.log().count("subsystem not found") == pings


@pytest.mark.usefixtures("either_way")
async def test_a_refused_password_is_not_repeated_for_each_host(lab, links):
    gate = add_with_password(lab, "gate")
    configure(lab, "NumberOfPasswordPrompts 1")
    errors = await greet(behind(lab, gate, links, User(*["wrong"] * 3)))
    assert (gate.listener.connections, failures(gate)) == (1, 1)
    found = {(error.code, error.details["jump_host"]) for error in errors}
    assert found == {(ErrorCode.ANSWER_REFUSED, "gate")}


@pytest.mark.usefixtures("by_ssh")
async def test_a_master_of_the_users_is_used_but_never_started(lab, links, tmp_path_factory):
    gate, folder = lab.add("gate"), tmp_path_factory.mktemp("c")
    configure(lab, f'ControlMaster auto\nControlPath "{folder}/主 %% \'%n"')
    hosts = behind(lab, gate, links, User())
    assert (await greet(hosts), os.listdir(folder)) == (["hi\n"] * 3, [])
    for each in hosts:
        await each.close()
    await until(lambda: not gate.listener.pids("sshd"))
    ssh = ("ssh", "-F", lab.config, "gate")
    parts.run("sh", "-c", '"$@" >/dev/null 2>&1', "-", *ssh, "-fN")
    try:
        assert (await greet(hosts), gate.listener.connections) == (["hi\n"] * 3, 2)
        for each in hosts:
            await each.close()
    finally:
        parts.run(*ssh, "-O", "exit")  # which fails if it is gone


@pytest.mark.usefixtures("by_ssh")
async def test_a_host_that_is_down_says_why_and_costs_no_second_code(lab, links):
    gate, user = add_with_pam(lab, ["code"], "gate"), User(CODES[0])
    hosts = behind(lab, gate, links, user)[:1]
    lab.servers["lab9"].listener.stop()
    for _ in range(2):
        (error,) = await greet(hosts)
        assert ("Connection refused" in describe(error), error.is_final) == (True, False)
    assert gate.listener.connections == 1


async def test_a_jump_hosts_password_is_not_blamed_for_what_is_behind_it(lab, links, monkeypatch):
    lab.use(UNSHARED, monkeypatch)  # so one ssh logs in to both
    gate, user = add_with_password(lab, "gate"), User()
    hosts = behind(lab, gate, links, user)
    configure(lab, "Host a\nPort 1\nHost b\nUser nobody")
    (down,), (refused,), (output,) = [await greet([each]) for each in hosts]
    assert ("Connection refused" in describe(down), down.is_final) == (True, False)
    assert (refused.code, refused.details.get("jump_host")) == (ErrorCode.LOGIN_REFUSED, None)
    assert (output, len(user.questions)) == ("hi\n", 1)


async def test_ssh_takes_over_if_no_algorithm_agrees_with_the_jump_host(lab, links):
    gate = lab.add("gate")
    configure(lab, "Host gate\nKexAlgorithms sntrup761x25519-sha512@openssh.com")
    assert await greet(behind(lab, gate, links, User())) == ["hi\n"] * 3
    assert gate.logins("OpenSSH") == 1


@pytest.mark.usefixtures("by_ssh")
@pytest.mark.parametrize("name", ["a 主%h'\"", "${HOME}"])
def test_any_temporary_folder_serves(lab, name):
    put_behind(lab.add("gate"), lab.add())
    configure(lab, "Host lab9\nProxyJump gate")
    with tempfile.TemporaryDirectory(name, dir="/tmp") as folder:
        result = lab.gputui("status", "lab9", env={"TMPDIR": folder})
        assert (result.returncode, result.stderr, os.listdir(folder)) == (0, "", [])
