import pytest

from gputui.transfer.scan import kept_patterns


@pytest.mark.parametrize(
    ("old", "new", "is_covered"),
    [
        (b"ck/\n*.pt", b"\xef\xbb\xbf# outputs\r\nck/\r\n*.o\r\n\r\n*.pt\r\n", True),
        (b"*.pt\n!a.pt", b"*.pt\n!a.pt\n*.o", True),
        (b"# nothing", b"!a", True),
        (b"ck/\n*.pt", b"*.pt", False),
        (b"*.pt", b"*.pt\n!best.pt", False),
        (b"!a.pt\n*.pt", b"*.pt\n!a.pt", False),
        (b"!a.pt\n*.pt", b"!a.pt\n*.pt\n!a.pt", False),
    ],
)
def test_old_patterns_need_no_saving_only_if_none_is_lost_or_undone(old, new, is_covered):
    assert kept_patterns.covers(new, old) is is_covered
