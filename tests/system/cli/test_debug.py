import logging
import subprocess
import sys

import pytest

from gputui import __version__
from gputui.cli.main import main
from gputui.session import debug_log
from tests.rig import parts
from tests.rig.gpus import fake_gpu
from tests.rig.lab import ROOT, gputui, only_complaint
from tests.rig.logins import CODES, add_with_pam, add_with_password
from tests.rig.sudoers import PASSWORD
from tests.rig.terminal import Terminal


def logs(home):
    return sorted((home / "state/debug").iterdir())


def test_the_log_has_logins_states_and_commands_and_no_password(lab, private_home):
    add_with_password(lab, sudo="password", systemd="enabled").set_gpus([fake_gpu(persistence=0)])
    with Terminal("persistence", "lab9", "on", "--yes", "--debug", "-F", lab.config) as terminal:
        terminal.expect("Password: ")
        terminal.type("a wrong one\n")
        terminal.expect("Password: ", 2)
        terminal.type(f"{PASSWORD}\n")
        terminal.expect("sudo password")
        terminal.type(f"{PASSWORD}\n")
        assert terminal.finish() == 0, terminal.output
    (path,) = logs(private_home)
    assert f"The debug log is {path}" in terminal.output
    assert (path.stat().st_mode & 0o777, path.parent.stat().st_mode & 0o777) == (0o600, 0o700)
    text = path.read_text()
    for words in (f"gputui {__version__}", "Auth for user me succeeded", "lab9: up, driver 550"):
        assert words in text
    assert "lab9: running sudo nvidia-smi -pm 1" in text
    assert (PASSWORD in text, "a wrong one" in text) == (False, False)


def test_a_code_and_a_passphrase_are_not_logged_and_a_failure_is(lab, private_home):
    add_with_pam(
        lab, ["code"], key=True, sshd=["AuthenticationMethods publickey,keyboard-interactive"]
    )
    parts.run("ssh-keygen", "-p", "-P", "", "-N", "open sesame", "-f", lab.key)
    lab.add("dead").listener.stop()
    with Terminal("status", "lab9", "dead", "--debug", "-F", lab.config) as terminal:
        terminal.expect("Passphrase: ")
        terminal.type("open sesame\n")
        terminal.expect("Verification code")
        terminal.type(f"{CODES[0]}\n")
        assert terminal.finish() == 1
    text = logs(private_home)[0].read_text()
    assert ("lab9: up" in text, CODES[0] in text, "sesame" in text) == (True, False, False)
    assert "dead: unreachable, connection-refused" in text


def test_a_password_on_the_command_line_is_not_logged(private_home):
    proxy = "ProxyCommand=sshpass -p hunter2 ssh"
    main(["status", "--demo", "--debug", "me:hunter2@lab9", "-o", proxy, f"-o{proxy}"])
    text = logs(private_home)[0].read_text()
    assert ("hunter2" in text, text.count("ProxyCommand=...")) == (False, 2)


def test_a_password_with_spaces_in_a_jobs_command_is_not_logged(private_home):
    command = "HF_TOKEN=red horse", "train", "--password", "blue horse"
    main(["run", "--demo", "--debug", "lab9", "--gpus", "3", "--dry-run", "--", *command])
    text = logs(private_home)[0].read_text()
    assert ("train --password" in text, "horse" in text) == (True, False)


@pytest.mark.parametrize(
    "place", ["monitor.sources.live.probe_samples", "doctor.doctor.Doctor._apply_acknowledgements"]
)
def test_a_fault_that_costs_a_host_its_row_leaves_a_traceback(
    lab, private_home, monkeypatch, place
):
    lab.add()
    monkeypatch.setattr(f"gputui.{place}", lambda *_: 1 / 0)
    assert main(["status", "lab9", "--debug", "-F", str(lab.config)]) == 1
    text = logs(private_home)[0].read_text()
    assert ("in <lambda>" in text, "\n  ZeroDivisionError: " in text) == (True, True)


def test_the_logs_are_bounded_private_and_only_text(private_home, monkeypatch):
    (folder := private_home / "state/debug").mkdir(parents=True)
    for day in range(20):
        (folder / f"gputui-200001{day:02}.log").touch()
    monkeypatch.setattr(debug_log, "MAX_BYTES", 20_000)
    # pytest would keep the records, and xdist cannot send a lone surrogate.
    monkeypatch.setattr(logging.root, "handlers", [])
    with pytest.raises(KeyError), debug_log.writing("gputui", []):
        for _ in range(50):
            logging.getLogger("gputui.any").info("\x1b[2J\n\udcff" + "x" * 5000)
        raise KeyError("the end")
    *older, last, before = logs(private_home)
    sizes = {(p.stat().st_size <= 20_000, p.stat().st_mode & 0o777) for p in (last, before)}
    assert (len(older), sizes) == (9, {(True, 0o600)})
    assert "gputui.any: \\x1b[2J\\n\\xffxxx" in before.read_text()
    assert last.read_text().endswith("KeyError: 'the end'\n")


def test_a_log_that_cannot_be_written_is_named(private_home):
    (private_home / "state").touch()
    assert "state/debug" in only_complaint(gputui("status", "--demo", "--debug"))


def test_a_copy_loads_nothing_for_the_log_completion_or_metrics(tmp_path):
    (tmp_path / "a").touch()
    command = [
        sys.executable,
        "-X",
        "importtime",
        "-m",
        "gputui",
        "cp",
        tmp_path / "a",
        tmp_path / "b",
    ]
    imports = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True).stderr
    assert "gputui.cli.commands.cp.arguments" in imports
    unwanted = ("debug_", "logging.handlers", "argcomplete", "prometheus", "gputui.doctor")
    assert [name for name in unwanted if name in imports] == []
