"""The logic behind the preview, the completion of paths and the sizes of folders."""

import os
import random
import stat
import subprocess

import pytest

from gputui.session import shell_command
from gputui.ssh.config.target import SshOptions, parse_target
from gputui.transfer.fileops.sizing import is_first_name
from gputui.transfer.manage.preview import text_of
from gputui.transfer.manage.sizes import FolderSizes
from gputui.transfer.types.entry import Entry
from gputui.tui.panes.files.completion import complete
from gputui.tui.panes.files.preview import lines_of

CHINESE = "第 3 轮训练完成，损失为 0.25\n"  # noqa: RUF001


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "gbk", "utf-16"])
def test_text_is_decoded_even_if_the_limit_cuts_a_character(encoding):
    assert text_of(CHINESE.encode(encoding), is_whole=True) == CHINESE
    assert text_of((CHINESE + "好").encode(encoding)[:-1], is_whole=False) == CHINESE


def test_one_stray_byte_does_not_make_a_log_gbk_or_binary():
    assert text_of(CHINESE.encode() + b"\xff", is_whole=True) == CHINESE + "\udcff"


def test_text_in_another_encoding_is_still_shown():
    assert text_of("déjà vu".encode("latin-1"), is_whole=True) == "d\udce9j\udce0 vu"


@pytest.mark.parametrize(
    "data", [b"PK\3\4\0\0text", random.Random(0).randbytes(900).replace(b"\0", b"")]
)
def test_binary_data_is_not_taken_for_text(data):
    assert text_of(data, is_whole=True) is None


def test_control_characters_in_a_preview_are_only_text():
    text = "\x1b[31mred\x1b[0m\r\n10%\r20%\n\n\x1b]0;title\x07\ta\n"
    assert lines_of(text) == ["red", "10%", "20%", "", "\\x1b]0;title\\x07  a"]


@pytest.mark.parametrize(
    ("start", "text", "count"),
    [("r", "run-1", 2), ("da", "data/", 1), ("rea", "README", 1), ("z", "z", 0), ("", "", 4)],
)
def test_a_path_is_completed_as_far_as_the_names_agree(start, text, count):
    entries = [Entry(name, stat.S_IFREG) for name in ("run-10", "run-11", "README", ".x", "z\x1b")]
    found = complete(start, [*entries, Entry("data", stat.S_IFDIR)], "/")
    assert (found.text, len(found.candidates)) == (text, count)


def test_a_size_is_exact_only_once_all_of_the_entry_was_read():
    sizes = FolderSizes()
    sizes.add(([("a", "ann", 5), ("b", "bo", 1), ("c", "bo", 2)], [], [], False))
    sizes.add(([("a", "bo", 7)], [("b", "/d/b/x", "unreadable")], ["a", "b"], False))
    assert [sizes.is_exact(name) for name in "abc"] == [True, False, False]
    assert (sizes.bytes["a"], sizes.main_owners["a"]) == (12, "bo")
    assert sizes.by_owner == {"ann": 5, "bo": 10}


def test_a_file_counts_at_its_first_name_and_is_forgotten_at_its_last():
    left = {}
    assert ([is_first_name(left, 7, 3) for _ in range(3)], left) == ([True, False, False], {})


def test_a_shell_starts_in_a_folder_of_any_name(tmp_path):
    (folder := tmp_path / "it's $(x) `y` !1 \\c %s 中\udcff7\n").mkdir()
    (shell := tmp_path / "shell").write_text("#!/bin/sh\npwd\n")
    shell.chmod(0o755)
    words = shell_command.ssh_arguments(parse_target("lab9"), SshOptions(), {}, str(folder))
    output = subprocess.check_output(["sh", "-c", words[-1]], env=os.environ | {"SHELL": shell})
    assert (output, "-t" in words) == (os.fsencode(folder) + b"\n", True)
