"""Keys, agents and host keys, against real sshd."""

import base64
import os
import socket
import subprocess
import threading

import pytest
from asyncssh.packet import String

from gputui.ssh import shell
from tests.rig import parts
from tests.rig.files import tree, write
from tests.rig.lab import gputui, only_complaint
from tests.rig.server import make_key, public_key
from tests.rig.terminal import Terminal
from tests.system.ssh.attempts import run_here


def fingerprint(key):
    return parts.run("ssh-keygen", "-lf", f"{key}.pub").split()[1]


@pytest.mark.parametrize("kind", ["ed25519", "ecdsa", "rsa"])
@pytest.mark.parametrize("in_agent", [False, True], ids=["file", "agent"])
def test_a_dataset_comes_over_several_workers_with_each_kind_of_key(
    lab, agent, tmp_path, kind, in_agent
):
    server = lab.add(key=False, host_keys=[kind])
    server.listener.hold_next_download(until=lambda: server.logins("paramiko") == 2)
    server.authorize(key := make_key(tmp_path / "key", kind))
    if in_agent:
        agent(make_key(tmp_path / "wrong"))
        agent(key)
        key.unlink()
    for number in range(4):
        write(server.home / f"ds/{number}", (6 << 20) + number)
    options = ("-r", "--connections", "2", *([] if in_agent else ["-i", key]))
    result = lab.gputui("cp", *options, "lab9:ds", tmp_path)
    assert (result.returncode, "extra connection" in result.stderr) == (0, False), result.stderr
    assert tree(tmp_path / "ds") == tree(server.home / "ds")
    assert server.logins("paramiko") == 2


def test_the_default_key_and_config_are_found_at_home(lab, private_home):
    server = lab.add(key=False)
    (private_home / ".ssh").mkdir()
    server.authorize(make_key(private_home / ".ssh/id_ed25519"))
    (private_home / ".ssh/config").write_text(lab.config.read_text())
    assert gputui("status", "lab9", env={"PATH": "/nonexistent"}).returncode == 0


def test_user_host_and_port_can_be_given_directly(lab):
    server = lab.add()
    address = f"{server.user}@127.0.0.1:{server.listener.port}"
    assert run_here(lab, "status", address, "-i", lab.key).returncode == 0


def test_identities_only_keeps_the_agents_keys_out(lab, agent):
    lab.add(key=False)
    agent(lab.key)
    assert run_here(lab, "status", "lab9").returncode == 0
    assert "No key" in only_complaint(run_here(lab, "status", "lab9", "-o", "IdentitiesOnly=yes"))


def test_a_stale_certificate_does_not_spoil_the_key_beside_it(lab, tmp_path):
    lab.add()
    other = make_key(tmp_path / "other")
    parts.run("ssh-keygen", "-q", "-s", other, "-I", "old", f"{other}.pub")
    os.rename(f"{other}-cert.pub", f"{lab.key}-cert.pub")
    assert lab.gputui("status", "lab9").stderr == ""


def test_a_server_with_no_method_in_common_is_not_blamed_on_the_network(lab):
    lab.add(sshd=["KexAlgorithms diffie-hellman-group1-sha1"])
    line = only_complaint(run_here(lab, "status", "lab9"))
    assert ("key exchange" in line, "network" in line, len(line) < 250) == (True, False, True)
    assert "diffie" not in line  # the lists of algorithms would hide the advice


def test_a_server_that_hangs_up_right_after_its_offer_is_not_blamed_on_the_network():
    """sshd sometimes does this on a busy machine. This stand-in always does."""
    offer = b"diffie-hellman-group1-sha1"
    kexinit = b"\x14" + bytes(16) + len(offer).to_bytes(4) + offer + bytes(9 * 4 + 5)
    padding = 4 + -(len(kexinit) + 9) % 8
    packet = (1 + len(kexinit) + padding).to_bytes(4) + bytes([padding]) + kexinit + bytes(padding)

    def serve():
        with listener.accept()[0] as client:
            client.sendall(b"SSH-2.0-old\r\n" + packet)
            client.shutdown(socket.SHUT_WR)
            while client.recv(4096):
                continue

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        address = f"127.0.0.1:{listener.getsockname()[1]}"
        result = gputui("status", "-F", "none", "--transport", "builtin", address)
    assert "No matching key exchange" in only_complaint(result)


def test_too_many_wrong_keys_count_as_a_refused_login(lab, agent, tmp_path):
    lab.add(key=False, sshd=["MaxAuthTries 2"])
    for number in range(4):
        agent(make_key(tmp_path / f"wrong{number}"))
    result = run_here(lab, "status", "lab9", "--json")
    assert '"login-failed"' in result.stdout
    assert "was refused" in only_complaint(result)


@pytest.mark.parametrize(
    ("prepare", "words"),
    [
        (lambda path: make_key(path), "was refused. Check the user name"),
        (lambda path: make_key(path, passphrase="secret"), "was refused. Check the user name"),
        (lambda path: path.write_text("PuTTY-User-Key-File-3: ssh-ed25519\n"), "PuTTYgen"),
        (lambda path: path.write_text("hello"), "cannot be read"),
    ],
    ids=["wrong", "encrypted", "putty", "junk"],
)
def test_a_key_that_does_not_work_is_explained(lab, tmp_path, prepare, words):
    server = lab.add(key=False)
    prepare(tmp_path / "key")
    assert words in only_complaint(run_here(lab, "status", "lab9", "-i", tmp_path / "key"))
    assert server.listener.connections == 1


def test_an_unknown_host_key_fails_without_a_terminal_before_any_login(lab):
    server = lab.add(known=False)
    line = only_complaint(run_here(lab, "status", "lab9"))
    assert fingerprint(server.host_keys[0]) in line
    assert "accept-new" in line
    assert "userauth-request" not in server.log()
    assert lab.known_hosts.read_text() == ""


@pytest.mark.parametrize("answer", ["y", "n"])
def test_an_unknown_host_key_is_shown_and_saved_only_on_yes(lab, answer):
    server = lab.add(known=False)
    lab.known_hosts.write_text(before := "junk\n@odd line\n# no newline at the end")
    with Terminal("status", "lab9", "-F", lab.config) as terminal:
        terminal.expect("[y/N]")
        assert fingerprint(server.host_keys[0]) in terminal.output
        terminal.type(answer + "\n")
        assert terminal.finish() == (answer == "n")
    added = f"\n[127.0.0.1]:{server.listener.port} {public_key(server.host_keys[0])}\n"
    assert lab.known_hosts.read_text() == before + added * (answer == "y")
    ssh = subprocess.run(
        ["ssh", "-F", lab.config, "-oBatchMode=yes", "lab9", ":"], capture_output=True
    )
    assert (ssh.returncode == 0) == (answer == "y")


@pytest.mark.parametrize("kind", ["ed25519", "ecdsa"])
@pytest.mark.parametrize("policy", ["ask", "accept-new", "no"])
def test_a_changed_host_key_is_refused_whatever_the_policy(lab, tmp_path, kind, policy):
    server = lab.add(known=False)
    old = f"[127.0.0.1]:{server.listener.port} {public_key(make_key(tmp_path / 'old', kind))}\n"
    lab.known_hosts.write_text(old)
    line = only_complaint(run_here(lab, "status", "lab9", "-o", f"StrictHostKeyChecking={policy}"))
    assert "CHANGED" in line
    assert "ssh-keygen -R" in line
    assert "userauth-request" not in server.log()
    assert lab.known_hosts.read_text() == old


def test_a_revoked_host_key_is_refused(lab):
    server = lab.add()
    with lab.known_hosts.open("a") as file:
        file.write(f"@revoked * {public_key(server.host_keys[0])}\n")
    assert "revoked" in only_complaint(run_here(lab, "status", "lab9"))


def test_a_host_known_by_a_hashed_name_and_its_second_choice_of_key_is_known(lab):
    lab.add(host_keys=["rsa", "ed25519"])
    parts.run("ssh-keygen", "-H", "-f", lab.known_hosts)
    assert lab.known_hosts.read_text().startswith("|1|")
    assert run_here(lab, "status", "lab9").returncode == 0


def test_a_different_key_on_port_22_does_not_make_another_port_seem_changed(lab, tmp_path):
    lab.add(known=False)
    lab.known_hosts.write_text(f"127.0.0.1 {public_key(make_key(tmp_path / 'port22'))}\n")
    assert run_here(lab, "status", "lab9", "-o", "StrictHostKeyChecking=accept-new").returncode == 0


def test_a_host_behind_a_jump_host_is_not_tried_directly(lab):
    server = lab.add()
    lab.add("gate").listener.stop()
    assert "refused" in only_complaint(run_here(lab, "status", "lab9", "-o", "ProxyJump=gate"))
    line = only_complaint(run_here(lab, "status", "lab9", "-o", "ProxyCommand=no-such-program %h"))
    assert ("ProxyCommand failed" in line, "no-such-program" in line) == (True, True)
    assert server.listener.connections == 0


def test_a_closed_port_is_named(lab):
    (server := lab.add()).listener.stop()
    assert f"{server.listener.port} refused" in only_complaint(run_here(lab, "status", "lab9"))


def test_an_account_for_sftp_only_can_download_but_not_be_watched(lab, tmp_path):
    server = lab.add(sshd=["ForceCommand internal-sftp"])
    (server.home / "a").write_text("data")
    assert "sftp connections only" in only_complaint(run_here(lab, "status", "lab9"))
    assert lab.gputui("cp", f"lab9:{server.remote_home}/a", tmp_path).returncode == 0
    assert (tmp_path / "a").read_text() == "data"


def test_a_key_from_the_command_line_comes_before_those_of_a_full_agent(lab, agent, tmp_path):
    lab.add(key=False, sshd=["MaxAuthTries 1"])
    agent(make_key(tmp_path / "wrong"))
    assert run_here(lab, "status", "lab9", "-i", lab.key).returncode == 0


def test_the_built_in_client_accepts_no_key_beside_one_that_it_cannot_check(lab):
    server, kind = lab.add(known=False), "ssh-mldsa44-ed25519@openssh.com"
    blob = base64.b64encode(String(kind) + String(bytes(1344))).decode()
    lab.known_hosts.write_text(f"[127.0.0.1]:{server.listener.port} {kind} {blob}\n")
    lab.transport = "builtin"
    result = run_here(lab, "status", "lab9", "-o", "StrictHostKeyChecking=accept-new")
    assert kind in only_complaint(result)


def test_slow_startup_files_are_waited_for_and_named(lab, monkeypatch):
    monkeypatch.setattr(shell, "SLOW_START_S", 0.1)
    (lab.add().home / ".bashrc").write_text("sleep 0.5\n")
    result = run_here(lab, "status", "lab9")
    assert (result.returncode, result.stderr.count("Waiting for your shell")) == (0, 1)
