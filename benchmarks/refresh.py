"""Races gputui against `rsync -rt` at bringing an earlier copy up to date."""

import statistics
import sys
from dataclasses import replace
from pathlib import Path

import payload
import race
import report
import tools

_FLAGS = {"gputui": "--skip-existing", "baseline": "--skip-existing", "rsync": "-t"}
_COUNTERS = Path("/proc/net/dev")


def run(bench, work):
    """Returns the lines of the report, and gputui's runs."""
    (sender, here), (receiver, there), options = bench.sender, bench.receiver, bench.options
    source, target = f"{here}/in", f"{there}/out"
    sender.call(payload.empty, source)
    receiver.call(payload.empty, target)
    sender.call(payload.make, source, work.files, work.total_bytes)
    sender.call(payload.age, source)
    is_folder = work.files > 1 or work.total_bytes is None
    copy = tools.Copy(f"{source}/data", target, is_folder, options.upload)
    peers = [name for name in options.peers if name in _FLAGS]
    commands = tools.commands(
        bench.server, copy, bench.scratch, peers, options.baseline, options.transport
    )
    commands = {name: [*line[:-2], _FLAGS[name], *line[-2:]] for name, line in commands.items()}
    if (first := race.timed(commands["gputui"])).outcome != "ok":
        sys.exit(f"the first copy {first.outcome}")
    expected = sender.call(payload.fingerprint, source)
    names = list(commands)
    runs, wire_bytes = {name: [] for name in names}, {name: [] for name in names}
    for number in range(options.rounds):
        for name in names[number % len(names) :] + names[: number % len(names)]:
            receiver.call(payload.outdate, target, options.missing or 0, options.appended or 0)
            before = _traffic()
            result = race.timed(commands[name])
            wire_bytes[name].append(
                max((n - before[key] for key, n in _traffic().items()), default=0)
            )
            if result.outcome == "ok" and receiver.call(payload.fingerprint, target) != expected:
                result = replace(result, outcome="wrong contents")
            runs[name].append(result)
            print(
                f"round {number + 1}: {name} {result.seconds:.2f} s, {result.outcome}",
                file=sys.stderr,
            )
    lines = list(report.speed(runs, work.bytes))
    for name in names if _COUNTERS.exists() else ():
        sent = statistics.median(wire_bytes[name])
        lines.append(f"on the wire, {name}: {sent:,.0f} B, {sent / work.bytes:.2%} of the data")
    return lines, runs["gputui"]


def _traffic():
    """The bytes that each network interface has received and sent. Only Linux tells them here."""
    rows = _COUNTERS.read_text().splitlines()[2:] if _COUNTERS.exists() else []
    fields = [row.replace(":", " ").split() for row in rows]
    return {each[0]: int(each[1]) + int(each[9]) for each in fields}
