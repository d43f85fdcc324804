"""Command lines as people type them into cmd.exe."""

from subprocess import list2cmdline

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gputui.cli.windows_arguments import split_again

PROGRAM = r'"C:\my tools\python.exe" "C:\my tools\gscp.exe" '


@pytest.mark.parametrize(
    ("typed", "from_python", "meant"),
    [
        (r'h:f "D:\my data\" -v', ["h:f", r'D:\my data" -v'], ["h:f", "D:\\my data\\", "-v"]),
        (r'"D:\my data\" hh:', [r'D:\my data" hh:'], ["D:\\my data\\", "hh:"]),
        (r'".\a b\" "E:\c d\"', [r'.\a b" E:\c', 'd"'], [".\\a b\\", "E:\\c d\\"]),
        (r'"hh:a b\" "D:\"', [r'hh:a b" D:"'], ["hh:a b\\", "D:\\"]),
        (r'--to="D:\a b\" h', [r'--to=D:\a b" h'], ["--to=D:\\a b\\", "h"]),
        (r'D:\"my data"\x hh:', [r'D:"my', r"data\x hh:"], [r"D:\my data\x", "hh:"]),
        (r"hh:f 'D:\my  data'", ["hh:f", r"'D:\my", "data'"], ["hh:f", r"D:\my  data"]),
        ("hh:'a b' .", ["hh:'a", "b'", "."], ["hh:a b", "."]),
        ("--exclude '*.pt'", ["--exclude", "'*.pt'"], ["--exclude", "*.pt"]),
        ("--exclude='a b'", ["--exclude='a", "b'"], ["--exclude=a b"]),
    ],
)
def test_what_cmd_and_python_make_of_quotes_is_undone(typed, from_python, meant):
    assert split_again(PROGRAM + typed, from_python) == meant


@pytest.mark.parametrize(
    "arguments",
    [
        [],
        ["D:\\my data\\", "数据\u3000集", ""],
        ["-o", r'ProxyCommand="C:\Program Files\nc.exe" %h %p', "hh:f"],
        ['hh:a" b', "."],
        ["--", "python", "-c", "print('a b', \"c\")"],
        ["bob's", "and", "the", "kids'"],
    ],
)
def test_a_line_that_a_program_has_quoted_keeps_its_words(arguments):
    assert split_again(PROGRAM + list2cmdline(arguments), arguments) == arguments


@given(st.lists(st.text("aD:.\\ \t-="), max_size=4))
def test_any_windows_path_that_a_program_has_quoted_is_kept(arguments):
    assert split_again(PROGRAM + list2cmdline(arguments), arguments) == arguments


def test_a_file_may_have_single_quotes_in_its_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "'a'").touch()
    assert split_again(PROGRAM + "'a' 'b'", ["'a'", "'b'"]) == ["'a'", "b"]


def test_arguments_that_did_not_come_from_the_line_are_kept():
    assert split_again(PROGRAM + "'a'", ["'b'"]) == ["'b'"]
