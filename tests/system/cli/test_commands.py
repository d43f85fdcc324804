import json
import subprocess
import sys

import pytest

from gputui.cli.main import main
from tests.rig.lab import ROOT, gputui


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        ("status", 2, "Name at least one host"),
        ("", 2, "--demo"),
        ("--demo", 2, "needs a terminal"),
        ("status --jso lab9", 2, "gputui status --help"),
        ("status a;b", 2, "is not a host"),
        ("status h:99999", 2, "is not a port"),
        ("status --demo lab10", 2, "lab9, w5"),
        ("status 127.0.0.1 -i /no/key", 2, "/no/key does not exist"),
        ("status 127.0.0.1 -F no-config", 1, "Cannot read no-config"),
        ("status 127.0.0.1 -o Port", 1, "Bad -o option"),
        ("free", 2, "Name at least one host"),
        ("free lab9 -n 0", 2, "use 1 to 64"),
        ("free lab9 -n 65", 2, "use 1 to 64"),
        ("free lab9 --memory 20", 2, "such as 20G"),
        ("free lab9 --memory 0G", 2, "such as 20G"),
        ("free lab9 --memory 1025G", 2, "such as 20G"),
        ("free lab9 --wait --timeout soon", 2, "not a time"),
        ("free lab9 --wait --timeout 0", 2, "longer than --watch"),
        ("free lab9 --timeout 1m --watch 1m", 2, "longer than --watch"),
        ("export", 2, "Name at least one host"),
        ("export lab9 --listen :9835", 2, "not an IP address and a port"),
        ("export lab9 --listen 127.0.0.1", 2, "not an IP address and a port"),
        ("export lab9 --listen 127.0.0.1:65536", 2, "not an IP address and a port"),
        ("export lab9 --listen 127.0.0.256:80", 2, "not an IP address and a port"),
        ("export lab9 --listen ::1:9835", 2, "not an IP address and a port"),
        ("completion tcsh", 2, "invalid choice"),
        ("doctor", 2, "Name at least one host"),
        ("doctor lab9 --json --report", 2, "not allowed with"),
        ("doctor lab9 --gpu 0", 2, "only with --acknowledge"),
        ("doctor lab9 --acknowledge xyz", 2, "'xyz' is unknown"),
        ("doctor lab9 --watch 5", 2, "not a time"),
        ("fix lab9 everything", 2, "'everything' is unknown"),
        ("fix lab9 reset", 2, "Name the GPU"),
        ("fix lab9 reset --gpu ,", 2, "list of GPUs is empty"),
        ("fix , xid", 2, "is not a host"),
        ("kill lab9 0", 2, "use a number"),
        ("kill lab9 7 --signal STOP", 2, "invalid choice"),
        ("kill lab9,w5 7", 2, "one host only"),
        ("persistence lab9 maybe", 2, "invalid choice"),
        ("mps lab9 start --force", 2, "only with `mps HOST stop`"),
        ("mps lab9 stop --force --when-idle", 2, "not allowed with"),
        ("mps lab9 start --idle-stop 31d", 2, "30d at most"),
        ("mps lab9 limit", 2, "Name a limit"),
        ("mps lab9 limit --threads 0", 2, "1 to 100"),
        ("mps lab9 limit --memory 1.5G", 2, "whole gigabytes"),
        ("mps lab9 limit --memory 1536M", 2, "whole gigabytes"),
        ("mps lab9 restart", 2, "invalid choice"),
        ("mps lab9 start --json", 2, "only with"),
    ],
)
def test_wrong_usage_gets_one_line(capsys, arguments, status, words):
    assert main(arguments.split()) == status
    (line,) = capsys.readouterr().err.splitlines()
    assert words in line


def test_options_may_come_before_the_command_and_between_hosts(capsys):
    assert main(["-F", "none", "-J", "cp", "--demo", "status", "w5", "--json", "lab9", "w5"]) == 0
    assert [host["name"] for host in json.loads(capsys.readouterr().out)["hosts"]] == ["w5", "lab9"]


def test_the_json_keeps_its_contract(capsys):
    main(["status", "--demo", "lab9", "--json"])
    document = json.loads(capsys.readouterr().out)
    host = document["hosts"][0]
    assert (document["version"], document["simulated"]) == (1, True)
    assert set(host) >= {"name", "state", "error", "sampled_at", "source", "driver_version"}
    assert set(host) >= {"driver_error", "gpus", "mps", "findings", "not_checked"}
    assert [process["kind"] for process in host["gpus"][2]["processes"]] == ["C", "M+C", "M+C"]
    limits = {"threads_pct": 100, "memory_bytes": None}
    assert host["mps"] == [
        {
            "pid": 5120,
            "user": "speech",
            "pipe_dir": "/tmp/gputui-mps-1002/pipe",
            "shared": False,
            "multi_user": None,
            "devices": None,
            "started_by": None,
            "waiting": [],
            "waiting_users": [],
            "servers": [{"pid": 5133, "user": "speech", "clients": [7210, 7254], "limits": limits}],
            "limits": limits,
            "idle_stop_s": None,
        }
    ]


def test_status_of_the_demo_is_labelled_and_has_busy_free_and_sick_cards(capsys):
    assert main(["status", "--demo", "lab9", "w5", "a100"]) == 0
    text = capsys.readouterr().out
    assert text.startswith("SIMULATED")
    assert text.isascii()
    assert all(word in text for word in ("train_detr.py", "free", "LOST", "too hot", "MIG 1"))


def test_a_console_that_cannot_show_a_name_does_not_crash(tmp_path):
    result = gputui("cp", "--demo", "lab9:没有", tmp_path, env={"PYTHONIOENCODING": "ascii"})
    assert (result.returncode, "no such file" in result.stderr) == (1, True)


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["--help"], ["asyncssh", "textual", "paramiko", "rich"]),
        (["status", "--demo"], ["textual", "paramiko"]),
    ],
)
def test_commands_load_only_the_libraries_that_they_need(arguments, unwanted):
    command = [sys.executable, "-X", "importtime", "-m", "gputui", *arguments]
    imports = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True).stderr
    assert "argparse" in imports
    assert [name for name in unwanted if name in imports] == []
