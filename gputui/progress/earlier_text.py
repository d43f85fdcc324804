"""Tells this run's lines from those that an earlier run left in the same log or pane."""

import re

from gputui.progress.new_lines import Line
from gputui.progress.shapes.lines import read_line
from gputui.progress.shapes.numbers import DAY_S, split_timestamp

AGE_SLACK_S = 6  # a process's age is known to 5 s
_STARTS_WITHIN_S = 600  # a run that is older has had the time to print a step of its own
_MAX_REMARKS = 5  # lines after such a run's step, as about a checkpoint
_END_OF_A_RUN = re.compile(
    r"Traceback \(most recent|KeyboardInterrupt|^(?:\^C)?(?:Killed|Terminated)\b|^\^C"
    r"|^(?:\([\w.-]+\) )?(?:\[?[\w.-]+@[\w.-]+[: ].{0,200}?|\w{2,4}sh-[\d.]+)?[$\u276f\u279c] "
)


def own_lines(lines: list[Line], age_s: int | None) -> list[Line]:
    """The last of these lines, as far back as they are sure to be those of a run of this age."""
    texts = [line.text for line in lines]
    ends = (at for at in reversed(range(len(texts))) if _END_OF_A_RUN.search(texts[at]))
    start = next(ends, -1) + 1
    last_stamp = split_timestamp(texts[-1])[1] if texts else None
    is_settled = age_s is not None and age_s > _STARTS_WITHIN_S
    remarks = 0
    for at in reversed(range(start, len(texts))):
        if not (reading := read_line(texts[at])):
            remarks += 1
            continue
        is_own = remarks <= (_MAX_REMARKS if is_settled else 0)
        if remarks and age_s is not None and reading.clock_s is not None:
            if reading.is_bar:
                is_own &= reading.clock_s <= age_s + AGE_SLACK_S
            elif last_stamp is not None:
                is_own = (last_stamp - reading.clock_s) % DAY_S <= age_s + AGE_SLACK_S
        if not is_own:
            return lines[at + 1 :]
        remarks = 0
    return lines[start:]
