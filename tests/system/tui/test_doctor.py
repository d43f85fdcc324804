"""Findings and actions in the app: against real servers, and in the demo."""

import asyncio
import re

import pytest

from gputui.actions.read_only import ReadOnly
from gputui.demo.scenario import LAB
from gputui.demo.session import DemoSession
from gputui.doctor.catalog import RULES
from gputui.model.host import HostState, HostStatus
from gputui.tui.panes.doctor.pane import DoctorPane
from gputui.tui.panes.fleet.pane import FleetPane
from gputui.tui.panes.jobs.pane import JobsPane
from gputui.tui.panes.mps.pane import MpsPane
from tests.rig.gpus import GIB, fake_gpu
from tests.rig.lab import until, wait_for
from tests.rig.mps import daemons, is_running, start_shared, start_waiting_job
from tests.rig.screen import FAULTY_LAB, NOON, demo_app, lab_app, running
from tests.rig.sudoers import PASSWORD
from tests.rig.terminal import Terminal


async def confirm(screen, question, answer):
    await screen.shows(question)
    await screen.press("y")
    await screen.shows(answer)


async def test_f_fixes_a_finding_with_a_masked_password(lab):
    server = lab.add_managed(sudo="password", systemd="ubuntu")
    server.set_gpus([fake_gpu(persistence=0)])
    async with running(lab_app(lab), size=(80, 24)) as screen:
        await screen.shows("lab9", "! persistence off")
        await screen.shows("Doctor (1)")
        await screen.press("3")
        await screen.shows("off on GPU 0")
        await screen.press("f")
        await screen.shows("$ sudo nvidia-smi -pm 1")
        await confirm(screen, "Turn persistence on for lab9?", "sudo password of me on lab9")
        await screen.press("escape")
        await screen.shows("No password was given")
        assert server.calls() == []
        await screen.press("escape", "f")
        await confirm(screen, "Turn persistence on for lab9?", "sudo password")
        await screen.press(*PASSWORD)
        assert "horse" not in screen.text
        await screen.press("enter")
        await screen.shows("no fault", "lab9")
    server.units.reboot()
    assert lab.doctor().ids == []


async def test_p_and_the_command_give_the_same_plan_on_a_driver_that_takes_14_s(lab):
    server = lab.add_managed(systemd="ubuntu")
    server.set_gpus([fake_gpu(persistence=0)], delay_ms=14_000)
    command = asyncio.to_thread(lab.gputui, "persistence", "lab9", "on", "--dry-run")
    dry_run = asyncio.create_task(command)
    async with running(lab_app(lab), size=(120, 50)) as screen:
        await screen.shows("lab9", "driver starting")
        await screen.press("p")
        await screen.shows("(esc)", seconds=100)
        title, *shown, _buttons, _padding, _border = screen.dialog_lines
    result = await dry_run
    assert (result.returncode, "Turn persistence on for lab9?" in title) == (0, True), shown
    assert "sudo nvidia-smi -pm 1" in result.stdout
    _waiting, explanation = result.stderr.split("\n", 1)
    # The dialog adds its border and a $ before each command, and breaks lines elsewhere.
    in_app = re.sub(r"[\s│$]", "", "".join(shown))
    assert in_app == re.sub(r"[\s$]", "", explanation + result.stdout)
    assert server.calls() == []


async def test_f_on_the_checks_that_could_not_run_reads_a_closed_kernel_log(lab):
    server = lab.add_managed()
    server.close_kernel_log()
    server.log_in_kernel("NVRM: Xid (PCI:0000:1a:00): 48, DBE")
    async with running(lab_app(lab), size=(100, 30)) as screen:
        await screen.press("3")
        await screen.shows("could not run", "f fix")
        await screen.press("f")
        await confirm(screen, "Read the kernel log of lab9 with sudo?", "Xid 48")


async def test_without_sudo_the_text_for_an_administrator_is_copied(lab):
    lab.add_managed(sudo="Defaults requiretty\nme ALL=NOPASSWD: ALL").set_gpus(
        [fake_gpu(persistence=0)]
    )
    async with running(lab_app(lab)) as screen:
        await screen.shows("! persistence off")
        await screen.press("f")
        await confirm(screen, "Turn persistence on", "send this to an administrator")
        assert "off on GPU 0" in screen.app.clipboard
        assert "sudo nvidia-smi -pm 1" in screen.app.clipboard


async def test_a_key_acts_on_all_selected_hosts_after_one_question(lab):
    servers = [lab.add_managed(name) for name in ("a", "b", "c")]
    async with running(lab_app(lab)) as screen:
        await screen.shows("3 free")
        await screen.press("space", "end", "space", "up", "up", "p")
        await screen.shows("2 hosts selected")
        await screen.shows("Turn persistence off for c?")
        await confirm(screen, "Run 2 plans on a, c?", "Doctor (2)")
        await screen.settles()
    assert [bool(server.calls()) for server in servers] == [True, False, True]


async def test_acknowledging_in_the_app_reaches_the_command(lab):
    lab.add_managed().set_gpus([fake_gpu(persistence=0)])
    async with running(lab_app(lab)) as screen:
        await screen.press("3")
        await screen.shows("warning", "Persistence is off")
        await screen.press("a")
        await screen.shows("quiet", "Persistence is off")
        await screen.press("1")
        await screen.shows("1× L40")
        assert not screen.line_with("persistence off")
    assert lab.doctor().exit_status == 0


async def test_shared_mps_from_its_form_to_its_limits_and_a_reminder_on_quitting(lab):
    server = lab.add_managed(mps=True)
    server.set_gpus([fake_gpu(), fake_gpu()])
    async with running(lab_app(lab)) as screen:
        await screen.shows("MPS off")
        await screen.press("4", "s")
        await screen.shows("the whole machine")
        await screen.press("right", "down", "1", "down", "right", "down", *"soon", "enter")
        await screen.shows("'soon' is not a time")
        await screen.press("ctrl+u", *"off", "enter")
        await screen.shows("GPU-00000001 -c EXCLUSIVE_PROCESS")
        await confirm(screen, "Start MPS for the whole of lab9?", "Shared MPS is running")
        await screen.shows("no idle stop")
        await screen.press("q")
        await screen.shows("that you started on lab9 has no idle stop")
        await screen.press("escape", "down", "L")
        await screen.shows("Limits of MPS")
        await screen.press(*"\uff14\uff10", "tab", *"8\uff47", "enter")
        await confirm(screen, "Set the limits", "limits on lab9 are set")
        await screen.shows("threads 40%, memory 8.0G")
        await screen.press("i")
        await screen.shows("Idle stop of MPS")
        await screen.press("enter")
        await confirm(screen, "when it is idle?", "will stop when it is idle")
        await screen.shows("stops after 30m00s idle")
        await screen.press("x")
        await confirm(screen, "Stop MPS on lab9?", "MPS is stopped")
    assert server.calls()[-1] == "nvidia-smi -i GPU-00000001 -c DEFAULT"


async def test_stopping_mps_in_use_lists_its_jobs_and_forcing_needs_the_name(lab):
    server = lab.add_managed(mps=True)
    start_shared(server)
    jobs = start_waiting_job(server, "other"), start_waiting_job(server, "me")
    async with running(lab_app(lab)) as screen:
        await screen.shows("! MPS blocks")
        await screen.press("4", "x")
        await screen.shows("a job of other")
        await screen.shows("(●) when it is idle")
        await screen.press("right", "enter")
        await screen.shows(f"Ends: pid {jobs[1]}")
        await screen.press("y", "enter")
        await screen.shows("Does not match.")
        assert all(map(server.is_alive, jobs))
        await screen.press("backspace", *"lab9", "enter")
        await screen.shows("MPS is stopped")
    assert not is_running(server)


async def test_after_a_stop_an_exclusive_mode_that_is_not_ours_is_offered(lab):
    server = lab.add_managed(mps=True)
    server.set_gpus([fake_gpu(compute_mode=3)])
    start_shared(server)
    async with running(lab_app(lab)) as screen:
        await screen.shows("! MPS left on")
        await screen.press("f")
        await confirm(screen, "Stop MPS on lab9?", "in the default compute mode?")
        assert (daemons(lab), server.calls()) == ([], [])
        await screen.press("y")
        await until(server.calls)


async def test_x_ends_the_job_that_was_selected_even_if_the_list_changes(lab):
    server = lab.add()
    first, second = server.start("train first"), server.start("train second")
    server.set_gpus([fake_gpu(compute=[(first, GIB), (second, GIB)])])
    async with running(lab_app(lab)) as screen:
        await screen.press("2")
        await screen.shows("train second")
        await screen.press("down", "x")
        await screen.shows("(●) TERM")
        server.set_gpus([fake_gpu(compute=[(second, GIB), (first, GIB)])])
        await confirm(screen, f"Ends: pid {second}", "has ended")
    assert (server.is_alive(first), server.is_alive(second)) == (True, False)


async def test_the_details_say_what_util_means_beside_power_and_sm_activity(lab):
    job = (server := lab.add()).start("train")
    server.set_gpus(
        [fake_gpu(utilization=100, power_mw=60_000, sm_activity=7, compute=[(job, GIB)])]
    )
    async with running(lab_app(lab), size=(130, 40)) as screen:
        await screen.shows("100%")
        await screen.press("down", "enter")
        await screen.shows("UTIL 100%, at 20% of the power limit, SMs 7% active", "a kernel")


def test_with_nvml_hung_for_good_the_app_says_so_quits_and_adds_no_stuck_process(isolated_lab):
    sick, well = isolated_lab.add("lab9"), isolated_lab.add("w5")
    sick.set_gpus([fake_gpu(utilization=12)])
    for load in (23, 45):
        with Terminal("lab9", "w5", "-F", isolated_lab.config) as terminal:
            if load == 23:  # a driver that has never answered would get a minute to start
                terminal.expect("12%")
                sick.set_gpus([fake_gpu()], hang=1)
            terminal.expect("driver hung")
            well.set_gpus([fake_gpu(utilization=load)])
            terminal.expect(f"{load}%")
            terminal.type("q")
            assert terminal.finish() == 0
        wait_for(lambda: [n for n in sick.process_names() if "gputui" in n] == ["gputui-nvml"])


def test_keys_that_arrive_together_act_in_their_order():
    with Terminal("--demo", "lab9", "w5") as terminal:
        terminal.expect("LOST")
        terminal.type("4s")
        terminal.expect("my jobs only")
    with Terminal("--demo", "lab9", "w5") as terminal:
        terminal.expect("LOST")
        terminal.type("2/xorg")
        terminal.expect("1 of 9 processes")
    assert "End a job" not in terminal.output


@pytest.mark.parametrize(("opening", "title"), [("c", "exclusive mode?"), ("4s", "my jobs only")])
def test_of_two_answers_that_arrive_together_the_first_counts(opening, title):
    with Terminal("--demo", "w5", "lab9") as terminal:
        terminal.expect("LOST")
        terminal.type("\x1b[F" + opening)
        terminal.expect(title)
        terminal.type("\ry" if opening == "c" else "\t\r\r")
        terminal.expect("You have no MPS daemon" if opening == "c" else "for your jobs on lab9?")
        terminal.type("" if opening == "c" else "n")
        terminal.type("q")
        assert terminal.finish() == 0
    assert "is in exclusive mode" not in terminal.output


@pytest.mark.parametrize("read_only", [ReadOnly(everywhere=True), ReadOnly(hosts=["lab9"])])
async def test_read_only_removes_every_key_that_changes_a_host(read_only):
    async with running(demo_app(read_only=read_only)) as screen:
        await screen.shows("read-only")
        for pane in (FleetPane, JobsPane, MpsPane):
            await screen.press(pane.TAB.key, *["/", *"lab9", "enter"] * (pane is JobsPane))
            await screen.press(*(key.keys for key in pane.KEYS if key.changes_a_host))
            assert (len(screen.app.screen_stack), len(screen.app.workers)) == (1, 0)
        await screen.press(*"2/zz", "enter", "x")  # nothing is selected
        await screen.shows("No job matches")
        await screen.press("1")
        await screen.hides("new job")
        await screen.press(*["down"] * 5)
        await (screen.hides if read_only.everywhere else screen.shows)("new job")


def test_the_demo_lab_shows_every_finding():
    seen = set()
    session = DemoSession([server.name for server in LAB], clock=lambda: NOON)
    for second in range(0, 360, 10):
        for name, host in session.fleet.hosts.items():
            sample = host.source.sample_at(NOON + second)
            for annotate in session.fleet.annotators:
                sample = annotate(name, sample)
            session.doctor.observe(HostState(name, HostStatus.UP, sample=sample))
            seen |= {finding.id for finding in session.doctor.findings(name)}
    assert seen == set(RULES)


async def test_in_the_demo_every_remedy_that_can_cure_does():
    lasting = ("find-holders", "stop-mps-when-idle", "start-mps")
    async with running(app := demo_app(), size=(120, 60)) as screen:
        await screen.shows("LOST")
        await screen.press("3")

        def curable():
            found = (f for name in FAULTY_LAB for f in app.session.doctor.findings(name))
            return [f for f in found if f.remedy not in (None, *lasting) and not f.acknowledged]

        assert len(curable()) == 8
        while found := curable():
            rows = app.query_one(DoctorPane).rows
            at = [row.key[1] for row in rows.items].index(found[0].key)
            rows.action_move(at - rows.items.index(rows.current))
            await screen.press("f")
            await screen.shows("Cancel (esc)")
            await screen.press("y")
            await screen.settles()
            assert len(curable()) < len(found)
            app.clear_notifications()


async def test_the_scroll_hint_follows_the_cursor_without_a_new_sample(monkeypatch):
    async with running(demo_app(), size=(80, 24)) as screen:
        await screen.shows("LOST")
        await screen.press("3", "down", "down", "down", "down")
        await screen.shows("waiting: pid")
        monkeypatch.setattr(screen.app, "_redraw", lambda: None)
        await screen.press("end")
        await screen.shows("─ not checked")
        await screen.hides("there is more")
        await screen.press("home", "down", "down", "down", "down")
        await screen.shows("waiting: pid")
        await screen.shows("there is more")
