"""What became of my runs. Processes and logs are real, on this machine; the Samples are made."""

import contextlib
import json
import os
import subprocess
import sys
import time
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import pytest

from gputui.contracts import jobs_json
from gputui.jobs.history import host_runs, memory
from gputui.jobs.history.overview import overview
from gputui.jobs.history.run_history import RunHistory
from gputui.jobs.inspector import NoOutput, NoOutputReason
from gputui.jobs.shell_inspector import ShellInspector
from gputui.model.errors import ErrorCode, GputuiError
from gputui.model.gpu import Process
from gputui.model.launch import Launch
from gputui.model.progress import RunProgress
from gputui.model.run import Run
from gputui.model.run_output import RunOutput
from gputui.model.sample import Driver, Machine
from gputui.model.system import KernelEvent, KernelLog, System
from gputui.monitor.fleet import Fleet, Host
from gputui.present import away, runs
from gputui.probe import procfs
from gputui.probe.files import Files
from gputui.ssh.local import LocalLink
from tests.rig.gpus import bus_id
from tests.rig.lab import until
from tests.rig.screen import NOON
from tests.support.fed_fleet import Fed, gpu, sample
from tests.unit.progress.watching import bars

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")

HOUR = 3600
UPTIME_S = 100 * HOUR


def steps(first, last, loss="0.5"):
    return "".join(f"epoch 1/2 step {n}/9000 loss {loss}\n" for n in range(first, last + 1))


class Server:
    """This machine as a server. The client's clock is days away from its clock."""

    def __init__(self, folder):
        self.folder, self.state = folder, folder / "history"
        self.now = NOON
        self.boot_id, self.uptime_s = "first", UPTIME_S
        self.machine = Machine("gpu9", 1000, "me")
        self.oom_lines, self.xids, self.is_hung = [], (), False
        self.processes = {}

    def start(self, text="", name="train.log", mode="w"):
        with (self.folder / name).open(mode) as log:
            script = "cat; echo >&2; exec sleep 600 2>&-" if text else "exec sleep 600 2>&-"
            pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
            process = subprocess.Popen(["sh", "-c", script], stdout=log, text=True, **pipes)
        with process.stdin, process.stderr:
            process.stdin.write(text)
            process.stdin.close()
            process.stderr.read()
        self.processes[process.pid] = process
        ticks = procfs.stat_of(Files(), process.pid).start_ticks
        return Process(process.pid, "C", "me", "python train.py", start_ticks=ticks, uid=1000)

    def end(self, job, text="", name="train.log", hours_ago=0):
        process = self.processes.pop(job.pid)
        process.kill()
        process.wait()
        self.write(text, name, "a", hours_ago)

    def write(self, text, name="train.log", mode="w", hours_ago=0):
        with (self.folder / name).open(mode) as log:
            log.write(text)
        os.utime(self.folder / name, (at := time.time() - hours_ago * HOUR, at))

    def run_of(self, job, step=20, name="train.log"):
        path = self.folder / name
        data, inode = path.read_bytes(), path.stat().st_ino
        text = data[-2000:].decode(errors="surrogateescape")
        output = RunOutput("stream", str(path), text=text, inode=inode, size_bytes=len(data))
        return Run(job, (job,), (output,), progress=RunProgress(step, 9000, 1, 2, steps_per_s=2.0))

    def pass_hours(self, hours):
        self.now += hours * HOUR
        self.uptime_s += hours * HOUR

    def xid(self, number, hours_ago, pid=1):
        at = f"{self.uptime_s - hours_ago * HOUR:.2f}"
        line = f"NVRM: Xid (PCI:0): {number}, pid={pid}, name=python"
        self.xids += (KernelEvent(bus_id(0), "xid", number, 1, 0, 0, line, at),)

    def oom_kill(self, pid, hours_ago):
        at = self.uptime_s - hours_ago * HOUR
        self.oom_lines.append(f"[{at:.1f}] Out of memory: Killed process {pid} (python) UID:1000")

    def inspect(self, host):
        server = self

        class Inspector(ShellInspector):
            async def vitals(self, pids):
                real = await super().vitals(pids)
                return real._replace(boot_id=server.boot_id, uptime_s=server.uptime_s, oom_kills=0)

            async def read(self, *arguments):
                if server.is_hung:
                    raise NoOutput(NoOutputReason.HUNG)
                return await super().read(*arguments)

            async def oom_lines(self):
                return server.oom_lines

        return Inspector(host)

    @contextlib.asynccontextmanager
    async def client(self, *names):
        hosts = [Host(name, Fed(), LocalLink()) for name in names or ["lab9"]]
        fleet = Fleet(hosts, lambda: self.now)
        async with fleet, RunHistory(fleet, self.state, self.inspect) as history:
            yield Client(self, fleet, history)

    async def visit(self, *listed, names=(), **changes):
        """One start of gputui. Returns its JSON, and its text as `text`."""
        async with self.client(*names) as client:
            await client.sees(*listed, **changes)
            return client.report()


class Client:
    def __init__(self, server, fleet, history):
        self.server, self.fleet, self.history = server, fleet, history

    async def feed(self, item):
        for name, host in self.fleet.hosts.items():
            self.fleet.retry(name)
            host.source.queue.put_nowait(item)
            await host.source.queue.join()

    async def sees(self, *listed, on_gpu=None, **changes):
        server = self.server
        system = System(server.boot_id, kernel_log=KernelLog(server.xids))
        jobs = [job for run in listed for job in run.members] if on_gpu is None else on_gpu
        fields = {"machine": server.machine, "system": system, "runs": listed} | changes
        await self.feed(sample(server.now, [gpu(0, *jobs)], **fields))
        await until(lambda: all(map(self.history.is_settled, self.fleet.hosts)))

    def report(self):
        hosts = overview(self.fleet, self.history)
        text = "\n".join(line for h in hosts for line in runs.host_lines(h, self.server.now))
        return json.loads(jobs_json.render(hosts, False)) | {"text": text}


@pytest.fixture
def server(tmp_path):
    yield (server := Server(tmp_path))
    for process in server.processes.values():
        process.kill()
        process.wait()


@pytest.fixture
async def job(server):
    """A run that gputui saw at step 20, eight hours ago."""
    job = server.start("Using seed 1\n" + steps(1, 20))
    (seen,) = (await server.visit(server.run_of(job)))["jobs"]
    assert (seen["state"], seen["progress"]["step"], seen["gpu_indices"]) == ("running", 20, [0])
    server.pass_hours(8)
    return job


def ended_in(report):
    (ended,) = (each for each in report["jobs"] if each["state"] == "ended")
    return ended


def hours_ago(server, stamp):
    return round((server.now - datetime.fromisoformat(stamp).timestamp()) / HOUR, 2)


async def test_a_run_that_died_at_night_is_told_with_its_time_step_lines_and_cause(server, job):
    server.end(job, steps(21, 7000) + "RuntimeError: CUDA error\n", hours_ago=5)
    server.xid(79, hours_ago=5.01)
    server.xid(48, hours_ago=1)
    server.xid(13, hours_ago=6)  # a fault of another process
    server.oom_kill(4_000_001, hours_ago=2)
    ended = ended_in(report := await server.visit())
    assert (ended["pid"], ended["exit_status"], ended["gpu_indices"]) == (job.pid, None, [0])
    assert (ended["progress"]["step"], ended["progress"]["steps_per_s"]) == (7000, None)
    assert ended["last_lines"][-1] == "RuntimeError: CUDA error"
    end = ended["end"]
    assert (hours_ago(server, end["ended_at"]), end["ended_at_source"]) == (5, "last-write")
    assert ([xid["xid"] for xid in end["xids"]], end["oom"]["verdict"]) == ([79], "none")
    assert "Its log ends at ep 1/2 · step 7000/9000." in report["text"]
    server.write("another run\n")
    assert ended_in(await server.visit()) == ended


@pytest.mark.parametrize(("batches", "step"), [(1200, 9000), (4000, 20)])
async def test_a_last_validation_with_no_label_is_not_the_runs_last_step(
    server, job, batches, step
):
    validation = "".join(bars(batches, step_s=0.01))
    server.end(job, steps(21, 9000) + validation + "\n", hours_ago=5)
    ended = ended_in(await server.visit())
    assert (ended["progress"]["step"], ended["end"]["progress_is_final"]) == (step, step == 9000)


@pytest.mark.parametrize(
    ("mode", "step", "last_line"), [("a", 30, "ValueError: nan"), ("w", 20, steps(20, 20).strip())]
)
async def test_stderr_gives_the_traceback_unless_a_later_run_has_taken_stdout(
    server, mode, step, last_line
):
    job = server.start(steps(1, 20))
    server.write("", "errors")
    out, err = server.run_of(job), server.run_of(job, name="errors")
    await server.visit(replace(out, outputs=out.outputs + err.outputs))
    server.end(job)
    server.write(steps(21, 30), mode=mode)
    server.write('  File "train.py", line 9\nValueError: nan\n', "errors", mode)
    ended = ended_in(await server.visit())
    assert (ended["progress"]["step"], ended["last_lines"][-1]) == (step, last_line)


async def test_a_kill_for_lack_of_ram_gives_the_time_that_a_silent_log_does_not(server, job):
    server.end(job, hours_ago=9)
    server.oom_kill(job.pid, hours_ago=3)
    end = ended_in(await server.visit())["end"]
    assert (hours_ago(server, end["ended_at"]), end["ended_at_source"]) == (3, "kernel-log")
    assert end["oom"]["verdict"] == "killed"


async def test_with_no_time_the_span_is_given_and_no_event_is_called_its_cause(server, job):
    server.end(job, hours_ago=9)
    server.xid(79, hours_ago=4)
    server.oom_kill(4_000_001, hours_ago=4)
    end = ended_in(report := await server.visit())["end"]
    assert (end["ended_at"], end["xids"], end["oom"]["verdict"]) == (None, [], "none")
    assert [hours_ago(server, end[key]) for key in ("last_seen_at", "ended_before")] == [8, 0]
    assert "It ended between" in report["text"]
    assert "Xid 79 since it was last seen, perhaps after its end" in report["text"]


SAME_START = "Using seed 1\n" + steps(1, 20)


@pytest.mark.parametrize(
    ("mode", "text", "still_runs", "obstacle"),
    [
        ("w", "short\n", False, "overwritten"),
        ("w", "Using seed 1\n" + steps(1, 500, "0.7"), False, "overwritten"),
        ("w", SAME_START + steps(21, 500), True, "reused"),
        ("a", "loading\n", True, "reused"),
        ("a", steps(21, 30) + steps(1, 500), False, "reused"),
        ("a", steps(21, 4000) + steps(1, 8999), False, "reused"),
        ("a", steps(1, 50).replace("9000", "50"), False, "reused"),
    ],
    ids=["shorter", "longer", "same-text", "appending", "appended", "far-back", "other-total"],
)
async def test_a_later_runs_text_is_never_shown_as_its_own(
    server, job, mode, text, still_runs, obstacle
):
    server.end(job)
    server.uptime_s = 8 * HOUR  # so that the real processes began after it was last seen
    later = server.start(text, mode=mode)
    if not still_runs:
        server.end(later)
    ended = ended_in(report := await server.visit())
    assert [(log["obstacle"], log["lines"]) for log in ended["end"]["logs"]] == [(obstacle, None)]
    assert ended["last_lines"] == steps(1, 20).splitlines()
    assert (ended["progress"]["step"], ended["end"]["ended_at"], ended["log"]) == (20, None, None)
    assert "These are the last lines that gputui saw while it ran." in report["text"]


async def test_a_script_that_only_holds_the_log_open_does_not_hide_its_last_lines(server, job):
    server.end(job, "ValueError: nan\n")
    server.uptime_s = 8 * HOUR
    server.start(mode="a")
    assert ended_in(await server.visit())["last_lines"][-1] == "ValueError: nan"


async def test_a_launch_that_no_sample_has_listed_yet_is_not_taken_for_ended(server):
    job = server.start(name="log")
    server.uptime_s = time.clock_gettime(time.CLOCK_BOOTTIME)
    launch = Launch(job, folder=str(server.folder))
    async with server.client() as client:
        await client.sees()
        unlisted = replace(launch, process=replace(job, start_ticks=None))
        client.history.remember_launch("lab9", client.fleet.states["lab9"].sample, unlisted)
        for launches in ((), (launch,)):
            await client.sees(launches=launches)
            assert [each["state"] for each in client.report()["jobs"]] == ["running"]


async def test_a_log_is_not_its_own_if_gputui_has_seen_another_run_write_it(server, job):
    server.end(job)
    later = server.start(SAME_START + steps(21, 99))
    ended = ended_in(await server.visit(server.run_of(later, 99)))
    assert (ended["pid"], ended["progress"]["step"]) == (job.pid, 20)


async def test_a_restart_ends_a_run_whose_pid_and_start_time_recur_and_is_told_once(server, job):
    server.boot_id, server.uptime_s = "second", 2 * HOUR
    server.write("", mode="a", hours_ago=3)
    async with server.client("lab9", "same") as client:
        await client.sees()
        report = client.report()
        (restart,) = client.history.restarts()
        client.history.mark_announced([restart])
    assert (ended_in(report)["end"]["sign"], report["hosts"][0]["rebooted"]) == ("rebooted", True)
    assert hours_ago(server, report["hosts"][0]["booted_at"]) == 2
    async with server.client("same") as client:
        await client.sees()
        assert [boot.is_announced for boot in client.history.restarts()] == [True]


async def test_a_later_process_with_its_pid_is_another_run(server):
    job = server.start()
    await server.visit(Run(earlier := replace(job, start_ticks=job.start_ticks - 1), (earlier,)))
    report = await server.visit(Run(job, (job,)))
    assert [(j["pid"], j["state"]) for j in report["jobs"]] == [
        (job.pid, "running"),
        (job.pid, "ended"),
    ]


async def test_a_run_does_not_end_with_its_gpu_or_its_driver(server, job):
    hung = Driver("nvml", error=GputuiError(ErrorCode.DRIVER_HUNG, seconds=10))
    for changes, gpus in (({}, []), ({"driver": hung}, None)):
        (listed,) = (await server.visit(**changes))["jobs"]
        assert (listed["state"], listed["gpu_indices"], listed["progress"]) == (
            "running",
            gpus,
            None,
        )
    server.end(job)
    assert ended_in(await server.visit(on_gpu=[job], driver=hung))["pid"] == job.pid
    assert len((await server.visit(on_gpu=[job]))["jobs"]) == 1


async def test_the_runs_of_a_host_that_is_down_or_replaced_are_neither_ended_nor_live(server, job):
    server.end(job)
    async with server.client() as client:
        await client.feed(GputuiError(ErrorCode.CONNECTION_LOST))
        await until(lambda: client.fleet.states["lab9"].error)
        reports = [client.report()]
    reports.append(await server.visit(machine=Machine("gpu9", 1001, "you")))
    server.boot_id = "of another machine"
    reports.append(await server.visit(machine=Machine("gpu8", 1000, "me")))
    for report, reason in zip(reports, ("no-answer", *["other-machine"] * 2), strict=True):
        (host,) = report["hosts"]
        assert (report["jobs"], host["rebooted"]) == ([], False)
        assert [(j["pid"], j["reason"]) for j in host["unchecked_jobs"]] == [(job.pid, reason)]


async def test_two_names_of_a_machine_share_its_runs(server, job):
    assert len((await server.visit(server.run_of(job), names=("a", "b")))["jobs"]) == 1
    server.end(job)
    assert ended_in(await server.visit(names=("c", "d")))["host"] == "c"


async def test_ranks_that_are_grouped_later_are_one_run(server):
    launcher, *ranks = (server.start() for _ in range(3))
    async with server.client() as client:
        await client.sees(on_gpu=ranks)
        assert len(client.report()["jobs"]) == 2
        await client.sees(Run(launcher, tuple(ranks)))
    for process in (launcher, *ranks):
        server.end(process)
    server.pass_hours(1)
    server.oom_kill(ranks[1].pid, hours_ago=0.5)
    ended = ended_in(await server.visit())
    assert (ended["pid"], ended["member_pids"]) == (launcher.pid, [rank.pid for rank in ranks])
    assert ended["end"]["oom"]["verdict"] == "killed"


async def test_a_launch_waits_and_then_has_the_status_and_time_of_its_status_file(server):
    job = server.start(name="log")
    launch = Launch(job, ("GPU-00000000",), after_pid=7, folder=str(server.folder))
    (listed,) = (await server.visit(launches=(launch,)))["jobs"]
    assert (listed["state"], listed["after_pid"], listed["gpu_indices"]) == ("waiting", 7, [0])
    server.pass_hours(8)
    server.end(job, steps(1, 40), "log", hours_ago=6)
    server.write("version=1\n", "info")
    server.write("137\n", "status", hours_ago=4)
    server.oom_kill(job.pid, hours_ago=1)  # a later process with its pid
    ended = ended_in(report := await server.visit())
    assert (ended["exit_status"], ended["progress"]["step"]) == (137, 40)
    assert (hours_ago(server, ended["end"]["ended_at"]), ended["end"]["oom"]["verdict"]) == (
        4,
        "none",
    )
    assert "Its exit status was 137, as after SIGKILL." in report["text"]


async def test_a_log_on_a_hung_disk_is_read_at_a_later_start(server, job):
    server.end(job, steps(21, 30), hours_ago=1)
    server.is_hung = True
    ended = ended_in(await server.visit())
    assert (ended["end"]["logs"][0]["obstacle"], ended["progress"]["step"]) == ("hung", 20)
    server.is_hung = False
    assert ended_in(await server.visit())["progress"]["step"] == 30


async def test_two_gputui_keep_one_report_and_neither_brings_a_run_back(server, job):
    async with server.client() as slow:
        await slow.sees(server.run_of(job))
        server.end(job, "done\n")
        async with server.client() as quick:
            await quick.sees()
            quick.history.mark_announced([each.run for each in quick.history.ended()])
    async with server.client() as third:
        assert [each.run.is_announced for each in third.history.ended()] == [True]


async def test_it_writes_seldom_and_stores_no_secret(server):
    job = server.start("HF_TOKEN=hf_abcdefghijklmnopqrstuvwxyz012345\n" + steps(1, 5))
    job = replace(job, command="python train.py --password hunter2222")
    async with server.client() as client:
        await client.sees(server.run_of(job))
        (path,) = server.state.glob("run-*")
        await until(lambda: "invocation" in path.read_text())  # it is read in the background
        stored = path.read_text()
        for step in range(21, 24):
            server.now += host_runs.SAVE_EVERY_S / 4
            await client.sees(server.run_of(job, step))
        assert path.read_text() == stored
        assert "hunter" not in json.dumps(client.report())
    assert json.loads(path.read_text())["run"]["seen"]["progress"]["step"] == 23
    assert (path.stat().st_mode & 0o777, "hunter" in stored, "hf_abc" in stored) == (
        0o600,
        False,
        False,
    )
    server.end(job)
    async with server.client() as client:
        await client.sees()
        assert ["***" in each.exit.job.command for each in client.history.ended()] == [True]


async def test_a_later_versions_file_is_left_alone_and_a_damaged_one_is_dropped(server, job):
    (path,) = server.state.glob("run-*")
    damaged = [server.state / f"run-{n}.json" for n in range(4)]
    texts = ("", "[" * 10**5, path.read_text()[:99], '{"version": 1, "run": {"seen": 5}}')
    for each, text in zip(damaged, texts, strict=True):
        each.write_text(text)
    path.write_text(later := '{"version": 2}')
    assert len((await server.visit(server.run_of(job)))["jobs"]) == 1
    assert (path.read_text(), any(map(Path.exists, damaged))) == (later, False)


async def test_a_run_is_followed_even_if_nothing_can_be_stored(server):
    server.state.write_text("a file is in the way")
    job = server.start(steps(1, 20))
    async with server.client() as client:
        await client.sees(server.run_of(job))
        server.end(job, "done\n")
        await client.sees()
        (ended,) = client.history.ended()
        assert (ended.exit.logs[0].lines[-1], away.outcome(ended.exit).text) == ("done", "ended")
        assert client.history.write_error.code is ErrorCode.STATE_UNWRITABLE


async def test_only_the_latest_ended_runs_are_kept_and_not_for_ever(server, monkeypatch):
    monkeypatch.setattr(memory, "MAX_ENDED", 2)
    async with server.client() as client:
        for pid in range(4_190_000, 4_190_003):
            server.pass_hours(1)
            await client.sees(Run(Process(pid, start_ticks=1)))
            await client.sees()
        assert [each.exit.job.pid for each in client.history.ended()] == [4_190_002, 4_190_001]
    assert len(list(server.state.glob("run-*"))) == 2
    server.now += memory.KEEP_ENDED_S + 1
    assert ((await server.visit())["jobs"], list(server.state.glob("run-*"))) == ([], [])
