"""A driver that starts, is slow or hangs, as the client judges it from the probe's times."""

import asyncio
import math
from types import SimpleNamespace

import pytest

from gputui.cli.commands.free import command
from gputui.cli.commands.free.command import search_for
from gputui.cli.terminal import TerminalPrompter
from gputui.doctor.free.search import GpuRequest, GpuSearch
from gputui.model.host import HostState, HostStatus
from gputui.model.sample import Driver, Sample
from gputui.monitor.decode import decode
from gputui.present import hosts
from gputui.probe import reader
from gputui.probe.driver_watch import pause_after
from tests.support.fed_fleet import bench, gpu

NOW = 1000.0
ANSWERED = {"gpus": [{"persistence": False}], "query_s": 0.01, "start_s": 25}
SLOW = ANSWERED | {"query_s": 20}


def by_smi(query_s):
    output = "<nvidia_smi_log><gpu/></nvidia_smi_log>"
    return {"smi_status": 0, "smi_output": output, "query_s": query_s}


def state_of(**message):
    return HostState("h", HostStatus.UP, sample=decode({"machine": {"uid": 1}, **message}, NOW))


@pytest.mark.parametrize(
    ("message", "note"),
    [
        ({"starting": True, "waiting_s": 25}, "driver starting…"),
        ({"starting": True, "waiting_s": 59}, "driver starting…"),
        ({"starting": True, "waiting_s": 61}, "driver hung"),
        ({"starting": True, "waiting_s": 25, "reading": ANSWERED}, "driver starting…"),
        ({"waiting_s": 9, "reading": ANSWERED}, "driver slow"),
        ({"waiting_s": 11, "reading": ANSWERED}, "driver hung"),
        ({"waiting_s": 11, "reading": by_smi(2.5)}, "driver hung"),
        ({"waiting_s": 30, "call_s": 9, "usual_call_s": 0.2, "reading": SLOW}, "driver slow"),
        ({"waiting_s": 12, "call_s": 11, "usual_call_s": 0.2, "reading": SLOW}, "driver hung"),
        ({"waiting_s": 21, "call_s": 21, "usual_call_s": 20, "reading": SLOW}, "driver slow"),
        ({"reading": by_smi(7)}, "driver slow"),
    ],
)
def test_only_a_start_may_take_a_minute(message, note):
    state = state_of(**message)
    assert hosts.connection(state, NOW).text.split(",")[0] == note
    assert state.sample.driver.is_hung is (note == "driver hung")


def test_a_healthy_nvidia_smi_that_takes_seconds_is_not_slow_and_its_values_stay_live():
    oldest_s = pause_after(2.5, by_smi=True) + 2 + 2.5  # the pause, a late tick, and the next run
    state = state_of(reading=by_smi(2.5), reading_age_s=oldest_s, waiting_s=2.5)
    assert (state.sample.slow_query_s, hosts.connection(state, NOW)) == (None, None)
    assert state.gpus_are_live(NOW)
    assert not state.gpus_are_live(NOW + 3)
    assert not state_of(reading=ANSWERED, reading_age_s=oldest_s).gpus_are_live(NOW)


@pytest.mark.parametrize(
    ("driver", "is_awaited"),
    [(Driver(starting_s=20), True), (Driver(query_s=20), True), (Driver(), False)],
    ids=["starting", "slow", "merely silent"],
)
async def test_free_outwaits_its_patience_for_a_driver_that_takes_its_time(
    monkeypatch, driver, is_awaited
):
    monkeypatch.setattr(command, "PATIENCE_S", 0.001)
    monkeypatch.setattr(command, "_TICK_S", 0.002)
    async with bench() as made:
        search = GpuSearch(made.fleet, made.doctor.diagnoses, GpuRequest(1, None, False, 0))
        await made.feed("lab9", Sample(made.now, driver=driver))
        waiting = asyncio.create_task(search_for(search, TerminalPrompter(), math.inf, wait=False))
        for _tick in range(10):
            await asyncio.sleep(0.002)
        await made.run(1, gpu(0))
        assert [match.host for match in await waiting] == ["lab9"] * is_awaited


@pytest.mark.parametrize(
    ("reads_s", "start_s", "query_s"), [([25, 0], 25, 0), ([7, 7], 0, 7)], ids=["start", "slow"]
)
def test_gpus_that_start_at_their_first_use_are_told_from_a_slow_driver(
    monkeypatch, tmp_path, reads_s, start_s, query_s
):
    clock = [1.0]

    class Nvml:
        def read(self, thorough):
            clock[0] += reads_s.pop(0)
            return {"gpus": [{"persistence": False}]}

    monkeypatch.chdir(tmp_path)  # so that it is restored: the reader changes it
    monkeypatch.setattr("gputui.probe.nvml.Nvml", Nvml)
    monkeypatch.setattr(reader, "time", SimpleNamespace(monotonic=lambda: clock[0]))
    reading = reader.GpuReader().read(urgent=False)
    assert (reading["start_s"], reading["query_s"]) == (start_s, query_s)
