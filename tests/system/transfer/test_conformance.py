"""One suite for every kind of server on which scp works, and for one that has only a shell."""

import os
import signal
import subprocess

import pytest

from tests.rig.files import MEDIUM, partial_bytes, tree
from tests.rig.filtered import Filtered
from tests.rig.lab import UNSHARED, wait_for
from tests.rig.other_servers import Dropbear, NoShell, Proftpd, Rclone
from tests.rig.sources import write_old

MIB = 1 << 20
SERVERS = {
    "OpenSSH": {},
    "OpenSSH without a shell": {"kind": NoShell},
    "OpenSSH without SFTP": {"sshd": ["#no sftp"]},
    "dropbear": {"kind": Dropbear},
    "ProFTPD": {"kind": Proftpd},
    "ProFTPD with AllowOverwrite": {"kind": Proftpd, "allow_overwrite": True},
    "rclone": {"kind": Rclone},
    "truncating": {"kind": Filtered, "truncate": True, "python": False},
    "truncating with Python": {"kind": Filtered, "truncate": True},
}
# The servers of a usual run, by transport. A thorough run has every server over each.
TRANSPORTS = {
    "builtin": set(SERVERS) - {"ProFTPD with AllowOverwrite"},
    "ssh": {"OpenSSH", "ProFTPD"},
    UNSHARED: {"OpenSSH"},
}
REFUSE_OVERWRITES = {"ProFTPD"}
HOLD_NO_LINKS = {"rclone"}
ALLOW_NO_SECOND_OPEN = {"ProFTPD", "rclone", "truncating", "truncating with Python"}
# Odd sizes, so that no file ends where a request or a range does.
SIZES = {"empty": 0, "small": 1001, "sub/medium": 300_007, "sub/deep/large": 5 * MIB + 3}


def on_every_server(*directions, but=(), transports=TRANSPORTS):
    """Gives a test its `trip`, and in `server` a key of SERVERS."""
    cases = [
        pytest.param(
            *((direction, options), name, transport),
            id=f"{direction}-{name}-{transport}",
            marks=() if name in TRANSPORTS[transport] else pytest.mark.thorough,
        )
        for name, options in SERVERS.items()
        for direction in directions
        for transport in transports
        if name not in but
    ]
    names = ("trip", "server", "transport")
    return pytest.mark.parametrize(names, cases, indirect=["trip", "transport"])


@pytest.fixture(autouse=True)
def transport(request, lab, monkeypatch):
    lab.use(request.param, monkeypatch)


def is_upload(trip):
    return "w5" in trip.lab.servers


def contents(folder):
    """All but dropbear's keys, so that a partial file that was left behind shows."""
    return {name: data for name, data in tree(folder).items() if name.split("/")[0] != ".ssh"}


@on_every_server("upload", but=["OpenSSH without SFTP"], transports=["builtin"])
def test_the_server_is_one_on_which_scp_works(trip, server):
    def scp(source, target):
        command = [
            "scp",
            "-oKexAlgorithms=curve25519-sha256",
            "-F",
            trip.lab.config,
            source,
            target,
        ]
        return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)

    data = write_old(trip.source, {"first": 3 * MIB, "second": 3 * MIB + 1})
    # The exit code is no guide: rclone sends no exit status, which scp takes for a failure.
    assert scp(trip.source / "first", "w5:f").stderr == ""
    overwrite = scp(trip.source / "second", "w5:f")
    assert ("Permission denied" in overwrite.stderr) == (server in REFUSE_OVERWRITES)
    assert contents(trip.target) == {
        "f": data["first" if server in REFUSE_OVERWRITES else "second"]
    }


@on_every_server("download", "upload")
async def test_a_file_arrives_whole(trip, server):
    data = write_old(trip.source, {"model.pt": 3 * MIB + 1})
    assert (await trip.copy("model.pt", ".")).failures == ()
    assert contents(trip.target) == data


@on_every_server("download", "upload")
async def test_a_tree_arrives_whole_with_its_link(trip, server):
    write_old(trip.source / "ds", SIZES)
    (trip.source / "ds/nothing").mkdir()
    # rclone does not show a link to its clients, so none can be downloaded from it.
    if is_upload(trip) or server not in HOLD_NO_LINKS:
        (trip.source / "ds/sub/latest").symlink_to("../small")
    assert (await trip.copy("ds", ".", recursive=True)).failures == ()
    assert contents(trip.target) == contents(trip.source)
    links = {path.name: os.readlink(path) for path in trip.target.rglob("*") if path.is_symlink()}
    assert links == ({} if server in HOLD_NO_LINKS else {"latest": "../small"})


@on_every_server("download", "upload")
async def test_files_are_overwritten_where_scp_may_overwrite_them(trip, server):
    new = write_old(trip.source / "ds", {"small": 1001, "large": 3 * MIB, "was-large": 7})
    old_sizes = {"small": 2002, "large": 4 * MIB, "was-large": 3 * MIB + 1}
    old = {name: trip.put(f"ds/{name}", size) for name, size in old_sizes.items()}
    summary = await trip.copy("ds", ".", recursive=True)
    is_refused = is_upload(trip) and server in REFUSE_OVERWRITES
    assert bool(summary.failures) == is_refused, summary.failures
    assert tree(trip.target / "ds") == (old if is_refused else new)


@on_every_server("upload", but=HOLD_NO_LINKS | REFUSE_OVERWRITES)
async def test_a_link_at_the_target_is_replaced_and_not_written_through(trip, server):
    # ProFTPD follows a link in a rename, under the old name and under the new.
    data = write_old(trip.source / "ds", {"run-B": 11, "best": 12})
    (trip.source / "ds/latest").symlink_to("run-B")
    earlier = trip.put("ds/run-A", 13)
    for name in ("latest", "best"):
        (trip.target / "ds" / name).symlink_to("run-A")
    assert (await trip.copy("ds", ".", recursive=True)).failures == ()
    assert tree(trip.target / "ds") == data | {"latest": data["run-B"], "run-A": earlier}
    assert os.readlink(trip.target / "ds/latest") == "run-B"


@on_every_server("download", "upload")
async def test_an_interrupted_copy_ends_whole_when_it_is_run_again(trip, server):
    data = write_old(trip.source, {"model.pt": (size := MEDIUM)})
    with trip.start("-l", "100000", "model.pt", ".") as process:  # 12.8 MB/s
        wait_for(lambda: partial_bytes(trip.target) > 7 * MIB or process.poll() is not None)
        process.send_signal(signal.SIGINT)
        stderr = process.stderr.read()
    assert process.returncode == 130, stderr
    assert "model.pt" not in contents(trip.target)
    summary = await trip.copy("model.pt", ".")
    assert (summary.failures, contents(trip.target)) == ((), data)
    if not (is_upload(trip) and server in ALLOW_NO_SECOND_OPEN):
        assert summary.bytes < size


@on_every_server("upload")
async def test_a_large_file_arrives_whole_with_extra_connections(trip, server, workers_first):
    data = write_old(trip.source, {"model.pt": MEDIUM})
    assert (await trip.copy("model.pt", ".", connections=2)).failures == ()
    assert contents(trip.target) == data
