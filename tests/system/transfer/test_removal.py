"""Counting a tree, and then deleting exactly what was counted."""

import asyncio
import contextlib
import os
import shlex

import pytest

from gputui.transfer.endpoints.local import LocalEndpoint
from gputui.transfer.endpoints.remote import RemoteEndpoint
from gputui.transfer.removal.counting import count
from gputui.transfer.removal.deleting import delete
from gputui.transfer.types.failure import FailureReason
from tests.rig import parts
from tests.rig.files import going
from tests.rig.trees import EMPTY_FOLDER, Link, contents, lay_out
from tests.rig.trips import absolute, job, server_at

pytestmark = going("download", "upload", "upload by SFTP")


@contextlib.asynccontextmanager
async def target_of(trip):
    """Yields the target's endpoint, and the path by which it knows the target folder."""
    place = trip.request(".", ".").target
    if place.host is None:
        yield LocalEndpoint(in_threads=True), place.path
        return
    async with trip.connector() as connect:
        with contextlib.closing(RemoteEndpoint(place.host, connect, trip.notices.append)) as remote:
            await remote.use_helper(".", writes=True)
            yield remote, "."


@contextlib.contextmanager
def bind_mounted(trip, source, point):
    parts.isolation()
    server, folder = server_at(trip, trip.target), absolute(trip, trip.target)

    def run(*words):
        return server.run(shlex.join(words), "root") if server else parts.run(*words)

    run("mount", "--bind", f"{folder}/{source}", f"{folder}/{point}")
    try:
        yield
    finally:
        run("umount", "-l", f"{folder}/{point}")


def kept(failures):
    return {os.path.basename(failure.path): failure.reason for failure in failures}


async def test_only_what_was_counted_goes_and_nothing_behind_a_link(trip):
    outside = {"outside/precious": b"keep"}
    tree = {"t/a": b"12345", "t/ro/b": b"123", "t/none": EMPTY_FOLDER, "t/out": Link("../outside")}
    tree |= {"t/moved/deep/m": b"m", "t/edited": b"old", "t/grows/g": b"g", "t/log": b""}
    lay_out(trip.target, outside | tree | {"link": Link("outside"), "t/caf\udce9": Link("gone")})
    os.link(trip.target / "t/a", trip.target / "t/ro/a-again")
    (trip.target / "t/ro").chmod(0o555)
    log = []
    async with target_of(trip) as (endpoint, at):
        plan = await count(endpoint, [f"{at}/t", f"{at}/link"])
        assert (plan.files, plan.folders, plan.bytes, plan.failures) == (10, 6, 18, [])
        (trip.target / "t/moved").rename(trip.target / "elsewhere")
        lay_out(trip.target, {"t/moved": Link("../elsewhere"), "t/grows/new": b"n"})
        (trip.target / "t/edited").write_bytes(b"new")
        with job(trip, trip.target, "exec 3>>t/log"):
            result = await delete(endpoint, plan, lambda **line: log.append(line), unlock=True)
    assert contents(trip.target) == outside | {
        "elsewhere/deep/m": b"m",
        "t/moved": Link("../elsewhere"),
        "t/grows/new": b"n",
        "t/edited": b"new",
        "t/log": b"",
    }
    changed = dict.fromkeys(["deep", "grows", "edited"], FailureReason.KEPT_CHANGED)
    assert kept(result.failures) == changed | {"log": FailureReason.KEPT_IN_USE}
    assert (result.files, result.folders, result.bytes) == (7, 2, 14)
    lines = [(line["event"], line["files"]) for line in log]
    assert lines == ([("started", 10), ("failed", 7)] if endpoint.host else [])
    assert all(line["user"] == server_at(trip, trip.target).user for line in log)


async def test_a_mount_point_is_not_entered(trip):
    lay_out(trip.target, {"data/set": b"keep", "t/a": b"a", "t/mounted here": EMPTY_FOLDER})
    with bind_mounted(trip, "data", "t/mounted here"):
        async with target_of(trip) as (endpoint, at):
            plan = await count(endpoint, [f"{at}/t"])
            result = await delete(endpoint, plan, lambda **line: None)
    assert kept(plan.failures) == {"mounted here": FailureReason.MOUNT_POINT}
    assert result.failures == []
    assert contents(trip.target) == {"data/set": b"keep", "t/mounted here": EMPTY_FOLDER}


async def test_a_deletion_that_is_stopped_has_counted_all_that_went(trip, monkeypatch):
    lay_out(trip.target, {f"ds/{folder}/{name}": b"x" for folder in range(40) for name in "ab"})
    audited = []
    async with target_of(trip) as (endpoint, top):
        plan, remove = await count(endpoint, [f"{top}/ds"]), endpoint.remove_entries

        async def stop_before_the_answer(*arguments):
            failures = await remove(*arguments)
            if not deleting.cancelling():
                deleting.cancel()
            await asyncio.sleep(0.01)
            return failures

        monkeypatch.setattr(endpoint, "remove_entries", stop_before_the_answer)
        deleting = asyncio.create_task(
            delete(endpoint, plan, lambda **line: audited.append(line), audits_this_machine=True)
        )
        with pytest.raises(asyncio.CancelledError):
            await deleting
    left = len(list(trip.target.glob("ds/*/*")))
    assert (audited[-1]["event"], audited[-1]["files"]) == ("interrupted", 80 - left)
    assert 0 < left < 80
