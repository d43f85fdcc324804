"""The connections of a transfer: how many are opened, and what happens when they fail."""

import asyncio
import json
import os
import re
import signal
import time

import pytest

from gputui.ssh.auth import timeouts
from gputui.transfer.endpoints import reconnecting, remote
from gputui.transfer.endpoints.protocol import channel
from gputui.transfer.endpoints.protocol.helper_launch import HelperLaunch
from gputui.transfer.endpoints.protocol.session import SftpSession
from gputui.transfer.endpoints.sftp import client, trials
from gputui.transfer.scan.top import TopFolder
from gputui.transfer.scheduler import autoscaler
from gputui.transfer.scheduler.link_memory import LinkMemory
from gputui.transfer.scheduler.worker_process import WorkerProcess
from gputui.transfer.types.failure import FailureReason, TransferError
from gputui.transfer.types.notice import NoticeKind
from gputui.transfer.worker import spawn
from tests.rig import parts, tuning
from tests.rig.files import (
    BIG,
    MEDIUM,
    finish,
    going,
    partial_bytes,
    start_cp,
    tree,
    wait_for_workers,
    write,
)
from tests.rig.lab import ROOT, until, wait_for
from tests.rig.listener import family, send_signal
from tests.rig.logins import put_behind
from tests.rig.trees import MIB
from tests.rig.trips import INTERRUPTIBLE

FOR_ONE_WORKER = 10 * MIB


def cp_with_workers(lab, count, *arguments, **options):
    arguments = ("--connections", str(count), *arguments)
    return finish(start_cp(lab, *arguments, tuned=[tuning.workers_first], **options))


def test_a_small_file_needs_no_second_login(lab, tmp_path):
    server = lab.add()
    data = write(server.home / "a")
    assert lab.gputui("cp", "-q", "lab9:~/a", tmp_path).stderr == ""
    assert (tree(tmp_path), server.listener.connections) == ({"a": data}, 1)


@pytest.mark.parametrize("victim", ["workers", "their connections", "the first connection"])
def test_the_copy_survives_losing_some_connections(lab, tmp_path, victim):
    server = lab.add(slow=True)
    data = write(server.home / "big", BIG // 2)
    arguments = ("--connections", "2", "lab9:big", tmp_path)
    with start_cp(lab, *arguments, tuned=[tuning.workers_first]) as process:
        wait_for_workers(server)
        wait_for(lambda: partial_bytes(tmp_path) > BIG // 20)
        if victim == "workers":
            send_signal(family(process.pid)[1:], signal.SIGKILL)
        else:
            server.listener.cut(slice(1, None) if victim == "their connections" else slice(1))
        stderr = process.stderr.read()
    assert (process.returncode, tree(tmp_path)) == (0, {"big": data}), stderr
    assert ("extra connection failed" in stderr) == (victim != "the first connection")
    assert server.listener.connections >= 3


def test_refused_extra_connections_only_cost_speed(lab, tmp_path):
    server = lab.add()
    server.listener.most_connections = 1
    data = write(server.home / "big", MEDIUM)
    result = cp_with_workers(lab, 2, "lab9:big", tmp_path)
    assert (result.returncode, tree(tmp_path)) == (0, {"big": data})
    assert server.listener.connections == 3


def test_a_worker_refuses_a_server_whose_host_key_is_not_the_pinned_one(lab, tmp_path):
    server = lab.add()
    data = write(server.home / "big", FOR_ONE_WORKER)
    parts.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", server.folder / "impostor")
    server.listener.before_second_connection = lambda: (server.folder / "impostor").replace(
        server.host_keys[0]
    )
    (server.folder / f"{server.host_keys[0].name}.pub").unlink()
    result = cp_with_workers(lab, 1, "lab9:big", tmp_path)
    assert "Bad host key" in result.stderr
    assert server.log().count("Accepted publickey") == 1
    assert tree(tmp_path) == {"big": data}


def test_code_in_the_current_folder_is_not_run_by_workers(lab, tmp_path):
    write(lab.add().home / "big", FOR_ONE_WORKER)
    (tmp_path / "paramiko.py").write_text("raise SystemExit")
    assert "2 connections" in cp_with_workers(lab, 1, "lab9:big", ".", cwd=tmp_path).stderr


def test_a_users_own_transfer_module_does_not_disturb_a_copy_with_workers(lab, tmp_path):
    """It is both on PYTHONPATH and in the folder where `python -m gputui` runs."""
    data = write(lab.add(slow=True).home / "big", BIG)
    for name in ("here", "lib"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "transfer.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    path = {"PYTHONPATH": os.pathsep.join([str(tmp_path / "lib"), str(ROOT)])}
    result = lab.gputui(
        "cp", "--connections", "1", "lab9:big", "..", cwd=tmp_path / "here", env=path
    )
    assert not (tmp_path / "ran").exists()
    assert re.fullmatch(r"1 file, .* 2 connections\)\n", result.stderr)
    assert tree(tmp_path)["big"] == data


def test_no_extra_connection_is_opened_when_none_is_wanted(lab, tmp_path):
    server = lab.add()
    data = write(server.home / "big", BIG)
    assert lab.gputui("cp", "--connections", "0", "lab9:big", tmp_path).returncode == 0
    assert (tree(tmp_path), server.listener.connections) == ({"big": data}, 1)


@pytest.mark.parametrize("asleep", ["the server", "gputui"])
async def test_only_the_servers_silence_counts_as_a_stall(lab, monkeypatch, asleep):
    tuning.short_channel_stall(monkeypatch.setattr)
    server, link = lab.add(slow=True), lab.link()
    sftp = await client.SftpClient.open(await link.route(), "lab9")
    send_signal(pipes := server.listener.wires(), signal.SIGSTOP)
    asking = asyncio.create_task(sftp.stat("."))
    if asleep == "gputui":
        await asyncio.sleep(0.1)
        time.sleep(channel.STALL_S + 0.5)  # as after Ctrl+Z
        await asyncio.sleep(0.1)
    else:
        await asyncio.wait([asking], timeout=20)
    send_signal(pipes, signal.SIGCONT)
    (answer,) = await asyncio.gather(asking, return_exceptions=True)
    await link.close()
    assert isinstance(answer, TransferError) == (asleep == "the server")


@going("download", "upload by SFTP", slow=True)
async def test_connections_are_added_while_they_help_and_share_one_file(trip):
    data = write(trip.source / "big", 2 * BIG)
    (server,) = trip.lab.servers.values()
    summary = await trip.copy("big", ".")
    assert (summary.bytes, tree(trip.target)) == (2 * BIG, {"big": data})
    assert 2 <= server.logins("paramiko") == summary.connections - 1 <= 4
    assert server.logins("AsyncSSH") == 1
    (remembered,) = trip.journals.with_name("transfers-links").iterdir()
    assert 0 <= json.loads(remembered.read_text())["connections"] <= 4


@pytest.mark.parametrize(("in_app", "lowered_by"), [(True, 10), (False, 0)])
async def test_only_the_apps_workers_run_at_a_lower_priority(in_app, lowered_by, monkeypatch):
    process = spawn.take()
    monkeypatch.setattr(spawn, "take", lambda: process)
    worker = WorkerProcess(in_app)
    await asyncio.sleep(0)
    assert os.getpriority(os.PRIO_PROCESS, process.pid) == min(os.nice(0) + lowered_by, 19)
    await worker.stop(is_busy=False)


@going("download", slow=True)
def test_connections_share_a_worker_which_outlives_one_of_them(trip):
    data, server = write(trip.source / "big", BIG // 2), trip.lab.servers["lab9"]
    tuned = [tuning.workers_first, tuning.two_cores]
    with trip.start("--connections", "3", "big", ".", tuned=tuned) as process:
        wait_for_workers(server, 3)
        wait_for(lambda: partial_bytes(trip.target))
        workers = family(process.pid)[1:]
        server.listener.cut(slice(1, 2))
        stderr = process.stderr.read()
    assert (process.returncode, tree(trip.target)) == (0, {"big": data}), stderr
    assert (len(workers), stderr.count("extra connection failed")) == (1, 1)


@going("download", slow=True)
async def test_a_stale_memory_causes_no_more_failed_logins(trip, monkeypatch):
    tuning.two_cores(monkeypatch.setattr)
    monkeypatch.setattr(autoscaler, "WORTH_WEIGHT", MIB)
    monkeypatch.setattr(autoscaler, "_LONG_ROUND_TRIP_S", 0)
    monkeypatch.setattr(LinkMemory, "recall", lambda memory: 15)
    data, server = write(trip.source / "big", 33 * MIB), trip.lab.servers["lab9"]
    server.listener.most_connections = 1
    summary = await trip.copy("big", ".")
    assert (summary.failures, tree(trip.target)) == ((), {"big": data})
    assert server.listener.connections == 1 + 2


@going("download")
async def test_extra_logins_begin_before_the_helper_has_started(trip, monkeypatch):
    monkeypatch.setattr(autoscaler, "WORTH_WEIGHT", MIB)
    use_helper, server = remote.RemoteEndpoint.use_helper, trip.lab.servers["lab9"]

    async def after_a_login(*arguments, **options):
        await until(lambda: server.logins("paramiko"))
        return await use_helper(*arguments, **options)

    monkeypatch.setattr(remote.RemoteEndpoint, "use_helper", after_a_login)
    data = write(trip.source / "big", FOR_ONE_WORKER)
    assert ((await trip.copy("big", ".")).failures, tree(trip.target)) == ((), {"big": data})


@going("download", "upload")
async def test_on_a_long_link_a_large_tree_gets_extra_logins_before_it_is_listed(trip, monkeypatch):
    monkeypatch.setattr(autoscaler, "WORTH_WEIGHT", MIB)
    monkeypatch.setattr(autoscaler, "is_long", lambda round_trip_s: True)
    add, (server,) = TopFolder.add, trip.lab.servers.values()

    async def after_a_login(*arguments):
        await until(lambda: server.logins("paramiko"))
        await add(*arguments)

    write(trip.source / "small/deep/file")
    await trip.copy("small", ".", recursive=True)
    assert not server.logins("paramiko")
    monkeypatch.setattr(TopFolder, "add", after_a_login)
    write(trip.source / "large/deep/file", FOR_ONE_WORKER)
    assert (await trip.copy("large", ".", recursive=True)).failures == ()
    assert tree(trip.target) == tree(trip.source)


@going("download", "upload")
async def test_a_helper_started_ahead_gets_its_program_only_when_it_is_needed(trip, monkeypatch):
    monkeypatch.setattr(reconnecting, "_SLOW_START_S", 0)
    launches, sent = [], []
    new, take_output = HelperLaunch.new, SftpSession.take_output
    monkeypatch.setattr(HelperLaunch, "new", lambda how: launches.append(1) or new(how))
    monkeypatch.setattr(
        SftpSession, "take_output", lambda s: sent.append(take_output(s)) or sent[-1]
    )
    data = {"small": write(trip.source / "small"), "large": write(trip.source / "large", 3 * MIB)}
    await trip.copy("small", ".")
    assert (len(launches), max(map(len, sent)) < 5000) == (1, True)
    await trip.copy("large", ".")
    assert (len(launches), tree(trip.target)) == (2, data)
    assert NoticeKind.SFTP_ONLY not in trip.events


@pytest.mark.parametrize(
    ("setting", "flags"),
    [
        ("RekeyLimit 2M", []),
        ("Ciphers aes128-ctr", []),
        ("Ciphers aes256-gcm@openssh.com", []),
        ("RekeyLimit 2M", ["-C"]),
    ],
)
def test_workers_cope_with_rekeying_compression_and_other_ciphers(lab, setting, flags):
    source, target = (lab.add(name, sshd=[setting]) for name in ("lab9", "w5"))
    data = write(source.home / "big", FOR_ONE_WORKER)
    result = cp_with_workers(lab, 1, *flags, "lab9:big", "w5:")
    assert tree(target.home) == {"big": data}
    # On a loaded machine the copy is slow enough to suggest -R.
    assert re.fullmatch(r"(.* add -R.*\n)?1 file, .* 2 connections\)\n", result.stderr)
    compressions = set(re.findall(r"compression: (\S+)", source.log() + target.log()))
    assert compressions == {"zlib@openssh.com" if flags else "none"}


def test_workers_follow_a_chain_of_jump_hosts(lab, tmp_path):
    servers = [lab.add("gate"), lab.add("inner"), lab.add("lab9")]
    if servers[0].isolated:  # each has a network of its own, and must reach the next
        put_behind(*servers[:2])
        put_behind(*servers[1:])
    data = write(servers[-1].home / "big", FOR_ONE_WORKER)
    result = cp_with_workers(lab, 1, "-J", "gate,inner", "lab9:big", tmp_path)
    assert tree(tmp_path) == {"big": data}
    assert re.fullmatch(r"1 file, .* 2 connections\)\n", result.stderr)
    assert [server.logins("paramiko") for server in servers] == [1, 1, 1]


@going("download", "upload", sshd=["MaxSessions 1"])
async def test_a_refused_channel_only_costs_speed(trip, workers_first):
    for number in range(6):
        write(trip.source / f"ds/{number}", 3_000_000 + number)
    summary = await trip.copy("ds", "new", recursive=True, connections=1)
    assert (summary.failures, tree(trip.target / "new")) == ((), tree(trip.source / "ds"))
    assert NoticeKind.SFTP_ONLY in trip.events


@going("upload", slow=True)
async def test_an_upload_that_may_not_log_in_again_opens_more_channels(trip, workers_first):
    data = write(trip.source / "big", 32 * MIB)
    trip.lab.servers["w5"].listener.most_connections = 1
    summary = await trip.copy("big", ".", connections=2)
    assert (summary.connections, tree(trip.target)) == (3, {"big": data})


@going("download")
async def test_logins_come_four_at_a_time_and_none_follows_a_refusal(trip, monkeypatch):
    listener, add = trip.lab.servers["lab9"].listener, TopFolder.add

    async def after_the_refusals(*arguments):
        await until(lambda: listener.connections == 1 + 4)
        await asyncio.sleep(0.5)  # for the workers to report them
        await add(*arguments)

    monkeypatch.setattr(TopFolder, "add", after_the_refusals)
    listener.most_connections = 1
    data = write(trip.source / "big", BIG)
    summary = await trip.copy("big", ".", connections=8)
    assert (summary.connections, tree(trip.target)) == (1, {"big": data})
    assert listener.connections == 1 + 4


async def test_a_host_gets_five_logins_unless_the_user_asks_for_more(lab):
    lab.add()
    link = lab.link()
    route, granted = await link.route(), 0
    while granted < 9 and route.may_log_in(ignore_login_limit=False):
        granted += len(route.claim_login())
    assert (granted, route.may_log_in(ignore_login_limit=True)) == (4, True)
    await link.close()


@going("download", slow=True)
def test_the_work_of_a_worker_that_falls_silent_is_taken_over(trip):
    data, listener = write(trip.source / "big", BIG // 3), trip.lab.servers["lab9"].listener
    tuned = [tuning.workers_first, tuning.short_worker_stall]
    with trip.start("--connections", "1", "big", ".", tuned=tuned) as process:
        wait_for_workers(trip.lab.servers["lab9"], 1)
        wait_for(lambda: partial_bytes(trip.target) > BIG // 30)
        send_signal(listener.wires(slice(1, None)), signal.SIGSTOP)
        try:
            stderr = process.communicate(timeout=90)[1]
        finally:
            process.kill()
    assert (process.returncode, tree(trip.target)) == (0, {"big": data})
    assert "extra connection failed" in stderr


@going("upload by SFTP")
async def test_a_connection_lost_while_the_server_is_tried_leaves_no_trial_file(trip, monkeypatch):
    real = trials.reopening

    def lost_midway(writer, handles, path):
        monkeypatch.setattr(trials, "reopening", real)
        yield from writer.create(path, 0o600)
        trip.lab.servers["w5"].listener.stop()
        trip.lab.servers["w5"].listener.start()
        yield from real(writer, handles, path)

    monkeypatch.setattr(trials, "reopening", lost_midway)
    data = write(trip.source / "big", 5 << 20)
    summary = await trip.copy("big", ".", connections=0)
    assert (summary.failures, tree(trip.target), trials.reopening) == ((), {"big": data}, real)


@going("download", "upload", "relay by SFTP", slow=True)
async def test_a_server_that_goes_away_and_comes_back_is_waited_for(trip, monkeypatch):
    monkeypatch.setattr(reconnecting, "_BACK_OFF_S", (0.1,))
    data = write(trip.source / "big", INTERRUPTIBLE)
    copying = asyncio.create_task(trip.copy("big", ".", connections=0))
    await until(lambda: partial_bytes(trip.target))
    for server in trip.lab.servers.values():
        server.listener.stop()
    await until(lambda: trip.transfer.progress().reconnecting)
    await asyncio.sleep(0.3)  # a few tries fail meanwhile
    for server in trip.lab.servers.values():
        server.listener.start()
    assert ((await copying).failures, tree(trip.target)) == ((), {"big": data})


@going("download", "upload", slow=True)
async def test_a_link_that_falls_silent_is_opened_anew(trip, monkeypatch):
    tuning.short_channel_stall(monkeypatch.setattr)
    # The channel stalls first, and then the keep-alives end its connection.
    monkeypatch.setattr(timeouts, "KEEPALIVE_S", 1)
    data, (server,) = write(trip.source / "big", INTERRUPTIBLE), trip.lab.servers.values()
    copying = asyncio.create_task(trip.copy("big", ".", connections=0))
    await until(lambda: partial_bytes(trip.target))
    send_signal(server.listener.wires(), signal.SIGSTOP)
    assert ((await copying).failures, tree(trip.target)) == ((), {"big": data})
    assert server.listener.connections == 2


@going("download", slow=True)
async def test_a_server_that_stays_away_is_one_failure_and_the_copy_can_go_on(trip, monkeypatch):
    monkeypatch.setattr(reconnecting, "RECONNECT_TIMEOUT_S", 0.3)
    monkeypatch.setattr(reconnecting, "_BACK_OFF_S", (0.1,))
    data, listener = write(trip.source / "big", INTERRUPTIBLE), trip.lab.servers["lab9"].listener
    copying = asyncio.create_task(trip.copy("big", ".", connections=0))
    await until(lambda: partial_bytes(trip.target) > INTERRUPTIBLE // 3)
    listener.stop()
    summary = await copying
    assert ([f.reason for f in summary.failures], summary.resumable) == (
        [FailureReason.CONNECTION_LOST],
        True,
    )
    listener.start()
    assert (await trip.copy("big", ".", connections=0)).bytes < INTERRUPTIBLE
    assert tree(trip.target) == {"big": data}


@going("download", slow=True)
async def test_a_login_that_is_refused_on_reconnecting_is_not_tried_again(trip):
    server = trip.lab.servers["lab9"]
    write(trip.source / "big", INTERRUPTIBLE)
    copying = asyncio.create_task(trip.copy("big", ".", connections=0))
    await until(lambda: partial_bytes(trip.target))
    (server.folder / "authorized_keys").write_text("")
    server.listener.cut()
    assert [failure.reason for failure in (await copying).failures] == [FailureReason.LOGIN_REFUSED]
    assert server.listener.connections == 2
