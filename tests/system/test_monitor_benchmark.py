"""The benchmark of watching must run, and be honest. Speed itself is never asserted here."""

import importlib
import math
import re
import subprocess
import sys

import pytest

from tests.rig import parts, runs
from tests.rig.lab import ROOT

FOLDER = ROOT / "benchmarks"


@pytest.fixture
def part(monkeypatch):
    parts.isolation()
    monkeypatch.setattr(sys, "path", [*sys.path, str(FOLDER)])  # last: it has a transfer.py
    return lambda name: importlib.import_module(f"watching.{name}")


def test_it_measures_the_server_the_start_and_the_client_on_replayed_lines(part):
    options = "server start client --hosts 2 --seconds 2 --rounds 1"
    command = [sys.executable, "-Wignore", FOLDER / "monitor.py", *options.split()]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    server, start, *clients = result.stdout.splitlines()
    ours_ms, peer_ms = map(float, re.findall(r"([0-9.]+) ms", server))
    assert (ours_ms > 0, peer_ms > 0, "ssh host true" in start) == (True, True, True)
    assert [line.split()[2] for line in clients] == ["1", "2", "2", "2"]


def test_it_counts_what_the_tmux_server_spends_on_a_capture(part, isolated_lab):
    server = isolated_lab.add(tmux=True)
    assert part("hosts").tmux_capture_s(server) == 0
    runs.new_pane(server)
    assert part("hosts").tmux_capture_s(server) > 0


def test_the_cpu_of_a_child_that_has_ended_counts(part):
    burn = "import time\nwhile time.process_time() < 0.3: pass"
    script = f"{sys.executable} -Sc '{burn}'; echo; read -r _"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(["sh", "-c", script], **pipes) as shell:
        shell.stdout.readline()
        assert 0.25 < part("costs").cpu_s(shell.pid) < 1


def test_a_key_with_no_effect_is_endless_and_a_late_effect_flatters_no_other(part):
    delays = part("window").delays([0, 1, 2, 3], [0.25, 0.5, 2.25, 3.75])
    assert list(delays) == [0.5, math.inf, math.inf, 0.75]
