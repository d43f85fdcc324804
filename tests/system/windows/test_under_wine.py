"""The client on Windows' CPython under Wine, against real sshd. Its ssh, if any, is a script."""

import json
import os
import re
import signal

import pytest

from tests.rig.files import partial_bytes, tree, write
from tests.rig.lab import ROOT, wait_for
from tests.rig.logins import add_with_password, failures
from tests.rig.server import public_key
from tests.rig.trees import LARGE, Link, contents, lay_out, noise, summarized
from tests.rig.wine import path_of, succeeded

# One worker takes them all, or each would set up a Windows of its own.
pytestmark = [pytest.mark.timeout(420), pytest.mark.xdist_group("wine")]

WITHOUT_A_SERVER = (
    "tests/unit/ssh/test_putty.py",
    "tests/unit/storage",
    "tests/unit/transfer/test_file_lock.py",
    "tests/unit/transfer/test_journal.py",
    "tests/unit/transfer/test_parsers.py",
)


def test_status_in_chinese_piped_under_gbk(windows, lab):
    lab.add()
    windows.trust(lab)
    (host,) = json.loads(succeeded(windows.run("gputui", "status", "lab9", "--json")).stdout)[
        "hosts"
    ]
    assert (host["state"], host["gpus"][0]["name"]) == ("up", "NVIDIA L40")
    result = succeeded(windows.run("gputui", "status", "lab9", "--lang", "zh", encoding="gbk"))
    assert ("L40" in result.stdout, "持久" in result.stdout) == (True, True)


def test_every_name_arrives_and_what_the_shells_do_to_paths_is_undone(windows, lab, tmp_path):
    server = lab.add()
    windows.trust(lab)
    names = ("12:30.log", "con.txt", "A.jpg", "a.jpg", "数据.txt", os.fsdecode(b"caf\xe9"))
    deep = "/".join(["d" * 60] * 5)
    contents = {write(server.home / "ds" / name, at) for at, name in enumerate((*names, deep))}
    (target := tmp_path / "my data").mkdir()
    as_cmd_and_powershell_pass_them = "'lab9:ds/*'", f'{path_of(target)}"'
    result = succeeded(windows.run("gputui", "cp", "-r", *as_cmd_and_powershell_pass_them))
    assert (set(tree(target).values()), result.stderr.count("renamed")) == ({None, *contents}, 4)
    as_git_bash_does = f"/z{target}/*.TXT", "lab9:."
    succeeded(windows.run("gputui", "cp", *as_git_bash_does, env={"MSYSTEM": "MINGW64"}))
    assert sorted(path.name for path in server.home.glob("*.txt")) == ["con_.txt", "数据.txt"]


def test_links_arrive_as_files_and_a_second_copy_replaces_them(windows, lab, tmp_path):
    server = lab.add()
    windows.trust(lab)
    links = {"ds/snapshot/model": Link("../blobs/h"), "ds/latest": Link("snapshot")}
    for blob in (b"first", noise(LARGE)):
        lay_out(server.home, {"ds/blobs/h": blob} | links)
        succeeded(windows.run("gputui", "cp", "-r", "lab9:ds", ".", cwd=tmp_path))
        names = ("ds/blobs/h", "ds/snapshot/model", "ds/latest/model")
        assert contents(tmp_path) == summarized(dict.fromkeys(names, blob))


def with_ssh_that_prints(windows, folder, server, *lines):
    """The environment for an `ssh -G` that is played by a script in `folder`."""
    # An earlier test's config is in UTF-16, which would make gputui do without ssh.
    (windows.profile / ".ssh/config").unlink(missing_ok=True)
    folder.mkdir(parents=True, exist_ok=True)
    where = ("hostname 127.0.0.1", f"port {server.listener.port}", f"user {server.user}")
    rows = (*where, "stricthostkeychecking accept-new", *lines)
    (folder / "ssh.bat").write_text("".join(f"@echo {row}\n" for row in rows), newline="\r\n")
    return {"WINEPATH": path_of(folder)}


def test_the_paths_of_git_bashs_ssh_lead_to_the_real_files(windows, lab, tmp_path):
    server, home, git = lab.add(), tmp_path / "my home", tmp_path / "Git"
    (home / ".ssh").mkdir(parents=True)
    lab.key.rename(home / ".ssh/id")
    (git / "etc").mkdir(parents=True)
    (git / "etc/revoked").touch()
    env = with_ssh_that_prints(
        *(
            windows,
            git / "usr/bin",
            server,
            "identityfile ~/.ssh/id",
            "revokedhostkeys /etc/revoked",
        ),
        f"userknownhostsfile /z{home}/.ssh/known_hosts /z{home}/.ssh/known_hosts2",
    )
    entry = f"[127.0.0.1]:{server.listener.port}"
    (home / ".ssh/known_hosts").write_text(f"{entry} {public_key(lab.key)}\n")
    result = windows.run("gputui", "status", "lab9", env=env)
    assert (result.returncode, "CHANGED" in result.stderr) == (1, True), result.stderr
    (home / ".ssh/known_hosts").unlink()
    succeeded(windows.run("gputui", "status", "lab9", env=env))
    assert (home / ".ssh/known_hosts").read_text() == f"{entry} {public_key(server.host_keys[0])}\n"


def test_dev_null_keeps_no_host_key(windows, lab, tmp_path):
    server = lab.add(known=False)
    env = with_ssh_that_prints(
        *(windows, tmp_path / "OpenSSH", server, f"identityfile {path_of(lab.key)}"),
        "userknownhostsfile /dev/null",
        r"globalknownhostsfile __PROGRAMDATA__\ssh/ssh_known_hosts2",
    )
    # On drive C:, since Z:\dev\null is Linux's own.
    succeeded(windows.run("gputui", "status", "lab9", env=env, cwd=windows.drive_c))
    assert not (windows.drive_c / "dev").exists()


@pytest.mark.parametrize(
    "number", [signal.SIGINT, pytest.param(signal.SIGKILL, marks=pytest.mark.thorough)]
)
def test_an_interrupted_download_with_workers_resumes(windows, lab, tmp_path, number):
    server = lab.add(slow=True)
    windows.trust(lab)
    data = write(server.home / "big", 120 << 20)
    command = ("gputui", "cp", "--connections", "1", "lab9:big", ".")
    with windows.start(*command, "-l", "100000", cwd=tmp_path) as process:
        wait_for(lambda: server.logins("paramiko") and partial_bytes(tmp_path) > 70 << 20, 90)
        assert windows.count() >= 2  # gputui and its worker
        process.send_signal(number)  # Wine turns SIGINT into Ctrl+C
        stderr = process.communicate(timeout=60)[1].decode()
    if number == signal.SIGINT:
        said = "gputui: Interrupted. The same command continues from here."
        assert (process.returncode, stderr.strip()) == (130, said)
    wait_for(lambda: not windows.count())
    server.listener.cut()  # wineserver sometimes keeps the socket of a process that has ended
    wait_for(lambda: not server.listener.pids())
    result = succeeded(windows.run(*command, cwd=tmp_path))
    assert float(re.search(r"1 file, ([\d.]+) MB", result.stderr)[1]) < 100
    assert tree(tmp_path) == {"big": data}


def test_the_app_and_the_tests_that_need_no_server_pass(windows, lab):
    server = add_with_password(lab)
    (server.home / "12:30.log").write_text("loss 0.1")
    lab.add("w5")
    windows.trust(lab)
    here = "tests/system/windows"
    names = ("app_with_a_password.py", "pipes.py", "ssh_process.py")
    tests = (*(f"{here}/{name}" for name in names), *WITHOUT_A_SERVER)
    env = {"LAB_CONFIG": path_of(windows.profile / ".ssh/config")}
    options = ("-q", "--tb=short", "-p", "no:cacheprovider")
    succeeded(windows.run("pytest", *options, *tests, cwd=ROOT, env=env))
    assert (server.listener.connections, failures(server)) == (1, 0)


def test_a_git_project_is_mirrored_onto_names_in_another_case(windows, tmp_path):
    project = {
        "p/.git/HEAD": b"ref: x",
        "p/.gitignore": b"*.pt\r\n",
        "p/m.pt": b"",
        "p/sub/a": b"a",
    }
    lay_out(tmp_path / "from", project | {"p/was-a-file/b": b"b"})
    old = {"P/SUB/A": b"old", "P/kept.pt": b"k", "P/old/locked": b"", "P/was-a-file": b""}
    lay_out(tmp_path / "to", old)
    (tmp_path / "to/P/old/locked").chmod(0o444)
    flags = ("-r", "--gitignore", "--delete", "--yes")
    succeeded(
        windows.run("gputui", "cp", *flags, path_of(tmp_path / "from/p"), path_of(tmp_path / "to"))
    )
    found = {name.lower(): data for name, data in contents(tmp_path / "to/P").items()}
    assert found == {
        ".gitignore": b"*.pt\r\n",
        "sub/a": b"a",
        "kept.pt": b"k",
        "was-a-file/b": b"b",
    }
