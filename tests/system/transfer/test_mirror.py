"""--delete: what goes, what never goes, and who is asked."""

import asyncio
import json
import os
import re
import shlex
import shutil
from dataclasses import replace

import pytest

from gputui.session import copy_request
from gputui.storage.store import Store
from gputui.transfer.endpoints.local import LocalEndpoint
from gputui.transfer.endpoints.remote import RemoteEndpoint
from gputui.transfer.endpoints.sftp.client import SftpClient
from gputui.transfer.fileops import files
from gputui.transfer.gitignore.rules import KEPT_FILE
from gputui.transfer.removal import counting
from gputui.transfer.scan.kept_patterns import HEADER
from gputui.transfer.transfer import Transfer
from gputui.transfer.types.failure import FailureReason
from gputui.transfer.types.names import NameRules
from gputui.transfer.types.notice import NoticeKind
from gputui.transfer.types.request import LinkMode, Location, Request
from tests.rig import parts
from tests.rig.files import going
from tests.rig.other_servers import Proftpd, Rclone
from tests.rig.terminal import Terminal
from tests.rig.trees import EMPTY_FOLDER, Link, contents, lay_out, summarized
from tests.rig.trips import absolute, add_alias, server_at

SOURCE = {"d/a": b"a", "d/was-a-file/b": b"b"}
OLD = {"d/a": b"a", "d/was-a-file": b"123", "d/old/x": b"12345", "d/old/y\x1b": b""}


async def always(plan):
    return True


async def mirror(trip, sources, target, confirm=always, **options):
    """Each source is a path below `trip.source`, or a Location."""
    places = [s if isinstance(s, Location) else trip.request(s, "").sources[0] for s in sources]
    target = trip.request("", target).target
    request = Request(tuple(places), target, recursive=True, delete=True, **options)
    async with trip.connector() as connect:
        notify = trip.notices.append
        summary = await Transfer(request, connect, trip.journals, notify, confirm=confirm).run()
    return [failure.reason for failure in summary.failures]


@going("upload")
def test_a_script_deletes_only_with_yes_and_that_is_audited(trip):
    lay_out(trip.source, SOURCE)
    lay_out(trip.target, OLD)
    dry = trip.cp("-r", "--skip-existing", "--delete", "--yes", "--dry-run", "d", ".")
    lines = [line.rpartition("/d/")[2] for line in dry.stdout.splitlines()]
    assert lines == ["old/", "was-a-file", "old/x", "old/y\\x1b", "was-a-file/b"]
    assert (dry.returncode, contents(trip.target)) == (0, OLD)
    unasked = trip.cp("-r", "--delete", "d", ".")
    assert (unasked.returncode, contents(trip.target)) == (1, OLD)
    assert "3 files and 1 folder (8 B)" in unasked.stderr
    assert "Add --yes" in unasked.stderr
    audit = Store.of_this_user().journals.with_name("audit.jsonl")
    assert not audit.exists()
    done = trip.cp("-r", "--delete", "--yes", "d", ".")  # this resumes the failed run
    assert (done.returncode, contents(trip.target)) == (0, SOURCE)
    started, ended = map(json.loads, audit.read_text().splitlines())
    assert [os.path.basename(path) for path in started["paths"]] == ["old", "was-a-file"]
    assert [ended[key] for key in ("host", "action", "event", "files")] == [
        "w5",
        "mirror",
        "done",
        3,
    ]


@going("local")
@pytest.mark.parametrize(("answer", "left"), [("", {"d/gone": b"1"}), ("y", {})])
def test_the_question_comes_after_the_copy_and_covers_only_what_it_showed(trip, answer, left):
    lay_out(trip.source, {"d/a": b"a"})
    lay_out(trip.target, {"d/gone": b"1", "d/edited": b"old"})
    with Terminal("cp", "-r", "--delete", trip.source / "d", trip.target) as terminal:
        terminal.expect("Delete 2 files (4 B)? [y/N]")
        assert (trip.target / "d/a").exists()
        lay_out(trip.target, meanwhile := {"d/edited": b"new", "d/appeared": b""})
        terminal.type(f"{answer}\n")
        assert terminal.finish() == 1
    assert contents(trip.target) == {"d/a": b"a"} | meanwhile | left


@going("local")
@pytest.mark.parametrize(
    ("options", "kept"),
    [
        ({}, []),
        ({"exclude": ("*.pt", "runs/")}, ["old/deep/m.pt", "runs/r.py"]),
        ({"include": ("*.py",)}, ["old/deep/m.pt", "env/.gitignore", ".git/HEAD", "notes"]),
        ({"gitignore": True}, ["old/deep/m.pt", "env/.gitignore", "env/e.py", ".git/HEAD"]),
    ],
)
async def test_what_is_left_out_of_the_copy_is_not_deleted(trip, options, kept):
    old = dict.fromkeys(["old/deep/m.pt", "old/o.py", "runs/r.py", "env/e.py", ".git/HEAD"], b"")
    old |= {"env/.gitignore": b"*", "notes": b""}
    of_another_copy = {"new/big.0123456789abcdef.gputui-part": b"x"}
    lay_out(trip.source, {"d/a.py": b"a", "d/.gitignore": b"*.pt\n/.gitignore"})
    lay_out(trip.target / "d", old | of_another_copy)
    assert await mirror(trip, ["d"], ".", **options) == []
    found = contents(trip.target / "d")
    found.pop(".gitignore", None)
    assert found == {"a.py": b"a"} | of_another_copy | {name: old[name] for name in kept}


@going("download")
async def test_nothing_is_deleted_unless_the_source_was_listed_whole(trip):
    lay_out(trip.source, {"d/a": b"a", "d/locked/ck/b": b"b", "d/open/ck/c": b"c"})
    lay_out(trip.source, {"unmounted": EMPTY_FOLDER})
    lay_out(trip.target, old := {"d/extra": b"1", "ck/b": b"b", "unmounted/data": b"d"})
    (trip.source / "d/locked").chmod(0)
    incomplete = FailureReason.COPY_INCOMPLETE
    assert await mirror(trip, ["d"], ".") == [FailureReason.UNREADABLE, incomplete]
    assert await mirror(trip, ["d/open/ck", "no*"], ".") == [FailureReason.MISSING, incomplete]
    assert await mirror(trip, ["d/*/ck"], ".") == [FailureReason.UNREADABLE]
    assert await mirror(trip, ["unmounted"], ".") == [FailureReason.EMPTY_SOURCE]
    assert contents(trip.target).items() >= old.items()


@going("download", "download by SFTP")
async def test_the_copy_of_a_disk_that_is_not_mounted_stays(trip):
    async def note_emptied(plan):
        emptied.extend(os.path.basename(path) for path in plan.emptied)
        return True

    parts.isolation()
    server, emptied = server_at(trip, trip.source), []
    lay_out(trip.source, {"d/a": b"a", "d/my disk": EMPTY_FOLDER, "d/out": EMPTY_FOLDER})
    lay_out(trip.source, {"alias": Link("d")})
    lay_out(trip.target, old := {"d/a": b"a", "d/my disk/set/x": b"x", "d/out/y": b"y"})
    point = f"{server.remote_home}/alias/my disk"
    line = shlex.quote("none {} tmpfs defaults 0 0".format(point.replace(" ", "\\040")))
    server.run(f"printf '%s\\n' {line} >/etc/fstab; chmod 644 /etc/fstab", "root")
    for options in ({}, {"skip_existing": True}):
        assert await mirror(trip, ["d"], ".", **options) == [FailureReason.NOT_MOUNTED]
        assert contents(trip.target) == old
    lay_out(trip.source, stray := {"d/my disk/set/log": b"written without the disk"})
    assert await mirror(trip, ["d"], ".", skip_existing=True) == [FailureReason.NOT_MOUNTED]
    assert contents(trip.target) == old | stray
    shutil.rmtree(trip.source / "d/my disk/set")
    server.run("mount -a", "root")  # now the disk itself is empty
    assert await mirror(trip, ["d"], ".", confirm=note_emptied, skip_existing=True) == []
    assert contents(trip.target / "d") == contents(trip.source / "d")
    assert emptied == ["my disk", "out"]


@going("local")
def test_the_question_names_each_folder_that_would_be_emptied(trip):
    same = {f"d/full/{number}": b"" for number in range(3)}
    lay_out(trip.source, same | {"d/out": EMPTY_FOLDER, "d/logs": EMPTY_FOLDER})
    lay_out(trip.target, same | {"d/full/gone": b"", "d/out/deep/y": b"", "d/logs/old/x.log": b""})
    asked = trip.cp("-r", "--skip-existing", "--delete", "--exclude", "*.log", "d", ".")
    assert re.findall("This empties (.*), because", asked.stderr) == [f"{trip.target}/d/out"]


@going("local")
async def test_sources_that_meet_keep_each_others_files(trip):
    lay_out(trip.source, {"one/sub/1": b"1", "two/sub/2": b"2", "two/t/3": b"3", "file": b"f"})
    lay_out(trip.source, {"dir/4": b"4"})
    lay_out(
        trip.target, {"m/sub/1": b"", "m/sub/2": b"", "m/sub/x": b"", "m/t": b"", "m/file": b""}
    )
    lay_out(trip.target, {"m/dir/x": b"", "m/x": b""})
    assert await mirror(trip, ["dir", "file"], "m") == []
    assert {"x", "sub/x", "dir/x"} & contents(trip.target / "m").keys() == {"x", "sub/x"}
    assert await mirror(trip, ["one/.", "two/.", "dir", "file"], "m") == []
    expected = {"sub/1": b"1", "sub/2": b"2", "t/3": b"3", "dir/4": b"4", "file": b"f"}
    assert contents(trip.target / "m") == expected


@going("local", "upload by SFTP")
async def test_links_are_deleted_but_nothing_behind_them(trip):
    lay_out(trip.source, {"d/data/new": b"n", "d/left-out": Link("../away"), "away/f": b""})
    behind = {"d/disk/data2/theirs": b"t", "d/left-out/f": b"f", "away/precious": b"p"}
    behind |= {"d/data": Link("disk/data2")}
    lay_out(trip.target, behind | {"d/extra": Link("../away"), "d/disk/extra": b""})
    assert await mirror(trip, ["d"], ".") == [FailureReason.LINK_LEADS_OUT]
    assert contents(trip.target) == behind | {"d/disk/data2/new": b"n"}
    assert NoticeKind.EXTRAS_BEHIND_LINK in trip.events


@going("upload by SFTP")
async def test_a_source_inside_the_target_is_not_deleted(trip):
    lay_out(trip.target, old := {"d/sub/inner/a": b"a", "d/extra": b""})
    add_alias(trip.lab, "twin", server := server_at(trip, trip.target))
    trip.lab.servers["twin"] = server
    try:
        for source in (Location("twin", "d/sub/."), Location(None, f"{trip.target}/d/sub/.")):
            assert await mirror(trip, [source], "d") == [FailureReason.SOURCE_IN_TARGET]
    finally:
        del trip.lab.servers["twin"]
    assert contents(trip.target) == old | {"d/inner/a": b"a"}


@going("upload")
async def test_a_read_only_folder_is_mirrored_and_keeps_its_mode_and_time(trip):
    lay_out(trip.source, {"d/a": b"a"})
    lay_out(trip.target, {"d/a": b"a", "d/old/x": b""})
    for folder in (trip.source / "d", trip.target / "d/old", trip.target / "d"):
        folder.chmod(0o555)
    os.utime(trip.source / "d", (1000, 1000))
    assert await mirror(trip, ["d"], ".", skip_existing=True, preserve=True) == []
    status = (trip.target / "d").stat()
    assert contents(trip.target) == {"d/a": b"a"}
    assert (status.st_mode & 0o777, status.st_mtime) == (0o555, 1000)


@going("local")
async def test_a_folder_that_only_shares_the_sources_name_is_not_emptied(trip):
    lay_out(trip.source, {"data/mine": b"m"})
    lay_out(trip.target, old := {"data/theirs": b"t"})
    assert await mirror(trip, ["data"], "data") == [FailureReason.UNRELATED_TARGET]
    assert contents(trip.target) == old
    lay_out(trip.target, {"data/mine": b"old"})
    assert await mirror(trip, ["data"], "data") == []
    assert contents(trip.target) == {"data/mine": b"m"}


@going("local")
async def test_files_that_were_renamed_for_a_windows_disk_are_no_extras(trip, monkeypatch):
    async def windows(*arguments):
        return NameRules.of_platform("win32")

    monkeypatch.setattr(LocalEndpoint, "name_rules", windows)
    lay_out(trip.source, dict.fromkeys(["d/12:30", "d/con", "d/A.jpg", "d/a.jpg", "d/x:/y"], b""))
    await trip.copy("d", ".", recursive=True, skip_existing=True)
    lay_out(trip.target, {"d/9%3A00.log": b"excluded under its own name"})
    expected = contents(trip.target)
    for skip_existing in (True, False):
        lay_out(trip.target, {"d/extra": b""})
        options = {"skip_existing": skip_existing, "exclude": ("*:*.log",)}
        assert await mirror(trip, ["d"], ".", **options) == []
        assert contents(trip.target) == expected


@going("local")
async def test_a_file_that_the_disk_lists_under_another_name_is_no_extra(trip, monkeypatch):
    """The disk is played: it lists the copied `12:30` under a mangled name, as Samba does."""
    lay_out(trip.source, {"d/12:30": b"new"})
    lay_out(trip.target, {"d/12:30": b"old", "d/extra": b""})
    scan, lstat, unlink = files.scan, os.lstat, os.unlink

    def scan_mangled(folder):
        is_target = folder.startswith(str(trip.target))
        for name, *rest in scan(folder):
            yield ("1H5~Q" if is_target and name == "12:30" else name, *rest)

    def unmangled(call):
        return lambda path, **how: call("12:30" if path == "1H5~Q" else path, **how)

    monkeypatch.setattr(files, "scan", scan_mangled)
    monkeypatch.setattr(os, "lstat", unmangled(lstat))
    monkeypatch.setattr(os, "unlink", unmangled(unlink))
    assert await mirror(trip, ["d"], ".") == []
    assert contents(trip.target) == {"d/12:30": b"new"}


@going("local")
async def test_too_large_a_deletion_is_refused_whole(trip, monkeypatch):
    monkeypatch.setattr(counting, "MAX_ENTRIES", 2)
    lay_out(trip.source, {"d/a": b"a"})
    lay_out(trip.target, old := dict.fromkeys(["d/a", "d/x/1", "d/x/2", "d/y/3"], b"a"))
    assert await mirror(trip, ["d"], ".") == [FailureReason.TOO_MUCH_TO_DELETE]
    assert contents(trip.target) == old


@going("upload", kind=Proftpd)
async def test_nothing_behind_a_link_is_deleted_on_proftpd_either(trip):
    async def swap_a_folder_for_a_link(plan):
        (trip.target / "d/moved").rename(trip.target / "moved")
        lay_out(trip.target, {"d/moved": Link("../moved")})
        return True

    lay_out(trip.source, SOURCE)
    lay_out(trip.target, OLD | {"d/moved/deep/m": b"m", "away/precious": b"p"})
    lay_out(trip.target, {"d/link": Link("../away"), "d/file-link": Link("../away/precious")})
    (trip.target / "d/a").unlink()  # ProFTPD replaces no file
    failures = await mirror(trip, ["d"], ".", confirm=swap_a_folder_for_a_link)
    assert set(failures) == {FailureReason.KEPT_CHANGED}
    kept = {"d/moved": Link("../moved"), "moved/deep/m": b"m", "away/precious": b"p"}
    assert contents(trip.target) == SOURCE | kept


@going("direct")
async def test_a_direct_copy_mirrors_too(trip):
    lay_out(trip.source, SOURCE)
    lay_out(trip.target / "to", OLD)
    assert await mirror(trip, ["d"], "to", direct=True) == []
    assert contents(trip.target / "to") == SOURCE


@going("local")
async def test_an_empty_source_is_refused_also_after_a_full_one(trip):
    lay_out(trip.source, {"one/a": b"a", "unmounted": EMPTY_FOLDER})
    lay_out(trip.target, old := {"m/a": b"a", "m/from-the-other-disk": b"b"})
    assert await mirror(trip, ["one/.", "unmounted/."], "m") == [FailureReason.EMPTY_SOURCE]
    assert contents(trip.target) == old


@going("download by SFTP")
async def test_what_sftp_leaves_out_of_a_listing_is_not_deleted(trip, monkeypatch):
    for side in (trip.source, trip.target):
        lay_out(side, old := {"d/a": b"a", "d/runs/b": b"b"})
    (trip.source / "d/runs").chmod(0o644)
    summary = await trip.copy("d", ".", recursive=True)
    assert [failure.reason for failure in summary.failures] == [FailureReason.UNREADABLE]
    scan = SftpClient.scan

    async def with_one_entry(self, folder):  # as if only `b` had failed, as a dead mount does
        async for page in scan(self, folder.removesuffix("/runs")):
            yield [e for e in page if e.name == "a"] if folder.endswith("/runs") else page

    monkeypatch.setattr(SftpClient, "scan", with_one_entry)
    assert await mirror(trip, ["d"], ".", exclude=("a",)) == [FailureReason.UNREADABLE]
    assert contents(trip.target) == old


@going("local")
@pytest.mark.parametrize(
    ("place", "links"), [("data", LinkMode.KEEP), ("archive/data", LinkMode.AUTO)]
)
async def test_a_folder_that_was_moved_to_the_target_and_linked_to_stays(trip, place, links):
    lay_out(trip.target, {f"d/{place}/only-copy": b"x"})
    lay_out(trip.source, {"d/data": Link(f"{trip.target}/d/{place}")})
    reasons = await mirror(trip, ["d"], ".", links=links)
    assert (trip.source / "d/data/only-copy").exists()
    assert FailureReason.SOURCE_IN_TARGET in reasons


@going("local")
async def test_the_copy_of_an_ignored_source_stays_where_sources_meet(trip):
    lay_out(trip.source, {".git/HEAD": b"", ".gitignore": b"data", "code/a": b"a", "data/b": b"b"})
    lay_out(trip.target, old := {"m/a": b"a", "m/b": b"b"})
    await mirror(trip, ["code/.", "data/."], "m", gitignore=True)
    assert contents(trip.target) == old


@going("local")
async def test_the_app_mirrors_the_folder_inside_the_one_that_it_shows(trip):
    lay_out(trip.source, {"p/README": b"new", "p/p/code": b"c"})
    lay_out(trip.target, outer := {"p/README": b"of the folder shown", "p/other": b"o"})
    lay_out(trip.target, {"p/p/gone": b""})
    sides = Location(None, str(trip.source)), Location(None, str(trip.target / "p"))
    request = replace(copy_request.build(sides[0], ["p"], sides[1]), delete=True)
    async with trip.connector() as connect:
        notify = trip.notices.append
        await Transfer(request, connect, trip.journals, notify, in_app=True, confirm=always).run()
    assert contents(trip.target) == outer | {"p/p/README": b"new", "p/p/p/code": b"c"}


@going("upload", "download by SFTP")
async def test_what_git_ignores_at_the_target_stays_in_every_run(trip):
    lay_out(trip.source, source := {"p/a": b"a", "p/runs/README": b"r", "p/src/b": b"b"})
    kept = {".git/HEAD": b"", ".git/info/exclude": b"wandb/", "wandb/run": b"w"}
    kept |= {".gitignore": b"*.pt", "src/deep/m.pt": b"m"}
    kept |= {"runs/.gitignore": b"/[0-9]*", "runs/1/loss": b"l"}
    kept |= {"out/.gitignore": b"*.npy", "out/x/e.npy": b"e"}
    kept |= {"apex/.git/HEAD": b"", "apex/setup.py": b"a clone of its own"}
    kept |= {f"apex/{KEPT_FILE}": HEADER + b"setup.py\n"}
    gone = {"old": b"", "out/x/old": b"", "src/.gitignore": b"*.o", "lib/.gitignore": b"*.o"}
    lay_out(trip.target / "p", kept | gone)
    expected = source | summarized({f"p/{name}": data for name, data in kept.items()})
    for _ in range(2):
        assert await mirror(trip, ["p"], ".", gitignore=True, skip_existing=True) == []
        assert contents(trip.target) == expected


@going("upload", "download by SFTP")
async def test_an_ignore_file_that_the_copy_replaces_counts_while_it_keeps_something(trip):
    lay_out(trip.source, {"p/.gitignore": b"*.o", "p/sub/a": b"a", "p/sub/.gitignore": b"new"})
    lay_out(trip.target, {"p/.gitignore": b"ck/", "p/sub/.gitignore": b"keeps nothing"})
    lay_out(trip.target, {"p/sub/ck/m": b"m", "p/old": b""})
    lay_out(trip.target, {".git/HEAD": b"", ".gitignore": b"*"})  # this one ignores the whole copy
    kept = summarized({"sub/ck/m": b"m", KEPT_FILE: HEADER + b"ck/\n"})
    for skip_existing in (False, True):
        assert await mirror(trip, ["p"], ".", gitignore=True, skip_existing=skip_existing) == []
        assert contents(trip.target / "p") == contents(trip.source / "p") | kept
    notices = [n for n in trip.notices if n.kind is NoticeKind.IGNORE_FILE_REPLACED]
    assert [notice.detail for notice in notices] == [f"{absolute(trip, trip.target)}/p/sub/ck"] * 2
    shutil.rmtree(trip.target / "p/sub/ck")
    assert await mirror(trip, ["p"], ".", confirm=None, gitignore=True) == []
    assert contents(trip.target / "p") == contents(trip.source / "p")


@going("local")
async def test_replaced_patterns_outlast_a_failed_run_and_later_replacements(trip):
    lay_out(trip.source, {"p/.gitignore": b"*.npy\n!best.pt", "p/sub/a": b"a"})
    outputs = {"sub/best.pt": b"b", "sub/e.npy": b"e"}
    lay_out(trip.target / "p", outputs | {".gitignore": b"\xef\xbb\xbf*.pt\r\n"})
    assert FailureReason.COPY_INCOMPLETE in await mirror(trip, ["p", "no"], ".", gitignore=True)
    for text in (b"*.o", b"*.so"):
        lay_out(trip.source, {"p/.gitignore": text})
        assert await mirror(trip, ["p"], ".", gitignore=True) == []
    saved = summarized({KEPT_FILE: HEADER + b"*.pt\r\n" + HEADER + b"*.npy\n!best.pt\n"})
    assert contents(trip.target / "p") == contents(trip.source / "p") | outputs | saved


@going("local")
async def test_an_ignore_file_that_is_named_beside_the_folders_is_saved_too(trip):
    lay_out(trip.source, source := {".gitignore": b"*.o", "src/a": b"a"})
    lay_out(trip.target / "p", {".gitignore": b"*.pt", "src/m.pt": b"m", "src/old": b""})
    kept = summarized({"src/m.pt": b"m", KEPT_FILE: HEADER + b"*.pt\n"})
    for _ in range(2):
        assert await mirror(trip, [".gitignore", "src"], "p", gitignore=True) == []
        assert contents(trip.target / "p") == source | kept


@going("local")
async def test_an_ignore_file_whose_patterns_cannot_be_saved_is_not_replaced(trip):
    lay_out(trip.source, {"p/.gitignore": b"*.o", "p/a": b"a"})
    lay_out(trip.target / "p", old := {".gitignore": b"*.pt", "m.pt": b"m", f"{KEPT_FILE}/x": b""})
    assert FailureReason.COPY_INCOMPLETE in await mirror(trip, ["p"], ".", gitignore=True)
    assert contents(trip.target / "p") == old | {"a": b"a"}


@pytest.mark.parametrize(
    ("trip", "target"),
    [(("upload", {}), "p"), (("download by SFTP", {}), "other name")],
    indirect=["trip"],
)
async def test_a_mirror_stays_in_place_when_the_source_loses_its_namesake_folder(trip, target):
    lay_out(trip.source, {"p/README": b"r", "p/p/code": b"c"})
    assert await mirror(trip, ["p"], target) == []
    (trip.source / "p/p").rename(trip.source / "p/src")
    assert await mirror(trip, ["p"], target) == []
    assert contents(trip.target / target) == contents(trip.source / "p")


@going("local")
async def test_a_mirror_does_not_guess_between_a_folder_and_its_namesake_inside(trip):
    lay_out(trip.source, {"p/README": b"new"})
    lay_out(trip.target, old := {"p/README": b"old", "p/p/code": b"c"})
    assert await mirror(trip, ["p"], "p") == [FailureReason.AMBIGUOUS_TARGET]
    assert contents(trip.target) == old
    shutil.rmtree(trip.target / "p/p")
    lay_out(trip.target, {"p/p": b"a program that was built there"})
    assert await mirror(trip, ["p"], "p") == []
    assert contents(trip.target) == {"p/README": b"new"}


@going("upload")
async def test_a_home_is_not_emptied_by_a_forgotten_path(trip):
    lay_out(trip.source, {"p/a": b"a"})
    lay_out(trip.target, home := {".ssh/id_ed25519": b"key", "thesis": b"t"})
    assert await mirror(trip, ["p/."], "") == [FailureReason.MIRROR_OVER_HOME]
    assert contents(trip.target) == home | {"a": b"a"}


@going("upload", kind=Rclone)
async def test_a_change_that_the_servers_cache_hides_is_not_deleted(trip):
    async def edit(plan):
        (trip.target / "d/edited").write_bytes(b"new")
        return True

    lay_out(trip.source, {"d/a": b"a"})
    lay_out(trip.target, {"d/old/x": b"x", "d/edited": b"old"})
    assert await mirror(trip, ["d"], ".", confirm=edit) == [FailureReason.KEPT_CHANGED]
    assert contents(trip.target) == {"d/a": b"a", "d/edited": b"new"}


@going("upload", kind=Rclone)
@pytest.mark.parametrize("target", ["d", "."])
async def test_a_link_that_the_servers_cache_hides_is_not_deleted_through(trip, target):
    async def swap_a_folder_for_a_link(plan):
        (top / "sub/moved").rename(top / "sub/elsewhere")
        lay_out(top, {"sub/moved": Link("elsewhere")})
        return True

    top = trip.target / target
    lay_out(trip.source, {"d/sub/a": b"a"})
    lay_out(top, {"sub/moved/deep/m": b"m", "sub/old": b""})
    await mirror(trip, ["d/."], target, confirm=swap_a_folder_for_a_link)
    kept = {"sub/moved": Link("elsewhere"), "sub/elsewhere/deep/m": b"m"}
    assert contents(top) == {"sub/a": b"a"} | kept


@going("upload", kind=Rclone)
async def test_patterns_that_the_servers_cache_hides_keep_their_files(trip):
    lay_out(trip.source, {"d/.gitignore": b"*.o", "d/sub/a": b"a"})
    lay_out(trip.target, {"d/.gitignore": b"*.o", "d/m.pt": b"m", "d/sub/e.npy": b"e"})
    await trip.copy("d", ".", recursive=True, dry_run=True)
    lay_out(trip.target, {"d/.gitignore": b"*.o\n*.pt", "d/sub/.gitignore": b"*.npy"})
    assert await mirror(trip, ["d"], ".", gitignore=True) == []
    assert contents(trip.target).keys() >= {"d/m.pt", "d/sub/e.npy"}


@going("upload", kind=Rclone, flags=["--vfs-case-insensitive"])
@pytest.mark.parametrize("target", [".", "data"])
async def test_names_stay_apart_on_a_server_that_ignores_case(trip, target):
    names = ["a.jpg", "A.jpg", "caf\xe9", "cafe\u0301"]
    lay_out(trip.target, {"data": EMPTY_FOLDER})
    for count in (1, 4):  # all have the same size and time
        lay_out(trip.source / "d", {name: b"%d" % n for n, name in enumerate(names[:count])})
        assert await mirror(trip, ["d"], target, skip_existing=True) == []
    # This server only looks names up in any case. On a real disk, the last copy would have won.
    found = contents(trip.target / target / "d")
    renamed = [data for name, data in sorted(found.items()) if "~" in name]
    assert (found["a.jpg"], found["cafe\u0301"], renamed) == (b"0", b"3", [b"1", b"2"])
    (trip.source / "d/a.jpg").unlink()
    assert await mirror(trip, ["d"], target, skip_existing=True) == []
    assert sorted(contents(trip.target / target / "d").values()) == [b"1", b"2", b"3"]


@going("upload", "upload by SFTP")
@pytest.mark.parametrize("event", ["lost connection", "Ctrl+C"])
async def test_a_deletion_that_is_cut_short_is_completed(trip, monkeypatch, event):
    remove_entries, is_midway = RemoteEndpoint.remove_entries, asyncio.Event()

    async def strike_once(endpoint, *arguments):
        removing = asyncio.ensure_future(remove_entries(endpoint, *arguments))
        if not is_midway.is_set():
            await asyncio.sleep(0)  # the request is on its way
            trip.lab.servers["w5"].listener.cut() if event == "lost connection" else first.cancel()
            is_midway.set()
        return await removing

    monkeypatch.setattr(RemoteEndpoint, "remove_entries", strike_once)
    lay_out(trip.source, SOURCE)
    lay_out(trip.target, OLD)
    first = asyncio.create_task(mirror(trip, ["d"], "d"))
    await asyncio.wait([first])
    assert (is_midway.is_set(), first.cancelled()) == (True, event == "Ctrl+C")
    assert (await mirror(trip, ["d"], "d") if first.cancelled() else first.result()) == []
    assert contents(trip.target) == SOURCE
