"""The connections of a download: how many are opened, and what happens when they fail."""

import asyncio
import re
import signal
import time

import pytest

from tests.rig import parts
from tests.rig.files import BIG, start_cp, tree, wait_for_workers, write
from tests.rig.lab import until, wait_for
from tests.rig.listener import family, send_signal
from tests.rig.server import SLOW_SFTP
from transfer.download import Download
from transfer.failure import TransferError
from transfer.sftp import client


def test_one_large_file_is_split_across_several_paramiko_logins(lab, tmp_path):
    server = lab.add(
        sshd=["Subsystem sftp {sftp_server} -d $HOME -e -l INFO 2>$HOME/sftp.$$ | slow_pipe"]
    )
    data = write(server.home / "big", BIG)
    result = lab.gputui("cp", "lab9:big", tmp_path)
    assert (result.returncode, result.stdout) == (0, "")
    assert tree(tmp_path) == {"big": data}
    assert 2 <= server.logins("paramiko") <= 4
    assert server.logins("AsyncSSH") == 1
    shares = [
        sum(map(int, re.findall(r"bytes read (\d+)", log.read_text())))
        for log in server.home.glob("sftp.*")
    ]
    assert sum(shares) == BIG
    assert sum(share > 0 for share in shares) >= 3


def test_a_small_file_needs_no_second_login(lab, tmp_path):
    server = lab.add()
    data = write(server.home / "a")
    assert lab.gputui("cp", "-q", "lab9:~/a", tmp_path).stderr == ""
    assert (tree(tmp_path), server.listener.connections) == ({"a": data}, 1)


@pytest.mark.parametrize("victim", ["workers", "their connections", "the first connection"])
def test_the_copy_survives_losing_some_connections(lab, tmp_path, victim):
    server = lab.add(sshd=[SLOW_SFTP])
    data = write(server.home / "big", BIG)
    with start_cp(lab, "--connections", "2", "lab9:big", tmp_path) as process:
        wait_for_workers(server)
        if victim == "workers":
            send_signal(family(process.pid)[1:], signal.SIGKILL)
        else:
            server.listener.cut(slice(1, None) if victim == "their connections" else slice(1))
        stderr = process.stderr.read()
    assert (process.returncode, tree(tmp_path)) == (0, {"big": data}), stderr
    assert ("extra connection failed" in stderr) == (victim != "the first connection")
    assert server.listener.connections == 3


def test_losing_every_connection_is_one_complaint_and_leaves_only_whole_files(lab, tmp_path):
    server = lab.add(sshd=[SLOW_SFTP])
    write(server.home / "big", 2 * BIG)
    small = write(server.home / "a")
    with start_cp(lab, "lab9:a", "lab9:big", tmp_path) as process:
        wait_for_workers(server)
        server.listener.stop()
        summary, line = process.stderr.read().splitlines()
    assert (process.returncode, tree(tmp_path)) == (1, {"a": small})
    assert summary.startswith("1 file")
    assert "connection was lost" in line


def test_refused_extra_connections_only_cost_speed(lab, tmp_path):
    server = lab.add(sshd=[SLOW_SFTP])
    server.listener.most_connections = 1
    data = write(server.home / "big", BIG // 2)
    result = lab.gputui("cp", "--connections", "2", "lab9:big", tmp_path)
    assert (result.returncode, tree(tmp_path)) == (0, {"big": data})
    assert server.listener.connections == 3


@pytest.mark.parametrize(
    "setting", ["RekeyLimit 2M", "Ciphers aes128-ctr", "Ciphers aes256-gcm@openssh.com"]
)
def test_workers_cope_with_rekeying_and_other_ciphers(lab, tmp_path, setting):
    server = lab.add(sshd=[SLOW_SFTP, setting])
    data = write(server.home / "big", BIG)
    result = lab.gputui("cp", "--connections", "2", "lab9:big", tmp_path)
    assert tree(tmp_path) == {"big": data}
    assert re.fullmatch(r"1 file, .* 3 connections\)\n", result.stderr)


def test_a_worker_refuses_a_server_whose_host_key_is_not_the_pinned_one(lab, tmp_path):
    server = lab.add(sshd=[SLOW_SFTP])
    data = write(server.home / "big", BIG // 2)
    parts.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", server.folder / "impostor")
    server.listener.before_second_connection = lambda: (server.folder / "impostor").replace(
        server.host_keys[0]
    )
    (server.folder / f"{server.host_keys[0].name}.pub").unlink()
    result = lab.gputui("cp", "--connections", "1", "lab9:big", tmp_path)
    assert "Bad host key" in result.stderr
    assert server.log().count("Accepted publickey") == 1
    assert tree(tmp_path) == {"big": data}


def test_code_in_the_current_folder_is_not_run_by_workers(lab, tmp_path):
    server = lab.add(sshd=[SLOW_SFTP])
    write(server.home / "big", BIG // 2)
    (tmp_path / "paramiko.py").write_text("raise SystemExit")
    assert (
        "2 connections"
        in lab.gputui("cp", "--connections", "1", "lab9:big", ".", cwd=tmp_path).stderr
    )


def test_no_extra_connection_is_opened_when_none_is_wanted(lab, tmp_path):
    server = lab.add()
    data = write(server.home / "big", BIG)
    assert lab.gputui("cp", "--connections", "0", "lab9:big", tmp_path).returncode == 0
    assert (tree(tmp_path), server.listener.connections) == ({"big": data}, 1)


async def test_logins_come_four_at_a_time_and_none_follows_a_refusal(lab, tmp_path, monkeypatch):
    server, link = lab.add(sshd=[SLOW_SFTP]), lab.link()
    server.listener.most_connections = 2
    data = write(server.home / "big", 2 * BIG)
    route = await link.route()

    async def sign_after_the_refusals(request, sign=route.sign):
        await until(lambda: server.listener.connections >= 1 + 4)
        await asyncio.sleep(1)
        return await sign(request)

    monkeypatch.setattr(route, "sign", sign_after_the_refusals)
    summary = await Download(route, ["big"], str(tmp_path), connections=8).run()
    await link.close()
    assert (summary.connections, tree(tmp_path)) == (2, {"big": data})
    assert server.listener.connections == 1 + 4


async def test_a_host_gets_five_logins_unless_the_user_insists(lab):
    lab.add()
    link = lab.link()
    granted = [bool((await link.route()).claim_login(insist=False)) for _ in range(6)]
    assert granted == [True] * 4 + [False] * 2
    assert (await link.route()).claim_login(insist=True)
    await link.close()


def test_the_work_of_a_worker_that_falls_silent_is_taken_over(lab, tmp_path):
    server = lab.add(sshd=[SLOW_SFTP])
    data = write(server.home / "big", BIG)
    with start_cp(lab, "--connections", "1", "lab9:big", tmp_path) as process:
        wait_for_workers(server, 1)
        wait_for(lambda: any(path.stat().st_size > BIG // 2 for path in tmp_path.iterdir()))
        send_signal(server.listener.pids("slow_pipe", slice(1, None)), signal.SIGSTOP)
        try:
            stderr = process.communicate(timeout=90)[1]
        finally:
            process.kill()
            send_signal(server.listener.pids("slow_pipe"), signal.SIGCONT)
    assert (process.returncode, tree(tmp_path)) == (0, {"big": data})
    assert "extra connection failed" in stderr


@pytest.mark.parametrize("asleep", ["the server", "gputui"])
async def test_only_the_servers_silence_counts_as_a_stall(lab, monkeypatch, asleep):
    monkeypatch.setattr(client, "STALL_S", 3)
    server, link = lab.add(sshd=[SLOW_SFTP]), lab.link()
    sftp = await client.SftpClient.open(await link.route())
    send_signal(pipes := server.listener.pids("slow_pipe"), signal.SIGSTOP)
    asking = asyncio.create_task(sftp.stat("."))
    if asleep == "gputui":
        await asyncio.sleep(0.1)
        time.sleep(4)  # as after Ctrl+Z
        await asyncio.sleep(0.1)
    else:
        await asyncio.wait([asking], timeout=20)
    send_signal(pipes, signal.SIGCONT)
    (answer,) = await asyncio.gather(asking, return_exceptions=True)
    await link.close()
    assert isinstance(answer, TransferError) == (asleep == "the server")


async def test_a_login_script_that_swallows_sftp_is_named(lab, monkeypatch):
    monkeypatch.setattr(client, "START_S", 2)
    (lab.add(sshd=[SLOW_SFTP]).home / ".bashrc").write_text("exec sh\n")
    link = lab.link()
    with pytest.raises(TransferError, match="sftp-silent"):
        await client.SftpClient.open(await link.route())
    await link.close()
