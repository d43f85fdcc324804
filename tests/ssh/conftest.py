import subprocess

import pytest

from tests.rig import parts
from tests.rig.lab import wait_for


@pytest.fixture
def agent(tmp_path_factory, monkeypatch):
    parts.openssh()
    socket = tmp_path_factory.mktemp("a") / "s"
    monkeypatch.setenv("SSH_AUTH_SOCK", str(socket))
    with subprocess.Popen(["ssh-agent", "-D", "-a", socket], stdout=subprocess.DEVNULL) as process:
        wait_for(socket.exists)
        yield lambda key: parts.run("ssh-add", key)
        process.terminate()
