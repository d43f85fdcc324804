"""`gputui jobs`, through a real sshd."""

import json
import shlex

import pytest

from tests.rig import runs
from tests.rig.gpus import bus_id
from tests.rig.lab import gputui, wait_for


def jobs_by_pid(lab, *hosts, status=0):
    result = lab.gputui("jobs", *hosts, "--json")
    assert result.returncode == status, result.stderr
    document = json.loads(result.stdout)
    return {job["pid"]: job for job in document["jobs"]}, document["hosts"]


def test_a_run_is_remembered_from_one_start_to_the_next_until_it_has_ended(isolated_lab):
    lab, server = isolated_lab, isolated_lab.add()
    killed, replaced = (runs.start(server, name, 0.05, epochs=3) for name in "ab")
    appended = runs.start(server, "c", 0.05, output=">'c [1].log' 2>&1")
    runs.put_on_gpus(server, [killed, server.start("train", "other")], [replaced], [appended])
    found, _hosts = jobs_by_pid(lab, "lab9")
    assert {pid: (job["state"], job["gpu_indices"]) for pid, job in found.items()} == {
        killed: ("running", [0]),
        replaced: ("running", [1]),
        appended: ("running", [2]),
    }
    progress = found[killed]["progress"]
    assert (progress["total_steps"], progress["epoch"], progress["total_epochs"]) == (100_000, 1, 3)
    assert (progress["steps_per_s"] > 0, found[killed]["sharing"]["mode"]) == (True, "time-sliced")

    server.log_in_kernel(f"Out of memory: Killed process {killed} (python3) total-vm:9kB")
    server.run(f"kill -9 {killed} {replaced} {appended}")
    wait_for(lambda: not any(map(server.is_alive, found)))
    server.run("cd; seq 100000 >b.log")
    server.start("sh -c 'echo loading; exec train' >>'c [1].log'")
    runs.put_on_gpus(server, [], [], [])
    last_line = (server.home / "a.log").read_text().splitlines()[-1]
    found, _hosts = jobs_by_pid(lab, "lab9")
    job = found[killed]
    assert (job["state"], job["end"]["oom"]["verdict"]) == ("ended", "killed")
    assert job["last_lines"][-1] == last_line
    assert f"step {job['progress']['step']}/" in last_line
    obstacles = [found[pid]["end"]["logs"][0]["obstacle"] for pid in (replaced, appended)]
    assert obstacles == ["overwritten", "reused"]
    assert found[replaced]["last_lines"][-1].startswith("Epoch 1/3 step")


def test_a_launch_that_no_gputui_watched_has_its_status_but_only_on_its_own_machine(isolated_lab):
    lab, server, other = isolated_lab, isolated_lab.add(), isolated_lab.add("w5")
    runs.put_on_gpus(server, [])
    awaited = server.start("train")
    command = runs.command(server, steps=7, step_s=0, status=3).split()
    options = "-F", lab.config, "--json", "--yes", "--gpus", 0, "--after", awaited
    result = gputui("run", "lab9", *options, "--", *command)
    pid = json.loads(result.stdout)["pid"]
    server.run(f"kill {awaited}")
    wait_for(lambda: list(server.home.glob(".local/state/gputui/runs/*/status")))

    config = lab.config.read_text()
    ports = (f"Port {each.listener.port}\n" for each in (server, other))
    lab.config.write_text(config.replace(*ports))
    found, (host,) = jobs_by_pid(lab, "lab9")
    assert (found, [job["reason"] for job in host["unchecked_jobs"]]) == ({}, ["other-machine"])

    lab.config.write_text(config)
    other.listener.stop()
    result = lab.gputui("jobs", "lab9", "w5")
    assert (result.returncode, result.stderr.startswith("gputui: w5: ")) == (1, True)
    assert f"ended  pid {pid}  GPU 0  python3 trainer.py" in result.stdout
    assert "Its exit status was 3. Its log ends at ep 1/1 · step 7/7." in result.stdout
    assert "w5\n  Its jobs could not be read." in result.stdout


@pytest.mark.parametrize("has_python", [True, False])
def test_a_secret_with_spaces_is_neither_printed_nor_stored(isolated_lab, private_home, has_python):
    lab, server = isolated_lab, isolated_lab.add(python=has_python)
    secrets = "--password", 'my "correct" horse', "--api-key=a correct horse", "--name", "a b"
    pid = server.start(shlex.join(["sh", "-c", "sleep 99; :", *secrets]))

    def list_on_the_gpu(pids):
        runs.put_on_gpus(server, pids)
        listed = "".join(f"<process_info><pid>{pid}</pid></process_info>" for pid in pids)
        gpu = f'<gpu id="{bus_id(0)}"><processes>{listed}</processes></gpu>'
        server.replay_smi(f"<nvidia_smi_log>{gpu}</nvidia_smi_log>")

    list_on_the_gpu([pid])
    shown = 'sh -c sleep 99; : --password "***" --api-key="***" --name a b'
    job = jobs_by_pid(lab, "lab9", "--debug")[0][pid]
    assert (job["state"], job["command"]) == ("running", shown)
    assert (job["no_progress_reason"] == "no-python") != has_python
    server.run(f"kill {pid}")
    wait_for(lambda: not server.is_alive(pid))
    list_on_the_gpu([])
    text = lab.gputui("jobs", "lab9").stdout
    assert f"ended  pid {pid}  GPU 0  {shown}" in text
    gputui("run", "lab9", "-F", lab.config, "--debug", "--dry-run", "--", "train", *secrets)
    stored = [path.read_bytes() for path in private_home.rglob("*") if path.is_file()]
    assert any(b"--password" in data for data in stored)
    assert not any(b"horse" in data for data in stored)


def test_status_and_free_read_no_progress(isolated_lab):
    server = isolated_lab.add()
    runs.put_on_gpus(server, [runs.start(server)], [])
    for command in ("status", "free"):
        imports = isolated_lab.gputui(command, "lab9", env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
        assert ("progress.tracker" in imports, "progress.shapes" in imports) == (True, False)
