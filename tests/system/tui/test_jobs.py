"""Who uses what, logs, watched jobs and notifications in the app."""

import json
import re
import time
from dataclasses import replace

import pytest

from gputui.model.gpu import Process
from gputui.monitor.fleet import Fleet, Host
from gputui.notify import notifier
from gputui.session.session import Session
from gputui.ssh.local import LocalLink
from gputui.storage.settings.file import SettingsFile
from gputui.storage.settings.values import NotifySettings, Settings
from gputui.storage.store import Store
from gputui.transfer.types.request import Location, Request
from gputui.tui.app import GputuiApp
from gputui.tui.dialogs.confirm import DialogPrompter
from gputui.tui.panes.jobs.pane import JobsPane
from tests.rig.gpus import GIB, fake_gpu
from tests.rig.lab import until
from tests.rig.screen import NOON, demo_app, lab_app, running
from tests.support.fed_fleet import Fed, gpu, sample


@pytest.fixture(autouse=True)
def no_gathering(monkeypatch):
    monkeypatch.setattr(notifier, "BATCH_QUIET_S", 0)


def notify_settings(**values):
    (file := SettingsFile()).current = Settings(notify=NotifySettings(**values))
    return file


def fed_app(samples, settings=None, *, replaying=False):
    fleet = Fleet((Host(name, Fed(), LocalLink()) for name in samples), lambda: NOON)
    for name, first in samples.items():
        fleet.hosts[name].source.queue.put_nowait(first)
    session = Session(fleet, Store(), settings=settings)
    session.is_replay = replaying
    return GputuiApp(session, DialogPrompter())


def count_bells(app):
    rung = []
    app.bell = lambda: rung.append(True)
    return rung


def job(pid, user, **changes):
    figures = {"memory_bytes": 8 * GIB, "gpu_pct": 40, "cpu_pct": 150.0, "ram_bytes": 2 * GIB}
    return Process(pid, "C", user, "python train.py", start_ticks=pid, **figures | changes)


async def test_users_are_totalled_across_hosts_and_my_accounts_are_one():
    wide, desktop = job(1, "li", slurm_job="481"), replace(job(5, "root"), kind="G")
    lab9 = [gpu(0, wide), gpu(1, wide, job(2, "wei", container="3f9c2a7be014")), gpu(2, desktop)]
    w5 = [gpu(0, job(3, "wei", gpu_pct=None), job(4, "li"), Process(6, "C"))]
    app = fed_app({"lab9": sample(NOON, lab9, "li"), "w5": sample(NOON, w5, "wei")})
    async with running(app, (80, 24)) as screen:
        await screen.press("2")
        await screen.shows("▌lab9", "li", "8.0G", "40%", "150%", "2.0G", "train.py")
        await screen.shows("Slurm job 481")
        await screen.press("g")
        await screen.shows("me (li, wei)")
        headings = [
            re.split(" {2,}", line.strip()) for line in screen.lines if re.match(r" \w", line)
        ]
        assert headings[1:6] == [
            ["me (li, wei)", "24.0G", "80%+", "300%", "4.0G", "3 GPUs on 2 hosts"],
            ["unknown", "-", "-", "-", "-", "1 GPU on 1 host"],
            ["li", "8.0G", "40%", "150%", "2.0G", "1 GPU on 1 host"],
            ["wei", "8.0G", "40%", "150%", "2.0G", "1 GPU on 1 host"],
            ["root", "8.0G", "40%", "150%", "2.0G"],
        ]
        await screen.press("u")
        await screen.shows("3 of 7 processes", "mine only")
        await screen.press("u", "slash", *"3f9")
        await screen.shows("1 of 7")
        await screen.shows("container 3f9c2a7be014")
        await screen.pilot.resize_terminal(130, 24)
        await screen.shows("▌", "3f9c2a7be014", "python train.py")


async def test_a_flood_of_samples_rebuilds_the_list_once_a_second_and_the_last_is_shown(
    monkeypatch,
):
    rebuilt_at, rebuild = [], JobsPane.rebuild
    app = fed_app({"lab9": sample(NOON, [gpu(0, job(1, "li"))])})
    async with running(app) as screen:
        await screen.press("2")
        await screen.shows("1 of 1")
        monkeypatch.setattr(
            JobsPane, "rebuild", lambda pane: (rebuilt_at.append(time.monotonic()), rebuild(pane))
        )
        pane, began_at = app.query_one(JobsPane), time.monotonic()
        for pid in range(2, 50):
            await app.fleet.hosts["lab9"].source.queue.put(
                sample(NOON, [gpu(0, job(pid, f"u{pid}"))])
            )
            await app.fleet.next_state("lab9")
            pane.redraw()
        await screen.shows("u49")
        assert len(rebuilt_at) <= 2 + time.monotonic() - began_at


async def test_my_log_is_followed_and_the_end_of_my_marked_job_is_notified(isolated_lab, tmp_path):
    server = isolated_lab.add()
    pid = server.start("train >>out.log 2>>err.log")
    server.set_gpus([fake_gpu(compute=[(pid, GIB)])])
    settings = notify_settings(command=f"cat >>{tmp_path}/sent; echo no network; exit 7")
    app = lab_app(isolated_lab, read_only_hosts=["lab9"], settings=settings)
    rung = count_bells(app)
    async with running(app, (80, 24)) as screen:
        await screen.press("2")
        await screen.shows("1 of 1")
        await screen.press("b", "l")
        await screen.shows("stdout: /home/me/out.log")
        await screen.shows("No output yet")
        lines = "".join(f"line {n}\n" for n in range(99))
        (server.home / "out.log").write_text(
            lines + "\r1%\r2% [/x] \x1b[31m" + "wide " * 20 + "end"
        )
        (server.home / "err.log").write_text("RuntimeError: [rank0] it broke\n")
        await screen.shows("2% [/x] wide")
        await screen.shows("wide end")
        await screen.press("home")
        await screen.shows("line 0 ")
        server.run("printf '\\nand later\\n' >>/home/me/out.log")
        await screen.press("end")
        await screen.shows("and later")
        await screen.press("tab")
        await screen.shows("[rank0] it broke")
        await screen.press("escape", "q")
        await screen.shows("1 marked job is still running")
        await screen.press("escape", "1")
        await until(lambda: all(watched.outputs for watched in app.notifications.watchlist))
        assert not rung

        server.log_in_kernel(f"Out of memory: Killed process {pid} (train) total-vm:9kB")
        server.run(f"kill -9 {pid}")
        server.set_gpus([fake_gpu()])
        await screen.shows("1 job has ended")
        await screen.shows("| RuntimeError: [rank0]")
        await screen.shows("command failed with status 7")
        first_try = (tmp_path / "sent").read_text().partition("\n")[0]
        assert (len(rung), json.loads(first_try)["jobs"][0]["pid"]) == (1, pid)
        app.clear_notifications()
        await screen.press("2")
        await screen.shows("×", str(pid), "(ended)")
        await screen.press("enter")
        await screen.shows("The kernel killed it for lack of RAM.")
        await screen.shows("RuntimeError: [rank0] it broke")
        await screen.press("pageup", "pageup", "pageup")
        await screen.shows("stdout: /home/me/out.log")
        await screen.press("escape", "b")
        await screen.shows("No jobs to show.")


async def test_the_demo_has_logs_and_job_exits_but_runs_no_command(tmp_path):
    app = demo_app(settings=notify_settings(command=f"touch {tmp_path}/ran", bell=False))
    rung = count_bells(app)
    async with running(app) as screen:
        await screen.press("2")
        await screen.shows("16 of 16")
        await screen.press("end", "l")
        await screen.shows("only to its owner")
        await screen.press("escape", "up", "l")
        await screen.shows("goes to the terminal /dev/pts/3")
        await screen.press("escape", "up", "b", "l")
        await screen.shows("Epoch 2/40", "it/s")
        simulated = app.fleet.hosts["w5"].link
        cards = tuple(replace(each, jobs=each.jobs[1:]) for each in simulated.server.gpus)
        simulated.server = replace(simulated.server, gpus=cards, ended=simulated.server.jobs)
        await screen.shows("The job has ended.")
        await screen.shows("1 job has ended")
    assert (rung, list(tmp_path.iterdir())) == ([], [])


@pytest.mark.parametrize("replaying", [False, True])
async def test_a_critical_finding_is_notified_but_not_in_a_replay(tmp_path, replaying):
    sick = sample(NOON, [gpu(0, job(1, "me"), uncorrected_errors=2)])
    app = fed_app(
        {"[/x]": sick}, replaying=replaying, settings=notify_settings(command=f"cat >{tmp_path}/a")
    )
    rung = count_bells(app)
    async with running(app) as screen:
        await screen.press("2")
        await screen.shows("1 of 1")
        await screen.shows("/ filter")
        assert bool(screen.line_with("l log", "b notify")) is not replaying
        if not replaying:
            await screen.shows("[/x]: GPU 0: Memory errors")
            await until(lambda: (tmp_path / "a").exists())
    assert (len(rung), len(list(tmp_path.iterdir()))) == (not replaying,) * 2


async def test_a_toast_waits_for_a_dialog_to_close():
    app = fed_app({"lab9": sample(NOON, [gpu(0, job(1, "me", uid=1000))])})
    rung = count_bells(app)
    async with running(app) as screen:
        await screen.press("2")
        await screen.shows("1 of 1")
        await screen.press("x")
        await screen.shows("End a job")
        sick = sample(NOON, [gpu(0, uncorrected_errors=2)])
        app.fleet.hosts["lab9"].source.queue.put_nowait(sick)
        await until(lambda: rung)
        await screen.press("tab")
        assert not screen.line_with("1 critical finding")
        await screen.press("escape")
        await screen.shows("1 critical finding")


async def test_the_end_of_a_transfer_reaches_the_command(tmp_path):
    (tmp_path / "a").write_text("12345")
    sent = tmp_path / "sent"
    app = fed_app({"lab9": sample(NOON, [])}, settings=notify_settings(command=f"cat >>{sent}"))
    async with running(app):
        for name in ("a", "missing"):
            app.session.transfers.add(
                Request(
                    (Location(None, str(tmp_path / name)),), Location(None, str(tmp_path / "b"))
                )
            )
        await until(lambda: sent.exists() and sent.read_text().count("\n") == 2)
    done, failed = map(json.loads, sent.read_text().splitlines())
    assert (done["kind"], done["transfer"]["ok"], done["transfer"]["bytes"]) == (
        "transfer-ended",
        True,
        5,
    )
    assert (failed["title"], failed["transfer"]["ok"]) == ("A transfer has failed", False)
    assert "missing" in failed["transfer"]["failures"][0]
