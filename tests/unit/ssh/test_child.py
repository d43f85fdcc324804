"""A subprocess that is still there when its event loop ends leaves no traceback."""

import asyncio
import gc
import sys
import threading

import pytest

from gputui.ssh.auth import askpass
from gputui.ssh.auth.prompter import LoginQuestion
from gputui.ssh.local import LocalLink
from gputui.ssh.proxy import Proxy
from tests.rig.lab import until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the programs are shell scripts")


def left_behind_by(mains, monkeypatch, caplog, then=lambda: None):
    """What Python would print after programs that run these coroutines."""
    before = set(threading.enumerate())
    monkeypatch.setattr(sys, "unraisablehook", (complaints := []).append)
    gc.collect()
    complaints.clear()
    caplog.clear()
    try:
        for main in mains:
            asyncio.run(main)
    finally:
        then()
    for thread in set(threading.enumerate()) - before:  # the one that waits for the process
        thread.join()
    gc.collect()
    return [each.exc_value for each in complaints] + caplog.messages


async def a_proxy_command(program):
    proxy = await Proxy.start(str(program), print)
    await until(program.with_suffix(".began").exists)
    proxy.close()
    proxy.socket.close()


async def an_open_question(program):
    asking = asyncio.create_task(askpass.answer(LoginQuestion("lab9", "me")))
    await until(program.with_suffix(".began").exists)
    asking.cancel()


async def a_busy_local_shell(program):
    (await LocalLink().open_sh()).write(f"exec {program}\n".encode())
    await until(program.with_suffix(".began").exists)


@pytest.mark.parametrize("leave", [a_proxy_command, an_open_question, a_busy_local_shell])
def test_nothing_is_printed_even_if_a_child_keeps_the_pipes(leave, tmp_path, monkeypatch, caplog):
    program, stay = tmp_path / "program", tmp_path / "stay"
    child = f': >"{program}.began"; while [ -e "{stay}" ]; do sleep 0.05; done'
    program.write_text(f"#!/bin/sh\nsetsid sh -c '{child}' & wait\n")
    program.chmod(0o755)
    monkeypatch.setenv("SSH_ASKPASS", str(program))
    monkeypatch.setenv("SSH_ASKPASS_REQUIRE", "force")
    stay.touch()
    assert left_behind_by([leave(program)], monkeypatch, caplog, then=stay.unlink) == []


def test_the_loop_may_end_at_any_step_of_a_start(monkeypatch, caplog):
    async def give_up(steps):
        starting = asyncio.create_task(Proxy.start("sleep 60", print))
        for _ in range(steps):
            await asyncio.sleep(0)
        starting.cancel()

    assert left_behind_by(map(give_up, range(14)), monkeypatch, caplog) == []
