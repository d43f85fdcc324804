"""Which cards and findings are news, and when."""

import json
from dataclasses import replace

from gputui.contracts import event_json
from gputui.i18n.text import use_language
from gputui.model.errors import ErrorCode, GputuiError
from gputui.model.gpu import Process
from gputui.model.sample import Driver
from gputui.model.system import KernelEvent, KernelLog, System
from gputui.notify.new_findings import QUIET_S
from gputui.present import events
from gputui.storage.settings.values import EventKind
from tests.rig.gpus import bus_id
from tests.support.fed_fleet import Fed, bench, gpu

JOB = Process(7, "C", "other", "train", start_ticks=7)
BUSY, IDLE, BAD = gpu(0, JOB), gpu(0), gpu(0, JOB, uncorrected_errors=2)


def cards(lab):
    return [
        [(host, card.index) for host, card in event.free_gpus]
        for event in lab.told
        if event.free_gpus
    ]


def findings(lab):
    found = (event.findings for event in lab.told if event.findings)
    return [[(host, finding.id) for host, finding in some] for some in found]


def with_xid(stamp):
    event = KernelEvent(bus_id(0), "xid", 48, 1, 0, 0, "NVRM: Xid 48", str(stamp))
    return System(kernel_log=KernelLog((event,)))


async def test_a_card_is_news_once_when_it_has_stayed_free():
    async with bench() as lab:
        await lab.run(100, BUSY, gpu(1))
        await lab.run(30, IDLE, gpu(1))
        assert lab.told == []
        await lab.run(10, IDLE, gpu(1))
        assert cards(lab) == [[("lab9", 0)]]
        await lab.run(200, IDLE, gpu(1))
        assert len(lab.told) == 1
    assert events.text(lab.told[0]) == "1 GPU is free\nlab9: GPU 0 (1× L40)"


async def test_neither_a_gap_between_runs_nor_a_brief_job_is_news():
    async with bench() as lab:
        for _ in range(5):
            await lab.run(5, BUSY, gpu(1))
            await lab.run(20, IDLE, gpu(1, JOB))
        await lab.run(100, BUSY, gpu(1))
    assert lab.told == []


async def test_a_card_that_could_not_be_read_was_not_taken():
    async with bench(events=(EventKind.GPU_FREE,)) as lab:
        await lab.run(5, IDLE)
        await lab.run(60, gpu(0, processes=None))
        await lab.run(60, IDLE, driver=Driver("nvml", error=GputuiError(ErrorCode.DRIVER_FAILED)))
        await lab.outage(600)
        await lab.run(60, IDLE)
    assert lab.told == []


async def test_an_outage_or_a_suspend_does_not_count_as_time_free_but_loses_no_news():
    async with bench(events=(EventKind.GPU_FREE,)) as lab:
        await lab.run(5, BUSY)
        await lab.run(10, IDLE)
        await lab.outage(40)
        await lab.run(10, IDLE)
        lab.now += 3600
        await lab.run(20, IDLE)
        assert lab.told == []
        await lab.run(20, IDLE)
        assert cards(lab) == [[("lab9", 0)]]


async def test_many_hosts_make_one_event_whose_text_fits_a_chat():
    names = [f"host-{n}" for n in range(40)]
    async with bench(*names, free_after=1) as lab:
        await lab.run(1, BUSY, gpu(1, JOB))
        await lab.run(9, IDLE, gpu(1))
    assert cards(lab) == [[(name, index) for name in names for index in (0, 1)]]
    lines = events.text(lab.told[0]).split("\n")
    assert lines[:2] == ["80 GPUs are free", "host-0: GPU 0, 1 (2× L40)"]
    assert (len(lines), lines[-1]) == (11, "and 31 more")


async def test_cards_are_told_once_a_minute_and_only_while_they_are_free():
    async with bench(free_after=20) as lab:
        await lab.run(5, BUSY, gpu(1, JOB), gpu(2, JOB))
        await lab.run(30, IDLE, gpu(1, JOB), gpu(2, JOB))
        await lab.run(45, IDLE, gpu(1), gpu(2))
        assert cards(lab) == [[("lab9", 0)]]
        await lab.run(15, IDLE, gpu(1), gpu(2, JOB))
        assert cards(lab)[1:] == [[("lab9", 1)]]
        await lab.run(70, IDLE, gpu(1), gpu(2))
        assert cards(lab)[2:] == [[("lab9", 2)]]


async def test_a_critical_finding_is_told_once_through_outages_and_flapping():
    async with bench("lab9", "w5", events=(EventKind.CRITICAL_FINDING,)) as lab:
        await lab.run(5, BAD, gpu(1, persistence=False))
        assert findings(lab) == [[("lab9", "memory-errors"), ("w5", "memory-errors")]]
        await lab.outage(2 * QUIET_S)
        for _ in range(5):
            await lab.run(5, BAD)
            await lab.run(600, BUSY, step=50)
        assert len(lab.told) == 1
        await lab.run(int(QUIET_S), BUSY, step=50)
        await lab.outage(30)
        await lab.run(5, BAD, on=["lab9"])
        assert findings(lab)[1:] == [[("lab9", "memory-errors")]]


async def test_a_check_that_cannot_run_does_not_make_its_finding_new():
    async with bench() as lab:
        await lab.run(5, BAD)
        await lab.run(2 * int(QUIET_S), BAD, step=50, driver=Driver("nvml", released=True))
        await lab.run(5, BAD)
    assert len(lab.told) == 1


async def test_an_xid_that_repeats_is_told_every_half_hour():
    async with bench() as lab:
        for stamp in range(40):
            await lab.run(50, BUSY, step=50, system=with_xid(stamp))
    assert findings(lab) == [[("lab9", "xid")]] * 2


async def test_an_xid_that_has_stopped_is_not_told_again():
    async with bench() as lab:
        await lab.run(6, BUSY, system=with_xid(1))
        await lab.run(2 * int(QUIET_S), BUSY, step=50, system=with_xid(2))
    assert len(lab.told) == 1


async def test_an_acknowledged_finding_is_quiet_until_it_occurs_anew():
    async with bench() as lab:
        await lab.run(1, BUSY, system=with_xid(1))
        lab.doctor.acknowledge("lab9", lab.doctor.findings("lab9")[0])
        await lab.run(10, BUSY, system=with_xid(1))
        # As at the next start, with the acknowledgement on file.
        host = lab.fleet.hosts["lab9"]
        lab.fleet.remove("lab9")
        lab.fleet.add(replace(host, source=Fed()))
        await lab.run(10, BUSY, system=with_xid(1))
        assert lab.told == []
        await lab.run(5, BUSY, system=with_xid(2))
        assert findings(lab) == [[("lab9", "xid")]]


async def test_a_steady_trickle_is_told_within_ten_seconds_and_the_rest_at_the_end(monkeypatch):
    # Or its own timer might send a batch between a step of the clock and that second's Sample.
    monkeypatch.setattr("gputui.notify.notifier._POLL_S", 3600)
    names = [f"host-{n}" for n in range(14)]
    async with bench(*names) as lab:
        for name in names:
            await lab.run(1, BAD, on=[name])
    assert list(map(len, findings(lab))) == [11, 3]


async def test_the_settings_choose_the_kinds():
    async with bench(events=(EventKind.JOB_ENDED,), free_after=1) as lab:
        await lab.run(5, BAD)
        await lab.run(20, IDLE)
    assert lab.told == []


async def test_the_json_has_its_data_in_english_and_its_text_in_the_users_language():
    async with bench() as lab:
        await lab.run(5, BAD)
    use_language("zh")
    line = event_json.render(lab.told[0], simulated=False)
    event = json.loads(line)
    assert line.isascii() and not event["text"].isascii()
    assert (event["version"], event["kind"]) == (1, "critical-finding")
    assert event["at"] == "2027-01-15T08:00:03Z"
    assert event["findings"][0].items() >= {"host": "lab9", "summary": "Memory errors"}.items()
