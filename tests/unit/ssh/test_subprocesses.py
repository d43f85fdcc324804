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
    gc.collect()
    monkeypatch.setattr(sys, "unraisablehook", (complaints := []).append)
    stay.touch()
    before = set(threading.enumerate())
    try:
        asyncio.run(leave(program))
    finally:
        stay.unlink()
    for thread in set(threading.enumerate()) - before:  # asyncio's, which waits for the process
        thread.join()
    gc.collect()
    assert ([each.exc_value for each in complaints], caplog.messages) == ([], [])
