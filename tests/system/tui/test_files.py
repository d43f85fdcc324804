"""Browsing in the Files pane."""

import os
import re

from gputui.monitor.fleet import Fleet, Host
from gputui.monitor.sources.live import LiveSource
from gputui.session.session import Session
from gputui.ssh.local import LocalLink
from gputui.storage.store import Store
from gputui.tui.app import GputuiApp
from gputui.tui.dialogs.confirm import DialogPrompter
from tests.rig.gpus import GIB, fake_gpu
from tests.rig.screen import demo_app, lab_app, running

SMALL = (80, 24)


def left_names(screen):
    halves = (line[: len(line) // 2] for line in screen.lines)
    return [match[1] for half in halves if (match := re.search(r"[○✓] (\S+)", half))]


async def lists(screen, *names):
    await screen.waits_for(lambda: left_names(screen) == list(names), f"{names} are not listed")


async def test_sorting_a_glob_and_marks_on_a_real_server(lab, tmp_path):
    (runs := lab.add().home / "runs").mkdir()
    for name, size, mtime in [("e10.pt", 20, 1), ("e9.pt", 300, 2), ("log", 1, 3), (".x", 50, 0)]:
        (runs / name).write_bytes(b"x" * size)
        os.utime(runs / name, (0, 10**9 + mtime))
    (runs / "zoo").mkdir()
    async with running(lab_app(lab, download_folder=str(tmp_path)), SMALL) as screen:
        await screen.press("5")
        await screen.shows("runs/")
        await screen.go_to("runs")
        await lists(screen, "zoo/", "e9.pt", "e10.pt", "log", ".x")
        await screen.press("down", "down", "o")
        await lists(screen, "zoo/", "e9.pt", ".x", "e10.pt", "log")
        await screen.shows("▌", "e10.pt", "20 B", "2001")
        await screen.press("o")
        await lists(screen, "zoo/", "log", "e9.pt", "e10.pt", ".x")
        await screen.press("O")
        await lists(screen, "zoo/", ".x", "e10.pt", "e9.pt", "log")

        await screen.go_to("*.pt")
        await lists(screen, "e10.pt", "e9.pt")
        await screen.shows("runs/*.pt")
        await screen.press("a")
        await screen.shows("2 of 2 selected, 320 B")
        (runs / "e9.pt").rename(runs / "e11.pt")
        await screen.press("r")
        await screen.shows("1 of 2 selected, 20 B")
        await screen.press("escape")
        await screen.hides("selected")
        await screen.press("a", "d")
        await screen.shows("lab9:e10.pt +1", "✓ done")
        await screen.press("backspace")
        await screen.shows("5 entries")
    assert sorted(os.listdir(tmp_path)) == ["e10.pt", "e11.pt"]


async def test_browsing_by_key_and_by_typed_path():
    async with running(demo_app(download_folder="~")) as screen:
        await screen.press("5")
        await screen.shows("▌", "checkpoints/")
        await screen.press("down", "enter")
        await screen.shows("/home/demo/datasets")
        await screen.shows("中文语料.jsonl", "12.0 MB")
        await screen.press("backspace")
        await screen.shows("▌", "datasets/")
        await screen.press("slash", *"~/logs/run-2.log", "enter")
        await screen.shows("▌", "run-2.log")
        await screen.go_to("/nope")
        await screen.shows("/nope: no such file")
        await screen.shows("/home/demo/logs")
        await screen.press("h")
        await screen.shows("w5 ▾")
        await screen.go_to("a100:datasets/speech")
        await screen.shows("a100 ▾")
        await screen.shows("shard-03.tar")


async def test_the_mouse_alone_sorts_selects_copies_and_changes_the_host(tmp_path):
    async with running(demo_app(download_folder=str(tmp_path)), SMALL) as screen:
        await screen.click("Files")
        await screen.click("logs/", times=2)
        await lists(screen, "run-1.log", "run-2.log", "run-3.log")
        await screen.click("SIZE")
        await lists(screen, "run-3.log", "run-2.log", "run-1.log")
        await screen.click("○", "run-1.log")
        await screen.click("○", "run-3.log")
        await screen.click("download 2 selected")
        await screen.click("✓ done")
        await screen.click("details")
        await screen.shows("No failure and no notice.")
        await screen.click("Close")
        await screen.click("clear")
        await screen.hides("Transfers")
        await screen.click("this machine")
        await screen.click("h100")
        await screen.click("Show (enter)")
        await screen.shows("lab9 ▾", "h100 ▾")
        await screen.shows("← d copy checkpoints to lab9:/home/demo/logs")
    assert sorted(os.listdir(tmp_path)) == ["run-1.log", "run-3.log"]


async def test_d_on_a_job_opens_its_working_directory(lab):
    server = lab.add()
    (folder := server.home / "run [1]").mkdir()
    (folder / "last.ckpt").touch()
    job = server.start("train", cwd=f"{server.remote_home}/{folder.name}")
    server.set_gpus([fake_gpu(compute=[(job, GIB)])])
    async with running(lab_app(lab, download_folder="~")) as screen:
        await screen.press("2")
        await screen.shows("1 of 1 processes")
        await screen.press("d")
        await screen.shows("▌", "last.ckpt")
        await screen.press("backspace")
        await screen.hides("last.ckpt")
        await screen.press("2", "enter")
        await screen.shows("lab9 · GPU 0")
        await screen.press("d")
        await screen.shows("▌", "last.ckpt")
        await screen.press("space")
        await screen.shows("1 of 1 selected")


async def test_d_on_a_job_whose_directory_is_hidden_says_so(isolated_lab):
    server = isolated_lab.add()
    server.set_gpus([fake_gpu(compute=[(server.start("train", "other"), GIB)])])
    async with running(lab_app(isolated_lab)) as screen:
        await screen.press("2")
        await screen.shows("1 of 1 processes")
        await screen.press("d")
        await screen.shows("working directory is unknown")
        assert screen.line_with("1 of 1 processes")


async def test_the_host_called_local_is_this_machine(tmp_path):
    (tmp_path / "copies").mkdir()
    (tmp_path / "notes").write_text("kept")
    link = LocalLink()
    session = Session(Fleet([Host("local", LiveSource(link), link)]), Store())
    app = GputuiApp(session, DialogPrompter(), download_folder=str(tmp_path))
    async with running(app) as screen:
        await screen.shows("local")
        await screen.press("d", "h")
        await screen.shows("d copy copies")
        assert screen.text.count("this machine ▾") == 2
        await screen.press("end", "d")
        await screen.shows("Both sides show the same folder.")
        await screen.go_to("copies", key="t")
        await screen.press("d")
        await screen.shows("→ notes", "✓ done")
    assert (tmp_path / "copies/notes").read_text() == "kept"


async def test_a_host_that_cannot_be_listed_says_why_and_is_tried_again(lab):
    server = lab.add()
    (server.home / "there").touch()
    server.listener.stop()
    async with running(lab_app(lab, download_folder="~")) as screen:
        await screen.press("5")
        await screen.shows("refused the connection")
        await screen.shows("Press r to retry")
        server.listener.start()
        await screen.press("r")
        await screen.shows("○ there")
