"""What was missed of an output between two looks."""

from collections import defaultdict
from collections.abc import Mapping
from itertools import pairwise
from typing import NamedTuple

from gputui.progress.new_lines import Line
from gputui.progress.reading import CountKey
from gputui.progress.shapes.lines import read_line


class Gap(NamedTuple):
    size_bytes: int = 0
    steps: float | None = None  # that so much text would hold, if it is like the text after it

    def then(self, later: "Gap") -> "Gap":
        return Gap(self.size_bytes + later.size_bytes) if self.size_bytes else later


def steps_in(size_bytes: int, like: list[Line]) -> Mapping[CountKey, float]:
    """How many steps of each count so much text holds, if it is like these lines."""
    places: dict[CountKey, list[tuple[int, int]]] = defaultdict(list)
    offset = 0
    for line in like:
        offset += len(line.data) + 1
        if (reading := read_line(line.text)) and reading.step is not None:
            known = places[reading.key]
            if not (line.is_unfinished or (known and known[-1][0] == reading.step)):
                known.append((reading.step, offset))
    steps = {}
    for key, known in places.items():
        moves = [(b[0] - a[0], b[1] - a[1]) for a, b in pairwise(known) if b[0] > a[0]]
        if moves:
            steps[key] = size_bytes * sum(move[0] for move in moves) / sum(m[1] for m in moves)
    return steps
