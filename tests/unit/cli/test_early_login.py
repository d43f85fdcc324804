import asyncio
import subprocess
import sys

import pytest

from gputui.cli.commands.cp import early_login
from gputui.transfer.types.failure import FailureReason, TransferError
from gputui.transfer.types.request import Location, Request

UPLOAD = Request((Location(None, "a"),), Location("lab9", "a"))


class Logins:
    """A Connect that records the hosts, and whose logins end only when they are told to."""

    def __init__(self):
        self.hosts = []
        self.outcome = asyncio.get_running_loop().create_future()

    async def __call__(self, host, ignore_login_limit):
        self.hosts.append(host)
        return await self.outcome


async def test_the_first_source_and_the_target_are_reached_before_the_engine_asks():
    request = Request((Location("one", "a"), Location("two", "b")), Location("three", ""))
    async with early_login.started(request, logins := Logins()):
        await asyncio.sleep(0)
        assert logins.hosts == ["one", "three"]


async def test_a_failed_login_is_handed_over_and_only_a_later_call_tries_again():
    async with early_login.started(UPLOAD, logins := Logins()) as connect:
        logins.outcome.set_exception(TransferError(FailureReason.UNREACHABLE))
        await asyncio.sleep(0)
        for attempts in (1, 2):
            with pytest.raises(TransferError):
                await connect("lab9", True)
            assert logins.hosts == ["lab9"] * attempts


async def test_a_login_that_nobody_takes_is_cancelled():
    async with asyncio.timeout(30), early_login.started(UPLOAD, logins := Logins()):
        await asyncio.sleep(0)
    assert logins.outcome.cancelled()


async def test_a_hopeless_local_target_costs_no_login(tmp_path):
    request = Request((Location("lab9", "a"),), Location(None, str(tmp_path / "absent" / "a")))
    async with early_login.started(request, logins := Logins()):
        await asyncio.sleep(0)
    assert logins.hosts == []


def test_the_login_waits_neither_for_the_engine_nor_for_the_detection_of_encodings():
    program = """
import sys
import gputui.cli.commands.cp.command
from gputui.i18n.decoding import decode
decode(b"Host lab9")
print(*sys.modules)
"""
    loaded = set(subprocess.check_output([sys.executable, "-c", program], text=True).split())
    assert "asyncssh" in loaded
    assert not loaded & {"gputui.transfer.context", "charset_normalizer"}
