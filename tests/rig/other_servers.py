"""Test servers other than OpenSSH with its defaults. Each is a `kind` for `Lab.add`."""

import os
import shlex
import socket
import subprocess

from tests.rig import parts
from tests.rig.listener import kill_family
from tests.rig.server import UIDS, Server


def _library_path(root, seen):
    """For a program unpacked in `root`, which its server sees as `seen`."""
    folders = [*root.glob("usr/lib/*-linux-gnu"), *root.glob("lib/*-linux-gnu")]
    return ":".join(str(seen / folder.relative_to(root)) for folder in folders)


class NoShell(Server):
    """OpenSSH, for an account that gets SFTP whatever it asks for."""

    def _sshd_command(self, extra_settings):
        forced = f"ForceCommand internal-sftp -d {self.remote_home}"
        return super()._sshd_command([forced, *extra_settings])


class Chroot(Server):
    """OpenSSH, for an account that is confined to /home and so knows its home as /me."""

    def _sshd_command(self, extra_settings):
        parts.isolation()
        confined = ["ChrootDirectory /home", "ForceCommand internal-sftp -d /me"]
        return super()._sshd_command([*confined, *extra_settings])


class NewestOpenSsh(Server):
    """The sshd of the latest OpenSSH release, which is newer than the machine's."""

    def _sshd_command(self, extra_settings):
        parts.isolation()
        seen = self.share("newest", parts.newest_ssh().parents[1])
        helpers = [f"Sshd{name}Path {seen}/libexec/sshd-{name}" for name in ("session", "auth")]
        (_, *arguments), _ = super()._sshd_command([*helpers, *extra_settings])
        return [seen / "bin/sshd", *arguments], {}

    def _boot(self):
        self._enter = super()._boot()
        self.run("mount -n -t tmpfs -o mode=755 none /var; mkdir /var/empty", "root")  # its chroot
        return self._enter


class Dropbear(Server):
    """It has no SFTP of its own, and runs OpenSSH's sftp-server. The home has a `.ssh` folder."""

    def _login_shell(self, name):
        # Dropbear has no SetEnv, and its own PATH would offer the machine's programs.
        parts.isolation()
        variables = shlex.join(f"{key}={value}" for key, value in self.environment.items())
        self.install("login-shell", f'export {variables}\nexec /bin/bash "$@"')
        shell = self._inside / "bin/login-shell"
        (self.folder / "etc/shells").write_text(f"{shell}\n")
        return shell

    def _sshd_command(self, extra_settings):
        root, key = parts.dropbear(), self.folder / "host_dropbear"
        convert = (root / "usr/bin/dropbearconvert", "openssh", "dropbear", self.host_keys[0], key)
        parts.run("env", f"LD_LIBRARY_PATH={_library_path(root, root)}", *convert)
        (self.home / ".ssh").mkdir(mode=0o755)
        (self.home / ".ssh/authorized_keys").write_text(
            (self.folder / "authorized_keys").read_text()
        )
        self.sftp_server = self.share("openssh", parts.openssh()) / "usr/lib/openssh/sftp-server"
        (self.folder / "usr/lib").mkdir(exist_ok=True)
        (self.folder / "usr/lib/sftp-server").symlink_to(self.sftp_server)
        seen = self.share("dropbear", root)
        command = [seen / "usr/sbin/dropbear", "-i", "-s", "-r", self._inside / key.name]
        return command, {"LD_LIBRARY_PATH": _library_path(root, seen)}


class Proftpd(Server):
    """ProFTPD with mod_sftp. It offers no shell."""

    def __init__(self, folder, user_key, *, allow_overwrite=False, **options):
        """Without `allow_overwrite`, which is its default, no existing file opens for writing."""
        parts.isolation()
        self._allow_overwrite = allow_overwrite
        super().__init__(folder, user_key, **options)

    def authorize(self, key):
        with (self.folder / "authorized_keys").open("a") as file:
            file.write(parts.run("ssh-keygen", "-e", "-f", f"{key}.pub"))  # as in RFC 4716

    def _sshd_command(self, extra_settings):
        root, seen = parts.proftpd(), self.share("proftpd", parts.proftpd())
        settings = [
            f"ModulePath {seen}/usr/lib/proftpd",
            "LoadModule mod_sftp.c",
            *("ServerType inetd", "DefaultServer on", "DefaultAddress 127.0.0.1"),
            *("UseIPv6 off", "UseReverseDNS off", "AuthOrder mod_auth_unix.c"),
            *("RequireValidShell off", "WtmpLog off", "ScoreboardFile off", "DelayTable none"),
            *("User sshd", "Group sshd", "Umask 022", "SFTPEngine on"),
            f"SystemLog {self._inside}/log",
            f"SFTPLog {self._inside}/log",
            *(f"SFTPHostKey {self._inside / key.name}" for key in self.host_keys),
            f"SFTPDHParamFile {seen}/etc/proftpd/dhparams.pem",
            f"SFTPAuthorizedUserKeys file:{self._inside}/authorized_keys",
            "SFTPAuthMethods publickey",
            *(["AllowOverwrite on"] if self._allow_overwrite else []),
            *extra_settings,
        ]
        (self.folder / "proftpd.conf").write_text("\n".join(settings) + "\n")
        (self.folder / "log").touch()
        command = [seen / "usr/sbin/proftpd", "-c", self._inside / "proftpd.conf"]
        return command, {"LD_LIBRARY_PATH": _library_path(root, seen)}


class SocketActivated:
    """In place of a `Listener`: one daemon that is handed a loopback socket, as by systemd."""

    HAND_OVER = ("/bin/sh", "-c", 'LISTEN_FDS=1 LISTEN_PID=$$ exec "$@" 3<&0 </dev/null', "sh")

    def __init__(self, enter, command, environment):
        with socket.create_server(("127.0.0.1", 0)) as listening:
            self.port = listening.getsockname()[1]
            self._daemon = subprocess.Popen(
                [*enter, *self.HAND_OVER, *command], stdin=listening, env=environment
            )

    def stop(self):
        kill_family(self._daemon)


class Rclone(Server):
    """`rclone serve sftp` with its defaults. It serves the home as `/`, and offers no shell.

    It remembers a folder's listing for five minutes, so make its files before the first connection.
    """

    def __init__(self, folder, user_key, *, flags=(), **options):
        self._flags = flags
        super().__init__(folder, user_key, **options)
        self.listener.stop()
        enter, uid = self._enter, UIDS["me"]
        if self.isolated:
            enter = [*enter, "-S", str(uid), "-G", str(uid)]
            for path in (*self.host_keys, folder / "log"):
                os.chown(path, uid, uid)
        self.listener = SocketActivated(enter, *self._sshd_command(()))

    def _sshd_command(self, extra_settings):
        (self.folder / "log").touch()
        command = [
            *(self.share("rclone", parts.rclone()) / "bin/rclone", "serve", "sftp"),
            *(self.remote_home, "--config", "/dev/null", "--log-file", self._inside / "log"),
            *("--authorized-keys", self._inside / "authorized_keys"),
            *(f"--key={self._inside / key.name}" for key in self.host_keys),
            *self._flags,
        ]
        return command, {"HOME": self.remote_home}
