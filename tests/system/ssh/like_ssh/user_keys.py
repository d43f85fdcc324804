"""Which of the user's keys and certificates are offered, and in what order."""

import os

import pytest

from tests.rig import parts
from tests.rig.logins import add_with_password, configure
from tests.rig.server import make_key, public_key
from tests.system.ssh.like_ssh.clients import Case
from tests.system.ssh.ways import PASSPHRASE, certified


def agents_key_comes_before_wrong_files_and_a_locked_one(lab, agent):
    server = lab.add(key=False, sshd=["MaxAuthTries 2"])
    server.authorize(locked := make_key(lab.folder / "locked", passphrase=PASSPHRASE))
    for key in (locked, make_key(lab.folder / "wrong")):
        configure(lab, f"IdentityFile {key}")
    agent(lab.key)


@pytest.mark.thorough
def identities_only_and_a_full_agent(lab, agent):
    lab.add(sshd=["MaxAuthTries 2"])
    configure(lab, "IdentitiesOnly yes")
    for number in range(3):
        agent(make_key(lab.folder / f"wrong{number}"))


def identities_only_and_a_certificate_that_only_the_agent_holds(lab, agent):
    agent(key := certified(lab, "ed25519"))
    os.remove(f"{key}-cert.pub")
    configure(lab, f"IdentityFile {key}\nIdentitiesOnly yes")
    return Case(gets_in=False)


@pytest.mark.thorough
def the_same_with_the_newest_ssh(newest_ssh, lab, agent):
    return identities_only_and_a_certificate_that_only_the_agent_holds(lab, agent)


@pytest.mark.thorough
def certificate_named_as_an_identity_file(lab):
    key = certified(lab, "ed25519")
    os.rename(f"{key}-cert.pub", signed := lab.folder / "signed.pub")
    configure(lab, f"IdentityFile {signed}\nIdentityFile {key}")


@pytest.mark.thorough
def certificate_named_as_an_identity_file_and_held_by_the_agent(lab, agent):
    agent(key := certified(lab, "ed25519"))
    key.unlink()
    configure(lab, f"IdentityFile {key}-cert.pub\nIdentitiesOnly yes")


@pytest.mark.thorough
def expired_certificate_beside_a_good_key(lab):
    lab.add()
    signing = "-s", make_key(lab.folder / "authority"), "-I", "me", "-n", "me", "-V-2d:-1d"
    parts.run("ssh-keygen", *signing, f"{lab.key}.pub")


@pytest.mark.thorough
def certificate_with_an_id_in_gbk(lab):
    key, authority = certified(lab, "ed25519"), lab.folder / "authority"
    names = "-I", "张三".encode("gbk"), "-n", lab.servers["lab9"].user
    parts.run("ssh-keygen", "-q", "-s", authority, *names, f"{key}.pub")
    configure(lab, f"IdentityFile {key}")


def agents_keys_that_are_each_for_one_host(lab, agent):
    server, hosts = lab.add(key=False), lab.folder / "hosts"
    other = make_key(lab.folder / "other")
    hosts.write_text(f"nine {public_key(server.host_keys[0])}\nw5 {public_key(other)}\n")
    agent("-H", hosts, "-h", "w5", other)
    agent("-H", hosts, "-h", "nine", lab.key)


@pytest.mark.thorough
def two_keys_are_both_needed(lab):
    server = lab.add(sshd=["AuthenticationMethods publickey,publickey"])
    server.authorize(second := make_key(lab.folder / "second"))
    configure(lab, f"IdentityFile {second}")
    return Case(copy_says=("only one connection, because",))


@pytest.mark.thorough
def password_before_the_key(lab):
    add_with_password(lab, sshd=["AuthenticationMethods password,publickey"], key=True)
