"""Runs the tools by turns, and takes their time and memory."""

import contextlib
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path

import payload

CUT_OFF_FACTOR = 3
_POLL_S = 0.002
_MEMORY_POLL_S = 0.05


@dataclass(frozen=True)
class Run:
    seconds: float
    outcome: str  # "ok", "cut off", or what went wrong
    peak_bytes: int = 0
    last_third_bytes_per_s: float = 0


@dataclass(frozen=True)
class Rules:
    rounds: int = 3
    cut_off_factor: float = CUT_OFF_FACTOR
    earliest_cut_off_s: float = 3  # or a tiny copy would cut off the peer that it is compared with
    measure_memory: bool = False


def race(tools, machine, target, expected, rules, watched_bytes=None):
    """Runs each tool, which writes into `target` on `machine`, and returns the runs by tool.

    With `watched_bytes`, the size of a download, the last third of gputui's runs is timed too.
    """
    runs = {name: [] for name in tools}
    names = list(tools)
    for number in range(rules.rounds):
        # Rotated, so that no tool always follows the same other one.
        for name in names[number % len(names) :] + names[: number % len(names)]:
            good = [run.seconds for each in runs.values() for run in each if run.outcome == "ok"]
            limit_s = None
            if good and name != "gputui":
                limit_s = max(rules.cut_off_factor * min(good), rules.earliest_cut_off_s)
            machine.call(payload.empty, target)
            watch = LastThird(target, watched_bytes) if watched_bytes and name == "gputui" else None
            run = timed(tools[name], limit_s, rules.measure_memory, watch)
            if run.outcome == "ok" and machine.call(payload.fingerprint, target) != expected:
                run = replace(run, outcome="wrong contents")
            runs[name].append(run)
            print(f"round {number + 1}: {name} {run.seconds:.2f} s, {run.outcome}", file=sys.stderr)
    machine.call(payload.empty, target)
    return runs


class LastThird:
    """Times a download from when two thirds of it are in the target folder until the tool exits."""

    def __init__(self, folder, total_bytes):
        self._folder, self._total_bytes = folder, total_bytes
        self._since = self._bytes_then = 0

    def look(self):
        if not self._since:
            with contextlib.suppress(OSError):
                # Blocks, because a partial file has holes.
                held = sum(512 * entry.stat().st_blocks for entry in os.scandir(self._folder))
                if 3 * held >= 2 * self._total_bytes:
                    self._since, self._bytes_then = time.perf_counter(), held

    def bytes_per_s(self, ended):
        left_bytes = max(self._total_bytes - self._bytes_then, 0)
        return left_bytes / (ended - self._since) if self._since else 0


def timed(command, limit_s=None, measure_memory=False, watch=None):
    peak_bytes = measured_at = 0
    with tempfile.TemporaryFile() as log:
        began = time.perf_counter()
        process = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
        )
        try:
            # Not wait(timeout), which can be 50 ms late.
            while process.poll() is None:
                now = time.perf_counter()
                if limit_s and now - began > limit_s:
                    return Run(limit_s, "cut off")
                if measure_memory and now - measured_at > _MEMORY_POLL_S:
                    peak_bytes, measured_at = max(peak_bytes, _family_bytes(process.pid)), now
                if watch:
                    watch.look()
                time.sleep(_POLL_S if now - began < 1 else 5 * _POLL_S)  # it takes CPU too
            seconds = time.perf_counter() - began
        finally:
            if process.poll() is None:
                _stop(process)
        log.seek(0)
        last_words = log.read().decode(errors="replace").strip().rpartition("\n")[2]
    outcome = f"failed: {last_words}" if process.returncode else "ok"
    return Run(seconds, outcome, peak_bytes, watch.bytes_per_s(began + seconds) if watch else 0)


def _family_bytes(pid):
    """The summed RSS of a process and its descendants, each at its own highest so far.

    So a spike between two looks counts too, and shared pages count once for each process.
    """
    total = 0
    with contextlib.suppress(OSError):
        status = Path(f"/proc/{pid}/status").read_text()
        total += sum(1024 * int(kib) for kib in re.findall(r"VmHWM:\s*(\d+)", status))
        for thread in os.listdir(f"/proc/{pid}/task"):
            with contextlib.suppress(OSError):
                children = Path(f"/proc/{pid}/task/{thread}/children").read_text().split()
                total += sum(map(_family_bytes, children))
    return total


def can_measure_memory():
    return os.path.exists("/proc/thread-self/children")


def _stop(process):
    if sys.platform == "win32":
        process.kill()
    else:
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()
