"""Servers that allow less than OpenSSH does by default, and what a copy may ask of any server."""

import os
import signal
import stat
from collections import Counter

import pytest

from tests.rig import parts, tuning
from tests.rig.files import finish, going, partial_bytes, tree
from tests.rig.filtered import Filtered
from tests.rig.lab import wait_for
from tests.rig.other_servers import Chroot, Proftpd, Rclone
from tests.rig.server import UIDS
from tests.rig.sources import write_old
from tests.rig.trees import PAST, contents, lay_out

MIB = 1 << 20
SMALL_AND_LARGE = {"small": 1001, "large": 3 * MIB + 1}


def server_of(trip):
    (server,) = trip.lab.servers.values()
    return server


def sftp_server(flags):
    """Settings for sshd. The account keeps its shell and Python, so the helper could run."""
    return [f"Subsystem sftp {{sftp_server}} -d $HOME {flags}"]


def succeeds(result):
    assert result.returncode == 0, result.stderr


def complaint(trip, result):
    """What a failed copy says, without the local folder: pytest names that after the test."""
    assert (result.returncode, "Traceback" in result.stderr) == (1, False), result.stderr
    return result.stderr.replace(str(trip.source), "").replace(str(trip.target), "")


def interrupt(trip, folder, *arguments):
    """Starts a copy at 12.8 MB/s, and stops it once some of it is in `folder`."""
    with trip.start("-l", "100000", *arguments) as process:
        wait_for(lambda: partial_bytes(folder) > 5 * MIB or process.poll() is not None)
        process.send_signal(signal.SIGINT)
        stderr = process.stderr.read()
    assert process.returncode == 130, stderr


@going("upload by SFTP", kind=Filtered, truncate=True)
def test_an_upload_is_whole_on_a_server_that_truncates_at_every_open(trip):
    data = write_old(trip.source, {"model.pt": 20_000_000})
    succeeds(trip.cp("model.pt", "."))
    assert tree(trip.target) == data


@going("upload by SFTP", kind=Filtered, truncate=True)
def test_an_interrupted_upload_leaves_the_old_file_on_a_server_that_truncates(trip):
    write_old(trip.source, {"model.pt": 32 * MIB})
    old = trip.put("model.pt", 1001)
    interrupt(trip, trip.target, "model.pt", ".")
    assert tree(trip.target)["model.pt"] == old


@going("upload", kind=Proftpd)
def test_new_large_files_arrive_on_a_server_that_allows_no_overwrite(trip):
    data = write_old(trip.source / "ds", {"a.pt": 5_000_000, "b.pt": 5_000_001})
    succeeds(trip.cp("-r", "ds", "."))
    assert tree(trip.target / "ds") == data


@going("upload", kind=Rclone)
def test_a_large_file_arrives_on_a_server_that_takes_writes_only_in_order(trip):
    data = write_old(trip.source, {"model.pt": 3_000_000})
    succeeds(trip.cp("model.pt", "."))
    assert tree(trip.target) == data


@going("upload", sshd=sftp_server("-u 077"))
def test_the_umask_of_the_sftp_server_holds_for_files_of_every_size(trip):
    data = write_old(trip.source / "ds", SMALL_AND_LARGE)
    for name in data:
        (trip.source / "ds" / name).chmod(0o644)
    succeeds(trip.cp("-r", "ds", "."))
    modes = {name: stat.S_IMODE((trip.target / "ds" / name).stat().st_mode) for name in data}
    assert (tree(trip.target / "ds"), modes) == (data, dict.fromkeys(data, 0o600))


@pytest.mark.parametrize(
    "trip",
    [pytest.param(("upload", {"sshd": sftp_server(f)}), id=f) for f in ("-R", "-P write")],
    indirect=True,
)
def test_nothing_is_uploaded_where_sftp_may_not_write(trip):
    write_old(trip.source / "ds", SMALL_AND_LARGE | {"old": 11})
    old = trip.put("ds/old", 12)
    assert "ermission denied" in complaint(trip, trip.cp("-r", "ds", "."))
    there = tree(trip.target / "ds")
    assert {name: there[name] for name in there if ".gputui-part" not in name} == {"old": old}
    assert partial_bytes(trip.target) == 0


@going("download", sshd=sftp_server("-P read"))
def test_nothing_is_downloaded_where_sftp_may_not_read(trip):
    data = write_old(trip.source / "ds", SMALL_AND_LARGE)
    assert "ermission denied" in complaint(trip, trip.cp("-r", "ds", "."))
    assert (data.keys() & tree(trip.target / "ds"), partial_bytes(trip.target)) == (set(), 0)


@going("upload by SFTP", kind=Filtered, before="trap '' XFSZ; ulimit -f 24576")
def test_an_upload_over_the_quota_says_so_and_keeps_its_partial_file(trip):
    # A limit of 12 MiB on a file's size stands in for a quota, which few kernels for tests have.
    # Either way a write gets the status "Failure", while the disk shows plenty of space.
    data = write_old(trip.source, {"model.pt": (size := 20 * MIB)})
    assert "quota" in complaint(trip, trip.cp("model.pt", "."))
    assert "model.pt" not in tree(trip.target)
    assert 0 < partial_bytes(trip.target) < size
    server_of(trip).run_first(":")
    succeeds(trip.cp("model.pt", "."))
    assert tree(trip.target) == data


@going("upload by SFTP")
def test_an_upload_that_runs_out_of_inodes_says_so_and_loses_no_work(trip):
    parts.isolation()
    server, disk = server_of(trip), server_of(trip).root / "home/me/disk"
    server.run("mkdir /home/me/disk; mount -nt tmpfs -o nr_inodes=20 none /home/me/disk", "root")
    write_old(trip.source / "ds", {"model.pt": 32 * MIB})
    interrupt(trip, disk, "-r", "ds", "disk")
    kept = partial_bytes(disk)
    write_old(trip.source / "ds", {f"{number}.txt": number for number in range(40)})
    assert "inodes" in complaint(trip, trip.cp("-r", "ds", "disk"))
    assert (disk / "ds/model.pt").exists() or partial_bytes(disk) >= kept
    server.run("mount -n -o remount,nr_inodes=1000 /home/me/disk", "root")
    succeeds(trip.cp("-r", "ds", "disk"))
    assert tree(disk) == tree(trip.source)


@going("download by SFTP", "upload by SFTP", kind=Filtered, hide=["limits@openssh.com"])
@pytest.mark.parametrize("open_files", [100, 30])
def test_every_file_arrives_where_few_may_be_open_and_the_server_does_not_say_so(trip, open_files):
    server_of(trip).run_first(f"ulimit -n {open_files}")
    small = {f"{number % 48}/{number}": 1000 + number for number in range(480)}
    large = {f"{number}/large": 3 * MIB + number for number in range(3)}
    write_old(trip.source / "ds", small | large)
    succeeds(trip.cp("-r", "ds", "."))
    assert tree(trip.target) == tree(trip.source)


@going("download by SFTP", "upload by SFTP", kind=Filtered)
@pytest.mark.parametrize("connections", [0, 2])
def test_each_file_is_opened_once_on_each_connection(trip, connections):
    data = write_old(trip.source / "ds", SMALL_AND_LARGE | {"larger": 24 * MIB})
    arguments = ("-r", "--connections", str(connections), "ds", ".")
    succeeds(finish(trip.start(*arguments, tuned=[tuning.workers_first])))
    assert tree(trip.target / "ds") == data
    # A partial file counts as the file that it became. A trial file never becomes one.
    final_names, files = server_of(trip).renames(), {f"ds/{name}" for name in data}
    opens = ((final_names.get(o.path, o.path), o.channel) for o in server_of(trip).opens())
    counts = Counter((path, channel) for path, channel in opens if path in files)
    assert {path for path, _ in counts} == files
    assert {key: count for key, count in counts.items() if count > 1} == {}


@going("upload by SFTP", kind=Filtered)
@pytest.mark.parametrize("size", [300_007, 3 * MIB + 1])
@pytest.mark.parametrize("owner", ["me", "other"])
def test_the_old_file_is_not_opened_for_writing_until_the_new_one_is_all_there(trip, size, owner):
    data = write_old(trip.source, {"model.pt": size})
    trip.put("model.pt")
    if owner == "other":  # no new file can have that owner, so this one is written in place
        parts.isolation()
        os.chown(trip.target / "model.pt", UIDS["other"], UIDS["other"])
        (trip.target / "model.pt").chmod(0o666)
    succeeds(trip.cp("model.pt", "."))
    assert tree(trip.target) == data
    opens = [each for each in server_of(trip).opens() if each.for_writing]
    early = [o for o in opens if o.path == "model.pt" and o.bytes_written_before < size]
    assert opens and early == []


@going("upload by SFTP", kind=Filtered, hide=["posix-rename@openssh.com", "copy-data"])
def test_files_are_replaced_on_a_server_whose_rename_replaces_nothing(trip):
    data = write_old(trip.source / "ds", SMALL_AND_LARGE)
    for name in data:
        trip.put(f"ds/{name}")
    succeeds(trip.cp("-r", "ds", "."))
    assert tree(trip.target / "ds") == data


@going("download", "upload", kind=Chroot)
def test_a_tree_is_copied_by_the_paths_that_a_chroot_shows(trip):
    write_old(trip.source / "ds", SMALL_AND_LARGE)
    is_upload = "w5" in trip.lab.servers
    operands = (trip.source / "ds", "w5:/me") if is_upload else ("lab9:/me/ds", trip.target)
    succeeds(trip.lab.gputui("cp", "-r", *operands))
    assert tree(trip.target) == tree(trip.source)


@going("upload", "download", kind=Rclone)
async def test_a_refresh_sees_the_changes_that_the_servers_cache_hides(trip):
    served = trip.target if trip.way == "upload" else trip.source
    for side in (trip.source, trip.target):
        lay_out(side, dict.fromkeys(["d/same", "d/edited", "d/grown", "d/cut", "named"], b"old"))
    options = {"recursive": True, "skip_existing": True}
    assert (await trip.copy("*", ".", **options)).skipped_files == 5
    changes = {"d/edited": b"new", "d/grown": b"longer", "d/cut": b"o", "named": b"new"}
    lay_out(served, changes)
    for name in changes:
        os.utime(served / name, (PAST + 9, PAST + 9))
    summary = await trip.copy("*", ".", **options)
    assert (summary.failures, summary.files, summary.skipped_files) == ((), 4, 1)
    assert contents(trip.target) == contents(trip.source)
