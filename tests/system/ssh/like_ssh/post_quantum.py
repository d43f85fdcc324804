"""ML-DSA keys, with the ssh, the agent and the sshd of the latest OpenSSH."""

import pytest

from tests.rig import parts
from tests.rig.logins import certify_host, configure
from tests.rig.other_servers import NewestOpenSsh
from tests.rig.server import make_key, public_key
from tests.system.ssh.like_ssh.clients import Case

_KIND = "mldsa44-ed25519"
_FOR_YOUR_KEY = Case(copy_says=("because only ssh can use one of your keys",))
_FOR_THE_HOST_KEY = Case(copy_says=("because only ssh can check the key",))


def _allowing_it_in(lab, keyword, **options):
    line = f"{keyword} +ssh-{_KIND}@openssh.com"
    configure(lab, f"{line}\nStrictHostKeyChecking accept-new")
    return lab.add(kind=NewestOpenSsh, sshd=[line], **options)


def _authorized(lab):
    server = _allowing_it_in(lab, "PubkeyAcceptedAlgorithms", key=False)
    server.authorize(key := make_key(lab.folder / "mldsa", _KIND))
    return key


def mldsa_key_file(newest_ssh, lab):
    configure(lab, f"IdentityFile {_authorized(lab)}")
    return _FOR_YOUR_KEY


def mldsa_key_that_only_the_agent_holds(newest_ssh, lab, agent):
    agent(key := _authorized(lab))
    key.unlink()
    return _FOR_YOUR_KEY


@pytest.mark.thorough
def mldsa_authority_for_users(newest_ssh, lab):
    server = _allowing_it_in(lab, "CASignatureAlgorithms")
    authority = make_key(lab.folder / "authority", _KIND)
    (server.folder / "authorized_keys").write_text(f"cert-authority {public_key(authority)}\n")
    parts.run("ssh-keygen", "-s", authority, "-I", "me", "-n", "me", f"{lab.key}.pub")
    return _FOR_YOUR_KEY


@pytest.mark.thorough
def mldsa_host_key(newest_ssh, lab):
    _allowing_it_in(lab, "HostKeyAlgorithms", host_keys=[_KIND, "ed25519"])
    return _FOR_THE_HOST_KEY


def mldsa_host_key_that_has_changed(newest_ssh, lab):
    server = _allowing_it_in(lab, "HostKeyAlgorithms", host_keys=[_KIND, "ed25519"])
    old = public_key(make_key(lab.folder / "old", _KIND))
    lab.known_hosts.write_text(f"[127.0.0.1]:{server.listener.port} {old}\n")
    return Case(gets_in=False, says=("CHANGED",))


@pytest.mark.thorough
def mldsa_authority_for_hosts(newest_ssh, lab):
    authority = make_key(lab.folder / "authority", _KIND)
    certify_host(_allowing_it_in(lab, "CASignatureAlgorithms"), authority)
    lab.known_hosts.write_text(f"@cert-authority * {public_key(authority)}\n")
    configure(lab, "StrictHostKeyChecking yes")
    return _FOR_THE_HOST_KEY
