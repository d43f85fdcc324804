"""`gputui cp` against real sshd."""

import os
import re
import signal
import stat
import subprocess
import time

import pytest

from tests.rig.files import BIG, start_cp, tree, wait_for_workers, write
from tests.rig.lab import GPUTUI, digest, only_complaint, wait_for
from tests.rig.server import SLOW_SFTP
from tests.rig.terminal import Terminal
from transfer.work import RANGE_BYTES


def test_a_dataset_arrives_whole_whatever_its_names_and_sizes(lab, tmp_path):
    server = lab.add(sshd=[SLOW_SFTP])
    dataset = server.home / "ds"
    sizes = [0, 1, 261_119, 261_120, 261_121, RANGE_BYTES, RANGE_BYTES + 1, 9 * RANGE_BYTES]
    for size in sizes:
        write(dataset / "sizes" / str(size), size)
    for name in [
        "中文 名",
        "-rf",
        "$(id)",
        "a\nb",
        "[x]*",
        "c:\\d",
        "é" * 127,
        os.fsdecode(b"\xb2\xe2"),
    ]:
        write(dataset / "names" / name)
    for number in range(1500):
        write(dataset / f"class{number % 3}" / f"{number}.jpg", number)
    (dataset / "empty/deeper").mkdir(parents=True)
    result = lab.gputui("cp", "-r", "--connections", "2", "lab9:ds", tmp_path)
    assert result.returncode == 0, result.stderr
    assert tree(tmp_path / "ds") == tree(dataset)
    assert result.stderr.startswith("1,516 files")


@pytest.mark.parametrize(
    ("sources", "target"),
    [
        (["ds/a"], "new"),
        (["ds/a"], "old"),
        (["ds/a"], "link"),
        (["ds/run.sh", "ds/sub"], "dir"),
        (["ds"], "new"),
        (["ds/"], "dir"),
        (["ds/."], "dir"),
        (["~/ds/a", "ds/missing"], "dir/"),
    ],
)
def test_the_same_command_leaves_the_same_files_as_scp(lab, tmp_path, sources, target):
    server = lab.add()
    for name in ("a", "run.sh", "sub/b", "frozen"):
        write(server.home / "ds" / name, len(name))
    (server.home / "ds/run.sh").chmod(0o4755)
    (server.home / "ds/alias").symlink_to("a")
    outcomes = []
    for name, program in (("ours", [*GPUTUI, "cp"]), ("scp", ["scp"])):
        (here := tmp_path / name / "dir").mkdir(parents=True)
        (here.parent / "old").touch(0o600)
        (here.parent / "link").symlink_to("old")
        operands = [*(f"lab9:{source}" for source in sources), f"{here.parent}/{target}"]
        result = subprocess.run([*program, "-F", lab.config, "-r", *operands], capture_output=True)
        modes = {path.name: path.lstat().st_mode for path in here.parent.rglob("*")}
        outcomes.append((result.returncode, tree(here.parent), modes))
    assert outcomes[0] == outcomes[1]


def test_a_large_read_only_file_stays_read_only(lab, tmp_path):
    server = lab.add()
    data = write(server.home / "a", 2 * RANGE_BYTES)
    (server.home / "a").chmod(0o444)
    lab.gputui("cp", "lab9:a", tmp_path)
    assert tree(tmp_path) == {"a": data}
    assert not (tmp_path / "a").stat().st_mode & stat.S_IWUSR


def test_a_file_that_claims_to_be_empty_is_read_to_its_end(lab, tmp_path):
    lab.add()
    assert lab.gputui("cp", "lab9:/proc/version", tmp_path).returncode == 0
    assert (tmp_path / "version").read_text().startswith("Linux version")


def test_bad_entries_are_listed_and_the_rest_arrives(lab, tmp_path):
    server = lab.add()
    good = write(server.home / "ds/good")
    write(server.home / "ds/secret")
    write(server.home / "elsewhere/linked")
    (server.home / "ds/secret").chmod(0)
    (server.home / "ds/broken").symlink_to("nowhere")
    (server.home / "closed").mkdir(0o600)
    (server.home / "ds/barred").symlink_to("../closed/a")
    (server.home / "ds/loop").symlink_to("..")
    (server.home / "ds/more").symlink_to("../elsewhere")
    os.mkfifo(server.home / "ds/pipe")
    result = lab.gputui("cp", "-qr", "lab9:ds", tmp_path)
    assert result.returncode == 1
    assert tree(tmp_path / "ds") == {"good": good, "more": None, "more/linked": good}
    assert len(result.stderr.splitlines()) == 5
    for words in (
        "secret: permission",
        "broken: no such",
        "barred: permission",
        "loop links back",
        "pipe is not a regular",
    ):
        assert words in result.stderr


@pytest.mark.parametrize(
    ("sources", "target", "words"),
    [
        (["nope"], "kept", "nope: no such file or folder on the server"),
        (["ds"], "kept", "Add -r"),
        (["ds/a"], "no/such/dir", "Create it first"),
        (["ds/a"], "absent/", "Create it first"),
        (["ds/a", "ds/a"], "kept", "another kind of file"),
        (["ds/a"], "pipe", "another kind of file"),
        (["ds/a"], "/proc", "Cannot write /proc/a"),
        (["ds/big"], "/proc", "Cannot write /proc/big"),
    ],
)
def test_bad_input_gets_one_line_and_loses_nothing(lab, tmp_path, sources, target, words):
    server = lab.add()
    write(server.home / "ds/a")
    write(server.home / "ds/big", 2 * RANGE_BYTES)
    before = write(tmp_path / "kept", 99)
    os.mkfifo(tmp_path / "pipe")
    result = lab.gputui("cp", *(f"lab9:{source}" for source in sources), target, cwd=tmp_path)
    assert words in only_complaint(result)
    assert tree(tmp_path) == {"kept": before, "pipe": None}


def test_sources_of_one_name_do_not_overwrite_each_other(lab, tmp_path):
    first = write(lab.add("lab9").home / "a", 1)
    write(lab.add("w5").home / "a", 2)
    result = lab.gputui("cp", "-q", "lab9:a", "w5:a", tmp_path)
    assert "would overwrite" in only_complaint(result)
    assert tree(tmp_path) == {"a": first}


def test_a_full_disk_stops_the_copy_and_keeps_the_old_file(isolated_lab, tmp_path):
    write(isolated_lab.add().home / "big", 5 * RANGE_BYTES)
    script = (
        'mount -n -t tmpfs -o size=6m none "$0"; cd "$0"; echo old >big; "$@"; echo $?; ls; cat big'
    )
    command = [*GPUTUI, "cp", "-F", isolated_lab.config, "lab9:big", "."]
    result = subprocess.run(
        ["unshare", "-m", "sh", "-c", script, tmp_path, *command], capture_output=True, text=True
    )
    assert result.stdout == "1\nbig\nold\n"
    assert "No room for ./big" in result.stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_copy_never_touches_the_final_name(lab, tmp_path, number):
    server = lab.add(sshd=[SLOW_SFTP])
    write(server.home / "big", 2 * BIG)
    old = write(tmp_path / "big")
    with start_cp(lab, "lab9:big", tmp_path) as process:
        wait_for_workers(server)
        (partial,) = tmp_path.glob("big.*.gputui-part")
        assert digest((tmp_path / "big").read_bytes()) == old
        process.send_signal(number)
        assert "Traceback" not in process.stderr.read()
    wait_for(lambda: not server.listener.pids())  # so no worker is left
    assert digest((tmp_path / "big").read_bytes()) == old
    if number != signal.SIGKILL:
        assert (process.returncode, partial.exists()) == (130, False)


@pytest.mark.parametrize("change", ["replaced", "cut short"])
def test_a_source_that_changes_is_never_published_as_a_mix(lab, tmp_path, change):
    server = lab.add(sshd=[SLOW_SFTP])
    write(server.home / "big", BIG)
    (server.home / "new").write_bytes(bytes(BIG))
    os.utime(server.home / "big", (1, 1))
    with start_cp(lab, "lab9:big", tmp_path) as process:
        wait_for(lambda: any(path.stat().st_size for path in tmp_path.iterdir()))
        if change == "replaced":
            (server.home / "new").replace(server.home / "big")
        else:
            os.truncate(server.home / "big", 5)
        (line,) = process.stderr.read().splitlines()
    assert (process.returncode, tree(tmp_path)) == (1, {})
    assert "changed while it was being copied" in line


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ("Subsystem sftp {sftp_server}", "prints text (Welcome!)"),
        ("#no sftp", "refused SFTP"),
        ("Subsystem sftp /nonexistent 2>/dev/null", "SFTP did not start"),
    ],
)
def test_a_server_where_sftp_cannot_work_is_explained(lab, tmp_path, setting, words):
    (lab.add(sshd=[setting]).home / ".bashrc").write_text("echo Welcome!\n" * ("Welcome" in words))
    assert words in only_complaint(lab.gputui("cp", "lab9:a", tmp_path))


def test_a_terminal_shows_progress_rate_and_time_left(lab, tmp_path):
    write(lab.add(sshd=[SLOW_SFTP]).home / "big", BIG // 2)
    with Terminal("cp", "-F", lab.config, "lab9:big", tmp_path) as terminal:
        assert terminal.finish() == 0
    assert re.search(r"\[#+-+\] +\d+%  [\d.]+ MB/s  \ds left", terminal.output)


@pytest.mark.parametrize("sources", [["r1/.", "r2/."], ["r1/run", "r2/run"]])
def test_folders_merge_but_their_files_never_replace_each_other(lab, tmp_path, sources):
    home = lab.add().home
    first, only = write(home / "r1/run/best.pt", 1), write(home / "r2/run/only", 3)
    write(home / "r2/run/best.pt", 2)
    result = lab.gputui("cp", "-qr", *(f"lab9:{source}" for source in sources), tmp_path)
    assert "r2/run/best.pt would overwrite" in only_complaint(result).replace("/./", "/")
    assert tree(tmp_path) == {"run": None, "run/best.pt": first, "run/only": only}


def test_a_log_that_is_still_growing_arrives_under_a_name_that_says_so(lab, tmp_path):
    log = lab.add(sshd=[SLOW_SFTP]).home / "train.log"
    write(log, size := 6 * RANGE_BYTES)
    old = write(tmp_path / "train.log")
    with start_cp(lab, "-q", "lab9:train.log", tmp_path) as process, log.open("ab", 0) as file:
        while process.poll() is None:
            file.write(b".")
            time.sleep(0.005)
        (line,) = process.stderr.read().splitlines()
    so_far = tmp_path / "train.gputui-so-far.log"
    assert (process.returncode, "still being written" in line) == (1, True)
    assert str(so_far) in line
    prefix = log.read_bytes()[: max(size, so_far.stat().st_size)]
    assert tree(tmp_path) == {"train.log": old, so_far.name: digest(prefix)}


def test_a_file_that_grows_once_arrives_whole_under_its_own_name(lab, tmp_path):
    log = lab.add(sshd=[SLOW_SFTP]).home / "train.log"
    write(log, BIG // 3)
    with start_cp(lab, "--connections", "1", "lab9:train.log", tmp_path) as process:
        wait_for(lambda: any(tmp_path.iterdir()))
        with log.open("ab") as file:
            file.write(b"done")
        summary = process.stderr.read()
    assert (process.returncode, tree(tmp_path)) == (0, {"train.log": digest(log.read_bytes())})
    assert summary.startswith("1 file, 30.0 MB")


def test_a_name_that_the_locale_cannot_spell_costs_only_its_own_file(lab, tmp_path):
    home = lab.add().home
    good = write(home / "ds/good")
    write(home / "ds/结果")
    ascii_locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    result = lab.gputui("cp", "-qr", "lab9:ds/.", tmp_path, env=ascii_locale)
    assert "name that cannot be used here" in only_complaint(result)
    assert tree(tmp_path) == {"good": good}


def test_a_folder_that_cannot_be_written_is_one_line_however_many_files(lab):
    home = lab.add().home
    for number in range(5):
        write(home / f"ds/{number}")
    assert "Cannot write /proc (" in only_complaint(lab.gputui("cp", "-r", "lab9:ds/.", "/proc"))


def test_another_users_home_is_found_by_name(isolated_lab, tmp_path):
    data = write(isolated_lab.add().folder / "home/other/a")
    result = isolated_lab.gputui("cp", "-q", "lab9:~other/a", "lab9:~absent/a", tmp_path)
    assert "~absent/a: no such" in only_complaint(result)
    assert tree(tmp_path) == {"a": data}
