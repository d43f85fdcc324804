"""Running the real `ssh -G`, and reading what it prints."""

import asyncio
import os
import threading

import pytest

from gputui.ssh.config import resolver, ssh_g
from gputui.ssh.config.target import SshOptions, SshTarget
from tests.rig import parts
from tests.rig.lab import until


@pytest.fixture
def resolved(tmp_path, monkeypatch):
    parts.openssh()
    monkeypatch.chdir(tmp_path)

    def resolve(text):
        (tmp_path / "config").write_text(f"{text}\n")
        return resolver.resolve(SshTarget("h"), SshOptions("config"))

    return resolve


@pytest.fixture
def waiting(tmp_path):
    """A command that runs until the test ends."""
    os.mkfifo(tmp_path / "pipe")
    with open(tmp_path / "pipe", "r+b", buffering=0):
        yield "exec 3<pipe; touch started; cat <&3"


async def test_a_token_is_replaced_only_once(resolved):
    config = await resolved("UserKnownHostsFile /a/%%h-%h\nControlPath /%%p")
    assert (*config.user_known_hosts, config.control_path) == ("/a/%h-h", "/%p")


async def test_relative_paths_are_told_from_one_with_a_space(resolved, tmp_path):
    (tmp_path / "known").touch()
    assert (await resolved("UserKnownHostsFile new known")).user_known_hosts == ("new", "known")
    assert (await resolved('UserKnownHostsFile "my hosts"')).user_known_hosts == ("my hosts",)


async def test_a_program_that_match_exec_leaves_running_is_not_waited_for(resolved, waiting):
    assert (await resolved(f'Match exec "{waiting} &"\nPort 9')).port == 9


async def test_a_match_exec_that_waits_does_not_keep_us_from_quitting(
    resolved, waiting, tmp_path, monkeypatch
):
    ended, settings_of = threading.Event(), ssh_g.settings_of

    def noting_the_end(*arguments):
        try:
            return settings_of(*arguments)
        finally:
            ended.set()

    monkeypatch.setattr(ssh_g, "settings_of", noting_the_end)
    resolving = asyncio.create_task(resolved(f'Match exec "{waiting}"'))
    await until((tmp_path / "started").exists)
    resolving.cancel()
    await until(ended.is_set)
