"""Managing files by the keys of the Files pane."""

import asyncio
import json
import os

import pytest

from gputui.actions.read_only import ReadOnly
from gputui.model.errors import GputuiError
from gputui.session.file_manager import FileManager
from gputui.transfer.endpoints.local import LocalEndpoint
from gputui.transfer.types.request import Location
from tests.rig.screen import demo_app, lab_app, running
from tests.rig.trees import Link, contents, lay_out

SMALL = (80, 24)


async def enter_name(screen, key, name):
    await screen.press(key)
    await screen.shows("Name")
    screen.app.focused.value = name
    await screen.press("enter")


async def test_complete_preview_make_rename_and_delete_on_a_server(lab, tmp_path, private_home):
    home = lab.add().home
    lay_out(home, {"keep/k": b"k", "runs/a/x": b"12345", "runs/a/out": Link("../../keep")})
    lay_out(home, {"runs/log": "损失 [b]0.25\x1b[2J\n".encode("gbk")})
    async with running(lab_app(lab, download_folder=str(tmp_path)), SMALL) as screen:
        await screen.press("5")
        await screen.shows("runs/")
        await screen.press("slash", "r", "tab")
        await screen.waits_for(lambda: screen.app.focused.value == "runs/")
        await screen.press("l", "tab")
        await screen.waits_for(lambda: screen.app.focused.value == "runs/log")
        await screen.press("enter")
        await screen.shows("d download log")
        await screen.press("v")
        await screen.shows("损失 [b]0.25\\x1b[2J")
        await screen.press("escape")

        await enter_name(screen, "n", "new")
        await screen.shows("d download new")
        await enter_name(screen, "e", "a")
        await screen.shows("runs/a exists already")
        await screen.press("2", "enter")
        await screen.shows("d download a2")

        await screen.press("up", "x")
        await screen.shows("This deletes 2 files and 1 folder (5 B) from lab9:")
        await screen.press("enter")
        await screen.settles()
        assert (home / "runs/a/x").exists()
        await screen.press("x")
        await screen.shows("Delete 1 entry?")
        await screen.press("y")
        await screen.shows("Deleted: 2 files and 1 folder (5 B).")
        await screen.shows("2 entries")
    assert (sorted(os.listdir(home / "runs")), contents(home / "keep")) == (
        ["a2", "log"],
        {"k": b"k"},
    )
    (log,) = private_home.rglob("audit.jsonl")
    lines = [json.loads(line) for line in log.read_text().splitlines()]
    assert [(line["action"], line["event"]) for line in lines] == [
        (action, event)
        for action in ("make-folder", "rename", "delete")
        for event in ("started", "done")
    ]


async def test_odd_names_are_renamed_and_deleted_as_they_are_and_escape_stops_a_deletion(
    tmp_path, monkeypatch
):
    gbk = os.fsdecode("数据".encode("gbk"))
    lay_out(tmp_path, {"[b]a b/deep/f": b"1", "[b]a b/g": b"22", f"{gbk}\n.txt": b"333"})
    remove = LocalEndpoint.remove_entries

    async def hang_above_the_deepest(endpoint, folder, *rest):
        if not folder.endswith("deep"):
            await asyncio.Event().wait()
        return await remove(endpoint, folder, *rest)

    monkeypatch.setattr(LocalEndpoint, "remove_entries", hang_above_the_deepest)
    async with running(demo_app(hosts=["w5"], download_folder=str(tmp_path)), SMALL) as screen:
        await screen.press("5", "tab")
        await screen.shows("d upload [b]a b")
        await screen.press("down", "e")
        await screen.shows("Name", r"\xca\xfd\xbe\xdd\n.txt")
        await screen.press("2", "enter")
        await screen.shows("d upload", ".txt2")
        await screen.press("a", "x")
        await screen.shows("Delete 2 entries?")
        await screen.shows("3 B  [b]a b/  (2 files)")
        await screen.press("y")
        await screen.shows("Deleting…")
        await screen.shows("1 file (1 B)")
        await screen.press("escape")
        await screen.shows("The deletion was stopped.")
    files = {path: data for path, data in contents(tmp_path).items() if isinstance(data, bytes)}
    assert files == {"[b]a b/g": b"22", f"{gbk}\n.txt2": b"333"}


async def test_nothing_is_changed_under_another_name_of_a_read_only_host(lab):
    server = lab.add()
    lay_out(server.home, {"d/a": b"a"})
    with open(lab.config) as file:
        block = file.read()
    with open(lab.config, "a") as file:
        file.write("\n" + block.replace("Host lab9", "Host guarded"))
    session = lab.session(hosts=["guarded"])
    manager, folder = FileManager(session), Location("lab9", "d")
    try:
        async with manager.deletion("lab9") as deletion:
            making, renaming = manager.make_folder(folder, "b"), manager.rename(folder, "a", "b")
            for attempt in (making, renaming, deletion.count("d", ["a"]), deletion.delete()):
                with pytest.raises(GputuiError) as caught:
                    await attempt
                assert caught.value.details == {"same_as": "guarded"}
    finally:
        await session.fleet.hosts["lab9"].link.close()
    assert contents(server.home / "d") == {"a": b"a"}


async def test_fix_on_a_full_disk_sizes_it_even_if_the_host_is_read_only(tmp_path):
    app = demo_app(hosts=["attic"], read_only=ReadOnly(True), download_folder=str(tmp_path))
    async with running(app) as screen:
        await screen.press("3")
        await screen.click("/home/demo has")
        await screen.press("f")
        await screen.shows("/home/demo")
        await screen.shows("GB in all")
        await screen.shows("checkpoints/", "192 MB", "demo")
        await screen.press("x")
        await screen.shows("Nothing is made, renamed or deleted")
        await screen.go_to("/data")
        await screen.shows("d download demo")
        await screen.press("u")
        await screen.shows("vision 1.1 GB · speech 420 MB · demo 288 MB")
        await screen.shows("▌", "vision/", "1.1 GB")
        await screen.press("u")
        await screen.hides("OWNER")


async def test_a_copy_onto_a_folder_is_counted_and_can_be_a_mirror(lab, tmp_path):
    home = lab.add().home
    source = {"p/new": b"n", "p/changed": b"after", "p/same": b"s", "p/.gitignore": b"*.pt\n"}
    lay_out(tmp_path / "from", source | {"p/.git/HEAD": b"ref", "p/big.pt": b"weights"})
    lay_out(home, {"p/changed": b"befor", "p/same": b"s", "p/stale": b"old", "p/own.pt": b"w"})
    for name in ("changed", "same"):
        os.utime(home / "p" / name, (0, 0))
    async with running(lab_app(lab, download_folder=str(tmp_path / "from")), SMALL) as screen:
        await screen.press("5", "tab")
        await screen.shows("d upload p")
        await screen.press("d")
        await screen.shows("Leave out what git ignores?")
        await screen.press("y")
        await screen.shows("Replace what is already there?")
        await screen.shows("2 new, 1 changed, 1 the same")
        await screen.press("m")
        await screen.shows("This deletes 1 file (3 B)")
        await screen.press("y")  # it may be meant for something else
        await screen.shows("3 B", "stale")
        await screen.press("tab", "enter")
        await screen.shows("✓ done")
    assert contents(home / "p") == {path[2:]: data for path, data in source.items()} | {
        "own.pt": b"w"
    }


async def test_after_a_mirror_is_declined_the_same_copy_can_be_made_another_way(tmp_path):
    lay_out(tmp_path, {"from/p/a": b"a", "from/p/b": b"b", "to/p/a": b"a", "to/p/mine": b"m"})
    app = demo_app(hosts=["w5"], download_folder=str(tmp_path / "from"))
    async with running(app, SMALL) as screen:
        await screen.press("5", "h")
        await screen.shows("p/")
        await screen.go_to(tmp_path / "to", key="t")
        await screen.shows("d copy p to", "/to")
        await screen.press("d")
        await screen.shows("Replace what is already there?")
        await screen.shows("1 new, 0 changed, 1 the same")
        await screen.press("m")
        await screen.shows("1 B  p/mine")
        await screen.press("escape")
        await screen.shows("Nothing was deleted")
        lay_out(tmp_path, {"from/p/b": b"newer"})
        await screen.press("d")
        await screen.shows("Replace what is already there?")
        await screen.shows("0 new, 1 changed, 1 the same")
        await screen.press("y")
        await screen.shows("✓ done")
    assert contents(tmp_path / "to/p") == {"a": b"a", "b": b"newer", "mine": b"m"}
