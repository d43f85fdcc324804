"""Which host keys are trusted, and which algorithms are allowed."""

import pytest

from tests.rig import parts
from tests.rig.logins import certify_host, configure
from tests.rig.server import make_key, public_key
from tests.system.ssh.attempts import ssh_gets_in
from tests.system.ssh.like_ssh.clients import Case


def _known_as(lab, *lines, strictness="yes"):
    """Fills known_hosts. A line may use {port}, the server's {key}, and an {other} key."""
    server = lab.add(known=False)
    other = public_key(make_key(lab.folder / "other"))
    values = {"port": server.listener.port, "key": public_key(server.host_keys[0]), "other": other}
    lab.known_hosts.write_text("".join(line.format(**values) + "\n" for line in lines))
    configure(lab, f"StrictHostKeyChecking {strictness}")
    return server


def new_key_accepted_through_askpass(lab):
    _known_as(lab, strictness="ask")


def new_key_that_cannot_be_saved(lab):
    _known_as(lab, strictness="accept-new")
    configure(lab, "UserKnownHostsFile /proc/no/known_hosts")
    return Case(says=("Cannot save the host key",))


def changed_key_that_ssh_is_told_to_ignore(lab):
    _known_as(lab, "[127.0.0.1]:{port} {other}", strictness="no")
    return Case(gets_in=False, only_ssh_gets_in=True, says=("CHANGED",))


def hashed_alias_in_the_second_of_several_files(lab):
    _known_as(lab, "lab.nine {other}", "lab.nine {key}", "[127.0.0.1]:{port} {other}")
    parts.run("ssh-keygen", "-H", "-f", lab.known_hosts)
    configure(lab, f"HostKeyAlias Lab.Nine\nUserKnownHostsFile /nonexistent {lab.known_hosts}")


def wildcard_with_a_port_in_the_global_file(lab):
    _known_as(lab, "w5,[127.0.0.?]:*,![127.0.0.2]:* {key}")
    configure(lab, f"UserKnownHostsFile none\nGlobalKnownHostsFile {lab.known_hosts}")


def negated_name_and_a_network(lab):
    _known_as(lab, "*,!*127.0.0.1* {key}", "127.0.0.0/8 {key}")
    return Case(gets_in=False, says=("is not trusted yet",))


def key_for_port_22_beside_an_authority(lab):
    _known_as(lab, "@cert-authority * {other}", "127.0.0.1 {key}")


def authority_for_port_22_beside_an_old_key(lab):
    server = _known_as(lab, "@cert-authority 127.0.0.1 {other}", "[127.0.0.1]:{port} {other}")
    certify_host(server, lab.folder / "other")


def expired_certificate(lab):
    certify_host(_known_as(lab, "@cert-authority * {other}"), lab.folder / "other", "-V-2d:-1d")
    return Case(gets_in=False, says=("Certificate expired",))


def expired_certificate_accepted_as_a_new_key(lab):
    server = _known_as(lab, "@cert-authority * {other}", strictness="ask")
    certify_host(server, lab.folder / "other", "-V-2d:-1d")
    return Case(says=("Certificate expired",))


def revoked_host_key(lab):
    configure(lab, f"RevokedHostKeys {lab.add().host_keys[0]}.pub")
    return Case(gets_in=False, says=("revoked",))


def strong_algorithms_and_a_server_with_only_sha1(lab):
    lab.add(sshd=["KexAlgorithms diffie-hellman-group14-sha1", "MACs hmac-sha1"])
    configure(lab, "KexAlgorithms curve25519-sha256\nCiphers aes256-gcm@openssh.com")
    return Case(gets_in=False, says=("KexAlgorithms",))


def server_with_only_chacha20(lab):
    lab.add(sshd=["Ciphers chacha20-poly1305@openssh.com"])
    return Case(copy_says=("only one connection, because", "ChaCha20"))


def _certified_for(lab, *options):
    key = _known_as(lab, "@cert-authority * {other}").host_keys[0]
    certify_host(lab.servers["lab9"], authority := lab.folder / "other")
    parts.run("ssh-keygen", "-q", "-s", authority, "-h", "-I", "nine", *options, f"{key}.pub")


def _whatever_ssh_says(lab):
    """Releases differ, and so do the machines that run these tests."""
    return Case(gets_in=ssh_gets_in(lab), copy_says=("only ssh can tell whether it trusts",))


def certificate_with_no_names(lab):
    _certified_for(lab)
    return _whatever_ssh_says(lab)


@pytest.mark.thorough
def certificate_with_no_names_and_the_newest_ssh(newest_ssh, lab):
    _certified_for(lab)
    return Case(gets_in=False)


@pytest.mark.thorough
def certificate_with_a_wildcard(lab):
    _certified_for(lab, "-n", "127.0.0.*")
    return _whatever_ssh_says(lab)


@pytest.mark.thorough
def certificate_with_a_wildcard_and_the_newest_ssh(newest_ssh, lab):
    _certified_for(lab, "-n", "127.0.0.*")


@pytest.mark.thorough
def host_certificate_with_an_id_in_gbk(lab):
    _certified_for(lab, "-n", "127.0.0.1", "-I", "九号机".encode("gbk"))


def _checking_the_address(lab, its_key, strictness):
    """ssh checks no loopback address. It does check 0.0.0.0, which leads to this machine too."""
    _known_as(lab, "nine {key}", f"[0.0.0.0]:{{port}} {its_key}", strictness=strictness)
    configure(lab, "HostName 0.0.0.0\nHostKeyAlias nine\nCheckHostIP yes")


def address_with_another_key(lab):
    _checking_the_address(lab, "{other}", "yes")
    return Case(gets_in=False, says=("CHANGED", "[0.0.0.0]:"), copy_says=("sets CheckHostIP",))


@pytest.mark.thorough
def address_with_another_key_that_the_user_accepts(lab):
    _checking_the_address(lab, "{other}", "ask")
    return Case(copy_says=("sets CheckHostIP",))


@pytest.mark.thorough
def address_with_another_key_that_ssh_is_told_to_ignore(lab):
    _checking_the_address(lab, "{other}", "no")
    return Case(gets_in=False, only_ssh_gets_in=True, says=("CHANGED",))


@pytest.mark.thorough
def address_with_the_same_key(lab):
    _checking_the_address(lab, "{key}", "yes")
    return Case(copy_says=("using the built-in SSH client",))
