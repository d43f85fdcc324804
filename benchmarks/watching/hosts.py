"""A busy host on the rig, and many that replay its probe's lines."""

import asyncio
import contextlib
import importlib.util
import random
import threading
from pathlib import Path

from gputui.monitor.source import SamplingControl
from gputui.monitor.sources.probe import probe_samples
from tests.rig import runs
from tests.rig.gpus import GIB, fake_gpu
from tests.rig.server import Server

GPUS, JOBS_ON_EACH = 8, 2
_CAPTURES = 50
_COMMAND = "train --config configs/run-{0}.yaml --batch-size 64 --output runs/{0}"
# Called as the probe is: python3 -I -S -B -W ignore -c LOADER. It sends a line a second, at a
# moment of its own, and ends with its channel.
_PLAYER = """exec {python} -ISc '
import itertools, os, re, select, sys, time
os.write(1, re.search("gputui-[0-9a-f]+", sys.argv[1])[0].encode() + b"\\n")
due_at = time.monotonic()
for line in itertools.cycle(open(os.environ["HOME"] + "/lines", "rb")):
    sys.stdout.buffer.write(line), sys.stdout.flush()
    due_at += 1
    while (left_s := due_at - time.monotonic()) > 0:
        if select.select([0], [], [], left_s)[0] and not os.read(0, 1 << 20):
            sys.exit()
' "$7"
"""


class ServerWithGpustat(Server):
    def _install_programs(self, *wishes):
        packages = Path(importlib.util.find_spec("gpustat").origin).parent.parent
        self.gpustat = f"PYTHONPATH={self.share('packages', packages)} python3 -m gpustat"
        return super()._install_programs(*wishes)


def start_trainers(server, in_panes, flood):
    """Starts a job of mine for each place on the GPUs, and returns their pids."""
    names = [f"run{number}" for number in range(GPUS * JOBS_ON_EACH - flood)]
    for name in names[:in_panes]:
        runs.new_pane(server, runs.command(server, name, tqdm=True))
    for name in names[in_panes:]:
        runs.start(server, name, tqdm=True)
    pids = [runs.pid_of(server, name) for name in names]
    return [*pids, runs.start_flood(server)] if flood else pids


def tmux_capture_s(server):
    """What the tmux server spends on one capture of all its panes, or 0 if there is none.

    It spends far more on the jobs' own output, so this is measured in a burst.
    """
    if not _tmux_cpu_s(server):
        return 0.0
    panes = runs.tmux(server, "list-panes", "-a", "-F", "#{pane_id}").split()
    each = (f"capture-pane -p -J -S 0 -t {pane} \\; display-message -p end" for pane in panes)
    capture, before = " \\; ".join(each), _tmux_cpu_s(server)
    server.run(f"for n in $(seq {_CAPTURES}); do tmux -u {capture} >/dev/null || exit; done")
    return (_tmux_cpu_s(server) - before) / _CAPTURES


def _tmux_cpu_s(server):
    """What the server's tmux has used itself, without the jobs in its panes."""
    total = 0.0
    for folder in server.root.glob("proc/[0-9]*"):
        with contextlib.suppress(OSError):
            if (folder / "comm").read_text() == "tmux: server\n":
                total += int((folder / "schedstat").read_text().split()[0]) / 1e9
    return total


@contextlib.contextmanager
def busy(server, pids=None):
    """Every card's load, power, temperature and clock change twice a second."""
    users, numbers = ("me", "other"), range(GPUS * JOBS_ON_EACH)
    pids = pids or [server.start(_COMMAND.format(n), users[n % 2]) for n in numbers]
    chance, done = random.Random(1), threading.Event()

    def one(index):
        jobs = [(pid, 9 * GIB) for pid in pids[index::GPUS]]
        return fake_gpu(
            compute=jobs,
            active=jobs[0][0],
            used=9 * GIB * len(jobs),
            throttle=0,
            utilization=chance.randint(60, 100),
            power_mw=chance.randint(200_000, 290_000),
            temperature=chance.randint(66, 72),
            sm_clock=chance.randint(2300, 2490),
        )

    def keep_changing():
        while not done.wait(0.5):
            server.set_figures(list(map(one, range(GPUS))))

    server.set_gpus(list(map(one, range(GPUS))))
    (thread := threading.Thread(target=keep_changing)).start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def record_lines(link, count):
    """What the real probe sends over that link."""

    async def record():
        lines, channel = [], await link.open_sh()
        read_until = channel.read_until

        async def noting(*arguments):
            lines.append(await read_until(*arguments))
            return lines[-1]

        channel.read_until = noting
        async with contextlib.aclosing(probe_samples(channel, SamplingControl())) as samples:
            for _ in range(count):
                await anext(samples)
        channel.close()
        await link.close()
        return [line for line in lines if line.startswith(b"{")]

    return asyncio.run(record())


def add_players(lab, lines):
    """Any alias node* then gets a connection, an sshd and a player of its own."""
    server = lab.add("node*", nvml=False)
    python = (server.folder / "bin/python3").readlink()
    server.install("python3", _PLAYER.format(python=python))
    (server.home / "lines").write_bytes(b"".join(line + b"\n" for line in lines))
    return server


def names(count):
    return [f"node{number:03}" for number in range(count)]
