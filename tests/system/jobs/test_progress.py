"""A run's progress, read through a real sshd from real tqdm, tmux and logs."""

import json
import shlex
import shutil
import time
from dataclasses import replace

from pytest import approx

from gputui.doctor.rules import no_steps
from tests.rig import runs
from tests.rig.lab import ROOT, until, wait_for
from tests.unit.progress.test_shapes import BEST_KNOWN, CAPTURED, CAPTURES
from tests.unit.progress.watching import place

# A download, three steps of the run, and then a validation inside its bar, as in the HF Trainer.
VALIDATING = """
import os, sys, time
from tqdm import tqdm
open(sys.argv[1] + ".pid", "w").write(str(os.getpid()))
for _ in tqdm(range(900), "model.bin", unit="B", unit_scale=True):
    pass
bar = tqdm(total=80, mininterval=0)
bar.update(3)
for step in tqdm(range(5000), leave=False):
    time.sleep(0.1)
    if step == 3:
        open(sys.argv[1] + ".ready", "w")
"""
# It reads its own pane before and after a burst of lines, with or without writing much elsewhere.
BURSTS = """
import json, os, random, subprocess
from probe.files import Files
from probe.pane_reader import PaneReader
socket, server, _ = os.environ["TMUX"].split(",")
place = dict(key="k", run="r", disk=socket, server=int(server), pids=[os.getpid()], max_bytes=9000)
place.update(path=os.ttyname(1), terminal=os.ttyname(1))

def burst(count, loss):
    lines = ["step %2d/99 loss %.5f" % (n % 99, loss()) for n in range(count - 1)]
    end = "end %x" % random.getrandbits(64)
    print("\\n".join(lines + [end]), flush=True)
    while end.encode() not in subprocess.check_output(["tmux", "capture-pane", "-p"]):
        pass

def scrolled_rows(count, loss, other_bytes):
    burst(2500, loss)
    read = PaneReader(Files())
    read([place])
    os.write(os.open(os.devnull, os.O_WRONLY), b"x" * other_bytes)
    burst(count, loss)
    scrolled = read([place])["k"]["scrolled_bytes"]
    return scrolled and scrolled / 24

cases = [(100, random.random, 99999), (204, random.random, 0), (104, float, 0), (104, float, 99999)]
rows = [scrolled_rows(*case) for case in cases]
open("result", "w").write(json.dumps(rows))
"""


def test_jobs_gives_the_position_and_rate_of_tqdm_and_of_lines_in_files_and_panes(isolated_lab):
    server, options = isolated_lab.add(tmux=True), {"steps": 40, "epochs": 900}
    runs.start(server, "a", 0.1, tqdm=True, **options)
    runs.start(server, "b", 0.1, **options)
    runs.new_pane(server, runs.command(server, "c", 0.1, tqdm=True, **options))
    runs.new_pane(server, runs.command(server, "d", 0.1, **options))
    (server.home / "validating.py").write_text(VALIDATING)
    server.start("python3 validating.py e >e.log 2>&1")
    runs.new_pane(server, "python3 validating.py f")
    wait_for(lambda: len(list(server.home.glob("*.ready"))) == 2)
    pids = [runs.pid_of(server, name) for name in "abcdef"]
    runs.put_on_gpus(server, *([pid] for pid in pids))
    listed = json.loads(isolated_lab.gputui("jobs", "lab9", "--json").stdout)["jobs"]
    found = {job["pid"]: job["progress"] for job in listed}
    assert [found[pid]["source"] for pid in pids] == ["stream"] * 2 + ["tmux"] * 2 + [
        "stream",
        "tmux",
    ]
    for progress in map(found.get, pids[:4]):
        assert (progress["total_steps"], progress["total_epochs"]) == (40, 900)
        assert progress["steps_per_s"] == approx(10, rel=0.3)  # after seconds, on a busy machine
        steps_left = (901 - progress["epoch"]) * 40 - progress["step"]
        assert progress["left_s"] == approx(steps_left / progress["steps_per_s"], rel=0.3)
        assert progress["left_is_for"] == "run"
    assert [(found[pid]["step"], found[pid]["total_steps"]) for pid in pids[4:]] == [(3, 80)] * 2


def test_a_full_history_of_real_tmux_is_counted_only_where_that_is_sure(isolated_lab):
    server = isolated_lab.add(tmux=True)
    shutil.copytree(ROOT / "gputui/probe", server.home / "probe")
    (server.home / "bursts.py").write_text(BURSTS)
    runs.new_pane(server, "python3 bursts.py")
    result = server.home / "result"
    rows = json.loads(wait_for(lambda: result.exists() and result.read_text()))
    assert rows == [approx(100, rel=0.1), None, approx(104, rel=0.1), None]


async def test_each_writers_log_gives_its_position(isolated_lab):
    server, expected = isolated_lab.add(), {}

    def start(prints):
        script = f"{prints}; exec train"
        return server.start(f"sh -c {shlex.quote(script)} >{len(expected)}.log 2>&1")

    for line, position in BEST_KNOWN.items():
        expected[start(f"printf '%s\\n' {shlex.quote(line)}")] = position
    for name, position in CAPTURED.items() if CAPTURES.is_dir() else ():
        shutil.copy(CAPTURES / f"{name}.log", server.home)
        expected[start(f"cat {name}.log")] = position
    runs.put_on_gpus(server, list(expected))
    async with isolated_lab.session().fleet as fleet:
        await runs.until_runs(fleet, lambda now: {r.process.pid: place(r) for r in now} == expected)


async def test_a_run_that_hangs_is_stalled_unless_it_writes_a_checkpoint(isolated_lab, monkeypatch):
    monkeypatch.setattr(no_steps, "MIN_WAITING_S", 1)
    server = isolated_lab.add(tmux=True)
    runs.new_pane(server, runs.command(server, "a", 0.05))
    saves = "while [ ! -e save ]; do echo step $((i += 1))/9000; sleep 0.2; done; sleep 0.5; "
    saves += "head -c 1000000 /dev/zero >model.pt; echo >saved; exec train"
    hangs, saving = runs.pid_of(server, "a"), server.start(f"sh -c '{saves}' >b.log")
    runs.put_on_gpus(server, [hangs], [saving])
    async with isolated_lab.session().fleet as fleet:

        def are_watched(listed):
            return [bool(run.progress and run.progress.quiet_since) for run in listed] == [True] * 2

        await runs.until_runs(fleet, are_watched)
        runs.set_pace(server, "a", 600)
        (server.home / "save").touch()
        await until((server.home / "saved").exists)
        await runs.until_runs(fleet, lambda listed: listed[1].progress.active_at)
        deadline, found = time.monotonic() + 40, []
        while not found and time.monotonic() < deadline:
            sample = (await fleet.next_state("lab9")).sample
            found = list(no_steps.job_stalled.run(sample))
    later = replace(sample, server_time=sample.server_time + 30)
    assert [finding.gpu.index for finding in no_steps.job_stalled.run(later)] == [0]
    await until(lambda: time.time() > sample.runs[0].progress.quiet_since + 3)
    async with (
        isolated_lab.fleet() as fleet
    ):  # a new probe learns from tmux when the pane went quiet
        (pane,) = (await runs.until_runs(fleet, lambda now: now and now[0].outputs))[0].outputs
    assert (pane.is_timed_by_tmux, pane.written_at < time.time() - 2) == (True, True)
