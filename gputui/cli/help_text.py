"""Lays out --help. argparse's own layout counts characters, and so overflows in Chinese."""

import textwrap
from argparse import Action, ArgumentParser
from collections.abc import Iterable, Iterator, Mapping

from gputui.cli import argparse_internals
from gputui.i18n.text import _

_WIDTH = 79  # in the 80th column, some consoles start a new line of their own
_USAGE_WIDTH = 76  # in characters, of which the first few may be Chinese
_HELP_COLUMN = 24


def render(parser: ArgumentParser, examples: Mapping[str, str]) -> str:
    """The command's own arguments come first, then its examples, then the common options."""
    sections = dict(argparse_internals.sections(parser))
    common = sections.pop(_("common options"))
    own = [action for actions in sections.values() for action in actions]
    parts = [[_usage(parser, own)], [parser.description or ""]]
    parts += [[f"{title}:", *_entries(actions)] for title, actions in sections.items() if actions]
    parts.append([_("examples:"), *_examples(examples)])
    parts.append([parser.epilog or ""])
    parts.append([_("common options") + ":", *_entries(common)])
    return "\n\n".join(filter(None, map("\n".join, parts))) + "\n"


def _usage(parser: ArgumentParser, own: list[Action]) -> str:
    prefix = _("usage: ").rstrip() + " "
    if parser.usage:
        return prefix + parser.usage % {"prog": parser.prog}
    lines = [prefix + parser.prog]
    for word in map(_in_usage, own):
        if len(f"{lines[-1]} {word}") > _USAGE_WIDTH:
            lines.append(" " * len("usage: gputui"))
        lines[-1] += f" {word}"
    return "\n".join(lines)


def _in_usage(action: Action) -> str:
    if not action.option_strings:
        return f"[{_value(action)}...]" if action.nargs == "*" else _value(action)
    word = f"{action.option_strings[-1]} {_value(action)}".strip()
    return word if action.required else f"[{word}]"


def _value(action: Action) -> str:
    if action.choices:
        return "{" + ",".join(action.choices) + "}"
    return "" if action.nargs == 0 else str(action.metavar or action.dest.upper())


def _entries(actions: Iterable[Action]) -> Iterator[str]:
    for action in actions:
        name = "  " + f"{', '.join(action.option_strings)} {_value(action)}".strip()
        lines = _wrapped(action.help or "", _WIDTH - _HELP_COLUMN)
        if lines and len(name) + 2 <= _HELP_COLUMN:
            name = name.ljust(_HELP_COLUMN) + lines.pop(0)
        yield name
        yield from (" " * _HELP_COLUMN + line for line in lines)


def _examples(examples: Mapping[str, str]) -> Iterator[str]:
    for command, comment in examples.items():
        yield f"  # {comment}"
        yield f"  {command}"


def _wrapped(text: str, width: int) -> list[str]:
    if text.isascii():
        return textwrap.wrap(text, width, break_on_hyphens=False)
    from gputui.i18n.wrapping import wrapped  # late: English does without rich

    return wrapped(text, width)
