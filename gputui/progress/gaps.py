"""What was missed of an output between two looks."""

from collections import defaultdict
from collections.abc import Mapping
from itertools import pairwise
from typing import NamedTuple

from gputui.progress.new_lines import Line
from gputui.progress.reading import CountKey
from gputui.progress.shapes.lines import read_line

MIN_LINE_BYTES = 16


class Gap(NamedTuple):
    size_bytes: int = 0
    steps: float | None = None  # that so much text would hold, if it is like the text after it
    most_lines: float | None = None  # if `size_bytes` is only the most that is possible

    def then(self, later: "Gap") -> "Gap":
        if not self.size_bytes:
            return later
        lines = [gap.most_lines or gap.size_bytes / MIN_LINE_BYTES for gap in (self, later)]
        is_a_bound = self.most_lines or later.most_lines
        return Gap(self.size_bytes + later.size_bytes, None, sum(lines) if is_a_bound else None)


def most_lines_in(size_bytes: int, like: list[Line]) -> float:
    """How many lines with a count so much text can hold, if it is like these lines."""
    sizes = (len(line.data) + 1 for line in like if read_line(line.text))
    return size_bytes / (0.8 * min(sizes, default=MIN_LINE_BYTES))  # smaller counts are shorter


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
