"""Hosts that are down, slow or hung say so, recover by themselves, and spare the others."""

import asyncio
import contextlib
import json
import socket

from gputui.monitor import decode
from gputui.monitor.sources import probe
from gputui.monitor.sources.live import LiveSource
from gputui.present import hosts
from tests.rig.gpus import fake_gpu
from tests.rig.lab import only_complaint, until, wait_for
from tests.system.monitor.status_command import run_status


def load(fleet, name="lab9"):
    state = fleet.states[name]
    return state.gpus_are_live(fleet.clock()) and state.sample.gpus[0].utilization_pct


def connection_note(fleet, name="lab9"):
    phrase = hosts.connection(fleet.states[name], fleet.clock())
    return phrase.text if phrase else ""


async def test_a_host_that_goes_down_keeps_its_old_data_marked_and_comes_back(lab):
    server = lab.add()
    server.set_gpus([fake_gpu(utilization=10)])
    async with lab.fleet() as fleet:
        await until(lambda: load(fleet) == 10)
        server.listener.stop()
        await until(lambda: "unreachable" in connection_note(fleet))
        assert fleet.states["lab9"].sample.gpus[0].utilization_pct == 10
        assert not load(fleet)
        server.set_gpus([fake_gpu(utilization=20)])
        server.listener.start()
        await until(lambda: load(fleet) == 20)
        assert connection_note(fleet) == ""


async def test_a_link_that_falls_silent_shows_its_age_and_is_replaced(lab, monkeypatch):
    # The link is dropped after four intervals. The data must turn stale first, which takes 4 s.
    monkeypatch.setattr("gputui.ssh.auth.timeouts.KEEPALIVE_S", 1.6)
    server = lab.add()
    server.set_gpus([fake_gpu(utilization=10)])
    async with lab.fleet() as fleet:
        await until(lambda: load(fleet))
        server.listener.freeze()
        await until(lambda: "no data for" in connection_note(fleet))
        assert not load(fleet)
        await until(lambda: load(fleet), 60)
    assert server.listener.connections == 2


async def test_a_refused_login_is_tried_again_only_when_asked(lab):
    server = lab.add()
    (server.folder / "authorized_keys").write_text("")
    async with lab.fleet() as fleet:
        state = await fleet.first_state("lab9")
        await asyncio.sleep(2.5)
        assert (state.status, state.retry_at) == ("login-failed", None)
        assert server.listener.connections == 1
        server.authorize(lab.key)
        fleet.retry("lab9")
        await until(lambda: fleet.states["lab9"].status == "up")


async def test_a_slow_driver_shows_so_and_is_asked_less_often(lab, monkeypatch):
    monkeypatch.setattr("gputui.model.sample.DRIVER_SLOW_S", 0.7)
    lab.add().set_gpus([fake_gpu()], delay_ms=800)
    async with lab.fleet() as fleet:
        read_at = (await fleet.first_state("lab9")).sample.gpus_read_at
        assert "driver slow" in connection_note(fleet)
        await until(lambda: fleet.states["lab9"].sample.gpus_read_at > read_at + 1)
        assert fleet.states["lab9"].sample.gpus_read_at - read_at > 3 * 0.8


async def test_a_slow_driver_that_hangs_is_named_as_soon_as_a_quick_one(lab, monkeypatch):
    (server := lab.add()).set_gpus(gpus := [fake_gpu()] * 8, call_ms=500)
    async with lab.fleet() as fleet:
        await fleet.first_state("lab9")
        monkeypatch.setattr(decode, "DRIVER_HUNG_S", 2.5)
        first = await fleet.fresh_sample("lab9")  # a long query that advances is no hang
        assert not first.driver.is_hung
        server.set_gpus(gpus, call_ms=500, hang=1)
        await until(lambda: "driver hung" in connection_note(fleet))
        hung = fleet.states["lab9"].sample
        server.set_gpus(gpus)
    # By whole queries alone, it would have paused for three times the last one, and waited for two.
    assert hung.taken_at - first.gpus_read_at < 3 * first.driver.query_s


async def test_a_hung_driver_spares_the_rest_and_readers_do_not_pile_up(isolated_lab, monkeypatch):
    monkeypatch.setattr(decode, "DRIVER_HUNG_S", 6)  # a probe calls its reader stuck after 5 s
    hung, healthy = isolated_lab.add("lab9"), isolated_lab.add("w5")
    hung.set_gpus([fake_gpu(utilization=10)])
    async with isolated_lab.fleet() as fleet:
        await until(lambda: load(fleet))
        hung.set_gpus([fake_gpu(utilization=10)], hang=1)
        await until(lambda: "driver hung, data" in connection_note(fleet))
        healthy.set_gpus([fake_gpu(utilization=33)])
        await until(lambda: load(fleet, "w5") == 33)
        assert (await fleet.fresh_sample("lab9")).machine.ram_total_bytes
        assert not load(fleet)

        async with isolated_lab.fleet() as another:
            await another.next_state("lab9")
        assert hung.process_names().count("gputui-nvml") == 1

        monkeypatch.setattr(decode, "DRIVER_HUNG_S", 2)
        hung.listener.cut()
        await until(lambda: fleet.states["lab9"].error)
        await until(lambda: "driver hung" in connection_note(fleet))
        assert hung.process_names().count("gputui-nvml") == 1

        hung.set_gpus([fake_gpu(utilization=44)])
        await until(lambda: load(fleet) == 44)
    wait_for(lambda: not [name for name in hung.process_names() if name.startswith("gputui")])


async def test_a_probe_that_follows_another_at_once_adds_no_stuck_reader(isolated_lab):
    (server := isolated_lab.add()).set_gpus([fake_gpu()], hang=1)
    source = LiveSource(link := isolated_lab.link())
    for _ in range(2):
        async with contextlib.aclosing(source.samples()) as samples:
            await anext(samples)
    await link.close()
    assert server.process_names().count("gputui-nvml") == 1


async def test_the_probe_leaves_when_its_client_falls_silent(isolated_lab, monkeypatch):
    monkeypatch.setattr(probe, "CLIENT_TIMEOUT_S", 3)
    server = isolated_lab.add()
    async with isolated_lab.fleet() as fleet:
        await fleet.first_state("lab9")
        assert "gputui-probe" in server.process_names()
        server.listener.most_connections = 1
        server.listener.freeze()
        await until(lambda: "gputui-probe" not in server.process_names(), 20)


def test_a_hung_mount_is_named_and_stalls_nothing(isolated_lab):
    server = isolated_lab.add()
    server.hang("/tmp/dead nas")
    (host,) = json.loads(run_status(isolated_lab, "lab9", "--json").stdout)["hosts"]
    disks = {disk["path"]: (disk["responding"], bool(disk["free_bytes"])) for disk in host["disks"]}
    assert (disks["/tmp/dead nas"], disks["/"]) == ((False, False), (True, True))
    assert host["gpus"][0]["temperature_c"] == 34
    wait_for(lambda: "gputui-disk" not in server.process_names())


def test_a_port_that_never_answers_times_out_and_the_other_hosts_are_shown(lab):
    lab.add()
    with socket.create_server(("127.0.0.1", 0)) as deaf:
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        result = run_status(lab, address, "lab9", "--json", "-o", "ConnectTimeout=2")
    assert [host["state"] for host in json.loads(result.stdout)["hosts"]] == ["unreachable", "up"]
    assert "did not answer" in only_complaint(result)
