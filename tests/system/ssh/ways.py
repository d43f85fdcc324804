"""The ways of logging in. Each prepares servers and the ssh config."""

import os
import sys
from typing import NamedTuple

from tests.rig import parts
from tests.rig.logins import (
    add_with_pam,
    add_with_password,
    configure,
    put_behind,
    set_pam,
)
from tests.rig.server import make_key, public_key

PASSPHRASE = "芝麻 open"
RELAY = """import os, socket, sys, threading
link = socket.create_connection((sys.argv[1], int(sys.argv[2])))
def up():
    while data := os.read(0, 65536):
        link.sendall(data)
threading.Thread(target=up, daemon=True).start()
while data := link.recv(65536):
    sys.stdout.buffer.write(data), sys.stdout.buffer.flush()
"""


class Expected(NamedTuple):
    """The prompts that a login shows, and whether a worker can repeat it."""

    prompts: tuple[str, ...] = ()
    has_workers: bool = True


def key_with_passphrase(lab, agent):
    lab.add(key=False).authorize(make_key(lab.folder / "locked", "rsa", PASSPHRASE))
    make_key(lab.folder / "unwanted", passphrase=PASSPHRASE)
    configure(lab, f"IdentityFile {lab.folder}/unwanted\nIdentityFile {lab.folder}/locked")
    return Expected(("Passphrase",))


def old_key_with_passphrase(lab, agent):
    key = make_key(lab.folder / "old", "ecdsa")
    lab.add(key=False).authorize(key)
    parts.run("ssh-keygen", "-p", "-m", "PEM", "-N", PASSPHRASE, "-f", key)
    os.remove(f"{key}.pub")
    configure(lab, f"IdentityFile {key}")
    return Expected(("Passphrase",))


def certified(lab, kind):
    server, authority = lab.add(key=False), make_key(lab.folder / "authority")
    (server.folder / "authorized_keys").write_text(f"cert-authority {public_key(authority)}\n")
    key = make_key(lab.folder / "mine", kind)
    parts.run("ssh-keygen", "-q", "-s", authority, "-I", "me", "-n", server.user, f"{key}.pub")
    return key


def certificate_file(lab, agent):
    key = certified(lab, "rsa")
    os.rename(f"{key}-cert.pub", lab.folder / "elsewhere")
    configure(lab, f"IdentityFile {key}\nCertificateFile {lab.folder}/elsewhere")
    return Expected()


def certificate_in_the_agent(lab, agent):
    agent(key := certified(lab, "rsa"))
    for path in (key, f"{key}-cert.pub"):
        os.remove(path)
    configure(lab, f"IdentityFile {key}")
    return Expected()


def certificate_beside_a_key_in_the_agent(lab, agent):
    key = certified(lab, "ed25519")
    os.rename(f"{key}-cert.pub", aside := lab.folder / "aside")
    agent(key)
    os.rename(aside, f"{key}-cert.pub")
    os.remove(key)
    configure(lab, f"IdentityFile {key}")
    return Expected()


def password(lab, agent):
    add_with_password(lab)
    configure(lab, f"IdentityFile {make_key(lab.folder / 'unknown')}")
    return Expected(("Password",))


def password_through_pam(lab, agent):
    add_with_pam(lab, ["password"])
    return Expected(("Password",))


def key_and_password(lab, agent):
    add_with_password(lab, sshd=["AuthenticationMethods publickey,password"], key=True)
    return Expected(("Password",))


def password_and_code(lab, agent):
    add_with_pam(lab, ["password", "code"])
    return Expected(("Password", "Verification code"), has_workers=False)


def key_and_code(lab, agent):
    both = ["AuthenticationMethods publickey,keyboard-interactive"]
    add_with_pam(lab, ["code"], sshd=both, key=True)
    return Expected(("Verification code",), has_workers=False)


def passwords_at_a_jump_host_too(lab, agent):
    put_behind(add_with_password(lab, "gate"), add_with_password(lab))
    configure(lab, "Host lab9\nProxyJump gate")
    return Expected(("Password", "Password"))


def code_at_a_jump_host_named_by_ssh_w(lab, agent):
    put_behind(add_with_pam(lab, ["code"], "gate"), lab.add())
    configure(lab, f"Host lab9\nProxyCommand ssh -q -F {lab.config} -W %h:%p gate")
    return Expected(("Verification code",), has_workers=False)


def proxy_command(lab, agent):
    lab.add()
    (lab.folder / "relay.py").write_text(RELAY)
    configure(lab, f"ProxyCommand {sys.executable} {lab.folder}/relay.py 127.0.0.1 %p")
    configure(lab, f"HostName 127.0.0.2\nHostKeyAlias {lab.known_hosts.read_text().split()[0]}")
    return Expected()


def no_method_at_all(lab, agent):
    server = add_with_password(lab, sshd=["PermitEmptyPasswords yes"])
    (server.root / "etc/shadow").write_text("me::19000::::::\n")
    return Expected()


def password_after_a_message_in_gbk(lab, agent):
    server = add_with_pam(lab, [])
    (server.folder / "notice").write_bytes("欢迎\n".encode("gbk"))
    set_pam(server, "auth optional pam_echo.so file=/run/rig/notice", "auth required pam_unix.so")
    return Expected(("Password",))


WAYS = [
    *(key_with_passphrase, old_key_with_passphrase, certificate_file, certificate_in_the_agent),
    certificate_beside_a_key_in_the_agent,
    *(password, password_through_pam, key_and_password, password_and_code, key_and_code),
    *(passwords_at_a_jump_host_too, code_at_a_jump_host_named_by_ssh_w, proxy_command),
    *(no_method_at_all, password_after_a_message_in_gbk),
]
