"""All that gputui uses of argparse's private names."""

from argparse import Action, ArgumentParser


def sections(parser: ArgumentParser) -> list[tuple[str, list[Action]]]:
    """The title and the arguments of each group, in the order in which they were made."""
    return [(group.title or "", group._group_actions) for group in parser._action_groups]
