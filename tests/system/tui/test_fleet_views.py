"""The Fleet pane's compact view and its view of free GPUs."""

import asyncio
import re

import pytest

from gputui.model.errors import ErrorCode, GputuiError
from gputui.model.gpu import Gpu, MigSlice, Process
from gputui.model.sample import Sample
from gputui.monitor.fleet import Fleet, Host
from gputui.monitor.source import Source
from gputui.session.session import Session
from gputui.storage.store import Store
from gputui.tui.app import GputuiApp
from gputui.tui.dialogs.confirm import DialogPrompter
from gputui.tui.panes.fleet import gpu_lines
from tests.rig.gpus import GIB, MIB, fake_gpu
from tests.rig.screen import NOON, lab_app, running

ORDER = "CUDA_DEVICE_ORDER=PCI_BUS_ID"


def gpu(index, load=100, **changes):
    figures = {"memory_used_bytes": 40 * GIB * bool(load), "memory_total_bytes": 45 * GIB}
    jobs = (Process(7, "C", "ann", "train", 40 * GIB),) * bool(load)
    return Gpu(index, f"GPU-{index}", utilization_pct=load, processes=jobs, **figures | changes)


class Given(Source):
    """A host that shows what the test gives it."""

    def __init__(self):
        super().__init__()
        self.queue = asyncio.Queue()
        self.queue.put_nowait([gpu(index) for index in range(8)])

    async def samples(self):
        while gpus := await self.queue.get():
            yield Sample(NOON, gpus=tuple(gpus), gpus_read_at=NOON)
        raise GputuiError(ErrorCode.CONNECTION_LOST)

    async def close(self):
        pass


@pytest.fixture
def hundred():
    return {f"n{number:02}": Given() for number in range(100)}


def app_of(sources, clock=lambda: NOON):
    fleet = Fleet((Host(name, source, source) for name, source in sources.items()), clock)
    return GputuiApp(Session(fleet, Store.of_this_user()), DialogPrompter())


async def test_a_hundred_hosts_fit_80_by_24_and_each_says_how_it_is(hundred):
    now = [NOON]
    async with running(app_of(hundred, lambda: now[0]), (80, 24)) as screen:
        await screen.shows("800 GPUs")
        await screen.shows("n99   ▇▇▇▇▇▇▇▇")
        assert sorted(re.findall(r"(\w+)   ▇{8}", screen.text)) == list(hundred)
        hundred["n98"].queue.put_nowait(None)
        hundred["n99"].queue.put_nowait([gpu(0, 0), gpu(1, 50), gpu(2, state="lost")])
        await screen.shows("n98   down")
        await screen.shows("n99", "○▄×")
        now[0] += 10
        await screen.shows("n99", " ░░░ ")


async def test_arrows_and_the_mouse_pick_a_host_and_z_opens_its_gpus(hundred):
    async with running(app_of(hundred), (80, 24)) as screen:
        await screen.shows("800 GPUs")
        await screen.press("left", "right", "right", "down")
        await screen.shows("▌n41")
        await screen.click("n87")
        await screen.press("right")
        await screen.shows("▌n87")
        await screen.press("z")
        await screen.shows("▌● n87")
        await screen.press("down", "z")
        await screen.shows("▌n87")


async def test_a_tall_compact_view_shows_the_gpus_of_the_selected_host(hundred):
    async with running(app_of(hundred), (120, 40)) as screen:
        await screen.shows("● n00")
        await screen.press("down")
        await screen.shows("● n01")


async def test_only_lines_that_are_in_sight_and_have_changed_are_drawn(hundred, monkeypatch):
    drawn, draw = [], gpu_lines.gpu_line

    def noting(host, *rest):
        drawn.append(host.state.name)
        return draw(host, *rest)

    monkeypatch.setattr(gpu_lines, "gpu_line", noting)
    async with running(app_of(hundred), (80, 24)) as screen:
        await screen.shows("800 GPUs")
        await screen.press("z")
        await screen.shows("100%")
        assert set(drawn) == {"n00", "n01", "n02"}
        drawn.clear()
        for name in ("n50", "n01"):
            hundred[name].queue.put_nowait([gpu(index, 42) for index in range(8)])
        await screen.shows("42%")
        assert drawn == ["n01"] * 8


async def test_a_shows_empty_gpus_before_shared_ones_and_copies_the_line(isolated_lab):
    first, second = isolated_lab.add("lab9"), isolated_lab.add("w5")
    light, full = (
        fake_gpu(
            utilization=30, used=size * GIB, compute=[(first.start("train", "other"), size * GIB)]
        )
        for size in (4, 44)
    )
    desktop = fake_gpu(used=300 * MIB, graphics=[(second.start("train", "other"), 300 * MIB)])
    first.set_gpus([full, light])
    second.set_gpus([fake_gpu(compute="!4"), desktop, fake_gpu(remap_pending=1)])
    async with running(lab_app(isolated_lab), (100, 24)) as screen:
        await screen.shows("5 GPUs", "1 free")
        await screen.press("down", "v")
        await screen.shows("No GPU on that host is free")
        await screen.press("a")
        await screen.shows(f"Copied, for w5: {ORDER} CUDA_VISIBLE_DEVICES=1")
        assert screen.app.clipboard == f"{ORDER} CUDA_VISIBLE_DEVICES=1"
        await screen.shows("4.0/45G")
        starts = [line[1:].split()[:2] for line in screen.lines[4:10]]
        assert [words[0] for words in starts] == ["Empty:", "●", "1", "Another", "●", "1"]
        assert (starts[1][1], starts[4][1]) == ("w5", "lab9")
        await screen.press("down")
        await screen.shows(f"For lab9: {ORDER}")
        await screen.press("v")
        await screen.shows("Copied, for lab9")
        await screen.press("a")
        await screen.shows("44.0/45G")


async def test_a_offers_a_free_slice_and_says_what_was_not_checked():
    slices = tuple(MigSlice(at, at + 1, 0, at * GIB, 10 * GIB, f"MIG-{at}") for at in (1, 0))
    sources = {"a": Given()}
    async with running(app_of(sources)) as screen:
        sources["a"].queue.put_nowait([gpu(0, 0, mig_enabled=True, mig_slices=slices)])
        await screen.shows("└ MIG 0")
        await screen.press("a")
        await screen.shows("Empty: 0 + 1 MIG")
        await screen.shows("not checked for Xid")
        assert screen.app.clipboard == f"{ORDER} CUDA_VISIBLE_DEVICES=MIG-0"
        assert ["free" in line for line in screen.lines if re.search("[├└] MIG", line)] == [0, 1]


async def test_the_selected_host_may_go_away_in_the_view_of_free_gpus():
    sources = {"a": Given(), "b": Given()}
    async with running(app_of(sources)) as screen:
        for source in sources.values():
            source.queue.put_nowait([gpu(0, 0)])
        await screen.shows("2 free")
        await screen.press("a", "down")
        await screen.shows("For b:")
        screen.app.fleet.remove("b")
        await screen.shows("For a:")
