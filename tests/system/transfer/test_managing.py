"""Making, renaming, previewing and sizing, on this machine, with the helper and over SFTP."""

import asyncio
import os
import subprocess
import threading
import time

import pytest

from gputui.transfer.endpoints.local import LocalEndpoint
from gputui.transfer.fileops.sizing import SizeWalk
from gputui.transfer.manage import naming, preview, sizes
from gputui.transfer.removal import homes
from gputui.transfer.types.failure import FailureReason, TransferError
from tests.rig.files import going
from tests.rig.lab import until
from tests.rig.other_servers import Rclone
from tests.rig.trees import EMPTY_FOLDER, Link, contents, lay_out
from tests.system.transfer.test_removal import bind_mounted, target_of

everywhere = going("download", "upload", "upload by SFTP")


async def refusal(attempt):
    with pytest.raises(TransferError) as caught:
        await attempt
    return caught.value.failure.reason


@everywhere
async def test_nothing_is_replaced_and_only_regular_files_are_opened(trip):
    tree = {"a": b"a", "b": b"b", "dir": EMPTY_FOLDER, "broken": Link("gone"), "to-b": Link("b")}
    lay_out(trip.target, tree | {"long": b"x" * 300_000, "zero": Link("/dev/zero")})
    os.mkfifo(trip.target / "pipe")
    async with target_of(trip) as (endpoint, at):
        for name in ("b", "dir", "broken"):
            assert await refusal(naming.free_path(endpoint, at, name)) is FailureReason.NAME_TAKEN
        for name in ("..", "dir/x", "x\0", "长" * 86):
            reason = await refusal(naming.free_path(endpoint, at, name))
            assert reason is FailureReason.IMPOSSIBLE_NAME
        taken_meanwhile = naming.rename(endpoint, f"{at}/a", f"{at}/b")
        assert await refusal(taken_meanwhile) is FailureReason.NOT_RENAMED
        await naming.rename(endpoint, f"{at}/to-b", await naming.free_path(endpoint, at, "链 $x"))
        await naming.make_folder(endpoint, await naming.free_path(endpoint, at, "-new"))

        assert await preview.read(endpoint, f"{at}/链 $x") == ("b", 1)
        assert await preview.read(endpoint, f"{at}/long") == ("x" * 256_000, 300_000)
        assert await preview.read(endpoint, "/proc/sys/kernel/ostype") == ("Linux\n", 6)
        for name in ("pipe", "zero", "dir"):
            assert await refusal(preview.read(endpoint, f"{at}/{name}")) is FailureReason.NO_PREVIEW
    for name in ("pipe", "long", "zero"):
        (trip.target / name).unlink()
    tree["链 $x"] = tree.pop("to-b")
    assert contents(trip.target) == tree | {"-new": EMPTY_FOLDER}


async def test_only_the_case_of_a_name_can_change_where_a_disk_ignores_case(tmp_path, monkeypatch):
    def exists_in_any_case(path):
        """As on exfat-fuse, a name that was found is remembered for a second."""
        if os.path.basename(path).lower() in map(str.lower, os.listdir(tmp_path)):
            found_until[path] = time.monotonic() + 1
        return time.monotonic() < found_until.get(path, 0)

    here, found_until = LocalEndpoint(in_threads=True), {}
    lay_out(tmp_path, {"readme": b"1"})
    with monkeypatch.context() as disk:
        disk.setattr(os.path, "lexists", exists_in_any_case)
        await naming.rename(here, f"{tmp_path}/readme", f"{tmp_path}/README")
    assert contents(tmp_path) == {"README": b"1"}
    lay_out(tmp_path, {"Readme": b"2"})
    taken_meanwhile = naming.rename(here, f"{tmp_path}/README", f"{tmp_path}/Readme")
    assert await refusal(taken_meanwhile) is FailureReason.NOT_RENAMED
    assert contents(tmp_path) == {"README": b"1", "Readme": b"2"}


@going("upload", kind=Rclone)
async def test_a_name_that_the_servers_cache_hides_is_not_replaced(trip):
    lay_out(trip.target, {"d/a": b"a"})
    async with target_of(trip) as (endpoint, _):
        path = await naming.free_path(endpoint, "d", "b")
        lay_out(trip.target, {"d/b": b"b"})
        assert await refusal(naming.rename(endpoint, "d/a", path)) is FailureReason.NOT_RENAMED
        await naming.rename(endpoint, "d/a", "d/c")
    assert contents(trip.target) == {"d/c": b"a", "d/b": b"b"}


@everywhere
async def test_a_home_is_refused_by_any_path_and_so_is_what_holds_it(trip):
    async with target_of(trip) as (endpoint, at):
        home = await endpoint.real_path(at if endpoint.host else os.path.expanduser("~"))
        above, name = os.path.split(home)
        lay_out(trip.target, {"up": Link(above), "plain": EMPTY_FOLDER})
        cases = [(above, name), (f"{at}/up", name), ("/", home.split("/")[1]), ("/", "root")]
        for folder, entry in cases:
            reason = await refusal(homes.refuse_homes(endpoint, folder, [entry]))
            assert reason is FailureReason.HOME_FOLDER
        await homes.refuse_homes(endpoint, at, ["up", "plain"])


@everywhere
async def test_sizes_count_a_file_once_and_stay_on_one_disk(trip):
    block = os.urandom(1 << 16)
    tree = {
        "t/big/deep/a": block * 3,
        "t/big/b": block,
        "t/file": block * 2,
        "far/below/f": block * 9,
    }
    lay_out(trip.target, tree | {"t/big/mount": EMPTY_FOLDER, "t/big/out": Link("../../far")})
    lay_out(trip.target, {"t/shut/in/secret": block})
    os.link(trip.target / "t/big/deep/a", trip.target / "t/big/a-again")
    (trip.target / "t/shut/in").chmod(0)
    du = subprocess.check_output(["du", "-sB1", trip.target / "t/big"], text=True).split()[0]
    mount_point_bytes = 512 * (trip.target / "t/big/mount").stat().st_blocks
    found = sizes.FolderSizes()
    with bind_mounted(trip, "far", "t/big/mount"):
        async with target_of(trip) as (endpoint, at):
            await sizes.measure(endpoint, f"{at}/t", found)
            mount = await sizes.mount_of(endpoint, f"{at}/t/big/mount/below")
    assert mount.endswith("/t/big/mount")
    expected = int(du) - mount_point_bytes if endpoint.is_exact else 4 << 16
    assert (found.bytes["big"], found.bytes["file"]) == (expected, 2 << 16)
    assert (found.is_over, found.is_exact("big"), found.other_disks.count) == (True, True, 1)
    assert found.by_owner.total() == found.bytes.total()
    assert [owner for owner in found.by_owner if not owner or owner.isdecimal()] == []
    if endpoint.host or os.getuid():  # root may read anything
        assert (found.is_exact("shut"), found.unreadable.first[-10:]) == (False, "/t/shut/in")


async def test_sizing_a_disk_that_hangs_can_be_stopped_and_keeps_what_it_has(tmp_path, monkeypatch):
    lay_out(tmp_path, {"a/f": b"x" * 5000, "hung/f": b""})
    step, released, stuck = SizeWalk.step, threading.Event(), []

    def hang_at_the_second(walk, seconds):
        if found.bytes:
            stuck.append(threading.current_thread())
            released.wait()
        return step(walk, 0)

    monkeypatch.setattr(SizeWalk, "step", hang_at_the_second)
    found = sizes.FolderSizes()
    task = asyncio.create_task(sizes.measure(LocalEndpoint(in_threads=True), str(tmp_path), found))
    await until(lambda: stuck)
    task.cancel()
    await asyncio.wait([task])
    released.set()
    assert (stuck[0].daemon, found.is_over, found.is_exact("hung")) == (True, False, False)
    assert "hung" in found.bytes
