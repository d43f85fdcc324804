"""Checks for the values of arguments, which several commands share."""

import argparse
import textwrap
from collections.abc import Callable, Iterable

from gputui.i18n.text import _


def whole_number(least: int, most: int, complaint: str) -> Callable[[str], int]:
    """An argparse type. `complaint` is the error for any other text, and may hold `{most}`."""

    def check(text: str) -> int:
        if not (len(text) < 12 and text.isdecimal() and least <= int(text) <= most):
            raise argparse.ArgumentTypeError(complaint.format(most=most))
        return int(text)

    return check


def help_listing(title: str, names: Iterable[str]) -> str:
    lines = textwrap.wrap(", ".join(names), 76, break_on_hyphens=False)
    return "\n  ".join([title, *lines])


def one_of(names: Iterable[str]) -> Callable[[str], str]:
    def check(text: str) -> str:
        if text not in names:
            from gputui.cli import suggestions

            hint = suggestions.hint(suggestions.closest(text, names))
            raise argparse.ArgumentTypeError(_("'{text}' is unknown").format(text=text[:40]) + hint)
        return text

    return check
