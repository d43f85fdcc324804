"""Servers that need more than a key, servers behind jump hosts, and a user who answers prompts."""

import asyncio
import ctypes
import os
import re
import shutil
import socket
import struct
from concurrent.futures import ThreadPoolExecutor

from gputui.ssh.auth.prompter import Prompter
from gputui.ssh.command import Secret
from tests.rig import parts
from tests.rig.server import UIDS
from tests.rig.sudoers import PASSWORD

CODES = ("11112222", "33334444", "55556666")  # each works once
_PAM = {
    "password": "auth required pam_unix.so nodelay",
    "code": "auth required /run/rig/codes.so",
}
_SET_INTERFACE_FLAGS, _UP = 0x8914, 0x41


def add_with_password(lab, name="lab9", sshd=(), key=False, **options):
    parts.isolation()
    return lab.add(name, key=key, sshd=["PasswordAuthentication yes", *sshd], **options)


def add_with_pam(lab, asks, name="lab9", sshd=(), key=False, **options):
    """Adds a server whose PAM asks for each of `asks` in order: "password" or "code"."""
    parts.isolation()
    settings = ["UsePAM yes", "KbdInteractiveAuthentication yes", *sshd]
    server = lab.add(name, key=key, sshd=settings, **options)
    if "code" in asks:
        shutil.copy(parts.one_time_codes(), server.folder / "codes.so")
        secrets = server.home / ".google_authenticator"
        secrets.write_text("\n".join(("ABCDEFGHIJKLMNOP", '" TOTP_AUTH', *CODES, "")))
        secrets.chmod(0o600)
        os.chown(secrets, UIDS["me"], UIDS["me"])
    set_pam(server, *map(_PAM.get, asks))
    return server


def set_pam(server, *rules):
    """Replaces sshd's PAM rules. A stage that has none lets everyone pass."""
    stages = {"auth", "account", "session"} - {rule.split()[0] for rule in rules}
    rules = [*rules, *(f"{stage} required pam_permit.so" for stage in stages)]
    (server.root / "etc/pam.d").mkdir(exist_ok=True)
    (server.root / "etc/pam.d/sshd").write_text("\n".join(rules) + "\n")


def put_behind(gate, server):
    """Moves the server's port into the network of the jump host `gate`."""
    listen_in(gate, server.listener)


def listen_in(gate, listener):
    """Moves a listener into the network of the server `gate`."""
    import fcntl

    def listen_there():
        with open(gate.root.parent / "ns/net") as network:
            assert ctypes.CDLL(None).setns(network.fileno(), 0) == 0  # for this thread alone
        with socket.socket() as any_socket:
            fcntl.ioctl(any_socket, _SET_INTERFACE_FLAGS, struct.pack("16sH14x", b"lo", _UP))
        listener.start()

    listener.stop()
    with ThreadPoolExecutor(1) as thread:
        thread.submit(listen_there).result()


def certify_host(server, authority, *options):
    """Gives the server a host certificate for 127.0.0.1, and returns the certificate's path."""
    key, settings = server.host_keys[0], server.folder / "sshd_config"
    signing = ("-s", authority, "-h", "-I", "the-host", "-n", "127.0.0.1", *options)
    parts.run("ssh-keygen", "-q", *signing, f"{key}.pub")
    as_it_sees_it = re.search(r"^HostKey (.*)", settings.read_text(), re.M)[1]
    settings.write_text(f"HostCertificate {as_it_sees_it}-cert.pub\n{settings.read_text()}")
    return key.with_name(f"{key.name}-cert.pub")


def write_krl(path, specification, *options):
    """Writes a binary key revocation list, from a specification for `ssh-keygen -k`."""
    path.with_name("specification").write_text(specification + "\n")
    parts.run("ssh-keygen", "-k", "-f", path, *options, path.with_name("specification"))


def configure(lab, text):
    """Puts these lines first in the ssh config, so that they win."""
    lab.config.write_text(f"{text}\nHost *\n{lab.config.read_text()}")


def failures(server):
    """The number of failed logins in the server's log, as fail2ban would count them."""
    pattern = r"^(?:error: )?(?:Failed (?!publickey|none)|maximum authentication attempts)"
    return len(re.findall(pattern, server.log(), re.M))


def accepted(server):
    """The number of successful logins in the server's log, by any method."""
    return len(re.findall(r"^Accepted \S+ for ", server.log(), re.M))


class User(Prompter):
    """Gives these answers in order, whenever `present` is set. An answer of None cancels."""

    can_ask = True

    def __init__(self, *answers):
        super().__init__()
        self.answers = list(answers or [PASSWORD])
        self.questions = []
        self.present = asyncio.Event()
        self.present.set()

    async def answer(self, question):
        self.questions.append(question)
        await self.present.wait()
        answer = self.answers.pop(0)
        return None if answer is None else [Secret(answer)]
