"""The config's lists of algorithms bind every connection, as they bind ssh."""

import re
import shutil
import socket

import pytest

from gputui.transfer.types.route import WORKER_ALGORITHMS
from gputui.transfer.worker.paramiko_internals import FastTransport
from tests.rig.logins import accepted, certify_host, configure, put_behind
from tests.rig.server import make_key, public_key
from tests.system.ssh.attempts import log_in_as_worker, login_error, ssh_gets_in


def add_with_rsa(lab, rsa_key, sshd=()):
    """Its host key and the user's key are both RSA."""
    server = lab.add(known=False, key=False, sshd=sshd)
    for suffix in ("", ".pub"):
        shutil.copy(f"{rsa_key}{suffix}", f"{server.host_keys[0]}{suffix}")
    server.authorize(rsa_key)
    lab.known_hosts.write_text(f"[127.0.0.1]:{server.listener.port} {public_key(rsa_key)}\n")
    configure(lab, f"IdentityFile {rsa_key}")
    return server


@pytest.mark.parametrize(
    ("keyword", "weak"),
    [
        ("KexAlgorithms", "diffie-hellman-group14-sha1"),
        ("Ciphers", "aes128-cbc"),
        ("MACs", "hmac-md5"),
        ("HostKeyAlgorithms", "ssh-rsa"),
        ("PubkeyAcceptedAlgorithms", "ssh-rsa"),
    ],
)
async def test_a_weak_algorithm_is_used_only_if_the_config_adds_it(
    lab, rsa_key, either_parser, keyword, weak
):
    add_with_rsa(lab, rsa_key, [f"{keyword} {weak}", "Ciphers aes128-ctr"])
    named = "was refused" if keyword == "PubkeyAcceptedAlgorithms" else keyword
    assert (named in await login_error(lab), ssh_gets_in(lab)) == (True, False)
    configure(lab, f"{keyword} +{weak}")
    assert await login_error(lab) == ""


@pytest.mark.parametrize(
    ("server_has", "setting"),
    [
        ("KexAlgorithms ecdh-sha2-nistp256", "KexAlgorithms curve25519-sha256"),
        ("KexAlgorithms ecdh-sha2-nistp256", "KexAlgorithms -ecdh-*"),
        ("Ciphers aes128-gcm@openssh.com", "Ciphers -aes128*"),
        ("MACs hmac-sha1", "MACs -*sha1*"),
        ("#", "HostKeyAlgorithms ecdsa*"),
        ("#", "PubkeyAcceptedAlgorithms -ssh-ed25519"),
        ("#", "Ciphers -*"),
    ],
)
async def test_what_the_config_rules_out_is_refused_and_the_setting_named(
    lab, either_parser, server_has, setting
):
    server, lab.transport = lab.add(sshd=[server_has, "Ciphers aes128-ctr"]), "builtin"
    configure(lab, setting)
    assert setting.split()[0] in await login_error(lab)
    assert (ssh_gets_in(lab), accepted(server)) == (False, 0)


async def test_an_rsa_key_that_is_too_small_is_neither_trusted_nor_offered(
    lab, rsa_key, either_parser
):
    add_with_rsa(lab, rsa_key)
    other = lab.add("other", key=False)
    other.authorize(rsa_key)
    configure(lab, "RequiredRSASize 3072")
    assert await login_error(lab) == ""
    configure(lab, "RequiredRSASize 3073")
    assert "3072 bits, but RequiredRSASize is 3073" in await login_error(lab)
    assert not ssh_gets_in(lab)
    configure(lab, f"Port {other.listener.port}\nStrictHostKeyChecking accept-new")
    assert "RequiredRSASize in your ssh config does not allow" in await login_error(lab)
    assert (ssh_gets_in(lab), accepted(other)) == (False, 0)


async def test_a_certificate_counts_only_if_its_signature_is_allowed(lab, either_parser):
    authority = make_key(lab.folder / "ca", "ecdsa")
    certify_host(lab.add(known=False), authority)
    lab.known_hosts.write_text(f"@cert-authority * {public_key(authority)}\n")
    assert await login_error(lab) == ""
    configure(lab, "CASignatureAlgorithms -ecdsa*")
    assert ("CA signature" in await login_error(lab), ssh_gets_in(lab)) == (True, False)


def agreed(server):
    """By the server's log: of each kind of algorithm, what each connection used."""
    log = server.log()
    return [
        re.findall(pattern, log)
        for pattern in (
            r"kex: algorithm: (\S+)",
            r"kex: host key algorithm: (\S+)",
            r"kex: server->client cipher: (\S+ MAC: \S+)",
        )
    ]


@pytest.mark.parametrize("host_key", ["rsa-sha2-256", "rsa-sha2-256-cert-v01@openssh.com"])
async def test_a_worker_keeps_to_the_lists(lab, rsa_key, host_key):
    certify_host(server := add_with_rsa(lab, rsa_key), lab.key)
    lists = "KexAlgorithms curve25519-sha256\nCiphers aes256-ctr\nMACs hmac-sha2-512\n"
    configure(lab, f"{lists}HostKeyAlgorithms {host_key}\nPubkeyAcceptedAlgorithms rsa-sha2-256")
    route = await (link := lab.link()).route()
    worker = await log_in_as_worker(route)
    await link.close()
    used = ("curve25519-sha256", host_key, "aes256-ctr MAC: hmac-sha2-512")
    assert agreed(server) == [[name] * 2 for name in used]
    assert worker.preferred_pubkeys == ("rsa-sha2-256",)


async def test_each_hop_keeps_to_its_own_lists_and_aes_gcm_comes_first(isolated_lab):
    lab = isolated_lab
    put_behind(gate := lab.add("gate"), server := lab.add())
    configure(lab, "Host lab9\nProxyJump gate\nCiphers ^aes256-ctr\nHost gate\nCiphers -aes128*")
    await log_in_as_worker(await (link := lab.link()).route())
    await link.close()
    assert agreed(gate)[2] == ["aes256-gcm@openssh.com MAC: <implicit>"] * 2
    assert agreed(server)[2] == ["aes128-gcm@openssh.com MAC: <implicit>"] * 2


@pytest.mark.parametrize(
    "setting", ["Ciphers chacha20-poly1305@openssh.com", "MACs umac-64@openssh.com"]
)
async def test_a_worker_that_has_nothing_allowed_stays_out(lab, setting):
    lab.add()
    configure(lab, setting)
    route = await (link := lab.link()).route()
    assert (route.may_log_in(True), route.why_one_connection) == (False, "no-algorithm")
    await link.close()


def test_the_algorithms_that_we_expect_of_a_worker_are_those_of_paramiko():
    with socket.socket() as unconnected:
        has = FastTransport(unconnected).get_security_options()
    by_build = {"mlkem768x25519-sha256"}  # it depends on the version of cryptography
    assert {*has.kex, *has.ciphers, *has.digests, *has.key_types} | by_build == WORKER_ALGORITHMS


async def test_an_aead_cipher_needs_no_mac(lab):
    lab.add()
    configure(lab, "MACs -*")
    assert await login_error(lab) == ""
