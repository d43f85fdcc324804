"""How a Plan opens, and how its scripts fold."""

from dataclasses import replace

import pytest

from gputui.actions import gpu_plans, kill, persistence
from gputui.actions.mps import idle_stop, start, stop
from gputui.demo.session import DemoSession
from gputui.present import plans
from tests.rig.lab import gputui
from tests.rig.screen import NOON


def on(host):
    session = DemoSession([host], clock=lambda: NOON)
    return session.executor.context(host, session.fleet.hosts[host].source.sample_at(NOON))


def starting(**options):
    return lambda context: start.plan(context, start.StartOptions(**options))


def ending(pid):
    return lambda context: kill.plan(context, kill.find(context.sample, pid))


def of_my_daemon(context):
    mine = replace(context.sample.mps[0], uid=context.sample.machine.uid)
    return idle_stop.plan(context, mine, 60)


@pytest.mark.parametrize(
    ("host", "planner", "whom"),
    [
        ("w5", ending(90412), "It concerns only you."),
        ("w5", ending(88107), "It belongs to robotics, not to you."),
        ("w5", lambda c: persistence.plan(c, on=True), "everyone who uses that host."),
        (
            "lab7",
            lambda c: gpu_plans.plan_mode(c, c.sample.gpus[4:], gpu_plans.EXCLUSIVE),
            "everyone who uses GPU 4, 5.",
        ),
        ("lab7", starting(), "It concerns only you."),
        ("lab7", starting(gpus=("4",), exclusive=True), "everyone who uses GPU 4."),
        ("lab7", starting(shared=True), "everyone who uses that host."),
        ("lab9", of_my_daemon, "It concerns only you."),
        ("h100", lambda c: stop.plan_force(c, c.sample.mps[0]), "everyone who uses that host."),
    ],
)
def test_a_plan_opens_with_what_it_does_and_whom_it_touches(host, planner, whom):
    first = plans.explanation(planner(on(host)))[0]
    assert first.startswith("This ") and host in first and first.endswith(whom)


def test_only_a_script_is_folded_and_its_arguments_stay_in_view():
    plan = starting(shared=True)(on("lab7"))
    whole, folded = plans.command_lines(plan), plans.command_lines(plan, folded=True)
    assert folded[:-2] == whole[:-2]
    arguments = "gputui-mps-idle /tmp/nvidia-mps 1800"
    assert folded[-1] == [
        f"sudo /usr/bin/env -i /bin/sh -c ... {arguments}  # a script of {len(whole[-1])} lines"
    ]


def test_the_command_line_folds_a_script_and_its_dry_run_does_not():
    asked, dry = (gputui("kill", "--demo", "w5", "90412", flag) for flag in ("--yes", "--dry-run"))
    for result in (asked, dry):
        assert "This ends one job on w5. It concerns only you.\n" in result.stderr
    assert "TERM  # a script of 6 lines" in asked.stderr and "kill -s" not in asked.stderr
    assert dry.stdout.startswith("sh -c 'same()") and "kill -s" in dry.stdout
