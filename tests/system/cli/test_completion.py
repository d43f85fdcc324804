import os
import shlex
import subprocess
import sys

import pytest

from gputui import __version__
from gputui.cli.commands import COMMANDS
from gputui.cli.main import main
from tests.rig import parts
from tests.rig.lab import ROOT
from tests.rig.terminal import Terminal


@pytest.fixture
def desk(tmp_path, private_home, monkeypatch):
    """A user's folder, ssh config and settings, with both programs on the PATH."""
    for program, function in (("gputui", "main"), ("gscp", "gscp")):
        code = f"import sys; from gputui.cli.main import {function}; sys.exit({function}())"
        command = shlex.join([sys.executable, "-c", code])
        (tmp_path / program).write_text(f'#!/bin/sh\nexec {command} "$@"\n')
        (tmp_path / program).chmod(0o755)
    (private_home / ".ssh").mkdir()
    (private_home / ".ssh/config").write_text("Host lab9 free *.wild\n")
    (private_home / "settings.toml").write_text(
        'hosts = ["saved"]\n[groups]\ntrain = ["w5", "me@w6"]\n[named_hosts.cloud]\naddress = "h"\n'
    )
    (private_home / "data set").mkdir()
    (private_home / "other_config").write_text("Host elsewhere\n")
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    monkeypatch.chdir(private_home)


def test_fish_completes_commands_flags_choices_hosts_groups_and_paths(desk, monkeypatch):
    root = parts.shells()
    monkeypatch.setenv("LD_LIBRARY_PATH", ":".join(map(str, root.glob("**/lib/*-linux-gnu"))))
    hosts = {"cloud", "saved", "w5", "me@w6", "lab9", "ssh://free", "local", "@train"}
    expected = {
        "gputui ": {*COMMANDS, "cp", *hosts},
        "gputui --debug status lab9 --json ": hosts,
        "gputui status -F other_config e": {"elsewhere"},
        "gputui free --w": {"--wait", "--watch"},
        "gputui free lab9 --memory ": set(),
        "gputui run lab9 --a": {"--after", "--ascii"},
        "gputui run lab9 -- python ": set(),
        "gputui mps lab9 st": {"status", "start", "stop"},
        "gputui persistence lab9,w": {"lab9,w5"},
        "gputui fix lab9 mps-b": {"mps-blocking", "mps-broken", "mps-bypassed"},
        "gputui cp -r dat": {"data set/"},
        "gscp a clo": {"cloud:"},
        "gscp a -r lab": {"lab9:"},
    }
    asks = (f"complete -C '{line}'; echo ==" for line in expected)
    script = "; ".join(["gputui completion fish | source", *asks])
    fish = [next(root.glob("**/bin/fish")), "--no-config", "-c", script]
    answers = subprocess.run(fish, capture_output=True, text=True, check=True).stdout.split("==\n")
    found = [{row.split("\t")[0] for row in answer.splitlines()} for answer in answers[:-1]]
    assert dict(zip(expected, found, strict=True)) == expected


def test_tab_in_bash_fills_in_the_line(desk):
    with Terminal("--norc", "--noprofile", "-i", program=["bash"]) as bash:
        bash.type('eval "$(gputui completion bash)"; PS1="ready $? "\n')
        lines = (
            ("gputui doc\t@t\tme@\t--rep\t", "<doctor><@train><me@w6><--report>"),
            ("gscp -r dat\t lab\tx", "<-r><data set/><lab9:x>"),
        )
        for count, (typed, whole) in enumerate(lines, start=1):
            bash.expect("ready 0", count)  # or the terminal, and not bash, would read the keys
            bash.type(f"{typed}\x01printf '<%s>' \n")  # Ctrl+A: only print the words
            bash.expect(whole)


@pytest.mark.parametrize("words", ["-V", "cp --version", *(f"{c} --version" for c in COMMANDS)])
def test_every_command_tells_the_version(capsys, words):
    with pytest.raises(SystemExit, match="0"):
        main(words.split())
    assert capsys.readouterr().out == f"gputui {__version__}\n"


def test_help_lists_every_command(capsys):
    with pytest.raises(SystemExit):
        main(["--help"])
    text = capsys.readouterr().out
    assert [command for command in COMMANDS if f"\n  gputui {command} " not in text] == []
