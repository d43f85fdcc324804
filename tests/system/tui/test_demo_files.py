"""Transfers in the demo, whose servers keep names and sizes in memory."""

import os

import asyncssh

from gputui.demo import disk, files
from gputui.demo.server import SimulatedFiles
from tests.rig.lab import digest, until
from tests.rig.screen import demo_app, running


async def test_an_upload_reaches_one_host_and_can_be_copied_on(tmp_path):
    (tmp_path / "mine/deep").mkdir(parents=True)
    (tmp_path / "mine/deep/data").write_bytes(b"x" * 700_000)
    async with running(demo_app(download_folder=str(tmp_path))) as screen:
        await screen.press("5", "tab")
        await screen.shows("d upload mine")
        await screen.press("d")
        await screen.shows("↑ mine", "✓ done")
        await screen.go_to("w5:")
        await screen.shows("d copy checkpoints")
        await screen.waits_for(lambda: screen.text.count("○ mine/") == 1)
        await screen.press("shift+tab")
        await screen.go_to("mine/deep")
        await screen.shows("d copy data to w5:")
        await screen.press("d")
        await screen.waits_for(
            lambda: screen.text.count("700 kB") == 3 and screen.text.count("✓ done") == 2
        )


async def test_the_demo_can_pause_and_resume_and_quitting_leaves_no_partial_file(tmp_path):
    async with running(demo_app(download_folder=str(tmp_path))) as screen:
        queued = screen.app.session.transfers.items
        await screen.press("5")
        await screen.go_to("checkpoints/best.pt")
        await screen.shows("d download best.pt")
        screen.hit("d")
        await until(lambda: queued and queued[0].progress.done_bytes)
        screen.hit("p")
        await screen.shows("best.pt", "paused")
        screen.hit("d")
        await screen.shows("in the queue already")
        await until(lambda: queued[0].summary, seconds=90)
        assert (len(queued), queued[0].summary.failures) == (1, ())

        await screen.go_to("~/embeddings.npy")
        await screen.shows("d download embeddings.npy")
        screen.hit("d")
        await until(lambda: queued[1:] and queued[1].progress.done_bytes)
        screen.hit("q")
        await screen.shows("it will be cancelled")
    assert os.listdir(tmp_path) == ["best.pt"]
    path = f"{files.HOME}/checkpoints/best.pt"
    expected = files.content(path, 0, files.SIZES[path])
    assert digest((tmp_path / "best.pt").read_bytes()) == digest(expected)


async def test_a_demo_server_takes_only_so_many_names(tmp_path, monkeypatch):
    (tmp_path / "one").write_text("too many")
    async with running(demo_app(download_folder=str(tmp_path))) as screen:
        await screen.press("5", "tab")
        await screen.shows("checkpoints/")
        monkeypatch.setattr(disk, "MAX_ENTRIES", len(files.SIZES))
        await screen.shows("d upload one")
        monkeypatch.setattr(disk, "MAX_ENTRIES", len(files.SIZES))
        await screen.press("d")
        await screen.shows("↑ one", "! failed")


async def test_a_demo_job_has_its_checkpoints_in_its_folder():
    async with running(demo_app(download_folder="~")) as screen:
        await screen.press("2")
        await screen.shows("▌", "finetune.py")
        await screen.press("d")
        await screen.shows("/home/demo/lora")
        await screen.shows("epoch-10.pt")


async def test_a_listed_name_that_leads_out_of_its_folder_is_not_offered(monkeypatch):
    async def scandir(self, path):
        for name in (b"../out", b"/etc/out", b"", b"inside"):
            yield asyncssh.SFTPName(name, attrs=asyncssh.SFTPAttrs(size=1, permissions=0o100644))

    monkeypatch.setattr(SimulatedFiles, "scandir", scandir)
    async with running(demo_app(download_folder="~")) as screen:
        await screen.press("5")
        await screen.shows("d download inside")
        await screen.shows("1 entry")


def test_no_request_is_left_to_the_inherited_server_which_uses_the_real_disk():
    inherited = {name for name, value in vars(asyncssh.SFTPServer).items() if callable(value)}
    left = {name for name in inherited - set(vars(SimulatedFiles)) if not name.startswith("_")}
    only_words = {"format_user", "format_group", "format_longname", "convert_attrs"}
    assert left == {*only_words, "map_path", "reverse_map_path", "exit"}
