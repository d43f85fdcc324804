"""The queue of transfers: the real app and the real engine, against real servers."""

import asyncio
import os
import re
import signal
import subprocess

from gputui.storage.store import Store
from gputui.transfer.endpoints.local import LocalEndpoint
from gputui.transfer.journal.store import unfinished
from gputui.transfer.types.names import NameRules
from gputui.transfer.types.notice import NoticeKind
from tests.rig import direct
from tests.rig.files import tree, write
from tests.rig.gpus import GIB, fake_gpu
from tests.rig.lab import GPUTUI, ROOT, digest, until
from tests.rig.screen import lab_app, running

SMALL = (80, 24)


def slow_server(lab, name="lab9"):
    return lab.add(name, python=False, slow=True)


def huge_file(path):
    with path.open("wb") as file:
        file.truncate(2 * GIB)


def journals():
    return unfinished(Store.of_this_user().journals)


async def has_begun(screen):
    await until(
        lambda: any(transfer.progress.done_bytes for transfer in screen.app.session.transfers.items)
    )


async def test_an_upload_and_a_copy_between_servers_show_up_on_the_other_side(lab, tmp_path):
    lab9, w5 = lab.add("lab9"), lab.add("w5")
    (tmp_path / "set").mkdir()
    (tmp_path / "set/a.bin").write_bytes(data := os.urandom(300_000))
    async with running(lab_app(lab, download_folder=str(tmp_path)), SMALL) as screen:
        await screen.press("5", "tab")
        await screen.shows("← d upload set to lab9:")
        await screen.shows("d upload", "q quit")
        await screen.press("d")
        await screen.shows("↑ set", "✓ done")
        await screen.waits_for(lambda: screen.text.count("○ set/") == 2)

        await screen.press("h", "h", "shift+tab")
        await screen.shows("→ d copy set to w5:")
        assert screen.text.count("○ set/") == 1
        await screen.press("d")
        await screen.shows("→ lab9:set", "✓ done")
        await screen.waits_for(lambda: screen.text.count("○ set/") == 2)

        (w5.home / "set/a.bin").write_text("theirs")
        await screen.press("d")
        await screen.shows("Replace what is already there?")
        await screen.press("enter")
        await screen.settles()
        assert (w5.home / "set/a.bin").read_text() == "theirs"
        await screen.press("d")
        await screen.shows("Replace what is already there?")
        await screen.press("y")
        await screen.waits_for(lambda: screen.text.count("✓ done") == 3)
    assert [digest((s.home / "set/a.bin").read_bytes()) for s in (lab9, w5)] == [digest(data)] * 2
    assert os.listdir(w5.home / "set") == ["a.bin"]


async def test_it_asks_about_a_file_that_the_other_side_does_not_show(lab, tmp_path):
    server = lab.add()
    (tmp_path / "notes").write_text("mine")
    async with running(lab_app(lab, download_folder=str(tmp_path))) as screen:
        await screen.press("5", "tab")
        await screen.shows("d upload notes")
        (server.home / "notes").write_text("came after the listing")
        await screen.press("d")
        await screen.shows("Replace what is already there?")


async def test_a_target_that_is_gone_is_not_replaced_by_the_file(lab, tmp_path):
    (lab.add().home / "model.pt").write_text("weights")
    (target := tmp_path / "target").mkdir()
    async with running(lab_app(lab, download_folder=str(target))) as screen:
        await screen.press("5")
        await screen.shows("d download model.pt")
        target.rmdir()
        await screen.press("d")
        await screen.shows("no such")
        await screen.settles()
        assert screen.app.session.transfers.items == []
    assert os.listdir(tmp_path) == []


async def test_a_running_transfer_shows_its_rates_and_cancelling_leaves_nothing(lab, tmp_path):
    server = lab.add(slow=True, python=False)
    huge_file(server.home / "huge")
    (server.home / "next").write_text("after it")
    async with running(lab_app(lab, download_folder=str(tmp_path)), (120, 40)) as screen:
        await screen.press("5")
        await screen.shows("d download huge")
        await screen.press("d")
        await screen.shows("lab9:huge")
        await screen.press("down", "d")
        await screen.shows("lab9:next", "waiting")
        await screen.shows("connection 2", "MB/s")
        await screen.shows("peak", "MB/s")
        await screen.waits_for(lambda: re.search("[▂-█]{2}", screen.text))
        assert re.search(r"Files .*↓ [\d.]+ MB/s", screen.lines[0])
        await screen.press("c")
        await screen.shows("Discard this transfer?")
        await screen.press("y")
        await screen.shows("lab9:huge", "cancelled")
        await screen.shows("lab9:next", "✓ done")
    assert (os.listdir(tmp_path), journals()) == (["next"], [])


async def test_the_gpus_stay_live_during_an_upload_and_quitting_pauses_it(lab, tmp_path):
    server = lab.add()
    huge_file(tmp_path / "huge")
    async with running(lab_app(lab, download_folder=str(tmp_path))) as screen:
        await screen.press("5", "tab")
        await screen.shows("d upload huge")
        screen.hit("d", "1")
        server.set_gpus([fake_gpu(utilization=66)])
        await screen.shows("66%")
        await screen.shows("Files", "↑ ", "B/s")
        screen.hit("q")
        await screen.shows("It will be paused")
        screen.hit("y")
        await until(lambda: screen.app.return_code is not None)
    assert len(journals()) == 1
    partial = {path.name for path in server.home.iterdir() if "huge" in path.name}
    assert partial and "huge" not in partial

    async with running(lab_app(lab, ["lab9"], download_folder=str(tmp_path))) as screen:
        await screen.shows("1 transfer is unfinished")
        await screen.press("5", "tab")
        await screen.shows("lab9 ▾ read-only")
        await screen.shows("lab9 is read-only")
        await screen.press("d", "p", "c", "tab", "p", "c")
        await screen.settles()
        assert [transfer.state.name for transfer in screen.app.session.transfers.items] == [
            "UNFINISHED"
        ]

    async with running(lab_app(lab, download_folder=str(tmp_path)), SMALL) as screen:
        await screen.shows("Files (1)")
        await screen.press("5", "shift+tab")
        await screen.shows("p resume", "c discard")
        await screen.press("c")
        await screen.shows("Its partial files are removed")
        await screen.press("y")
        await screen.hides("Files (1)")
        await screen.settles()
        await until(lambda: screen.app.session.transfers.items[0].is_over)
    assert (partial & set(os.listdir(server.home)), journals()) == (set(), [])


async def test_a_transfer_goes_on_after_a_pause_and_after_a_lost_connection(lab, tmp_path):
    server = slow_server(lab)
    (server.home / "shard").write_bytes(data := os.urandom(1 << 20) * 120)
    async with running(lab_app(lab, download_folder=str(tmp_path)), SMALL) as screen:
        await screen.press("5")
        await screen.shows("d download shard")
        screen.hit("d")
        await has_begun(screen)
        screen.hit("shift+tab", "p")
        await screen.shows("lab9:shard", "paused")
        assert "shard" not in os.listdir(tmp_path)
        (transfer,) = screen.app.session.transfers.items
        paused_at = transfer.progress.done_bytes
        screen.hit("p")
        await until(lambda: transfer.progress.done_bytes > paused_at)  # the old rate still shows
        await screen.shows("lab9:shard", "B/s")
        server.listener.stop()
        await screen.shows("lab9:shard", "reconnecting")
        server.listener.start()
        await screen.shows("lab9:shard", "✓ done", seconds=90)
        assert NoticeKind.RESUMING in [notice.kind for notice in transfer.notices]
    assert os.listdir(tmp_path) == ["shard"]
    assert digest((tmp_path / "shard").read_bytes()) == digest(data)


async def test_what_cp_left_unfinished_is_offered_only_where_its_host_is_watched(lab, tmp_path):
    (lab.add("lab9").home / "shard").write_bytes(data := os.urandom(1 << 20) * 12)
    lab.add("w5")
    command = [*GPUTUI, "cp", "-F", lab.config, "-l", "24000", "lab9:shard", "."]
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    with subprocess.Popen(command, cwd=tmp_path, env=environment, stdin=subprocess.DEVNULL) as cp:
        await until(lambda: any(path.stat().st_blocks for path in tmp_path.iterdir()))
        cp.send_signal(signal.SIGINT)
        assert await asyncio.to_thread(cp.wait) == 130

    elsewhere = lab_app(lab)
    del elsewhere.fleet.hosts["lab9"], elsewhere.fleet.states["lab9"]
    async with running(elsewhere) as screen:
        await screen.shows("w5")
        await screen.settles()
        assert (len(journals()), elsewhere.session.transfers.items) == (1, [])

    async with running(lab_app(lab, ["lab9"], download_folder="~")) as screen:
        await screen.shows("1 transfer is unfinished")
        await screen.press("5")
        await screen.shows("lab9:shard", "unfinished")
        await screen.press("p", "1")
        await screen.shows("lab9:shard: 1 file")
    assert (os.listdir(tmp_path), journals()) == (["shard"], [])
    assert digest((tmp_path / "shard").read_bytes()) == digest(data)


async def test_a_file_that_gets_another_name_is_reported(lab, tmp_path, monkeypatch):
    async def as_on_windows(self, folder, trial_name):
        return NameRules(windows=True)

    monkeypatch.setattr(LocalEndpoint, "name_rules", as_on_windows)
    (lab.add().home / "12:30.log").write_text("noon")
    async with running(lab_app(lab, download_folder=str(tmp_path))) as screen:
        await screen.press("5")
        await screen.shows("d download 12:30.log")
        await screen.press("d")
        await screen.shows("✓ done 1 notice")
        await screen.press("shift+tab", "enter")
        await screen.shows("· ", "12:30.log")
        await screen.shows("12%3A30.log")
    assert (tmp_path / "12%3A30.log").read_text() == "noon"


async def test_every_failure_can_be_read_and_tried_again(lab, tmp_path):
    (folder := lab.add().home / "set").mkdir()
    (folder / "good").write_text("whole")
    for number in range(30):
        os.mkfifo(folder / f"pipe{number:02}")
    async with running(lab_app(lab, download_folder=str(tmp_path)), SMALL) as screen:
        await screen.press("5")
        await screen.shows("d download set")
        await screen.press("d")
        await screen.shows("lab9:set", "! failed 30 failures")
        await screen.press("shift+tab", "enter")
        await screen.shows("From lab9:")
        seen = set()
        for _page in range(8):
            seen |= set(re.findall(r"pipe\d\d", screen.text))
            await screen.press("pagedown")
        assert len(seen) == 30
        for pipe in folder.glob("pipe*"):
            pipe.unlink()
        await screen.press("escape", "p")
        await screen.shows("lab9:set", "✓ done")
    assert os.listdir(tmp_path / "set") == ["good"]


async def test_a_copy_between_servers_is_offered_the_direct_way_and_goes_on_there(lab):
    lab9, w5 = lab.add("lab9", slow=True), lab.add("w5")
    between = direct.join(lab9, w5)
    data = write(lab9.home / "big", 20 << 20)
    async with running(lab_app(lab)) as screen:
        await screen.press("5", "tab", "h", "h", "shift+tab")
        await screen.shows("d copy big to w5:")
        pressing = asyncio.create_task(screen.press("d"))  # the copy can end before this returns
        await has_begun(screen)
        lab9.listener.unplug()  # so that it cannot end before the key
        await pressing
        await screen.shows("R sends it directly")
        await screen.press("R")
        await screen.shows("(●) directly, with the server's own")
        await screen.press("enter")
        await screen.waits_for(lambda: screen.app.session.transfers.items[0].request.direct)
        lab9.listener.plug_in()
        await screen.shows("✓ done")
    assert (tree(w5.home), between.connections > 0) == ({"big": data}, True)
