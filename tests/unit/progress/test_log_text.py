import pytest
from hypothesis import given
from hypothesis import strategies as st

from gputui.i18n.text import printable
from gputui.progress.log_text import MAX_LINE_BYTES, MAX_LINES, LogText


def lines_of(*chunks):
    text = LogText()
    for chunk in chunks:
        text.feed(chunk)
    return text.lines


@pytest.mark.parametrize(
    ("data", "lines"),
    [
        (b"a\r\n\r\nb\n", ["a", "", "b"]),
        (b"\r 10%|#  |\r100%|###|\ndone", ["100%|###|", "done"]),
        (b"\r 10%\r", [" 10%"]),
        (b"\router 0\n\rinner 1\x1b[A\n\rinner 2\x1b[A\router 1", ["outer 1", "inner 2"]),
        (b"1/9\b\b\b\r2/9", ["2/9"]),
        (b"\x1b[31;1mred\x1b[0m\r\x1b[0m\n\x1b]0;title\x07x\x1b(B", ["red", "x"]),
        (b"\x1bc\xc2\x9b", [r"\x1bc\x9b"]),
        (b"a\tb [rank0] [/x]", ["a       b [rank0] [/x]"]),
        (b"\0\0\0after the hole", ["after the hole"]),
        ("损失下降\n".encode("gbk") + "损失下降\n".encode(), ["损失下降"] * 2),
        ("损失下降".encode() + b"\xffab\n", [r"损失下降\xffab"]),
        (b"caf\xe9\n", [r"caf\xe9"]),
        ("损失".encode()[:-1], ["损"]),
    ],
)
def test_a_log_reads_as_it_would_on_a_terminal(data, lines):
    assert lines_of(data) == lines


def test_endless_lines_and_an_endless_line_are_cut():
    lines = lines_of(b"".join(b"%d\n" % n for n in range(5000)), *[b"x" * 100_000] * 20)
    assert (len(lines), lines[-2]) == (MAX_LINES, "4999")
    assert lines[-1] == "x" * MAX_LINE_BYTES + "…"


PIECES = [b"\n", b"\r", b"\x1b[A", b"\x1b[32m", b"\x1b]0;t\x1b\\", b"ab", "损".encode(), b"\xff"]


@given(st.lists(st.sampled_from(PIECES), max_size=30).map(b"".join), st.integers(1, 7))
def test_it_does_not_matter_where_the_data_is_split(data, size):
    assert lines_of(*(data[at : at + size] for at in range(0, len(data), size))) == lines_of(data)


@given(st.lists(st.binary(max_size=40) | st.sampled_from(PIECES), max_size=10))
def test_every_line_is_safe_to_print(chunks):
    assert all(printable(line) == line for line in lines_of(*chunks))
