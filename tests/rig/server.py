"""One test server: a real sshd over stand-in GPUs.

As root it gets namespaces, accounts and mounts of its own. Otherwise it is a plain sshd for the
current user. Either way the machine's own accounts, SSH files and MPS daemon are left alone.
"""

import getpass
import os
import re
import shlex
import shutil
import subprocess
import sys
import time
import uuid
from pathlib import Path

from gputui.probe.environment import has_own_pids
from gputui.probe.files import Files
from tests.rig import gpus as fake_gpus
from tests.rig import parts, sudoers, units
from tests.rig.listener import Listener, family, kill_family

UIDS = {"root": 0, "sshd": 990, "me": 4001, "other": 4002}
STRANGER = 5001  # a uid that is not in /etc/passwd
# All that a server offers besides Python, so the product cannot lean on anything else.
TOOLS = (
    *("sh", "cat", "chmod", "cut", "env", "find", "flock", "grep", "head", "id", "ls", "mkdir"),
    *("readlink", "rm", "sed", "sleep", "sort", "stat", "tail", "tee", "test", "timeout", "tr"),
    *("base64", "dd"),
)
# The real one takes each read of /dev/kmsg for a single line, which a plain file does not give.
_DMESG = """while IFS=, read -r _ _ time rest; do
printf '[%5d.%06d] %s\\n' $((time / 1000000)) $((time % 1000000)) "${{rest#*;}}"
done <{}/kmsg"""
_FOLDERS = (
    *("bin", "driver", "etc", "pci/devices", "usr/bin"),
    *("home/me", "home/other", "home/root"),
)
BOOT_LINE = "6,0,0,-;Linux version 6.1.0\n"


def make_key(path, kind="ed25519", passphrase="", rsa_bits=2048):
    """Writes a key pair. It is quick to make and to unlock, and so only good for tests."""
    parts.openssh()
    effort = ("-a", "1", *(("-b", str(rsa_bits)) if kind == "rsa" else ()))
    parts.run("ssh-keygen", "-q", "-t", kind, *effort, "-N", passphrase, "-C", "rig", "-f", path)
    return Path(path)


def public_key(path):
    return " ".join(Path(f"{path}.pub").read_text().split()[:2])


class Server:
    """One server. `folder` holds its files, and `listener` is its port."""

    def __init__(
        self,
        folder,
        user_key,
        *,
        nvml=True,
        python=True,
        mps=False,
        mps_driver=None,
        cuda=False,
        sudo=None,
        systemd=None,
        sshd=(),
        slow=False,
        host_keys=("ed25519",),
        shell=None,
        gbk=False,
        hung_lookups=False,
        tmux=False,
    ):
        """`python` is True for the tests' own, False for none, or the prefix of another.

        `sudo` is a key of `sudoers.RULES`, or rules; it brings nvidia-smi too.
        `cuda` brings a stand-in libcuda, where `mps` brings the real one.
        `mps_driver` is a key of `parts.MPS_SUITES`, for a test that needs that driver's MPS.
        `systemd` is a key of `units.HOSTS`.
        `slow` holds each connection to about 16 MB/s.
        `shell` is "tcsh" or "fish", to log in with in place of bash.
        `hung_lookups` makes a lookup of anyone who is not in /etc/passwd wait forever.
        """
        self.isolated = parts.can_isolate()
        self.folder = folder
        self.user = "me" if self.isolated else getpass.getuser()
        self.home = folder / "home/me"
        self._inside = Path("/run/rig") if self.isolated else folder
        self._shared = {}
        self._processes = []
        self.twin_listeners = []
        self._init = None
        for name in _FOLDERS:
            (folder / name).mkdir(parents=True)
        self.host_keys = [make_key(folder / f"host_{kind}", kind) for kind in host_keys]
        self.authorize(user_key)
        self.environment = self._install_programs(nvml, python, mps, mps_driver)
        if cuda:
            (folder / "lib").mkdir()
            shutil.copy(parts.standins() / "libcuda.so", folder / "lib/libcuda.so.1")
            self.environment["LD_LIBRARY_PATH"] += f":{self._inside}/lib"
        self._shell = self._login_shell(shell)
        if tmux:
            parts.isolation()  # so that its socket is not the user's own
            (folder / "bin/tmux").symlink_to(self._unpacked("tmux", parts.tmux()) / "usr/bin/tmux")
        if gbk:
            locales = self.share("locales", parts.gbk_locale())
            self.environment |= {"LOCPATH": str(locales), "LC_ALL": "zh_CN.GBK"}
        if hung_lookups:
            self._hang_lookups()
        self.set_gpus([fake_gpus.fake_gpu()])
        (folder / "kmsg").write_text(BOOT_LINE)
        (folder / "boot_id").write_text(f"{uuid.uuid4()}\n")
        if sudo:
            sudoers.install(self, sudo)
        self.units = units.Systemd(self, systemd) if systemd else None
        command, environment = self._sshd_command(sshd)
        self._enter = self._boot() if self.isolated else []
        if self.units:
            self.units.install()
        wire = parts.standins() / "slow_pipe" if slow else None
        self.listener = Listener([*self._enter, *command], environment, wire)

    @property
    def remote_home(self):
        return "/home/me" if self.isolated else str(self.home)

    @property
    def root(self):
        """An isolated server's files as it sees them, its own mounts included."""
        return Path(f"/proc/{family(self._init.pid)[1]}/root")

    def share(self, name, path):
        """Makes a folder of this machine visible to the server, and returns its path there."""
        if not self.isolated or path == Path("/"):
            return path
        self._shared[name] = path
        return Path("/run/parts", name)

    def _install_programs(self, nvml, python, mps, mps_driver):
        programs, libraries = {name: shutil.which(name) for name in TOOLS}, []
        standins = self.share("standins", parts.standins())
        programs["train"] = standins / "sleeper"
        if nvml:
            libraries.append(standins)
        if python:
            prefix = Path(sys.base_prefix) if python is True else python
            program = f"python3.{sys.version_info.minor}" if python is True else "python3"
            programs["python3"] = self.share("python", prefix) / "bin" / program
            libraries.append(self.share("python", prefix) / "lib")
        if mps:
            nvidia = self.share("nvidia", unpacked := parts.nvidia_mps(mps_driver))
            (library,) = unpacked.glob("usr/lib/*/nvidia/current")
            libraries.append(nvidia / library.relative_to(unpacked))
            programs["nvidia-cuda-mps-control"] = nvidia / "usr/bin/nvidia-cuda-mps-control"
            # Without a GPU the real server exits at once.
            real = nvidia / "usr/sbin/nvidia-cuda-mps-server"
            programs["nvidia-cuda-mps-server"] = real if mps == "real server" else programs["train"]
        for name, target in programs.items():
            (self.folder / "bin" / name).symlink_to(target)
            if name.startswith("nvidia"):
                self.offer_to_root(name)
        self.install("dmesg", _DMESG.format(self._inside))
        self.offer_to_root("dmesg")
        self.offer_to_root("journalctl")
        self.install("journalctl", "echo '-- No entries --'")
        return {
            "PATH": str(self._inside / "bin"),
            "LD_LIBRARY_PATH": ":".join(map(str, libraries)) or "/nonexistent",
            "RIG_STATE": str(self._inside / "state"),
            "HOME": self.remote_home,
        }

    def _login_shell(self, name):
        if not name:
            return "/bin/bash"
        parts.isolation()
        root, seen = parts.shells(), self._unpacked("shells", parts.shells())
        return seen / next(root.glob(f"**/bin/{name}")).relative_to(root)

    def _unpacked(self, name, root):
        """Shares unpacked packages and their libraries, and returns their path on the server."""
        seen = self.share(name, root)
        for folder in root.glob("**/lib/*-linux-gnu"):
            self.environment["LD_LIBRARY_PATH"] += f":{seen / folder.relative_to(root)}"
        return seen

    def _hang_lookups(self):
        parts.isolation()
        (self.folder / "nss").mkdir()
        shutil.copy(parts.standins() / "libnss_hung.so.2", self.folder / "nss")
        self.environment["LD_LIBRARY_PATH"] += f":{self._inside}/nss"
        (self.folder / "etc/nsswitch.conf").write_text("passwd: files hung\ngroup: files hung\n")

    def hang(self, folder):
        """Mounts a FUSE file system that never answers. Returns a function that unmounts it."""
        mount = "mount -i -n -t fuse.sshfs -o fd=3,rootmode=40000,user_id=0,group_id=0,allow_other"
        folder = shlex.quote(folder)
        script = f"mkdir -p {folder}; exec 3<>/dev/fuse; /bin/{mount} nas: {folder}"
        daemon = self.start("train", "root", "/", before=script)
        if "fuse.sshfs" not in self.run("cat /proc/mounts"):
            parts.give_up("no FUSE")
        return lambda: self.run(f"umount -c -i -l -n {folder}; kill {daemon}", "root")

    def show_own_pid_namespace(self):
        """Stops passing for the machine itself, as a container with no other sign would."""
        self.run("rm /etc/ld.so.preload", "root")

    def offer_to_root(self, name):
        """Puts a program in /usr/bin too, where sudo finds it."""
        (self.folder / "usr/bin" / name).symlink_to(self._inside / "bin" / name)

    def _sshd_command(self, extra_settings):
        root = parts.openssh()
        seen = self.share("openssh", root)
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
            "passwd": "{0}:x:{1}:{1}::/home/{0}:" + f"{self._shell}\n",
            "group": "{0}:x:{1}:\n",
            "shadow": "{0}:" + sudoers.PASSWORD_HASH + ":19000::::::\n",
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

    def set_figures(self, gpus, **driver):
        """Changes what the stand-in GPUs report, and keeps the record of calls and changes."""
        (self.folder / "state.new").write_text(fake_gpus.state_text(gpus, **driver))
        (self.folder / "state.new").replace(self.folder / "state")

    def set_gpus(self, gpus, **driver):
        """Replaces the stand-in GPUs, and forgets earlier calls and changes."""
        self.set_figures(gpus, **driver)
        for name in ("state.changes", "state.handle", "calls"):
            (self.folder / name).write_text("")
            (self.folder / name).chmod(0o666)
        for index in range(len(gpus)):
            self.add_pci_device(fake_gpus.bus_id(index))

    def add_pci_device(self, bus_id, vendor="0x10de", kind="0x030200", driver="nvidia"):
        (device := self.folder / "pci/devices" / bus_id).mkdir(exist_ok=True)
        (device / "vendor").write_text(f"{vendor}\n")
        (device / "class").write_text(f"{kind}\n")
        (device / "driver").unlink(missing_ok=True)
        if driver:
            (device / "driver").symlink_to(f"../../drivers/{driver}")

    def log_in_kernel(self, *messages):
        """Adds messages to the kernel log, with the present time."""
        with (self.folder / "kmsg").open("a") as log:
            for message in messages:
                log.write(f"4,1,{int(time.clock_gettime(time.CLOCK_BOOTTIME) * 1e6)},-;{message}\n")

    def close_kernel_log(self):
        """Leaves the kernel log to root, as Ubuntu does."""
        (self.folder / "kmsg").chmod(0o600)

    def calls(self):
        """The calls that changed something in the stand-ins since the GPUs were last set."""
        return (self.folder / "calls").read_text().splitlines()

    def is_alive(self, pid):
        return bool(re.search(r"\) [^Z]", self.run(f"cat /proc/{pid}/stat 2>&1; true", "root")))

    def install(self, name, script):
        (path := self.folder / "bin" / name).unlink(missing_ok=True)
        path.write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)

    def replay_smi(self, output, status=0):
        """Installs an nvidia-smi that prints this output."""
        (self.folder / "smi").write_text(output)
        if bus_ids := re.findall(r'<gpu id="0*([^"]*)"', output):
            shutil.rmtree(self.folder / "pci/devices" / fake_gpus.bus_id(0), ignore_errors=True)
            for bus_id in bus_ids:
                self.add_pci_device(f"0000{bus_id}"[-12:].lower())
        self.install("nvidia-smi", f"cat {self._inside}/smi; exit {status}")

    def serve_mps_clients(self, *pids):
        """A ready server needs a GPU, so a stand-in answers for it in the daemon's place."""
        (self.folder / "clients").write_text("".join(f"{pid}\n" for pid in pids))
        if (control := self.folder / "bin/nvidia-cuda-mps-control").is_symlink():
            script = (parts.HERE / "mps_standin.sh").read_text()
            self.install(control.name, f"real={control.readlink()}\n{script}")

    def _command(self, script, user):
        if not self.isolated:
            return ["/bin/sh", "-c", script]
        uid = str(UIDS.get(user, user))
        return [*self._enter, "-S", uid, "-G", uid, "/bin/sh", "-c", script]

    def run(self, script, user="me", timeout=60):
        path = f"{self.environment['PATH']}:{os.defpath}"
        environment = self.environment | {"PATH": path, "LC_ALL": "C"}
        result = subprocess.run(
            self._command(script, user),
            env=environment,
            capture_output=True,
            text=True,
            timeout=timeout,
        )
        assert result.returncode == 0, result.stderr
        return result.stdout

    def start(self, command, user="me", cwd=None, before=":"):
        """Start a long-lived process, and return its pid as the server sees it."""
        if not self.isolated and has_own_pids(Files()):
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
        """The names of all processes on an isolated server."""
        table = self.run("cat /proc/[0-9]*/stat 2>/dev/null; true", "root")
        return re.findall(r"\((.*)\) [^Z]", table)

    def log(self):
        return (self.folder / "log").read_text(errors="replace")

    def logins(self, client=""):
        """How many logins by key succeeded, from clients whose name starts with `client`."""
        accepted = len(re.findall("Accepted publickey", log := self.log()))
        others = re.findall(rf"remote software version (?!{client})", log)
        return accepted - len(others)

    def close(self):
        for listener in (self.listener, *self.twin_listeners):
            listener.stop()
        for process in self._processes:
            kill_family(process)
        if self._init:
            self._init.communicate(b"\n")
