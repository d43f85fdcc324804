"""Patterns that pathspec alone would get wrong. The expected values are those of git 2.39."""

import pytest

from gputui.transfer.gitignore.patterns import PatternList


@pytest.mark.parametrize(
    ("text", "path", "ignored"),
    [
        ("\ufeff*.pt\r\n", "a/m.pt", True),
        ("a.pt\n*.pt\n!b*", "b.pt", False),
        ("*.pt\n!keep", "keep/m.pt", True),
        ("data/**", "data", None),
        ("data/**", "data/a/b", True),
        ("data/", "data", None),
        ("堠", "堠", True),  # its last byte is a space in Latin-1
        ("a\\  ", "a ", True),
        ("run[[:digit:]]", "run1", True),
        ("[[:punct:]]", "c]", None),
        ("[\\]]", "]", True),
        ("[c-a]", "c", True),
        ("/a[!x]b", "a/b", None),
        ("[a", "[a", None),
        ("a\\", "a", None),
        ("*a" * 40 + "*b", "a" * 250, None),
    ],
)
def test_a_file_is_matched_as_git_matches_it(text, path, ignored):
    assert PatternList(text.encode()).ignores(path.encode(), is_folder=False) is ignored
