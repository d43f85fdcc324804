"""Fixtures for the unit tests and the system tests of logins."""

import os
import shutil
import subprocess

import pytest

from tests.rig import parts
from tests.rig.lab import wait_for
from tests.rig.server import make_key


@pytest.fixture(scope="session")
def rsa_key(tmp_path_factory):
    """A key of 3072 bits. It is shared, because making one takes up to a second."""
    return make_key(tmp_path_factory.mktemp("rsa") / "key", "rsa", rsa_bits=3072)


@pytest.fixture(params=["ssh -G", "our parser"])
def either_parser(request, monkeypatch):
    """Runs a test twice: with the ssh program, and with none on the PATH."""
    parts.openssh()
    if request.param == "our parser":
        which = shutil.which
        monkeypatch.setattr(shutil, "which", lambda name: None if name == "ssh" else which(name))


@pytest.fixture
def newest_ssh(tmp_path_factory, monkeypatch):
    """Puts the client programs of the latest OpenSSH first on the PATH. Name it before `agent`."""
    folder = tmp_path_factory.mktemp("bin")
    for name in ("ssh", "ssh-add", "ssh-agent", "ssh-keygen"):
        (folder / name).symlink_to(parts.newest_ssh().with_name(name))
    monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)


@pytest.fixture
def agent(tmp_path_factory, monkeypatch):
    """Starts an ssh-agent, and gives a function that adds a key to it."""
    parts.openssh()
    socket = tmp_path_factory.mktemp("a") / "s"
    monkeypatch.setenv("SSH_AUTH_SOCK", str(socket))
    with subprocess.Popen(["ssh-agent", "-D", "-a", socket], stdout=subprocess.DEVNULL) as process:
        wait_for(socket.exists)
        yield lambda *arguments: parts.run("ssh-add", *arguments)
        process.terminate()
