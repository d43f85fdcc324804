"""What `gputui cp` says and leaves when the input or the server is wrong."""

import os
import re

import pytest

from gputui.transfer.types.work_item import SMALL_BYTES
from tests.rig.files import BIG, tree, write
from tests.rig.lab import only_complaint
from tests.rig.terminal import Terminal


@pytest.mark.parametrize("python", [True, False])
def test_bad_entries_are_listed_and_the_rest_arrives(lab, tmp_path, python):
    server = lab.add(python=python)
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
    result = lab.gputui("cp", "-qrL", "lab9:ds", tmp_path)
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
        (["nope"], "kept", "lab9: nope: no such file or folder"),
        (["ds"], "kept", "Add -r"),
        (["ds/a"], "no/such/dir", "Create it first"),
        (["ds/a"], "absent/", "Create it first"),
        (["ds/a", "ds/a"], "kept", "another kind of file"),
        (["ds/a"], "pipe", "another kind of file"),
        (["ds/a"], "/proc", "Cannot write /proc ("),
        (["ds/big"], "/proc", "Cannot write /proc ("),
    ],
)
def test_bad_input_gets_one_line_and_loses_nothing(lab, tmp_path, sources, target, words):
    server = lab.add()
    write(server.home / "ds/a")
    write(server.home / "ds/big", 2 * SMALL_BYTES)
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


def test_a_server_with_neither_sftp_nor_python_is_explained(lab, tmp_path):
    lab.add(sshd=["#no sftp"], python=False)
    line = only_complaint(lab.gputui("cp", "lab9:a", tmp_path))
    assert ("refused SFTP" in line, "python3" in line.partition("said:")[2]) == (True, True)


def test_a_terminal_shows_progress_rate_and_time_left(lab, tmp_path):
    write(lab.add(slow=True).home / "big", BIG // 3)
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


def test_a_folder_that_cannot_be_written_is_one_line_however_many_files(lab):
    home = lab.add().home
    for number in range(5):
        write(home / f"ds/file{number}")
    assert "Cannot write /proc (" in only_complaint(lab.gputui("cp", "-r", "lab9:ds/.", "/proc"))


def test_another_users_home_is_found_by_name(isolated_lab, tmp_path):
    data = write(isolated_lab.add().folder / "home/other/a")
    result = isolated_lab.gputui("cp", "-q", "lab9:~other/a", "lab9:~absent/a", tmp_path)
    assert "~absent/a: no such" in only_complaint(result)
    assert tree(tmp_path) == {"a": data}
