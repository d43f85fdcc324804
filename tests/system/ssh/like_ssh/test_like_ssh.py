"""If ssh gets in, so do we, with no more prompts or failed logins; and if it does not, nor do we.

To add a case, write a function in one of the modules below. It prepares servers and the ssh config,
takes any fixtures that it needs, and returns a Case, or None for a login that simply works.
It may be marked `thorough`.
"""

import inspect
import os

import pytest

from tests.system.ssh import ways
from tests.system.ssh.like_ssh import (
    asking,
    host_keys,
    names,
    no_sftp,
    only_ssh,
    post_quantum,
    refusals,
    shells,
    user_keys,
    waiting,
)
from tests.system.ssh.like_ssh.clients import Case, Clients

TRANSPORT = os.environ.get("GPUTUI_LIKE_SSH_TRANSPORT", "auto")


def setups_in(*modules):
    return [
        pytest.param(function, marks=getattr(function, "pytestmark", ()))
        for module in modules
        for name, function in inspect.getmembers(module, inspect.isfunction)
        if function.__module__ == module.__name__ and not name.startswith("_")
    ]


@pytest.mark.parametrize(
    "prepare",
    [
        *ways.WAYS,
        *setups_in(asking, host_keys, names, no_sftp, only_ssh, post_quantum),
        *setups_in(refusals, shells, user_keys, waiting),
    ],
)
def test_status_and_a_copy_get_in_just_when_ssh_does(lab, prepare, request, monkeypatch, tmp_path):
    case = prepare(*map(request.getfixturevalue, inspect.signature(prepare).parameters))
    case = case if isinstance(case, Case) else Case()
    (server := lab.servers["lab9"]).home.joinpath("result").write_text("data")
    lab.use(TRANSPORT, monkeypatch)
    clients = Clients(lab, case, monkeypatch)

    ssh = clients.ssh()
    assert ssh.got_in == (case.gets_in or case.only_ssh_gets_in), ssh.output
    status = clients.gputui("status", case.host)
    copy = clients.gputui("cp", "-v", f"{case.host}:{server.remote_home}/result", tmp_path)

    for ours, words in ((status, case.says), (copy, case.says + case.copy_says)):
        assert ours.got_in == case.gets_in, ours.output
        assert ours.prompts <= ssh.prompts
        assert ours.failed_logins <= ssh.failed_logins
        if ssh.failed_logins and not ssh.got_in:  # a refusal is not tried again
            assert ours.connections <= ssh.connections
        if TRANSPORT == "auto":  # each transport has its own words
            assert [each for each in words if each not in ours.output] == [], ours.output
        assert "\x1b" not in ours.output
    assert [path.read_text() for path in tmp_path.glob("result")] == ["data"] * case.gets_in
