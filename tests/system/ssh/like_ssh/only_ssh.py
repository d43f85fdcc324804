"""What only the user's own ssh can do."""

import subprocess

from tests.rig import kerberos, parts
from tests.rig.logins import CODES, add_with_pam, add_with_password, configure, put_behind
from tests.rig.server import make_key
from tests.system.ssh.like_ssh.clients import PIN, Case
from tests.system.ssh.ways import RELAY

_BY_SSH = ("/ssh, because",)


def kerberos_ticket(isolated_lab, request):
    lab = isolated_lab
    methods = ["GSSAPIAuthentication yes", "GSSAPIStrictAcceptorCheck no"]
    realm = kerberos.realm(lab.add(key=False, sshd=methods), lab.folder)
    environment = realm.__enter__()
    request.addfinalizer(lambda: realm.__exit__(None, None, None))
    configure(lab, "GSSAPIAuthentication yes")
    return Case(environment=environment, copy_says=_BY_SSH)


def control_master_after_two_factors(lab, request, tmp_path_factory):
    both = ["AuthenticationMethods publickey,keyboard-interactive"]
    add_with_pam(lab, ["code"], sshd=both, key=True)
    configure(lab, f"ControlPath {tmp_path_factory.mktemp('c')}/m")
    ssh = ["ssh", "-F", lab.config, "lab9"]
    typing = [parts.sshpass(), "-P", "code", "-p", CODES[0]]
    null = subprocess.DEVNULL
    subprocess.run(
        [*typing, *ssh, "-MoControlPersist=60", ":"], stdout=null, stderr=null, check=True
    )
    request.addfinalizer(lambda: parts.run(*ssh, "-O", "exit"))
    return Case(copy_says=("a ControlMaster is logged in",))


def key_on_a_token(lab, monkeypatch):
    root, key = parts.softhsm(), make_key(lab.folder / "on-token", "ecdsa")
    lab.add(key=False).authorize(key)
    (lab.folder / "tokens").mkdir()
    (lab.folder / "softhsm.conf").write_text(f"directories.tokendir = {lab.folder}/tokens\n")
    monkeypatch.setenv("SOFTHSM2_CONF", str(lab.folder / "softhsm.conf"))
    module = next(root.glob("usr/lib/*-linux-gnu/softhsm/libsofthsm2.so"))
    util = root / "usr/bin/softhsm2-util", "--module", module, "--pin", PIN, "--label", "lab"
    parts.run(*util, "--init-token", "--free", "--so-pin", PIN)
    parts.run("ssh-keygen", "-p", "-m", "PKCS8", "-N", "", "-f", key)
    parts.run(*util, "--import", key, "--token", "lab", "--id", "01")
    configure(lab, f"PKCS11Provider {module}")
    return Case(copy_says=_BY_SSH)


def fido_key_with_no_agent(lab):
    device, key = parts.security_key(), lab.folder / "fido"
    parts.run("ssh-keygen", "-q", "-t", "ed25519-sk", "-w", device, "-N", "", "-f", key)
    lab.add(key=False).authorize(key)
    configure(lab, f"IdentityFile {key}\nSecurityKeyProvider {device}")
    return Case(copy_says=_BY_SSH)


def known_hosts_command(lab):
    lab.add()
    configure(lab, f"UserKnownHostsFile none\nKnownHostsCommand /bin/cat {lab.known_hosts}")
    configure(lab, "StrictHostKeyChecking yes")
    return Case(copy_says=_BY_SSH)


def known_hosts_command_that_revokes(lab):
    lab.add()
    (revoked := lab.folder / "revoked").write_text(f"@revoked {lab.known_hosts.read_text()}")
    configure(lab, f"KnownHostsCommand /bin/cat {revoked}")
    return Case(gets_in=False, says=("revoked",))


def bind_address(lab):
    keys = lab.add().folder / "authorized_keys"
    keys.write_text(f'from="127.0.0.2" {keys.read_text()}')
    configure(lab, "BindAddress 127.0.0.2")


def old_key_exchange_and_cipher(lab):
    lab.add(sshd=["KexAlgorithms diffie-hellman-group1-sha1", "Ciphers aes128-cbc"])
    configure(lab, "KexAlgorithms +diffie-hellman-group1-sha1\nCiphers +aes128-cbc")


def server_with_only_sntrup761(lab):
    lab.add(sshd=["KexAlgorithms sntrup761x25519-sha512@openssh.com"])
    return Case(copy_says=_BY_SSH)


def proxy_command_that_asks_for_a_password(lab):
    (gate := add_with_password(lab, "gate")).folder.joinpath("relay.py").write_text(RELAY)
    put_behind(gate, lab.add())
    relay = "python3 /run/rig/relay.py %h %p"
    configure(lab, f"Host lab9\nProxyCommand ssh -F {lab.config} gate {relay}")
    return Case(copy_says=_BY_SSH)
