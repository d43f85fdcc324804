"""`--transport auto` takes the system's ssh where only that gets in, and says why."""

import base64
import os
import shutil
import subprocess

import pytest
from asyncssh.packet import String, UInt32

from tests.rig import parts
from tests.rig.files import write
from tests.rig.lab import digest, only_complaint, wait_for
from tests.rig.logins import accepted, add_with_password, configure
from tests.system.ssh.attempts import run_here


def works(lab, tmp_path):
    """Runs `status` and a download, and returns what -v said."""
    data = write(lab.servers["lab9"].home / "f")
    status, copy = run_here(lab, "status", "lab9"), run_here(lab, "cp", "-v", "lab9:f", tmp_path)
    assert (status.returncode, copy.returncode) == (0, 0), (status, copy)
    assert digest((tmp_path / "f").read_bytes()) == data
    return copy.stderr


def test_a_plain_host_gets_the_built_in_client(lab, tmp_path):
    server = lab.add()
    assert "lab9: using the built-in SSH client, because" in works(lab, tmp_path)
    assert server.logins("AsyncSSH") == accepted(server) == 2


def test_a_live_control_master_is_used_and_left_running(lab, tmp_path, tmp_path_factory):
    server = lab.add(key=False)
    configure(lab, f'ControlPath "{tmp_path_factory.mktemp("c")}/%% %p"')
    ssh = ("ssh", "-F", lab.config, "lab9")
    parts.run("sh", "-c", '"$@" >/dev/null 2>&1', "-", *ssh, "-fNM", "-i", lab.key)
    try:
        assert "ssh, because a ControlMaster is logged in to lab9" in works(lab, tmp_path)
        assert server.listener.connections == 1
    finally:
        parts.run(*ssh, "-O", "exit")  # which fails if it is gone


def test_bind_address_is_followed(lab, tmp_path):
    server = lab.add()
    configure(lab, "BindAddress 127.0.0.7")
    assert "because the ssh config sets BindAddress for lab9" in works(lab, tmp_path)
    assert server.log().count("Accepted publickey for me from 127.0.0.7") == accepted(server) == 2


def test_a_known_hosts_command_decides_on_trust(lab, tmp_path):
    lab.add()
    shutil.move(lab.known_hosts, elsewhere := tmp_path / "elsewhere")
    configure(lab, f"KnownHostsCommand /bin/cat {elsewhere}")
    assert "sets KnownHostsCommand" in works(lab, tmp_path)
    elsewhere.write_text("")
    assert "is not trusted yet" in only_complaint(run_here(lab, "status", "lab9"))


def test_ssh_takes_over_if_no_algorithm_agrees(lab, tmp_path):
    kex = "sntrup761x25519-sha512@openssh.com"
    server = lab.add(sshd=[f"KexAlgorithms {kex}"])
    assert "ssh, because the built-in client has no algorithm in common" in works(lab, tmp_path)
    assert (server.listener.connections, accepted(server)) == (4, 2)
    lab.transport = "builtin"
    assert "offers no algorithm" in only_complaint(run_here(lab, "status", "lab9"))


def test_a_key_that_only_ssh_can_use_is_left_to_it(lab):
    server = lab.add()
    # No FIDO key can be made without the device. This is the head of one, which ssh passes over.
    head = b"openssh-key-v1\0" + 2 * String("none") + String("") + UInt32(1)
    body = base64.encodebytes(head + String(String("sk-ssh-ed25519@openssh.com"))).decode()
    (key := lab.folder / "fido").write_text(f"-----BEGIN OPENSSH PRIVATE KEY-----\n{body}-")
    assert run_here(lab, "status", "lab9", "-i", key).returncode == 0
    assert server.logins("OpenSSH") == 1


def test_ssh_is_no_second_try_after_a_refusal(lab):
    server = add_with_password(lab)
    assert "needs a password" in only_complaint(run_here(lab, "status", "lab9"))
    assert server.listener.connections == 1


@pytest.mark.usefixtures("by_ssh")
def test_a_missing_ssh_is_named(lab, monkeypatch):
    lab.add()
    monkeypatch.setenv("PATH", "/nonexistent")
    assert "needs the ssh program" in only_complaint(run_here(lab, "status", "lab9"))


def test_a_fido_key_that_the_agent_holds_needs_no_ssh(lab, tmp_path, monkeypatch):
    server, device, key = lab.add(key=False), parts.security_key(), lab.folder / "fido"
    parts.run("ssh-keygen", "-qt", "ed25519-sk", "-w", device, "-N", "", "-f", key)
    server.authorize(key)
    configure(lab, f"IdentityFile {key}")
    monkeypatch.setenv("SSH_AUTH_SOCK", socket := str(lab.folder / "agent"))
    with subprocess.Popen(["ssh-agent", "-D", "-a", socket, "-P", device]) as agent:
        try:
            wait_for(lambda: os.path.exists(socket))
            parts.run("ssh-add", "-S", device, key)
            assert "using the built-in SSH client" in works(lab, tmp_path)
        finally:
            agent.terminate()
