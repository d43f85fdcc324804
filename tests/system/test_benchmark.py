"""The benchmark must be honest. Speed itself is never asserted here."""

import importlib
import shutil
import subprocess
import sys
from types import SimpleNamespace

import pytest

from tests.rig.lab import ROOT

FOLDER = ROOT / "benchmarks"


@pytest.fixture
def parts(monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path, str(FOLDER)])  # last: it has a transfer.py
    names = ("machines", "payload", "race", "report")
    return SimpleNamespace(**{name: importlib.import_module(name) for name in names})


@pytest.fixture
def benchmark_on(lab, private_home, tmp_path):
    server = lab.add()
    for tool in ("awk", "df", "mktemp"):
        (server.folder / "bin" / tool).symlink_to(shutil.which(tool))
    (server.home / ".bashrc").write_text("echo Welcome!\n")

    def run(options):
        command = [sys.executable, FOLDER / "transfer.py", "-F", lab.config, "lab9"]
        command += ["--remote-dir", server.remote_home, "--local-dir", tmp_path, *options.split()]
        result = subprocess.run(command, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr
        assert [path.name for path in server.home.iterdir()] == [".bashrc"]
        assert [*private_home.iterdir(), *tmp_path.iterdir()] == []
        return result

    return run


@pytest.mark.parametrize("work", ["--mib 1 --files 4", "--size 1k --upload --transport ssh"])
def test_it_compares_gputui_with_scp_on_any_host_and_cleans_up(benchmark_on, work):
    result = benchmark_on(f"{work} --peers scp")
    assert "storage: from" in result.stdout
    assert result.stderr.count("gputui") == result.stderr.count("scp") == 3
    assert result.stdout.splitlines()[-1].startswith("against the fastest peer, scp: gputui is")


def test_it_counts_the_bytes_of_a_refresh(benchmark_on):
    result = benchmark_on("--size 1M --appended 1k --peers")
    assert result.stderr.count("gputui") == result.stderr.count(", ok") == 3
    assert result.stdout.splitlines()[-1].startswith("on the wire, gputui: ")


def test_it_measures_memory_for_a_large_file_and_for_two_numbers_of_files(benchmark_on):
    result = benchmark_on("--memory --size 1M --small-files 21")
    *_, large, few, many, growth = result.stdout.splitlines()
    for line in (large, few, many):
        assert int(line[32:].split()[1]) > 10  # MB: any Python takes more
    assert growth.startswith("210 files of 2-30 kB take")


def test_wrong_contents_earn_no_ratio_and_a_slow_peer_is_cut_off(parts, tmp_path):
    source, target = tmp_path / "in", tmp_path / "out"
    parts.payload.make(source, 1, 10)
    copy = f"cp {source}/data {target}"
    tools = {
        "gputui": ["sh", "-c", f"sleep 0.2; {copy}"],
        "liar": ["sh", "-c", f"echo 123456789 >{target}/data"],
        "stray": ["sh", "-c", f"{copy}/other"],
        "snail": ["sleep", "100"],
    }
    expected, rules = parts.payload.fingerprint(source), parts.race.Rules(earliest_cut_off_s=0.5)
    runs = parts.race.race(tools, parts.machines.Client(), target, expected, rules)
    _, _, liar, stray, snail, _ = parts.report.speed(runs, 10)
    assert liar.split()[1:] == stray.split()[1:] == ["wrong", "contents"]
    assert snail.split()[3].startswith(">")


def test_the_verdict_is_against_the_fastest_peer_that_copied_right(parts):
    def runs(outcome, *times):
        return [parts.race.Run(seconds, outcome) for seconds in times]

    race = {
        "gputui": runs("ok", 0.5, 9, 0.4),
        "scp": runs("ok", 0.3, 0.2, 0.1),
        "pscp": runs("wrong contents", 0.1, 0.1, 0.1),
        "rsync": runs("ok", 1, 1, 0.1),
    }
    *_, verdict = parts.report.speed(race, 1000)
    assert verdict.endswith("scp: gputui is 0.40x, and saves -0.30 s")


def test_small_files_are_the_same_every_time_and_in_folders_of_200(parts):
    files = dict(parts.payload.layout(1000, None))
    assert files == dict(parts.payload.layout(1000, None))
    assert (len(files), len({name.split("/")[1] for name in files})) == (1000, 5)
    assert 2000 <= min(files.values()) < 3000
    assert 29_000 < max(files.values()) <= 30_000


def test_the_memory_of_child_processes_counts(parts):
    if not parts.race.can_measure_memory():
        pytest.skip("this system does not list a process's children")
    hold = f"{sys.executable} -c 'import time; held = b\"x\" * 60_000_000; time.sleep(1.5)'"
    run = parts.race.timed(["sh", "-c", f"{hold} & {hold}; wait"], measure_memory=True)
    assert 120e6 < run.peak_bytes < 200e6
