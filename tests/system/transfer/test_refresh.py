"""`--skip-existing` moves only what changed."""

import asyncio
import errno
import os
import random
import time

import pytest

from gputui.transfer import verify
from gputui.transfer.endpoints.helper.client import HelperClient
from gputui.transfer.endpoints.local import LocalEndpoint
from gputui.transfer.fileops import files, refreshing
from gputui.transfer.refresh import early_listing
from gputui.transfer.refresh.blocks import BLOCK_BYTES
from gputui.transfer.types.failure import FailureReason
from gputui.transfer.types.notice import NoticeKind
from tests.rig import parts
from tests.rig.files import DIRECTIONS, Trip, going, tree
from tests.rig.lab import until
from tests.rig.trees import LARGE, MIB, PAST, Link, contents, lay_out, noise
from tests.rig.trips import interrupt, reported

ROUNDS = int(os.environ.get("GPUTUI_BLOCK_ROUNDS", "5"))
OLD = noise(LARGE + 5)
REFRESH = {"recursive": True, "skip_existing": True}
ODD_NAME = os.fsdecode(b"12 \xb2\n")


def changed(data, *offsets):
    data = bytearray(data)
    for offset in offsets:
        data[offset] ^= 1
    return bytes(data)


def earlier_copy(trip, entries):
    """Files as a plain copy leaves them: with a time of their own."""
    lay_out(trip.target / "ds", entries)
    for name in entries:
        os.utime(trip.target / "ds" / name, (PAST + 100, PAST + 100))


async def refresh(trip, **options):
    return await trip.copy("ds", ".", **REFRESH, **options)


@pytest.fixture
def hashed(monkeypatch):
    """The names of the files on this machine that were hashed."""
    names, digests = set(), files.digests

    def spy(ranges):
        names.update(os.path.basename(path) for path, _, _ in ranges)
        return digests(ranges)

    monkeypatch.setattr(files, "digests", spy)
    return names


@pytest.mark.parametrize("way", DIRECTIONS)
async def test_a_refresh_after_a_plain_copy_moves_only_what_differs(lab, tmp_path, way, hashed):
    trip = Trip(lab, tmp_path, way, {"python": parts.python36()})
    same = {"empty": b"", "sub/small": b"same", ODD_NAME: b"odd", "large": OLD}
    earlier_copy(trip, same | {"lr": b"0.005", "log": OLD, "cut": OLD, "edited": OLD})
    new = {"lr": b"0.001", "log": OLD + b"tail", "cut": OLD[:-9], "sub/new": b"new"}
    lay_out(trip.source / "ds", same | new | {"edited": changed(OLD, MIB, -1)})
    before, inode = tree(trip.target), (trip.target / "ds/large").stat().st_ino

    await refresh(trip, dry_run=True)
    announced = [each.path for each in trip.notices if each.kind is NoticeKind.WOULD_COPY]
    assert sorted(path.rpartition("ds/")[2] for path in announced) == sorted([*new, "edited"])
    assert (tree(trip.target), (trip.target / "ds/large").stat().st_mtime) == (before, PAST + 100)

    summary = await refresh(trip)
    assert (summary.failures, tree(trip.target / "ds")) == ((), tree(trip.source / "ds"))
    assert (summary.files, summary.skipped_files) == (5, 4)
    assert summary.bytes == len(b"0.001tailnew") + BLOCK_BYTES + 5
    assert summary.reused_bytes == 3 * len(OLD) - 9 - BLOCK_BYTES - 5
    assert (trip.target / "ds/large").stat().st_ino == inode
    progress = trip.transfer.progress()
    assert (progress.done_bytes, progress.done_files) == (
        progress.total_bytes,
        progress.total_files,
    )

    hashed.clear()
    summary = await refresh(trip)
    assert (summary.files, summary.skipped_files, hashed) == (0, 9, set())
    assert trip.transfer.progress().total_bytes == progress.total_bytes


@going("local")
@pytest.mark.parametrize("seed", range(ROUNDS))
async def test_exactly_the_blocks_that_differ_are_moved(trip, monkeypatch, seed):
    monkeypatch.setattr(verify, "REQUEST_BYTES", 3 * BLOCK_BYTES)  # so that it takes many requests
    dice = random.Random(seed)
    size = dice.choice([len(OLD), len(OLD), LARGE, dice.randint(2 * MIB + 1, 4 * MIB)])
    edits = dice.sample(range(size), dice.choice([0, 1, 1, 6]))
    new = changed((OLD + noise(MIB))[:size], *edits)
    earlier_copy(trip, {"a": OLD})
    lay_out(trip.source / "ds", {"a": new})
    common = min(size, len(OLD))
    starts = {offset - offset % BLOCK_BYTES for offset in edits if offset < common}
    expected = size - common + sum(min(BLOCK_BYTES, common - start) for start in starts)
    assert ((await refresh(trip)).bytes, tree(trip.target)) == (expected, tree(trip.source))
    assert trip.transfer.progress().done_bytes == size


@going("local")
@pytest.mark.parametrize(
    "options", [{"exclude": ("*.o",)}, {"include": ("a*",)}, {"gitignore": True}]
)
async def test_unchanged_files_that_a_filter_leaves_out_are_not_counted(trip, options):
    for folder in (trip.source, trip.target):
        lay_out(folder / "ds", {"a": b"1", "a2": b"22", "b.o": b"333"})
    lay_out(trip.source / "ds", {".gitignore": b"*.o\n.gitignore"})
    assert (await refresh(trip, **options)).skipped_files == 2


@going("upload by SFTP")
async def test_without_the_helper_a_file_of_another_time_is_copied_whole_once(trip):
    earlier_copy(trip, {"large": OLD})
    lay_out(trip.source / "ds", {"large": OLD})
    assert [(await refresh(trip)).bytes for _ in range(2)] == [len(OLD), 0]


@going("download")
def test_the_summary_says_what_was_reused(trip):
    earlier_copy(trip, {"log": OLD})
    lay_out(trip.source / "ds", {"log": OLD + b"tail"})
    said = trip.cp("-r", "--skip-existing", "ds", ".").stderr
    assert said.startswith("1 file, 4 B in") and said.endswith("; 3.1 MB reused\n")


@going("local")
async def test_a_plain_copy_reuses_nothing_and_a_new_file_is_only_sampled(trip, monkeypatch):
    monkeypatch.setattr(refreshing, "block_digests", None)
    earlier_copy(trip, {"a": OLD})
    lay_out(trip.source / "ds", {"a": OLD})
    assert (await trip.copy("ds", ".", recursive=True)).bytes == len(OLD)
    lay_out(trip.source / "ds", {"a": noise(len(OLD), "other")})
    assert (await refresh(trip)).bytes == len(OLD)


@going("local")
async def test_a_disk_that_keeps_no_times_is_compared_by_hash_every_time(trip, monkeypatch):
    def refuse(*_):
        raise PermissionError

    earlier_copy(trip, {"a": b"same", "b": b"same"})
    lay_out(trip.source / "ds", {"a": b"same", "b": b"same"})
    monkeypatch.setattr(os, "utime", refuse)
    summary = await refresh(trip)
    assert (summary.failures, summary.files, summary.skipped_files) == ((), 0, 2)
    assert trip.events.count(NoticeKind.ATTRIBUTES_REFUSED) == 1
    (trip.target / "ds/b").write_bytes(b"else")
    assert ((await refresh(trip)).files, (trip.target / "ds/b").read_bytes()) == (1, b"same")


@going("local")
async def test_a_target_that_changes_after_its_hash_is_copied_and_not_stamped(trip, monkeypatch):
    stamp_files = refreshing.stamp_files

    def edit_first(stamps):
        (trip.target / "ds/a").write_bytes(b"else")
        return stamp_files(stamps)

    earlier_copy(trip, {"a": b"same"})
    lay_out(trip.source / "ds", {"a": b"same"})
    monkeypatch.setattr(refreshing, "stamp_files", edit_first)
    assert ((await refresh(trip)).files, (trip.target / "ds/a").read_bytes()) == (1, b"same")


@going("local")
async def test_a_file_that_only_claims_to_be_empty_is_not_equal_to_an_empty_one(trip):
    earlier_copy(trip, {"version": b""})
    lay_out(trip.source / "ds", {"version": Link("/proc/version")})
    await refresh(trip)
    assert (trip.target / "ds/version").read_bytes().startswith(b"Linux")


@going("local")
async def test_a_snapshot_of_hard_links_keeps_its_contents_and_times(trip):
    earlier_copy(trip, {"same": b"same", "log": OLD})
    for name in ("same", "log"):
        os.link(trip.target / "ds" / name, trip.target / name)
    lay_out(trip.source / "ds", {"same": b"same", "log": OLD + b"tail"})
    assert ((await refresh(trip)).bytes, tree(trip.target / "ds")) == (4, tree(trip.source / "ds"))
    assert (trip.target / "log").read_bytes() == OLD
    await refresh(trip, preserve=True)
    times = [(trip.target / name).stat().st_mtime for name in ("same", "ds/same")]
    assert times == [PAST + 100, PAST]


@going("local")
@pytest.mark.parametrize("event", ["old edited", "old cut", "old removed", "source edited"])
async def test_a_change_during_the_reuse_leaves_a_right_file(trip, monkeypatch, event):
    old, source = trip.target / "ds/a", trip.source / "ds/a"
    events = {
        "old edited": lambda: old.write_bytes(changed(OLD, 7)),
        "old cut": lambda: os.truncate(old, MIB + 1),
        "old removed": old.unlink,
        "source edited": lambda: lay_out(source.parent, {"a": changed(OLD, 7) + b"tail"}),
    }
    pending, reuse_blocks = [events[event]], refreshing.reuse_blocks

    def change_first(*arguments):
        while pending:
            pending.pop()()
        return reuse_blocks(*arguments)

    earlier_copy(trip, {"a": OLD})
    lay_out(source.parent, {"a": OLD + b"tail"})
    monkeypatch.setattr(refreshing, "reuse_blocks", change_first)
    summary = await refresh(trip)
    assert (summary.failures, pending, tree(old.parent)) == ((), [], tree(source.parent))


@going("local")
async def test_a_full_disk_keeps_the_old_file_and_the_rerun_still_reuses(trip, monkeypatch):
    def fill_up(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    earlier_copy(trip, {"a": OLD})
    lay_out(trip.source / "ds", {"a": OLD + b"tail"})
    with monkeypatch.context() as patch:
        patch.setattr(refreshing, "write_all", fill_up)
        assert [each.reason for each in (await refresh(trip)).failures] == [FailureReason.DISK_FULL]
    assert (trip.target / "ds/a").read_bytes() == OLD
    assert ((await refresh(trip)).bytes, tree(trip.target)) == (4, tree(trip.source))


@going("upload")
async def test_a_resumed_refresh_repairs_its_partial_file_from_the_old_one(trip):
    earlier_copy(trip, {"a": OLD})
    lay_out(trip.source / "ds", {"a": OLD + noise(6 * MIB)})
    await interrupt(trip, "ds", ".", at_bytes=LARGE + MIB, **REFRESH)
    assert (trip.target / "ds/a").read_bytes() == OLD
    (partial,) = (trip.target / "ds").glob("*.gputui-part")
    partial.write_bytes(changed(partial.read_bytes(), 7))
    summary = await refresh(trip)
    assert (reported(summary), tree(trip.target)) == (set(), tree(trip.source))
    assert summary.reused_bytes == MIB
    assert summary.bytes < 6 * MIB


@going("local")
async def test_the_so_far_file_of_a_log_is_reused_and_removed(trip):
    lay_out(trip.target / "ds", {"a.gputui-so-far.log": OLD, "b": b"b", "b.gputui-so-far": b""})
    lay_out(trip.source / "ds", {"a.log": OLD + b"tail", "b": b"b"})
    assert ((await refresh(trip)).bytes, tree(trip.target)) == (4, tree(trip.source))


@going("download")
async def test_a_listing_survives_a_lost_connection(trip, monkeypatch):
    entries = {str(number): b"x" for number in range(7)} | {"link": Link("0")}
    lay_out(trip.source / "ds", entries)
    lay_out(trip.target / "ds", entries | {"3": b"longer"})
    scan_briefly = LocalEndpoint.scan_briefly

    def cut_first(endpoint, folder):
        trip.lab.servers["lab9"].listener.cut()
        return scan_briefly(endpoint, folder)

    monkeypatch.setattr(LocalEndpoint, "scan_briefly", cut_first)
    monkeypatch.setattr(refreshing, "_NAMES_AT_ONCE", 2)
    monkeypatch.setattr(refreshing, "_PAGE_ROWS", 2)
    summary = await refresh(trip)
    assert (summary.failures, summary.files, summary.skipped_files) == ((), 1, 7)
    assert NoticeKind.RECONNECTING in trip.events
    assert contents(trip.target) == contents(trip.source)


@going("upload")
@pytest.mark.parametrize("is_fresh", [True, False])
async def test_an_early_listing_is_used_only_while_it_is_fresh(trip, monkeypatch, is_fresh):
    for folder in (trip.source, trip.target):
        lay_out(folder / "ds", {ODD_NAME: b"same", "a": b"same"})
    monkeypatch.setattr(early_listing, "_FRESH_S", 600)
    early = early_listing.EarlyListing(early_listing.local_tree(trip.request("ds", ".", **REFRESH)))
    monkeypatch.setattr(early_listing, "current", early)
    if is_fresh:
        monkeypatch.setattr(LocalEndpoint, "scan_briefly", None)
    else:
        early.collect()
        lay_out(trip.source / "ds", {"a": b"longer"})
        monkeypatch.setattr(early_listing, "_FRESH_S", 0)
    summary = await refresh(trip)
    assert (summary.files, tree(trip.target)) == (0 if is_fresh else 1, tree(trip.source))


@going("local")
async def test_a_file_that_is_saved_again_just_after_a_refresh_is_not_skipped(trip):
    lay_out(trip.source / "ds", {"a": b""})
    await asyncio.sleep(1.02 - time.time() % 1)  # so that both saves could fall in one second
    for data in (b"lr: 0.001", b"lr: 0.005"):
        (trip.source / "ds/a").write_bytes(data)
        await refresh(trip)
        assert (trip.target / "ds/a").read_bytes() == data


@pytest.mark.parametrize(("sessions", "helpers"), [(10, 2), (2, 1)])
async def test_a_second_helper_shares_a_long_listing_if_it_may(
    lab, tmp_path, monkeypatch, sessions, helpers
):
    trip = Trip(lab, tmp_path, "download", {"sshd": [f"MaxSessions {sessions}"]})
    same = {f"{number}/same": b"same" for number in range(200)}
    lay_out(trip.target / "ds", same)
    lay_out(trip.source / "ds", same | {f"{number}/new": b"new" for number in range(0, 200, 9)})
    scan, server = HelperClient.scan_briefly, lab.servers["lab9"]

    def started():
        return server.log().count("Starting session: command")

    async def slow_disk(helper, folder):
        if not folder.endswith("ds"):
            await until(lambda: started() == helpers)
        async for page in scan(helper, folder):
            yield page

    monkeypatch.setattr(HelperClient, "scan_briefly", slow_disk)
    summary = await refresh(trip)
    assert (summary.failures, summary.files, summary.skipped_files) == ((), 23, 200)
    assert tree(trip.target) == tree(trip.source)
    assert started() == helpers
