"""A reset that the user interrupts while the driver is working on it."""

import asyncio
import signal

import pytest

from gputui.actions import gpu_plans, host_lock
from gputui.actions.runner import InterruptedMidway, RollbackState
from gputui.cli import loop
from gputui.ssh.command import Secret
from tests.rig.gpus import fake_gpu
from tests.rig.lab import until, wait_for
from tests.rig.sudoers import PASSWORD
from tests.rig.terminal import Terminal

OFF, RESET, ON = (
    f"nvidia-smi {words}".format("-i GPU-00000000") for words in ("{} -pm 0", "-r {}", "{} -pm 1")
)


@pytest.fixture
def server(lab, request):
    """Its reset lasts for as long as /tmp/resetting exists."""
    server = lab.add_managed(sudo=getattr(request, "param", "passwordless"))
    server.set_gpus([fake_gpu(utilization=0, temperature=47)])
    wait = "[ $1 != -r ] || { : >/tmp/resetting; while [ -e /tmp/resetting ]; do sleep .1; done; }"
    server.install("nvidia-smi", f"{wait}\n{(server.folder / 'bin/nvidia-smi').read_text()}")
    return server


def wait_for_the_reset(server):
    wait_for(lambda: "resetting" in server.run("ls /tmp"))


@pytest.mark.parametrize("twice", [False, True], ids=["once", "twice"])
def test_ctrl_c_turns_persistence_on_again_and_a_second_says_what_is_left(lab, server, twice):
    with Terminal("fix", "lab9", "reset", "--gpu", "0", "--yes", "-F", lab.config) as terminal:
        wait_for_the_reset(server)
        terminal.process.send_signal(signal.SIGINT)
        terminal.expect("Stopping the change")
        if twice:
            terminal.process.send_signal(signal.SIGINT)
        else:
            server.run("rm /tmp/resetting", "root")
        assert terminal.finish() == 130
    if twice:
        assert f"Ran, and was not undone: sudo {OFF}" in terminal.output
        assert f"May have run: sudo {RESET}" in terminal.output
        assert f"by itself within a minute: sudo {ON}" in terminal.output
    else:
        assert server.calls() == [OFF, RESET, ON]
        assert f"Undone: sudo {OFF}" in terminal.output
    assert "Traceback" not in terminal.output


def test_a_second_ctrl_c_inside_the_plans_own_code_still_says_what_is_left(lab, server):
    left = {}

    def press_again(message):
        if "Stopping" in message.template:
            signal.raise_signal(signal.SIGINT)

    async def press():
        await until(lambda: "resetting" in server.run("ls /tmp"))
        signal.raise_signal(signal.SIGINT)

    async def reset():
        async with (session := lab.session()).fleet:
            context = await session.executor.fresh_context("lab9")
            plan = gpu_plans.plan_reset(context, context.sample.gpus[0])
            pressing = asyncio.create_task(press())
            try:
                await session.executor.run(plan, None, press_again)
            except InterruptedMidway as stop:
                left.update({step.command.brief: state for step, state in stop.rollback.steps})
                await pressing
                raise

    with pytest.raises(KeyboardInterrupt):
        loop.run(reset())
    assert left == {f"sudo {OFF}": RollbackState.KEPT, f"sudo {RESET}": RollbackState.UNKNOWN}


def test_quitting_the_app_turns_persistence_on_again_and_says_so(lab, server):
    with Terminal("lab9", "-F", lab.config) as terminal:
        terminal.expect("47")
        terminal.type("jR")
        terminal.expect("-pm 0")
        terminal.type("y")
        wait_for_the_reset(server)
        terminal.type("q")
        terminal.expect("Quit?")
        terminal.type("y")
        terminal.expect("Stopping the change")
        server.run("rm /tmp/resetting", "root")
        assert terminal.finish() == 0
    assert server.calls() == [OFF, RESET, ON]
    assert "persistence: on" in terminal.output.split("was interrupted")[1]


@pytest.mark.parametrize(
    ("server", "how"), [("passwordless", "link"), ("password", "terminal")], indirect=["server"]
)
async def test_the_host_turns_persistence_on_again_if_gputui_is_cut_off(
    lab, server, monkeypatch, how
):
    async def ask():
        return Secret(PASSWORD)

    async with (session := lab.session()).fleet:
        monkeypatch.setattr(host_lock, "_KEPT_S", 6)
        context = await session.executor.fresh_context("lab9")
        plan = gpu_plans.plan_reset(context, context.sample.gpus[0])
        resetting = asyncio.create_task(session.executor.run(plan, ask))
        await until(lambda: "resetting" in server.run("ls /tmp"))
        assert PASSWORD not in server.run(
            "cat /proc/[0-9]*/cmdline /proc/[0-9]*/environ; :", "root"
        )
        if how == "link":
            server.listener.stop()
        else:  # as the app does once its terminal has closed
            resetting.cancel()
            resetting.cancel()
        await asyncio.wait([resetting])
        assert resetting.cancelled() or resetting.exception()
    server.run("rm /tmp/resetting", "root")
    await until(lambda: server.calls() == [OFF, RESET, ON])
