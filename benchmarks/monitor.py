"""Measures what watching costs, on the tests' rig. Needs Linux, root, the dev extra and 26 GB.

    python benchmarks/monitor.py                  every measure, in about 20 minutes
    python benchmarks/monitor.py server start     only those

Each host has 8 GPUs and 16 jobs, and is sampled every second.
"""

import argparse
import asyncio
import contextlib
import itertools
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from functools import cached_property
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))

from watching import costs, day, hosts
from watching.window import Window, delays

from gputui.probe.intervals import PANES_EVERY_S
from tests.rig import parts
from tests.rig.lab import Lab, wait_for

_DOWN, _UP, _PAGE_DOWN, _HOME = "\x1b[B", "\x1b[A", "\x1b[6~", "\x1b[H"
# Each moves the cursor: in the compact view, in the full one, and in the Jobs pane.
_MOVES = (_DOWN, _DOWN, _UP, _PAGE_DOWN, _PAGE_DOWN, _DOWN, _HOME, _DOWN)
_KEYS = (*_MOVES, "z", *_MOVES, "2", *_MOVES, "1", "z")
_DOWNLOAD_BYTES = 24 << 30  # on a faster machine, give fewer --seconds
_NOTABLE_S = 2


class Bench:
    def __init__(self, options, stack):
        self.options = options
        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory("", "gputui-bench.")))
        os.environ.update(
            GPUTUI_STATE_DIR=str(self.folder / "state"),
            GPUTUI_CONFIG=str(self.folder / "settings.toml"),
            LANGUAGE="en",
        )
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed program is compiled once
        self.lab = stack.enter_context(contextlib.closing(Lab(self.folder)))
        self.host = self.lab.add(kind=hosts.ServerWithGpustat)
        stack.enter_context(hosts.busy(self.host))

    @cached_property
    def lines(self):
        return hosts.record_lines(self.lab.link(), self.options.seconds)

    @cached_property
    def players(self):
        return hosts.add_players(self.lab, self.lines)

    @contextlib.contextmanager
    def watching(self, count, *more):
        """The app, once it shows the cards of all hosts."""
        assert self.players
        with Window(self.lab, [*more, *hosts.names(count)], self.folder) as window:
            total = f"{(count + len(more)) * hosts.GPUS} GPUs"
            window.all_shown_s = window.time_of(total) - window.started_at
            connections = self.players.listener.connections
            yield window
            # Or the app would have had less to do.
            assert self.players.listener.connections == connections, "a host dropped out"
            assert len(self.players.listener.sessions()) == count, "a host dropped out"

    def server(self):
        yield f"server CPU: {self._beside_gpustat(self.lab, self.host)}"

    def runs(self):
        """All 16 jobs are mine, and each redraws a real tqdm bar ten times a second."""
        for case, in_panes, flood in (
            ("16 in files", 0, False),
            ("8 in files, 8 in tmux", 8, False),
            ("16 in tmux", 16, False),
            ("16 in files, one of them at 100 MB/s", 0, True),
        ):
            folder = Path(tempfile.mkdtemp(dir=self.folder))
            with contextlib.closing(Lab(folder)) as lab:
                host = lab.add(kind=hosts.ServerWithGpustat, tmux=True)
                with hosts.busy(host, hosts.start_trainers(host, in_panes, flood)):
                    yield f"server CPU, {case}: {self._beside_gpustat(lab, host, printing=16)}"

    def _beside_gpustat(self, lab, host, printing=0):
        """The cost of a sample. What the tmux server spends on our captures counts too."""
        seconds = self.options.seconds

        def peer_s():
            whole = costs.cpu_s_of(lambda: host.run(f"{host.gpustat} --json"))
            return whole - costs.cpu_s_of(lambda: host.run("true"))

        async def ours_s():
            async with lab.fleet() as fleet:
                first = (await fleet.first_state("lab9")).sample
                sessions = host.listener.sessions()
                before = costs.cpu_s(*sessions)
                for _ in range(seconds):
                    assert not (await fleet.next_state("lab9")).error
                used_s = costs.cpu_s(*sessions) - before
                last = (await fleet.fresh_sample("lab9")).runs
                pairs = zip(first.runs, last, strict=True)
                assert sum(old.outputs != new.outputs for old, new in pairs) == printing
                return used_s / seconds

        shown = host.run(f"{host.gpustat} --json")
        assert shown.count('"pid"') == hosts.GPUS * hosts.JOBS_ON_EACH, shown
        peers = [peer_s() for _ in range(self.options.rounds)]
        ours = asyncio.run(ours_s()) + hosts.tmux_capture_s(host) / PANES_EVERY_S
        peer = statistics.median(peers + [peer_s() for _ in range(self.options.rounds)])
        return (
            f"{ours * 1e3:.2f} ms a sample, gpustat --json {peer * 1e3:.0f} ms: 1/{peer / ours:.0f}"
        )

    def start(self):
        def ours_s():
            with Window(self.lab, ["lab9"]) as window:
                return window.time_of("°C") - window.started_at

        def ssh_s():
            began = time.monotonic()
            command = ["ssh", "-F", self.lab.config, "lab9", "true"]
            subprocess.run(command, stdin=subprocess.DEVNULL, check=True)
            return time.monotonic() - began

        ours_s()  # compiles what is not compiled
        rounds = [(ours_s(), ssh_s()) for _ in range(self.options.rounds)]
        ours, ssh = map(statistics.median, zip(*rounds, strict=True))
        yield f"first GPU on screen: {ours:.2f} s, ssh host true {ssh:.2f} s: {ours - ssh:+.2f} s"

    def client(self):
        many, shares = self.options.hosts, {}
        for count, keys, view in (
            (max(many // 10, 1), "", "as it starts"),
            (many, "", "as it starts"),
            (many, "z", "in the other view"),
            (many, "2", "in the Jobs pane"),
        ):
            with self.watching(count) as window:
                window.type(keys)
                before, pid = costs.cpu_s(window.process.pid), window.process.pid
                time.sleep(self.options.seconds)
                share = (costs.cpu_s(pid) - before) / self.options.seconds
                yield (
                    f"client at {count} hosts, {view}: {share:.1%} of a core, "
                    f"{share / shares.setdefault('few', share):.1f}x the first; "
                    f"peak {costs.memory_mb(pid, peak=True):.0f} MB; "
                    f"all shown after {window.all_shown_s:.1f} s"
                )

    def keys(self):
        chance, pressed_at = random.Random(1), []
        with (self.host.home / "dataset").open("wb") as file:
            file.truncate(_DOWNLOAD_BYTES)
        with self.watching(self.options.hosts, "lab9") as window:
            window.type("5")
            window.time_of("dataset")
            window.type("/dataset\r")
            time.sleep(1)
            window.type("d")
            (partial,) = wait_for(lambda: list(self.folder.glob("*dataset*")))
            window.type("1")
            time.sleep(1)
            written, began = partial.stat().st_blocks, time.monotonic()
            for key in itertools.cycle(_KEYS):
                if time.monotonic() - began > self.options.seconds or not partial.exists():
                    break
                pressed_at.append(window.type(key))
                time.sleep(chance.uniform(0.2, 0.3))
            assert partial.exists(), "the download ended before the keys did"
            rate = (partial.stat().st_blocks - written) * 512 / (time.monotonic() - began)
            peak = costs.memory_mb(window.process.pid, peak=True)
        taken = sorted(delays(pressed_at, list(window.cursor_moves())))
        median, high = (taken[int(len(taken) * share)] * 1e3 for share in (0.5, 0.95))
        yield (
            f"key to redraw at {self.options.hosts} hosts, {len(taken)} keys: median {median:.0f} "
            f"ms, 95% within {high:.0f} ms; download at {rate / 1e6:.0f} MB/s; peak {peak:.0f} MB"
        )

    def day(self):
        (lines := self.folder / "lines").write_bytes(b"\n".join(self.lines))
        levels, samples = day.in_a_process(lines, self.options.hosts, self.options.day_step)
        hours = ", ".join(f"{hour} h {levels[hour]:.0f}" for hour in (1, 2, 6, 12, 18, 24))
        yield f"MB over a day at {self.options.hosts} hosts, {samples:,} samples: {hours}"


MEASURES = {
    each.__name__: each
    for each in (Bench.server, Bench.runs, Bench.start, Bench.client, Bench.keys, Bench.day)
}


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("measures", nargs="*", metavar="|".join(MEASURES))
    add("--hosts", type=int, default=100)
    add("--seconds", type=int, default=60, help="for each measure over time")
    add("--rounds", type=int, default=9, help="for each median")
    add("--day-step", type=int, default=30, help="simulated seconds between a host's samples")
    options = parser.parse_args()
    if unknown := set(options.measures) - set(MEASURES):
        parser.error(f"no such measure: {', '.join(unknown)}")
    if not parts.can_isolate():
        sys.exit("This needs root on Linux, to give the test servers their namespaces.")
    with contextlib.ExitStack() as stack:
        bench = Bench(options, stack)
        for name, measure in MEASURES.items():
            if name in (options.measures or MEASURES):
                stolen_s = costs.stolen_s()
                for line in measure(bench):
                    print(line, flush=True)
                if (stolen_s := costs.stolen_s() - stolen_s) > _NOTABLE_S:
                    print(f"other machines took {stolen_s:.0f} s of our cores", file=sys.stderr)


if __name__ == "__main__":
    main()
