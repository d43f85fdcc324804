"""One suite for every kind of Shell."""

import pytest

from gputui.model.errors import ErrorCode, GputuiError
from gputui.ssh.command import Command, CommandResult
from gputui.ssh.local import LocalLink
from tests.rig.lab import UNSHARED

AWKWARD = "a b 'c' \"d\" $HOME `id` ; ! \\ \n*%s"
BY_BASH = f"{UNSHARED} or Python"


@pytest.fixture(params=["builtin", "ssh", UNSHARED, BY_BASH, "local"])
async def shell(request, lab, monkeypatch):
    if request.param != "local":
        by_bash = request.param == BY_BASH
        (lab.add(python=not by_bash).home / ".bashrc").write_text("printf 'welcome'\n")
        lab.use(UNSHARED if by_bash else request.param, monkeypatch)
    link = LocalLink() if request.param == "local" else lab.link()
    yield link
    await link.close()


async def test_arguments_environment_and_input_stay_text(shell):
    script = 'printf "%s|%s|" "$0" "$X"; cat; echo oops >&2; exit 3'
    command = Command(("sh", "-c", script, AWKWARD), env=(("X", AWKWARD),), stdin_lines=(AWKWARD,))
    assert await shell.run(command) == CommandResult(3, f"{AWKWARD}|{AWKWARD}|{AWKWARD}\noops\n")


async def test_a_command_that_reads_gets_no_input_and_odd_bytes_do_no_harm(shell):
    assert await shell.run(Command(("sh", "-c", r"cat; printf '\377'"))) == CommandResult(
        0, "\ufffd"
    )


async def test_output_and_errors_arrive_whole_and_in_their_order(shell):
    script = "for n in 1 2 3 4 5 6 7 8 9; do printf $n; printf - >&2; done"
    for _ in range(5):
        assert (await shell.run(Command(("sh", "-c", script)))).output == "1-2-3-4-5-6-7-8-9-"


async def test_a_missing_program_is_named(shell):
    result = await shell.run(Command(("no-such-program",)))
    assert (result.exit_status, "no-such-program" in result.output) == (127, True)


async def test_a_command_that_takes_too_long_is_given_up_and_the_shell_still_works(shell):
    with pytest.raises(GputuiError) as refusal:
        await shell.run(Command(("sleep", "1"), timeout_s=0.1))
    assert refusal.value.code is ErrorCode.STEP_TIMEOUT
    assert (await shell.run(Command(("echo", "hi")))).output == "hi\n"
