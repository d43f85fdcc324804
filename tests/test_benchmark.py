"""The benchmark must be honest. Speed itself is never asserted here."""

import runpy
import shutil
import subprocess
import sys

import pytest

from tests.rig.lab import ROOT

SCRIPT = ROOT / "benchmarks/transfer.py"


@pytest.fixture(scope="module")
def benchmark_script():
    return runpy.run_path(str(SCRIPT))


def test_it_compares_gputui_with_scp_on_any_host_and_cleans_up(lab):
    server = lab.add()
    for tool in ("awk", "df", "mktemp", "sha256sum", "split"):
        (server.folder / "bin" / tool).symlink_to(shutil.which(tool))
    (server.home / ".bashrc").write_text("echo Welcome!\n")
    options = ["--mib", "1", "--files", "4", "--peers", "scp", "--remote-dir", server.remote_home]
    command = [sys.executable, SCRIPT, "-F", lab.config, "lab9", *options]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert "storage: from" in result.stdout
    assert result.stderr.count("gputui") == result.stderr.count("scp") == 3
    assert result.stdout.splitlines()[-1].split()[3].endswith("x")
    assert [path.name for path in server.home.iterdir()] == [".bashrc"]


def test_wrong_contents_earn_no_ratio_and_a_slow_peer_is_cut_off(benchmark_script, tmp_path):
    target = tmp_path / "out"
    tools = {
        "gputui": ["sh", "-c", "sleep 0.3"],
        "liar": ["touch", target / "extra"],
        "snail": ["sleep", "100"],
    }
    runs = benchmark_script["race"](tools, target, {}, 3)
    _, _, liar, snail = benchmark_script["report"](runs, 1)
    assert liar.split() == ["liar", "wrong", "contents"]
    assert snail.split()[3].startswith(">")
