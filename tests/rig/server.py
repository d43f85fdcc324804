"""One test server: a real sshd over stand-in GPUs.

As root it gets namespaces, accounts and mounts of its own. Otherwise it is a plain sshd for the
current user. Either way the machine's own accounts, SSH files and MPS daemon are left alone.
"""

import getpass
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path

from gputui.probe import procfs
from tests.rig import cards, parts
from tests.rig.listener import Listener, family, send_signal

UIDS = {"root": 0, "sshd": 990, "me": 4001, "other": 4002}
# All that a server offers besides Python, so the product cannot lean on anything else.
TOOLS = "sh cat chmod env grep head id ls mkdir readlink sed sleep test timeout tr".split()  # noqa: SIM905
SLOW_SFTP = "Subsystem sftp {sftp_server} -d $HOME | slow_pipe"


def make_key(path, kind="ed25519", passphrase=""):
    parts.openssh()
    parts.run("ssh-keygen", "-q", "-t", kind, "-N", passphrase, "-C", "rig", "-f", path)
    return Path(path)


def public_key(path):
    return " ".join(Path(f"{path}.pub").read_text().split()[:2])


class Server:
    def __init__(
        self,
        folder,
        user_key,
        *,
        nvml=True,
        python=True,
        mps=False,
        sshd=(),
        host_keys=("ed25519",),
    ):
        """`python` is True for the tests' own, False for none, or the prefix of another."""
        self.isolated = parts.can_isolate()
        self.folder = folder
        self.user = "me" if self.isolated else getpass.getuser()
        self.home = folder / "home/me"
        self._inside = Path("/run/rig") if self.isolated else folder
        self._shared = {}
        self._processes = []
        self._init = None
        for name in ("bin", "etc", "home/me", "home/other", "pci/devices"):
            (folder / name).mkdir(parents=True)
        self.host_keys = [make_key(folder / f"host_{kind}", kind) for kind in host_keys]
        self.authorize(user_key)
        self.environment = self._furnish(nvml, python, mps)
        self.set_gpus([cards.card()])
        command, environment = self._sshd_command(sshd)
        self._enter = self._boot() if self.isolated else []
        self.listener = Listener([*self._enter, *command], environment)

    @property
    def remote_home(self):
        return "/home/me" if self.isolated else str(self.home)

    def _share(self, name, path):
        if not self.isolated or path == Path("/"):
            return path
        self._shared[name] = path
        return Path("/run/parts", name)

    def _furnish(self, nvml, python, mps):
        programs, libraries = {name: shutil.which(name) for name in TOOLS}, []
        standins = self._share("standins", parts.standins())
        programs["train"] = standins / "sleeper"
        programs["slow_pipe"] = standins / "slow_pipe"
        if nvml:
            libraries.append(standins)
        if python:
            prefix = Path(sys.base_prefix) if python is True else python
            program = f"python3.{sys.version_info.minor}" if python is True else "python3"
            programs["python3"] = self._share("python", prefix) / "bin" / program
            libraries.append(self._share("python", prefix) / "lib")
        if mps:
            parts.isolation()
            nvidia = self._share("nvidia", parts.nvidia_mps())
            (library,) = parts.nvidia_mps().glob("usr/lib/*/nvidia/current")
            libraries.append(nvidia / library.relative_to(parts.nvidia_mps()))
            programs["nvidia-cuda-mps-control"] = nvidia / "usr/bin/nvidia-cuda-mps-control"
            # Without a GPU the real server exits at once.
            real = nvidia / "usr/sbin/nvidia-cuda-mps-server"
            programs["nvidia-cuda-mps-server"] = real if mps == "real server" else programs["train"]
        for name, target in programs.items():
            (self.folder / "bin" / name).symlink_to(target)
        return {
            "PATH": str(self._inside / "bin"),
            "LD_LIBRARY_PATH": ":".join(map(str, libraries)) or "/nonexistent",
            "RIG_STATE": str(self._inside / "state"),
            "HOME": self.remote_home,
        }

    def _sshd_command(self, extra_settings):
        root = parts.openssh()
        seen = self._share("openssh", root)
        self.sftp_server = seen / "usr/lib/openssh/sftp-server"
        settings = [
            *(line.format(sftp_server=self.sftp_server) for line in extra_settings),
            *(f"HostKey {self._inside / key.name}" for key in self.host_keys),
            f"AuthorizedKeysFile {self._inside}/authorized_keys",
            "SetEnv " + " ".join(f"{name}={value}" for name, value in self.environment.items()),
            *("StrictModes no", "UsePAM no", "PermitUserRC no", "LogLevel DEBUG1"),
            *("PasswordAuthentication no", "KbdInteractiveAuthentication no"),
        ]
        if not any(line.startswith(("Subsystem", "#no sftp")) for line in extra_settings):
            settings.append(f"Subsystem sftp internal-sftp -d {self.remote_home}")
        for helper in ("session", "auth"):  # from OpenSSH 9.8 on
            if (root / (path := f"usr/lib/openssh/sshd-{helper}")).exists():
                settings.append(f"Sshd{helper}Path {seen / path}")
        (self.folder / "sshd_config").write_text("\n".join(settings) + "\n")
        (self.folder / "log").touch()
        unpacked = [*root.glob("usr/lib/*-linux-gnu"), *root.glob("lib/*-linux-gnu")]
        libraries = ":".join(str(seen / path.relative_to(root)) for path in unpacked)
        command = [seen / "usr/sbin/sshd", "-i", "-f", self._inside / "sshd_config"]
        return [*command, "-E", self._inside / "log"], {"LD_LIBRARY_PATH": libraries}

    def _boot(self):
        lines = {
            "passwd": "{0}:x:{1}:{1}::/home/{0}:/bin/bash\n",
            "group": "{0}:x:{1}:\n",
            "shadow": "{0}:*:19000::::::\n",
        }
        for name, line in lines.items():
            (self.folder / "etc" / name).write_text("".join(line.format(*u) for u in UIDS.items()))
        self.folder.chmod(0o755)
        for name in ("me", "other"):
            os.chown(self.folder / "home" / name, UIDS[name], UIDS[name])
        shares = [f"{name}={path}" for name, path in self._shared.items()]
        unshare = ["unshare", "-m", "-p", "-n", "-f", "--mount-proc", "--kill-child"]
        self._init = subprocess.Popen(
            [*unshare, "bash", parts.HERE / "boot.sh", self.folder, *shares],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        assert self._init.stdout.readline() == b"ready\n"
        return [shutil.which("nsenter"), "-t", str(family(self._init.pid)[1]), "-m", "-p", "-n"]

    def authorize(self, key):
        with (self.folder / "authorized_keys").open("a") as file:
            file.write(public_key(key) + "\n")

    def set_gpus(self, gpus, **driver):
        (self.folder / "state.new").write_text(cards.state_text(gpus, **driver))
        (self.folder / "state.new").replace(self.folder / "state")
        for index in range(len(gpus)):
            (device := self.folder / "pci/devices" / cards.bus_id(index)).mkdir(exist_ok=True)
            (device / "vendor").write_text("0x10de\n")
            (device / "class").write_text("0x030200\n")

    def install(self, name, script):
        (path := self.folder / "bin" / name).unlink(missing_ok=True)
        path.write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)

    def replay_smi(self, output, status=0):
        (self.folder / "smi").write_text(output)
        self.install("nvidia-smi", f"cat {self._inside}/smi; exit {status}")

    def serve_mps_clients(self, *pids):
        """Served clients need a GPU, so a stand-in answers that one query in the daemon's place."""
        real = (self.folder / "bin/nvidia-cuda-mps-control").readlink()
        answer = "".join(f"echo {pid}; " for pid in pids)
        self.install(
            "nvidia-cuda-mps-control",
            f'[ $# = 0 ] || exec {real} "$@"\n'
            f"input=$(cat); case $input in get_client_list*) {answer};; esac\n"
            f'echo "$input" | {real}',
        )

    def _command(self, script, user):
        if not self.isolated:
            return ["/bin/sh", "-c", script]
        uid = str(UIDS[user])
        return [*self._enter, "-S", uid, "-G", uid, "/bin/sh", "-c", script]

    def run(self, script, user="me"):
        environment = self.environment | {"PATH": f"{self.environment['PATH']}:{os.defpath}"}
        result = subprocess.run(
            self._command(script, user), env=environment, capture_output=True, text=True, timeout=60
        )
        assert result.returncode == 0, result.stderr
        return result.stdout

    def start(self, command, user="me", cwd=None, before=":"):
        """Start a long-lived process, and return its pid as the server sees it."""
        if not self.isolated and procfs.in_container(procfs.Files()):
            parts.give_up("in a container, only root can make a stand-in job pass for a GPU's")
        folder = cwd or (f"/home/{user}" if self.isolated else self.home)
        script = f"cd {shlex.quote(str(folder))}; {before}; echo $$; exec {command}"
        process = subprocess.Popen(
            self._command(script, user), env=self.environment, stdout=subprocess.PIPE
        )
        self._processes.append(process)
        with process.stdout:
            return int(process.stdout.readline())

    def process_names(self):
        """Of everything that runs on an isolated server."""
        table = self.run("cat /proc/[0-9]*/stat 2>/dev/null; true", "root")
        return re.findall(r"\((.*)\) [^Z]", table)

    def log(self):
        return (self.folder / "log").read_text(errors="replace")

    def logins(self, client=""):
        """How many connections, of a client whose name starts so, got in."""
        accepted = len(re.findall("Accepted publickey", log := self.log()))
        others = re.findall(rf"remote software version (?!{client})", log)
        return accepted - len(others)

    def close(self):
        self.listener.stop()
        for process in self._processes:
            send_signal(family(process.pid), signal.SIGKILL)
            process.wait()
        if self._init:
            self._init.communicate(b"\n")
