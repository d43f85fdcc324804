"""The key behind a character that an input method has sent."""

import string

from gputui.tui.base.input_method import ascii_for, is_composed


def test_every_full_width_form_is_its_key():
    plain = string.ascii_letters + string.digits + string.punctuation
    assert "".join(ascii_for(chr(ord(each) + 0xFEE0)) for each in plain) == plain


def test_chinese_punctuation_and_the_wide_space_are_their_keys():
    assert "".join(map(ascii_for, "、。【】《》\u3000￥·")) == "/.[]<> $`"


def test_letters_of_other_keyboards_are_left_alone():
    assert [ascii_for(each) for each in "yÿ²ⓨу啊"] == [None] * 6  # noqa: RUF001
    assert [each for each in "yéж啊の。" if is_composed(each)] == ["啊", "の"]
