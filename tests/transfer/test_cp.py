"""`gputui cp` against real sshd."""

import os
import random
import re
import signal
import stat
import subprocess

import pytest

from tests.rig import parts
from tests.rig.lab import GPUTUI, digest, only_complaint, wait_for
from tests.rig.listener import family, send_signal
from tests.rig.server import SLOW_SFTP
from tests.rig.terminal import Terminal
from transfer.work import RANGE_BYTES

BIG = 90_000_001


def tree(folder):
    return {
        str(path.relative_to(folder)): digest(path.read_bytes()) if path.is_file() else None
        for path in folder.rglob("*")
    }


def write(path, size=10):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data := random.Random(size).randbytes(size))
    return digest(data)


def start_cp(lab, *arguments):
    command = [*GPUTUI, "cp", "-F", lab.config, *arguments]
    return subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)


def wait_for_workers(server, count=2):
    wait_for(lambda: len(server.listener.pids("slow_pipe")) > count)


def test_one_large_file_is_split_across_several_paramiko_logins(lab, tmp_path):
    server = lab.add(
        sshd=["Subsystem sftp {sftp_server} -d $HOME -e -l INFO 2>$HOME/sftp.$$ | slow_pipe"]
    )
    data = write(server.home / "big", BIG)
    result = lab.gputui("cp", "lab9:big", tmp_path)
    assert (result.returncode, result.stdout) == (0, "")
    assert tree(tmp_path) == {"big": data}
    assert 2 <= server.logins("paramiko") <= 4
    assert server.logins("AsyncSSH") == 1
    shares = [
        sum(map(int, re.findall(r"bytes read (\d+)", log.read_text())))
        for log in server.home.glob("sftp.*")
    ]
    assert sum(shares) == BIG
    assert sum(share > 0 for share in shares) >= 3


def test_a_small_file_needs_no_second_login(lab, tmp_path):
    server = lab.add()
    data = write(server.home / "a")
    assert lab.gputui("cp", "-q", "lab9:~/a", tmp_path).stderr == ""
    assert (tree(tmp_path), server.listener.connections) == ({"a": data}, 1)


def test_a_dataset_arrives_whole_whatever_its_names_and_sizes(lab, tmp_path):
    server = lab.add(sshd=[SLOW_SFTP])
    dataset = server.home / "ds"
    sizes = [0, 1, 261_119, 261_120, 261_121, RANGE_BYTES, RANGE_BYTES + 1, 9 * RANGE_BYTES]
    for size in sizes:
        write(dataset / "sizes" / str(size), size)
    for name in [
        "中文 名",
        "-rf",
        "$(id)",
        "a\nb",
        "[x]*",
        "c:\\d",
        "é" * 127,
        os.fsdecode(b"\xb2\xe2"),
    ]:
        write(dataset / "names" / name)
    for number in range(1500):
        write(dataset / f"class{number % 3}" / f"{number}.jpg", number)
    (dataset / "empty/deeper").mkdir(parents=True)
    result = lab.gputui("cp", "-r", "--connections", "2", "lab9:ds", tmp_path)
    assert result.returncode == 0, result.stderr
    assert tree(tmp_path / "ds") == tree(dataset)
    assert result.stderr.startswith("1,516 files")


@pytest.mark.parametrize(
    ("sources", "target"),
    [
        (["ds/a"], "new"),
        (["ds/a"], "old"),
        (["ds/a"], "link"),
        (["ds/run.sh", "ds/sub"], "dir"),
        (["ds"], "new"),
        (["ds/"], "dir"),
        (["ds/."], "dir"),
        (["~/ds/a", "ds/missing"], "dir/"),
    ],
)
def test_the_same_command_leaves_the_same_files_as_scp(lab, tmp_path, sources, target):
    server = lab.add()
    for name in ("a", "run.sh", "sub/b", "frozen"):
        write(server.home / "ds" / name, len(name))
    (server.home / "ds/run.sh").chmod(0o4755)
    (server.home / "ds/alias").symlink_to("a")
    outcomes = []
    for name, program in (("ours", [*GPUTUI, "cp"]), ("scp", ["scp"])):
        (here := tmp_path / name / "dir").mkdir(parents=True)
        (here.parent / "old").touch(0o600)
        (here.parent / "link").symlink_to("old")
        operands = [*(f"lab9:{source}" for source in sources), f"{here.parent}/{target}"]
        result = subprocess.run([*program, "-F", lab.config, "-r", *operands], capture_output=True)
        modes = {path.name: path.lstat().st_mode for path in here.parent.rglob("*")}
        outcomes.append((result.returncode, tree(here.parent), modes))
    assert outcomes[0] == outcomes[1]


def test_a_large_read_only_file_stays_read_only(lab, tmp_path):
    server = lab.add()
    data = write(server.home / "a", 2 * RANGE_BYTES)
    (server.home / "a").chmod(0o444)
    lab.gputui("cp", "lab9:a", tmp_path)
    assert tree(tmp_path) == {"a": data}
    assert not (tmp_path / "a").stat().st_mode & stat.S_IWUSR


def test_a_file_that_claims_to_be_empty_is_read_to_its_end(lab, tmp_path):
    lab.add()
    assert lab.gputui("cp", "lab9:/proc/version", tmp_path).returncode == 0
    assert (tmp_path / "version").read_text().startswith("Linux version")


def test_bad_entries_are_listed_and_the_rest_arrives(lab, tmp_path):
    server = lab.add()
    good = write(server.home / "ds/good")
    write(server.home / "ds/secret")
    write(server.home / "elsewhere/linked")
    (server.home / "ds/secret").chmod(0)
    (server.home / "ds/broken").symlink_to("nowhere")
    (server.home / "ds/loop").symlink_to("..")
    (server.home / "ds/more").symlink_to("../elsewhere")
    os.mkfifo(server.home / "ds/pipe")
    result = lab.gputui("cp", "-qr", "lab9:ds", tmp_path)
    assert result.returncode == 1
    assert tree(tmp_path / "ds") == {"good": good, "more": None, "more/linked": good}
    assert len(result.stderr.splitlines()) == 4
    for words in (
        "secret: permission",
        "broken: no such",
        "loop links back",
        "pipe is not a regular",
    ):
        assert words in result.stderr


@pytest.mark.parametrize(
    ("sources", "target", "words"),
    [
        (["nope"], "kept", "nope: no such file or folder on the server"),
        (["ds"], "kept", "Add -r"),
        (["ds/a"], "no/such/dir", "Create it first"),
        (["ds/a"], "absent/", "Create it first"),
        (["ds/a", "ds/a"], "kept", "another kind of file"),
        (["ds/a"], "pipe", "another kind of file"),
        (["ds/a"], "/proc", "Cannot write /proc/a"),
        (["ds/big"], "/proc", "Cannot write /proc/big"),
    ],
)
def test_bad_input_gets_one_line_and_loses_nothing(lab, tmp_path, sources, target, words):
    server = lab.add()
    write(server.home / "ds/a")
    write(server.home / "ds/big", 2 * RANGE_BYTES)
    before = write(tmp_path / "kept", 99)
    os.mkfifo(tmp_path / "pipe")
    result = lab.gputui("cp", *(f"lab9:{source}" for source in sources), target, cwd=tmp_path)
    assert words in only_complaint(result)
    assert tree(tmp_path) == {"kept": before, "pipe": None}


def test_sources_of_one_name_do_not_overwrite_each_other(lab, tmp_path):
    first = write(lab.add("lab9").home / "a", 1)
    write(lab.add("w5").home / "a", 2)
    result = lab.gputui("cp", "-q", "lab9:a", "w5:a", tmp_path)
    assert "would overwrite" in only_complaint(result)
    assert tree(tmp_path) == {"a": first}


def test_a_full_disk_stops_the_copy_and_keeps_the_old_file(isolated_lab, tmp_path):
    write(isolated_lab.add().home / "big", 5 * RANGE_BYTES)
    script = (
        'mount -n -t tmpfs -o size=6m none "$0"; cd "$0"; echo old >big; "$@"; echo $?; ls; cat big'
    )
    command = [*GPUTUI, "cp", "-F", isolated_lab.config, "lab9:big", "."]
    result = subprocess.run(
        ["unshare", "-m", "sh", "-c", script, tmp_path, *command], capture_output=True, text=True
    )
    assert result.stdout == "1\nbig\nold\n"
    assert "No room for ./big" in result.stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_copy_never_touches_the_final_name(lab, tmp_path, number):
    server = lab.add(sshd=[SLOW_SFTP])
    write(server.home / "big", 2 * BIG)
    old = write(tmp_path / "big")
    with start_cp(lab, "lab9:big", tmp_path) as process:
        wait_for_workers(server)
        (partial,) = tmp_path.glob("big.*.gputui-part")
        assert digest((tmp_path / "big").read_bytes()) == old
        process.send_signal(number)
        assert "Traceback" not in process.stderr.read()
    wait_for(lambda: not server.listener.pids())  # so no worker is left
    assert digest((tmp_path / "big").read_bytes()) == old
    if number != signal.SIGKILL:
        assert (process.returncode, partial.exists()) == (130, False)


@pytest.mark.parametrize("victim", ["workers", "their connections", "the first connection"])
def test_the_copy_survives_losing_some_connections(lab, tmp_path, victim):
    server = lab.add(sshd=[SLOW_SFTP])
    data = write(server.home / "big", BIG)
    with start_cp(lab, "--connections", "2", "lab9:big", tmp_path) as process:
        wait_for_workers(server)
        if victim == "workers":
            send_signal(family(process.pid)[1:], signal.SIGKILL)
        else:
            server.listener.cut(slice(1, None) if victim == "their connections" else slice(1))
        stderr = process.stderr.read()
    assert (process.returncode, tree(tmp_path)) == (0, {"big": data}), stderr
    assert ("extra connection failed" in stderr) == (victim != "the first connection")
    assert server.listener.connections == 3


def test_losing_every_connection_is_one_line_and_leaves_nothing(lab, tmp_path):
    server = lab.add(sshd=[SLOW_SFTP])
    write(server.home / "big", 2 * BIG)
    with start_cp(lab, "lab9:big", tmp_path) as process:
        wait_for_workers(server)
        server.listener.stop()
        (line,) = process.stderr.read().splitlines()
    assert (process.returncode, tree(tmp_path)) == (1, {})
    assert "connection was lost" in line


def test_refused_extra_connections_only_cost_speed(lab, tmp_path):
    server = lab.add(sshd=[SLOW_SFTP])
    server.listener.most_connections = 1
    data = write(server.home / "big", BIG // 2)
    result = lab.gputui("cp", "--connections", "2", "lab9:big", tmp_path)
    assert (result.returncode, tree(tmp_path)) == (0, {"big": data})
    assert server.listener.connections == 3


@pytest.mark.parametrize("change", ["replaced", "cut short"])
def test_a_source_that_changes_is_never_published_as_a_mix(lab, tmp_path, change):
    server = lab.add(sshd=[SLOW_SFTP])
    write(server.home / "big", BIG)
    (server.home / "new").write_bytes(bytes(BIG))
    os.utime(server.home / "big", (1, 1))
    with start_cp(lab, "lab9:big", tmp_path) as process:
        wait_for(lambda: any(path.stat().st_size for path in tmp_path.iterdir()))
        if change == "replaced":
            (server.home / "new").replace(server.home / "big")
        else:
            os.truncate(server.home / "big", 5)
        (line,) = process.stderr.read().splitlines()
    assert (process.returncode, tree(tmp_path)) == (1, {})
    assert "changed while it was being copied" in line


@pytest.mark.parametrize(
    "setting", ["RekeyLimit 2M", "Ciphers aes128-ctr", "Ciphers aes256-gcm@openssh.com"]
)
def test_workers_cope_with_rekeying_and_other_ciphers(lab, tmp_path, setting):
    server = lab.add(sshd=[SLOW_SFTP, setting])
    data = write(server.home / "big", BIG)
    result = lab.gputui("cp", "--connections", "2", "lab9:big", tmp_path)
    assert tree(tmp_path) == {"big": data}
    assert re.fullmatch(r"1 file, .* 3 connections\)\n", result.stderr)


def test_a_worker_refuses_a_server_whose_host_key_is_not_the_pinned_one(lab, tmp_path):
    server = lab.add(sshd=[SLOW_SFTP])
    data = write(server.home / "big", BIG // 2)
    parts.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", server.folder / "impostor")
    server.listener.before_second_connection = lambda: (server.folder / "impostor").replace(
        server.host_keys[0]
    )
    (server.folder / f"{server.host_keys[0].name}.pub").unlink()
    result = lab.gputui("cp", "--connections", "1", "lab9:big", tmp_path)
    assert "Bad host key" in result.stderr
    assert server.log().count("Accepted publickey") == 1
    assert tree(tmp_path) == {"big": data}


def test_code_in_the_current_folder_is_not_run_by_workers(lab, tmp_path):
    server = lab.add(sshd=[SLOW_SFTP])
    write(server.home / "big", BIG // 2)
    (tmp_path / "paramiko.py").write_text("raise SystemExit")
    assert (
        "2 connections"
        in lab.gputui("cp", "--connections", "1", "lab9:big", ".", cwd=tmp_path).stderr
    )


@pytest.mark.parametrize(
    ("setting", "words"),
    [("Subsystem sftp {sftp_server}", "prints text (Welcome!)"), ("#no sftp", "refused SFTP")],
)
def test_a_server_where_sftp_cannot_work_is_explained(lab, tmp_path, setting, words):
    (lab.add(sshd=[setting]).home / ".bashrc").write_text("echo Welcome!\n")
    assert words in only_complaint(lab.gputui("cp", "lab9:a", tmp_path))


def test_a_terminal_shows_progress_rate_and_time_left(lab, tmp_path):
    write(lab.add(sshd=[SLOW_SFTP]).home / "big", BIG // 2)
    with Terminal("cp", "-F", lab.config, "lab9:big", tmp_path) as terminal:
        assert terminal.finish() == 0
    assert re.search(r"\[#+-+\] +\d+%  [\d.]+ MB/s  \ds left", terminal.output)
