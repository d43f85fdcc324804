"""What the child that reads the runs' panes from one tmux server does. It may never return."""

import os
import re
import signal
import subprocess
import time
from typing import Dict, List, NamedTuple, Set

from .earlier_lines import LINE_BYTES, epoch_zero_line
from .files import PROGRAM_TIMEOUT_S, Files, Json
from .output_limit import (
    FIRST_BYTES,
    as_bytes,
    as_text,
    bytes_written,
    end_within,
    own_bytes_written,
)
from .patch import overlap
from .procfs import age_s, arguments_of, stat_of, uid_of
from .scroll_meter import Capture, ScrollMeter, ends_in_a_bar, is_full

# Lines of history, besides those on screen.
FIRST_LINES, LATER_LINES = 500, 0
_ACTIVITY = (
    "#{window_panes} #{window_activity};#{history_size} #{history_limit} #{pane_height};#{cursor_x}"
)
READ_AGAIN = "read_again"  # in an answer: the pane is to be captured in the next sample too
LIST_PANES = ["list-panes", "-a", "-F", "#{pane_tty} #{pane_id} #{pane_pid}"]
_TTY_STEP_S, _SILENT_EVERY_S = 9.0, 30.0
_RETRY_S = 30.0
_PANE_START_S = 1.0  # a pane that is no older than this at a run's start was made for the run
_MAX_ANCESTORS = 8
_MAX_REMEMBERED = 256


class Address(NamedTuple):
    pane: str
    pid: int  # of its shell


def parse_panes(listing: str) -> Dict[str, Address]:
    """The panes in the answer to LIST_PANES, by their terminals."""
    rows = re.findall(r"(?m)^(/dev/\S+) (%[0-9]{1,9}) ([0-9]{1,9})$", listing)
    return {terminal: Address(pane, int(pid)) for terminal, pane, pid in rows}


def tmux_command(files: Files, socket: str, server: int) -> List[str]:
    """How to reach a tmux server. Its own program speaks its protocol, and needs no PATH."""
    is_tmux = (files.read(f"/proc/{server}/comm") or "").startswith("tmux")
    is_ours = is_tmux and uid_of(files, server) == uid_of(files, os.getpid())
    return [f"/proc/{server}/exe" if is_ours else "tmux", "-u", "-S", socket]


def tidy(capture: str) -> str:
    """A pane's text without the spaces that fill its lines, and the blank lines at its end."""
    lines = [line.rstrip(" ") for line in capture.rstrip(" \n").split("\n")]
    return ("\n".join(lines) + "\n").lstrip("\n")


def after_command(text: str, command: List[str]) -> str:
    """What follows the last line on which this command was typed. All of it, if there is none."""
    words = [word for word in command[1:3] if word] or [command[0].rpartition("/")[2]]
    pattern = r"""['"\s]+""".join(map(re.escape, words))
    typed = [match.end() for match in re.finditer(rf"(?<=[\s/'\"]){pattern}(?!\w).*\n", text)]
    return text[typed[-1] :] if typed and words[0] else text


def _written(activity: str) -> Json:
    """When a pane last changed. tmux notes the second of the last output in its whole window."""
    match, now = re.fullmatch("([0-9]+) ([0-9]{9,11})", activity), time.time()
    if not match:
        return {"written_at": now}
    panes, second = map(int, match.groups())
    return {"written_at": min(second + 1.0, now), "is_timed_by_tmux": panes == 1}


class _Pane:
    """One pane, for as long as the same runs write to it."""

    def __init__(self, runs: Set[str], is_taken_over: bool = False) -> None:
        self.runs = runs
        self.output: Json = {}
        self.captured_at = 0.0
        self.max_bytes = 0  # to which `output` was cut
        self._text = ""
        self._written: Json = {}
        self.scroll = ScrollMeter()
        self._is_taken_over = is_taken_over
        self._is_doubtful = False
        # What was in the pane before the run: its finished lines, and one that may be redrawn.
        self._earlier = self._earlier_last = ""

    def update(
        self, capture: str, rows_back: str, location: Json, address: Address, files: Files
    ) -> None:
        """`capture` is the pane's text, and then a line with the answer to _ACTIVITY."""
        text, _, activity = capture.rpartition("\n")
        text = tidy(text)
        activity, history, column = (*activity.split(";"), "", "")[:3]
        since_s = time.time() - self.captured_at
        # A count can start again unseen in a full history, or on a row that is redrawn.
        may_hide_steps = (is_full(history) or column != "0") and not ends_in_a_bar(text)
        printed = own_bytes_written(files, location["pids"]) if may_hide_steps else None
        scrolled_bytes = self.scroll.update(Capture(text, history, rows_back, printed), since_s)
        if not self.output:
            own = self._own_at_first(text, location, address, files)
            earlier = text[: len(text) - len(own)]
            self._earlier = earlier[: earlier.rstrip("\n").rfind("\n") + 1]
            self._earlier_last = earlier[len(self._earlier) :]
        before, self._text = self._text, self._without_earlier(text)
        # The first capture reaches further back than the later ones.
        is_same = self._text == before or (self._text and before.endswith(self._text))
        if not (
            self.output and is_same and scrolled_bytes in (None, self.output["scrolled_bytes"])
        ):
            self._written = dict(_written(activity), printed_bytes=printed)
        self.max_bytes = location["max_bytes"]
        data = as_bytes(self._text)
        zero = b"" if self.output else end_within(epoch_zero_line(data), 2 * LINE_BYTES - 24)
        text_bytes = self.max_bytes - 2 * LINE_BYTES * bool(zero)
        self.output = {
            **({"epoch_zero_line": as_text(zero)} if zero else {}),
            "path": address.pane,
            "text": as_text(end_within(data[-FIRST_BYTES:], text_bytes)),
            "may_hold_earlier_text": self._is_doubtful,
            "scrolled_bytes": scrolled_bytes,
            READ_AGAIN: self.scroll.needs_a_close_capture,
            **self._written,
        }

    def is_silent(self, terminal: str) -> bool:
        """Whether a capture can be saved. Linux dates a terminal's output, in steps of 8 s."""
        if not self.output or self.output[READ_AGAIN]:
            return False
        if time.time() - self.captured_at > _SILENT_EVERY_S:
            return False
        try:
            written_at = max(os.stat(terminal).st_mtime, self.output["written_at"])
        except OSError:
            return False
        return bool(written_at < self.captured_at - _TTY_STEP_S)

    def _own_at_first(self, text: str, location: Json, address: Address, files: Files) -> str:
        if self._is_taken_over:
            return ""
        leader = location["pids"][0]
        if (age_s(files, address.pid) or 1e9) - (age_s(files, leader) or 0.0) <= _PANE_START_S:
            return text
        self._is_doubtful = True
        text = after_command(text, arguments_of(files, _typed(files, leader, address.pid)))
        written = bytes_written(files, location["pids"])
        if written is None or len(text) <= written + 1:
            return text
        return text[text.find("\n", len(text) - written - 2) + 1 :]

    def _without_earlier(self, text: str) -> str:
        known = overlap(self._earlier + self._earlier_last, text) or overlap(self._earlier, text)
        if not known:
            self._earlier = self._earlier_last = ""  # it has scrolled away
        return text[known:]


def _typed(files: Files, pid: int, shell: int) -> int:
    """The process that the pane's shell has started, and that is this one or its ancestor."""
    child = pid
    for _ in range(_MAX_ANCESTORS):
        stat = stat_of(files, child)
        if stat is None or stat.parent == shell:
            return child if stat else pid
        child = stat.parent
    return pid


class _Interrupted(Exception):
    pass


def _interrupt(number: int, frame: object) -> None:
    raise _Interrupted


def _output_of(argv: List[str]) -> str:
    """Runs tmux at half the cost of `Files.output`, and ends it at a time-out or with the probe."""
    null = subprocess.DEVNULL
    client = subprocess.Popen(
        list(map(as_bytes, argv)), stdin=null, stdout=subprocess.PIPE, stderr=null, close_fds=False
    )
    assert client.stdout
    with client:
        try:
            signal.signal(signal.SIGALRM, _interrupt)
            signal.signal(signal.SIGTERM, _interrupt)
            signal.alarm(PROGRAM_TIMEOUT_S)
            return as_text(client.stdout.read())
        except _Interrupted:
            client.kill()
            raise
        finally:
            signal.alarm(0)
            signal.signal(signal.SIGTERM, signal.SIG_DFL)


class PaneReader:
    """Answers a list of locations with their outputs, by the locations' keys. It runs tmux once."""

    def __init__(self, files: Files) -> None:
        self._files = files
        self._marker = "gputui-" + os.urandom(8).hex()
        self._addresses: Dict[str, Address] = {}
        self._listed_for: Set[str] = set()
        self._panes: Dict[Address, _Pane] = {}
        self._retry_at = 0.0

    def __call__(self, locations: List[Json]) -> Dict[str, Json]:
        if not locations:
            return {}
        tmux = tmux_command(self._files, locations[0]["disk"], locations[0]["server"])
        keys = {location["key"] for location in locations}
        if not keys <= self._listed_for:
            self._addresses, self._listed_for = parse_panes(self._run(tmux + LIST_PANES)), keys
        writers: Dict[Address, List[Json]] = {}
        for location in locations:
            if location["path"] in self._addresses:
                writers.setdefault(self._addresses[location["path"]], []).append(location)
        self._capture(tmux, {at: ws[0] for at, ws in writers.items() if self._is_due(at, ws)})
        reason = "hung" if time.monotonic() < self._retry_at else "terminal"
        if reason == "hung":
            self._listed_for, writers = set(), {}
        outputs = {key: {"kind": "stream", "why_unreadable": reason} for key in keys}
        for address, sharing in writers.items():
            pane = self._panes[address]
            shared = {"path": address.pane, "why_unreadable": "shared"}
            outputs.update(
                {s["key"]: shared if len(pane.runs) > 1 else pane.output for s in sharing}
            )
        for address in list(self._panes)[:-_MAX_REMEMBERED]:
            if address not in writers:
                del self._panes[address]
        return outputs

    def _is_due(self, address: Address, locations: List[Json]) -> bool:
        runs, pane = {location["run"] for location in locations}, self._panes.get(address)
        if pane is None or pane.runs != runs:
            pane = self._panes[address] = _Pane(runs, is_taken_over=pane is not None)
        is_silent = pane.is_silent(locations[0]["terminal"])
        return len(runs) == 1 and (not is_silent or pane.max_bytes > locations[0]["max_bytes"])

    def _capture(self, tmux: List[str], due: Dict[Address, Json]) -> None:
        commands: List[str] = []
        for address in due:
            pane = self._panes[address]
            capture = ["capture-pane", "-p", "-J", "-t", address.pane, "-S"]
            say = ["display-message", "-p", "-t", address.pane]
            rows = pane.scroll.rows_back(time.time() - pane.captured_at)
            if rows:
                commands += [*capture, str(-rows), "-E", "-1", ";", *say, self._marker + "-", ";"]
            commands += [*capture, str(-(LATER_LINES if pane.output else FIRST_LINES)), ";"]
            commands += [*say, _ACTIVITY + self._marker, ";"]
        began = time.time()
        captures = self._run(tmux + commands[:-1]).split(self._marker + "\n")[:-1] if due else []
        for (address, location), answer in zip(due.items(), captures):
            rows_back, _, screen = answer.rpartition(self._marker + "-\n")
            self._panes[address].update(screen, rows_back, location, address, self._files)
            self._panes[address].captured_at = began
        if len(captures) < len(due):  # tmux has stopped at a pane that is gone
            self._listed_for = set()

    def _run(self, argv: List[str]) -> str:
        if time.monotonic() < self._retry_at:
            return ""
        try:
            return _output_of(argv)
        except _Interrupted:
            self._retry_at = time.monotonic() + _RETRY_S
        except (OSError, ValueError):
            pass
        return ""
