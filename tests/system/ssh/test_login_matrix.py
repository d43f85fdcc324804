"""Each way of logging in, by the real command on a terminal, against real sshd and PAM."""

import re
from pathlib import Path

import pytest

from tests.rig.files import tree, write
from tests.rig.listener import family
from tests.rig.logins import (
    CODES,
    accepted,
    failures,
)
from tests.rig.sudoers import PASSWORD
from tests.rig.terminal import Terminal
from tests.system.ssh.ways import PASSPHRASE, WAYS


def visible_to_others(pid):
    """The arguments and environment of a process and its descendants."""
    found = b""
    for path in (Path(f"/proc/{p}/{name}") for p in family(pid) for name in ("cmdline", "environ")):
        try:
            found += path.read_bytes()
        except OSError:
            continue
    return found.decode(errors="replace")


def run_answering(expected, code, *arguments):
    """Runs a command and answers its prompts. Returns its output, arguments and environment."""
    answers = {"Password": PASSWORD, "Passphrase": PASSPHRASE, "Verification code": code}
    with Terminal(*arguments) as terminal:
        for at, prompt in enumerate(expected.prompts, 1):
            terminal.expect(f"  {prompt}: ", times=expected.prompts[:at].count(prompt))
            terminal.type(answers[prompt] + "\n")
        seen = set()
        status = terminal.finish(
            meanwhile=lambda: seen.add(visible_to_others(terminal.process.pid))
        )
    assert status == 0, terminal.output
    assert terminal.output.count("Log in to ") == len(expected.prompts)
    return terminal.output + "".join(seen)


@pytest.mark.parametrize("prepare", WAYS)
def test_status_and_a_download_ask_once_and_never_fail(lab, agent, tmp_path, private_home, prepare):
    expected, servers = prepare(lab, agent), lab.servers.values()
    shown = run_answering(expected, CODES[0], "status", "lab9", "-F", lab.config)
    assert [accepted(server) for server in servers] == [1] * len(servers)

    for number in range(3):
        write(lab.servers["lab9"].home / f"ds/{number}", (3 << 20) + number)
    if expected.has_workers:
        first_hop = next(iter(servers))
        first_hop.listener.hold_next_download(until=lambda: accepted(lab.servers["lab9"]) == 3)
    command = ("cp", "-rv", "--connections", "1", "-F", lab.config, "lab9:ds", tmp_path)
    shown += run_answering(expected, CODES[1], *command)
    assert re.findall("extra connection.*", shown) == []
    assert tree(tmp_path / "ds") == tree(lab.servers["lab9"].home / "ds")
    assert {(accepted(each), failures(each)) for each in servers} == {(2 + expected.has_workers, 0)}

    assert ("gputui.transfer.worker" in shown) >= expected.has_workers
    stored = [path.read_text() for path in private_home.rglob("*") if path.is_file()]
    everything = "".join([shown, *stored, *(server.log() for server in servers)])
    assert [secret for secret in (PASSWORD, PASSPHRASE, *CODES) if secret in everything] == []
