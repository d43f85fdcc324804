"""Joins a process's arguments into the one line that gputui shows and stores."""

import json
import re
from typing import List, Sequence

# Looser than gputui.masking, which decides. A needless pair of quotes does no harm.
_MAY_NAME_A_SECRET = re.compile(
    r"(?i)pass|pw|secret|token|key|auth|cookie|webhook|credential|^-p$|\u5bc6|\u4ee4"
)
_ASSIGNMENT = re.compile(r"(?s)([^\s=]+=)(.*)")
_HIDES_ITS_END = re.compile(r"""[\s"']""")


def command_line(arguments: Sequence[str]) -> str:
    """As `ps` shows them, but with quotes around a possible secret that has spaces.

    Without those, the masker could not tell where it ends.
    """
    words: List[str] = []
    for before, word in zip(["", *arguments], arguments):
        if words and _HIDES_ITS_END.search(word):
            assignment = _ASSIGNMENT.fullmatch(word)
            if before.startswith("-") and "=" not in before and _MAY_NAME_A_SECRET.search(before):
                word = json.dumps(word, ensure_ascii=False)
            elif assignment and before != "-c" and _MAY_NAME_A_SECRET.search(assignment.group(1)):
                word = assignment.group(1) + json.dumps(assignment.group(2), ensure_ascii=False)
        words.append(word)
    return " ".join(words)
