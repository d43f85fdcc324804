import pytest

from gputui.i18n.decoding import decode
from tests.support.text_forms import FORMS

TEXTS = [
    "",
    "hosts=[]",
    'hosts=["a"]\r\n#[`%]+-\r\n',
    "lab9 ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIOMqqnkVzrm0SdG6UOoqKLsabgH5C9okWi0dh2l9GKJl\n",
    "#深度学习组\uff0c\u3002",
    "# coding: gbk\ndownload_folder = 'D:\\数据'\n",
]


@pytest.mark.parametrize("text", TEXTS)
@pytest.mark.parametrize(("mark", "encoding"), FORMS)
def test_text_is_read_however_it_was_saved(text, mark, encoding):
    assert decode(mark + text.encode(encoding)) == text


@pytest.mark.parametrize("text", ["# éé\nhosts=[]\n", "User José\n", "# ──────\n", "#😀"])
def test_utf_8_that_is_also_valid_gbk_is_read_as_utf_8(text):
    assert decode(text.encode()) == text


def test_a_byte_of_no_known_encoding_is_kept_and_spoils_nothing_else():
    data = "# 数据\n".encode() + b"# Jos\xe9\n"
    assert decode(data) == "# 数据\n# Jos\udce9\n"
