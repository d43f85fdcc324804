"""Test servers, and a client's ssh set-up that knows them."""

import asyncio
import hashlib
import json
import os
import subprocess
import sys
import time
from pathlib import Path

from gputui.actions.read_only import ReadOnly
from gputui.monitor.fleet import Fleet, Host
from gputui.monitor.sources.live import LiveSource
from gputui.session.session import Session
from gputui.ssh.auth.prompter import Prompter
from gputui.ssh.config.target import SshOptions, parse_target
from gputui.ssh.connection import SshLink
from gputui.storage.store import Store
from tests.rig.server import Server, make_key, public_key

ROOT = Path(__file__).parent.parent.parent
CUDA_JOB = """python3 -c 'import ctypes; print(ctypes.CDLL("libcuda.so.1").cuInit(0))'"""
UNSHARED = "ssh without a master"  # as on Windows
GPUTUI = (sys.executable, "-m", "gputui")
_WITHOUT_A_MASTER = """from gputui.cli.main import main
from gputui.ssh.system import login
login.CAN_SHARE = False
raise SystemExit(main())"""


def gputui(*arguments, env=None, **options):
    return subprocess.run(
        [*GPUTUI, *map(str, arguments)],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        env=os.environ | {"PYTHONPATH": str(ROOT), "PYTHONUTF8": "1"} | (env or {}),
        timeout=100,
        start_new_session=True,  # or a login could ask on the terminal that runs the tests
        **options,
    )


def only_complaint(result, status=1):
    """The single line that a failed command must leave on stderr."""
    assert result.returncode == status, result.stderr
    (line,) = result.stderr.splitlines()
    assert line.startswith("gputui: ")
    return line


def digest(data):
    """Compare large files by this: pytest would take minutes to show how two of them differ."""
    return hashlib.sha256(data).hexdigest()


def wait_for(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return value


async def until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        await asyncio.sleep(0.02)
    return value


class Checkup:
    def __init__(self, host, exit_status):
        self.host = host
        self.exit_status = exit_status
        self.ids = sorted(finding["id"] for finding in host["findings"])
        self.not_checked = {check["id"]: check["reason"] for check in host["not_checked"]}

    def __getitem__(self, wanted):
        (finding,) = (finding for finding in self.host["findings"] if finding["id"] == wanted)
        return finding | {"evidence": "\n".join(finding["evidence"])}

    def passes(self, *ids):
        """Those checks ran, and found nothing."""
        assert not {*ids} & {*self.ids, *self.not_checked}, (self.ids, self.not_checked)
        return True


class Lab:
    def __init__(self, folder):
        self.folder = folder
        self.servers = {}
        self.transport = "auto"
        self.program = GPUTUI
        self.key = make_key(folder / "id")
        self.config = folder / "ssh_config"
        self.known_hosts = folder / "known_hosts"
        self.config.write_text(
            f"UserKnownHostsFile {self.known_hosts}\nGlobalKnownHostsFile none\n"
        )
        self.known_hosts.touch()

    def add(self, name="lab9", *, known=True, key=True, kind=Server, **options):
        server = self.servers[name] = kind(self.folder / name, self.key, **options)
        port = server.listener.port
        with self.config.open("a") as file:
            file.write(f"Host {name}\n HostName 127.0.0.1\n Port {port}\n User {server.user}\n")
            file.write(f" IdentityFile {self.key}\n" if key else "")
        if known:
            with self.known_hosts.open("a") as file:
                file.write(f"[127.0.0.1]:{port} {public_key(server.host_keys[0])}\n")
        return server

    def add_managed(self, name="lab9", **options):
        """A host where everything can be checked and changed, and nothing is wrong."""
        return self.add(name, **{"sudo": "passwordless", "systemd": "enabled", **options})

    def use(self, transport, monkeypatch):
        """Chooses a value of --transport, or UNSHARED, which holds here and in `program`."""
        monkeypatch.setattr("gputui.ssh.system.login.CAN_SHARE", transport != UNSHARED)
        self.transport = "ssh" if transport == UNSHARED else transport
        if transport == UNSHARED:
            self.program = (sys.executable, "-P", "-c", _WITHOUT_A_MASTER)

    @property
    def flags(self):
        return ["-F", self.config, *["--transport", self.transport] * (self.transport != "auto")]

    def gputui(self, *arguments, **options):
        return gputui(*arguments, *self.flags, **options)

    def link(self, name="lab9", prompter=None):
        options = SshOptions(str(self.config), transport=self.transport)
        return SshLink.to(name, parse_target(name), options, prompter or Prompter())

    def fleet(self, prompter=None):
        links = {name: self.link(name, prompter) for name in self.servers}
        return Fleet(Host(name, LiveSource(link), link) for name, link in links.items())

    def session(self, prompter=None, **read_only):
        fleet, ssh = self.fleet(prompter), SshOptions(str(self.config))
        return Session(fleet, Store.of_this_user(), ReadOnly(**read_only), ssh=ssh)

    def doctor(self, *options, host="lab9"):
        """The host's part of `doctor --json`, and the exit status."""
        result = self.gputui("doctor", host, "--json", *options)
        assert "Traceback" not in result.stderr, result.stderr
        return Checkup(json.loads(result.stdout)["hosts"][0], result.returncode)

    def change(self, *arguments):
        """A command that must succeed."""
        result = self.gputui(*arguments, "--yes")
        assert result.returncode == 0, result.stderr
        return result

    def refusal(self, *arguments):
        """What a command that must fail says from its complaint on."""
        result = self.gputui(*arguments, "--yes")
        assert (result.returncode, "Traceback" in result.stderr) == (1, False), result.stderr
        return result.stderr[result.stderr.index("gputui: ") :]

    def close(self):
        for server in self.servers.values():
            server.close()
